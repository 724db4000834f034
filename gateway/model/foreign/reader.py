"""A foreign parser behind the reader's interface. Its calls are checked, and come whole."""

import json
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from gateway.policy import Plan
from gateway.request import Request
from parsers.events import Arguments, Call, CallFailed, CallStart, Event, Reasoning, Text
from parsers.formats import PLAIN_JSON
from parsers.reader import Reader
from parsers.thinking import TurnStart

Finding = Text | Reasoning | Call | CallFailed


class Parsing(Protocol):
    """One output on its way through a foreign parser."""

    keeps_special_tokens: bool

    def feed(self, text: str) -> Iterable[Finding]: ...

    def end(self, *, cut: bool) -> Iterable[Finding]: ...


class ForeignParser(Protocol):
    description: str
    reads_reasoning: bool

    def constraint(self, request: Request, plan: Plan) -> dict[str, Any] | None:
        """The part of a structural tag under which the parser wants the answer generated."""
        ...

    def begin(self, request: Request, plan: Plan, prompt_ending: str) -> Parsing: ...


@dataclass
class ForeignReader:
    parsing: Parsing
    # None takes any name.
    offered: Container[str] | None
    start: TurnStart
    inside_calls: bool = False

    def __post_init__(self) -> None:
        self._outer = Reader(PLAIN_JSON, {}, self.start)

    @property
    def inside_reasoning(self) -> bool:
        return self._outer.inside_reasoning

    def awaits(self, special_token: str) -> bool:
        return self.parsing.keeps_special_tokens or self._outer.awaits(special_token)

    def feed(self, piece: str) -> list[Event]:
        return self._through_parser(self._outer.feed(piece))

    def end(self, *, cut: bool) -> list[Event]:
        events = self._through_parser(self._outer.end(cut=cut))
        return events + self._checked(self.parsing.end(cut=cut))

    def _through_parser(self, events: list[Event]) -> list[Event]:
        passed: list[Event] = []
        for event in events:
            if isinstance(event, Text):
                passed += self._checked(self.parsing.feed(event.text))
            else:
                passed.append(event)
        return passed

    def _checked(self, findings: Iterable[Finding]) -> list[Event]:
        events: list[Event] = []
        for found in findings:
            if not isinstance(found, Call):
                events.append(found)
            elif (self.offered is None or found.name in self.offered) and _is_object(
                found.arguments
            ):
                events += [CallStart(found.name), Arguments(found.arguments), found]
            else:
                reason = "an unknown function, or arguments that are no JSON object"
                events += [
                    CallFailed("malformed", reason, found.name),
                    Text(f"{found.name}({found.arguments})"),
                ]
        return events


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False
