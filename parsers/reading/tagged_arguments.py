"""Reading arguments that stand between tags, and writing them as JSON as they arrive."""

from parsers.description import TaggedArguments, words
from parsers.json_spelling import escaped
from parsers.reading.cursor import Cursor, EndOfText, Malformed, Reading, Write
from parsers.reading.literal_arguments import LiteralReader, read_declared_key
from parsers.reading.raw_text import TypedText, copy_raw, run_without
from parsers.shapes import ANY_STRING, ANYTHING, Shape


def copy_open_tagged(
    cursor: Cursor, syntax: TaggedArguments, call_close: str, shape: Shape, write: Write
) -> Reading[None]:
    """Consume arguments up to the call's closer, and write all but their last brace."""
    key_open, closers = words(syntax.key.open)[0], words(call_close)
    before = "{"
    while True:
        try:
            yield from cursor.peek()
        except EndOfText:
            if cursor.cut or before == "{":
                raise
            return
        if not (yield from cursor.sees(key_open)):
            break
        key, marked = yield from _read_key(cursor, syntax, shape)
        write(f'{before}"{escaped(key)}": ')
        before = ", "
        followers = (key_open, *closers)
        yield from _copy_value(cursor, syntax, followers, marked or shape.member(key), write)
    for closer in closers:
        if (yield from cursor.sees(closer)):
            if before == "{":
                write(before)
            return
    raise Malformed(f"expected {key_open} or {closers[0]}")


def _read_key(
    cursor: Cursor, syntax: TaggedArguments, shape: Shape
) -> Reading[tuple[str, Shape | None]]:
    """The key, and the value's shape if the markup states one."""
    yield from cursor.expect(syntax.key.open)
    end = syntax.key.close[0]
    key = yield from read_declared_key(cursor, shape.odd_keys, end)
    key = key or (yield from cursor.read_run(run_without(f"{end}\n"))).strip()
    if not syntax.json_key_close:
        yield from cursor.expect(syntax.key.close)
        return key, None
    closer = yield from cursor.choose((syntax.key.close, syntax.json_key_close))
    if closer is None:
        raise Malformed(f"expected {syntax.key.close}")
    return key, ANY_STRING if closer == syntax.key.close else _ANY_JSON


# Stands for a value that the markup says is JSON.
_ANY_JSON = Shape("#", ANYTHING.options)


def _copy_value(
    cursor: Cursor, syntax: TaggedArguments, followers: tuple[str, ...], shape: Shape, write: Write
) -> Reading[None]:
    if shape is _ANY_JSON or (not shape.has_strings and (yield from cursor.peek()) in "[{"):
        yield from LiteralReader(cursor, write).copy_value(shape)
        yield from cursor.expect(syntax.close)
        return
    if (yield from cursor.sees(syntax.padding)):
        cursor.position += len(syntax.padding)
    text = TypedText(shape, write)
    yield from copy_raw(cursor, syntax.close, followers, text.add, syntax.padding)
    text.end()
