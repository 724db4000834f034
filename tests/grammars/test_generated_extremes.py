"""Inputs that are made to be dear. `benchmarks/hostile.py` times more of them on a real engine."""

import random

import pytest

from gateway.errors import RequestError
from gateway.policy import Policy
from gateway.request import CustomInput, Request, Tool, ToolChoice
from parsers.formats import HERMES
from tests.grammars.building import Sampler
from tests.grammars.generators import some_lark, some_pattern, some_schema
from tests.support import contract_for

TOOLS = {
    "schemas": lambda generator: Tool("f", "", some_schema(generator), strict=True),
    "patterns": lambda generator: Tool(
        "f", custom=CustomInput("regex", some_pattern(generator, 4, 999, is_regular=False))
    ),
    "grammars": lambda generator: Tool("f", custom=CustomInput("lark", some_lark(generator))),
}


@pytest.mark.parametrize("kind", TOOLS)
def test_each_is_refused_or_gets_a_grammar_with_no_dead_end(kind):
    generator, sampler, statuses = random.Random(0), Sampler(HERMES), []
    for _ in range(12):
        tools = (TOOLS[kind](generator),)
        request = Request("chat_completions", (), tools, ToolChoice("required"))
        try:
            sampler.sample(contract_for(request, Policy()).tag, generator, longest=150)
            statuses.append(200)
        except RequestError as error:
            statuses.append(error.status)
    assert {200} <= set(statuses) <= {200, 400}
