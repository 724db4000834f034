"""The SQLite file: its permissions, its settings and its schema."""

import sqlite3
from pathlib import Path

FILE_NAME = "responses.sqlite3"
SCHEMA_VERSION = 2
# How long to wait for another process, which may be deleting a great deal.
LOCK_SECONDS = 25

# With these, a commit outlives the process without waiting for the disk, and what is deleted
# is overwritten.
_SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
PRAGMA foreign_keys = ON;
"""

# It adds whatever the file lacks: everything, or what came after version 1.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS conversations (
    id TEXT PRIMARY KEY,
    owner BLOB NOT NULL,
    extended_at REAL NOT NULL,
    bytes INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS conversations_by_age ON conversations (extended_at);
CREATE INDEX IF NOT EXISTS conversations_by_owner ON conversations (owner, extended_at);
CREATE TABLE IF NOT EXISTS responses (
    id TEXT PRIMARY KEY,
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    previous TEXT,
    output BLOB NOT NULL,
    input BLOB NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS responses_by_conversation ON responses (conversation);

-- Running sums, since a full store needs them at every save.
CREATE TABLE IF NOT EXISTS owners (owner BLOB PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID;
REPLACE INTO owners SELECT owner, sum(bytes) FROM conversations GROUP BY owner;
CREATE TRIGGER IF NOT EXISTS conversation_begun AFTER INSERT ON conversations BEGIN
    INSERT INTO owners VALUES (new.owner, new.bytes)
    ON CONFLICT (owner) DO UPDATE SET bytes = bytes + new.bytes;
END;
CREATE TRIGGER IF NOT EXISTS conversation_resized AFTER UPDATE ON conversations BEGIN
    UPDATE owners SET bytes = bytes + new.bytes - old.bytes WHERE owner = new.owner;
END;
CREATE TRIGGER IF NOT EXISTS conversation_dropped AFTER DELETE ON conversations BEGIN
    UPDATE owners SET bytes = bytes - old.bytes WHERE owner = old.owner;
    DELETE FROM owners WHERE owner = old.owner
    AND NOT EXISTS (SELECT 1 FROM conversations WHERE owner = old.owner);
END;
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""


def open_database(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    # SQLite gives its side files the permissions of this one.
    path.touch(0o600)
    path.chmod(0o600)
    database = sqlite3.connect(path, LOCK_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        if (version := pragma(database, "user_version")) > SCHEMA_VERSION:
            raise sqlite3.DatabaseError(f"its schema, version {version}, needs a later callgate")
        if not version:
            database.execute("PRAGMA auto_vacuum = FULL")
        database.executescript(_SETTINGS + (_SCHEMA if version < SCHEMA_VERSION else ""))
    except sqlite3.Error:
        database.close()
        raise
    return database


def pragma(database: sqlite3.Connection, text: str) -> int:
    return int(database.execute(f"PRAGMA {text}").fetchone()[0])
