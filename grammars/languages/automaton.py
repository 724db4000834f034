"""Deterministic automata. Under one, the engine follows a single state however long the text."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from grammars.characters import ALL, Characters
from grammars.languages.expressions import Expression
from grammars.languages.network import DONE, Network
from grammars.rules import Unsupported

# Characters, or the name of a rule that is called.
Symbol = Characters | str


@dataclass(frozen=True)
class State:
    is_final: bool
    # Whether the text could go round an endless loop from here.
    is_in_loop: bool
    moves: tuple[tuple[Symbol, int], ...]


@dataclass(frozen=True)
class Automaton:
    # The start is 0.
    states: Mapping[int, State]
    # Whether it admits only what the expression does.
    is_exact: bool

    def admits_anything(self, number: int) -> bool:
        return self.states[number].is_final and self.states[number].moves == ((ALL, number),)

    def lengths(self) -> tuple[int, int | None]:
        """How short and how long its texts can be."""
        finals, reached = [], {0}
        for length in range(len(self.states) + 1):
            if any(self.states[number].is_final for number in reached):
                finals.append(length)
            reached = {then for number in reached for _, then in self.states[number].moves}
        return finals[0], None if reached else finals[-1]


def build_automaton(
    expression: Expression,
    rules: Mapping[str, Expression] | None = None,
    called: Collection[str] = (),
    most_repeats: int | None = None,
) -> Automaton:
    """Raises `TooCostly` or `Unsupported`, and `Nested` for a rule that has to be `called`."""
    network = Network(expression, rules or {}, called, most_repeats)
    if not network.start:
        raise Unsupported
    numbers: dict[frozenset[int], int] = {}
    subsets: list[frozenset[int]] = []

    def number_of(subset: frozenset[int]) -> int:
        if bottomless := subset & network.bottomless:
            subset = network.closure(bottomless)
        if subset not in numbers:
            numbers[subset] = len(subsets)
            subsets.append(subset)
        return numbers[subset]

    number_of(network.start)
    states = []
    # The list grows meanwhile.
    for subset in subsets:
        ways = _ways_on(network, subset).items()
        moves = [(symbol, number_of(network.closure(thens))) for symbol, thens in ways]
        states.append(State(DONE in subset, not subset.isdisjoint(network.loops), tuple(moves)))
    return Automaton(_merged(states), not network.has_conditions)


def _ways_on(network: Network, subset: frozenset[int]) -> dict[Symbol, set[int]]:
    """Symbols that do not overlap, each with all the states that it leads to."""
    calls: dict[Symbol, set[int]] = defaultdict(set)
    sets: dict[Characters, set[int]] = defaultdict(set)
    for symbol, then in (network.moves[state] for state in sorted(subset & network.moves.keys())):
        (calls[symbol] if isinstance(symbol, str) else sets[symbol]).add(then)
    edges = sorted({edge for spans in sets for low, high in spans for edge in (low, high + 1)})
    places = {edge: at for at, edge in enumerate(edges)}
    covers: list[set[int]] = [set() for _ in edges[1:]]
    for spans, thens in sets.items():
        for low, high in spans:
            for cover in covers[places[low] : places[high + 1]]:
                cover |= thens
    network.spend(1 + len(edges) * len(sets) // 64)
    parts = defaultdict(list)
    for (low, beyond), cover in zip(pairwise(edges), covers, strict=True):
        if cover:
            parts[frozenset(cover)].append((low, beyond - 1))
    return {**calls, **{tuple(spans): set(thens) for thens, spans in parts.items()}}


def _merged(states: list[State]) -> dict[int, State]:
    """One state for those that go on alike. Later ones come first, so that likeness spreads."""
    same: dict[int, int] = {}
    known: dict[object, int] = {}
    for number, state in reversed(list(enumerate(states))):
        same[number] = -1
        moves = _joined(state.moves, same)
        same[number] = known.setdefault((state.is_final, state.is_in_loop, moves), number)
    same = {number: 0 if kept == same[0] else kept for number, kept in same.items()}
    kept_states = {number: states[number] for number in sorted(set(same.values()))}
    return {n: replace(state, moves=_joined(state.moves, same)) for n, state in kept_states.items()}


def _joined(
    moves: tuple[tuple[Symbol, int], ...], same: Mapping[int, int]
) -> tuple[tuple[Symbol, int], ...]:
    """With all the characters that lead to one state as one symbol."""
    calls = [(symbol, same.get(then, then)) for symbol, then in moves if isinstance(symbol, str)]
    spans = sorted(
        (span, same.get(then, then))
        for symbol, then in moves
        if not isinstance(symbol, str)
        for span in symbol
    )
    sets: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for (low, high), then in spans:
        touches = sets[then] and sets[then][-1][1] == low - 1
        sets[then].append((sets[then].pop()[0] if touches else low, high))
    return (*calls, *((tuple(spans), then) for then, spans in sets.items()))
