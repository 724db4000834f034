"""Reading arguments that stand between tags, and writing them as JSON as they arrive.

A string has no escapes, and may be XML with the very tags that surround it. So its end is judged:

| In a string                                               | Is                       |
| A closer, then a key or the end of the call               | Its end                  |
| A new line with a key that is declared and still missing  | Its end, less the closer |
| A closer of a tag that the string has opened              | Text                     |
| Any other closer                                          | Text                     |

Where two of these apply, the call is `Ambiguous`, so that no guess is ever delivered.
"""

from parsers.description import NAME_CHARACTERS, Spelling, TaggedArguments, words
from parsers.json_spelling import escaped
from parsers.markers import dense
from parsers.reading.cursor import Ambiguous, Cursor, EndOfText, Malformed, Reading, Write
from parsers.reading.literal_arguments import LiteralReader, read_declared_key
from parsers.reading.raw_text import TypedText, copy_raw, is_followed, run_without
from parsers.shapes import ANY_STRING, ANYTHING, Object, Shape

# Stands for a value that the markup says is JSON.
_ANY_JSON = Shape("#", ANYTHING.options)
_LONGEST_TAG = 500
_REMEMBERED = 80
_UNCLEAR = "it is unclear where a value ends, since it holds the tags that surround values"


class TaggedReader:
    def __init__(
        self, cursor: Cursor, syntax: TaggedArguments, spelling: Spelling, shape: Shape
    ) -> None:
        self._cursor = cursor
        self._syntax = syntax
        self._shape = shape
        self._closers = words(spelling.call.close)
        self._call_opener = words(spelling.call.open)[0]
        self._call_ends = (spelling.call.close, self._closers[-1])
        self._calls_end = dense(spelling.call.close + spelling.section.close)
        # The opening tag that `syntax.close` belongs to, less its attributes.
        self._tag = "<" + syntax.close.strip("</>")
        self._missing = {key for option in shape.all(Object) for key in option.properties}
        self._has_lacked_a_closer = False

    def copy_open_arguments(self, write: Write) -> Reading[None]:
        """Consume arguments up to the call's closer, and write all but their last brace."""
        cursor, key_open, before = self._cursor, words(self._syntax.key.open)[0], "{"
        while True:
            try:
                yield from cursor.peek()
            except EndOfText:
                if cursor.cut or before == "{":
                    raise
                return
            if not (yield from cursor.sees(key_open)):
                break
            key, marked = yield from self._read_key()
            self._missing.discard(key)
            write(f'{before}"{escaped(key)}": ')
            before = ", "
            yield from self._copy_value(marked or self._shape.member(key), write)
        for closer in self._closers:
            if (yield from cursor.sees(closer)):
                if before == "{":
                    write(before)
                return
        raise Malformed(f"expected {key_open} or {self._closers[0]}")

    def _read_key(self) -> Reading[tuple[str, Shape | None]]:
        """The key, and the value's shape if the markup states one."""
        cursor, syntax = self._cursor, self._syntax
        yield from cursor.expect(syntax.key.open)
        end = syntax.key.close[0]
        key = yield from read_declared_key(cursor, self._shape.odd_keys, end)
        key = key or (yield from cursor.read_run(run_without(f"{end}\n"))).strip()
        if not syntax.json_key_close:
            yield from cursor.expect(syntax.key.close)
            return key, None
        closer = yield from cursor.choose((syntax.key.close, *syntax.json_key_closes))
        if closer is None:
            raise Malformed(f"expected {syntax.key.close}")
        return key, ANY_STRING if closer == syntax.key.close else _ANY_JSON

    def _copy_value(self, shape: Shape, write: Write) -> Reading[None]:
        cursor, syntax = self._cursor, self._syntax
        if shape is _ANY_JSON or (not shape.has_strings and (yield from cursor.peek()) in "[{"):
            yield from LiteralReader(cursor, write).copy_value(shape)
            yield from cursor.expect(syntax.close)
            return
        if (yield from cursor.sees(syntax.padding)):
            cursor.position += len(syntax.padding)
        if (verbatim := syntax.verbatim) and (yield from cursor.sees(verbatim.open)):
            cursor.position += len(verbatim.open)
            text = TypedText(ANY_STRING if shape.has_strings else shape, write)
            yield from copy_raw(cursor, verbatim.close, [syntax.close], text.add)
            yield from cursor.expect(syntax.close)
        else:
            text = TypedText(shape, write)
            yield from self._copy_text(text.add)
        text.end()

    def _copy_text(self, write: Write) -> Reading[None]:
        cursor, syntax = self._cursor, self._syntax
        run = run_without(syntax.close[0] + syntax.key.open[0] + syntax.padding + syntax.after)
        # For each tag that the text has opened, whether it is spelled as the format's own are.
        nested: list[bool] = []
        latest, shows_a_call = "\n", False

        def add(piece: str) -> None:
            nonlocal latest
            latest = latest[-_REMEMBERED:] + piece
            write(piece)

        while True:
            yield from cursor.copy_run(run, add)
            length = 1
            if closer := (yield from self._closer()):
                if (yield from self._is_the_end(closer, nested)):
                    if dense(latest).endswith(self._calls_end):
                        # The model had ended its call, and a grammar made it go on.
                        raise Ambiguous(_UNCLEAR)
                    cursor.position += len(closer)
                    return
                length = len(closer)
            elif (yield from cursor.sees(self._call_opener)):
                shows_a_call = True
            elif not (nested or shows_a_call) and (yield from self._sees_missing_key(syntax.after)):
                self._has_lacked_a_closer = True
                return
            elif (yield from self._sees_missing_key("")) or (
                not syntax.after and (yield from self._sees_any_key())
            ):
                nested.append(True)
                length = len(syntax.key.open)
            # Elsewhere than at the start of a line or after another tag, it is only mentioned.
            elif latest.rstrip(" \t").endswith(("\n", ">")) and (yield from self._sees_open_tag()):
                is_own = self._tag not in syntax.key.open or (
                    yield from cursor.sees(syntax.key.open)
                )
                nested.append(is_own)
            add(cursor.take(cursor.position + length))

    def _closer(self) -> Reading[str]:
        for closer in (self._syntax.padding + self._syntax.close, self._syntax.close):
            if (yield from self._cursor.sees(closer)):
                return closer
        return ""

    def _is_the_end(self, closer: str, nested: list[bool]) -> Reading[bool]:
        keys = self._missing_keys() if nested else [self._syntax.key.open]
        is_end = yield from is_followed(self._cursor, len(closer), [*keys, *self._call_ends])
        if any(nested) if is_end else self._has_lacked_a_closer:
            raise Ambiguous(_UNCLEAR)
        del nested[-1:]
        return is_end

    def _missing_keys(self) -> list[str]:
        syntax = self._syntax
        closes = (syntax.key.close, *syntax.json_key_closes)
        return [syntax.key.open + key + close for close in closes for key in self._missing]

    def _sees_missing_key(self, before: str) -> Reading[bool]:
        if (yield from self._cursor.sees(before + self._syntax.key.open)):
            for key in self._missing_keys():
                if (yield from self._cursor.sees(before + key)):
                    return True
        return False

    def _sees_any_key(self) -> Reading[bool]:
        """Where keys have no line of their own, a whole one counts wherever it stands."""
        cursor, syntax = self._cursor, self._syntax
        if not (yield from cursor.sees(syntax.key.open)):
            return False
        while True:
            start = cursor.position + len(syntax.key.open)
            window = cursor.text[start : start + _LONGEST_TAG]
            rest = window.lstrip(NAME_CHARACTERS)
            if rest or len(window) == _LONGEST_TAG:
                return rest != window and rest.startswith(syntax.key.close[0])
            yield from cursor.wait()

    def _sees_open_tag(self) -> Reading[bool]:
        cursor = self._cursor
        if not (yield from cursor.sees(self._tag)):
            return False
        while True:
            start = cursor.position + len(self._tag)
            attributes, end, _ = cursor.text[start : start + _LONGEST_TAG].partition(">")
            if end or len(attributes) == _LONGEST_TAG:
                return attributes[:1] in ("", " ", "\n", "=") and not attributes.endswith("/")
            yield from cursor.wait()
