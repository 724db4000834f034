"""Small pieces of any reply."""

import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing

import orjson

from gateway.api.fields import Json
from gateway.steps import Step, Usage

Steps = AsyncIterator[Step | Usage]


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


def server_event(data: Json) -> bytes:
    return b"data: %b\n\n" % orjson.dumps(data)


def named_event(data: Json) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (data["type"].encode(), orjson.dumps(data))


async def written(
    steps: AsyncGenerator[Step | Usage, None], write: Callable[[Steps], AsyncGenerator[bytes, None]]
) -> AsyncGenerator[bytes, None]:
    """What `write` makes of the steps. Closing this closes them, which frees the engine."""
    async with aclosing(steps), aclosing(write(steps)) as pieces:
        async for piece in pieces:
            yield piece
