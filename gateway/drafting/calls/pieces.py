"""Guessed text with its chances."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

SURE = 0.995

_WORDS = re.compile(r"\W*\w+|\W+")
# Whatever nobody could have guessed is this much less likely to begin with the same word.
_BY_CHANCE = 0.12


class Piece(NamedTuple):
    text: str
    # That it is right if all before it is.
    chance: float = SURE


def likeliest(odds: Mapping[str, float], begun: str) -> list[Piece]:
    """The best of the texts that start as `begun` does, against odds of 1 for any other.

    Its last piece is empty, and has the chance that the text ends there.
    """
    start = begun.lower()
    rivals = {text: value for text, value in odds.items() if text.lower().startswith(start)}
    if not rivals:
        return []
    best = max(rivals, key=rivals.__getitem__)
    return list(_word_by_word(best, len(begun), rivals))


def _word_by_word(best: str, length: int, rivals: dict[str, float]) -> Iterator[Piece]:
    unknown = _BY_CHANCE if length else 1.0
    total = sum(rivals.values()) + unknown
    for word in _WORDS.findall(best, length):
        length, unknown = length + len(word), unknown * _BY_CHANCE
        rivals = {text: value for text, value in rivals.items() if text.startswith(best[:length])}
        left = sum(rivals.values()) + unknown
        yield Piece(word, SURE * left / total)
        total = left
    yield Piece("", rivals[best] / total)
