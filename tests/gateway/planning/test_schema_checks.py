import pytest

from gateway.errors import RequestError
from gateway.planning.schema_checks import tool_schema
from gateway.policy import Policy
from gateway.request import Request, Tool
from grammars.schema.validation import Violation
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
    assert schema.weight > 100 * tool_schema(Tool("f", "", {"pattern": "^a+b$"})).weight


@pytest.mark.parametrize(
    ("parameters", "problem"),
    [
        ({"properties": {"a": long_name(9000)}}, "too large to check"),
        ({"patternProperties": {long_name(9000)["pattern"]: {}}}, "too large to check"),
        ({"propertyNames": {"pattern": r"(?=.*\p{L}{100})" * 100}}, "too large to check"),
        ({"properties": {str(n): long_name(n) for n in range(200, 900)}}, "more than 128 MiB"),
    ],
)
def test_patterns_that_would_take_gigabytes_are_never_compiled(parameters, problem):
    assert contract(parameters).schemas["f"].validator is None
    with pytest.raises(RequestError, match=f"'f'.*{problem}"):
        contract(parameters, strict=True)


def test_the_limit_on_patterns_is_for_all_tools_together():
    tools = tuple(Tool(f"f{n}", "", {"properties": {"a": long_name(200)}}) for n in range(100))
    with pytest.raises(RequestError, match="tools' patterns compile to more than 128 MiB"):
        contract_for(Request("chat_completions", (), tools), Policy("parameter"))
