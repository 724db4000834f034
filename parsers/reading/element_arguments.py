"""Reading arguments that are nested elements, and writing them as JSON as they arrive.

Only the schema tells a number from its digits, or an empty array from an empty string.
"""

from parsers.description import ElementArguments, Spelling
from parsers.json_spelling import escaped
from parsers.reading.cursor import Ambiguous, Cursor, Malformed, Reading, Write
from parsers.reading.json_arguments import parse
from parsers.reading.literal_arguments import MAX_DEPTH
from parsers.reading.raw_text import TypedText, run_without
from parsers.shapes import Array, Object, Shape

_UNCLOSED = "it is unclear where a value ends, since its closing tag is missing"


class ElementReader:
    def __init__(self, cursor: Cursor, syntax: ElementArguments, write: Write) -> None:
        self._cursor = cursor
        self._syntax = syntax
        self._write = write
        self._tag_start = syntax.tag_start
        # The closing tags of the elements that are open, the call's first.
        self._closers: list[str] = []

    def copy_open_arguments(self, spelling: Spelling, shape: Shape) -> Reading[None]:
        """Consume arguments up to the call's closer, and write all but their last brace."""
        self._closers.append(spelling.call.close)
        key = yield from self._read_key()
        self._write("{")
        yield from self._copy_members(shape, key)
        if not (yield from self._cursor.sees(spelling.call.close)):
            raise Malformed(f"expected {spelling.call.close}")

    def _read_key(self) -> Reading[str | None]:
        """The next element's key, or None before a closing tag."""
        cursor, syntax = self._cursor, self._syntax
        yield from cursor.peek()
        if (yield from cursor.sees(syntax.closing.open)):
            return None
        yield from cursor.expect(syntax.key.open)
        return (yield from self._read_name())

    def _read_name(self) -> Reading[str]:
        end = self._syntax.key.close
        name = yield from self._cursor.read_run(run_without(f"{end}\n"))
        yield from self._cursor.expect(end)
        return name

    def _copy_members(self, shape: Shape, key: str | None) -> Reading[None]:
        before = ""
        while key is not None:
            self._write(f'{before}"{escaped(key)}": ')
            yield from self._copy_element(shape.member(key), key)
            key, before = (yield from self._read_key()), ", "

    def _copy_items(self, shape: Shape, first: str) -> Reading[None]:
        key: str | None = first
        count = 0
        while key is not None:
            if key != first:
                raise Ambiguous("it is unclear whether an element is an array or an object")
            self._write(", " if count else "[")
            yield from self._copy_element(shape.item(count), key)
            key, count = (yield from self._read_key()), count + 1
        self._write("]")

    def _copy_element(self, shape: Shape, key: str) -> Reading[None]:
        cursor, syntax = self._cursor, self._syntax
        if len(self._closers) > MAX_DEPTH:
            raise Malformed("the arguments are nested too deeply")
        self._closers.append(syntax.close.format(key=key))
        text = TypedText(shape, self._write)
        is_blank = yield from self._copy_text(text.add)
        if (child := (yield from self._read_key())) is None:
            if is_blank and (empty := _empty_value(shape)):
                self._write(empty)
            else:
                text.end()
        elif not is_blank:
            raise Ambiguous(_UNCLOSED)
        elif self._is_array(shape, child):
            yield from self._copy_items(shape, child)
        else:
            self._write("{")
            yield from self._copy_members(shape, child)
            self._write("}")
        cursor.position += len(syntax.closing.open)
        closer = syntax.close.format(key=(yield from self._read_name()))
        # No grammar can make the closer repeat a free key, so any other name is only a slip.
        if closer != self._closers.pop() and closer in self._closers:
            raise Ambiguous(_UNCLOSED)

    def _copy_text(self, write: Write) -> Reading[bool]:
        """Write the text up to the next tag, and return whether it was all whitespace."""
        cursor, is_blank = self._cursor, True

        def add(piece: str) -> None:
            nonlocal is_blank
            is_blank = is_blank and piece.isspace()
            write(piece)

        while True:
            yield from cursor.copy_run(run_without(self._tag_start[0]), add)
            if (yield from cursor.sees(self._tag_start)):
                return is_blank
            add(cursor.take(cursor.position + 1))

    def _is_array(self, shape: Shape, child: str) -> bool:
        objects = shape.all(Object)
        is_item = child == self._syntax.item and not any(child in o.properties for o in objects)
        return bool(shape.all(Array)) and (is_item or not objects)


def _empty_value(shape: Shape) -> str:
    if shape.has_strings:
        return ""
    return next((text for text in ("[]", "{}", "null") if shape.admits(parse(text))), "")
