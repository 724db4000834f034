"""Reading JSON that a client wrote: a body, or the arguments of a past call within it."""

import re
from collections.abc import Sequence

# A value can take three bytes of text and a hundred once it is parsed.
MAX_VALUES = 250_000

_HIGH, _LOW = rb"[dD][89abAB][0-9a-fA-F]{2}", rb"[dD][c-fC-F][0-9a-fA-F]{2}"
_HALF_CHARACTER = re.compile(rb"\\u(?:%b(?!\\u%b)|(?<!\\u%b\\u)%b)" % (_HIGH, _LOW, _HIGH, _LOW))
# UTF-8 never has this byte.
_BACKSLASH = b"\xff"


def has_too_many_values(documents: Sequence[bytes]) -> bool:
    """Judged without parsing: outside strings, a comma or an opening bracket leads each value."""
    if sum(map(len, documents)) <= MAX_VALUES or sum(map(_marks, documents)) <= MAX_VALUES:
        return False
    count = 0
    for document in documents:
        unescaped = document.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        # At most, each value is a string under a key.
        if unescaped.count(b'"') > 4 * MAX_VALUES:
            return True
        if (count := count + _marks(b"".join(unescaped.split(b'"')[::2]))) > MAX_VALUES:
            return True
    return False


def with_whole_characters(document: bytes) -> bytes:
    """JavaScript cuts strings between the halves of an emoji. Each such half becomes U+FFFD."""
    if _BACKSLASH in document:
        return document
    escapes_only = document.replace(b"\\\\", _BACKSLASH * 2)
    return _HALF_CHARACTER.sub(b"\xef\xbf\xbd", escapes_only, MAX_VALUES).replace(_BACKSLASH, b"\\")


def _marks(text: bytes) -> int:
    return sum(map(text.count, (b",", b"[", b"{")))
