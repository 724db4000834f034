"""In every format, a delivered call is valid, and is one that the model wrote."""

import asyncio
import json
import random
from dataclasses import replace

import jsonschema_rs
import pytest

from gateway.errors import RequestError
from gateway.generation.gate import LONG_CALL
from gateway.model.dialect import Dialect
from gateway.output import Step
from gateway.request import Message, PastCall, Request, Tool, ToolChoice
from parsers.events import Call, fold
from parsers.thinking import NO_THINKING
from parsers.writer import write_calls
from tests.parsers.reading import EVERY_FORMAT, streamed_arguments
from tests.support import accepts, replanned

SCHEMA = {
    "type": "object",
    "properties": {
        "count": {"type": "integer", "minimum": 1, "maximum": 9},
        "place": {"type": "string", "enum": ["north", "south"]},
        "code": {"type": "string", "pattern": "^[A-Z]{2}$"},
        "tags": {"type": "array", "items": {"type": "integer"}, "uniqueItems": True},
        "first name": {"type": "string", "maxLength": 2 * LONG_CALL},
    },
    "required": ["count"],
}
ABSENT = object()
# For each key: what the model writes, and what that means. Some of these break the schema.
VALUES = {
    "count": [(3, 3), (7, 7), ("4", 4), (5, 5), (50, 50), (2.5, 2.5), (ABSENT, ABSENT)],
    "place": [("north", "north"), ("South", "south"), ("east", "east"), (ABSENT, ABSENT)],
    "code": [("AB", "AB"), ("CD", "CD"), ("ABC", "ABC"), (ABSENT, ABSENT)],
    "tags": [([1, 2], [1, 2]), (["1"], [1]), ([1, 1], [1, 1]), (None, ABSENT)],
    "first name": [
        ("é <b>\n", "é <b>\n"),
        (long := "word " * (LONG_CALL // 4), long),
        (ABSENT, ABSENT),
    ],
}
HISTORY = (
    Message("user", "Go."),
    Message("assistant", "", calls=(PastCall("1", "withdrawn", "{}"),)),
    Message("tool", "Done.", call_id="1"),
)


def some_call(generator):
    """A call, and the same without its slips."""
    name = generator.choice(["keep", "keep", "keep_too", "keep_too", "withdrawn"])
    keys = generator.sample([key for key in VALUES if name != "withdrawn" or " " not in key], 4)
    pairs = {key: generator.choice(VALUES[key]) for key in keys}
    written, meant = (
        {k: p[side] for k, p in pairs.items() if p[side] is not ABSENT} for side in (0, 1)
    )
    return Call(name, json.dumps(written, ensure_ascii=False)), (name, meant)


def is_valid(name, arguments):
    return name != "withdrawn" and jsonschema_rs.is_valid(SCHEMA, arguments)


async def events_of(pipeline, request):
    events = []
    try:
        async for step in (await pipeline.start(request, "")).steps:
            events += step.events if isinstance(step, Step) else []
    except RequestError as error:
        return events, error
    return events, None


@pytest.mark.parametrize("format", EVERY_FORMAT.values(), ids=EVERY_FORMAT)
def test_a_delivered_call_is_valid_and_the_models_own(pipeline, granite, format):
    generator, turns = random.Random(0), []

    def script(job):
        calls = [
            some_call(generator)
            for _ in range(1 if format.single_call else generator.randint(1, 3))
        ]
        text = write_calls(format.spellings[0], [call for call, _ in calls])
        # The grammar has no say in a call, unless it bans them all.
        if not accepts(job.tag, text):
            assert len(turns) >= 2
            return granite.encode("I cannot.")
        turns.append([meant for _, meant in calls])
        return granite.encode(text)

    pipeline = replanned(pipeline, dialect=Dialect(format, format.thinking or NO_THINKING))
    model = replace(pipeline.model, context_length=20_000)
    pipeline = replace(pipeline, engine=replace(pipeline.engine, script=script), model=model)
    tools, delivered, retaken = (Tool("keep", "", SCHEMA), Tool("keep_too", "", SCHEMA)), 0, 0
    for _ in range(20):
        turns.clear()
        mode, stream = generator.choice(["auto", "required"]), generator.random() < 0.5
        request = Request("chat_completions", HISTORY, tools, ToolChoice(mode), stream=stream)
        events, error = asyncio.run(events_of(pipeline, request))
        answer = fold(events)
        calls = [(call.name, json.loads(call.arguments)) for call in answer.calls]
        assert all(is_valid(*call) and any(call in turn for turn in turns) for call in calls)
        assert streamed_arguments(events)[: len(calls)] == [call.arguments for call in answer.calls]
        assert answer.content in ("", "I cannot.")
        if error:
            assert error.code == "invalid_tool_call"
            assert len(streamed_arguments(events)) > len(calls) or (mode, calls) == ("required", [])
        else:
            good = [call for turn in turns for call in turn if is_valid(*call)]
            assert [call for call in good if call not in calls] == []
        delivered, retaken = delivered + len(calls), retaken + (len(turns) > 1)
    assert (delivered > 5, retaken > 5) == (True, True)
