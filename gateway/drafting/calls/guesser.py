"""Following a turn's text through what was expected of it, and guessing on from there.

This is no reader: when the text departs from its expectations, it waits for the next call.
"""

from collections.abc import Iterator

from gateway.drafting.brief import Brief
from gateway.drafting.calls.expectations import Expectation, Expectations, Value, Way
from gateway.drafting.calls.odds import Memory, Odds
from gateway.drafting.calls.pieces import SURE, Piece
from gateway.drafting.calls.toolkit import read_toolkit
from gateway.drafting.calls.values import SHORT, Values, scan
from parsers.markers import Markers

# Less of an opener than this is likelier to be prose, unless the turn begins with it.
_TELLING_LENGTH = 3


class Guesser:
    def __init__(self, brief: Brief) -> None:
        self._text = ""
        # All before this is accounted for. Within a value, all before `_scanned` belongs to it.
        self._position = self._scanned = 0
        # The next expectation is the last.
        self._stack: list[Expectation] = []
        self._memory = Memory()
        # How the model has spaced each mark, which depends on the mark before it.
        self._habits: dict[tuple[str, str], str] = {}
        self._last_mark = ""
        toolkit = read_toolkit(brief.toolkit)
        odds = Odds(brief.focus, toolkit.functions)
        self._expectations = Expectations(toolkit, brief, odds)
        self._values = Values(odds, python=toolkit.punctuation.python)
        self._opener = Markers([toolkit.punctuation.envelope.opener])

    def follow(self, text: str) -> None:
        self._text += text
        while self._advance() if self._stack else self._find_call():
            pass

    @property
    def has_guess(self) -> bool:
        """Within a call, but not deep in a value, which can only be copied."""
        return bool(self._stack) and len(self._text) - self._position <= SHORT

    def _find_call(self) -> bool:
        self._position, opener = self._opener.find(self._text, self._position)
        seen = len(self._text) - self._position
        is_leading = self._position < _TELLING_LENGTH
        if opener or seen >= (1 if is_leading else _TELLING_LENGTH):
            self._last_mark = ""
            self._stack = [*reversed(self._expectations.calls(self._memory))]
        return bool(self._stack)

    def _advance(self) -> bool:
        """Account for more of the text, unless it is too short to tell what it is."""
        text, start, expected = self._text, self._position, self._stack[-1]
        if isinstance(expected, Value):
            self._scanned, is_over = scan(expected, text, max(start, self._scanned))
            if is_over:
                written = text[start : self._scanned]
                self._memory = self._values.remember(expected, written, self._memory)
                self._position = self._scanned
                self._stack.pop()
            return is_over
        fits = self._fitting(expected, self._memory, text, start)
        if any(rest for _, _, rest in fits) or (start == len(text) and len(fits) > 1):
            return False
        if not fits:
            self._stack.clear()
            self._position = min(start + 1, len(text))
            return True
        way, self._position, _ = max(fits, key=lambda fit: (fit[1], fit[0].odds))
        self._habits[self._last_mark, way.text] = text[start : self._position]
        self._last_mark = way.text
        self._memory, self._stack[-1:] = way.memory, reversed(way.then)
        return True

    def guess(self) -> Iterator[Piece]:
        stack, memory, last_mark = self._stack.copy(), self._memory, self._last_mark
        begun = self._text[self._position :]
        while stack:
            expected = stack.pop()
            if isinstance(expected, Value):
                # What may be the start of its closer.
                closing = self._text[max(self._scanned, self._position) :] if begun else ""
                begun = begun.removesuffix(closing)
                if closing and not expected.escapes and "\n" not in begun:
                    pieces = [Piece("", 0.9)]
                else:
                    begun, closing = begun + closing, ""
                    pieces = self._values.guess(expected, begun, memory)
                yield from pieces
                written = begun + "".join(piece.text for piece in pieces)
                memory, begun = self._values.remember(expected, written, memory), closing
                continue
            if not (fits := self._fitting(expected, memory, begun, 0)):
                return
            # A way that stops short of the text has to be borne out by what follows it.
            fits = [fit for fit in fits if fit[1] == len(begun)] or fits
            way, end, rest = max(fits, key=lambda fit: fit[0].odds)
            habit = self._habits.get((last_mark, way.text))
            if habit and habit.startswith(begun):
                rest = habit.removeprefix(begun)
            yield Piece(rest, way.odds / sum(fit[0].odds for fit in fits) * (SURE if rest else 1))
            memory, begun, last_mark = way.memory, begun[end:], way.text
            stack += reversed(way.then)

    def _fitting(
        self, expected: Expectation, memory: Memory, text: str, start: int
    ) -> list[tuple[Way, int, str]]:
        """The ways that agree with the text, each with where it ends there and what is left."""
        assert not isinstance(expected, Value)
        ways = [Way(expected, 1, (), memory)] if isinstance(expected, str) else expected(memory)
        return [(way, *fit) for way in ways if (fit := _agreement(way.text, text, start))]


def _agreement(expected: str, text: str, at: int) -> tuple[int, str] | None:
    """Match text against what is expected, whitespace aside: where it ends, and what is left."""
    matched = 0
    while matched < len(expected) and at < len(text):
        if expected[matched] == text[at]:
            matched, at = matched + 1, at + 1
        elif expected[matched].isspace():
            matched += 1
        elif text[at].isspace():
            at += 1
        else:
            return None
    return at, expected[matched:]
