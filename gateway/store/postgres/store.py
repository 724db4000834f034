"""A pool of connections, each made when it is needed, so that a restart needs no recovery."""

import asyncio
import math
from typing import Any, Self
from urllib.parse import urlsplit

import asyncpg

from gateway.store.failures import Cause, StoreFailure
from gateway.store.postgres import queries
from gateway.store.postgres.schema import LaterSchema, prepare
from gateway.store.protocol import Link, Lookup, Part, Record, Store

_CONNECTIONS = 8
_CONNECT_SECONDS = 5
# For work that no request waits for. A request gives up sooner.
_STATEMENT_SECONDS = 300
_FAULTS = (
    OSError,
    LaterSchema,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)
_CAUSES = {
    Cause.FULL: (asyncpg.DiskFullError,),
    Cause.DISK: (asyncpg.PostgresIOError,),
    Cause.CORRUPT: (asyncpg.DataCorruptedError, asyncpg.IndexCorruptedError),
    Cause.BUSY: (
        asyncpg.LockNotAvailableError,
        asyncpg.QueryCanceledError,
        asyncpg.TooManyConnectionsError,
        asyncpg.TransactionRollbackError,
    ),
    Cause.UNREACHABLE: (
        OSError,
        asyncpg.PostgresConnectionError,
        asyncpg.OperatorInterventionError,
        asyncpg.InterfaceError,
        asyncpg.InternalClientError,
    ),
}


class PostgresStore(Store):
    def __init__(self, pool: "asyncpg.Pool[asyncpg.Record]", url: str, max_bytes: int) -> None:
        self._pool = pool
        self._max_bytes = max_bytes
        # A password can be before the host or in the query.
        parts = urlsplit(url)
        self._address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @classmethod
    async def open(cls, url: str, max_bytes: int) -> Self:
        pool = await asyncpg.create_pool(
            url,
            min_size=0,
            max_size=_CONNECTIONS,
            init=prepare,
            reset=_leave_as_it_is,
            timeout=_CONNECT_SECONDS,
            command_timeout=_STATEMENT_SECONDS,
        )
        return cls(pool, url, max_bytes)

    async def save(self, owner: bytes, record: Record, now: float) -> bool:
        values = (*vars(record).values(), owner, now, record.size, self._max_bytes)
        if not await self._fetch(queries.SAVE, *values):
            return False
        # No more than it has added, or a small save would wait for the room of a large one.
        await self._evict(record.size, sparing=record.conversation)
        return True

    async def read(self, lookup: Lookup, part: Part) -> bytes | None:
        rows = await self._fetch(f"SELECT {part} {queries.FOUND}", *lookup)
        return rows[0][0] if rows else None

    async def chain(self, lookup: Lookup, max_bytes: int) -> list[Link]:
        return [Link(*row) for row in await self._fetch(queries.CHAIN, *lookup, max_bytes)]

    async def delete(self, lookup: Lookup) -> bool:
        return bool(await self._fetch(queries.DELETE, *lookup))

    async def sweep(self, expiry: float) -> None:
        while await self._fetch(queries.EXPIRE, expiry):
            pass
        await self._evict(math.inf, sparing="")
        await self._fetch(queries.FORGET_OWNERS)

    async def close(self) -> None:
        # Closing gracefully would wait for a server that may not answer.
        self._pool.terminate()

    async def _evict(self, most: float, sparing: str) -> None:
        while most > 0 and (rows := await self._fetch(queries.EVICT, self._max_bytes, sparing)):
            most -= rows[0]["bytes"]

    async def _fetch(self, query: str, *values: object) -> list[Any]:
        try:
            async with self._pool.acquire() as connection:
                try:
                    return await connection.fetch(query, *values)
                except (asyncio.CancelledError, TimeoutError):
                    # The pool would wait for the server to confirm that it has stopped.
                    connection.terminate()
                    raise
        # asyncpg's message would quote the part that it cannot read, which may be the password.
        except ValueError:
            detail = f"{self._address}: the URL, or a PG variable, has an option that is not valid"
            raise StoreFailure(Cause.OTHER, detail) from None
        except _FAULTS as error:
            cause = next((c for c in _CAUSES if isinstance(error, _CAUSES[c])), Cause.OTHER)
            # Later lines may quote a row.
            words = str(error).partition("\n")[0] or type(error).__name__
            raise StoreFailure(cause, f"{self._address}: {words}") from error


async def _leave_as_it_is(connection: object) -> None:
    """No statement leaves state in the session, so resetting it would waste a round trip."""
