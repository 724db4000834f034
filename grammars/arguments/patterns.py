"""Regular expressions as rules over a string's spelling, so that escapes count as characters.

Each rule is followed by the rule for the rest of the string. xgrammar works out in advance which
tokens fit such a chain, whereas with nested rules it would try them all at every step.
"""

import re
import warnings
from collections.abc import Sequence

# Python's own parser, which has had this shape since `sre_parse`.
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from grammars import characters
from grammars.characters import ALL, Characters, Encoding, Raw, without
from grammars.rules import Rules, Unsupported

Node = tuple[Any, Any]

# As JavaScript has them, and so JSON Schema.
_CLASSES: dict[str, Characters] = {
    "DIGIT": ((0x30, 0x39),),
    "WORD": ((0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)),
    "SPACE": (
        *((0x09, 0x0D), (0x2000, 0x200A)),
        *characters.of(" \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff"),
    ),
}


def parse(pattern: str) -> Any:
    # JavaScript names its groups without the P.
    pattern = re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", pattern)
    try:
        with warnings.catch_warnings(action="error"):
            parsed = _parser.parse(pattern)
    except (re.error, OverflowError, RecursionError, Warning) as error:
        raise Unsupported from error
    if parsed.state.flags != re.UNICODE:
        raise Unsupported
    return parsed


class PatternRules:
    def __init__(self, rules: Rules, encoding: Encoding, end: str, *, whole: bool = True) -> None:
        """`end` is the rule for what follows the last character, of a `whole` string or a part."""
        # Whether all that the rules admit fits the pattern, and is read back as it was meant.
        self.is_exact = True
        self._rules = rules
        self._encoding = encoding
        self._end = end
        self._tail: str | None = None
        self._is_whole = whole
        # Set this to cut every loop short.
        self.most_repeats: int = _parser.MAXREPEAT
        # The rules from which the string can end at once.
        self._final = {end}

    def containing(self, pattern: str) -> str:
        """Strings with a match anywhere, which is what JSON Schema means by a pattern."""
        nodes = list(parse(pattern))
        is_anchored = _ends_in_anchor(nodes)
        self._tail = self._end if is_anchored else self._anything(self._end)
        return self._from_start(nodes, self._tail)

    def matching(self, pattern: str) -> str:
        return self._sequence(parse(pattern), self._end)

    def _anything(self, then: str) -> str:
        self.is_exact &= not isinstance(self._encoding, Raw)
        rule = self._encoding.anything(self._rules, self._or_end(then))
        self._final.add(rule)
        return rule

    def _or_end(self, then: str) -> str:
        """What follows an endless loop. A model that wants to stop there would loop for ever.

        So it may stop, and validation tells it what the string lacks.
        """
        if then in self._final or not self._is_whole:
            return then
        self.is_exact = False
        return self._either([then, self._end])

    def _either(self, ways: list[str], cost: float = 0) -> str:
        rule = self._rules.either(ways, cost)
        if not self._final.isdisjoint(ways):
            self._final.add(rule)
        return rule

    def _from_start(self, nodes: list[Node], then: str) -> str:
        if nodes and _is_anchor(nodes[0], "BEGINNING"):
            return self._sequence(nodes[1:], then)
        if nodes and "BEGINNING" in repr(nodes[0]) and (choices := _choices(nodes[0])):
            rest = self._sequence(nodes[1:], then)
            return self._rules.either([self._from_start(choice, rest) for choice in choices])
        return self._anything(self._sequence(nodes, then))

    def _sequence(self, nodes: Sequence[Node], then: str) -> str:
        for node in reversed(nodes):
            then = self._node(node, then)
        return then

    def _node(self, node: Node, then: str) -> str:
        kind, value = str(node[0]), node[1]
        if allowed := _characters(node):
            return self._rules.either(self._step(allowed, then), characters.cost(allowed))
        if choices := _choices(node):
            return self._either([self._sequence(choice, then) for choice in choices])
        if kind in ("MAX_REPEAT", "MIN_REPEAT"):
            least, most, body = value
            return self._repeat(least, max(least, min(most, self.most_repeats)), body, then)
        if _is_anchor(node, "END") and then in (self._tail, self._end):
            return self._end
        if kind in ("ASSERT", "ASSERT_NOT") or (kind == "AT" and "BOUNDARY" in str(value)):
            self.is_exact = False
            return then
        raise Unsupported

    def _step(self, allowed: Characters, then: str) -> list[str]:
        if isinstance(self._encoding, Raw) and characters.has(
            allowed, self._encoding.endings[0][0]
        ):
            # The grammar could take the closing marker for part of the text.
            self.is_exact = False
        return self._encoding.step(self._rules, allowed, then)

    def _repeat(self, least: int, most: int, body: Any, then: str) -> str:
        if max(least, 0 if most == _parser.MAXREPEAT else most) > 10_000:
            raise Unsupported
        allowed = _characters(body[0]) if len(body) == 1 else ()

        def once_more_or_stop(rest: str) -> list[str]:
            return [then, *(self._step(allowed, rest) if allowed else [self._sequence(body, rest)])]

        rule, cost = then, characters.cost(allowed)
        if most == _parser.MAXREPEAT:
            then = self._or_end(then)
            key = f"{self._encoding} {body!r} {then}"

            def loop(again: str) -> str:
                self._final.add(again)
                return " | ".join(once_more_or_stop(again))

            rule = self._rules.recursive(key, loop, cost)
        else:
            for _ in range(most - least):
                rule = self._either(once_more_or_stop(rule), cost)
        for _ in range(least):
            rule = self._sequence(body, rule)
        return rule


def _is_anchor(node: Node, place: str) -> bool:
    return str(node[0]) == "AT" and str(node[1]).startswith(f"AT_{place}")


def _ends_in_anchor(nodes: list[Node]) -> bool:
    if not nodes:
        return False
    choices = _choices(nodes[-1])
    return all(map(_ends_in_anchor, choices)) if choices else _is_anchor(nodes[-1], "END")


def _choices(node: Node) -> list[list[Node]]:
    """The alternatives of a group or of a `|`."""
    match str(node[0]), node[1]:
        case "SUBPATTERN", (_, 0, 0, body):
            return [list(body)]
        case "BRANCH", (_, bodies):
            return [list(body) for body in bodies]
    return []


def _characters(node: Node) -> Characters:
    """What a node matches, if that is one character."""
    match str(node[0]), node[1]:
        case "LITERAL", code:
            return without(ALL, without(ALL, [(code, code)]))
        case "NOT_LITERAL", code:
            return without(ALL, [(code, code)])
        case "RANGE", (first, last):
            return ((first, last),)
        case "ANY", _:
            return without(ALL, characters.of("\n\r\u2028\u2029"))
        case "CATEGORY", category:
            name = str(category).removeprefix("CATEGORY_")
            others = without(ALL, _CLASSES[name.removeprefix("NOT_")])
            return others if name.startswith("NOT_") else without(ALL, others)
        case "IN", members:
            others = without(ALL, [span for member in members for span in _characters(member)])
            return others if str(members[0][0]) == "NEGATE" else without(ALL, others)
    return ()
