"""A tool's schema, checked once and kept: what the grammar holds of it, and its validator."""

import json
from dataclasses import dataclass
from threading import Lock
from typing import Any

import jsonschema_rs
from cachetools import LRUCache, cached

from grammars.arguments import ANY_OBJECT, Schema, why_not_compilable

_CACHED_SCHEMA_CHARACTERS = 4_000_000


@dataclass(frozen=True)
class Violation:
    keyword: str
    path: str


@dataclass(frozen=True)
class ToolSchema:
    size: int
    # The schema itself, or any object where xgrammar cannot compile it.
    grammar: Schema
    # None if this is no valid JSON Schema.
    validator: jsonschema_rs.Validator | None
    # Why the validator or the grammar falls short.
    problem: str | None

    def violation(self, arguments: str) -> Violation | None:
        if self.validator is None:
            return None
        try:
            self.validator.validate(json.loads(arguments))
        except jsonschema_rs.ValidationError as error:
            return Violation(error.kind.name, _pointer(error))
        except ValueError:
            # The value has no JSON form, as with half of a surrogate pair.
            return Violation("type", "/")
        return None


def tool_schema(parameters: Schema) -> ToolSchema:
    return _from_text(json.dumps(parameters))


@cached(LRUCache(_CACHED_SCHEMA_CHARACTERS, getsizeof=lambda schema: schema.size), lock=Lock())
def _from_text(text: str) -> ToolSchema:
    schema = _without_nulls(json.loads(text))
    try:
        validator = _validator(schema)
    except jsonschema_rs.ValidationError as error:
        return ToolSchema(len(text), ANY_OBJECT, None, f"{error.message} (at {_pointer(error)})")
    except ValueError as error:
        return ToolSchema(len(text), ANY_OBJECT, None, str(error))
    problem = why_not_compilable(schema)
    return ToolSchema(len(text), ANY_OBJECT if problem else schema, validator, problem)


def _without_nulls(node: Any) -> Any:
    """Clients in Go and Java send `"required": null` for a keyword that they leave unset."""
    if isinstance(node, list):
        return [_without_nulls(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: value if key in ("const", "enum") else _without_nulls(value)
        for key, value in node.items()
        if value is not None or key == "const"
    }


def _validator(schema: Schema) -> jsonschema_rs.Validator:
    types = schema.get("type", "object")
    if "object" not in (types if isinstance(types, list) else [types]):
        raise ValueError(f'its type must be "object", not {json.dumps(types)}')
    try:
        return jsonschema_rs.validator_for(schema, validate_formats=False, offline=True)
    except jsonschema_rs.ValidationError:
        # Clients send the idioms of older drafts, such as a list of `items`, with no `$schema`.
        for draft in (jsonschema_rs.Draft7Validator, jsonschema_rs.Draft4Validator):
            try:
                return draft(schema, validate_formats=False, offline=True)
            except jsonschema_rs.ValidationError:
                continue
        raise


def _pointer(error: jsonschema_rs.ValidationError) -> str:
    return "/" + "/".join(map(str, error.instance_path))
