import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gateway.errors import RequestError
from gateway.policy import Policy
from gateway.request import Request, Tool
from gateway.schemas import Violation, tool_schema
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
    assert contract(parameters).schemas["f"].violation("{}") == Violation("required", "/")
    with pytest.raises(RequestError, match="'f' cannot be enforced"):
        contract(parameters, strict=True)


def test_an_invalid_schema_is_refused_only_if_pinned():
    parameters = {"properties": {"a": {"type": "float"}}}
    assert accepts(contract(parameters, level="function").tag, hermes("f", {"a": 1.5}))
    with pytest.raises(RequestError, match="/properties/a/type"):
        contract(parameters)


@pytest.mark.parametrize(
    ("a", "good", "bad"),
    [
        ({"type": "array", "items": [{"type": "integer"}]}, "[1]", '["x"]'),
        ({"type": "integer", "minimum": 0, "exclusiveMinimum": True}, "1", "0"),
        ({"type": "object", "properties": None, "required": None}, "{}", "1"),
        ({"const": None, "description": None}, "null", "1"),
        ({"enum": [{"b": None}]}, '{"b": null}', "{}"),
        ({"type": "string", "pattern": "^a"}, '"ab"', '"\\ud800"'),
    ],
)
def test_schemas_as_clients_write_them_are_validated(a, good, bad):
    schema = tool_schema(Tool("f", "", {"properties": {"a": a}}))
    assert schema.violation(f'{{"a": {good}}}') is None
    assert schema.violation(f'{{"a": {bad}}}') is not None


def test_a_remote_reference_is_never_fetched():
    fetched = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            fetched.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        schema = tool_schema(Tool("f", "", {"$ref": f"http://127.0.0.1:{server.server_port}/a"}))
        server.shutdown()
    assert schema.validator is None
    assert fetched == []


def test_a_pattern_that_nothing_can_check_is_refused():
    with pytest.raises(RequestError, match=r"'f'.*too large to check"):
        contract({"properties": {"a": {"pattern": "^(([a-z]{1,50}-){1,50}x){1,50}$"}}})
