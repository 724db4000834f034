"""Responses by id and API key, in whichever store, with errors as clients should see them."""

import asyncio
import hashlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from gateway.errors import RequestError
from gateway.settings.store import StoreSettings
from gateway.store.failures import Cause, StoreFailure
from gateway.store.opening import open_store
from gateway.store.protocol import Lookup, Part, Record, Store

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 30
_SECONDS_A_DAY = 86_400
_SECONDS_BETWEEN_SWEEPS = 3600

T = TypeVar("T")


class StoredResponses:
    def __init__(
        self, settings: StoreSettings | None, clock: Callable[[], float] = time.time
    ) -> None:
        self.enabled = settings is not None
        if settings:
            self._settings = settings
        self._clock = clock
        self._store: Store

    @asynccontextmanager
    async def lifespan(self, app: object) -> AsyncIterator[None]:
        if not self.enabled:
            yield
            return
        self._store = await open_store(self._settings)
        sweeping = asyncio.create_task(self._keep_sweeping())
        try:
            yield
        finally:
            sweeping.cancel()
            await asyncio.wait([sweeping])
            await self._store.close()

    async def save(self, key: str, record: Record) -> None:
        if not await _attended(self._store.save(_owner(key), record, self._clock())):
            raise RequestError(
                "The conversation is larger than this API key's share of the "
                f"{self._settings.max_mib:g} MiB that this server stores. Send store: false, or "
                "start a new one.",
                param="store",
                status=413,
            )

    async def read(self, key: str, id: str, part: Part) -> bytes:
        lookup = self._lookup(key, id)
        if (found := await _attended(self._store.read(lookup, part))) is None:
            raise self._missing(id)
        return found

    async def history(self, key: str, id: str, max_bytes: int) -> tuple[str, list[bytes]]:
        """The response's conversation, and the input and output of each turn up to it."""
        lookup = self._lookup(key, id)
        if not (chain := await _attended(self._store.chain(lookup, max_bytes))):
            raise self._missing(id)
        turns = [items for link in reversed(chain) for items in (link.input, link.output)]
        if sum(map(len, turns)) > max_bytes:
            message = f"The conversation holds more than {max_bytes >> 20} MiB."
            raise RequestError(message, status=413)
        if chain[-1].previous is not None:
            raise not_found(
                f"The response {id!r} cannot be continued, because an earlier one in its "
                "conversation was deleted."
            )
        return chain[0].conversation, turns

    async def delete(self, key: str, id: str) -> None:
        lookup = self._lookup(key, id)
        if not await _attended(self._store.delete(lookup)):
            raise self._missing(id)

    async def sweep(self) -> None:
        await self._store.sweep(self._expiry())

    async def _keep_sweeping(self) -> None:
        while True:
            try:
                await self.sweep()
            except StoreFailure as failure:
                logger.error("Expired responses could not be deleted from %s", failure.detail)
            await asyncio.sleep(_SECONDS_BETWEEN_SWEEPS)

    def _lookup(self, key: str, id: str) -> Lookup:
        if not self.enabled:
            raise not_found("No response is stored, because the server runs with --no-store.")
        # All our ids are, and PostgreSQL fails on a NUL, or a letter that its encoding lacks.
        if not (id.isascii() and id.isprintable()):
            raise self._missing(id)
        return Lookup(id, _owner(key), self._expiry())

    def _expiry(self) -> float:
        return self._clock() - self._settings.retention_days * _SECONDS_A_DAY

    def _missing(self, id: str) -> RequestError:
        return not_found(
            f"No response {id!r} is stored for this API key. It was made with store: false "
            "or another key, was deleted, or has been dropped: conversations are kept for "
            f"{self._settings.retention_days:g} days, within {self._settings.max_mib:g} MiB."
        )


def not_found(message: str) -> RequestError:
    return RequestError(message, code="response_not_found", status=404)


async def _attended(work: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await work
    except TimeoutError as error:
        logger.error("The store did not answer within %g seconds", PATIENCE_SECONDS)
        raise StoreFailure(Cause.BUSY) from error
    except StoreFailure as failure:
        logger.error("The store failed in %s", failure.detail)
        raise


def _owner(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
