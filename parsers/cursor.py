"""A position in text that is still arriving.

Readers are generators that yield when they need more text. They read like a plain recursive
parser and never go back over what they have consumed.
"""

import re
from collections.abc import Generator
from typing import TypeAlias, TypeVar

T = TypeVar("T")
Reading: TypeAlias = Generator[None, None, T]

_SPACE = re.compile(r"\s*")


class EndOfText(Exception):
    """The output ended where more was needed."""


class Malformed(Exception):
    """The output departs from the format. The message never quotes it, since it is logged."""


class Cursor:
    def __init__(self) -> None:
        self.text = ""
        self.position = 0
        self.ended = False
        self._mark = 0
        self._marked_earlier: list[str] = []

    def push(self, piece: str) -> None:
        self._marked_earlier.append(self.text[self._mark : self.position])
        self.text = self.text[self.position :] + piece
        self._mark = self.position = 0

    def mark(self) -> None:
        self._mark = self.position
        self._marked_earlier.clear()

    def consumed_since_mark(self) -> str:
        return "".join(self._marked_earlier) + self.text[self._mark : self.position]

    def take(self, end: int) -> str:
        taken, self.position = self.text[self.position : end], end
        return taken

    def end_of(self, run: re.Pattern[str]) -> int:
        """Where a run of the pattern, starting at the cursor, ends in the text so far."""
        match = run.match(self.text, self.position)
        return match.end() if match else self.position

    def wait(self) -> Reading[None]:
        if self.ended:
            raise EndOfText
        yield

    def peek(self) -> Reading[str]:
        """Skip whitespace and return the next character without consuming it."""
        while True:
            self.position = self.end_of(_SPACE)
            if self.position < len(self.text):
                return self.text[self.position]
            yield from self.wait()

    def accept(self, marker: str) -> Reading[bool]:
        """Consume the marker if it comes next. An empty marker always does."""
        if marker := marker.strip():
            yield from self.peek()
        while not self.text.startswith(marker, self.position):
            if not marker.startswith(self.text[self.position : self.position + len(marker)]):
                return False
            yield from self.wait()
        self.position += len(marker)
        return True

    def expect(self, marker: str) -> Reading[None]:
        if not (yield from self.accept(marker)):
            raise Malformed(f"expected {marker.strip()}")
