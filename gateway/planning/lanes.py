"""Two lanes, so that requests whose schemas need a confined worker cannot hold up the others."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from grammars.confinement import WouldWait, without_waiting

T = TypeVar("T")

# Each thread waits for one worker, so this bounds the workers and their memory too.
_SLOW_LANE = ThreadPoolExecutor(8, "slow-lane")


async def at_once(work: Callable[[], T]) -> T:
    """On the event loop, or else once more from its start in the slow lane."""
    try:
        return _hurried(work)
    except WouldWait:
        return await asyncio.get_running_loop().run_in_executor(_SLOW_LANE, work)


async def in_thread(work: Callable[[], T]) -> T:
    """In one of the usual threads, or else once more from its start in the slow lane."""
    try:
        return await asyncio.to_thread(_hurried, work)
    except WouldWait:
        return await asyncio.get_running_loop().run_in_executor(_SLOW_LANE, work)


def _hurried(work: Callable[[], T]) -> T:
    with without_waiting():
        return work()
