"""Rules for strings: lengths, patterns, formats and grammars, in any encoding."""

from collections.abc import Callable

from grammars.arguments.effort import BuildContext
from grammars.arguments.patterns import AutomatonRules
from grammars.characters import ALL, Encoding
from grammars.languages import pattern_automaton
from grammars.languages.automaton import Automaton, build_automaton
from grammars.languages.expressions import OneOf, Repeat
from grammars.rules import WORDY_POSITION
from grammars.string_formats import FORMAT_PATTERNS, LOOSE_FORMATS
from parsers.shapes import String


def string_rule(context: BuildContext, string: String, encoding: Encoding, path: str) -> str:
    """The string's text, followed by its closing quote or its padding if it has one."""
    texts = _Texts(context, encoding, path)
    if string.grammar:
        return texts.lark(string.grammar) or encoding.anything(context.rules)
    most_repeats = string.max_length if context.effort.tight else None
    rule, automaton = None, None
    if string.pattern:
        automaton = pattern_automaton(string.pattern, most_repeats)
        rule = texts.held(["pattern"], automaton)
    if string.format and (rule or string.format in LOOSE_FORMATS):
        context.leave_to_validation("format", path)
    if string.format and not rule:
        automaton = pattern_automaton(f"^(?:{FORMAT_PATTERNS[string.format]})$", most_repeats)
        rule = texts.held(["format"], automaton)
    if not (rule and automaton):
        return texts.by_length(string.min_length, string.max_length)
    if string.min_length or string.max_length is not None:
        shortest, longest = automaton.lengths()
        if string.min_length > shortest:
            context.leave_to_validation("minLength", path)
        if string.max_length is not None and (longest is None or longest > string.max_length):
            context.leave_to_validation("maxLength", path)
    return rule


class _Texts:
    def __init__(self, context: BuildContext, encoding: Encoding, path: str) -> None:
        self._context = context
        self._encoding = encoding
        self._path = path

    def held(self, keywords: list[str], automaton: Automaton | None) -> str | None:
        return self._attempt(
            keywords, lambda writer: writer.whole(automaton) if automaton else None
        )

    def lark(self, ebnf: str) -> str | None:
        return self._attempt(["grammar"], lambda writer: writer.lark(ebnf))

    def by_length(self, least: int, most: int | None) -> str:
        context, rules = self._context, self._context.rules
        keywords = ["minLength"] * (least > 0) + ["maxLength"] * (most is not None)
        if not keywords:
            return self._encoding.anything(rules)
        is_short = (most or least) * WORDY_POSITION <= context.effort.allowance
        counted = build_automaton(Repeat(OneOf(ALL), least, most)) if is_short else None
        if rule := self.held(keywords, counted):
            return rule
        if context.effort.tight and most is not None:
            rule = context.attempt(lambda: self._encoding.at_most(rules, most))
        return rule or self._encoding.anything(rules)

    def _attempt(
        self, keywords: list[str], write: Callable[[AutomatonRules], str | None]
    ) -> str | None:
        writer = AutomatonRules(self._context.rules, self._encoding)
        rule = self._context.attempt(lambda: write(writer))
        if not (rule and writer.is_exact):
            for keyword in keywords:
                self._context.leave_to_validation(keyword, self._path)
        return rule
