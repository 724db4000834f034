"""As much of a schema as helps to guess a call, and never so much that reading it takes long."""

import json
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

from grammars.schema.walk import Part
from parsers.shapes import ANYTHING, Array, Number, Object, Shape, String

Kind = Literal["string", "scalar", "array", "object"]

_MAX_SLOTS = 200
_MAX_DEPTH = 6
_MAX_CONSTANTS = 50
_MAX_TEXT = 240


@dataclass(frozen=True)
class Slot:
    """The place of one value."""

    kinds: tuple[Kind, ...] = ("string", "scalar", "array", "object")
    description: str = ""
    numbers: Literal["none", "integer", "any"] = "any"
    # The strings that it is limited to, and its other constants as JSON.
    strings: tuple[str, ...] = ()
    scalars: tuple[str, ...] = ()
    default: str | None = None
    members: dict[str, "Slot"] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    item: "Slot | None" = None


def outline(shape: Shape, schema: dict[str, Any]) -> Slot:
    room = _MAX_SLOTS

    def slot(shape: Shape, depth: int) -> Slot:
        nonlocal room
        room -= 1
        if shape is ANYTHING or room < 0 or depth > _MAX_DEPTH:
            return Slot()
        objects, arrays, numbers = shape.all(Object), shape.all(Array), shape.all(Number)
        constants = shape.constants[:_MAX_CONSTANTS]
        strings = (value[:_MAX_TEXT] for value in constants if isinstance(value, str))
        scalars = tuple(json.dumps(value) for value in constants if not isinstance(value, str))
        keys = dict.fromkeys(key for option in objects for key in option.properties)
        # The likeliest first. A schema may declare properties and leave its type unsaid.
        present: list[tuple[Kind, object]] = [
            ("object", keys),
            ("string", shape.has_strings),
            ("array", arrays),
            ("object", objects),
            ("scalar", numbers or scalars),
        ]
        notes = _annotations(schema, shape.path)
        default = notes.get("default")
        return Slot(
            kinds=tuple(dict.fromkeys(kind for kind, is_present in present if is_present)),
            description=str(notes.get("description", ""))[:_MAX_TEXT],
            numbers=("integer" if numbers[0].integer else "any") if numbers else "none",
            strings=() if shape.all(String) else tuple(strings),
            scalars=scalars,
            default=None if default is None else _spelled(default)[:_MAX_TEXT],
            members={key: slot(shape.member(key), depth + 1) for key in islice(keys, max(room, 0))},
            required=objects[0].required[:_MAX_SLOTS] if len(objects) == 1 else (),
            item=slot(shape.item(0), depth + 1) if arrays else None,
        )

    return slot(shape, 0)


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _annotations(schema: Any, pointer: str) -> dict[str, Any]:
    try:
        schema = Part("#", schema).at(pointer).schema
    # The normaliser makes up schemas for constant objects, which stand nowhere.
    except LookupError:
        return {}
    return schema if isinstance(schema, dict) else {}
