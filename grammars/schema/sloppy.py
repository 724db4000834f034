"""Schemas as people and generators write them. Each function changes its schema in place."""

import json
from contextlib import suppress
from typing import Any

from grammars.schema.branches import TYPES
from grammars.schema.references import References
from grammars.schema.validation import is_pattern
from grammars.schema.walk import BY_NAME, InvalidSchema, subschemas
from parsers.json_spelling import Json

_TYPE_NAMES = {
    **{name: name for name in TYPES},
    **dict.fromkeys(("str", "text", "char"), "string"),
    **dict.fromkeys(("int", "long", "int32", "int64", "bigint"), "integer"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **dict.fromkeys(("list", "tuple", "set"), "array"),
    **dict.fromkeys(("dict", "map"), "object"),
    **{"bool": "boolean", "none": "null", "nonetype": "null"},
}
_NUMERIC = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
)
_FLAGS = ("uniqueItems", "additionalProperties", "nullable", "required")
# These say where a schema is and what others can refer to, and nothing about a value.
_ADDRESSING = ("$schema", "$id", "$anchor", "$defs", "definitions")


def read_idioms(schema: Json) -> None:
    """What is no JSON Schema, but so usual that it counts as right, in one subschema."""
    # Clients in Go and Java send `"required": null` for a keyword that they leave unset.
    if None in schema.values():
        for key in [key for key, value in schema.items() if value is None and key != "const"]:
            del schema[key]
    for key in BY_NAME.intersection(schema):
        if isinstance(named := schema[key], dict) and None in named.values():
            schema[key] = {name: inner for name, inner in named.items() if inner is not None}
    if schema.get("nullable") is True:
        _admit_null(schema)


def tidy(root: Json) -> None:
    """Respell what has one meaning, and drop the usual keywords that have none."""
    for _, schema in subschemas(root):
        _respell_values(schema)
        _respell_type(schema)
        _respell_members(schema)
        read_idioms(schema)
    references = References(root)
    for part in subschemas(root):
        try:
            if isinstance(part.schema.get("$ref"), str):
                references.target(part)
        except InvalidSchema:
            del part.schema["$ref"]


def drop_at(root: Json, path: str) -> bool:
    """Drop the subschema or the keyword at fault. Returns whether any less than all would do."""
    around = (part for part in subschemas(root) if f"{path}/".startswith(f"{part.path}/"))
    own_path, schema = max(around, key=lambda part: len(part.path))
    if path != own_path:
        return schema.pop(path[len(own_path) :].split("/")[1], None) is not None
    for key in schema.keys() - _ADDRESSING:
        del schema[key]
    return schema is not root


def _admit_null(schema: Json) -> None:
    """OpenAPI's `nullable`."""
    del schema["nullable"]
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "const", "not"}:
        rest = {key: schema.pop(key) for key in list(schema) if key not in _ADDRESSING}
        schema["anyOf"] = [rest, {"type": "null"}]
        return
    if "type" in schema and "null" not in (names := _listed(schema["type"])):
        schema["type"] = [*names, "null"]
    if isinstance(values := schema.get("enum"), list) and None not in values:
        values.append(None)


def _respell_values(schema: Json) -> None:
    for key in schema.keys() & {*_NUMERIC, *_FLAGS}:
        if isinstance(schema[key], str):
            with suppress(ValueError):
                schema[key] = json.loads(schema[key].lower())
    if schema.get("enum") == []:
        del schema["enum"]
    if isinstance(pattern := schema.get("pattern"), str) and not is_pattern(pattern):
        # JavaScript takes patterns that the standard does not, and its clients send them.
        del schema["pattern"]


def _respell_type(schema: Json) -> None:
    names = [_TYPE_NAMES.get(str(name).lower()) for name in _listed(schema.pop("type", []))]
    if names and all(names):
        schema["type"] = list(dict.fromkeys(names))


def _respell_members(schema: Json) -> None:
    if not isinstance(properties := schema.get("properties", {}), dict):
        # PHP writes an empty object as `[]`.
        schema["properties"] = properties = {}
    required = _listed(schema.pop("required", []))
    for name, member in properties.items():
        if not isinstance(member, dict | bool):
            properties[name] = {"type": member}
        elif isinstance(member, dict) and member.get("required") in (True, "true"):
            required.append(name)
    if names := list(dict.fromkeys(name for name in required if isinstance(name, str))):
        schema["required"] = names


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
