"""An expression as a nondeterministic automaton, built backwards from what follows each part."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from grammars.characters import ALL, Characters
from grammars.languages.expressions import (
    Choice,
    Expression,
    Mark,
    OneOf,
    Reference,
    Repeat,
    Series,
)
from grammars.rules import TooCostly, Unsupported

DONE = 0
_MAX_STEPS = 30_000


class Nested(Exception):
    """A rule is inside itself, and not at its own end. So it has to be called."""


class Network:
    def __init__(
        self,
        expression: Expression,
        rules: Mapping[str, Expression],
        called: Collection[str],
        most_repeats: int | None,
    ) -> None:
        """The `called` rules stay symbols, and others are written out."""
        self.has_conditions = False
        # The symbol that each state reads, if any, and the state that this leads to.
        self.moves: dict[int, tuple[Characters | str, int]] = {}
        # The heads of endless loops, and those after which any text at all will do.
        self.loops: set[int] = set()
        self.bottomless: set[int] = set()
        self._skips: list[list[int]] = [[]]
        self._anchors: dict[int, tuple[Mark, int]] = {}
        self._rules, self._called, self._most_repeats = rules, called, most_repeats
        self._written: dict[tuple[str, int], int] = {}
        self._open: set[str] = set()
        self._steps = 0
        first = self._state(expression, DONE)
        self._live = self._find_live()
        self.start = self.closure([first], at_start=True)

    def closure(self, states: Iterable[int], *, at_start: bool = False) -> frozenset[int]:
        """Where the states lead without reading, as far as that matters for what follows."""
        pending, seen = [(state, False) for state in states], set()
        while pending:
            state, has_ended = place = pending.pop()
            if place not in seen:
                seen.add(place)
                pending += ((other, has_ended) for other in self._skips[state])
                if (anchor := self._anchors.get(state)) and (at_start or anchor[0] is Mark.END):
                    pending.append((anchor[1], has_ended or anchor[0] is Mark.END))
        self.spend(len(seen) // 16)
        return frozenset(s for s, ended in seen if s == DONE or (s in self._live and not ended))

    def spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise TooCostly

    def _new(self, *skips: int) -> int:
        self._skips.append(list(skips))
        return len(self._skips) - 1

    def _state(self, expression: Expression, then: int) -> int:
        self.spend()
        match expression:
            case OneOf(characters):
                return self._reading(characters, then) if characters else self._new()
            case Series(parts):
                for part in reversed(parts):
                    then = self._state(part, then)
                return then
            case Choice(ways):
                return self._new(*(self._state(way, then) for way in ways))
            case Repeat():
                return self._repeat(expression, then)
            case Reference(name):
                return self._reference(name, then)
            case Mark.CONDITION:
                self.has_conditions = True
                return then
            case Mark.START | Mark.END:
                self._anchors[state := self._new()] = expression, then
                return state
        raise Unsupported

    def _reading(self, symbol: Characters | str, then: int) -> int:
        self.moves[state := self._new()] = symbol, then
        return state

    def _repeat(self, repeat: Repeat, then: int) -> int:
        limits = [limit for limit in (repeat.most, self._most_repeats) if limit is not None]
        if limits:
            state = then
            for _ in range(min(limits) - repeat.least):
                state = self._new(then, self._state(repeat.body, state))
        else:
            self.loops.add(state := self._new(then))
            self._skips[state].append(self._state(repeat.body, state))
            if then == DONE and repeat.body == OneOf(ALL):
                self.bottomless.add(state)
        for _ in range(repeat.least):
            state = self._state(repeat.body, state)
        return state

    def _reference(self, name: str, then: int) -> int:
        if name not in self._rules:
            return self._new()
        if name in self._called:
            return self._reading(name, then)
        if (name, then) not in self._written:
            if name in self._open:
                raise Nested(name)
            self._open.add(name)
            state = self._written[name, then] = self._new()
            self._skips[state].append(self._state(self._rules[name], then))
            self._open.remove(name)
        return self._written[name, then]

    def _find_live(self) -> set[int]:
        """The loops and the states with a move from which, after the start, the end is in reach."""
        before, reading = defaultdict(list), defaultdict(list)
        for state, skips in enumerate(self._skips):
            for other in skips:
                before[other].append(state)
        for state, (_, then) in self.moves.items():
            reading[then].append(state)
        ends = {state: then for state, (mark, then) in self._anchors.items() if mark is Mark.END}
        for state, then in ends.items():
            if DONE in self._unread(then, ends):
                before[then].append(state)
        live, pending = set(), [DONE]
        while pending:
            if (state := pending.pop()) not in live:
                live.add(state)
                pending += before[state] + reading[state]
        return live & (self.moves.keys() | self.loops)

    def _unread(self, state: int, ends: Mapping[int, int]) -> set[int]:
        seen, pending = set(), [state]
        while pending:
            if (state := pending.pop()) not in seen:
                seen.add(state)
                pending += self._skips[state] + ([ends[state]] if state in ends else [])
        return seen
