from dataclasses import replace

import pytest

from grammars.rules import MAX_WHITESPACE
from grammars.schema.checked import answer_schema
from parsers.formats import HERMES
from parsers.thinking import THINK, turn_start
from tests.grammars.building import checked, turn, written
from tests.parsers.reading import EVERY_FORMAT
from tests.support import OSLO, WEATHER_SCHEMA, accepts, hermes

SCHEMAS = {"get_weather": checked(WEATHER_SCHEMA), "note": None}
CALL, BAD = hermes("get_weather", OSLO), hermes("get_weather", {"city": "Oslo", "unit": "k"})

every_format = pytest.mark.parametrize("format", EVERY_FORMAT.values(), ids=EVERY_FORMAT)


@pytest.mark.parametrize(
    ("text", "optional", "forced"),
    [
        (CALL, True, True),
        (f"\n{CALL}\n{CALL}\n", True, True),
        (hermes("note", {"any": {"thing": [1]}}), True, True),
        ('<tool_call>{"name":"note","arguments":{}}</tool_call>', True, True),
        ("", True, False),
        ('Plain text with {"name": "Bob"} and a < sign.', True, False),
        (f"Looking.\n{CALL}\nDone.", True, False),
        (hermes("other", {}), False, False),
        (hermes("note", [1]), False, False),
        (BAD, False, False),
        ('<tool_call>{"name": "other", "arguments": {}}</tool_call>', False, False),
        ("A stray </tool_call>", False, False),
        (CALL.replace('"unit"', " " * MAX_WHITESPACE + '"unit"'), False, False),
    ],
)
def test_what_the_tags_accept(text, optional, forced):
    assert accepts(turn(HERMES, SCHEMAS).tag, text) == optional
    assert accepts(turn(HERMES, SCHEMAS, must_call=True).tag, text) == forced


@pytest.mark.parametrize(
    ("prompt", "text", "optional", "forced"),
    [
        ("", f"<think>{BAD}</think>\n\n{CALL}", True, True),
        ("<think>\n", f"{BAD}</think>{CALL}", True, True),
        ("<think>\n", f"Hm.</think>{BAD}", False, False),
        ("", f"<think>Hm.</think>{BAD}", False, False),
        ("<think>\n", f"Hm. {CALL}", True, False),
        ("<think>\n", "Hm.</think>No.", True, False),
        ("<think></think>", f"<think>Hm.</think>{CALL}", True, False),
    ],
)
def test_reasoning_is_free(prompt, text, optional, forced):
    start = turn_start(THINK, prompt)
    assert accepts(turn(HERMES, SCHEMAS, start).tag, text) == optional
    assert accepts(turn(HERMES, SCHEMAS, start, must_call=True).tag, text) == forced


@every_format
def test_a_forced_call_has_an_offered_name_and_may_be_held_to_one(format):
    spelling, one = format.spellings[0], written(format, {}, "note")
    before, after = len(spelling.section.open), len(spelling.section.close + spelling.stop)
    two = one[: len(one) - after] + spelling.separator + one[before:]
    parallel = turn(format, SCHEMAS, must_call=True)
    single = replace(parallel, single_call=True)
    assert (accepts(single.tag, one), accepts(single.tag, two)) == (True, False)
    assert accepts(parallel.tag, two) != format.single_call
    assert not accepts(parallel.tag, written(format, {}, "other"))
    assert not accepts(parallel.tag, "No.")


@every_format
@pytest.mark.parametrize("must_call", [False, True])
def test_any_name_may_be_written_and_a_listed_one_keeps_its_arguments(format, must_call):
    tag = turn(
        format, {"get_weather": SCHEMAS["get_weather"]}, any_name=True, must_call=must_call
    ).tag
    for name in ("read_file", "get", "get_weather2", "get_weatheR", "a.b-c/d"):
        assert accepts(tag, written(format, {"any": [1]}, name)), name
    assert accepts(tag, written(format, OSLO, "get_weather"))
    assert not accepts(tag, written(format, {"unit": "k"}, "get_weather"))


def test_a_listed_name_is_held_also_where_another_is_its_start():
    schemas = dict.fromkeys(["get", "get_all"], SCHEMAS["get_weather"])
    tag = turn(HERMES, schemas, any_name=True).tag
    names = ["get", "get_all", "gets", "get_all_2"]
    assert [accepts(tag, hermes(name, {})) for name in names] == [False, False, True, True]


@every_format
def test_where_calls_are_banned_even_those_without_a_marker_are(format):
    tag = turn(format, {}, bans_unmarked_calls=True).tag
    assert accepts(tag, "It takes {1} or [2].")
    assert not accepts(tag, written(format, {}))


@every_format
def test_with_no_tool_to_call_openers_are_banned(format):
    tag = turn(format, {}).tag
    assert accepts(tag, "1 < 2, says the <tool>.")
    assert not any(accepts(tag, f"Sure. {opener}") for opener in format.openers)


@every_format
def test_a_structured_answer_or_calls_but_no_prose(format):
    both = turn(format, SCHEMAS, answer=answer_schema(WEATHER_SCHEMA))
    wrapper = both.start.thinking.answer
    assert accepts(both.tag, written(format, OSLO, "get_weather"))
    assert accepts(both.tag, f'{wrapper.open}{{"unit": "c", "city": "Oslo"}}{wrapper.close}')
    assert not accepts(both.tag, '{"city": "Oslo"}')
    assert not accepts(both.tag, f"Looking. {written(format, OSLO, 'get_weather')}")
