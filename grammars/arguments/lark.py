"""A custom tool's grammar as rules over the spelling of the string that holds it."""

import ast
import re

from grammars.arguments.patterns import PatternRules
from grammars.rules import Rules, Unsupported, rule_name

_LITERAL = r'"(?:[^"\\]|\\.)*"'
_COUNT = r"\{\d+, -?\d+\}"
# The pieces of a rule as xgrammar prints it.
_PIECE = re.compile(
    rf"Regex\((?P<regex>{_LITERAL})\)|(?P<literal>{_LITERAL})"
    rf"|(?P<set>\[(?:[^\]\\]|\\.)*\](?:\*|{_COUNT})?)|(?P<rule>[A-Za-z_][\w.-]*+)(?!\()"
    rf"|(?P<plain>{_COUNT}|[ ()|])|(?P<unknown>.)"
)


def lark_rule(rules: Rules, patterns: PatternRules, ebnf: str, key: str) -> str:
    """Add the grammar with its terminals respelled by `patterns`. `key` tells spellings apart."""
    prefix = rule_name(key + ebnf)

    def respell(piece: re.Match[str]) -> str:
        match piece.lastgroup:
            case "plain":
                return piece[0]
            case "rule":
                return f"{prefix}_{piece[0]}"
            case "literal":
                return patterns.matching(re.escape(ast.literal_eval(piece[0])))
            case "regex":
                return patterns.matching(ast.literal_eval(piece["regex"]))
            case "set":
                return patterns.matching(re.sub(r", (?:-1|(\d+))\}$", r",\1}", piece[0]))
        raise Unsupported

    for line in filter(None, ebnf.split("\n")):
        name, _, body = line.partition(" ::= ")
        if not body or "[" in name:
            raise Unsupported
        # A lookahead only speeds xgrammar up, and would be in the wrong spelling.
        body = re.sub(r" \(=\(.*\)\)$", "", body)
        rules.define(f"{prefix}_{name}", _PIECE.sub(respell, body))
    return f"{prefix}_root"
