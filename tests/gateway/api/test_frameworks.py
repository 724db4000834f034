"""Real clients on their default settings, each through two tool turns and an answer."""

import asyncio
import json
from typing import Literal

import agents
import anthropic
import instructor
import openai
import pydantic_ai
import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool as langchain_tool
from langchain_openai import ChatOpenAI
from pydantic import BaseModel, field_validator
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from gateway.settings.store import StoreSettings
from tests.gateway.api.support import CALL, LIMA, MESSAGES_TOOL, claude_client
from tests.support import OSLO, hermes, user

QUESTION = "Which is warmer, Oslo or Līma?"
SECOND_CALL = hermes("get_weather", LIMA)
REMARK = "Checking.\n"
ANSWER = '{"warmer": "Līma"}'


class Weather(BaseModel):
    city: str
    unit: Literal["c", "f"]


class Report(BaseModel):
    warmer: str


REPORT = Report(warmer="Līma")
STRICT_TOOL = openai.pydantic_function_tool(Weather, name="get_weather")


def get_weather(city: str, unit: Literal["c", "f"]) -> str:
    """Get the weather in a city."""
    return f"{len(city)}{unit} in {city}"


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    agents.set_tracing_disabled(True)
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")


@pytest.fixture
def loop(serve, prompt_of, tmp_path):
    """Start a gateway for one loop. Its last prompt must then hold the whole conversation."""
    started = []

    def start(answer=ANSWER, remark=""):
        outputs = [remark + CALL, SECOND_CALL, answer]
        started.append(serve(*outputs, settings={"store": StoreSettings(tmp_path)}))
        return started[0]

    yield start
    (gateway,) = started
    history = [QUESTION, CALL, get_weather(**OSLO), SECOND_CALL, get_weather(**LIMA)]
    places = [prompt_of(gateway).index(text) for text in history]
    assert (len(gateway.jobs), places) == (3, sorted(places))


def async_client(gateway):
    return openai.AsyncOpenAI(base_url=f"{gateway.url}/v1", api_key="none", max_retries=0)


def test_openai_chat(loop, stream):
    completions = loop().client.chat.completions
    messages = [user(QUESTION)]
    request = {"model": "m", "messages": messages, "tools": [STRICT_TOOL]}
    while True:
        if stream:
            with completions.stream(**request, response_format=Report) as events:
                message = events.get_final_completion().choices[0].message
        else:
            message = completions.parse(**request, response_format=Report).choices[0].message
        if not message.tool_calls:
            break
        (call,) = message.tool_calls
        result = get_weather(**vars(call.function.parsed_arguments))
        messages += [message, {"role": "tool", "tool_call_id": call.id, "content": result}]
    assert message.parsed == REPORT


@pytest.mark.parametrize("stored", [False, True], ids=["replayed", "stored"])
def test_openai_responses(loop, stream, stored):
    responses = loop().client.responses
    request = {"model": "m", "input": [user(QUESTION)], "tools": [STRICT_TOOL], "store": stored}
    while True:
        if stream:
            with responses.stream(**request, text_format=Report) as events:
                response = events.get_final_response()
        else:
            response = responses.parse(**request, text_format=Report)
        if (call := response.output[-1]).type != "function_call":
            break
        output = get_weather(**vars(call.parsed_arguments))
        result = {"type": "function_call_output", "call_id": call.call_id, "output": output}
        if stored:
            request |= {"previous_response_id": response.id, "input": [result]}
        else:
            request["input"] += [*response.output, result]
    assert response.output_parsed == REPORT


def test_anthropic(loop, stream):
    messages = claude_client(loop()).messages
    history = [user(QUESTION)]
    request = {"model": "m", "max_tokens": 99, "messages": history, "tools": [MESSAGES_TOOL]}
    while True:
        if stream:
            with messages.stream(**request, output_format=Report) as events:
                message = events.get_final_message()
        else:
            message = messages.parse(**request, output_format=Report)
        if message.stop_reason != "tool_use":
            break
        use = message.content[-1]
        result = {"type": "tool_result", "tool_use_id": use.id, "content": get_weather(**use.input)}
        history += [{"role": "assistant", "content": message.content}, user([result])]
    assert message.parsed_output == REPORT


def test_anthropic_tool_runner(loop, stream):
    runner = claude_client(loop(remark=REMARK)).beta.messages.tool_runner(
        model="m",
        max_tokens=99,
        messages=[user(QUESTION)],
        tools=[anthropic.beta_tool(get_weather)],
        stream=stream,
    )
    assert runner.until_done().content[0].text == ANSWER


@pytest.mark.parametrize("api", [agents.OpenAIChatCompletionsModel, agents.OpenAIResponsesModel])
def test_openai_agents_with_an_output_type_beside_tools(loop, stream, api):
    gateway = loop()

    async def run():
        async with async_client(gateway) as client:
            tools = [agents.function_tool(get_weather)]
            agent = agents.Agent("a", model=api("m", client), tools=tools, output_type=Report)
            if not stream:
                return await agents.Runner.run(agent, QUESTION)
            result = agents.Runner.run_streamed(agent, QUESTION)
            async for _ in result.stream_events():
                pass
            return result

    assert asyncio.run(run()).final_output == REPORT


@pytest.mark.parametrize("api", [OpenAIChatModel, OpenAIResponsesModel, AnthropicModel])
def test_pydantic_ai(loop, stream, api):
    gateway = loop(hermes("final_result", json.loads(ANSWER)))
    if api is AnthropicModel:
        provider = AnthropicProvider(base_url=gateway.url, api_key="none")
    else:
        provider = OpenAIProvider(base_url=f"{gateway.url}/v1", api_key="none")
    agent = pydantic_ai.Agent(api("m", provider=provider), tools=[get_weather], output_type=Report)

    async def run():
        async with agent:
            if not stream:
                return (await agent.run(QUESTION)).output
            async with agent.run_stream(QUESTION) as result:
                return await result.get_output()

    assert asyncio.run(run()) == REPORT


@pytest.mark.parametrize("responses", [False, True], ids=["chat", "responses"])
def test_langchain(loop, stream, responses):
    weather = langchain_tool(get_weather)
    settings = {"base_url": f"{loop(remark=REMARK).url}/v1", "api_key": "none", "streaming": stream}
    model = ChatOpenAI(model="m", use_responses_api=responses, **settings).bind_tools([weather])
    messages = [HumanMessage(QUESTION)]
    while (message := model.invoke(messages)).tool_calls:
        messages += [message, *map(weather.invoke, message.tool_calls)]
    assert message.text == ANSWER


class Capitalised(Report):
    @field_validator("warmer")
    @classmethod
    def check(cls, city):
        if city.islower():
            raise ValueError("needs a capital")
        return city


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_instructor_asks_again_and_streams(serve, prompt_of, api):
    wrong, right = (hermes("Capitalised", {"warmer": city}) for city in ("līma", "Līma"))
    partial = hermes("PartialReport", {"warmer": "Līma"})
    gateway = serve(wrong, right, partial, level="parameter")
    request = {"model": "m", "messages": [user(QUESTION)]}
    if api == "messages":
        client = instructor.from_anthropic(claude_client(gateway))
        request["max_tokens"] = 99
    else:
        mode = instructor.Mode.TOOLS if api == "chat" else instructor.Mode.RESPONSES_TOOLS
        client = instructor.from_openai(gateway.client, mode=mode)
    assert client.create(**request, response_model=Capitalised, max_retries=1).warmer == "Līma"
    assert "needs a capital" in prompt_of(gateway)
    parts = [part.warmer for part in client.create_partial(**request, response_model=Report)]
    assert (len(set(parts)) > 1, parts[-1]) == (True, "Līma")
