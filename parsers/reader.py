"""The one reader: a model's output in, in pieces of any size, and events out."""

from collections.abc import Collection

from parsers.cursor import Cursor, EndOfText, Malformed, Reading
from parsers.description import Format
from parsers.events import CallFailed, Event, Text
from parsers.json_call import read_json_call
from parsers.markers import Markers


class Reader:
    """Reads one turn. With no function `offered`, everything is text."""

    def __init__(self, format: Format, offered: Collection[str]) -> None:
        self.inside_calls = False
        self._format = format
        self._offered = offered
        self._openers = Markers([format.opener] if offered else [])
        self._cursor = Cursor()
        self._events: list[Event] = []
        self._cut = False
        # Whitespace at either end of the text is padding if it touches a call, so it is held.
        self._held_space: list[str] = []
        self._after_call = False
        self._has_text = False
        self._reading = self._read_turn()

    def feed(self, piece: str) -> list[Event]:
        self._cursor.push(piece)
        return self._resume()

    def end(self, *, cut: bool) -> list[Event]:
        """Close the turn. It was `cut` if the token limit ended it, not the model."""
        self._cursor.ended = True
        self._cut = cut
        return self._resume()

    def _resume(self) -> list[Event]:
        next(self._reading, None)
        events = self._events.copy()
        self._events.clear()
        return events

    def _read_turn(self) -> Reading[None]:
        cursor = self._cursor
        while (yield from self._read_text()):
            self.inside_calls = True
            try:
                yield from self._read_calls()
            except Malformed as fault:
                self._give_back_as_text(str(fault))
            except EndOfText:
                cursor.position = len(cursor.text)
                if self._cut:
                    self._events.append(CallFailed("cut", "the token limit was reached"))
                    return
                self._give_back_as_text("the output ended inside the call")
            self.inside_calls = False
        if self._held_space and not self._after_call:
            self._events.append(Text("".join(self._held_space)))

    def _read_text(self) -> Reading[bool]:
        """Read up to the next opener, and return whether there is one."""
        cursor = self._cursor
        while True:
            # A cut may fall inside an opener, and that is markup too.
            final = cursor.ended and not self._cut
            end, found = self._openers.find(cursor.text, cursor.position, final=final)
            self._emit_text(cursor.take(end))
            cursor.mark()
            if found or cursor.ended:
                return end < len(cursor.text)
            yield

    def _read_calls(self) -> Reading[None]:
        cursor, format = self._cursor, self._format
        yield from cursor.expect(format.section.open)
        another = True
        while another:
            yield from cursor.expect(format.call.open)
            yield from read_json_call(cursor, format.head, self._offered, self._events.append)
            self._after_call = True
            if not self._has_text:
                self._held_space.clear()
            another = yield from self._read_call_ending()
            cursor.mark()

    def _read_call_ending(self) -> Reading[bool]:
        """Return whether the section goes on. The call is whole even if its closers are missing."""
        cursor, format = self._cursor, self._format
        try:
            yield from cursor.accept(format.call.close)
            if not format.section.open or (yield from cursor.accept(format.section.close)):
                return False
            yield from cursor.accept(format.separator)
        except EndOfText:
            cursor.position = len(cursor.text)
            return False
        return True

    def _give_back_as_text(self, reason: str) -> None:
        self._events.append(CallFailed("malformed", reason))
        self._emit_text(self._cursor.consumed_since_mark())

    def _emit_text(self, text: str) -> None:
        if self._after_call and (self._held_space or not self._has_text):
            text = text.lstrip()
        words = text.rstrip() if self._offered else text
        if words:
            self._events.append(Text("".join(self._held_space) + words))
            self._held_space.clear()
            self._has_text, self._after_call = True, False
        if space := text[len(words) :]:
            # One character is enough to keep the texts around a call apart.
            self._held_space.append(space[0] if self._after_call else space)
