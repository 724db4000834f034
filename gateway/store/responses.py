"""Responses by id and API key. Every call blocks, and one thread makes them all."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass

from gateway.errors import RequestError
from gateway.store.database import open_database
from gateway.store.settings import StoreSettings

_SECONDS_A_DAY = 86_400

_CHAIN = """
WITH RECURSIVE chain(depth, previous, items) AS (
    SELECT 0, previous, items FROM responses WHERE id = ?
    UNION ALL
    SELECT depth + 1, responses.previous, responses.items
    FROM chain JOIN responses ON responses.id = chain.previous
)
SELECT previous, items FROM chain ORDER BY depth DESC
"""
_EXTEND = """
INSERT INTO conversations VALUES (:conversation, :owner, :now, :bytes)
ON CONFLICT DO UPDATE SET extended_at = :now, bytes = bytes + :bytes
"""
_DROP_STALEST = """
DELETE FROM conversations
WHERE id = (SELECT id FROM conversations WHERE id != ? ORDER BY extended_at LIMIT 1)
"""


@dataclass(frozen=True)
class Record:
    id: str
    conversation: str
    previous: str | None
    items: bytes
    body: bytes


class ResponseStore:
    """Conversations expire and are evicted whole, so that none loses its beginning."""

    def __init__(self, settings: StoreSettings, clock: Callable[[], float] = time.time) -> None:
        self._settings = settings
        self._max_bytes = settings.max_mib * 2**20
        self._clock = clock
        self._database = open_database(settings.folder)

    def save(self, key: str, record: Record) -> None:
        size = len(record.items) + len(record.body)
        values = {**vars(record), "owner": _owner(key), "now": self._clock(), "bytes": size}
        with self._database as database:
            database.execute(_EXTEND, values)
            total = self._value("SELECT bytes FROM conversations WHERE id = ?", record.conversation)
            if total > self._max_bytes:
                raise RequestError(
                    f"The conversation is larger than the {self._settings.max_mib:g} MiB that "
                    "this server stores. Send store: false, or start a new one.",
                    param="store",
                    status=413,
                )
            database.execute(
                "INSERT INTO responses VALUES (:id, :conversation, :previous, :items, :body)",
                values,
            )
            self._make_room(sparing=record.conversation)

    def load(self, key: str, id: str) -> Record:
        row = self._database.execute(
            "SELECT responses.* FROM responses JOIN conversations "
            "ON conversations.id = conversation "
            "WHERE responses.id = ? AND owner = ? AND extended_at > ?",
            (id, _owner(key), self._expiry()),
        ).fetchone()
        if row is None:
            raise not_found(
                f"No response {id!r} is stored for this API key. It was made with store: false "
                "or another key, was deleted, or has been dropped: conversations are kept for "
                f"{self._settings.retention_days:g} days, within {self._settings.max_mib:g} MiB."
            )
        return Record(*row)

    def history(self, key: str, id: str) -> tuple[str, list[bytes]]:
        """The response's conversation, and the items of each turn up to it, oldest first."""
        conversation = self.load(key, id).conversation
        turns = self._database.execute(_CHAIN, (id,)).fetchall()
        if not turns or turns[0][0] is not None:
            raise not_found(
                f"The response {id!r} cannot be continued, because an earlier one in its "
                "conversation was deleted."
            )
        return conversation, [items for _, items in turns]

    def delete(self, key: str, id: str) -> None:
        record = self.load(key, id)
        with self._database as database:
            database.execute("DELETE FROM responses WHERE id = ?", (id,))
            database.execute(
                "UPDATE conversations SET bytes = bytes - ? WHERE id = ?",
                (len(record.items) + len(record.body), record.conversation),
            )
        self._empty_the_log()

    def sweep(self) -> None:
        with self._database as database:
            database.execute("DELETE FROM conversations WHERE extended_at <= ?", (self._expiry(),))
            self._make_room(sparing="")
        self._empty_the_log()

    def close(self) -> None:
        self._database.close()

    def _expiry(self) -> float:
        return self._clock() - self._settings.retention_days * _SECONDS_A_DAY

    def _make_room(self, sparing: str) -> None:
        while self._used_bytes() > self._max_bytes:
            if not self._database.execute(_DROP_STALEST, (sparing,)).rowcount:
                return

    def _used_bytes(self) -> int:
        pages = self._value("PRAGMA page_count") - self._value("PRAGMA freelist_count")
        return pages * self._value("PRAGMA page_size")

    def _value(self, query: str, *parameters: str) -> int:
        return int(self._database.execute(query, parameters).fetchone()[0])

    def _empty_the_log(self) -> None:
        """Deleted text would stay in the write-ahead log until that wraps around."""
        self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def not_found(message: str) -> RequestError:
    return RequestError(message, code="response_not_found", status=404)


def _owner(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
