"""Reading JSON as it arrives, keeping the model's own spelling."""

import json
import re
from collections.abc import Callable
from typing import Any

from parsers.cursor import Cursor, Malformed, Reading

_STRING_RUN = re.compile(r'(?:[^"\\\x00-\x1f]++|\\.)*+', re.DOTALL)
# What may stand between strings and braces. `parse` checks its order once the call is whole.
_BARE_RUN = re.compile(r"[ \t\r\n\[\],:0-9+\-.Eaeflnrstu]*")

Write = Callable[[str], None]


def parse(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Malformed("invalid JSON") from None


def read_string(cursor: Cursor) -> Reading[str]:
    yield from cursor.expect('"')
    pieces = ['"']
    yield from _copy_rest_of_string(cursor, pieces.append)
    value: str = parse("".join(pieces))
    try:
        value.encode()
    except UnicodeEncodeError:
        raise Malformed("half of a surrogate pair") from None
    return value


def copy_open_object(cursor: Cursor, write: Write) -> Reading[None]:
    """Consume an object, and write all of it but its last brace."""
    yield from cursor.expect("{")
    write("{")
    depth = 1
    while True:
        if run := cursor.take(cursor.end_of(_BARE_RUN)):
            write(run)
        if cursor.position == len(cursor.text):
            yield from cursor.wait()
            continue
        character = cursor.text[cursor.position]
        if character not in '"{}':
            raise Malformed("invalid JSON")
        cursor.position += 1
        depth += (character == "{") - (character == "}")
        if depth == 0:
            return
        write(character)
        if character == '"':
            yield from _copy_rest_of_string(cursor, write)


def _copy_rest_of_string(cursor: Cursor, write: Write) -> Reading[None]:
    while True:
        if run := cursor.take(cursor.end_of(_STRING_RUN)):
            write(run)
        character = cursor.text[cursor.position : cursor.position + 1]
        if character in ("", "\\"):
            yield from cursor.wait()
            continue
        cursor.position += 1
        if character == '"':
            write(character)
            return
        # Models write raw newlines and tabs in strings, and xgrammar admits some of them.
        write(json.dumps(character)[1:-1])
