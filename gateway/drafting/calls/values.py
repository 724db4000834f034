"""Finding where a value ends, and guessing the rest of one."""

import json
import re
from functools import lru_cache

from gateway.drafting.calls.expectations import Value
from gateway.drafting.calls.odds import Memory, Odds
from gateway.drafting.calls.pieces import Piece, likeliest
from parsers.json_spelling import STRING_RUN, escaped
from parsers.markers import Markers

# Longer values are not guessed from mentions, but copied.
SHORT = 160

_SCALAR_RUN = re.compile(r"\s*[\w.+-]*")
_PYTHON_WORDS = {"true": "True", "false": "False", "null": "None"}
_ENDS_HERE = 0.35


def scan(value: Value, text: str, start: int) -> tuple[int, bool]:
    """How far the value certainly goes, and whether it ends there."""
    if value.closer and not value.escapes:
        end, closer = _closers(value.closer).find(text, start)
        return end, closer is not None
    run = (STRING_RUN if value.closer else _SCALAR_RUN).match(text, start)
    end = run.end() if run else start
    return end, text.startswith('"', end) if value.closer else end < len(text)


@lru_cache(maxsize=64)
def _closers(closer: str) -> Markers:
    return Markers({closer.rstrip(), closer.strip()})


class Values:
    def __init__(self, odds: Odds, *, python: bool) -> None:
        self._odds = odds
        self._words = _PYTHON_WORDS if python else {}

    def remember(self, value: Value, written: str, memory: Memory) -> Memory:
        if len(written) > SHORT:
            return memory
        plain = _unescaped(written) if value.escapes else written.strip()
        return self._odds.after_value(value.key, plain, bool(value.closer), memory)

    def guess(self, value: Value, begun: str, memory: Memory) -> list[Piece]:
        """From what is `begun` to the value's end."""
        if known := likeliest(self._spellings(value, memory), begun):
            return known
        may_end = len(begun) <= 30 and begun[-1:].isalnum()
        return [Piece("", _ENDS_HERE if may_end else 0)]

    def _spellings(self, value: Value, memory: Memory) -> dict[str, float]:
        odds = self._odds.of_values(value.key, value.slot, bool(value.closer), memory)
        if value.closer:
            return {escaped(text): odds[text] for text in odds} if value.escapes else odds
        return {self._words.get(text, text): odds[text] for text in odds}


def _unescaped(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"', strict=False))
    except ValueError:
        return text
