"""The one reader: a model's output in, in pieces of any size, and events out.

It is a generator that yields when it needs more text, so its state is its place in `_read_turn`:

    reasoning? -> the answer's opener? -> leading calls? -> (text | calls | reasoning | hidden)*

Calls go to a `SectionReader`. A malformed one is passed on as text, unless a good one follows it
in its section.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from parsers.description import Format, Framing, Spelling, tags
from parsers.events import CUT, CallFailed, Event, Reasoning, Text
from parsers.markers import Markers
from parsers.reading.cursor import Ambiguous, Cursor, EndOfText, Malformed, Reading, Write
from parsers.reading.framing import skip_address
from parsers.reading.section import OtherNames, SectionReader
from parsers.reading.spacing import Spacing
from parsers.shapes import Shape
from parsers.thinking import TurnStart

_markers = lru_cache(maxsize=256)(Markers)
_NO_REASONING = TurnStart()
_NO_FRAMING = Framing(())


class Reader:
    """Reads one turn. With no function `offered`, there are no calls.

    If the answer is `structured`, calls can only take its place, and markup within it is text.
    """

    def __init__(
        self,
        format: Format,
        offered: Mapping[str, Shape],
        start: TurnStart = _NO_REASONING,
        *,
        structured: bool = False,
        other_names: OtherNames = "none",
    ) -> None:
        self.inside_calls = False
        self.inside_reasoning = False
        # How many characters come before whatever may still be calls.
        self.text_end = 0
        self._format = format
        self._offered = offered
        self._start = start
        self._structured = structured
        self._other_names = other_names
        self._spellings = format.spellings if offered else ()
        self._openers = format.openers if offered else ()
        self._framing = format.spellings[0].framing or _NO_FRAMING
        self._citations = [wrapper.open for wrapper in format.citations]
        self._hidden = {w.open: w.close for w in (*format.hidden, *format.citations)}
        self._hidden |= dict.fromkeys(self._framing.marks, "")
        # The markers that mean something in the part of the turn that is being read.
        self._awaited = (*self._openers, *start.thinking.markers)
        self._cursor = Cursor()
        self._events: list[Event] = []
        expects_markup = bool(offered or self._hidden or start.thinking.answer.close)
        self._text = Spacing(self._emit_text, expects_markup=expects_markup)
        self._reasoning = Spacing(lambda text: self._events.append(Reasoning(text)))
        self._reading = self._read_turn()

    def feed(self, piece: str) -> list[Event]:
        if self._cursor.push(piece):
            next(self._reading, None)
        events = self._events.copy()
        self._events.clear()
        return events

    def end(self, *, cut: bool) -> list[Event]:
        """Close the turn. It was `cut` if the token limit ended it, not the model."""
        self._cursor.ended, self._cursor.cut = True, cut
        next(self._reading, None)
        return self.feed("")

    def awaits(self, special_token: str) -> bool:
        """Whether a special token can mean something here. Elsewhere it is no text."""
        markers = (*self._awaited, *self._hidden, *self._hidden.values())
        if address := self._framing.address:
            markers += (address.close,)
        return self.inside_calls or any(special_token in marker for marker in markers)

    def _emit_text(self, text: str) -> None:
        self._events.append(Text(text))
        self.text_end = self._cursor.offset

    def _read_turn(self) -> Reading[None]:
        start, cursor = self._start, self._cursor
        if opener := start.opened or (yield from self._take_leading(start.openers)):
            yield from self._read_reasoning(opener)
        answer = start.thinking.answer
        self._awaited = (*self._openers, answer.open)
        is_wrapped = answer.open and (yield from self._take_leading([answer.open]))
        if answer.close and (is_wrapped or start.thinking.answer_wraps_calls):
            self._hidden[answer.close] = ""
        yield from self._skip_framing(answer.open if is_wrapped else "")
        has_calls = yield from self._read_leading_calls()

        openers = self._openers if has_calls or not self._structured else ()
        recurring = start.openers if start.thinking.recurs else ()
        self._awaited = (*openers, *recurring)
        address = self._framing.address.open.strip() if self._framing.address else ""
        markers = _markers(tuple(filter(None, (*self._awaited, *self._hidden, address))))
        while marker := (yield from self._copy_until(markers, self._text.add)):
            if marker in openers:
                yield from self._read_calls(self._format.opened_by(marker), doubtful=False)
                continue
            if marker == address:
                if not (yield from self._skip_address("")):
                    self._text.add(cursor.take(cursor.position + len(marker)))
                continue
            cursor.position += len(marker)
            if marker not in self._citations:
                self._text.markup()
            if marker in recurring:
                yield from self._read_reasoning(marker)
                yield from self._skip_framing("")
                yield from self._read_leading_calls()
            elif marker in self._framing.marks and not address:
                yield from self._skip_address(marker)
            elif closer := self._hidden[marker]:
                yield from self._copy_until(_markers((closer,)), lambda text: None)
                cursor.position = min(cursor.position + len(closer), len(cursor.text))
        if cursor.position == len(cursor.text):
            self._text.end()
        elif openers:
            self._events.append(CUT)

    def _skip_framing(self, last_marker: str) -> Reading[None]:
        while mark := (yield from self._take_leading(self._framing.marks)):
            last_marker = mark
        yield from self._skip_address(last_marker)

    def _skip_address(self, last_marker: str) -> Reading[bool]:
        address = self._framing.address
        amid_text = bool(last_marker) and last_marker == self._start.thinking.answer.open
        if not address or not (
            yield from skip_address(self._cursor, address, self._openers, amid_text=amid_text)
        ):
            return False
        self._text.markup()
        return True

    def _read_leading_calls(self) -> Reading[bool]:
        leading = [s for s in self._spellings if s.only_at_start or self._structured]
        return bool(leading) and (yield from self._read_calls(leading, doubtful=True))

    def _take_leading(self, markers: Iterable[str]) -> Reading[str | None]:
        """Consume whichever of the markers comes next, or else nothing at all."""
        cursor = self._cursor
        cursor.mark()
        try:
            marker = (yield from cursor.choose(markers)) if markers else None
        except EndOfText:
            marker = None
            if cursor.cut and cursor.position < len(cursor.text):
                cursor.position = len(cursor.text)
                cursor.mark()
        if marker:
            self._text.markup()
        else:
            cursor.rewind()
        return marker

    def _copy_until(self, markers: Markers, write: Write, last: str = "") -> Reading[str | None]:
        """Stop before the next marker. At the end, what is left was cut inside one.

        `last` is the start of a marker, which is left out if the output ends with it.
        """
        cursor = self._cursor
        while True:
            final = cursor.ended and not cursor.cut
            end, marker = markers.find(cursor.text, cursor.position, final=final)
            if end > cursor.position:
                write(cursor.take(end).removesuffix(last if final and not marker else ""))
            cursor.mark()
            if marker or cursor.ended:
                return marker
            if end == len(cursor.text):
                cursor.pass_on(markers.harmless, write)
            yield

    def _read_calls(self, spellings: list[Spelling], *, doubtful: bool) -> Reading[bool]:
        """Return whether there was a call. After a `doubtful` opener, having none is no fault."""
        cursor, has_calls = self._cursor, False
        unread: list[str] = []
        self.inside_calls = True
        while spellings:
            section = SectionReader(cursor, self._offered, self._events.append, self._other_names)
            fault = yield from self._read_section(section, spellings)
            has_calls, spellings = has_calls or section.has_whole_call, []
            if section.has_whole_call or not fault:
                self._text.markup()
                unread.clear()
            if fault and doubtful and not section.committed:
                cursor.rewind()
            elif fault:
                is_ambiguous, doubtful = isinstance(fault, Ambiguous), False
                self._events.append(CallFailed("malformed", str(fault), section.name, is_ambiguous))
                # After an ambiguous value, what looks like the next call may be a part of it.
                if not is_ambiguous and (rest := (yield from section.pass_bad_call())):
                    spellings = [rest]
                unread.append(cursor.consumed_since_mark())
        self.inside_calls = False
        if unread:
            self._text.add("".join(unread))
        return has_calls

    def _read_section(
        self, section: SectionReader, spellings: list[Spelling]
    ) -> Reading[Malformed | None]:
        cursor = self._cursor
        cursor.mark()
        try:
            yield from section.read(spellings)
        except Malformed as error:
            return error
        except EndOfText:
            cursor.position = len(cursor.text)
            if not (cursor.cut and cursor.consumed_since_mark().strip()):
                return Malformed("the output ended inside the call")
            self._events.append(CUT)
        return None

    def _read_reasoning(self, opener: str) -> Reading[None]:
        cursor, closers = self._cursor, self._start.closers(opener)
        awaited, self._awaited = self._awaited, (*closers, *self._openers, self._format.markup)
        self.inside_reasoning = True
        self._text.markup()
        self._reasoning.markup()
        stops = _markers((*closers, *self._openers))
        marker = yield from self._copy_until(
            stops, self._reasoning.add, "".join(tags(closers[0])[:1])
        )
        if marker in self._openers:
            reader = Reader(self._format, self._offered, other_names=self._other_names)
            tail = TrailingCalls(reader, self._reasoning.add)
            marker = yield from self._copy_until(_markers(closers), tail.add)
            self._events += tail.end(is_final=not marker and not cursor.cut)
        cursor.position = cursor.position + len(marker) if marker else len(cursor.text)
        self.inside_reasoning, self._awaited = False, awaited


class TrailingCalls:
    """Holds back the end of reasoning for as long as it reads as calls."""

    def __init__(self, reader: Reader, release: Write) -> None:
        self._reader = reader
        self._release = release
        self._held: list[str] = []
        self._released = 0
        self._calls: list[Event] = []

    def add(self, piece: str) -> None:
        self._held.append(piece)
        self._note(self._reader.feed(piece))

    def end(self, *, is_final: bool) -> list[Event]:
        """The held calls, if the model ended its turn on them."""
        if is_final:
            self._note(self._reader.end(cut=False))
            if self._calls:
                return self._calls
        self._release("".join(self._held))
        return []

    def _note(self, events: list[Event]) -> None:
        for event in events:
            if isinstance(event, Text | CallFailed):
                self._calls.clear()
            else:
                self._calls.append(event)
        if count := self._reader.text_end - self._released:
            held = "".join(self._held)
            self._release(held[:count])
            self._held, self._released = [held[count:]], self._reader.text_end
