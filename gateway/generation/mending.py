"""Mending the slips in a call's arguments that have exactly one reading and lose nothing.

| The model wrote                  | Where the schema wants         | It becomes    |
| `"5"`, `"true"`, `"[1]"`         | No such string, but that value | The value     |
| `5`                              | A string, and no number        | `"5"`         |
| `"Celsius"`                      | `"celsius"`, and no other case | `"celsius"`   |
| `null`, under an optional key    | No null                        | No key at all |
"""

import re
from contextlib import suppress

from parsers.json_spelling import escaped, to_json
from parsers.reading.cursor import Cursor, Malformed, Reading
from parsers.reading.json_arguments import copy_rest_of_string, parse, read_string
from parsers.reading.literal_arguments import MAX_DEPTH
from parsers.reading.raw_text import JSON_NUMBER
from parsers.shapes import Number, Object, Shape, String

_WORD_RUN = re.compile(r"[\w.+-]*")
# A longer string that may be a string is no slip, and is passed on as it comes.
_LONGEST_SLIP = 200


def mended(arguments: str, shape: Shape) -> str:
    with suppress(Malformed):
        mender = Mender(shape)
        text = mender.feed(arguments)
        return text if mender.has_mended else arguments
    return arguments


class Mender:
    """JSON in and JSON out. A key waits for its value, and a short value for its end."""

    def __init__(self, shape: Shape) -> None:
        self.has_mended = False
        self._cursor = Cursor()
        self._pieces: list[str] = []
        self._reading = self._copy_value(shape, "", 0)

    def feed(self, text: str) -> str:
        """Raises `Malformed` if the text is no JSON."""
        if self._cursor.push(text):
            next(self._reading, None)
        text = "".join(self._pieces)
        self._pieces.clear()
        return text

    def _copy_value(self, shape: Shape, lead: str, depth: int) -> Reading[None]:
        """`lead` is the comma and the key that go before the value."""
        cursor, first = self._cursor, (yield from self._cursor.peek())
        if depth > MAX_DEPTH:
            raise Malformed("the arguments are nested too deeply")
        if first == '"':
            yield from self._copy_string(shape, lead)
        elif first in "{[":
            cursor.position += 1
            self._pieces.append(lead + first)
            yield from (self._copy_members if first == "{" else self._copy_items)(shape, depth + 1)
        else:
            self._write_scalar((yield from cursor.read_run(_WORD_RUN)), shape, lead)

    def _copy_items(self, shape: Shape, depth: int) -> Reading[None]:
        count = 0
        while not (yield from self._cursor.accept("]")):
            yield from self._cursor.expect("," if count else "")
            yield from self._copy_value(shape.item(count), ", " if count else "", depth)
            count += 1
        self._pieces.append("]")

    def _copy_members(self, shape: Shape, depth: int) -> Reading[None]:
        cursor, comma = self._cursor, ""
        while not (yield from cursor.accept("}")):
            yield from cursor.accept(",")
            key = yield from read_string(cursor)
            yield from cursor.expect(":")
            if _means_absent(shape, key) and (yield from cursor.accept("null")):
                self.has_mended = True
                continue
            yield from self._copy_value(shape.member(key), f'{comma}"{escaped(key)}": ', depth)
            comma = ", "
        self._pieces.append("}")

    def _copy_string(self, shape: Shape, lead: str) -> Reading[None]:
        held, length, may_be_any = ['"'], 0, bool(shape.all(String))

        def add(piece: str) -> None:
            nonlocal length
            if not held:
                self._pieces.append(piece)
                return
            held.append(piece)
            length += len(piece)
            if may_be_any and length > _LONGEST_SLIP:
                self._pieces += [lead, *held]
                held.clear()

        self._cursor.position += 1
        yield from copy_rest_of_string(self._cursor, add)
        if held:
            self._write_scalar("".join(held), shape, lead)

    def _write_scalar(self, text: str, shape: Shape, lead: str) -> None:
        if not shape.admits(value := parse(text)):
            readings = _readings(value, text, shape)
            if len(readings) == 1:
                text, self.has_mended = readings[0], True
        self._pieces.append(lead + text)


def _means_absent(shape: Shape, key: str) -> bool:
    """Whether a null under the key can only stand for leaving it out."""
    is_optional = any(key in o.properties and key not in o.required for o in shape.all(Object))
    return is_optional and not shape.member(key).admits(None)


def _readings(value: object, text: str, shape: Shape) -> list[str]:
    """The JSON of each value that the shape admits and that this one could stand for."""
    if not isinstance(value, str):
        is_number = JSON_NUMBER.fullmatch(text)
        return [f'"{text}"'] if is_number and not shape.all(Number) and shape.admits(text) else []
    folded = value.casefold()
    names = {c for c in shape.constants if isinstance(c, str) and c.casefold() == folded}
    readings = list(map(to_json, names))
    literal = folded if folded in ("true", "false") else value.strip()
    with suppress(Malformed):
        inner = parse(literal)
        if not isinstance(inner, str) and shape.admits(inner):
            readings.append(mended(literal, shape) if isinstance(inner, dict | list) else literal)
    return readings
