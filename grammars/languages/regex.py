"""Regular expressions, read by Python's parser and given JavaScript's meaning."""

import re
import warnings

# Python's own parser, which has had this shape since `sre_parse`.
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from grammars import characters
from grammars.characters import ALL, Characters, without
from grammars.languages.expressions import Choice, Expression, Mark, OneOf, Repeat, Series

Node = tuple[Any, Any]

_CLASSES: dict[str, Characters] = {
    "DIGIT": ((0x30, 0x39),),
    "WORD": ((0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)),
    "SPACE": (
        *((0x09, 0x0D), (0x2000, 0x200A)),
        *characters.of(" \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff"),
    ),
}
_KNOWN_FLAGS = re.UNICODE | re.IGNORECASE | re.DOTALL
_LETTERS = "abcdefghijklmnopqrstuvwxyz"


def read_regex(pattern: str) -> Expression:
    # JavaScript names its groups without the P.
    pattern = re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", pattern)
    try:
        with warnings.catch_warnings(action="error"):
            parsed = _parser.parse(pattern)
    except (re.error, OverflowError, RecursionError, Warning):
        return Mark.UNKNOWN
    return _series(parsed, parsed.state.flags)


def _series(nodes: list[Node], flags: int) -> Expression:
    if flags & ~int(_KNOWN_FLAGS):
        return Mark.UNKNOWN
    return Series(tuple(_expression(node, flags) for node in nodes))


def _expression(node: Node, flags: int) -> Expression:
    match str(node[0]), node[1]:
        case "SUBPATTERN", (_, added, removed, body):
            return _series(body, (flags | added) & ~removed)
        case "BRANCH", (_, bodies):
            return Choice(tuple(_series(body, flags) for body in bodies))
        case "MAX_REPEAT" | "MIN_REPEAT", (least, most, body):
            return Repeat(_series(body, flags), least, None if most == _parser.MAXREPEAT else most)
        case "AT", place if str(place).startswith("AT_BEGINNING"):
            return Mark.START
        case "AT", place if str(place).startswith("AT_END"):
            return Mark.END
        case "AT" | "ASSERT" | "ASSERT_NOT", _:
            return Mark.CONDITION
        case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN", _:
            return OneOf(_characters(node, flags))
    return Mark.UNKNOWN


def _characters(node: Node, flags: int) -> Characters:
    match str(node[0]), node[1]:
        case "LITERAL", code:
            return _in_any_case(((code, code),), flags)
        case "NOT_LITERAL", code:
            return without(ALL, _in_any_case(((code, code),), flags))
        case "RANGE", (first, last):
            return _in_any_case(((first, last),), flags)
        case "ANY", _:
            return ALL if flags & re.DOTALL else without(ALL, characters.of("\n\r\u2028\u2029"))
        case "CATEGORY", category:
            name = str(category).removeprefix("CATEGORY_")
            others = without(ALL, _CLASSES[name.removeprefix("NOT_")])
            return others if name.startswith("NOT_") else without(ALL, others)
        case "IN", members:
            others = without(ALL, [span for one in members for span in _characters(one, flags)])
            return others if str(members[0][0]) == "NEGATE" else without(ALL, others)
    return ()


def _in_any_case(listed: Characters, flags: int) -> Characters:
    if flags & re.IGNORECASE:
        pairs = (letter + letter.upper() for letter in _LETTERS)
        touched = (pair for pair in pairs if any(characters.has(listed, c) for c in pair))
        listed += characters.of("".join(touched))
    return without(ALL, without(ALL, listed))
