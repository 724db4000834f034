"""Finding the end of a call that cannot be read, so that the section's other calls still count."""

import re
from collections.abc import Sequence

from parsers.description import Spelling, tags, words
from parsers.reading.cursor import Cursor, Malformed, Reading
from parsers.reading.raw_text import is_followed, run_without

_NAME_RUN = re.compile(r"[\s\w./-]*")
_CALL_START = re.compile(r"[\w{]")
_OPENING, _CLOSING, _QUOTES = "([{", ")]}", "\"'"


def pass_call(cursor: Cursor, spelling: Spelling) -> Reading[None]:
    """From the start of a call, go to that of the next. Raises if there is none."""
    # Searching no further keeps the work linear, and lets the text after the section stream.
    limits = tags(spelling.section.close) + (() if spelling.only_at_start else (spelling.opener,))
    if closer := "".join(tags(spelling.call.close)[-1:]):
        yield from cursor.expect(spelling.call.open)
        yield from _pass_marker(cursor, closer, limits)
        follower = words(spelling.call.open)[0]
    else:
        yield from _pass_brackets(cursor, limits)
        follower = spelling.separator.strip()
    if not (yield from is_followed(cursor, 0, [follower])):
        raise Malformed("no further call")
    yield from cursor.expect(spelling.separator)
    if not follower and not _CALL_START.match((yield from cursor.peek())):
        raise Malformed("no further call")


def _stay_before(cursor: Cursor, limits: Sequence[str]) -> Reading[None]:
    for limit in limits:
        if (yield from cursor.sees(limit)):
            raise Malformed("no further call")


def _pass_marker(cursor: Cursor, marker: str, limits: Sequence[str]) -> Reading[None]:
    run = run_without("".join(each[0] for each in (marker, *limits)))
    while True:
        yield from cursor.read_run(run)
        if (yield from cursor.accept(marker)):
            return
        yield from _stay_before(cursor, limits)
        cursor.position += 1


def _pass_brackets(cursor: Cursor, limits: Sequence[str]) -> Reading[None]:
    yield from cursor.read_run(_NAME_RUN)
    depth, quote, is_escaped = 0, "", False
    while True:
        yield from _stay_before(cursor, limits)
        character = yield from cursor.next_character()
        if not depth and character not in _OPENING:
            raise Malformed("no call")
        cursor.position += 1
        if quote:
            quote = "" if character == quote and not is_escaped else quote
            is_escaped = character == "\\" and not is_escaped
        elif character in _QUOTES:
            quote = character
        elif not (depth := depth + (character in _OPENING) - (character in _CLOSING)):
            return
