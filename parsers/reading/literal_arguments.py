"""Reading Python's and Gemma's literals, and writing them as JSON as they arrive."""

import codecs
import json
import re
from collections.abc import Sequence

from parsers.json_spelling import UNFINISHED_ESCAPE, escaped, string_run
from parsers.reading.cursor import Cursor, Malformed, Reading, Write
from parsers.reading.json_arguments import parse
from parsers.reading.raw_text import JSON_NUMBER, TypedText, copy_raw, literal_value, run_without
from parsers.shapes import ANY_STRING, Shape

MAX_DEPTH = 100

_SCALAR_RUN = re.compile(r"[\w.+\-]*")
# A bare key has none of these, unless the schema declares one that does.
_NOT_IN_KEYS = "=:,(){}[]<\"'\n"
# What JSON spells the same way goes through untouched.
_QUOTED_RUN = string_run("'")
_PYTHON_ESCAPE = re.compile(
    r"\\(?:x[0-9a-fA-F]{2}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|[0-3]?[0-7]{1,2}|['av\n])"
)
_BRACKETS = {"[": "]", "(": ")"}


def read_declared_key(cursor: Cursor, keys: Sequence[str], end: str) -> Reading[str | None]:
    """Consume one of the keys if `end` follows it, which is the only way to read an odd one."""
    spellings = {key + space + end: key for space in (" ", "") for key in keys}
    found = yield from cursor.choose(spellings)
    if found is None:
        return None
    cursor.position -= len(end)
    return spellings[found]


class LiteralReader:
    """With a `delimiter` it reads Gemma's literals, and without one Python's and JSON's."""

    def __init__(self, cursor: Cursor, write: Write, delimiter: str = "") -> None:
        self._cursor = cursor
        self._write = write
        self._delimiter = delimiter

    def copy_open_arguments(self, shape: Shape) -> Reading[None]:
        """Consume a call's arguments, and write all of them but their last brace."""
        opener, assign, closer = "{:}" if self._delimiter else "(=)"
        yield from self._cursor.expect(opener)
        yield from self._copy_members(shape, assign, closer, 0)

    def copy_value(self, shape: Shape, depth: int = 0) -> Reading[None]:
        cursor = self._cursor
        if depth > MAX_DEPTH:
            raise Malformed("the arguments are nested too deeply")
        first = yield from cursor.peek()
        if first == "{":
            cursor.position += 1
            yield from self._copy_members(shape, ":", "}", depth)
            self._write("}")
        elif first in _BRACKETS:
            cursor.position += 1
            yield from self._copy_items(shape, _BRACKETS[first], depth)
        elif self._delimiter and (yield from cursor.accept(self._delimiter)):
            # Some templates put numbers between delimiters too.
            text = TypedText(ANY_STRING if shape.has_strings else shape, self._write)
            yield from copy_raw(cursor, self._delimiter, ",}]", text.add)
            text.end()
        elif first in "\"'":
            yield from self._copy_quoted(self._write)
        else:
            word = yield from cursor.read_run(_SCALAR_RUN)
            is_json = JSON_NUMBER.fullmatch(word)
            self._write(word if is_json else json.dumps(literal_value(word)))

    def _copy_items(self, shape: Shape, closer: str, depth: int) -> Reading[None]:
        self._write("[")
        count = 0
        while (yield from self._has_another(closer, count)):
            yield from self.copy_value(shape.item(count), depth + 1)
            count += 1
        self._write("]")

    def _copy_members(self, shape: Shape, assign: str, closer: str, depth: int) -> Reading[None]:
        self._write("{")
        count = 0
        while (yield from self._has_another(closer, count)):
            key = yield from self._read_key(shape, assign)
            yield from self._cursor.expect(assign)
            self._write(f'"{escaped(key)}": ')
            yield from self.copy_value(shape.member(key), depth + 1)
            count += 1

    def _has_another(self, closer: str, count: int) -> Reading[bool]:
        has_comma = count and (yield from self._cursor.accept(","))
        if (yield from self._cursor.accept(closer)):
            return False
        if count and not has_comma:
            raise Malformed(f"expected a comma or {closer}")
        if count:
            self._write(", ")
        return True

    def _read_key(self, shape: Shape, assign: str) -> Reading[str]:
        cursor = self._cursor
        is_bare = assign == "=" or self._delimiter
        if is_bare and (key := (yield from read_declared_key(cursor, shape.odd_keys, assign))):
            return key
        pieces: list[str] = []
        if self._delimiter and (yield from cursor.accept(self._delimiter)):
            yield from copy_raw(cursor, self._delimiter, assign, pieces.append)
            return "".join(pieces)
        if assign == ":" and (yield from cursor.peek()) in "\"'":
            yield from self._copy_quoted(pieces.append)
            return str(parse("".join(pieces)))
        if key := (yield from cursor.read_run(run_without(_NOT_IN_KEYS))).strip():
            return key
        raise Malformed("an argument without a name")

    def _copy_quoted(self, write: Write) -> Reading[None]:
        cursor = self._cursor
        quote = cursor.text[cursor.position]
        if (yield from cursor.sees(quote * 3)):
            quote *= 3
        cursor.position += len(quote)
        write('"')
        while True:
            yield from cursor.copy_run(_QUOTED_RUN, write)
            if UNFINISHED_ESCAPE.match(cursor.text, cursor.position):
                yield from cursor.wait()
            elif escape := _PYTHON_ESCAPE.match(cursor.text, cursor.position):
                cursor.position = escape.end()
                write(json.dumps(codecs.decode(escape[0], "unicode_escape"))[1:-1])
            elif (yield from cursor.sees(quote)):
                cursor.position += len(quote)
                write('"')
                return
            else:
                write(escaped(cursor.take(cursor.position + 1)))
