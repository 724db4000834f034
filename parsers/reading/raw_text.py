"""Reading text that has no escapes and only a marker to end it, and typing it by its schema."""

import ast
import json
import re
from collections.abc import Sequence
from functools import cache

from parsers.json_spelling import escaped, to_json
from parsers.markers import dense
from parsers.reading.cursor import Cursor, EndOfText, Malformed, Reading, Write
from parsers.shapes import Array, Number, Object, Shape

_WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")

_LONGEST_SCALAR = 80
_LONGEST_GAP = 64


@cache
def run_without(characters: str) -> re.Pattern[str]:
    return re.compile(f"[^{re.escape(characters)}]*")


def copy_raw(cursor: Cursor, closer: str, followers: Sequence[str], write: Write) -> Reading[None]:
    """Write the text up to the closer. One that no follower comes after is part of the text."""
    while True:
        yield from cursor.copy_run(run_without(closer[0]), write)
        if (yield from cursor.sees(closer)) and (
            yield from is_followed(cursor, len(closer), followers)
        ):
            cursor.position += len(closer)
            return
        write(cursor.take(cursor.position + 1))


def is_followed(cursor: Cursor, distance: int, followers: Sequence[str]) -> Reading[bool]:
    """Whether a follower or the text's end comes at that distance. Whitespace does not count."""
    followers = tuple(map(dense, followers))
    reach = distance + _LONGEST_GAP + max(map(len, followers))
    while True:
        window = cursor.text[cursor.position + distance : cursor.position + reach]
        if (ahead := dense(window)).startswith(followers):
            return True
        if distance + len(window) == reach or not any(f.startswith(ahead) for f in followers):
            return False
        try:
            yield from cursor.wait()
        except EndOfText:
            return True


class TypedText:
    """Turns raw text into the JSON of the value that it stands for under a shape.

    A string is passed on as it comes, from the moment that it can be nothing else.
    """

    def __init__(self, shape: Shape, write: Write) -> None:
        self._shape = shape
        self._write = write
        self._starts = _starts_of_other_values(shape)
        self._held: list[str] | None = []
        self._first = ""
        self._length = 0

    def add(self, piece: str) -> None:
        if self._held is None:
            self._write(escaped(piece))
            return
        self._held.append(piece)
        self._length += len(piece)
        self._first = self._first or piece.lstrip()[:1]
        too_long = self._length > _LONGEST_SCALAR and self._first not in ("[", "{")
        if self._shape.has_strings and (too_long or self._first not in self._starts):
            self._write('"' + escaped("".join(self._held)))
            self._held = None

    def end(self) -> None:
        self._write('"' if self._held is None else self._typed("".join(self._held)))

    def _typed(self, text: str) -> str:
        bare, shape, as_string = text.strip(), self._shape, f'"{escaped(text)}"'
        is_number = JSON_NUMBER.fullmatch(bare)
        is_plain = is_number or bare in _WORDS or bare.startswith(("[", "{"))
        if text in shape.constants or (shape.has_strings and not is_plain):
            return as_string
        try:
            value = literal_value(bare)
        except Malformed:
            return as_string
        if isinstance(value, str) or (shape.admits(text) and not shape.admits(value)):
            return as_string
        return bare if is_number else to_json(value)


def literal_value(text: str) -> object:
    """The value of a JSON or Python literal."""
    if text in _WORDS:
        return _WORDS[text]
    for evaluate in (json.loads, ast.literal_eval):
        try:
            value = evaluate(text)
            return json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode())
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
    raise Malformed("not a literal")


def _starts_of_other_values(shape: Shape) -> str:
    has_scalars = shape.all(Number) or not all(isinstance(v, str) for v in shape.constants)
    starts = "0123456789-tfnTFN" if has_scalars else ""
    return starts + "[" * len(shape.all(Array)) + "{" * len(shape.all(Object))
