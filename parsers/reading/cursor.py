"""A position in text that is still arriving.

Readers are generators that yield when they need more text. They read like a plain recursive
parser, and go back only to a mark, a bounded number of times.
"""

import re
from collections.abc import Callable, Generator, Iterable
from typing import TypeAlias, TypeVar

from parsers.description import words

T = TypeVar("T")
Reading: TypeAlias = Generator[None, None, T]
Write: TypeAlias = Callable[[str], None]

_SPACE = re.compile(r"\s*")


class EndOfText(Exception):
    """The output ended where more was needed."""


class Malformed(Exception):
    """The output departs from the format. The message never quotes it, since it is logged."""


class Ambiguous(Malformed):
    """The output fits the format in more than one way."""


class Cursor:
    def __init__(self) -> None:
        self.text = ""
        self.position = 0
        self.ended = False
        # Whether the token limit ended the text, and not the model.
        self.cut = False
        self._dropped = 0
        self._mark = 0
        self._marked_earlier: list[str] = []
        self._run: tuple[Callable[[str], object], Write] | None = None

    @property
    def offset(self) -> int:
        """How many characters of the whole output have been consumed."""
        return self._dropped + self.position

    def push(self, piece: str) -> bool:
        """Add text, and return whether the reader has to wake up for it."""
        if self._run and piece and self._run[0](piece):
            self._marked_earlier.append(piece)
            self._dropped += len(piece)
            self._run[1](piece)
            return False
        self._run = None
        self._drop_consumed()
        self.text += piece
        return True

    def mark(self) -> None:
        self._mark = self.position
        self._marked_earlier.clear()

    def consumed_since_mark(self) -> str:
        return "".join(self._marked_earlier) + self.text[self._mark : self.position]

    def rewind(self) -> None:
        """Go back to the mark."""
        if earlier := "".join(self._marked_earlier):
            self.text = earlier + self.text
            self._dropped -= len(earlier)
            self._marked_earlier.clear()
        self.position = self._mark

    def return_to(self, offset: int) -> None:
        """Go to an offset that has been reached since the mark."""
        self.rewind()
        self.position = offset - self._dropped

    def take(self, end: int) -> str:
        taken, self.position = self.text[self.position : end], end
        return taken

    def wait(self) -> Reading[None]:
        if self.ended:
            raise EndOfText
        yield

    def copy_run(self, run: re.Pattern[str], write: Write) -> Reading[str]:
        """Write the longest run of the pattern, and return the character after it."""
        while True:
            if (match := run.match(self.text, self.position)) and match[0]:
                self.position = match.end()
                write(match[0])
            if self.position < len(self.text):
                return self.text[self.position]
            if self.ended:
                raise EndOfText
            self.pass_on(run, write)
            yield

    def pass_on(self, run: re.Pattern[str], write: Write) -> None:
        """With all text consumed, let `push` write each piece that fits, until one does not.

        Most tokens fall inside such a run, and need not wake the reader.
        """
        self._drop_consumed()
        self._run = (run.fullmatch, write)

    def read_run(self, run: re.Pattern[str]) -> Reading[str]:
        pieces: list[str] = []
        yield from self.copy_run(run, pieces.append)
        return "".join(pieces)

    def peek(self) -> Reading[str]:
        """Skip whitespace and return the next character without consuming it."""
        while True:
            character = self.text[self.position : self.position + 1]
            if character and not character.isspace():
                return character
            if character and (space := _SPACE.match(self.text, self.position)):
                self.position = space.end()
            elif self.ended:
                raise EndOfText
            else:
                yield

    def next_character(self) -> Reading[str]:
        while self.position == len(self.text):
            yield from self.wait()
        return self.text[self.position]

    def sees(self, text: str) -> Reading[bool]:
        """Whether exactly this text comes next."""
        while not self.text.startswith(text, self.position):
            if not text.startswith(self.text[self.position : self.position + len(text)]):
                return False
            yield from self.wait()
        return True

    def accept(self, word: str) -> Reading[bool]:
        """Skip whitespace, and consume the word if it comes next."""
        if (yield from self.peek()) != word[0] or not (yield from self.sees(word)):
            return False
        self.position += len(word)
        return True

    def expect(self, marker: str) -> Reading[None]:
        for word in words(marker):
            if not (yield from self.accept(word)):
                raise Malformed(f"expected {word}")

    def choose(self, candidates: Iterable[str]) -> Reading[str | None]:
        """Consume the longest of the candidates that comes next."""
        first = yield from self.peek()
        for candidate in sorted((c for c in candidates if c[0] == first), key=len, reverse=True):
            if (yield from self.sees(candidate)):
                self.position += len(candidate)
                return candidate
        return None

    def _drop_consumed(self) -> None:
        self._marked_earlier.append(self.text[self._mark : self.position])
        self._dropped += self.position
        self.text = self.text[self.position :]
        self._mark = self.position = 0
