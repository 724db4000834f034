import json
from pathlib import Path

import pytest

from gateway.errors import StartupError
from gateway.model.dialect import choose_dialect
from gateway.model.plugins import load_plugin
from gateway.prompt.template import ChatTemplate
from parsers.formats import FORMATS
from tests.gateway.conversations import template
from tests.support import OSLO, accepts, hermes, parsed, replanned, weather_tool

EXAMPLE = str(Path(__file__).parents[3] / "examples/format_plugin.py")
VLLM_STYLE = str(Path(__file__).with_name("vllm_style_plugin.py"))
TOOLS, EXPECTED = [weather_tool()], [("get_weather", OSLO)]
CALL = f"@@get_weather {json.dumps(OSLO)}@@"


@pytest.fixture
def plugged(with_template):
    def build(name="at_signs"):
        load_plugin(VLLM_STYLE)
        return with_template(template("@@{{ f.name }} {{ f.arguments | tojson }}@@"), name)

    return build


def test_the_example_description_is_detected_read_and_enforced(serve, with_template, stream):
    load_plugin(EXAMPLE)
    call = "<actions>\n<do>{{ f.name }}<with>{{ f.arguments | tojson }}</do>\n</actions>"
    output = f"<actions>\n<do>get_weather<with>{json.dumps(OSLO)}</do>\n</actions>"
    gateway = serve(output, pipeline=with_template(template(call)), level="parameter")
    assert parsed(gateway.complete(stream, tools=TOOLS)[1]) == EXPECTED
    tag = gateway.jobs[0].tag
    assert (accepts(tag, output), accepts(tag, output.replace('"c"', '"k"'))) == (True, False)


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("missing.py", None, "FileNotFoundError"),
        ("notes.txt", "", r"takes a \.py file"),
        ("faulty.py", "1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_bad_plugin_is_named(tmp_path, name, source, message):
    if source is not None:
        (tmp_path / name).write_text(source)
    with pytest.raises(StartupError, match=message):
        load_plugin(str(tmp_path / name))


@pytest.mark.parametrize("name", ["at_signs", "at_signs_lazily", "jamba"])
def test_a_plugin_in_vllms_style_serves_a_request(serve, plugged, name, stream):
    gateway = serve(f"Looking.\n{CALL}{CALL}", pipeline=plugged(name))
    content, calls, finish = gateway.complete(stream, tools=TOOLS)
    assert (content.strip(), parsed(calls), finish) == ("Looking.", EXPECTED * 2, "tool_calls")


@pytest.mark.parametrize("output", ["Mail me at a@b.", "Look: @@get_weather {broken}@@"])
def test_text_that_a_parser_swallows_or_raises_on_is_kept(serve, plugged, output, stream):
    assert serve(output, pipeline=plugged()).complete(stream, tools=TOOLS) == (output, [], "stop")


def test_its_calls_are_validated_and_forced_ones_held_to_plain_json(serve, plugged):
    forced = json.dumps([{"name": "get_weather", "arguments": OSLO}])
    gateway = serve(CALL.replace('"c"', '"k"'), CALL, forced, pipeline=plugged())
    for choice in ("auto", "required"):
        assert parsed(gateway.complete(tools=TOOLS, tool_choice=choice)[1]) == EXPECTED
    assert [job.tag is None for job in gateway.jobs] == [True, True, False]


def test_a_name_that_only_vllm_has_is_served_under_its_tag(serve, with_template, stream, caplog):
    del FORMATS["mimo"]
    pipeline = with_template(None, "mimo")
    assert "mimo is read by the parser that is registered with vLLM" in caplog.text
    arguments = "<parameter=city>Oslo</parameter><parameter=unit>c</parameter>"
    output = f"<tool_call><function=get_weather>{arguments}</function></tool_call>"
    gateway = serve(output, pipeline=pipeline, level="parameter")
    assert parsed(gateway.complete(stream, tools=TOOLS, tool_choice="required")[1]) == EXPECTED
    assert (accepts(gateway.jobs[0].tag, output), accepts(gateway.jobs[0].tag, "No.")) == (
        True,
        False,
    )


@pytest.mark.parametrize("name", ["tildes", "tildes_unstated"])
def test_a_reasoning_parser_in_vllms_style_is_used(serve, pipeline, granite, name, stream):
    load_plugin(VLLM_STYLE)
    dialect = choose_dialect(ChatTemplate(granite, None), None, name)
    gateway = serve(
        f"~(Hm.)~{hermes('get_weather', OSLO)}", pipeline=replanned(pipeline, dialect=dialect)
    )
    assert gateway.complete(stream, tools=TOOLS)[0] in ("", None)
    message = gateway.post(tools=TOOLS).json()["choices"][0]["message"]
    assert (message["reasoning"], len(message["tool_calls"])) == ("Hm.", 1)
    assert (dialect.foreign is None) == (name == "tildes")


def test_an_unknown_name_lists_the_known_ones(with_template):
    with pytest.raises(StartupError, match=r"no format named 'herms'.*hermes"):
        with_template(None, "herms")
