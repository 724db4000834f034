"""The guesser's text as tokens, each with its chance, which is one vote among the mixer's."""

import codecs
import time
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from gateway.drafting.brief import Brief
from gateway.drafting.calls.guesser import Guesser
from gateway.drafting.calls.pieces import SURE, Piece
from gateway.drafting.vocabulary import Vocabulary
from gateway.prompt.time_limit import Overtime, watched

_HOPELESS = 0.03
_CHARACTERS_A_TOKEN, _LONGEST_TOKEN = 6, 32
# Of CPU time for one request, since every other request waits meanwhile. Few need a tenth of it.
_SECONDS = 0.3


class SchemaVote:
    def __init__(self, brief: Brief, vocabulary: Vocabulary) -> None:
        self._brief = brief
        self._vocabulary = vocabulary
        self._spell = vocabulary.tokenizer.token_bytes
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unread: list[int] = []
        self._last = b""
        self._seconds_left = _SECONDS

    def follow(self, tokens: Sequence[int]) -> None:
        self._unread += tokens

    def guess(self, limit: int) -> list[tuple[int, float]]:
        """Each chance is that the token is right if all before it are."""
        if self._seconds_left <= 0:
            return []
        started = time.thread_time()
        try:
            return watched(self._seconds_left, lambda: self._guess(limit))
        except Overtime:
            return []
        finally:
            self._seconds_left -= time.thread_time() - started

    @cached_property
    def _guesser(self) -> Guesser:
        return Guesser(self._brief)

    def _guess(self, limit: int) -> list[tuple[int, float]]:
        if spellings := list(map(self._spell, self._unread)):
            self._unread, self._last = [], spellings[-1]
            self._guesser.follow(self._decoder.decode(b"".join(spellings)))
        if not self._guesser.has_guess or self._decoder.getstate()[0]:
            return []
        pieces, chance, room = [], 1.0, _CHARACTERS_A_TOKEN * limit
        for piece in self._guesser.guess():
            if (chance := chance * piece.chance) < _HOPELESS or room < 0:
                break
            pieces.append(piece)
            room -= len(piece.text)
        text = "".join(piece.text for piece in pieces)[: _LONGEST_TOKEN * limit]
        tokens = self._vocabulary.encode(text, self._last)[:limit]
        lengths = [len(self._spell(token)) for token in tokens]
        return list(zip(tokens, _chances(pieces, lengths), strict=True))


def _chances(pieces: list[Piece], token_lengths: list[int]) -> list[float]:
    starts = list(accumulate((len(piece.text.encode()) for piece in pieces), initial=0))
    chances, next_piece = [], 0
    for end in accumulate(token_lengths):
        chance = SURE if starts[next_piece] >= end else 1.0
        while starts[next_piece] < end:
            chance *= pieces[next_piece].chance
            next_piece += 1
        chances.append(chance)
    return chances
