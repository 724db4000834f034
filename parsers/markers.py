"""Searching for fixed strings in text that is still arriving."""

import re
from collections.abc import Iterable


class Markers:
    def __init__(self, markers: Iterable[str]) -> None:
        self._markers = tuple(markers)
        self._longest = max(map(len, self._markers), default=0)
        first_letters = "|".join({re.escape(marker[0]) for marker in self._markers})
        self._candidates = re.compile(first_letters or "(?!)")

    def find(self, text: str, start: int = 0, *, final: bool = False) -> tuple[int, str | None]:
        """Return where the text that is free of markers ends, and the marker that stands there.

        Unless the text is `final`, a tail that may yet grow into a marker is not free.
        """
        while candidate := self._candidates.search(text, start):
            at = candidate.start()
            if text.startswith(self._markers, at):
                return at, next(m for m in self._markers if text.startswith(m, at))
            if not final and len(text) - at < self._longest:
                tail = text[at:]
                if any(marker.startswith(tail) for marker in self._markers):
                    return at, None
            start = at + 1
        return len(text), None
