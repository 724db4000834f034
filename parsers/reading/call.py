"""Reading one call, from its opening marker to the end of its arguments."""

import re
from collections.abc import Callable, Mapping

from parsers.description import (
    NAME_CHARACTERS,
    ElementArguments,
    GemmaArguments,
    JsonArguments,
    JsonHead,
    NameHead,
    PythonArguments,
    Spelling,
    TaggedArguments,
)
from parsers.events import Arguments, Call, CallStart, Event
from parsers.reading.cursor import Cursor, Malformed, Reading
from parsers.reading.element_arguments import ElementReader
from parsers.reading.json_arguments import copy_open_arguments, parse, read_string
from parsers.reading.literal_arguments import LiteralReader
from parsers.reading.tagged_arguments import TaggedReader
from parsers.shapes import ANY_OBJECT, Shape

# Labels that models copy from the OpenAI shape. Any other key could be a misplaced argument.
_LABEL_KEYS = ("id", "type")
_ID_RUN = re.compile(r"[\w-]*")
_NAME_RUN = re.compile(rf"[\w{re.escape(NAME_CHARACTERS)}]*")
_LONGEST_FILLER = 200
_NOT_OFFERED = "the function is not among the tools that may be called"


class CallReader:
    """Announces the call only once its arguments begin, since until then it may be none."""

    def __init__(
        self,
        cursor: Cursor,
        spelling: Spelling,
        offered: Mapping[str, Shape],
        emit: Callable[[Event], None],
        *,
        any_name: bool,
    ) -> None:
        self.name: str | None = None
        self._any_name = any_name
        self.announced = False
        self._cursor = cursor
        self._spelling = spelling
        self._offered = offered
        self._emit = emit
        self._pieces: list[str] = []

    def read(self) -> Reading[None]:
        yield from self._cursor.expect(self._spelling.call.open)
        if isinstance(head := self._spelling.head, JsonHead):
            yield from self._read_object(head)
        else:
            yield from self._read_named(head)
        if self.name is None:
            raise Malformed("no function name")
        if not self._pieces:
            self._write("{")
        arguments = "".join(self._pieces) + "}"
        parse(arguments)
        self._write("}")
        self._emit(Call(self.name, arguments))

    def _write(self, piece: str) -> None:
        self._pieces.append(piece)
        if self.announced:
            self._emit(Arguments(piece))
        elif self.name:
            self.announced = True
            self._emit(CallStart(self.name))
            self._emit(Arguments("".join(self._pieces)))

    def _read_object(self, head: JsonHead) -> Reading[None]:
        cursor, id = self._cursor, self._spelling.id
        yield from cursor.expect("{")
        while True:
            key = yield from read_string(cursor)
            yield from cursor.expect(":")
            if key == head.name_key and self.name is None:
                name = yield from read_string(cursor)
                if name not in self._offered and not (self._any_name and name):
                    raise Malformed(_NOT_OFFERED)
                self.name = name
            elif key in head.argument_keys and not self._pieces:
                yield from copy_open_arguments(cursor, self._write)
            elif key in _LABEL_KEYS or (id and key == id.label):
                is_string = (yield from cursor.peek()) == '"'
                yield from read_string(cursor) if is_string else cursor.read_run(_ID_RUN)
            else:
                raise Malformed("an unknown or repeated key beside the name and the arguments")
            if not (yield from cursor.accept(",")):
                break
        yield from cursor.expect("}")
        if self._spelling.only_at_start and not self._pieces:
            raise Malformed("no arguments")

    def _read_named(self, head: NameHead) -> Reading[None]:
        cursor, spelling = self._cursor, self._spelling
        name = (yield from cursor.choose(self._offered)) or ""
        rest = yield from cursor.read_run(_NAME_RUN if self._any_name else _ID_RUN)
        if not name + rest or (rest and not self._any_name):
            raise Malformed(_NOT_OFFERED)
        self.name = name + rest
        if spelling.id and (yield from cursor.accept(spelling.id.label)):
            yield from cursor.read_run(_ID_RUN)
        if head.fillers:
            yield from self._skip_filler(head)
        yield from cursor.expect(head.end)

        shape, write = self._offered.get(self.name, ANY_OBJECT), self._write
        match spelling.arguments:
            case JsonArguments():
                yield from copy_open_arguments(cursor, write)
            case PythonArguments():
                yield from LiteralReader(cursor, write).copy_open_arguments(shape)
            case GemmaArguments(delimiter):
                yield from LiteralReader(cursor, write, delimiter).copy_open_arguments(shape)
            case ElementArguments() as syntax:
                yield from ElementReader(cursor, syntax, write).copy_open_arguments(spelling, shape)
            case TaggedArguments() as syntax:
                yield from TaggedReader(cursor, syntax, spelling, shape).copy_open_arguments(write)

    def _skip_filler(self, head: NameHead) -> Reading[None]:
        cursor = self._cursor
        if cursor.text[cursor.position] not in " \n<":
            raise Malformed(_NOT_OFFERED)
        for _ in range(_LONGEST_FILLER):
            if (yield from cursor.sees(head.end)):
                return
            cursor.position += 1
