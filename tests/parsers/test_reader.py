"""Details of reading, on Hermes calls. `test_formats.py` covers every format."""

import pytest

from parsers.events import Call, fold
from parsers.formats import FORMATS, HERMES
from parsers.reader import Reader
from parsers.shapes import ANY_OBJECT
from parsers.thinking import THINK, THINKING, TurnStart, turn_start
from tests.parsers.reading import failures, read, streamed_arguments
from tests.support import hermes

F, G = hermes("f", {"a": 1}), hermes("g", {})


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
    events = Reader(HERMES, {"f": ANY_OBJECT}).feed(
        '<tool_call>\n{"name": "f", "arguments": {"a": "so fa'
    )
    assert streamed_arguments(events) == ['{"a": "so fa']


def test_with_nothing_offered_markup_is_text():
    assert fold(read(F, 1, offered={})).content == F


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize(
    ("prompt", "output", "reasoning", "content", "calls"),
    [
        ("", "\n<think>\n Hm. \n</think>\n\nYes.", "Hm.", "Yes.", 0),
        ("<think>\n", "Hm.</think>Yes.", "Hm.", "Yes.", 0),
        ("<think>\n\n</think>\n\n", "<think>a</think>", "", "<think>a</think>", 0),
        ("", "Use <think> and </think>.", "", "Use <think> and </think>.", 0),
        ("<think>", f"Hm.\n{F}\n{G}\n", "Hm.", "", 2),
        ("<think>", f"{G} No.\n{F}", f"{G} No.", "", 1),
        ("<think>", f"{F} Hm.", f"{F} Hm.", "", 0),
        ("<think>", f"{F}</think>No.", F, "No.", 0),
        ("<think>", f"{F[:42]}</think>{G}", F[:42].strip(), "", 1),
    ],
)
def test_reasoning(prompt, output, reasoning, content, calls, size):
    answer = fold(read(output, size, start=turn_start(THINK, f"assistant\n{prompt}")))
    assert (answer.reasoning, answer.content, len(answer.calls)) == (reasoning, content, calls)


def test_calls_in_reasoning_that_the_limit_cut_are_not_calls():
    answer = fold(read(f"<think>Hm. {F}", cut=True, start=TurnStart(THINK)))
    assert (answer.reasoning, answer.calls) == (f"Hm. {F}", [])


def test_reasoning_streams_on_past_a_mention_of_markup():
    reader = Reader(HERMES, {"f": ANY_OBJECT}, TurnStart(THINK))
    assert fold(reader.feed("<think>The <tool_call> tag is")).reasoning == "The <tool_call> tag is"


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("mistral", "[THINK]Hm.[/THINK]Yes."),
        ("granite", "Here is my thought process: Hm. Here's my response: Yes."),
        ("granite", "<think>Hm.</think><response>Yes.</response>"),
        ("hunyuan_a13b", "<think>\nHm.\n</think>\n<answer>\nYes.\n</answer>"),
        ("seed_oss", "<seed:think>Hm.</seed:think>Yes."),
        ("gemma4", "<|channel>thought\nHm.<channel|>Yes."),
        ("apertus", "<|inner_prefix|>Hm.<|inner_suffix|>Yes."),
        ("longcat", "<longcat_think>\nHm.\n</longcat_think>\nYes."),
    ],
)
def test_each_familys_reasoning(name, output):
    answer = fold(read(output, 1, start=TurnStart(THINKING[name])))
    assert (answer.reasoning, answer.content) == ("Hm.", "Yes.")


def test_markup_inside_a_structured_answer_is_text():
    output = '{"tip": "Write <tool_call> first."}'
    events = read(output, 1, structured=True)
    assert (fold(events).content, failures(events)) == (output, [])
    assert len(fold(read(f"{F}\n{G}", 1, structured=True)).calls) == 2
