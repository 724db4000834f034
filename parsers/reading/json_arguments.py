"""Reading JSON as it arrives, keeping the model's own spelling."""

import json
import re
from typing import Any

from parsers.json_spelling import STRING_RUN, UNFINISHED_ESCAPE, escaped
from parsers.reading.cursor import Cursor, Malformed, Reading, Write

# What may stand between strings and braces. `parse` checks its order once the call is whole.
_BARE_RUN = re.compile(r"[ \t\r\n\[\],:0-9+\-.Eaeflnrstu]*")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is no JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def parse(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        raise Malformed("invalid JSON") from None


def read_string(cursor: Cursor) -> Reading[str]:
    yield from cursor.expect('"')
    pieces = ['"']
    yield from copy_rest_of_string(cursor, pieces.append)
    value: str = parse("".join(pieces))
    try:
        value.encode()
    except UnicodeEncodeError:
        raise Malformed("half of a surrogate pair") from None
    return value


def copy_open_arguments(cursor: Cursor, write: Write) -> Reading[None]:
    """Consume a call's arguments, and write all of them but their last brace."""
    if (yield from cursor.peek()) == '"':
        # Granite sometimes writes the arguments as a string that holds their JSON.
        quoted = (yield from read_string(cursor)).strip() or "{}"
        if not isinstance(parse(quoted), dict):
            raise Malformed("the arguments are not an object")
        write(quoted.removesuffix("}"))
    elif (yield from cursor.accept("null")):
        write("{")
    else:
        yield from _copy_open_object(cursor, write)


def _copy_open_object(cursor: Cursor, write: Write) -> Reading[None]:
    yield from cursor.expect("{")
    write("{")
    depth = 1
    while True:
        character = yield from cursor.copy_run(_BARE_RUN, write)
        if character not in '"{}':
            raise Malformed("invalid JSON")
        cursor.position += 1
        depth += (character == "{") - (character == "}")
        if depth == 0:
            return
        write(character)
        if character == '"':
            yield from copy_rest_of_string(cursor, write)


def copy_rest_of_string(cursor: Cursor, write: Write) -> Reading[None]:
    while True:
        character = yield from cursor.copy_run(STRING_RUN, write)
        if UNFINISHED_ESCAPE.match(cursor.text, cursor.position):
            yield from cursor.wait()
            continue
        if character == "\\":
            raise Malformed("invalid JSON")
        cursor.position += 1
        if character == '"':
            write(character)
            return
        # Models write raw newlines and tabs in strings.
        write(escaped(character))
