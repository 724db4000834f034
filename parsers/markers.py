"""Searching for fixed strings in text that is still arriving."""

import re
from collections.abc import Iterable, Sequence


class Markers:
    def __init__(self, markers: Iterable[str]) -> None:
        self.markers = tuple(sorted(markers, key=len, reverse=True))
        self._longest = max(map(len, self.markers), default=0)
        first_letters = "".join(sorted({re.escape(marker[0]) for marker in self.markers}))
        self._candidates = re.compile(f"[{first_letters}]" if first_letters else "(?!)")
        # Text in which no marker can begin.
        self.harmless = re.compile(f"[^{first_letters}]*" if first_letters else "(?s:.*)")

    def find(self, text: str, start: int = 0, *, final: bool = False) -> tuple[int, str | None]:
        """Return where the text that is free of markers ends, and the longest marker there.

        Unless the text is `final`, a tail that may yet grow into a marker is not free.
        """
        while candidate := self._candidates.search(text, start):
            at = candidate.start()
            if not final and len(text) - at < self._longest:
                tail = text[at:]
                if any(marker.startswith(tail) and marker != tail for marker in self.markers):
                    return at, None
            if text.startswith(self.markers, at):
                return at, next(marker for marker in self.markers if text.startswith(marker, at))
            start = at + 1
        return len(text), None


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """The length of the start that they have in common."""
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def dense(text: str) -> str:
    """The text without its whitespace."""
    return "".join(text.split())
