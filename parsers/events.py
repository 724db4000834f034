"""What the reader finds in a model's output, and the whole answer that it adds up to."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal


# One of these three is made for nearly every token, and freezing would double what that costs.
@dataclass(slots=True)
class Text:
    text: str


@dataclass(slots=True)
class Reasoning:
    text: str


@dataclass(slots=True)
class Arguments:
    """The next piece of the open call's JSON. The last piece comes only with the whole `Call`."""

    text: str


@dataclass(frozen=True, slots=True)
class CallStart:
    name: str


@dataclass(frozen=True, slots=True)
class Call:
    """A whole call, whose arguments are a JSON object."""

    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class CallFailed:
    """A call that will never be whole. No `CallStart` precedes it if it failed before its name."""

    kind: Literal["cut", "malformed"]
    reason: str
    # The tool that it was for, if it got that far.
    name: str | None = field(default=None, compare=False)
    # Whether it could have been read, but in more than one way.
    is_ambiguous: bool = False


CUT = CallFailed("cut", "the token limit was reached")

Event = Text | Reasoning | CallStart | Arguments | Call | CallFailed


@dataclass(frozen=True)
class Answer:
    content: str
    calls: list[Call]
    reasoning: str


def fold(events: Iterable[Event]) -> Answer:
    pieces, calls, thoughts = [], [], []
    for event in events:
        if isinstance(event, Text):
            pieces.append(event.text)
        elif isinstance(event, Call):
            calls.append(event)
        elif isinstance(event, Reasoning):
            thoughts.append(event.text)
    return Answer("".join(pieces), calls, "".join(thoughts))
