"""What is forced goes into the prompt, and what must follow a single call is not waited for."""

import pytest

from gateway.model.dialect import Dialect
from gateway.planning.forced_opening import forced_opening
from gateway.policy import Policy
from gateway.request import Request, Tool, ToolChoice
from parsers.events import Call
from parsers.formats import HERMES
from parsers.json_spelling import to_json
from parsers.thinking import NO_THINKING, THINK
from parsers.writer import write_calls
from tests.parsers.reading import EVERY_FORMAT
from tests.support import OSLO, WEATHER_SCHEMA, accepts, contract_for, hermes, named, weather_tool

NAMES = ("get_weather", "get_weathers", "get_w")


def opening(pipeline, format, names, thinking=NO_THINKING, level="parameter"):
    tools = tuple(Tool(name, "", WEATHER_SCHEMA) for name in names)
    request = Request("chat_completions", (), tools, ToolChoice("required"))
    grammar = contract_for(request, Policy(level), dialect=Dialect(format, thinking)).grammar
    return forced_opening(grammar, pipeline.planner.prompts.tokenizer, past_calls=0)


@pytest.mark.parametrize("format", EVERY_FORMAT.values(), ids=EVERY_FORMAT)
@pytest.mark.parametrize("names", [NAMES[:1], NAMES], ids=["one", "several"])
def test_it_is_the_start_of_every_call_as_the_tokenizer_spells_it(pipeline, format, names):
    tokenizer, forced = pipeline.planner.prompts.tokenizer, opening(pipeline, format, names)
    for name in names:
        turn = write_calls(format.spellings[0], [Call(name, to_json(OSLO))])
        assert tokenizer.encode(turn)[: len(forced.tokens)] == forced.tokens
        rest = turn.removeprefix(tokenizer.text_of(forced.tokens))
        assert accepts(forced.tag, rest)
        assert not accepts(forced.tag, rest.replace("unit", "unix"))
    assert forced.tokens or format.spellings[0].only_at_start


@pytest.mark.parametrize("format", EVERY_FORMAT.values(), ids=EVERY_FORMAT)
def test_it_stops_before_the_name_where_that_is_the_models_own(pipeline, format):
    tokenizer = pipeline.planner.prompts.tokenizer
    forced = opening(pipeline, format, NAMES[:1], level="repair")
    turn = write_calls(format.spellings[0], [Call("read_file", '{"path": "a"}')])
    assert tokenizer.encode(turn)[: len(forced.tokens)] == forced.tokens
    assert accepts(forced.tag, turn.removeprefix(tokenizer.text_of(forced.tokens)))
    assert not accepts(forced.tag, "I would rather not.")


def test_a_model_that_may_reason_first_is_left_to(pipeline):
    assert opening(pipeline, HERMES, NAMES, THINK).tokens == []


def test_usage_counts_the_opening_as_output_and_the_closer_not_at_all(serve, granite):
    turn = hermes("get_weather", OSLO)
    gateway = serve(turn)
    free, forced = (
        gateway.post(tools=[weather_tool()], tool_choice=choice).json()["usage"]
        for choice in ("auto", named("get_weather"))
    )
    assert forced["prompt_tokens"] == free["prompt_tokens"] == len(gateway.jobs[0].prompt)
    assert granite.decode(gateway.jobs[1].prompt).endswith('"get_weather", "arguments":')
    assert forced["completion_tokens"] == len(granite.encode(turn.removesuffix("</tool_call>")))
