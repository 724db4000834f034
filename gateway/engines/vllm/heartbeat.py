"""Noticing an engine that is alive, but takes no more steps."""

import asyncio
import logging
from contextlib import suppress

import psutil
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.exceptions import EngineDeadError

from gateway.engines.processes import engine_processes

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_BEATS = 1


async def watch(llm: AsyncLLM, seconds: float) -> None:
    """Returns once the engine is dead, if need be by our hand."""
    processes = engine_processes()
    try:
        with suppress(EngineDeadError):
            while True:
                # The engine answers any question between two steps, and this one has no effect.
                await asyncio.wait_for(llm.is_sleeping(), seconds)
                await asyncio.sleep(_SECONDS_BETWEEN_BEATS)
    except TimeoutError:
        logger.error("The engine has not finished a step in %g seconds (--engine-timeout)", seconds)
        # vLLM then fails the requests in flight, as it does after any death.
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
