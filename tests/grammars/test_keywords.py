"""Each keyword, in each syntax: the grammar admits what is valid, and holds what it claims to."""

import json
import random
from decimal import Decimal

import pytest

from grammars.arguments.numbers import range_expression
from grammars.rules import Rules
from grammars.string_formats import FORMAT_PATTERNS, LOOSE_FORMATS
from grammars.turn import tag_text
from parsers.events import fold
from parsers.formats import HERMES
from parsers.shapes import Bound, Number
from tests.grammars.building import SYNTAXES, Sampler, checked, turn, written
from tests.parsers.reading import read
from tests.support import accepts, hermes

INT, STR = {"type": "integer"}, {"type": "string"}
POINT = {"type": "object", "properties": {"x": INT, "y": INT}, "required": ["y"]}
DEFINITIONS = {
    "small": {"type": "integer", "maximum": 9},
    "tree": {
        "type": "object",
        "properties": {"kids": {"items": {"$ref": "#/$defs/tree"}, "type": "array"}},
    },
}

# A schema, values that fit it, and values that do not.
HELD = [
    ({**INT, "minimum": 1, "maximum": 4}, [1, 4], [0, 9, 40, 1.5, -1]),
    ({**INT, "exclusiveMinimum": -(10**30), "maximum": 10**30}, [10**30, 1 - 10**30], [10**30 + 1]),
    (
        {"type": "number", "minimum": 0, "exclusiveMaximum": 1},
        [0.1234567, 1e-7, 0],
        [1, 1.0, -1e-7],
    ),
    ({**INT, "minimum": 0, "exclusiveMinimum": True}, [1], [0]),
    ({**INT, "multipleOf": 7, "minimum": -14, "maximum": 700}, [0, -14, 77], [15]),
    (
        {"type": "number", "multipleOf": 0.25, "minimum": 1, "maximum": 2},
        [1, 1.75, 2.0],
        [1.1, 2.25],
    ),
    (
        {**STR, "minLength": 2, "maxLength": 9},
        ["milk\neggs", '"é\\🫖', "a<"],
        ["a", "", "0123456789"],
    ),
    ({**STR, "minLength": 1}, ["<p>", "\t"], [""]),
    ({**STR, "pattern": '^[a-zé"\\n]{1,4}\\d{2}$'}, ['é"\na12'], ["a1", "A12", "a123"]),
    ({**STR, "pattern": "^(ab|c)$|^d$"}, ["ab", "d"], ["abd", ""]),
    ({**STR, "format": "date"}, ["2024-02-29"], ["2023-02-29", "2024-13-01"]),
    ({**STR, "format": "uri"}, ["example.com"], []),
    ({"enum": ["a", 'q"é', 1, None]}, ["a", 'q"é', 1, None], ["b", 2, True]),
    ({"enum": [1, 5, "x"], **INT, "minimum": 2}, [5], [1, "x"]),
    ({"const": {"x": [1], "y": None}}, [{"y": None, "x": [1]}], [{"x": [1]}, {"x": [], "y": None}]),
    ({"type": ["integer", "null"], "minimum": 3}, [3, None], [2, True]),
    ({"allOf": [INT, {"minimum": 2}, {"maximum": 3}]}, [2, 3], [1, 4]),
    (
        {"allOf": [POINT, {"properties": {"z": INT}, "required": ["x"]}]},
        [{"z": 1, "y": 1, "x": 1}],
        [{"y": 1}],
    ),
    ({"$ref": "#/$defs/small", "minimum": 5}, [5, 9], [4, 10]),
    ({"anyOf": [{"maximum": 1}, {"minimum": 5}], **INT}, [1, 5], [3]),
    ({"oneOf": [{"const": 1}, {"type": "boolean"}]}, [1, True], [2]),
    ({"$ref": "#/$defs/tree"}, [{"kids": [{"kids": [{}]}, {}]}], [{"kids": [1]}]),
    (POINT, [{"y": 1, "x": 2}, {"x": 2, "y": 1}, {"y": 1}], [{"x": 1}, {}]),
    ({"type": "object", "required": ["k"]}, [{"k": [1], "other": 2}], [{"other": 2}]),
    ({"type": "object", "properties": {}}, [{"any": {"thing": None}}], [[]]),
    ({"type": "object", "additionalProperties": INT}, [{"a": 1, "b": 2}], [{"a": True}]),
    ({**POINT, "additionalProperties": True}, [{"yy": "s", "y": 1}], [{"y": 1, "x": "s"}]),
    (
        {"type": "array", "items": INT, "minItems": 2, "maxItems": 3},
        [[1, 2], [1, 2, 3]],
        [[1], [1] * 4],
    ),
    (
        {"type": "array", "prefixItems": [INT, STR], "items": False},
        [[1], [1, "a"]],
        [["a"], [1, "a", 2]],
    ),
    ({"type": "array", "items": [INT], "additionalItems": STR}, [[1, "a", "b"]], [[1, 2]]),
]
LOOSE = [
    ("uniqueItems", {"type": "array", "uniqueItems": True}, [1, 2], [1, 1]),
    ("contains", {"type": "array", "contains": {"const": 1}}, [2, 1], [2]),
    ("not", {**INT, "not": {"const": 3}}, 2, 3),
    (
        "if",
        {**POINT, "if": {"required": ["x"]}, "then": {"required": ["z"]}},
        {"x": 1, "y": 1, "z": 1},
        {"x": 1, "y": 1},
    ),
    ("dependentRequired", {**POINT, "dependentRequired": {"y": ["x"]}}, {"x": 1, "y": 1}, {"y": 1}),
    ("dependencies", {**POINT, "dependencies": {"y": ["x"]}}, {"x": 1, "y": 1}, {"y": 1}),
    ("oneOf", {"oneOf": [{**INT, "minimum": 1}, {**INT, "maximum": 5}]}, 7, 3),
    ("multipleOf", {**INT, "multipleOf": 5}, 7005, 7),
    ("pattern", {**STR, "pattern": r"\d-\d"}, 'say "1-2"\nnow', "1 - 2"),
    ("format", {**STR, "format": "hostname"}, "r3---sn.my--host.example", "a-.example"),
    ("format", {**STR, "format": "email"}, "a--b@my--host.example", "a@b@my--host.example"),
    ("multipleOf", {"type": "number", "multipleOf": 0.5}, 1.5, 1.2),
    ("maxLength", {**STR, "maxLength": 5000}, 'a\n"b"' * 600, "a" * 5001),
    ("maxLength", {**STR, "pattern": "^a+$", "maxLength": 2}, "aa", "aaa"),
    ("pattern", {**STR, "pattern": "^(?!x)[a-z]+$"}, "ax", "xa"),
    ("pattern", {**STR, "pattern": r"^(a|b)\1$"}, "aa", "ab"),
    ("pattern", {**STR, "pattern": r"^\p{L}+$"}, "é", "1"),
    ("pattern", {**STR, "pattern": "^[a-z]{1,10000}$"}, "abc", "ab1"),
    ("enum", {"enum": [f"value {n}" for n in range(10_000)]}, "value 7", "value x"),
    (
        "patternProperties",
        {"type": "object", "patternProperties": {"^a": INT}},
        {"ab": 1},
        {"ab": "s"},
    ),
]

every_syntax = pytest.mark.parametrize("format", SYNTAXES.values(), ids=SYNTAXES)


def with_value(schema):
    return checked({"properties": {"a": schema}, "required": ["a"], "$defs": DEFINITIONS})


def forced(format, schema):
    return turn(format, {"f": schema}, must_call=True, single_call=True)


@every_syntax
def test_keywords_that_the_grammar_holds(format):
    for keywords, good, bad in HELD:
        schema = with_value(keywords)
        loose = {keyword.name for keyword in forced(format, schema).functions["f"].loose}
        has_escapes = format in (SYNTAXES["hermes"], SYNTAXES["lfm2"])
        assert loose <= (set() if has_escapes else {"minLength", "maxLength"}), keywords
        tag = forced(format, schema).tag
        for value in good + bad:
            fits = schema.violations(json.dumps({"a": value})) == []
            assert fits == any(value is one for one in good), (keywords, value)
            assert accepts(tag, written(format, {"a": value})) == fits, (keywords, value)


@pytest.mark.parametrize("keywords", [STR, {**STR, "maxLength": 20}, {**STR, "pattern": r"^a\s+b"}])
def test_a_python_string_may_have_its_lines_unescaped_as_lfm2_writes_them(keywords):
    format, schema = SYNTAXES["lfm2"], with_value(keywords)
    text = "<|tool_call_start|>[f(a='a\r\n\tb')]<|tool_call_end|>"
    assert accepts(forced(format, schema).tag, text)
    assert accepts(turn(format, {"f": None}).tag, text)
    events = read(text, format=format, offered={"f": schema.normalised.shape})
    assert json.loads(fold(events).calls[0].arguments) == {"a": "a\r\n\tb"}


@every_syntax
def test_keywords_that_are_left_to_validation(format):
    for name, keywords, good, bad in LOOSE:
        schema = with_value(keywords)
        assert name in {keyword.name for keyword in forced(format, schema).functions["f"].loose}
        assert accepts(forced(format, schema).tag, written(format, {"a": good})), keywords
        assert schema.violations(json.dumps({"a": good})) == []
        assert schema.violations(json.dumps({"a": bad}))


@every_syntax
@pytest.mark.parametrize(
    ("keywords", "wish"),
    [
        ({**INT, "multipleOf": 5}, 7),
        ({**STR, "pattern": r"\d"}, "abc"),
        ({**STR, "pattern": r"^\S+@\S+$"}, "bob"),
        ({**STR, "pattern": r"^(ab)+(c|d)$"}, "abab"),
        ({**STR, "format": "email"}, "bob"),
        ({**STR, "format": "duration"}, "P30"),
    ],
    ids=str,
)
def test_a_value_that_could_go_on_for_ever_may_stop_and_is_then_found_invalid(
    format, keywords, wish
):
    schema = with_value(keywords)
    assert accepts(forced(format, schema).tag, written(format, {"a": wish}))
    assert forced(format, schema).functions["f"].loose
    assert schema.violations(json.dumps({"a": wish}))


@pytest.mark.parametrize(
    ("bounds", "number"),
    [({"exclusiveMinimum": 0, "maximum": 1}, "0.@1"), ({"minimum": 0, "maximum": 1}, "1.5@e-1")],
)
def test_a_number_that_cannot_end_yet_soon_has_to(bounds, number):
    tag = forced(HERMES, with_value({"type": "number", **bounds})).tag
    calls = (hermes("f", {"a": 7}).replace("7", number.replace("@", "0" * n)) for n in (9, 30))
    assert [accepts(tag, call) for call in calls] == [True, False]


def test_keys_are_neither_repeated_nor_invented_and_any_spelling_of_json_passes():
    tag = forced(HERMES, with_value(POINT)).tag
    call = hermes("f", {"a": {"y": 1}})
    assert accepts(tag, call.replace('{"y": 1}', json.dumps({"x": 0, "y": 1}, indent=4)))
    assert accepts(tag, call.replace('"y": 1', '"y":1,"x" : -0'))
    assert not accepts(tag, call.replace('"y": 1', '"y": 1, "y": 1'))
    assert not accepts(tag, call.replace('"y": 1', '"y": 1, "z": 1'))
    tag = forced(HERMES, with_value({**STR, "maxLength": 2})).tag
    assert accepts(tag, hermes("f", {"a": "@"}).replace("@", r"\u00e9\ud83e\uded6"))
    assert not accepts(tag, hermes("f", {"a": "@"}).replace("@", r"\ud83e"))


def test_a_wide_object_is_validated_and_its_second_attempt_is_exact():
    keys = [f"key{n}" for n in range(30)]
    schema = checked({"properties": dict.fromkeys(keys, INT), "required": keys})
    first = forced(HERMES, schema)
    assert {keyword.name for keyword in first.functions["f"].loose} == {"properties", "required"}
    assert accepts(first.tag, hermes("f", dict.fromkeys(reversed(keys), 1)))
    assert schema.violations('{"key0": 1, "key0": 1}')[0].keyword == "properties"
    first = turn(HERMES, {"f": schema}, must_call=True, tight=True)
    assert accepts(first.tag, hermes("f", dict.fromkeys(keys, 1)))
    assert not accepts(first.tag, hermes("f", dict.fromkeys(keys[:-1], 1)))


def test_a_long_max_length_is_validated_and_its_second_attempt_is_cut_to_fit():
    schema = with_value({**STR, "maxLength": 200})
    first = forced(HERMES, schema)
    assert [keyword.name for keyword in first.functions["f"].loose] == ["maxLength"]
    assert accepts(first.tag, hermes("f", {"a": "\n" * 200}))
    first = turn(HERMES, {"f": schema}, must_call=True, tight=True)
    assert [accepts(first.tag, hermes("f", {"a": "é" * n})) for n in (200, 201)] == [True, False]


@pytest.mark.parametrize("name", sorted(FORMAT_PATTERNS.keys() - LOOSE_FORMATS))
def test_a_format_admits_only_what_validates(name):
    schema, sampler, generator = (
        with_value({**STR, "format": name}),
        Sampler(HERMES),
        random.Random(0),
    )
    assert not forced(HERMES, schema).functions["f"].loose
    for _ in range(15):
        (call,) = fold(read("".join(sampler.sample(forced(HERMES, schema).tag, generator)))).calls
        assert schema.violations(call.arguments) == [], call


def test_a_range_admits_exactly_its_numbers_in_every_spelling():
    generator = random.Random(0)

    def some_number():
        digits = generator.choice([0, 1, 5, 10, 99, 100, generator.randrange(10**4)])
        return Decimal(digits * generator.choice([1, -1])).scaleb(generator.randint(-4, 2))

    for _ in range(150):
        integer = generator.random() < 0.3
        ends = sorted(Decimal(int(n)) if integer else n for n in (some_number(), some_number()))
        low, high = (
            Bound(end, not integer and generator.random() < 0.4)
            if generator.random() < 0.8
            else None
            for end in ends
        )
        number, rules = Number(integer, low, high), Rules()
        if (expression := range_expression(number)) is None:
            assert ends[0] == ends[1]
            continue
        tag = tag_text({"type": "grammar", "grammar": rules.grammar(expression)})
        nudges = [0, 1, -1, Decimal("0.00001"), Decimal("-0.00001")]
        for value in [end + nudge for end in ends for nudge in nudges] + [some_number()]:
            texts = [f"{value:f}", f"{value:.7f}", f"{value.normalize():e}", repr(float(value))]
            for text in [str(int(value))] if integer else texts if value else ["0", "0.0"]:
                assert accepts(tag, text) == number.admits(json.loads(text)), (number, text)
        assert not any(accepts(tag, text) for text in ("00", "01", "1.", "-", "1e", "1e999"))


@pytest.mark.parametrize(
    ("keywords", "good", "bad"),
    [
        ({"type": "number", "multipleOf": 0.01, "minimum": 0}, 33.33, 33.333),
        ({"type": "number", "multipleOf": 0.1, "minimum": -5, "maximum": 99}, 33.3, 33.33),
        ({**STR, "minLength": 50}, "a" * 50, "a" * 49),
        ({**STR, "pattern": "^[a-z-]+$", "maxLength": 20}, "a" * 20, "a" * 21),
    ],
)
def test_a_tight_grammar_holds_what_the_usual_one_leaves_to_validation(keywords, good, bad):
    schemas = {"f": with_value(keywords)}
    usual, tight = (turn(HERMES, schemas, tight=tight).tag for tight in (False, True))
    assert accepts(usual, hermes("f", {"a": bad}))
    assert [accepts(tight, hermes("f", {"a": value})) for value in (good, bad)] == [True, False]
