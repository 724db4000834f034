"""Stop strings. They end text only, so they can never cut a call in two."""

from collections.abc import Sequence

from parsers.events import CallStart, Event, Text
from parsers.markers import Markers


class StopFilter:
    def __init__(self, stop_strings: Sequence[str]) -> None:
        # The stop string that was found.
        self.stopped: str | None = None
        self._stop_strings = Markers(stop_strings)
        self._held = ""

    def apply(self, events: list[Event], *, final: bool) -> list[Event]:
        """Pass on the events that come before the first stop string."""
        passed: list[Event] = []
        for event in events:
            if isinstance(event, Text):
                self._held += event.text
                passed += self._release(final=False)
            elif isinstance(event, CallStart):
                passed += self._release(final=True)
            if self.stopped:
                return passed
            if not isinstance(event, Text):
                passed.append(event)
        return passed + self._release(final=True) if final else passed

    def _release(self, *, final: bool) -> list[Event]:
        end, self.stopped = self._stop_strings.find(self._held, final=final)
        text, self._held = self._held[:end], self._held[end:]
        return [Text(text)] if text else []
