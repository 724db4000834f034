"""Whether calls are the expected ones, by BFCL's rules for its Python categories."""

import re
from collections.abc import Sequence
from typing import Any

from gateway.bench.cases import Case, Expected
from parsers.json_spelling import Json

_TYPES = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}
_IGNORED = re.compile(r"[ ,./\-_*^]")


def is_right(case: Case, calls: Sequence[tuple[str, Any]]) -> bool:
    """Calls are (name, arguments) in any order. Each expected call takes the first that fits."""
    left = list(calls)
    for expected in case.expected or ():
        schema = case.functions.get(expected.name, {}).get("parameters", {})
        fitting = [
            at
            for at, (name, arguments) in enumerate(left)
            if name == expected.name and _call_fits(arguments, expected, schema)
        ]
        if not fitting:
            return False
        del left[fitting[0]]
    return not left


def _call_fits(arguments: Any, expected: Expected, schema: Json) -> bool:
    declared, choices = schema.get("properties", {}), expected.choices
    return (
        _has_keys(arguments, choices)
        and set(schema.get("required", [])) <= arguments.keys() <= declared.keys()
        and all(_value_fits(v, choices[key], declared[key]) for key, v in arguments.items())
    )


def _has_keys(value: Any, choices: dict[str, list[Any]]) -> bool:
    needed = {key for key, values in choices.items() if "" not in values}
    return isinstance(value, dict) and needed <= value.keys() <= choices.keys()


def _value_fits(value: Any, choices: list[Any], schema: Json) -> bool:
    declared = _TYPES.get(schema.get("type", ""))
    if declared is float and type(value) is int:
        value = float(value)
    # An answer of another type than the schema's names a variable, and must match exactly.
    answered = _type_of(choices) or declared
    if answered is not declared:
        return type(value) in (declared, answered) and value in choices
    if type(value) is not declared:
        return False
    if isinstance(value, dict):
        return any(_object_fits(value, choice) for choice in choices)
    if isinstance(value, list):
        item_type = _TYPES.get(schema.get("items", {}).get("type", ""))
        lists = [choice or [] for choice in choices]
        typed = "" in choices or any(
            all(type(item) in (item_type, _type_of(choice)) for item in value) for choice in lists
        )
        fits = _object_fits if item_type is dict else lambda a, b: _loose(a) == _loose(b)
        return typed and any(len(c) == len(value) and all(map(fits, value, c)) for c in lists)
    return _loose(value) in map(_loose, choices)


def _object_fits(value: Any, choices: Any) -> bool:
    return (
        isinstance(choices, dict)
        and _has_keys(value, choices)
        and all(_loose(member) in map(_loose, choices[key]) for key, member in value.items())
    )


def _type_of(choices: list[Any]) -> type | None:
    return next((type(choice) for choice in choices if choice != ""), None)


def _loose(value: Any) -> Any:
    """Strings are compared without case, spaces and some punctuation."""
    return _IGNORED.sub("", value).lower().replace("'", '"') if isinstance(value, str) else value
