"""Calls that only validation can vouch for are held back, and sampled again."""

import json
import re

import openai
import pytest

from tests.support import OSLO, hermes, metric, parsed, tool, weather_tool

UNIQUE = {"properties": {"xs": {"type": "array", "uniqueItems": True}}}
TOOLS = [weather_tool(), tool("pick", UNIQUE)]
BAD, GOOD = (hermes("pick", {"xs": xs}) for xs in ([7, 7], [7, 8]))
BEFORE = f"Checking.\n{hermes('get_weather', OSLO)}\n"


def test_only_the_invalid_arguments_are_redone_and_the_client_never_sees_them(serve, stream):
    gateway = serve(BEFORE + BAD, BEFORE + GOOD)
    content, calls, finish = gateway.complete(stream, tools=TOOLS, temperature=0, seed=1)
    assert (content, finish) == ("Checking.", "tool_calls")
    assert parsed(calls) == [("get_weather", OSLO), ("pick", {"xs": [7, 8]})]
    first, second = gateway.jobs
    written = gateway.tokenizer.decode(second.prompt[len(first.prompt) :])
    assert written == BEFORE + '<tool_call>\n{"name": "pick'
    assert gateway.admits(BEFORE + GOOD)
    assert second.sampling.temperature > 0
    assert second.sampling.seed != first.sampling.seed
    assert metric(gateway.url, "callgate_choices_total", outcome="tool_call") == 1


def test_a_call_that_stays_invalid_fails_with_its_tool_and_keyword(serve, stream):
    gateway = serve(BAD)
    with pytest.raises(openai.APIError, match=r"'pick'.*'uniqueItems' at /xs, in each of 4"):
        gateway.complete(stream, tools=TOOLS)
    assert len(gateway.jobs) == 4
    assert "[7" not in gateway.post(tools=TOOLS, stream=True).text


def test_a_loose_call_comes_in_one_piece_while_others_stream(serve):
    text = serve(BEFORE + GOOD).post(tools=TOOLS, stream=True).text
    deltas = [json.loads(data)["choices"][0]["delta"] for data in re.findall("data: ({.*)", text)]
    indices = [call["index"] for delta in deltas for call in delta.get("tool_calls", ())]
    assert indices.count(0) > 5
    assert indices.count(1) == 1


def test_a_loose_call_that_is_cut_is_not_sent(serve, stream):
    assert serve(BAD).complete(stream, tools=TOOLS, max_tokens=18) == ("", [], "length")
