"""Recognising a known format from the way a chat template spells a call."""

import json

from parsers.description import Format
from parsers.events import Call, fold
from parsers.formats import FORMATS
from parsers.reader import Reader


def detect_format(with_call: str, with_text: str, call: Call) -> Format | None:
    """Find the format that reads `call` back from a rendered conversation.

    The two renderings differ only in the assistant's turn. Comparing them cuts that turn out
    without assuming anything of the template's generation prompt.
    """
    start = _shared_length(with_call, with_text)
    tail = _shared_length(with_call[start:][::-1], with_text[start:][::-1])
    turn = with_call[start : len(with_call) - tail]
    for format in FORMATS.values():
        reader = Reader(format, [call.name])
        answer = fold(reader.feed(turn) + reader.end(cut=False))
        if [json.loads(read.arguments) for read in answer.calls] == [json.loads(call.arguments)]:
            return format
    return None


def _shared_length(one: str, other: str) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
