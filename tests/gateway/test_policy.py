import pytest

from gateway.errors import RequestError
from gateway.policy import Policy, plan_turn
from gateway.request import Request, Tool, ToolChoice
from parsers.formats import FORMATS, HERMES
from tests.support import OSLO, WEATHER_SCHEMA, accepts, contract_for, hermes

AUTO, REQUIRED, NONE = ToolChoice("auto"), ToolChoice("required"), ToolChoice("none")
NAMED_A = ToolChoice("named", ("a",))
MAY_USE_A, MUST_USE_A = ToolChoice("auto", ("a",)), ToolChoice("required", ("a",))
POLICIES = {level: Policy(level) for level in ("auto", "repair", "function", "parameter")}
POLICIES["off"] = Policy("parameter", structural_tags=False)


def request(choice, strict="", names="ab", **fields):
    tools = tuple(Tool(name, "", WEATHER_SCHEMA, name in strict) for name in names)
    return Request("chat_completions", (), tools, choice, **fields)


def plan(choice, policy, strict="", **fields):
    return plan_turn(request(choice, strict, **fields), policy, HERMES)


@pytest.mark.parametrize(
    ("choice", "level", "strict", "constraint", "must_call", "may_call", "pinned"),
    [
        (AUTO, "auto", "", "free", False, "ab", ""),
        (AUTO, "auto", "b", "tag", False, "ab", "b"),
        (AUTO, "repair", "", "tag", False, "ab", ""),
        (AUTO, "repair", "b", "tag", False, "ab", "b"),
        (REQUIRED, "repair", "", "tag", True, "ab", ""),
        (NAMED_A, "repair", "b", "tag", True, "a", ""),
        (AUTO, "function", "", "tag", False, "ab", ""),
        (AUTO, "function", "b", "tag", False, "ab", "b"),
        (AUTO, "parameter", "", "tag", False, "ab", "ab"),
        (AUTO, "off", "b", "free", False, "ab", ""),
        (REQUIRED, "auto", "", "tag", True, "ab", ""),
        (REQUIRED, "auto", "b", "tag", True, "ab", "b"),
        (REQUIRED, "function", "", "tag", True, "ab", ""),
        (REQUIRED, "parameter", "", "tag", True, "ab", "ab"),
        (REQUIRED, "off", "", "json", True, "ab", "ab"),
        (NAMED_A, "auto", "b", "tag", True, "a", ""),
        (NAMED_A, "auto", "a", "tag", True, "a", "a"),
        (NAMED_A, "function", "", "tag", True, "a", ""),
        (NAMED_A, "parameter", "", "tag", True, "a", "a"),
        (NAMED_A, "off", "", "json", True, "a", "a"),
        (MAY_USE_A, "auto", "", "tag", False, "a", ""),
        (MAY_USE_A, "parameter", "", "tag", False, "a", "a"),
        (MAY_USE_A, "off", "", "free", False, "a", ""),
        (MUST_USE_A, "auto", "", "tag", True, "a", ""),
        (MUST_USE_A, "off", "", "json", True, "a", "a"),
        (ToolChoice("auto", ()), "auto", "", "text_only", False, "", ""),
        (NONE, "auto", "ab", "text_only", False, "", ""),
        (NONE, "parameter", "", "text_only", False, "", ""),
        (NONE, "off", "", "text_only", False, "", ""),
    ],
)
def test_policy_table(choice, level, strict, constraint, must_call, may_call, pinned):
    result = plan(choice, POLICIES[level], strict)
    assert (result.constraint, result.must_call) == (constraint, must_call)
    assert [tool.name for tool in result.callable_tools] == list(may_call)
    assert result.pinned == set(pinned)
    assert [tool.name for tool in result.prompt_tools] == ["a", "b"]


def test_the_exclude_flag_affects_only_none():
    policy = Policy(exclude_tools_when_none=True)
    assert plan(NONE, policy).prompt_tools == ()
    assert len(plan(AUTO, policy).prompt_tools) == 2


def test_none_hides_the_tools_where_calls_have_no_marker_to_ban():
    assert plan_turn(request(NONE), Policy(), FORMATS["pythonic"]).prompt_tools == ()


def test_named_and_parallel_off_allow_one_call():
    assert plan(NAMED_A, Policy()).single_call
    assert plan(REQUIRED, Policy(), parallel_calls=False).single_call
    assert not plan(REQUIRED, Policy()).single_call


def test_a_forced_call_needs_a_tool():
    assert plan(AUTO, Policy(), names="").constraint == "free"
    with pytest.raises(RequestError, match="no tools"):
        plan(REQUIRED, Policy(), names="")


@pytest.mark.parametrize(
    ("policy", "unknown_name", "wrong_arguments"),
    [
        (Policy("auto"), True, True),
        (Policy("function"), False, True),
        (Policy("parameter"), False, False),
        (Policy(), True, True),
    ],
)
def test_each_level_changes_what_the_grammar_accepts(policy, unknown_name, wrong_arguments):
    tag = contract_for(request(AUTO), policy).tag
    texts = ["Plain text.", hermes("a", OSLO), hermes("z", OSLO), hermes("a", {"unit": 5})]
    allowed = [tag is None or accepts(tag, text) for text in texts]
    assert allowed == [True, True, unknown_name, wrong_arguments]


def test_a_strict_tool_does_not_pin_its_neighbour():
    tag = contract_for(request(REQUIRED, strict="a"), Policy("auto")).tag
    assert not accepts(tag, hermes("a", {"unit": 5}))
    assert accepts(tag, hermes("b", {"unit": 5}))


@pytest.mark.parametrize("choice", [AUTO, REQUIRED, MAY_USE_A, MUST_USE_A, NAMED_A], ids=str)
@pytest.mark.parametrize("strict", ["", "a"])
def test_by_default_only_what_the_client_asks_for_is_forced(choice, strict):
    tag = contract_for(request(choice, strict)).tag
    assert accepts(tag, hermes("z", OSLO)) == (choice != NAMED_A)
    assert accepts(tag, hermes("a", {"unit": 5})) == (not strict)
    assert accepts(tag, "Plain text.") == (choice.mode == "auto")


def test_the_usual_grammar_does_not_depend_on_the_tools():
    assert contract_for(request(AUTO)).tag == contract_for(request(AUTO, names="xyz")).tag


@pytest.mark.parametrize("name", ["web_search", "search", "search_all", "søk nå"])
def test_every_tool_beside_a_strict_one_can_be_called(name):
    tag = contract_for(request(AUTO, ["search"], list({name, "search"}))).tag
    assert accepts(tag, hermes(name, OSLO))
    assert accepts(tag, hermes(name, {"unit": 5})) == (name != "search")
