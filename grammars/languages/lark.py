"""A custom tool's Lark grammar, by way of xgrammar's EBNF. Only a confined worker may run this.

xgrammar is imported late, since it brings torch along, which `callgate parse` does without.
"""

import ast
import re
import string
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from grammars.languages.expressions import Choice, Expression, Mark, Reference, Repeat, Series
from grammars.languages.regex import read_regex

ROOT = "root"
_TRIED_CHARACTERS = 40

_LITERAL = r'"(?:[^"\\]|\\.)*"'
# The pieces of a rule as xgrammar prints it.
_PIECE = re.compile(
    rf"Regex\((?P<regex>{_LITERAL})\)|(?P<literal>{_LITERAL})|(?P<set>\[(?:[^\]\\]|\\.)*\]\*?)"
    r"|(?P<token>(?:Exclude)?Token\()|(?P<rule>[A-Za-z_][\w.-]*+)(?!\()"
    r"|(?P<count>\{(?P<least>\d+), (?P<most>-?\d+)\})|(?P<plain>[()|])|(?P<unknown>\S)"
)


def lark_to_ebnf(definition: str) -> str:
    """Raises `ValueError` if it is no grammar of texts."""
    import xgrammar

    try:
        ebnf = str(xgrammar.Grammar.from_lark(definition))
    except RuntimeError as error:
        # The message starts with a time and a place in xgrammar's source.
        raise ValueError(str(error).split(": ", 1)[-1].strip()) from error
    if any(piece["token"] for piece in _PIECE.finditer(ebnf)):
        raise ValueError("its grammar names a token id, but a tool's input is text")
    if ROOT not in read_ebnf(ebnf):
        raise ValueError("no text fits its grammar")
    _try_out(ebnf)
    return ebnf


def _try_out(ebnf: str) -> None:
    """A grammar under which even a short text takes too long ends the worker here and now."""
    import xgrammar

    matcher = xgrammar.GrammarMatcher(_compiled(ebnf))
    for _ in range(_TRIED_CHARACTERS):
        any(map(matcher.accept_string, string.printable))


def fits_grammar(ebnf: str, text: str) -> bool:
    import xgrammar

    matcher = xgrammar.GrammarMatcher(_compiled(ebnf))
    return bool(matcher.accept_string(text) and matcher.is_completed())


@lru_cache(maxsize=8)
def _compiled(ebnf: str) -> Any:
    import xgrammar

    no_tokens = xgrammar.TokenizerInfo(["end"], stop_token_ids=[0])
    return xgrammar.GrammarCompiler(no_tokens, max_threads=1).compile_grammar(ebnf)


def read_ebnf(ebnf: str) -> dict[str, Expression]:
    """The rules that some text fits."""
    pending = dict(map(_rule, filter(None, ebnf.split("\n"))))
    fitted: dict[str, Expression] = {}
    while True:
        count = len(fitted)
        for name in reversed(list(pending)):
            if _can_be_met(pending[name], fitted):
                fitted[name] = pending.pop(name)
        if len(fitted) == count:
            return fitted


def _rule(line: str) -> tuple[str, Expression]:
    head, _, body = line.partition(" ::= ")
    name, has_attributes, _ = head.partition("[")
    # A lookahead only speeds xgrammar up.
    pieces = list(_PIECE.finditer(re.sub(r" \(=\(.*\)\)$", "", body)))
    if has_attributes or any(piece["unknown"] for piece in pieces):
        return name, Mark.UNKNOWN
    return name, _group(iter(pieces))


def _group(pieces: Iterator[re.Match[str]]) -> Expression:
    """Up to its closing bracket."""
    ways: list[list[Expression]] = [[]]
    for piece in pieces:
        match piece.lastgroup, piece[0]:
            case "plain", ")":
                break
            case "plain", "|":
                ways.append([])
            case "plain", "(":
                ways[-1].append(_group(pieces))
            case "count", _:
                most = None if piece["most"] == "-1" else int(piece["most"])
                ways[-1].append(Repeat(ways[-1].pop(), int(piece["least"]), most))
            case "rule", name:
                ways[-1].append(Reference(name))
            case "literal", text:
                ways[-1].append(read_regex(re.escape(ast.literal_eval(text))))
            case "regex", _:
                pattern = ast.literal_eval(piece["regex"].replace("\\?", "?"))
                ways[-1].append(read_regex(pattern))
            case _, text:
                ways[-1].append(read_regex(text))
    return Choice(tuple(Series(tuple(way)) for way in ways))


def _can_be_met(expression: Expression, rules: Mapping[str, Expression]) -> bool:
    match expression:
        case Reference(name):
            return name in rules
        case Series(parts):
            return all(_can_be_met(part, rules) for part in parts)
        case Choice(ways):
            return any(_can_be_met(way, rules) for way in ways)
        case Repeat(body, least, _):
            return least == 0 or _can_be_met(body, rules)
    return True
