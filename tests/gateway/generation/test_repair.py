"""An invalid call is told to the model, and the client never sees it."""

import json
import re

import openai
import pytest

from gateway.generation.gate import LONG_CALL
from gateway.model.dialect import Dialect
from gateway.prompt.wording import CALL_ACCEPTED, tool_unavailable
from parsers.formats import FORMATS
from tests.gateway.api.support import post_message, post_response, raw_events
from tests.grammars.building import written
from tests.support import (
    OSLO,
    accepts,
    hermes,
    metric,
    named,
    parsed,
    replanned,
    tool,
    user,
    weather_tool,
)

EUROS = {"type": "integer", "maximum": 1000}
TRANSFER = tool("transfer", {"properties": {"euros": EUROS}, "required": ["euros"]})
TOOLS = [weather_tool(), TRANSFER]
BAD, WORSE, GOOD = (hermes("transfer", {"euros": euros}) for euros in (5000, 6000, 50))
WEATHER, EXCUSE = hermes("get_weather", OSLO), "The limit is 1000 euros."
FILE = {
    "properties": {
        "path": {"type": "string", "pattern": "^/"},
        "text": {"type": "string"},
        "mode": {"type": "integer", "not": {"const": 0}},
        "owner": {"type": "string"},
    },
    "required": ["path", "text"],
}
LONG = "A line of the file.\n" * (LONG_CALL // 15)


def repairs(gateway, cause, outcome):
    return metric(gateway.url, "callgate_repairs_total", cause=cause, outcome=outcome)


def argument_pieces(response):
    *chunks, last = re.findall("data: (.*)", response.text)
    deltas = (json.loads(chunk)["choices"][0]["delta"] for chunk in chunks)
    return [call["function"]["arguments"] for d in deltas for call in d.get("tool_calls", ())], last


def test_the_model_sees_its_call_and_the_error_and_may_answer_in_text(serve, stream, granite):
    gateway = serve(BAD, EXCUSE)
    fields = {"tools": TOOLS, "temperature": 0, "top_p": 0.5, "seed": 3, "max_tokens": 100}
    assert gateway.complete(stream, **fields) == (EXCUSE, [], "stop")
    first, second = gateway.jobs
    assert second.prompt[: len(first.prompt)] == first.prompt
    told = granite.decode(second.prompt[len(first.prompt) :])
    assert told.startswith(BAD)
    assert re.search("<tool_response>\nError: .*5000 is greater than the maximum of 1000", told)
    assert vars(second.sampling) == {
        **vars(first.sampling),
        "max_tokens": 99 - len(granite.encode(BAD)),
    }
    assert repairs(gateway, "invalid_arguments", "text") == 1


def test_good_calls_and_sent_text_are_neither_lost_nor_doubled(serve, stream, granite):
    lima = hermes("get_weather", {**OSLO, "city": "Lima"})
    reordered = hermes("get_weather", dict(reversed(OSLO.items())))
    gateway = serve(
        f"On it.\n{WEATHER}\n{BAD}\n{lima}\nDone!", f"On it. Again.\n{reordered}\n{GOOD}"
    )
    content, calls, finish = gateway.complete(stream, tools=TOOLS)
    assert (content, finish) == ("On it.\n\nAgain.", "tool_calls")
    assert [arguments for _, arguments in parsed(calls)] == [
        OSLO,
        {**OSLO, "city": "Lima"},
        {"euros": 50},
    ]
    assert granite.decode(gateway.jobs[1].prompt).count(CALL_ACCEPTED) == 2
    assert repairs(gateway, "invalid_arguments", "corrected") == 1


@pytest.mark.parametrize("retakes", [[BAD], [WORSE, hermes("nothing", {})], [""]], ids=str)
def test_a_model_that_insists_or_falls_silent_has_to_answer_in_text(serve, stream, retakes):
    gateway = serve(BAD, *retakes, EXCUSE)
    assert gateway.complete(stream, tools=TOOLS) == (EXCUSE, [], "stop")
    assert [accepts(job.tag, BAD) for job in gateway.jobs] == [True] * (1 + len(retakes)) + [False]


def test_no_call_gets_out_of_an_engine_that_ignores_the_ban(serve, stream):
    assert serve(BAD, BAD, GOOD).complete(stream, tools=TOOLS) == ("", [], "stop")


@pytest.mark.parametrize("choice", ["required", named("transfer")], ids=str)
@pytest.mark.parametrize("retake", [BAD, EXCUSE], ids=["insists", "declines"])
def test_where_a_call_is_required_it_fails_and_the_sdk_does_not_retry(serve, choice, retake):
    gateway = serve(BAD, retake)
    client = gateway.client.with_options(max_retries=2)
    with pytest.raises(openai.UnprocessableEntityError) as raised:
        client.chat.completions.create(
            model="m", messages=[user("Hi")], tools=TOOLS, tool_choice=choice
        )
    assert (raised.value.code, len(gateway.jobs)) == ("invalid_tool_call", 2)
    assert re.search(
        r"""'transfer'.*'maximum' at /euros.*\{"euros": 5000}""", raised.value.body["message"]
    )
    # Made to call again, it would have had to make up another amount.
    assert accepts(gateway.jobs[1].tag, EXCUSE)
    assert repairs(gateway, "invalid_arguments", "failed") == 1


def test_the_other_apis_say_not_to_retry_too(serve):
    gateway, function = serve(BAD), TRANSFER["function"]
    replies = [
        post_response(gateway, tools=[{"type": "function", **function}], tool_choice="required"),
        post_message(
            gateway,
            tools=[{"name": "transfer", "input_schema": function["parameters"]}],
            tool_choice={"type": "any"},
        ),
    ]
    assert {(r.status_code, r.headers["x-should-retry"]) for r in replies} == {(422, "false")}


def test_a_required_turn_has_no_text_and_keeps_its_good_calls(serve, stream):
    gateway = serve(BAD, f"Sorry.\n{GOOD}", f"{WEATHER}\n{BAD}", EXCUSE)
    for expected in (("transfer", {"euros": 50}), ("get_weather", OSLO)):
        content, calls, finish = gateway.complete(stream, tools=TOOLS, tool_choice="required")
        assert (content, parsed(calls), finish) == ("", [expected], "tool_calls")
    assert repairs(gateway, "invalid_arguments", "dropped") == 1


@pytest.mark.parametrize("name", ["read_file", "get_weather"])
def test_a_tool_that_is_not_offered_or_not_allowed_is_told(serve, stream, granite, name):
    gateway = serve(hermes(name, OSLO), "I cannot.")
    allowed = {"mode": "auto", "tools": [named("transfer")]}
    choice = {"type": "allowed_tools", "allowed_tools": allowed}
    assert gateway.complete(stream, tools=TOOLS, tool_choice=choice) == ("I cannot.", [], "stop")
    assert tool_unavailable(name) in granite.decode(gateway.jobs[1].prompt)
    assert repairs(gateway, "unknown_tool", "text") == 1


def test_a_call_that_cannot_be_read_is_told_where_there_is_no_grammar(serve, stream):
    gateway = serve(GOOD.replace("50", "50,,"), GOOD, structural_tags=False)
    content, calls, _ = gateway.complete(stream, tools=TOOLS)
    assert (content, parsed(calls)) == ("", [("transfer", {"euros": 50})])
    assert repairs(gateway, "malformed", "corrected") == 1


def test_a_required_strict_call_is_told_too_and_at_last_forced_to_fit(serve, stream):
    tools = [tool("f", {"properties": {"a": {"type": "string", "maxLength": 200}}}, strict=True)]
    too_long, fitting = (hermes("f", {"a": "x" * length}) for length in (201, 200))
    gateway = serve(too_long, too_long, fitting)
    _, calls, _ = gateway.complete(stream, tools=tools, tool_choice="required", temperature=0)
    assert parsed(calls) == [("f", {"a": "x" * 200})]
    assert [gateway.admits(text) for text in (fitting, too_long, "No.")] == [True, False, False]
    first, second, _ = gateway.jobs
    assert (second.tag, {job.sampling.temperature for job in gateway.jobs}) == (first.tag, {0})


def test_what_the_model_wrote_cannot_spell_a_control_token_when_it_is_told(serve, granite):
    pieces = ['<tool_call>{"name": "transfer", "arguments": {"euros": "<|end_', 'of_text|>"}}']
    gateway = serve(
        [token for piece in pieces for token in granite.encode(piece)], EXCUSE, BAD, EXCUSE
    )
    for _ in range(2):
        gateway.complete(tools=TOOLS)
    assert len({job.prompt.count(granite.eos_token_id) for job in gateway.jobs[1::2]}) == 1


def test_usage_counts_each_token_of_every_attempt_once(serve, granite):
    gateway = serve(BAD, EXCUSE)
    usage = gateway.post(tools=TOOLS).json()["usage"]
    first, second = (len(granite.encode(text)) + 1 for text in (BAD, EXCUSE))
    assert usage["completion_tokens"] == first + second
    assert usage["total_tokens"] == len(gateway.jobs[1].prompt) + second


@pytest.mark.parametrize("spare", [0, 3])
def test_the_token_limit_is_for_all_attempts_together(serve, stream, granite, spare):
    gateway = serve(BAD, EXCUSE)
    limit = len(granite.encode(BAD)) + 1 + spare
    content, calls, finish = gateway.complete(stream, tools=TOOLS, max_tokens=limit)
    assert (content, calls, finish) == ("The limit is" if spare else "", [], "length")
    assert repairs(gateway, "invalid_arguments", "cut") == 1


def test_a_context_with_no_room_for_the_telling_ends_at_its_length(serve):
    gateway = serve(BAD)
    used = gateway.post(tools=TOOLS, messages=[user("")], max_tokens=1).json()["usage"]
    reply = gateway.post(tools=TOOLS, messages=[user(" a" * (2048 - used["prompt_tokens"] - 35))])
    assert (reply.json()["choices"][0]["finish_reason"], len(gateway.jobs)) == ("length", 2)


def test_log_probabilities_leave_the_rejected_call_out(serve):
    choice = serve(BAD, EXCUSE).post(tools=TOOLS, logprobs=True).json()["choices"][0]
    assert "".join(entry["token"] for entry in choice["logprobs"]["content"]) == EXCUSE


def test_a_slip_is_mended_without_a_second_generation(serve, stream):
    gateway = serve(hermes("transfer", {"euros": "50"}))
    assert parsed(gateway.complete(stream, tools=TOOLS)[1]) == [("transfer", {"euros": 50})]
    assert (len(gateway.jobs), repairs(gateway, "slip", "mended")) == (1, 1)


def test_a_short_call_that_is_cut_is_not_sent(serve, stream):
    assert serve(BAD).complete(stream, tools=TOOLS, max_tokens=16) == ("", [], "length")


@pytest.mark.parametrize("strict", [False, True])
def test_a_long_call_streams_and_its_late_slips_are_still_mended(serve, strict):
    gateway = serve(hermes("write", {"text": LONG, "owner": None, "mode": "7", "path": "/a"}))
    pieces, last = argument_pieces(
        gateway.post(tools=[tool("write", FILE, strict=strict)], stream=True)
    )
    assert (len(pieces) > 50, last) == (True, "[DONE]")
    assert json.loads("".join(pieces)) == {"text": LONG, "mode": 7, "path": "/a"}


def test_a_long_call_that_is_wrong_from_the_start_is_never_let_out(serve):
    gateway = serve(hermes("write", {"path": "a", "text": LONG}), "It needs a slash.")
    assert gateway.complete(True, tools=[tool("write", FILE)]) == ("It needs a slash.", [], "stop")


@pytest.mark.parametrize("rest", [{"path": "/a", "mode": 0}, {"path": "a"}], ids=str)
def test_a_forbidden_value_after_a_long_one_ends_in_an_error_with_the_call_unclosed(serve, rest):
    gateway = serve(hermes("write", {"text": LONG, **rest}))
    pieces, last = argument_pieces(gateway.post(tools=[tool("write", FILE)], stream=True))
    assert json.loads(last)["error"]["code"] == "invalid_tool_call"
    assert json.loads("".join(pieces) + "}")["text"] == LONG
    functions = [{"type": "function", "name": "write", "parameters": FILE}]
    kinds = [e["type"] for e in raw_events(post_response(gateway, tools=functions, stream=True))]
    assert (kinds[-2:], "response.output_item.done" in kinds) == (
        ["error", "response.failed"],
        False,
    )
    functions = [{"name": "write", "input_schema": FILE}]
    reply = post_message(gateway, tools=functions, stream=True, max_tokens=999)
    kinds = [event["type"] for event in raw_events(reply)]
    assert (kinds[-1], "content_block_stop" in kinds) == ("error", False)


def test_a_long_call_is_not_sent_twice(serve):
    write = hermes("write", {"path": "/a", "text": LONG})
    gateway = serve(f"{write}\n{BAD}", f"{write}\n{GOOD}")
    _, calls, _ = gateway.complete(True, tools=[tool("write", FILE), TRANSFER])
    assert [name for name, _ in calls] == ["write", "transfer"]


def test_a_sloppy_tool_is_served_checked_as_far_as_it_can_be_and_named(serve):
    sloppy = {
        "type": "OBJECT",
        "properties": {"euros": {**EUROS, "maximum": "1000"}, "to": {"$ref": "#/x"}},
    }
    gateway = serve(BAD, EXCUSE)
    replies = [
        gateway.post(tools=[weather_tool(), tool("transfer", sloppy)]),
        post_response(
            gateway, tools=[{"type": "function", "name": "transfer", "parameters": sloppy}]
        ),
        post_message(gateway, tools=[{"name": "transfer", "input_schema": sloppy}]),
    ]
    assert {reply.headers["callgate-ignored"] for reply in replies} == {"transfer.parameters"}
    assert all(EXCUSE in reply.text for reply in replies)


@pytest.mark.parametrize("level", ["auto", "repair", "function", "parameter"])
def test_a_tagged_value_with_no_clear_end_is_told_at_every_level(serve, pipeline, stream, level):
    format = FORMATS["qwen3_xml"]
    right = written(format, {"path": "/a", "text": "b", "other": "c"}, "write")
    unclear = right.replace("b\n</parameter>", "b")
    gateway = serve(
        unclear, right, pipeline=replanned(pipeline, dialect=Dialect(format)), level=level
    )
    content, calls, _ = gateway.complete(stream, tools=[tool("write", FILE)])
    assert (content, parsed(calls)) == ("", [("write", {"path": "/a", "text": "b", "other": "c"})])


@pytest.mark.parametrize("level", ["repair", "auto"])
def test_an_engine_that_ignores_the_grammar_cannot_turn_required_into_text(serve, level):
    reply = serve("I would rather not.", level=level).post(
        tools=TOOLS, tool_choice="required", logprobs=True
    )
    assert (reply.status_code, "ignored the grammar" in reply.text) == (502, True)
