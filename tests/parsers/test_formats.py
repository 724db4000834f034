"""What must hold of every format. `cases.jsonl` has outputs with their model-labelled readings."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gateway.cli.parse import parse_record
from grammars.calls import call_opening
from grammars.schema.normalise import parameters_shape
from parsers.description import ElementArguments, GemmaArguments, TaggedArguments, words
from parsers.events import Call, fold
from parsers.formats import HERMES
from parsers.json_spelling import to_json
from parsers.reader import Reader
from parsers.writer import write_calls
from tests.grammars.building import Sampler, checked, turn, written
from tests.parsers.fixtures import FIXTURES
from tests.parsers.reading import (
    EVERY_FORMAT,
    failures,
    is_ambiguous,
    read,
    streamed_arguments,
    usual_start,
)
from tests.support import accepts

CASES = list(map(json.loads, Path(__file__).with_name("cases.jsonl").read_text().splitlines()))
PARAMETERS = {
    "properties": {
        "a": {"type": "string"},
        "n": {"$ref": "#/$defs/count"},
        "list": {"type": "array"},
        "odd key(=:)": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
        "map": {"allOf": [{"type": "object"}]},
    },
    "$defs": {"count": {"type": "integer"}},
}
NAMES = ("f", "g", "f.g", "mcp__a-b__c", "ü:1 x")
SCHEMAS = dict.fromkeys(NAMES, checked(PARAMETERS))
OFFERED = {name: schema.normalised.shape for name, schema in SCHEMAS.items()}

every_format = pytest.mark.parametrize("format", EVERY_FORMAT.values(), ids=EVERY_FORMAT)
few_examples = settings(max_examples=20)


def as_values(calls):
    return [(call.name, json.loads(call.arguments)) for call in calls]


def call_lists(format):
    syntax = format.spellings[0].arguments
    # Text without escapes cannot hold the marker that ends it.
    closer = getattr(syntax, "close", None) or getattr(syntax, "delimiter", None)
    traps = [*words(written(format, {"a": "x"})), "</think>", "\\", "\n", " ", "'", "2.10", "null"]
    pieces = st.text(max_size=3) | st.sampled_from([trap for trap in traps if trap != closer])
    strings = st.lists(pieces, max_size=4).map("".join)
    values = st.recursive(
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats(width=32, allow_nan=False, allow_infinity=False)
        | strings,
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
        max_leaves=4,
    )
    if isinstance(syntax, ElementArguments):
        # Where no schema types an element, text that looks like another value is read as that.
        strings = strings.filter(lambda text: "minimax" not in text)
        values = st.recursive(
            st.none() | st.booleans() | st.integers() | strings.map("a{}".format),
            lambda inner: st.lists(inner, min_size=1) | st.fixed_dictionaries({"a": inner}),
            max_leaves=4,
        )
    members = {
        "a": strings,
        "n": st.integers(),
        "list": st.lists(values, max_size=2),
        "odd key(=:)": st.sampled_from([True, False, None]),
        "map": st.dictionaries(st.sampled_from(["k", "name", "é"]), values, max_size=2),
    }
    arguments = st.fixed_dictionaries({}, optional=members).map(to_json)
    calls = st.builds(Call, st.sampled_from(NAMES), arguments)
    return st.lists(calls, min_size=1, max_size=1 if format.single_call else 3)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_known_kinds_of_fault(case):
    assert [parse_record(case, size) for size in (None, 1, 3, 7)] == [case["expect"]] * 4


@every_format
def test_the_familys_own_spellings_are_read_and_accepted(format):
    tags = [turn(format, SCHEMAS, must_call=must).tag for must in (False, True)]
    picky = dict.fromkeys(NAMES, checked({"properties": {"a": {"const": "y"}, "n": {}}}))
    picky_tags = [turn(format, picky, must_call=must).tag for must in (False, True)]
    for output in FIXTURES[format.names[0]]:
        expected = [("f", {"a": "x"}), ("g", {"n": 1})][: 1 + ("1" in output)]
        answer = fold(read(output, 1, format=format, offered=OFFERED))
        assert (answer.content, as_values(answer.calls)) == ("", expected)
        assert [accepts(tag, output) for tag in tags] == [True, True]
        assert [accepts(tag, output) for tag in picky_tags] == [False, False]


@every_format
@few_examples
@given(data=st.data())
def test_written_calls_are_accepted_and_read_back(format, data):
    calls, spelling = data.draw(call_lists(format)), data.draw(st.sampled_from(format.spellings))
    output = write_calls(spelling, calls)
    events = read(output, data.draw(st.integers(1, 9)), format=format, offered=OFFERED)
    assume(not is_ambiguous(events))
    answer = fold(events)
    assert (answer.content, as_values(answer.calls)) == ("", as_values(calls))
    assert streamed_arguments(events) == [call.arguments for call in answer.calls]
    assert accepts(turn(format, SCHEMAS, must_call=True).tag, output)
    assert accepts(turn(format, SCHEMAS).tag, output)
    for length in range(0, len(output), 1 + len(output) // 5):
        cut = fold(read(output[:length], cut=True, format=format, offered=OFFERED))
        assert (cut.content.strip(), cut.calls) == ("", answer.calls[: len(cut.calls)])


@every_format
def test_chunking_never_changes_the_result(format):
    outputs, generator = FIXTURES[format.names[0]], random.Random(0)
    thinking = format.thinking.markers if format.thinking else ()
    scraps = [*words(" ".join(outputs)), *thinking, *outputs, "word", *'{}"\\,[]< \n']
    scraps += [f"word{output}\n\n word" for output in outputs]
    for _ in range(150):
        output = generator.choice(outputs)
        for _ in range(generator.randrange(4)):
            at = generator.randrange(len(output) + 1)
            output = output[:at] + generator.choice(scraps) + output[at + generator.randrange(3) :]
        options = {"format": format, "offered": OFFERED, "cut": generator.random() < 0.3}
        whole, pieces = read(output, **options), read(output, generator.randint(1, 7), **options)
        assert (fold(whole), failures(whole)) == (fold(pieces), failures(pieces)), output


@every_format
def test_a_cut_leaves_no_markup_and_invents_no_call(format):
    for output in FIXTURES[format.names[0]]:
        output = output.replace("1}", "12}").replace("1<", "12<").replace("1)", "12)")
        calls = fold(read(output, format=format, offered=OFFERED)).calls
        for length in range(len(output)):
            events = read(output[:length], 3, cut=True, format=format, offered=OFFERED)
            answer = fold(events)
            assert (answer.content.strip(), answer.calls) == ("", calls[: len(answer.calls)])
            assert "<" not in answer.reasoning
            for unfinished in streamed_arguments(events)[len(answer.calls) :]:
                assert failures(events) == ["cut"]
                with pytest.raises(json.JSONDecodeError):
                    json.loads(unfinished)


@every_format
def test_text_sampled_from_the_grammar_is_read_as_valid_calls_or_found_ambiguous(format):
    if isinstance(format.spellings[0].arguments, TaggedArguments):
        # Without Qwen's wrapper a call ends at `</function>`, which a string may hold too.
        format = replace(format, spellings=format.spellings[:1])
    sampler, generator = Sampler(format), random.Random(0)
    tag = turn(format, SCHEMAS, must_call=True).tag
    outputs = ("".join(sampler.sample(tag, generator) or ()) for _ in range(20))
    readings = {text: read(text, format=format, offered=OFFERED) for text in outputs if text}
    clear = {text: events for text, events in readings.items() if not is_ambiguous(events)}
    assert len(clear) >= 6
    for text, events in clear.items():
        answer = fold(events)
        assert (answer.content, failures(events), bool(answer.calls)) == ("", [], True), text
        for call in answer.calls:
            assert SCHEMAS[call.name].violations(call.arguments, unique_keys=False) == []


@every_format
def test_whatever_reads_as_a_call_amid_sampled_text_is_valid(format):
    openings = [call_opening(spelling, "f") for spelling in format.spellings]
    sampler, generator = Sampler(format, [*openings, *format.openers]), random.Random(0)
    count = checked({"properties": {"n": {"type": "integer"}}, "required": ["n"]})
    tag, calls = turn(format, dict.fromkeys(NAMES, count)).tag, []
    for _ in range(40):
        output = "".join(sampler.sample(tag, generator, end_chance=0.15) or ())
        events = read(output, format=format, offered=OFFERED)
        if not is_ambiguous(events):
            assert failures(events) == [], output
            calls += fold(events).calls
    assert calls
    assert not any(count.violations(call.arguments, unique_keys=False) for call in calls)


@pytest.mark.parametrize("before", ["", "<|python_tag|>", "Sure. <|python_tag|>"])
@pytest.mark.parametrize("separator", ["", "; ", "\n", ";\n", "<|python_tag|>"])
def test_a_call_that_follows_another_with_no_marker_is_held_too(before, separator):
    tag = turn(EVERY_FORMAT["llama3_json"], SCHEMAS).tag
    call = '{"name": "f", "parameters": {"n": 1}}'
    start = before + call + separator
    assert accepts(tag, start + call)
    assert accepts(tag, f"{start}{call}\nDone: {{x}}")
    assert not accepts(tag, start + call.replace("1", "true"))
    assert not accepts(tag, start + call.replace('"f"', '"unknown"'))


@every_format
@pytest.mark.parametrize("key", ["a", "list"])
def test_arguments_stream_as_they_come(format, key):
    output = written(format, {key: "so far! and on" if key == "a" else ["so far! and on"]})
    events = Reader(format, OFFERED, usual_start(format)).feed(output[: output.index("!")])
    assert streamed_arguments(events)[0].endswith('"so far')


@every_format
def test_answers_that_look_like_calls_are_text_and_stay_possible(format):
    tag = turn(format, SCHEMAS).tag
    for output in (
        '{"name": "Grey heron", "arguments": {"a": 5}}',
        '{"name": "f", "price": 3}',
        '[{"name": "f"}, "g", "f"]',
        "[1] Spring tides (roughly).",
        '```json\n{"name": "zzz", "parameters": {}}\n```',
        'Call it as [f(a=5)] or {"name": "f", "parameters": {"a": 5}} in functools, if 1 <',
        "",
    ):
        events = read(output, 1, format=format, offered=OFFERED)
        assert (fold(events).content, fold(events).calls, failures(events)) == (output, [], [])
        assert accepts(tag, output), output


@every_format
def test_text_beside_calls_is_kept(format):
    spelling = next((s for s in format.spellings if not s.only_at_start), format.spellings[0])
    before = "" if spelling.only_at_start else "Before.\n"
    output = f"{before}{write_calls(spelling, [Call('f', '{}')])}\nAfter."
    answer = fold(read(output, 1, format=format, offered=OFFERED))
    assert (answer.content.split(), answer.calls) == (
        [*before.split(), "After."],
        [Call("f", "{}")],
    )


@pytest.mark.parametrize("size", [None, 1])
def test_one_character_parts_the_texts_around_a_call(size):
    output = f"Before.{write_calls(HERMES.spellings[0], [Call('f', '{}')])}\n\n After."
    assert fold(read(output, size)).content == "Before.\nAfter."


@every_format
def test_a_malformed_call_is_reported_and_its_text_kept(format):
    output = written(format, {"list": [1, 2]}).replace("1,", "1,,").replace("<list>", "<list>1,,")
    events = read(output, 1, format=format, offered=OFFERED)
    assert (failures(events), fold(events).calls) == (["malformed"], [])
    assert "1,," in fold(events).content


@pytest.mark.parametrize("name", ["qwen3_xml", "glm47", "minimax_m2", "deepseek_v32", "gemma4"])
def test_a_values_own_closer_is_part_of_it_in_running_text(name):
    format = EVERY_FORMAT[name]
    syntax = format.spellings[0].arguments
    closer = syntax.delimiter if isinstance(syntax, GemmaArguments) else syntax.close
    arguments = {"a": f"End it with {closer} and go on."}
    output = written(format, arguments)
    assert as_values(fold(read(output, 1, format=format, offered=OFFERED)).calls) == [
        ("f", arguments)
    ]
    assert accepts(turn(format, SCHEMAS).tag, output) == isinstance(syntax, TaggedArguments)


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": ["string", "null"]}, "None", None),
        ({"type": ["string", "null"]}, "none", "none"),
        ({"enum": ["None", None]}, "None", "None"),
        ({"type": ["string", "integer"]}, "007", "007"),
        ({"type": ["string", "integer"]}, "2.10", "2.10"),
        ({"type": ["string", "integer"], "maximum": 4}, "9", "9"),
        ({"type": ["string", "integer"]}, "9", 9),
        ({"type": "integer"}, "many", "many"),
        ({"type": "object"}, "{'k': (True, None)}", {"k": [True, None]}),
        ({}, "1,2", "1,2"),
        ({}, "[1, 2]", [1, 2]),
        ({}, "[not a list]", "[not a list]"),
    ],
)
def test_a_tagged_value_is_typed_by_its_schema(schema, text, value):
    offered = {"f": parameters_shape({"properties": {"a": schema}}).shape}
    output = f"<tool_call>f<arg_key>a</arg_key><arg_value>{text}</arg_value></tool_call>"
    answer = fold(read(output, 1, format=EVERY_FORMAT["glm47"], offered=offered))
    assert as_values(answer.calls) == [("f", {"a": value})]


@pytest.mark.parametrize(
    ("name", "output", "arguments"),
    [
        ("pythonic", r"[f(a='it\'s \d \x41 \u00e9 " + "\"\n')]", {"a": "it's \\d A é \"\n"}),
        (
            "pythonic",
            '[f(a="""say "hi" ""," """, list=(.5, 1_0,),)]',
            {"a": 'say "hi" ""," ', "list": [0.5, 10]},
        ),
        ("functiongemma", "<start_function_call>call:f{n:<escape>1<escape>}", {"n": 1}),
        ("gemma4", '<|tool_call>call:f{map:{<|"|>k:<|"|>:[null]}}', {"map": {"k:": [None]}}),
        ("qwen3_xml", "<tool_call><function=f><parameter=a>x</parameter>", {"a": "x"}),
    ],
)
def test_other_spellings_of_arguments(name, output, arguments):
    answer = fold(read(output, 1, format=EVERY_FORMAT[name], offered=OFFERED))
    assert as_values(answer.calls) == [("f", arguments)]
