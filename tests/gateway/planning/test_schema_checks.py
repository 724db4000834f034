import json

import pytest

from gateway.errors import RequestError
from gateway.planning.schema_checks import tool_schema
from gateway.policy import Policy
from gateway.request import CustomInput, Request, Tool
from grammars.schema.validation import Violation
from tests.grammars.generators import doubling_references
from tests.support import accepts, contract_for, hermes


def contract(parameters, level="parameter", strict=False):
    request = Request("chat_completions", (), (Tool("f", "", parameters, strict),))
    return contract_for(request, Policy(level))


def test_a_tool_without_parameters_takes_no_arguments():
    tag = contract({}).tag
    assert accepts(tag, hermes("f", {}))
    assert not accepts(tag, hermes("f", {"a": 1}))


def test_a_pattern_that_only_javascript_takes_is_refused_only_if_strict():
    parameters = {"properties": {"a": {"type": "string", "pattern": "(?<"}}, "required": ["a"]}
    assert contract(parameters).schemas["f"].violations("{}")[0] == Violation("required", "/")
    with pytest.raises(RequestError, match="'f' cannot be enforced"):
        contract(parameters, strict=True)


@pytest.mark.parametrize("level", ["auto", "repair", "function", "parameter"])
def test_a_sloppy_schema_is_refused_only_if_strict(level):
    parameters = {"properties": {"a": {"type": "float"}}}
    assert contract(parameters, level).schemas["f"].violations('{"a": 1.5}') == []
    with pytest.raises(RequestError, match="/properties/a/type"):
        contract(parameters, level, strict=True)


def long_name(length):
    return {"type": "string", "pattern": rf"^[a-z][\p{{L}}\p{{N}}]{{0,{length}}}$"}


def test_a_pattern_that_compiles_to_megabytes_is_checked():
    schema = contract({"properties": {"a": long_name(255)}}).schemas["f"]
    assert schema.violations('{"a": "blåbær"}') == []
    assert schema.violations('{"a": "blå bær"}')[0] == Violation("pattern", "/a")


@pytest.mark.parametrize(
    "parameters",
    [doubling_references(), {"properties": {str(n): long_name(n) for n in range(200, 900)}}],
    ids=["references", "patterns"],
)
def test_a_schema_beyond_a_limit_is_refused_even_without_strict(parameters):
    with pytest.raises(RequestError, match=r"'f' cannot be enforced: .* more than"):
        contract(parameters, "repair")


def test_a_check_that_would_take_hours_is_a_violation():
    schema = tool_schema(Tool("f", "", {}, custom=CustomInput("lark", 'start: s\ns: s s | "a"')))
    assert schema.violations(json.dumps({"input": "a" * 50_000})) == [Violation("cost", "/")]
    assert schema.violations('{"input": "aaa"}') == []


def test_the_limit_on_time_is_for_all_tools_together():
    tools = tuple(Tool(f"f{n}", "", {"properties": {"a": long_name(n)}}) for n in range(1000))
    with pytest.raises(RequestError, match="tools' schemas takes over 1 s"):
        contract_for(Request("chat_completions", (), tools), Policy("repair"))
