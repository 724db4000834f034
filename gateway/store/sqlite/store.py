"""The file behind threads of its own, so that the disk never holds up a stream."""

import asyncio
import errno
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from gateway.errors import StartupError
from gateway.store.failures import Cause, StoreFailure
from gateway.store.protocol import Link, Lookup, Part, Record, Store
from gateway.store.sqlite import queries
from gateway.store.sqlite.database import FILE_NAME, open_database, pragma
from gateway.store.sqlite.reserve import Reserve

_SECONDS_BETWEEN_SCRUBS = 1
_CAUSES = {
    sqlite3.SQLITE_FULL: Cause.FULL,
    sqlite3.SQLITE_IOERR: Cause.DISK,
    sqlite3.SQLITE_CORRUPT: Cause.CORRUPT,
    sqlite3.SQLITE_NOTADB: Cause.CORRUPT,
    sqlite3.SQLITE_BUSY: Cause.BUSY,
}

T = TypeVar("T")


class SqliteStore(Store):
    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._path = folder / FILE_NAME
        try:
            self._reserve = Reserve(folder)
            self._writer = self._connect()
            self._reader = self._connect()
        except (OSError, sqlite3.Error) as error:
            raise StartupError(
                f"Responses cannot be stored in {self._path}: {error}. Pass --store-dir with "
                "another folder, or --no-store."
            ) from error
        self._max_pages = max_bytes / pragma(self._writer, "page_size")
        # Apart, so that reading goes on while a write waits for its lock.
        self._writing = ThreadPoolExecutor(1, "store-writer")
        self._reading = ThreadPoolExecutor(1, "store-reader")
        self._scrubbing: asyncio.Task[None] | None = None

    async def save(self, owner: bytes, record: Record, now: float) -> bool:
        def job() -> bool:
            self._reserve.cover(record.size)
            return queries.save(self._writer, owner, record, now, self._max_pages)

        return await self._run(self._writing, job)

    async def read(self, lookup: Lookup, part: Part) -> bytes | None:
        return await self._run(self._reading, lambda: queries.read(self._reader, lookup, part))

    async def chain(self, lookup: Lookup, max_bytes: int) -> list[Link]:
        job = partial(queries.chain, self._reader, lookup, max_bytes)
        return await self._run(self._reading, job)

    async def delete(self, lookup: Lookup) -> bool:
        if found := await self._remove(partial(queries.delete, lookup=lookup)):
            await self._scrub()
        return found

    async def sweep(self, expiry: float) -> None:
        # One at a time, so that saves get their turns in between.
        drop_one = partial(queries.drop_one, expiry=expiry, max_pages=self._max_pages)
        while await self._remove(drop_one):
            pass
        await self._scrub()

    async def close(self) -> None:
        if self._scrubbing:
            self._scrubbing.cancel()
        for thread, database in ((self._reading, self._reader), (self._writing, self._writer)):
            await self._run(thread, database.close)
            thread.shutdown()

    def _connect(self) -> sqlite3.Connection:
        try:
            return open_database(self._path)
        except sqlite3.OperationalError:
            # Opening writes too, and on a full disk it must succeed for anything to be deleted.
            self._reserve.release()
            return open_database(self._path)

    async def _remove(self, query: Callable[[sqlite3.Connection], bool]) -> bool:
        """Run a query that deletes, and get around a full disk or damage elsewhere in the file."""

        def make_room() -> None:
            self._reserve.release()
            queries.empty_the_log(self._writer)

        def stop_shrinking() -> None:
            # Shrinking the file moves its last pages, which may be the damaged ones.
            self._writer.execute("PRAGMA auto_vacuum = INCREMENTAL")

        def job() -> bool:
            # A damaged page number, far beyond the file's end, is also reported as a full disk.
            for remedy, causes in (
                (make_room, (Cause.FULL, Cause.DISK)),
                (stop_shrinking, (Cause.FULL, Cause.CORRUPT)),
            ):
                try:
                    return query(self._writer)
                except sqlite3.Error as error:
                    if _cause(error) is Cause.BUSY:
                        raise
                    if _cause(error) in causes:
                        remedy()
            return query(self._writer)

        return await self._run(self._writing, job)

    async def _scrub(self) -> None:
        """Deleted text stays in the files until the log is emptied, which a backup puts off."""
        if not await self._try_to_scrub() and (not self._scrubbing or self._scrubbing.done()):
            self._scrubbing = asyncio.create_task(self._keep_scrubbing())

    async def _keep_scrubbing(self) -> None:
        while not await self._try_to_scrub():  # noqa: ASYNC110
            await asyncio.sleep(_SECONDS_BETWEEN_SCRUBS)

    async def _try_to_scrub(self) -> bool:
        is_done = False
        with suppress(StoreFailure):
            if is_done := await self._remove(queries.empty_the_log):
                await self._run(self._writing, lambda: self._reserve.cover(0))
        return is_done

    async def _run(self, thread: ThreadPoolExecutor, job: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(thread, job)
        except (OSError, sqlite3.Error) as error:
            raise StoreFailure(_cause(error), f"{self._path}: {error}") from error


def _cause(error: OSError | sqlite3.Error) -> Cause:
    if isinstance(error, OSError):
        return Cause.FULL if error.errno == errno.ENOSPC else Cause.DISK
    # The low byte is the primary result code.
    return _CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, Cause.OTHER)
