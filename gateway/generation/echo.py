"""Leaving out of a retake the text that the client has had already."""

import re
from collections.abc import Sequence

from parsers.events import Event, Text
from parsers.markers import shared_length

_SENTENCE_END = re.compile(r"[.!?:](?=\s)|[。！？\n]")  # noqa: RUF001


class EchoFilter:
    """Drops the sentences with which a retake starts, as long as they repeat an earlier text."""

    def __init__(self, earlier: Sequence[str]) -> None:
        self._earlier = [text.strip() for text in earlier if text.strip()]
        # None once the text has departed from them all.
        self._held: str | None = "" if self._earlier else None
        self._gap = "\n\n" if self._earlier else ""

    def apply(self, events: list[Event]) -> list[Event]:
        passed: list[Event] = []
        for event in events:
            if not isinstance(event, Text):
                passed.append(event)
            elif text := self._fresh(event.text):
                passed.append(Text(text))
        return passed

    def _fresh(self, text: str) -> str:
        if self._held is not None:
            held = self._held = (self._held + text).lstrip()
            if any(earlier.startswith(held) for earlier in self._earlier):
                return ""
            repeated = max(_repeated(held, earlier) for earlier in self._earlier)
            text, self._held = held[repeated:], None
        if self._gap and (text := text.lstrip()):
            text, self._gap = self._gap + text, ""
        return text


def _repeated(text: str, earlier: str) -> int:
    """The length of the whole sentences that both start with."""
    shared = shared_length(text, earlier)
    if shared == len(earlier) and not text[shared : shared + 1].isalnum():
        return shared
    ends = (found.end() for found in _SENTENCE_END.finditer(text, 0, shared + 1))
    return max((end for end in ends if end <= shared), default=0)
