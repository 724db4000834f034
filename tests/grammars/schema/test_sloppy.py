"""Schemas as people and generators write them."""

import json

import pytest

from grammars.schema.checked import parameters_schema
from parsers.formats import HERMES
from tests.grammars.building import turn
from tests.support import accepts, hermes

INT = {"type": "integer"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def one(schema, **more):
    return {"type": "object", "properties": {"a": schema, "n": INT}, **more}


def holds(parameters, good, bad):
    schema = parameters_schema(parameters)
    tag = turn(HERMES, {"f": schema}, must_call=True).tag
    for arguments in (good, bad):
        is_valid = not schema.violations(json.dumps(arguments))
        assert is_valid == accepts(tag, hermes("f", arguments)) == (arguments is good), arguments
    return schema


@pytest.mark.parametrize(
    ("parameters", "good", "bad"),
    [
        (one({"type": "STRING"}, type="OBJECT"), {"a": "x"}, {"a": 1}),
        (one({"type": "float"}, type="dict"), {"a": 1.5}, {"a": "x"}),
        (one({"type": ["str", "None"]}), {"a": None}, {"a": 1}),
        (one("int"), {"a": 1}, {"a": "x"}),
        (one({**INT, "required": True}), {"a": 1}, {}),
        (one({**INT, "required": False}), {}, {"a": "x"}),
        (one(INT, required="a"), {"a": 1}, {}),
        (one(INT, required=["a", "a"]), {"a": 1}, {}),
        (one({"type": "array", "maxItems": "1"}), {"a": [1]}, {"a": [1, 2]}),
        (one({**INT, "minimum": "1900"}), {"a": 1900}, {"a": 7}),
        (one(INT, additionalProperties="false"), {"a": 1}, {"z": 1}),
        (one({"type": "object", "properties": []}), {"a": {"b": 1}}, {"a": 1}),
    ],
)
def test_what_has_one_meaning_is_read(parameters, good, bad):
    assert holds(parameters, good, bad).problem


@pytest.mark.parametrize(
    "parameters",
    [
        one({"$ref": "#/components/schemas/Pet"}),
        one({"type": "Pet"}),
        one({"type": "string", "enum": []}, required=["a"]),
        one({"type": "string", "enum": [1, 2]}, required=["a"]),
        one({"type": "string", "maxLength": "many"}),
        one({"type": "string", "pattern": "(?<"}),
        one({"anyOf": []}),
        one({"$ref": "#/properties/a"}),
        one({}, required=["a", "b"], additionalProperties=False),
    ],
    ids=str,
)
def test_what_has_none_goes_unchecked_and_the_rest_is_held(parameters):
    schema = parameters_schema(parameters)
    assert schema.problem
    assert (
        schema.violations(
            '{"a": "x", "b": 1}' if "b" in parameters.get("required", ()) else '{"a": "x"}'
        )
        == []
    )
    assert schema.violations('{"a": "x", "b": 1, "n": "y"}')[0].path == "/n"


@pytest.mark.parametrize(
    ("schema", "bad"),
    [
        (INT, "x"),
        ({"type": "string", "enum": ["north"]}, "east"),
        ({"enum": ["north"]}, "east"),
        ({"const": 1}, 2),
        ({"$ref": "#/properties/n"}, "x"),
        ({"allOf": [INT]}, "x"),
        ({"oneOf": [INT, {"type": "boolean"}]}, "x"),
    ],
    ids=str,
)
def test_nullable_is_no_fault_and_admits_null(schema, bad):
    parameters = one({**schema, "nullable": True}, required=["a"])
    assert holds(parameters, {"a": None}, {"a": bad}).problem is None


@pytest.mark.parametrize(
    ("reference", "id", "base"),
    [
        ("count.json", "count.json", "https://example.com/tools/f.json"),
        ("https://example.com/count", "/count", "https://example.com/tools/f.json"),
        ("https://example.com/f#/$defs/c", None, "https://example.com/f"),
        ("#/$defs/c", None, "urn:example:f"),
        ("c#/$defs/inner", "c", "https://example.com/f"),
    ],
)
def test_a_reference_is_followed_through_ids(reference, id, base):
    count = {"$id": id, "$ref": "#/$defs/inner", "$defs": {"inner": INT}} if id else INT
    parameters = one({"$ref": reference}, **{"$id": base, "$defs": {"c": count}})
    assert holds(parameters, {"a": 1}, {"a": "x"}).problem is None


def test_siblings_of_a_reference_count_only_after_draft_7():
    parameters = one({"$ref": "#/properties/n", "maximum": 4})
    holds(parameters, {"a": 4}, {"a": 9})
    holds(parameters | DRAFT_7, {"a": 9}, {"a": "x"})
    holds(
        {"$ref": "#/definitions/f", "definitions": {"f": one(INT)}, **DRAFT_7}, {"a": 1}, {"a": "x"}
    )


def test_of_a_union_the_branch_of_the_right_type_says_what_is_wrong():
    schema = parameters_schema(one({"anyOf": [{**INT, "maximum": 4}, {"type": "null"}]}))
    assert schema.violations('{"a": 9}')[0].message == "9 is greater than the maximum of 4"
