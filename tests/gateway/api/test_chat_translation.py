"""Chat bodies as requests, and hand-made steps as Chat replies."""

import json

import pytest
from openai.types.chat import ChatCompletion

from gateway.api.chat.body import ChatBody
from gateway.api.chat.reply import ChatReply
from gateway.api.chat.request import to_request
from gateway.request import AnswerFormat, CustomInput, Message, PastCall, ToolChoice
from parsers.events import Arguments, Call, CallStart, Reasoning, Text
from tests.gateway.api.support import played
from tests.support import WEATHER_SCHEMA, user, weather_tool

SQL = {"type": "custom", "custom": {"name": "sql"}}
THOUGHT = [Reasoning("Let me "), Reasoning("think."), Text("Done.")]


def body_of(**fields):
    return ChatBody.model_validate({"messages": [user("Hi")], **fields})


def request_of(**fields):
    return to_request(body_of(**fields))


def reply_to(events, finish="stop", **fields):
    reply = ChatReply(body_of(**fields), request_of(**fields))
    return played(reply.streamed if "stream" in fields else reply.whole, events, finish).content


def deltas_of(events, **fields):
    chunks = reply_to(events, stream=True, **fields).split(b"data: ")[2:-2]
    return [json.loads(chunk)["choices"][0]["delta"] for chunk in chunks]


def test_reasoning_comes_under_both_names_and_is_counted():
    reply = ChatCompletion.model_validate_json(reply_to(THOUGHT))
    message = reply.choices[0].message
    assert message.reasoning == message.reasoning_content == "Let me think."
    assert reply.usage.completion_tokens_details.reasoning_tokens == 4
    assert deltas_of(THOUGHT)[1:] == [
        {"reasoning": "think.", "reasoning_content": "think."},
        {"content": "Done."},
    ]


def test_reasoning_can_be_left_out():
    assert b"think" not in reply_to(THOUGHT, include_reasoning=False)
    assert deltas_of(THOUGHT, include_reasoning=False) == [{"content": "Done."}]


@pytest.mark.parametrize("key", ["reasoning", "reasoning_content"])
def test_earlier_reasoning_is_read_under_either_name(key):
    request = request_of(messages=[{"role": "assistant", "content": "Yes.", key: "Hm."}])
    assert request.messages == (Message("assistant", "Yes.", reasoning="Hm."),)


@pytest.mark.parametrize(("effort", "thinking"), [("none", False), ("low", True)])
def test_the_effort_switches_thinking(effort, thinking):
    expected = {"enable_thinking": thinking, "thinking": thinking, "reasoning_effort": effort}
    assert request_of(reasoning_effort=effort).template_kwargs == expected
    assert request_of().template_kwargs == {}


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ({"type": "text"}, None),
        ({"type": "json_object"}, AnswerFormat({"type": "object"})),
        (
            {"type": "json_schema", "json_schema": {"schema": WEATHER_SCHEMA, "strict": True}},
            AnswerFormat(WEATHER_SCHEMA, strict=True),
        ),
    ],
)
def test_response_formats(format, expected):
    assert request_of(response_format=format).answer_format == expected


def test_custom_tools_their_choice_and_their_history():
    digits = {"type": "grammar", "grammar": {"syntax": "regex", "definition": "[0-9]+"}}
    tools = [SQL, {"type": "custom", "custom": {"name": "dial", "format": digits}}]
    call = {"id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}
    history = [{"role": "assistant", "tool_calls": [call]}]
    request = request_of(tools=tools, tool_choice=SQL, messages=history)
    assert [t.custom for t in request.tools] == [CustomInput(), CustomInput("regex", "[0-9]+")]
    assert request.tool_choice == ToolChoice("named", ("sql",))
    assert request.messages[0].calls == (PastCall("c", "sql", "SELECT 1", custom=True),)
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [SQL]}}
    assert request_of(tools=tools, tool_choice=allowed).tool_choice == ToolChoice("auto", ("sql",))


def test_a_custom_call_carries_raw_input_beside_a_function_call():
    events = [
        *(CallStart("sql"), Arguments("SELECT 1"), Call("sql", "SELECT 1")),
        *(CallStart("get_weather"), Arguments("{}"), Call("get_weather", "{}")),
    ]
    tools = [SQL, weather_tool()]
    reply = ChatCompletion.model_validate_json(reply_to(events, "tool_calls", tools=tools))
    custom, function = reply.choices[0].message.tool_calls
    assert (custom.custom.input, function.function.arguments) == ("SELECT 1", "{}")
    head, piece, _, last = (delta["tool_calls"][0] for delta in deltas_of(events, tools=tools))
    assert (head["type"], head["custom"]) == ("custom", {"name": "sql", "input": ""})
    assert piece == {"index": 0, "custom": {"input": "SELECT 1"}}
    assert last == {"index": 1, "function": {"arguments": "{}"}}
