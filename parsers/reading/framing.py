"""Reading the header that says whom a message of the turn is for."""

import re
from collections.abc import Sequence

from parsers.description import LONGEST_ADDRESS, Wrapper
from parsers.reading.cursor import Cursor, EndOfText, Malformed, Reading

_IN_NAMES = re.compile(r"[\w./:-]")


def skip_address(
    cursor: Cursor, address: Wrapper, openers: Sequence[str], *, amid_text: bool
) -> Reading[bool]:
    """Consume an address, or else nothing. One that has no closer ends where a call opens.

    `amid_text`, a word that the token limit cut is text, and not the start of an address.
    """
    cursor.mark()
    try:
        yield from cursor.expect(address.open)
        for _ in range(LONGEST_ADDRESS):
            if not _IN_NAMES.match((yield from cursor.next_character())):
                break
            cursor.position += 1
        for ending in [address.close] if address.close else openers:
            if (yield from cursor.sees(ending)):
                cursor.position += len(address.close)
                return True
    except Malformed:
        pass
    except EndOfText:
        if cursor.cut and not amid_text:
            cursor.position = len(cursor.text)
            return True
    cursor.rewind()
    return False
