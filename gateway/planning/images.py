"""Putting a request's images in the place of their notes, as far as the model can take them.

The newest come first. One that cannot be used stays a note, so that no history is ever refused.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from gateway.images.decoding import checked_picture
from gateway.images.picture import Picture, Unusable
from gateway.images.sources import Sources
from gateway.planning.lanes import in_thread
from gateway.prompt import wording
from gateway.prompt.attachments import ATTACHMENTS
from gateway.prompt.image_marks import mark_of
from gateway.request import Message, Request, StandIn

# For all of a request's images.
MAX_PIXELS = 200_000_000
MAX_BYTES = 64 * 2**20
MAX_SECONDS = 30

_NOTE = wording.left_out("image")


async def with_images(request: Request, sources: Sources, most: int) -> Request:
    if not any(part.url for message in request.messages for part in message.stand_ins):
        return request
    album = _Album(sources, most, request.sampling.get("cache_salt", ""))
    newest_first = [await _shown(message, album.add) for message in reversed(request.messages)]
    before, after = (
        {part.type for message in messages for part in message.stand_ins}
        for messages in (request.messages, newest_first)
    )
    ignored = tuple(name for name in request.ignored if name not in before - after)
    messages, images = tuple(reversed(newest_first)), tuple(album.pictures)
    return replace(request, messages=messages, images=images, ignored=ignored)


async def _shown(message: Message, add: Callable[[str], Awaitable[int]]) -> Message:
    images = [part for part in message.stand_ins if ATTACHMENTS.get(part.type) == "image"]
    if not images or message.role not in ("user", "tool"):
        return message
    text, *afters = message.content.split(_NOTE, len(images))
    rest, left = "", list(message.stand_ins)
    for part, after in reversed(list(zip(images, afters, strict=True))):
        try:
            rest = mark_of(await add(part.url)) + after + rest
            left.remove(part)
        except Unusable as error:
            rest = _NOTE + after + rest
            left[left.index(part)] = StandIn(part.type, part.field, problem=str(error))
    return replace(message, content=text + rest, stand_ins=tuple(left))


class _Album:
    def __init__(self, sources: Sources, most: int, salt: str) -> None:
        self.pictures: list[Picture] = []
        self._sources, self._most, self._salt = sources, most, salt
        self._bytes = self._pixels = 0
        self._clock = asyncio.get_running_loop().time
        self._deadline = self._clock() + MAX_SECONDS

    async def add(self, url: str) -> int:
        """Its place among the pictures. What was spent on one counts even if it is not used."""
        if len(self.pictures) == self._most:
            raise Unusable(f"is beyond the {self._most} that this server takes in one request")
        self._check_limits()
        data = await self._sources.read(url)
        self._bytes += len(data)
        picture = await in_thread(partial(checked_picture, data, self._salt))
        self._pixels += picture.pixels
        self._check_limits()
        self.pictures.append(picture)
        return len(self.pictures) - 1

    def _check_limits(self) -> None:
        if self._pixels > MAX_PIXELS or self._bytes > MAX_BYTES or self._clock() > self._deadline:
            limits = f"{MAX_PIXELS:,} pixels, {MAX_BYTES >> 20} MiB or {MAX_SECONDS} s"
            raise Unusable(f"is beyond the {limits} that a request's images may take together")
