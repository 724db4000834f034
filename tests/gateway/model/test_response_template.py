"""The `hf` format."""

import copy
import json

import pytest

from gateway.errors import StartupError
from tests.gateway.conversations import template
from tests.support import OSLO, accepts, parsed, weather_tool

RESPONSE_TEMPLATE = {
    "start_anchor": "(assistant)",
    "fields": {
        "thinking": {"open": "<ponder>", "close": "</ponder>"},
        "tool_calls": {"open": "<run>", "close": "</run>", "content": "json", "repeats": True},
        "content": {},
    },
}
SOURCE = template("<run>{{ f | tojson }}</run>")
TOOLS = [weather_tool()]


def run(arguments):
    return f"<run>{json.dumps({'name': 'get_weather', 'arguments': arguments})}</run>"


@pytest.fixture
def hf(with_template, granite):
    def build(source=SOURCE, name=None, declared=RESPONSE_TEMPLATE):
        reference = copy.copy(granite)
        reference.response_template = declared
        return with_template(source, name, reference=reference)

    return build


def test_a_native_format_is_preferred(hf):
    dialect = hf(template(), "hf").planner.dialect
    assert (dialect.format.names[0], dialect.foreign) == ("hermes", None)


def test_a_broken_one_stops_the_start(hf):
    with pytest.raises(StartupError, match="response_template is broken"):
        hf(declared={"fields": {}})


@pytest.mark.parametrize(("prompt", "opener"), [("", "<ponder>"), ("<ponder>", "")])
def test_reasoning_text_and_calls_are_read(hf, serve, prompt, opener):
    output = f"{opener}Hm.</ponder>\nLooking.\n{run(OSLO)}\n{run(OSLO)}"
    gateway = serve(output, pipeline=hf(SOURCE + prompt))
    content, calls, finish = gateway.complete(True, tools=TOOLS)
    assert (content, parsed(calls), finish) == (
        "Looking.",
        [("get_weather", OSLO)] * 2,
        "tool_calls",
    )
    assert gateway.post(tools=TOOLS).json()["choices"][0]["message"]["reasoning"] == "Hm."


def test_an_invalid_call_is_told_and_taken_again(hf, serve, stream):
    gateway = serve(run({"city": "Oslo"}), run(OSLO), pipeline=hf())
    assert parsed(gateway.complete(stream, tools=TOOLS)[1]) == [("get_weather", OSLO)]
    assert len(gateway.jobs) == 2


def test_a_forced_call_is_held_to_plain_json(hf, serve):
    output = json.dumps([{"name": "get_weather", "arguments": OSLO}])
    gateway = serve(output, pipeline=hf(), level="parameter")
    _, calls, _ = gateway.complete(tools=TOOLS, tool_choice="required", logprobs=True)
    assert parsed(calls) == [("get_weather", OSLO)]
    tag = gateway.jobs[0].tag
    assert (accepts(tag, output), accepts(tag, output.replace('"c"', '"k"'))) == (True, False)


def test_a_malformed_call_keeps_its_text(hf, serve, caplog):
    content, calls, _ = serve("<run>{broken}</run> Sorry.", pipeline=hf()).complete(tools=TOOLS)
    assert ("{broken}" in content, content.endswith("Sorry."), calls) == (True, True, [])
    assert "malformed" in caplog.text


def test_a_cut_leaves_no_markup_and_no_call(hf, serve, granite):
    output = f"Looking. {run(OSLO)}"
    gateway = serve(output, pipeline=hf())
    for limit in (3, 4, 5, 12, len(granite.encode(output)) - 1):
        content, calls, finish = gateway.complete(tools=TOOLS, max_tokens=limit)
        assert (content.strip(), calls, finish) == ("Looking.", [], "length")
