"""What the reader finds in a model's output, and the whole answer that it adds up to."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Text:
    text: str


@dataclass(frozen=True, slots=True)
class Reasoning:
    text: str


@dataclass(frozen=True, slots=True)
class CallStart:
    name: str


@dataclass(frozen=True, slots=True)
class Arguments:
    """The next piece of the open call's JSON. The last piece comes only with the whole `Call`."""

    text: str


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
