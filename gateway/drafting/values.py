"""Finding where a value ends, and guessing the rest of one."""

import json
import re
from functools import lru_cache

from gateway.drafting.copying import LONGEST_MATCH, Copier
from gateway.drafting.expectations import Value
from gateway.drafting.odds import Memory, Odds
from gateway.drafting.pieces import Piece, likeliest
from parsers.json_spelling import STRING_RUN, escaped
from parsers.markers import Markers

# Longer values are not guessed from mentions, but copied.
_SHORT = 160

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
    def __init__(self, odds: Odds, copier: Copier, *, python: bool) -> None:
        self._odds = odds
        self._copier = copier
        self._words = _PYTHON_WORDS if python else {}

    def remember(self, value: Value, written: str, memory: Memory) -> Memory:
        if len(written) > _SHORT:
            return memory
        plain = _unescaped(written) if value.escapes else written.strip()
        return self._odds.after_value(value.key, plain, bool(value.closer), memory)

    def guess(
        self, value: Value, begun: str, output: str, memory: Memory
    ) -> tuple[list[Piece], bool]:
        """The pieces that follow what is `begun`, and whether they end the value."""
        if len(begun) <= _SHORT and (known := likeliest(self._spellings(value, memory), begun)):
            return known[1], True
        copied = self._copy(value, begun[-2 * LONGEST_MATCH :], output) if value.closer else None
        if copied and (len(begun) > 30 or "/" in begun):
            end, is_over = scan(value, copied.text, 0)
            return [copied._replace(text=copied.text[:end])], is_over
        may_end = len(begun) <= 30 and begun[-1:].isalnum()
        return [Piece("", _ENDS_HERE if may_end else 0)], True

    def _spellings(self, value: Value, memory: Memory) -> dict[str, float]:
        odds = self._odds.of_values(value.key, value.slot, bool(value.closer), memory)
        if value.closer:
            return {escaped(text): odds[text] for text in odds} if value.escapes else odds
        return {self._words.get(text, text): odds[text] for text in odds}

    def _copy(self, value: Value, ending: str, output: str) -> Piece | None:
        as_written = self._copier.continuation(ending, output)
        if not value.escapes or (as_written and as_written.chance > 0.9):
            return as_written
        # A file that the conversation shows plainly has escapes in a call.
        plain = self._copier.continuation(_unescaped(ending), "")
        if plain and (not as_written or plain.chance >= as_written.chance):
            is_json = as_written and as_written.chance == plain.chance and "\\" in plain.text
            return as_written if is_json else plain._replace(text=escaped(plain.text))
        return as_written


def _unescaped(text: str) -> str:
    """The text may begin or end within an escape."""
    for start in range(2):
        try:
            return str(json.loads(f'"{text[start:]}"', strict=False))
        except ValueError:
            continue
    return text
