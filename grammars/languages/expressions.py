"""What a text may be, in the terms that patterns and grammars have in common."""

from dataclasses import dataclass
from enum import Enum, auto

from grammars.characters import ALL, Characters


@dataclass(frozen=True)
class OneOf:
    characters: Characters


@dataclass(frozen=True)
class Series:
    parts: tuple["Expression", ...]


@dataclass(frozen=True)
class Choice:
    ways: tuple["Expression", ...]


@dataclass(frozen=True)
class Repeat:
    body: "Expression"
    least: int
    most: int | None


@dataclass(frozen=True)
class Reference:
    rule: str


class Mark(Enum):
    START = auto()
    END = auto()
    # A condition that takes no characters, such as look-ahead. Leaving it out admits too much.
    CONDITION = auto()
    # Text that no automaton describes, such as a back-reference's.
    UNKNOWN = auto()


Expression = OneOf | Series | Choice | Repeat | Reference | Mark

ANY_TEXT = Repeat(OneOf(ALL), 0, None)
