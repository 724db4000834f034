"""A schema in normal form: what a value may be, with no references or combinators left.

Readers type values by it, and grammars are built from it.
"""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import TypeVar

T = TypeVar("T")
# Models know only functions, so a custom tool is one with a single string under this key.
CUSTOM_KEY = "input"

is_odd_key = re.compile(r"[^\w.-]").search

Scalar = str | int | float | bool | None


@dataclass(eq=False, repr=False)
class Shape:
    """A union. Recursive schemas make cycles, so shapes are compared by identity."""

    # Where it stands in the schema, as a JSON pointer.
    path: str
    options: list["Option"] = field(default_factory=list)

    def member(self, key: str) -> "Shape":
        """What the value under a key may be, whichever of the objects it is in."""
        objects = self.all(Object)
        declared = [o.properties[key] for o in objects if key in o.properties]
        return _union(declared or [o.others for o in objects if o.others])

    def item(self, index: int) -> "Shape":
        return _union([array.item(index) for array in self.all(Array)])

    def all(self, kind: type[T]) -> list[T]:
        return [option for option in self.options if isinstance(option, kind)]

    @cached_property
    def constants(self) -> tuple[Scalar, ...]:
        return tuple(value for option in self.all(Constants) for value in option.values)

    @cached_property
    def has_strings(self) -> bool:
        return bool(self.all(String)) or any(isinstance(value, str) for value in self.constants)

    @cached_property
    def odd_keys(self) -> tuple[str, ...]:
        """The declared keys that have punctuation which a syntax could take for its own."""
        keys = (key for option in self.all(Object) for key in option.properties)
        return tuple(filter(is_odd_key, keys))

    def admits(self, value: object) -> bool:
        """By kind for arrays, objects and free strings, and exactly for other values."""
        return any(option.admits(value) for option in self.options)


@dataclass(frozen=True)
class Constants:
    values: tuple[Scalar, ...]

    def admits(self, value: object) -> bool:
        return any(same(value, constant) for constant in self.values)


@dataclass(frozen=True)
class String:
    min_length: int = 0
    max_length: int | None = None
    pattern: str | None = None
    format: str | None = None
    # A custom tool's grammar for the text, in xgrammar's EBNF.
    grammar: str | None = None

    def admits(self, value: object) -> bool:
        if not isinstance(value, str) or len(value) < self.min_length:
            return False
        return self.max_length is None or len(value) <= self.max_length


@dataclass(frozen=True)
class Bound:
    value: Decimal
    exclusive: bool = False


@dataclass(frozen=True)
class Number:
    integer: bool = False
    low: Bound | None = None
    high: Bound | None = None
    multiple_of: Decimal | None = None

    def admits(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return False
        number, low, high = Decimal(str(value)), self.low, self.high
        if low and (number < low.value or (low.exclusive and number == low.value)):
            return False
        if high and (number > high.value or (high.exclusive and number == high.value)):
            return False
        steps = [step for step in (self.multiple_of, Decimal(self.integer)) if step]
        return all((times := number / step) == times.to_integral_value() for step in steps)


@dataclass(frozen=True)
class Array:
    items: Shape
    prefix: tuple[Shape, ...] = ()
    min_items: int = 0
    max_items: int | None = None

    def item(self, index: int) -> Shape:
        return self.prefix[index] if index < len(self.prefix) else self.items

    def admits(self, value: object) -> bool:
        return isinstance(value, list)


@dataclass(frozen=True)
class Object:
    properties: dict[str, Shape]
    required: tuple[str, ...] = ()
    # What the value under any other key may be. None allows no other key.
    others: Shape | None = None

    def admits(self, value: object) -> bool:
        return isinstance(value, dict)


Option = Constants | String | Number | Array | Object


def same(one: object, other: object) -> bool:
    """Equality as JSON has it, where `true` is not 1."""
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _union(shapes: list[Shape]) -> Shape:
    if len(shapes) < 2:
        return shapes[0] if shapes else ANYTHING
    return Shape(shapes[0].path, [option for shape in shapes for option in shape.options])


ANYTHING = Shape("#")
ANY_STRING = Shape("#", [String()])
ANY_OBJECT = Shape("#", [Object({}, others=ANYTHING)])
ANYTHING.options += [
    Constants((None, True, False)),
    String(),
    Number(),
    Array(ANYTHING),
    *ANY_OBJECT.options,
]
