"""Closing the reasoning for the model, and going on with a message."""

import pytest

from tests.gateway.agents.support import prompt_of
from tests.support import OSLO, accepts, parsed, user, weather_tool

THINKER = {"chat_template": "picky-thinker.jinja"}
CALL = (
    "<tool_call>\n<function=get_weather>\n<parameter=city>\nOslo\n</parameter>\n"
    "<parameter=unit>\nc\n</parameter>\n</function>\n</tool_call>"
)
BUDGET = {"extra_body": {"thinking_token_budget": 5}}


def test_a_forced_call_follows_the_budget_under_its_grammar(serve_on, stream):
    gateway = serve_on("Hm. " * 50, CALL, **THINKER)
    tools = {"tools": [weather_tool(strict=True)], "tool_choice": "required"}
    content, calls, finish = gateway.complete(stream, max_tokens=90, **tools, **BUDGET)
    assert (content, parsed(calls), finish) == ("", [("get_weather", OSLO)], "tool_calls")
    first, second = gateway.jobs
    assert second.prompt[: len(first.prompt)] == first.prompt
    assert len(second.prompt) + second.sampling.max_tokens == len(first.prompt) + 90
    assert [accepts(second.tag, text) for text in (CALL, "Text.", "")] == [True, False, False]
    assert gateway.engine.running == 0


def test_the_budget_does_not_cut_a_character(serve_on):
    gateway = serve_on("🦙" * 20, "Done.", **THINKER)
    for budget in range(2, 6):
        message = gateway.post(thinking_token_budget=budget).json()["choices"][0]["message"]
        assert (set(message["reasoning"]), message["content"]) == ({"🦙"}, "Done.")


def test_reasoning_within_the_budget_is_left_alone(serve_on):
    gateway = serve_on("Hm.</think>" + "Yes. " * 9, **THINKER)
    assert gateway.complete(**BUDGET)[0].count("Yes.") == 9
    assert len(gateway.jobs) == 1


def test_a_turn_that_ends_on_a_call_within_its_reasoning_is_not_resumed(serve_on, stream):
    gateway = serve_on(f"Hm.\n{CALL}", **THINKER)
    assert parsed(gateway.complete(stream, tools=[weather_tool()])[1]) == [("get_weather", OSLO)]
    assert len(gateway.jobs) == 1


def test_a_model_that_ends_again_may_not_for_one_token(serve_on, granite, stream):
    gateway = serve_on("It is four.", "", "Four", " it is.", **THINKER)
    assert gateway.complete(stream) == ("Four it is.", [], "stop")
    banned = [job.sampling.logit_bias for job in gateway.jobs]
    assert banned == [None, None, {granite.eos_token_id: -100}, None]


@pytest.mark.parametrize("limit", [3, 500])
def test_a_model_that_never_answers_ends_in_length(serve_on, limit):
    gateway = serve_on(lambda job: "" if gateway.jobs else "Hm.", **THINKER)
    assert gateway.complete(max_tokens=limit) == ("", [], "length")


@pytest.mark.parametrize(
    ("start", "output", "reasoning"),
    [("Good", " morning.", None), ("<think>\nSo", "on.</think> morning.", "on.")],
)
@pytest.mark.parametrize("tools", [[], [weather_tool()]], ids=["plain", "tools"])
def test_a_continued_message_keeps_its_spacing_and_state(serve_on, start, output, reasoning, tools):
    gateway, messages = (
        serve_on(output, **THINKER),
        [user("Hi"), {"role": "assistant", "content": start}],
    )
    reply = gateway.post(messages=messages, continue_final_message=True, tools=tools)
    message = reply.json()["choices"][0]["message"]
    assert prompt_of(gateway).endswith(f"assistant\n{start}")
    assert message.get("reasoning") == reasoning
    assert message["content"] == ("morning." if reasoning else " morning.")


def test_a_model_that_reasons_again_beyond_its_budget_has_its_answer_opened(serve, with_template):
    musing = "<|channel|>analysis<|message|>" + "Hm. " * 50
    gateway = serve(musing, musing, "Yes.", pipeline=with_template(None, "openai"))
    assert gateway.complete(**BUDGET) == ("Yes.", [], "stop")
    assert prompt_of(gateway, 1).endswith("<|start|>assistant")
    assert prompt_of(gateway, 2).endswith("<|start|>assistant<|channel|>final<|message|>")
