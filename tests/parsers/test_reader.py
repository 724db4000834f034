"""`cases.jsonl` holds model outputs with their right, model-labelled, reading."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parsers.events import Arguments, Call, CallFailed, CallStart, fold
from parsers.formats import FORMATS, HERMES, PLAIN_JSON
from parsers.reader import Reader
from parsers.writer import to_json, write_calls
from tests.support import hermes

CASES = list(map(json.loads, Path(__file__).with_name("cases.jsonl").read_text().splitlines()))
F, G = hermes("f", {"a": 1}), hermes("g", {})

strings = st.text() | st.sampled_from(["</tool_call>", "<tool_call>", '"}', "\\", "]"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | strings,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(strings, inner, max_size=3),
    max_leaves=5,
)
arguments = st.dictionaries(strings, values, max_size=3).map(to_json)
call_lists = st.lists(st.builds(Call, st.sampled_from("fg"), arguments), min_size=1, max_size=3)
formats = st.sampled_from([HERMES, PLAIN_JSON])
fragments = st.sampled_from(
    [F, G, F[:20], F[:-14], "<tool_call>", "</tool_call>", "<to", "word", " ", "\n", *'{}"\\,[]']
)


def read(output, size=None, *, cut=False, format=HERMES, offered=("f", "g")):
    reader, size = Reader(format, offered), size or len(output) or 1
    pieces = [output[at : at + size] for at in range(0, len(output), size)]
    return [event for piece in pieces for event in reader.feed(piece)] + reader.end(cut=cut)


def failures(events):
    return [event.kind for event in events if isinstance(event, CallFailed)]


def streamed_arguments(events):
    streamed = []
    for event in events:
        if isinstance(event, CallStart):
            streamed.append("")
        elif isinstance(event, Arguments):
            streamed[-1] += event.text
    return streamed


@pytest.mark.parametrize("size", [None, 1, 3, 7])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_known_kinds_of_fault(case, size):
    offered = [tool["function"]["name"] for tool in case["tools"]]
    cut, format = case["finish"] == "length", FORMATS[case["format"]]
    answer = fold(read(case["output"], size, cut=cut, format=format, offered=offered))
    calls = [{"name": c.name, "arguments": json.loads(c.arguments)} for c in answer.calls]
    assert (answer.content or None) == case["expect"]["content"]
    assert calls == case["expect"]["tool_calls"]


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('{"name": "f", "arguments": "{\\"a\\": 1}"}', '{"a": 1}'),
        ('{"arguments": {"name": "x"}, "name": "f"}', '{"name": "x"}'),
        ('{"type": "function", "name": "f", "parameters": {"a":1.50}}', '{"a":1.50}'),
        ('{"name": "f", "arguments": {"a": "x\ty\n"}}', '{"a": "x\\ty\\n"}'),
        ('{"name": "f"}', "{}"),
        ('{"name": "f", "arguments": null}', "{}"),
        ('{"name": "f", "arguments": ""}', "{}"),
    ],
)
def test_other_spellings_of_a_call(body, expected, size):
    events = read(f"<tool_call>{body}</tool_call>", size, format=FORMATS["granite4"])
    assert fold(events).calls == [Call("f", expected)]
    assert streamed_arguments(events) == [expected]


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize(
    "output",
    [
        "The <tool_call> tag opens a call.",
        hermes("not_offered", {}),
        hermes("f", [1]),
        hermes("f", "[1]"),
        hermes("f", {"a": float("nan")}),
        '<tool_call>{"name": "f", "arguments": {"a": 1,}}</tool_call>',
        '<tool_call>{"name": "f", "arguments": {"a": 1}\n</tool_call>',
        '<tool_call>{"name": "f", "city": "Oslo"}</tool_call>',
        '<tool_call>{"arguments": {}}</tool_call>',
        '<tool_call>{"name": "f", "arguments": "{\\"a\\": \\"\\ud800\\"}"}</tool_call>',
        '<tool_call>{"name": "f", "arguments": {"a": "unfinished',
    ],
)
def test_a_malformed_call_is_reported_and_its_text_kept(output, size):
    events = read(output, size)
    assert failures(events) == ["malformed"]
    assert (fold(events).content, fold(events).calls) == (output, [])


@pytest.mark.parametrize(
    ("output", "content"),
    [
        (" two  words \n", " two  words \n"),
        (f"\n{F}\n\n{G}\n", ""),
        (f"Before.\n{F}\n", "Before."),
        (f"Before.\n\n{F}\nAfter.", "Before.\n\nAfter."),
        (f"Before.{F}\nAfter.", "Before.\nAfter."),
        (f"Before.\n{F.removesuffix('</tool_call>')}After.", "Before.\nAfter."),
    ],
)
def test_only_whitespace_that_pads_a_call_is_dropped(output, content):
    assert fold(read(output, 1)).content == content


def test_arguments_come_out_before_the_call_is_over():
    events = Reader(HERMES, ["f"]).feed('<tool_call>\n{"name": "f", "arguments": {"a": "so fa')
    assert streamed_arguments(events) == ['{"a": "so fa']


def test_with_nothing_offered_markup_is_text():
    assert fold(read(F, 1, offered=())).content == F


@given(formats, call_lists, st.integers(1, 9))
def test_written_calls_read_back_to_the_byte(format, calls, size):
    events = read(write_calls(format, calls), size, format=format)
    assert (fold(events).content, fold(events).calls) == ("", calls)
    assert streamed_arguments(events) == [call.arguments for call in calls]


@given(formats, st.lists(fragments, max_size=8).map("".join), st.integers(1, 9), st.booleans())
def test_chunking_never_changes_the_result(format, output, size, cut):
    whole, pieces = read(output, cut=cut, format=format), read(output, size, cut=cut, format=format)
    assert fold(whole) == fold(pieces)
    assert failures(whole) == failures(pieces)
    assert streamed_arguments(whole) == streamed_arguments(pieces)


@pytest.mark.parametrize("format", [HERMES, PLAIN_JSON])
def test_every_cut_keeps_whole_calls_and_closes_no_other(format):
    calls = [Call("f", '{"a": {"b": "}"}}'), Call("g", "{}")]
    output = write_calls(format, calls)
    kept_counts = set()
    for length in range(len(output) + 1):
        events = read(output[:length], 3, cut=True, format=format)
        kept = fold(events).calls
        kept_counts.add(len(kept))
        assert (fold(events).content, kept) == ("", calls[: len(kept)])
        for unfinished in streamed_arguments(events)[len(kept) :]:
            assert failures(events) == ["cut"]
            with pytest.raises(json.JSONDecodeError):
                json.loads(unfinished)
    assert kept_counts == {0, 1, 2}
