"""Reading one call that is spelled as a JSON object."""

from collections.abc import Callable, Container

from parsers.cursor import Cursor, Malformed, Reading
from parsers.description import JsonHead
from parsers.events import Arguments, Call, CallStart, Event
from parsers.json_text import Write, copy_open_object, parse, read_string

# Labels that models copy from the OpenAI shape. Any other key could be a misplaced argument.
_LABEL_KEYS = ("id", "type")


def read_json_call(
    cursor: Cursor, head: JsonHead, offered: Container[str], emit: Callable[[Event], None]
) -> Reading[None]:
    name: str | None = None
    pieces: list[str] = []

    def write(piece: str) -> None:
        pieces.append(piece)
        if name is not None:
            emit(Arguments(piece))

    yield from cursor.expect("{")
    while True:
        key = yield from read_string(cursor)
        yield from cursor.expect(":")
        if key == head.name_key and name is None:
            name = yield from read_string(cursor)
            if name not in offered:
                raise Malformed("the function is not among the tools that may be called")
            emit(CallStart(name))
            if pieces:
                emit(Arguments("".join(pieces)))
        elif key in head.argument_keys and not pieces:
            yield from _copy_open_arguments(cursor, write)
        elif key in _LABEL_KEYS:
            yield from read_string(cursor)
        else:
            raise Malformed("an unknown or repeated key beside the name and the arguments")
        if not (yield from cursor.accept(",")):
            break
    yield from cursor.expect("}")

    if name is None:
        raise Malformed("no function name")
    last_piece = "}" if pieces else "{}"
    arguments = "".join(pieces) + last_piece
    parse(arguments)
    emit(Arguments(last_piece))
    emit(Call(name, arguments))


def _copy_open_arguments(cursor: Cursor, write: Write) -> Reading[None]:
    if (yield from cursor.peek()) == '"':
        # Granite sometimes writes the arguments as a string that holds their JSON.
        if quoted := (yield from read_string(cursor)).strip():
            if not isinstance(parse(quoted), dict):
                raise Malformed("the arguments are not an object")
            write(quoted.removesuffix("}"))
    elif not (yield from cursor.accept("null")):
        yield from copy_open_object(cursor, write)
