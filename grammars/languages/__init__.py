"""Patterns and Lark grammars as deterministic automata, or None where that is too costly."""

from contextlib import suppress
from functools import lru_cache

from grammars.languages.automaton import Automaton, build_automaton
from grammars.languages.expressions import ANY_TEXT, Reference, Series
from grammars.languages.lark import ROOT, read_ebnf
from grammars.languages.network import Nested
from grammars.languages.regex import read_regex
from grammars.rules import TooCostly, Unsupported

_GIVING_UP = (TooCostly, Unsupported, RecursionError)


@lru_cache(maxsize=32)
def pattern_automaton(pattern: str, most_repeats: int | None) -> Automaton | None:
    """Texts with a match anywhere, which is what JSON Schema means by a pattern."""
    with suppress(*_GIVING_UP):
        anywhere = Series((ANY_TEXT, read_regex(pattern), ANY_TEXT))
        return build_automaton(anywhere, most_repeats=most_repeats)
    return None


@lru_cache(maxsize=1)
def lark_automata(ebnf: str) -> dict[str, Automaton] | None:
    """That of the whole text, under no name, and one for each rule that is nested in itself."""
    rules = read_ebnf(ebnf)
    called: list[str] = []
    with suppress(*_GIVING_UP):
        while True:
            bodies = {"": Reference(ROOT), **{name: rules[name] for name in called}}
            try:
                return {name: build_automaton(body, rules, called) for name, body in bodies.items()}
            except Nested as nested:
                called.append(nested.args[0])
    return None
