"""Earlier places that end like the output vote on its next token, and learned weights count them.

Each candidate has one value of each sign. The sum of those values' weights is the logarithm of
its odds against any token that nobody voted for. Verified tokens then correct the weights.
"""

import math
from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gateway.drafting.corpus import CHAINS, LINKS, NOTHING, SCRATCH, Ints, head_of
from gateway.drafting.vocabulary import KINDS, LINE_BREAK, QUOTE

Floats = NDArray[np.float32]

CONVERSATION, ESCAPED, RECORD = range(3)
_SOURCES = 3
_VOTERS, _TRIES, _CANDIDATES, _LONGEST_MATCH = 10, 12, 16, 24
# Few enough grades that each is seen often.
_LENGTH_GRADES = np.searchsorted([1, 2, 3, 4, 5, 7, 10, 16, 24], range(25), "right")
_COUNT_GRADES = np.searchsorted([1, 2, 3, 5, 8], range(_VOTERS + 1), "right")
_CHANCE_STEPS = np.array([0.05, 0.15, 0.3, 0.45, 0.6, 0.75, 0.88, 0.96, 0.99])

# How many values each sign has; `_describe` says what they are. The last two name tokens, so only
# those before them can be learned beforehand, for any tokenizer.
_SIGNS = (*[40, 36] * _SOURCES, 36, 16, 66, 64, 3 * KINDS * 2, KINDS * KINDS, 60, 56, 4096, 16384)
_STARTS = np.cumsum([0, *_SIGNS])
# Signs that name tokens are seldom seen, and so learn this much faster.
_RARE = 12
SHARED_WEIGHTS = int(_STARTS[-3])
WEIGHTS_FILE = Path(__file__).with_name("weights.txt")

# A state: whether each of the last three tokens was foreseen, the last kind that shows whether a
# string is open, and the place in each source after the last long copy from it.
_HITS, _MODE, _PLACES = 0, 1, 2
# A candidate's row: its token, then its signs, then each source's votes.
_VOTES = 1 + len(_SIGNS)
_MATCH, _COUNT, _PLACE = (_VOTES + column * _SOURCES for column in range(3))
_LIKENESS = _PLACE + _SOURCES
_ROW = _LIKENESS + 1


def first_weights() -> Floats:
    weights = np.zeros(_STARTS[-1], np.float32)
    weights[:SHARED_WEIGHTS] = WEIGHTS_FILE.read_text().split()
    return weights


def new_sheets() -> tuple[Ints, Floats, Ints]:
    """For each foreseen position its candidates and their chances, and two states."""
    return (
        np.empty((SCRATCH, _CANDIDATES + 1, _ROW), np.int32),
        np.empty((SCRATCH, _CANDIDATES + 1), np.float32),
        np.zeros((2, _PLACES + _SOURCES), np.int32),
    )


@njit(fastmath=True)
def foresee(
    tables: tuple[Ints, Ints, Ints],
    end: int,
    guess: Floats,
    kinds: Ints,
    weights: Floats,
    sheets: tuple[Ints, Floats, Ints],
    least: float,
    chances: Floats,
) -> int:
    """Writes the likeliest tokens after the conversation's end, and returns their number.

    Each of `chances` is that all up to its token are right, and the last may be below `least`.
    `guess` has the schema's tokens, each with its own chance.
    """
    rows, shares, states = sheets
    text, state = tables[CONVERSATION], states[1]
    for column in range(len(state)):
        state[column] = states[0, column]
    chance, is_guessed = 1.0, True
    for step in range(len(chances)):
        at, row, count = end + step, rows[step], 0
        is_guessed = is_guessed and step < len(guess)
        guessed = int(guess[step, 0]) if is_guessed else NOTHING
        if is_guessed:
            count = _add(row, count, guessed)
        for source in range(_SOURCES):
            if source != ESCAPED or state[_MODE] != LINE_BREAK:
                count = _collect(row, count, source, tables[source], text, at)
        row[count, 0] = NOTHING
        if not count:
            return step
        _describe(row, count, text, at, guess[step, 1] if is_guessed else -1.0, kinds, state)
        best = _weigh(row, count, weights, shares[step])
        text[0, at] = token = row[best, 0]
        chances[step] = chance = chance * shares[step, best]
        if chance < least:
            return step + 1
        is_guessed = token == guessed
        _advance(state, row[best], True, _kind(kinds, token))
    return len(chances)


@njit(fastmath=True)
def learn(
    tokens: Ints,
    foreseen: int,
    kinds: Ints,
    weights: Floats,
    sheets: tuple[Ints, Floats, Ints],
    rate: float,
) -> int:
    """Corrects the last foresight by what came. Returns how many tokens only the schema knew."""
    rows, shares, states = sheets
    state, only_guessed = states[0], 0
    for step in range(len(tokens)):
        token, kind = tokens[step], _kind(kinds, tokens[step])
        if step >= foreseen:
            state[_MODE] = kind if kind <= QUOTE else state[_MODE]
            continue
        row, right, best, count = rows[step], -1, 0, 0
        while row[count, 0] != NOTHING:
            right = count if row[count, 0] == token else right
            best = count if shares[step, count] > shares[step, best] else best
            error = rate * ((row[count, 0] == token) - shares[step, count])
            for sign in range(len(_SIGNS)):
                weights[row[count, 1 + sign]] += error * (1 if sign < len(_SIGNS) - 2 else _RARE)
            count += 1
        if right < 0:
            right = _add(row, count, token) - 1
        is_voted = row[right, _MATCH] + row[right, _MATCH + ESCAPED] + row[right, _MATCH + RECORD]
        only_guessed += right == best and not is_voted
        _advance(state, row[right], right == best, kind)
        foreseen = foreseen if right == best else 0
    return only_guessed


@njit(inline="always")
def _kind(kinds: Ints, token: int) -> int:
    return int(kinds[token]) if 0 <= token < len(kinds) else KINDS - 1


@njit(inline="always")
def _add(row: Ints, count: int, token: int) -> int:
    row[count, 0] = token
    for column in range(_VOTES, _ROW):
        row[count, column] = 0
    return count + 1


@njit
def _collect(row: Ints, count: int, source: int, table: Ints, text: Ints, end: int) -> int:
    """Adds the votes of one source, from the longest matches down and the newest back."""
    voters, counted = 0, _LONGEST_MATCH + 1
    for chain in range(CHAINS - 1, -1, -1):
        at = table[head_of(table, chain, text, end)]
        for _ in range(_TRIES):
            if not at or voters == _VOTERS:
                break
            length, token = 0, table[0, at]
            while (
                length < min(counted, _LONGEST_MATCH)
                and table[0, at - length - 1] == text[0, end - length - 1] != NOTHING
            ):
                length += 1
            if 1 << chain <= length < counted and token != NOTHING:
                voters, one = voters + 1, 0
                while one < count and row[one, 0] != token:
                    one += 1
                if one == count < _CANDIDATES:
                    count = _add(row, count, token)
                if one < count:
                    row[one, _COUNT + source] += 1
                    alike = 0
                    for back in range(length + 2, min(length + 10, at, end)):
                        alike += table[0, at - back] == text[0, end - back]
                    row[one, _LIKENESS] = max(row[one, _LIKENESS], alike)
                    if length > row[one, _MATCH + source]:
                        row[one, _MATCH + source], row[one, _PLACE + source] = length, at
            at = table[LINKS + chain, at]
        # Beside a long match, short ones change nothing.
        if voters and chain == CHAINS - 1:
            break
        counted = 1 << chain
    return count


@njit
def _describe(
    row: Ints, count: int, text: Ints, end: int, guess: float, kinds: Ints, state: Ints
) -> None:
    longest, before = 0, text[0, end - 1]
    for source in range(_SOURCES):
        best = voters = 0
        for one in range(count):
            best, voters = max(best, row[one, _MATCH + source]), voters + row[one, _COUNT + source]
        longest = max(longest, best)
        for one in range(count):
            length, votes = row[one, _MATCH + source], row[one, _COUNT + source]
            standing = (length == best) + 2 * (votes == voters or (votes * 2 > voters))
            row[one, 1 + 2 * source] = _LENGTH_GRADES[length] * 4 + standing
            row[one, 2 + 2 * source] = _COUNT_GRADES[votes] * 6 + _COUNT_GRADES[voters]
    likest = sureness = 0
    for one in range(count):
        likest = max(likest, row[one, _LIKENESS])
    while sureness < len(_CHANCE_STEPS) and guess > _CHANCE_STEPS[sureness]:
        sureness += 1
    for one in range(count):
        token, length, nearness = row[one, 0], 0, 3
        for source in range(_SOURCES):
            length = max(length, row[one, _MATCH + source])
            ahead = row[one, _PLACE + source] - state[_PLACES + source]
            if row[one, _MATCH + source] and 0 <= ahead < 128:
                nearness = min(nearness, (ahead > 0) + (ahead > 12))
        place, age = row[one, _PLACE + CONVERSATION], 0
        while place and age < 17 and end - place >> age:
            age += 1
        kind, is_longest = _kind(kinds, token), length == longest
        size = (length > 1) + (length > 3) + (length > 9)
        says = 0 if guess < 0 else 1 + sureness
        signs = row[one, 1 + 2 * _SOURCES :]
        signs[0] = age * 2 + (size > 1)
        signs[1] = nearness * 4 + size
        signs[2] = says * 6 + (one == 0 and says > 0) * 3 + (length > 0) + (length > 3)
        signs[3] = state[_HITS] * 8 + size * 2 + is_longest
        signs[4] = (state[_MODE] * KINDS + kind) * 2 + (row[one, _MATCH + CONVERSATION] == length)
        signs[5] = _kind(kinds, before) * KINDS + kind
        signs[6] = _LENGTH_GRADES[longest] * 6 + min(count - 1, 2) * 2 + is_longest
        signs[7] = min(row[one, _LIKENESS], 6) * 8 + size * 2 + (row[one, _LIKENESS] == likest)
        signs[8] = token % _SIGNS[-2]
        signs[9] = (token * 40503 + before * 2654435761 >> 3) % _SIGNS[-1]
        for sign in range(len(_SIGNS)):
            row[one, 1 + sign] += _STARTS[sign]


@njit(fastmath=True)
def _weigh(row: Ints, count: int, weights: Floats, shares: Floats) -> int:
    total, best = 1.0, 0
    for one in range(count):
        score = 0.0
        for sign in range(len(_SIGNS)):
            score += weights[row[one, 1 + sign]]
        shares[one] = math.exp(min(score, 30.0))
        total += shares[one]
    for one in range(count):
        shares[one] /= total
    for one in range(count):
        best = one if shares[one] > shares[best] else best
    return best


@njit(inline="always")
def _advance(state: Ints, candidate: Ints, is_hit: bool, kind: int) -> None:
    state[_HITS] = (state[_HITS] * 2 + is_hit) % 8
    state[_MODE] = kind if kind <= QUOTE else state[_MODE]
    for source in range(_SOURCES):
        if candidate[_MATCH + source] >= 6:
            state[_PLACES + source] = candidate[_PLACE + source] + 1
