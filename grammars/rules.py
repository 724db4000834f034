"""Grammar rules in xgrammar's EBNF, with an estimate of what they cost to compile.

A rule is named after its content. Equal rules of different tools therefore merge, and equal
requests give equal grammars, which the engine's cache recognises.
"""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Sequence

# Costs are milliseconds of one core, for a vocabulary of 100,000 tokens. xgrammar tries every
# token at every position of a grammar, so a position that lets words through is the dear kind.
WORDY_POSITION = 14.0
_RULE = 0.1
_COUNTED_TEXT = 400
_LITERAL_CHARACTER = 0.02

# Room for indented JSON, but none for a model to loop in.
MAX_WHITESPACE = 32
_GAP = rf"[ \n\r\t]{{0,{MAX_WHITESPACE}}}"

EMPTY = '""'

_UNPRINTABLE = re.compile(r'["\\\x00-\x1f\x7f]')


class TooCostly(Exception):
    """The rules would take xgrammar longer than they may."""


class Unsupported(Exception):
    """No grammar can hold this."""


class Rules:
    def __init__(self, budget: float = float("inf")) -> None:
        self.lines: dict[str, str] = {}
        self.costs: dict[str, float] = {}
        self.cost = 0.0
        self.budget = budget

    @property
    def size(self) -> int:
        return sum(map(len, self.lines.values()))

    def add(self, body: str, cost: float = 0, attributes: str = "") -> str:
        name = rule_name(attributes + body)
        self.define(name, body, cost, attributes)
        return name

    def either(self, bodies: Iterable[str], cost: float = 0) -> str:
        return self.add(" | ".join(dict.fromkeys(bodies)), cost)

    def recursive(self, key: str, build: Callable[[str], str], cost: float = 0) -> str:
        """A rule whose body is built from its own name. `key` must determine that body."""
        name = rule_name(f"recursive {key}")
        self.define(name, build(name), cost)
        return name

    def define(self, name: str, body: str, cost: float = 0, attributes: str = "") -> None:
        if name not in self.lines:
            self.lines[name] = f"{name}{attributes} ::= {body}"
            self.costs[name] = _RULE + cost
            self.cost += _RULE + cost
            if self.cost > self.budget:
                raise TooCostly

    def attempt(self, build: Callable[[], str | None], allowance: float) -> str | None:
        """Build a part. If it is unsupported or over the allowance, leave no trace of it."""
        count, cost, budget = len(self.lines), self.cost, self.budget
        self.budget = min(budget, cost + allowance)
        try:
            return build()
        except (TooCostly, Unsupported, RecursionError):
            while len(self.lines) > count:
                del self.costs[self.lines.popitem()[0]]
            self.cost = cost
            return None
        finally:
            self.budget = budget

    def include(self, other: "Rules") -> None:
        self.lines |= other.lines
        self.costs |= other.costs

    def words(self, texts: Sequence[str]) -> str:
        return self.either(map(literal, texts), _LITERAL_CHARACTER * sum(map(len, texts)))

    def regex(self, pattern: str, cost: float = 0) -> str:
        """Only for plain ASCII patterns: xgrammar misreads wide characters and optional loops."""
        return self.add(f"Regex({literal(pattern)})", cost + _LITERAL_CHARACTER * len(pattern))

    def gap(self, lookahead: str = "") -> str:
        return self.add(f"Regex({literal(_GAP)}){lookahead}")

    def text(
        self,
        excludes: Iterable[str] = (),
        triggers: Iterable[tuple[str, str]] = (),
        *,
        loop: bool = False,
        longest: int | None = None,
    ) -> str:
        """Free text, in which each trigger has to be followed by its rule."""
        parts = [f"({literal(trigger)}, {rule})" for trigger, rule in triggers]
        parts.append(f"loop_after_dispatch={json.dumps(loop)}")
        if banned := ", ".join(map(literal, excludes)):
            parts.append(f"excludes=({banned})")
        body = f"TagDispatch({', '.join(parts)})"
        if longest is None:
            return self.add(body)
        return self.add(body, _COUNTED_TEXT, f"[max_chars={min(longest, 2**31 - 1)}]")

    def grammar(self, root: str) -> str:
        return "\n".join((f"root ::= {root}", *self.lines.values()))


def rule_name(key: str) -> str:
    digest = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=8).digest()
    return "r" + base64.b64encode(digest, b"_-").decode().rstrip("=")


def literal(text: str) -> str:
    return '"' + _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + '"'


def optional(expression: str) -> str:
    return f"({expression})?" if expression else ""
