"""What is particular to a few families: framed turns, nested elements and calls after bad ones."""

import json

import pytest

from grammars.schema.checked import answer_schema
from parsers.events import Call, fold
from parsers.formats import FORMATS
from parsers.reader import Reader
from parsers.shapes import ANY_OBJECT
from parsers.thinking import turn_start
from parsers.writer import write_calls
from tests.grammars.building import checked, turn, written
from tests.parsers.fixtures import INKLING_F, INVOKE_F, INVOKE_G, K3_CALLS, atem
from tests.parsers.reading import EVERY_FORMAT, failures, is_ambiguous, read
from tests.support import accepts

MUSE_NEXT, INKLING_NEXT = "<|eom|><|start|>assistant", "<|end_message|><|message_model|>"
K3_REPLY = "<|open|>response<|sep|>{}<|close|>response<|sep|>"
SECTIONS = {n: f for n, f in EVERY_FORMAT.items() if f.spellings[0].section.open}
M3 = FORMATS["minimax_m3"]


def values(events):
    return [json.loads(call.arguments) for call in fold(events).calls]


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize(
    ("name", "prompt", "output", "content", "calls"),
    [
        (
            "muse",
            "",
            f" to=self<|message|>Hm.{MUSE_NEXT} to=user<|message|>Go to=x.",
            "Go to=x.",
            0,
        ),
        ("muse", "", " to=self<|message|>Hm. to=user<|message|>Yes.", "Yes.", 0),
        (
            "muse",
            "",
            f" to=self<|message|>Hm.{MUSE_NEXT} to=commentary<|message|>So.{MUSE_NEXT}"
            f" to=f<|message|>{atem(INVOKE_F, INVOKE_G)}",
            "So.",
            2,
        ),
        (
            "muse",
            "",
            f" to=self<|message|>Hm.{MUSE_NEXT} to=user<|message|>So. to=f<|message|>"
            + atem(INVOKE_F),
            "So.",
            1,
        ),
        (
            "inkling",
            "",
            f"<|content_thinking|>Hm.{INKLING_NEXT}<|content_text|>So{INKLING_NEXT}f{INKLING_F}",
            "So",
            1,
        ),
        ("inkling", "", "<|content_thinking|>Hm.<|end_message|>", "", 0),
        (
            "kimi_k3",
            "<|open|>think<|sep|>",
            f"Hm.<|close|>think<|sep|>{K3_REPLY.format('So.')}{K3_CALLS}",
            "So.",
            2,
        ),
        ("kimi_k3", "<|open|>think<|sep|>", f"Hm.{K3_REPLY.format('Yes.')}", "Yes.", 0),
        (
            "llm_jp",
            "",
            "<|channel|> analysis<|message|> Hm.<|end|><|start|> assistant"
            "<|channel|> final<|message|> Yes.",
            "Yes.",
            0,
        ),
        (
            "apriel",
            "Here are my reasoning steps:\n",
            "Hm.\n[BEGIN FINAL RESPONSE]\nYes.\n[END FINAL RESPONSE]",
            "Yes.",
            0,
        ),
        ("k2_horizon", "<ifm|think_fast>\n", "Hm.</ifm|think_fast>Yes.", "Yes.", 0),
        ("minimax_m3", "", "<mm:think>Hm.</mm:think>Yes.", "Yes.", 0),
    ],
)
def test_no_framing_reaches_the_reply(name, prompt, output, content, calls, size):
    format = FORMATS[name]
    start = turn_start(format.thinking, prompt)
    answer = fold(read(output, size, format=format, start=start))
    assert (answer.reasoning, answer.content, len(answer.calls)) == ("Hm.", content, calls)


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("muse", f" to=self<|message|>Hm.{MUSE_NEXT} to=user<|message|>[1]"),
        ("inkling", f"<|content_thinking|>Hm.{INKLING_NEXT}<|content_text|>[1]<|end_message|>"),
        ("kimi_k3", K3_REPLY.format("[1]") + "<|close|>message<|sep|>"),
    ],
)
def test_a_structured_answer_keeps_its_framing_in_the_grammar(name, output):
    format = FORMATS[name]
    assert accepts(turn(format, {}, answer=answer_schema({"type": "array"})).tag, output)
    assert fold(read(output, 1, format=format, structured=True)).content == "[1]"


def test_a_cut_answers_first_word_is_not_taken_for_an_address():
    assert fold(read("<|content_text|>Yes", cut=True, format=FORMATS["inkling"])).content == "Yes"


def test_citations_leave_the_whitespace_around_them():
    output = "<co>One</co: 0:[0]>\n\n<co>Two</co: 0:[1]> more."
    assert fold(read(output, 1, format=FORMATS["cohere_command4"])).content == "One\n\nTwo more."


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize("format", SECTIONS.values(), ids=SECTIONS)
def test_a_bad_call_does_not_lose_the_good_ones_after_it(format, size):
    good, bad = Call("f", '{"a": "x"}'), Call("unknown", '{"a": "}, ] \\"", "b": [1]}')
    first = [good] if format.spellings[0].only_at_start else []
    output = write_calls(format.spellings[0], [*first, bad, bad, good, bad, good])
    events = read(output, size, format=format)
    assert (fold(events).content, values(events)) == ("", [{"a": "x"}] * (2 + len(first)))
    assert failures(events) == ["malformed"] * 3


@pytest.mark.parametrize("name", ["minimax_m2", "granite"])
def test_bad_calls_that_no_good_one_follows_are_kept_as_text(name):
    output = write_calls(FORMATS[name].spellings[0], [Call("unknown", "{}")] * 2)
    assert fold(read(output, 1, format=FORMATS[name])).content == output


@pytest.mark.parametrize("name", ["minimax_m2", "granite", "phi4_mini_json"])
def test_the_search_for_a_bad_calls_end_stops_at_the_next_section(name):
    format = FORMATS[name]
    endless = written(format, {"a": "!"}, "unknown").partition("!")[0]
    events = Reader(format, {"f": ANY_OBJECT}).feed(endless + written(format, {}))
    assert values(events) == [{}]


def test_cdata_holds_any_tag():
    format = FORMATS["minicpm5"]
    arguments = {"a": f"Write ]]> and:\n{written(format, {'b': 'x'})}"}
    assert values(read(written(format, arguments), 1, format=format)) == [arguments]


TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
ORDER = checked(
    {
        "properties": {
            "lines": {
                "type": "array",
                "maxItems": 2,
                "items": {"type": "object", "properties": {"item": TEXT, "count": WHOLE}},
            },
            "pair": {"type": "array", "prefixItems": [WHOLE, TEXT], "items": False},
            "files": {"type": "object", "additionalProperties": TEXT},
            "note": TEXT,
            "size": {"enum": ["S", 2, None]},
        },
        "additionalProperties": False,
    }
)


@pytest.mark.parametrize(
    "arguments",
    [
        {"lines": [{"item": "007", "count": 7}, {}]},
        {"lines": [], "files": {}, "note": ""},
        {"pair": [1, "1"], "size": "S"},
        {"files": {"src/a b.xml": "<a>]<]</a>\n", "item": "true"}, "note": " \n", "size": None},
    ],
)
def test_nested_elements_are_typed_by_their_schema(arguments):
    output = written(M3, arguments)
    assert values(read(output, 1, format=M3, offered={"f": ORDER.normalised.shape})) == [arguments]
    assert accepts(turn(M3, {"f": ORDER}).tag, output)
    assert accepts(turn(M3, {"f": None}).tag, output)


@pytest.mark.parametrize(
    "arguments",
    [
        {"lines": [{"count": "many"}]},
        {"lines": [{}] * 3},
        {"pair": [1, 2, 3]},
        {"size": 3},
        {"x": 1},
    ],
)
def test_nested_elements_are_held_to_their_schema(arguments):
    assert not accepts(turn(M3, {"f": ORDER}).tag, written(M3, arguments))


@pytest.mark.parametrize("missing", ["a", "k", "map"])
def test_an_element_without_its_closer_is_no_call(missing):
    output = written(M3, {"a": "x", "map": {"k": 1}, "z": 2})
    events = read(output.replace(f"]<]minimax[>[</{missing}>", ""), 1, format=M3)
    assert (values(events), is_ambiguous(events)) == ([], True)
