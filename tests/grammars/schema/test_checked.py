import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from grammars.schema.checked import parameters_schema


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
    schema = parameters_schema({"properties": {"a": a}})
    assert schema.violations(f'{{"a": {good}}}') == []
    assert schema.violations(f'{{"a": {bad}}}')


def test_a_remote_reference_is_never_fetched():
    fetched = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            fetched.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # Only the validator looks under `not`.
        schema = parameters_schema({"not": {"$ref": f"http://127.0.0.1:{server.server_port}/a"}})
        server.shutdown()
    assert "Retrieval is disabled" in schema.problem
    assert fetched == []


@pytest.mark.parametrize("name", ["const", "enum", "default", "pattern", "properties", "$id"])
def test_a_property_may_be_named_after_a_keyword(name):
    schema = parameters_schema({"properties": {name: {"type": "object", "required": None}}})
    assert schema.problem is None
    assert schema.violations(f'{{"{name}": {{}}}}') == []
    assert schema.violations(f'{{"{name}": 1}}')[0].keyword == "type"


def test_data_is_not_taken_for_keywords():
    data = {"pattern": r"\p{L}{9000}", "$anchor": "n", "gone": None}
    schema = parameters_schema(
        {
            "properties": {"a": {"const": data, "default": data}, "b": {"$ref": "#n"}},
            "$defs": {"n": {"$anchor": "n", "type": "integer"}},
        }
    )
    assert schema.problem is None
    assert schema.violations(json.dumps({"a": data})) == []
    assert not schema.normalised.shape.member("b").admits("text")


def test_data_that_a_reference_points_into_is_a_schema():
    schema = parameters_schema({"not": {"$ref": "#/default"}, "default": {"required": None}})
    assert (schema.problem, schema.violations("{}")[0].keyword) == (None, "not")
