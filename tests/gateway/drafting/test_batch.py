import json
import random

import pytest

from gateway.drafting.batch import Batch, Job
from gateway.drafting.brief import MAX_DRAFT_TOKENS, Brief, read_brief, write_brief
from gateway.drafting.calls.toolkit import write_toolkit
from gateway.drafting.memory import Memory, Prompt
from gateway.drafting.mixer import first_weights
from gateway.drafting.step_cost import StepCost
from gateway.planning.schema_checks import tool_schema
from gateway.request import Tool
from parsers.formats import HERMES
from tests.support import WEATHER_SCHEMA

TEXT = random.Random(0).sample(range(1000, 90_000), 400)


@pytest.fixture
def new_batch(vocabulary):
    def new_batch(room=1000):
        cost = StepCost(300)
        # So that drafts pay on any machine.
        cost.each = 1.0
        return Batch(Memory(vocabulary, first_weights()), cost, room, MAX_DRAFT_TOKENS)

    return new_batch


def copying(copied=100, toolkit="", max_tokens=999, **fields):
    return Job(Brief(toolkit), Prompt(TEXT), TEXT[:copied], max_tokens, **fields)


def lengths(batch, *jobs, requests=None):
    drafts = batch.drafts(jobs, requests or len(jobs))
    return [len(drafts.get(job, ())) for job in jobs]


def test_a_failing_drafter_is_dropped_and_the_others_go_on(new_batch):
    assert lengths(new_batch(), copying(toolkit="broken"), copying()) == [0, MAX_DRAFT_TOKENS]


def test_the_room_goes_to_the_surest_drafts_and_not_to_the_oldest(new_batch):
    assert lengths(new_batch(), copying(2))[0] > 6
    assert lengths(new_batch(70), copying(2), copying(), copying()) == [6, 32, 32]


def test_a_draft_leaves_room_for_the_token_after_it(new_batch):
    assert lengths(new_batch(), copying(max_tokens=110)) == [9]


@pytest.mark.parametrize(
    ("running", "start"), [([], 101), (TEXT[100:105], 106), ([*TEXT[100:102], 7, 7], 103)]
)
def test_beside_a_running_step_a_draft_is_for_its_likeliest_outcome(new_batch, running, start):
    job = copying(running=running)
    assert new_batch().drafts([job], 1)[job] == TEXT[start : start + MAX_DRAFT_TOKENS]


def test_nothing_is_drafted_or_even_read_where_it_cannot_pay(new_batch):
    batch, job = new_batch(), copying()
    batch.cost.fixed, batch.cost.each = 100, 0.00005
    assert (lengths(batch, job, requests=256), job.drafter) == ([0], None)
    assert lengths(batch, job, requests=2) == [MAX_DRAFT_TOKENS]
    batch.cost.jump = 10_000
    assert lengths(batch, job, requests=2) == [0]


def _toolkit(change):
    tool = Tool("get_weather", "", WEATHER_SCHEMA)
    toolkit = json.loads(write_toolkit(HERMES.spellings[0], [tool], {tool.name: tool_schema(tool)}))
    change(toolkit["punctuation"]["envelope"], toolkit["functions"][0])
    return json.dumps(toolkit)


def _unfolding(_, function):
    either = {"anyOf": [{"minLength": 1}, {"maxLength": 9}]}
    function["parameters"] = json.dumps({"properties": {"a": {"allOf": [either] * 40}}})


@pytest.mark.parametrize(
    "change",
    [
        _unfolding,
        lambda envelope, _: envelope.update(after_name="\0", id_template="{index:99999999999}"),
        lambda envelope, _: envelope.update(separator="", before_name="", after_arguments=""),
    ],
)
def test_a_brief_that_no_gateway_would_write_leaves_the_others_drafted(
    new_batch, vocabulary, change
):
    output = vocabulary.tokenizer.encode('<tool_call>\n{"name": "get_weather", "arguments": {"')
    odd = Job(Brief(_toolkit(change), written=60_000), Prompt(TEXT), output, 99)
    assert lengths(new_batch(), odd, copying())[1] == MAX_DRAFT_TOKENS


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        5,
        ["a"],
        '{"written": -1}',
        '{"toolkit": 1}',
        "[" * 9999,
        json.dumps({"focus": "x" * 4000}),
    ],
    ids=lambda text: str(text)[:20],
)
def test_what_is_no_brief_is_refused(text):
    assert read_brief(write_brief(Brief("a", "b", 1))) == Brief("a", "b", 1)
    assert read_brief(text) is None


@pytest.mark.parametrize(("fixed", "jump"), [(3, 0), (25, 0), (150, 0), (100, 60)])
def test_the_cost_of_a_step_is_learned_from_noisy_timings(fixed, jump):
    generator, cost = random.Random(0), StepCost(12)
    for step in range(600):
        tokens = generator.choice([1, 1, 8, 33, 60])
        seconds = 0.001 * (fixed + tokens + jump * (tokens > 1)) * generator.uniform(0.9, 1.1)
        cost.observe(tokens, seconds + 5.0 * (step == 96), tokens > 1)
    assert fixed / 1.6 < cost.fixed < (fixed + jump) * 1.6
    assert cost.jump == pytest.approx(jump, abs=fixed / 5 + 1)
