"""Where a message has an image, its text has a mark, which no client can know.

So all that rewrites messages need know only text. The template gets each mark as a part.
"""

import re
import secrets
from collections.abc import Iterable
from itertools import groupby

from gateway.prompt.wording import IMAGE_FOLLOWS
from parsers.json_spelling import Json

_SECRET = secrets.token_hex(16)
# The line breaks are those that stood between the parts.
_MARK = re.compile(rf"\n?{_SECRET}(\d+);\n?")


def mark_of(index: int) -> str:
    return f"{_SECRET}{index};"


def has_mark(message: Json) -> bool:
    return _SECRET in (message["content"] or "")


def count_marks(text: str) -> int:
    return text.count(_SECRET)


def marked_in(messages: Iterable[Json]) -> list[int]:
    return [int(index) for message in messages for index in _MARK.findall(message["content"] or "")]


def parts_of(text: str) -> list[Json]:
    first, *others = _MARK.split(text)[::2]
    parts = [{"type": "text", "text": first}] if first or not others else []
    for other in others:
        parts += [{"type": "image"}, *([{"type": "text", "text": other}] if other else [])]
    return parts


def with_images_after_results(messages: list[Json]) -> list[Json]:
    """For a template that shows no image in a result: they follow in a turn of the user's."""
    rewritten: list[Json] = []
    for are_results, group in groupby(messages, lambda message: message["role"] == "tool"):
        run = list(group)
        if are_results and (indices := marked_in(run)):
            run = [
                m | {"content": _MARK.sub(f"\n{IMAGE_FOLLOWS}\n", m["content"]).strip()}
                for m in run
            ]
            run.append({"role": "user", "content": "".join(map(mark_of, indices))})
        rewritten += run
    return rewritten
