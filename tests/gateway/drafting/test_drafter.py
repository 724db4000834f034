"""Drafts are judged as an engine would, against the turn that the model is going to write."""

import json
import random
from pathlib import Path

import pytest

from gateway.drafting.brief import Brief, focus_of
from gateway.drafting.drafter import MAX_DRAFT_TOKENS, Drafter
from gateway.drafting.step_cost import StepCost
from gateway.drafting.toolkit import write_toolkit
from gateway.planning.schema_checks import tool_schema
from gateway.request import Message, Tool
from parsers.events import Call
from parsers.formats import HERMES
from parsers.json_spelling import to_json
from parsers.writer import write_calls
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
def play(pipeline):
    """Returns the turn's tokens, the steps that it takes, and the tokens drafted in vain."""
    tokenizer = pipeline.planner.prompts.tokenizer

    def play(turn, question=QUESTION, format=HERMES, tools=TOOLS, step_cost=25, written=0):
        schemas = {tool.name: tool_schema(tool) for tool in tools}
        toolkit = write_toolkit(format.spellings[0], tools, schemas) if tools else ""
        focus = focus_of([Message("user", question)])
        brief = Brief(toolkit, focus, single_call=format.single_call, written=written)
        tokens = tokenizer.encode(turn)
        drafter = Drafter(brief, tokenizer.encode(question) + tokens[:written], tokenizer)
        done, steps, wasted, draft = written, 0, 0, []
        while done < len(tokens):
            right = next((n for n, t in enumerate(draft) if tokens[done + n :][:1] != [t]), None)
            right = len(draft) if right is None else right
            drafter.follow(tokens[done : done + right + 1])
            done, steps, wasted = done + right + 1, steps + 1, wasted + len(draft) - right
            draft = drafter.draft(step_cost)
            assert len(draft) <= MAX_DRAFT_TOKENS
        return len(tokens), steps, wasted

    return play


def call(format, name, *arguments):
    return write_calls(format.spellings[0], [Call(name, to_json(one)) for one in arguments])


@every_format
def test_a_call_that_follows_from_the_question_takes_few_steps(play, format):
    tokens, steps, wasted = play(call(format, "book_trip", TRIP), format=format)
    assert steps <= 5 + tokens / MAX_DRAFT_TOKENS
    assert wasted < 15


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
    assert play(turn, written=8)[1] <= 3
    thought = "<think>\nHm, so.\n</think>\n\n"
    assert play(thought + turn)[1] <= play(thought)[0] + 4


def test_fresh_prose_and_a_full_batch_waste_little(play):
    prose = "Tides rise twice daily, since the moon pulls on water while our planet turns beneath."
    assert play(prose)[2] == play(prose, tools=())[2] == 0
    odd = hermes("book_trip", {**TRIP, "city": "Lyon", "seats": 1, "cabin": "economy"})
    _, bold_steps, bold_waste = play(odd, step_cost=100)
    tokens, wary_steps, wary_waste = play(odd, step_cost=0.5)
    assert bold_steps < wary_steps < tokens / 2
    assert wary_waste < bold_waste / 3


@every_format
def test_no_text_makes_it_fail_or_hang(play, format):
    generator, turn = random.Random(0), call(format, "book_trip", TRIP, TRIP)
    for _ in range(8):
        start, end = sorted(generator.choices(range(len(turn)), k=2))
        noise = "".join(generator.choices('\\"{}[]<>\n\0é🫖 ,', k=4))
        tokens, steps, _ = play(turn[:start] + noise + turn[end:] + turn, noise, format)
        assert steps < tokens


@pytest.mark.parametrize("fixed", [3, 25, 150])
def test_the_cost_of_a_step_is_learned_from_noisy_timings(fixed):
    generator, cost = random.Random(0), StepCost()
    for step in range(400):
        tokens = generator.choice([1, 1, 8, 33, 60])
        pause = 5.0 * (step % 97 == 96)
        cost.observe(tokens, 0.001 * (fixed + tokens) * generator.uniform(0.9, 1.1) + pause)
    assert fixed / 1.6 < cost.in_tokens < fixed * 1.6
