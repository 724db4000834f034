"""What is asked of the file. Each function blocks, and is at most one transaction."""

from sqlite3 import Connection

from gateway.store.protocol import Link, Lookup, Part, Record
from gateway.store.sqlite.database import LOCK_SECONDS, pragma

_SIZE = "length(input) + length(output) + length(body)"
_FOUND = """
FROM responses JOIN conversations ON conversations.id = conversation
WHERE responses.id = ? AND owner = ? AND extended_at > ?
"""
_CHAIN = f"""
WITH RECURSIVE chain(conversation, previous, input, output, size) AS (
    SELECT conversation, previous, input, output, length(input) + length(output) {_FOUND}
    UNION ALL
    SELECT r.conversation, r.previous, r.input, r.output, size + length(r.input) + length(r.output)
    FROM chain JOIN responses r ON r.id = chain.previous WHERE size <= ?
)
SELECT conversation, previous, input, output FROM chain
"""
_EXTEND = """
INSERT INTO conversations VALUES (:conversation, :owner, :now, :size)
ON CONFLICT (id) DO UPDATE SET extended_at = :now, bytes = bytes + :size
"""
_INSERT = "INSERT INTO responses VALUES (:id, :conversation, :previous, :output, :input, :body)"
_EVICT = """
DELETE FROM conversations WHERE id = (
    SELECT id FROM conversations
    WHERE owner = (SELECT owner FROM owners ORDER BY bytes DESC LIMIT 1) AND id != ?
    ORDER BY extended_at LIMIT 1
)
"""
_EXPIRE = """
DELETE FROM conversations WHERE id = (SELECT id FROM conversations WHERE extended_at <= ? LIMIT 1)
"""


def save(database: Connection, owner: bytes, record: Record, now: float, max_pages: float) -> bool:
    values = {**vars(record), "owner": owner, "now": now, "size": record.size}
    with database:
        database.execute("BEGIN IMMEDIATE")
        database.execute(_EXTEND, values)
        database.execute(_INSERT, values)
        while _used_pages(database) > max_pages:
            if not database.execute(_EVICT, (record.conversation,)).rowcount:
                database.rollback()
                return False
    return True


def read(database: Connection, lookup: Lookup, part: Part) -> bytes | None:
    row = database.execute(f"SELECT {part} {_FOUND}", lookup).fetchone()
    return row[0] if row else None


def chain(database: Connection, lookup: Lookup, max_bytes: int) -> list[Link]:
    return [Link(*row) for row in database.execute(_CHAIN, (*lookup, max_bytes))]


def delete(database: Connection, lookup: Lookup) -> bool:
    with database:
        database.execute("BEGIN IMMEDIATE")
        if row := database.execute(f"SELECT {_SIZE}, conversation {_FOUND}", lookup).fetchone():
            database.execute("DELETE FROM responses WHERE id = ?", (lookup.id,))
            database.execute("UPDATE conversations SET bytes = bytes - ? WHERE id = ?", row)
    return row is not None


def drop_one(database: Connection, expiry: float, max_pages: float) -> bool:
    """Drop a conversation that has expired or has no room, if there is one."""
    if database.execute(_EXPIRE, (expiry,)).rowcount:
        return True
    return _used_pages(database) > max_pages and database.execute(_EVICT, ("",)).rowcount > 0


def empty_the_log(database: Connection) -> bool:
    """False if a reader is in the way. Waiting for it would keep out every writer meanwhile."""
    pragma(database, "busy_timeout = 0")
    try:
        return not pragma(database, "wal_checkpoint(TRUNCATE)")
    finally:
        pragma(database, f"busy_timeout = {LOCK_SECONDS * 1000}")


def _used_pages(database: Connection) -> int:
    return pragma(database, "page_count") - pragma(database, "freelist_count")
