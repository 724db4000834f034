"""Reading the calls that follow an opener, in whichever spelling fits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from parsers.description import Spelling, Wrapper, words
from parsers.events import Event
from parsers.reading.call import CallReader
from parsers.reading.cursor import Cursor, EndOfText, Malformed, Reading
from parsers.reading.recovery import pass_call
from parsers.shapes import Shape

# Which names make a call, beside those offered. Without a marker, `{"name": ...` may be an answer.
OtherNames = Literal["none", "after_a_marker", "all"]


class SectionReader:
    """Starts at the cursor's mark. It moves the mark past each whole call, so that after a fault
    the text since the mark is what could not be read."""

    def __init__(
        self,
        cursor: Cursor,
        offered: Mapping[str, Shape],
        emit: Callable[[Event], None],
        other_names: OtherNames,
    ) -> None:
        # Whether the text has shown itself to be calls.
        self.committed = False
        self.has_whole_call = False
        # The name in the call that is being read, if that is known to be a call.
        self.name: str | None = None
        self._cursor = cursor
        self._offered = offered
        self._emit = emit
        self._other_names = other_names
        # The spelling that fitted for longest, and the offset at which its last call began.
        self._last_call: tuple[Spelling, int] | None = None

    def read(self, spellings: Sequence[Spelling]) -> Reading[None]:
        cursor, furthest, best = self._cursor, -1, None
        for spelling in spellings:
            cursor.rewind()
            self._last_call = None
            try:
                yield from cursor.expect(spelling.section.open)
                yield from self._read_call(spelling)
            except Malformed:
                if self.committed or cursor.offset > furthest:
                    furthest, best = cursor.offset, self._last_call
                if self.committed or spelling is spellings[-1]:
                    self._last_call = best
                    raise
            else:
                yield from self._read_rest(spelling)
                return

    def pass_bad_call(self) -> Reading[Spelling | None]:
        """After a fault, go on to the section's next call, and return the spelling of the rest."""
        if not self._last_call or not self._last_call[0].section.close:
            return None
        cursor, (spelling, start), fault = self._cursor, self._last_call, self._cursor.offset
        cursor.return_to(start)
        try:
            yield from pass_call(cursor, spelling)
        except (Malformed, EndOfText):
            cursor.return_to(fault)
            return None
        rest = Wrapper("", spelling.section.close)
        return replace(spelling, section=rest, long_opener=spelling.opener)

    def _read_call(self, spelling: Spelling) -> Reading[None]:
        self._last_call = (spelling, self._cursor.offset)
        is_sure = self.committed or not spelling.only_at_start or self._other_names == "all"
        any_name = is_sure and self._other_names != "none"
        call = CallReader(self._cursor, spelling, self._offered, self._emit, any_name=any_name)
        try:
            yield from call.read()
        finally:
            self.committed |= call.announced
            self.name = call.name if call.announced or call.name in self._offered else None
        self.has_whole_call = True
        # The call is whole even if its closers are missing.
        yield from self._skip(spelling.call.close)

    def _read_rest(self, spelling: Spelling) -> Reading[None]:
        section = spelling.section
        # Outside a section, a call that has a marker of its own is found like any first one.
        while section.close or spelling.is_open_ended:
            yield from self._skip(spelling.separator)
            if (yield from self._skip(section.close)):
                break
            following = yield from self._look_ahead()
            if not following or (spelling.is_open_ended and following != "{"):
                break
            yield from self._read_call(spelling)
        yield from self._skip(spelling.stop)

    def _skip(self, marker: str) -> Reading[bool]:
        """Consume those of the marker's words that are there, and return whether any was."""
        cursor, found = self._cursor, False
        cursor.mark()
        for word in words(marker):
            try:
                if (yield from cursor.accept(word)):
                    found = True
                else:
                    cursor.rewind()
            except EndOfText:
                cursor.position = len(cursor.text)
            cursor.mark()
        return found

    def _look_ahead(self) -> Reading[str]:
        try:
            return (yield from self._cursor.peek())
        except EndOfText:
            return ""
        finally:
            self._cursor.rewind()
