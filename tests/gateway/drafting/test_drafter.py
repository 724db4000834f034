"""Drafts are judged as an engine would, against the turn that the model is going to write."""

import json
import random
from pathlib import Path

import pytest

from gateway.drafting.brief import MAX_DRAFT_TOKENS, Brief, focus_of
from gateway.drafting.calls.toolkit import write_toolkit
from gateway.drafting.drafter import Drafter
from gateway.drafting.memory import Memory, Prompt
from gateway.drafting.mixer import first_weights
from gateway.planning.brief import has_escapes
from gateway.planning.schema_checks import tool_schema
from gateway.request import Message, Tool
from parsers.events import Call
from parsers.formats import HERMES
from parsers.json_spelling import to_json
from parsers.writer import write_calls
from tests.gateway.drafting.playing import drafts_for
from tests.parsers.reading import EVERY_FORMAT
from tests.support import WEATHER_SCHEMA, hermes

TEXT = {"type": "string"}
BOOKING = {
    "properties": {
        "city": TEXT,
        "seats": {"type": "integer"},
        "cabin": {"enum": ["economy", "business"]},
        "stay": {"properties": {"nights": {"type": "integer"}}, "required": ["nights"]},
        "refundable": {"type": "boolean"},
    },
    "required": ["city", "seats", "cabin", "stay", "refundable"],
}
TOOLS = (
    Tool("get_weather", "Get the weather.", WEATHER_SCHEMA),
    Tool("book_trip", "Book a trip.", BOOKING),
    Tool("write_file", "", {"properties": {"text": TEXT}, "required": ["text"]}),
)
QUESTION = "Book a refundable trip to San Remo: 3 seats in business, and 12 nights."
TRIP = {"city": "San Remo", "seats": 3, "cabin": "business", "stay": {"nights": 12}}
TRIP["refundable"] = True

every_format = pytest.mark.parametrize("format", EVERY_FORMAT.values(), ids=EVERY_FORMAT)


@pytest.fixture
def play(vocabulary):
    """Returns the turn's tokens, the steps that it takes, and the tokens drafted in vain."""
    tokenizer = vocabulary.tokenizer

    def play(turn, question=QUESTION, format=HERMES, tools=TOOLS, step_cost=25, written=0):
        schemas = {tool.name: tool_schema(tool) for tool in tools}
        spelling = format.spellings[0]
        brief = Brief(
            write_toolkit(spelling, tools, schemas) if tools else "",
            focus_of([Message("user", question)]),
            single_call=format.single_call,
            written=written,
            escapes=has_escapes(spelling),
        )
        tokens, memory = tokenizer.encode(turn), Memory(vocabulary, first_weights())
        drafter = Drafter(brief, Prompt(tokenizer.encode(question) + tokens[:written]), memory, 1)
        drafts = drafts_for(drafter, tokens[written:], step_cost)
        assert max(map(len, drafts)) <= MAX_DRAFT_TOKENS
        right = len(tokens) - written - len(drafts)
        return len(tokens), len(drafts), sum(map(len, drafts)) - right

    return play


def call(format, name, *arguments):
    return write_calls(format.spellings[0], [Call(name, to_json(one)) for one in arguments])


@every_format
def test_a_call_that_follows_from_the_question_takes_few_steps(play, format):
    tokens, steps, wasted = play(call(format, "book_trip", TRIP), format=format)
    assert steps <= 5 + tokens / MAX_DRAFT_TOKENS
    assert wasted < 25


@every_format
def test_a_file_is_copied_from_the_conversation_around_an_edit(play, format):
    file = Path(__file__).read_text()[:3000]
    turn = call(format, "write_file", {"text": file.replace("economy", "coach")})
    tokens, steps, _ = play(turn, f"Rename economy to coach in this file:\n{file}", format)
    assert steps < tokens / 10


def test_a_file_is_copied_from_a_result_that_holds_it_as_json(play):
    file = Path(__file__).read_text()[:3000]
    tokens, steps, _ = play(hermes("write_file", {"text": file}), json.dumps({"content": file}))
    assert steps < tokens / 10


@pytest.mark.parametrize("spacing", [{}, {"separators": (",", ":")}, {"indent": 2}], ids=str)
def test_later_calls_follow_the_first_in_order_and_spacing(play, spacing):
    def turn(*cities):
        calls = ({"name": "get_weather", "arguments": {"unit": "f", "city": c}} for c in cities)
        return "\n".join(f"<tool_call>\n{json.dumps(c, **spacing)}\n</tool_call>" for c in calls)

    question = "The weather in Oslo, Lima, Graz and Cusco?"
    _, first, _ = play(turn("Oslo"), question)
    _, all_four, _ = play(turn("Oslo", "Lima", "Graz", "Cusco"), question)
    assert all_four - first <= 3 * 6


def test_it_goes_on_from_a_forced_opening_and_after_reasoning(play):
    turn = hermes("book_trip", TRIP)
    assert play(turn, written=8)[1] <= 4
    thought = "<think>\nHm, so.\n</think>\n\n"
    assert play(thought + turn)[1] <= play(thought)[0] + 4


def test_fresh_prose_and_a_full_batch_waste_little(play):
    prose = "Tides rise twice daily, since the moon pulls on water while our planet turns beneath."
    assert max(play(prose)[2], play(prose, tools=())[2]) < 6
    odd = hermes("book_trip", {**TRIP, "city": "Lyon", "seats": 1, "cabin": "economy"})
    _, bold_steps, bold_waste = play(odd, step_cost=100)
    tokens, wary_steps, wary_waste = play(odd, step_cost=0.5)
    assert bold_steps < wary_steps < tokens / 1.5
    assert wary_waste < bold_waste / 3


@every_format
def test_no_text_makes_it_fail_or_hang(play, format):
    generator, turn = random.Random(0), call(format, "book_trip", TRIP, TRIP)
    for _ in range(8):
        start, end = sorted(generator.choices(range(len(turn)), k=2))
        noise = "".join(generator.choices('\\"{}[]<>\n\0é🫖 ,', k=4))
        tokens, steps, _ = play(turn[:start] + noise + turn[end:] + turn, noise, format)
        assert steps < tokens
