"""Running several asynchronous streams as one."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import TypeVar

T = TypeVar("T")


async def merge(streams: Sequence[AsyncGenerator[T, None]]) -> AsyncGenerator[T, None]:
    """Yield items as they come. One stream's failure, or closing this one, closes them all."""
    # Bounded, so that the streams go no faster than their consumer.
    arrivals: asyncio.Queue[tuple[T] | Exception | None] = asyncio.Queue(len(streams))

    async def forward(stream: AsyncGenerator[T, None]) -> None:
        try:
            async with aclosing(stream):
                async for item in stream:
                    await arrivals.put((item,))
        except Exception as error:
            await arrivals.put(error)
        else:
            await arrivals.put(None)

    tasks = [asyncio.create_task(forward(stream)) for stream in streams]
    try:
        for _ in tasks:
            while (arrival := await arrivals.get()) is not None:
                if isinstance(arrival, Exception):
                    raise arrival
                yield arrival[0]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
