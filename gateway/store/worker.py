"""The store on a thread of its own, so that the disk never holds up a stream."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from gateway.settings.store import StoreSettings
from gateway.store.responses import ResponseStore, not_found

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_SWEEPS = 3600

T = TypeVar("T")


class StoreWorker:
    def __init__(self, settings: StoreSettings | None) -> None:
        self.enabled = settings is not None
        self._store = ResponseStore(settings) if settings else None
        self._thread = ThreadPoolExecutor(1, "store")

    async def run(self, job: Callable[[ResponseStore], T]) -> T:
        if self._store is None:
            raise not_found("No response is stored, because the server runs with --no-store.")
        return await asyncio.get_running_loop().run_in_executor(self._thread, job, self._store)

    @asynccontextmanager
    async def lifespan(self, app: object) -> AsyncIterator[None]:
        if not self.enabled:
            yield
            return
        sweeping = asyncio.create_task(self._keep_sweeping())
        try:
            yield
        finally:
            sweeping.cancel()
            await self.run(ResponseStore.close)
            self._thread.shutdown()

    async def _keep_sweeping(self) -> None:
        while True:
            try:
                await self.run(ResponseStore.sweep)
            except sqlite3.Error:
                logger.exception("Expired responses could not be deleted")
            await asyncio.sleep(_SECONDS_BETWEEN_SWEEPS)
