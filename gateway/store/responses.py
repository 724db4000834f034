"""Responses by id and API key. Every call blocks, and one thread makes them all."""

import hashlib
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Literal

from gateway.errors import RequestError
from gateway.settings.store import StoreSettings
from gateway.store.database import open_database

_SECONDS_A_DAY = 86_400

_CHAIN = """
WITH RECURSIVE chain(previous, output, input) AS (
    SELECT previous, output, input FROM responses WHERE id = ?
    UNION ALL
    SELECT responses.previous, responses.output, responses.input
    FROM chain JOIN responses ON responses.id = chain.previous
)
SELECT * FROM chain
"""
_EXTEND = """
INSERT INTO conversations VALUES (:conversation, :owner, :now, :bytes)
ON CONFLICT (id) DO UPDATE SET extended_at = :now, bytes = bytes + :bytes
"""
_TOTAL = "SELECT bytes FROM conversations WHERE id = :conversation"
_INSERT = "INSERT INTO responses VALUES (:id, :conversation, :previous, :output, :input, :body)"
_SIZE = "length(input) + length(output) + length(body)"
_DROP_STALEST = """
DELETE FROM conversations
WHERE id = (SELECT id FROM conversations WHERE id != ? ORDER BY extended_at LIMIT 1)
"""


@dataclass(frozen=True)
class Record:
    id: str
    conversation: str
    previous: str | None
    input: bytes
    output: bytes
    body: bytes


class ResponseStore:
    """Conversations expire and are evicted whole, so that none loses its beginning."""

    def __init__(self, settings: StoreSettings, clock: Callable[[], float] = time.time) -> None:
        self._settings = settings
        self._max_bytes = settings.max_mib * 2**20
        self._clock = clock
        self._database = open_database(settings.folder)
        self._max_pages = self._max_bytes / self._pragma("page_size")

    def save(self, key: str, record: Record) -> None:
        size = len(record.input) + len(record.output) + len(record.body)
        values = {**vars(record), "owner": _owner(key), "now": self._clock(), "bytes": size}
        with self._database as database:
            database.execute(_EXTEND, values)
            if database.execute(_TOTAL, values).fetchone()[0] > self._max_bytes:
                raise RequestError(
                    f"The conversation is larger than the {self._settings.max_mib:g} MiB that "
                    "this server stores. Send store: false, or start a new one.",
                    param="store",
                    status=413,
                )
            database.execute(_INSERT, values)
            self._make_room(sparing=record.conversation)

    def read(self, key: str, id: str, part: Literal["output", "body"]) -> bytes:
        return bytes(self._select(key, id, part)[0])

    def history(self, key: str, id: str, max_bytes: int) -> tuple[str, list[bytes]]:
        """The response's conversation, and the input and output of each turn up to it."""
        (conversation,) = self._select(key, id, "conversation")
        backwards: list[bytes] = []
        size = 0
        with closing(self._database.execute(_CHAIN, (id,))) as turns:
            for previous, output, input in turns:
                backwards += (output, input)
                if (size := size + len(output) + len(input)) > max_bytes:
                    message = f"The conversation holds more than {max_bytes >> 20} MiB."
                    raise RequestError(message, status=413)
                if previous is None:
                    return conversation, backwards[::-1]
        raise not_found(
            f"The response {id!r} cannot be continued, because an earlier one in its "
            "conversation was deleted."
        )

    def delete(self, key: str, id: str) -> None:
        size_and_conversation = self._select(key, id, f"{_SIZE}, conversation")
        with self._database as database:
            database.execute("DELETE FROM responses WHERE id = ?", (id,))
            database.execute(
                "UPDATE conversations SET bytes = bytes - ? WHERE id = ?", size_and_conversation
            )
        self._empty_the_log()

    def sweep(self) -> None:
        with self._database as database:
            database.execute("DELETE FROM conversations WHERE extended_at <= ?", (self._expiry(),))
            self._make_room(sparing="")
        self._empty_the_log()

    def close(self) -> None:
        self._database.close()

    def _select(self, key: str, id: str, columns: str) -> tuple[Any, ...]:
        row: tuple[Any, ...] | None = self._database.execute(
            f"SELECT {columns} FROM responses JOIN conversations ON conversations.id = conversation"
            " WHERE responses.id = ? AND owner = ? AND extended_at > ?",
            (id, _owner(key), self._expiry()),
        ).fetchone()
        if row is None:
            raise not_found(
                f"No response {id!r} is stored for this API key. It was made with store: false "
                "or another key, was deleted, or has been dropped: conversations are kept for "
                f"{self._settings.retention_days:g} days, within {self._settings.max_mib:g} MiB."
            )
        return row

    def _expiry(self) -> float:
        return self._clock() - self._settings.retention_days * _SECONDS_A_DAY

    def _make_room(self, sparing: str) -> None:
        while self._pragma("page_count") - self._pragma("freelist_count") > self._max_pages:
            if not self._database.execute(_DROP_STALEST, (sparing,)).rowcount:
                return

    def _pragma(self, name: str) -> int:
        return int(self._database.execute(f"PRAGMA {name}").fetchone()[0])

    def _empty_the_log(self) -> None:
        """Deleted text would stay in the write-ahead log until that wraps around."""
        self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def not_found(message: str) -> RequestError:
    return RequestError(message, code="response_not_found", status=404)


def _owner(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
