"""Token ids, with chains through the places that follow equal tokens, as in LZ77."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Ints = NDArray[np.int32]

# Row 0 of a table has the tokens. Chain c links the places after 2**c equal tokens: its row of
# links gives each place the one before, and its half row of heads gives each hash the newest.
CHAINS, LINKS, HEADS = 4, 1, 5
# A table starts with this many places that match nothing.
MARGIN = 8
NOTHING = -1
# Beyond the last token, there is always room to write this many that are only guessed.
SCRATCH = 66


class Corpus:
    def __init__(self) -> None:
        self.table = _empty(0)
        self.end = MARGIN

    def extend(self, tokens: Ints) -> None:
        if self.end + len(tokens) + SCRATCH > self.table.shape[1]:
            tokens = np.concatenate((self.table[0, MARGIN : self.end], tokens))
            self.table, self.end = _empty(len(tokens) * 3 // 2), MARGIN
        _link(self.table, self.end, tokens)
        self.end += len(tokens)

    def cut(self, end: int) -> None:
        _unlink(self.table, end, self.end)
        self.end = end


def _empty(room: int) -> Ints:
    table = np.zeros((HEADS + CHAINS // 2, room + 512), np.int32)
    table[0, :MARGIN] = NOTHING
    return table


@njit(inline="always")
def head_of(table: Ints, chain: int, text: Ints, end: int) -> tuple[int, int]:
    """Where the table has its newest place that may end as the text does."""
    value, half = 0, table.shape[1] // 2
    for at in range(end - (1 << chain), end):
        value = (value + text[0, at] + 1) * 0x2545F4914F6CDD1D
    return HEADS + chain // 2, chain % 2 * half + ((value >> 32 & 0xFFFFFFFF) * half >> 32)


@njit
def _link(table: Ints, end: int, tokens: Ints) -> None:
    for at in range(len(tokens)):
        table[0, end + at] = tokens[at]
    for chain in range(CHAINS):
        for at in range(end, end + len(tokens)):
            head = head_of(table, chain, table, at)
            table[LINKS + chain, at] = table[head]
            table[head] = at


@njit
def _unlink(table: Ints, start: int, end: int) -> None:
    for chain in range(CHAINS):
        for at in range(end - 1, start - 1, -1):
            table[head_of(table, chain, table, at)] = table[LINKS + chain, at]
