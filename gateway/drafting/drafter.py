"""One request's drafts: guessed text as tokens, cut where going on would not pay."""

import codecs
from collections.abc import Iterator, Sequence
from itertools import accumulate

from gateway.drafting.brief import Brief
from gateway.drafting.copying import Copier
from gateway.drafting.guesser import Guesser
from gateway.drafting.pieces import Piece
from gateway.prompt.tokenizer import Tokenizer

MAX_DRAFT_TOKENS = 32

_SEARCHED_TOKENS = 65_536
_HOPELESS = 0.04
_CHARACTERS_A_TOKEN = 6
# A draft that is right to its end still saves this share of a step with each token.
_STEPS_A_TOKEN = 1 / 24


class Drafter:
    def __init__(self, brief: Brief, prompt: Sequence[int], tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._guesser = Guesser(
            brief, Copier(lambda: tokenizer.text_of(prompt[-_SEARCHED_TOKENS:]))
        )
        self._last = b""
        # How many generated tokens it has been shown.
        self.followed = 0
        self._read(prompt[len(prompt) - brief.written :])

    def follow(self, tokens: Sequence[int]) -> None:
        self.followed += len(tokens)
        self._read(tokens)

    def _read(self, tokens: Sequence[int]) -> None:
        if spellings := list(map(self._tokenizer.token_bytes, tokens)):
            self._last = spellings[-1]
            self._guesser.follow(self._decoder.decode(b"".join(spellings)))

    def draft(self, step_cost: float, limit: int = MAX_DRAFT_TOKENS) -> list[int]:
        """`step_cost` is what a further step would cost this request, in tokens computed."""
        if limit < 1 or self._decoder.getstate()[0]:
            return []
        pieces = list(self._pieces(_CHARACTERS_A_TOKEN * limit))
        tokens = self._encode("".join(piece.text for piece in pieces))
        lengths = [len(self._tokenizer.token_bytes(token)) for token in tokens[: limit + 1]]
        return tokens[: _best_length(_chances(pieces, lengths), step_cost, limit)]

    def _pieces(self, room: int) -> Iterator[Piece]:
        chance = 1.0
        for piece in self._guesser.guess():
            chance, room = chance * piece.chance, room - len(piece.text)
            if chance < _HOPELESS:
                return
            yield piece
            if room < 0:
                return

    def _encode(self, text: str) -> list[int]:
        """As it is spelled after the last token, since some tokenizers put a space first."""
        if not text:
            return []
        wanted = text.encode()
        for before in (self._last.decode(errors="ignore"), "", "\n"):
            tokens = self._tokenizer.encode(before + text)
            spellings = list(map(self._tokenizer.token_bytes, tokens))
            for start in range(min(len(tokens), 4)):
                if b"".join(spellings[start:]) == wanted:
                    return tokens[start:]
        return []


def _chances(pieces: list[Piece], token_lengths: list[int]) -> list[float]:
    """For each token, the chance that the draft is right up to and with it."""
    starts = list(accumulate((len(piece.text.encode()) for piece in pieces), initial=0))
    chances: list[float] = []
    chance, next_piece = 1.0, 0
    for end in accumulate(token_lengths):
        if starts[next_piece] >= end:
            chance *= pieces[next_piece - 1].further
        while starts[next_piece] < end:
            chance *= pieces[next_piece].chance
            next_piece += 1
        chances.append(chance)
    return chances


def _best_length(chances: list[float], step_cost: float, limit: int) -> int:
    """A wrong token is computed in vain, and a cut before a right one costs a further step."""
    losses, spent = [], 0.0
    for chance in (*chances, 0.0)[: limit + 1]:
        losses.append(spent + step_cost * chance)
        spent += 1 - chance - step_cost * chance * _STEPS_A_TOKEN
    return losses.index(min(losses))
