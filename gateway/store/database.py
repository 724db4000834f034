"""The SQLite file: its permissions, its settings and its schema."""

import sqlite3
from pathlib import Path

from gateway.errors import StartupError

FILE_NAME = "responses.sqlite3"
SCHEMA_VERSION = 1
# How long to wait for another process, which may be deleting a great deal.
_LOCK_SECONDS = 60

# With these, a commit outlives the process without waiting for the disk, and what is deleted
# is overwritten.
_SETTINGS = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
PRAGMA foreign_keys = ON;
"""

_SCHEMA = f"""
BEGIN IMMEDIATE;
-- The responses that descend from one first response, whose id this has.
CREATE TABLE IF NOT EXISTS conversations (
    id TEXT PRIMARY KEY,
    owner BLOB NOT NULL,
    extended_at REAL NOT NULL,
    bytes INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS conversations_by_age ON conversations (extended_at);
CREATE TABLE IF NOT EXISTS responses (
    id TEXT PRIMARY KEY,
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    previous TEXT,
    -- Of this turn alone, each a JSON array of Responses items.
    output BLOB NOT NULL,
    input BLOB NOT NULL,
    -- The response as it was sent.
    body BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS responses_by_conversation ON responses (conversation);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""


def open_database(folder: Path) -> sqlite3.Connection:
    path = folder / FILE_NAME
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        # SQLite gives its side files the permissions of this one.
        path.touch(0o600)
        path.chmod(0o600)
        database = sqlite3.connect(
            path, _LOCK_SECONDS, isolation_level="IMMEDIATE", check_same_thread=False
        )
        if (version := database.execute("PRAGMA user_version").fetchone()[0]) > SCHEMA_VERSION:
            database.close()
            raise sqlite3.DatabaseError(f"its schema, version {version}, needs a later callgate")
        database.executescript(_SETTINGS + _SCHEMA)
    except (OSError, sqlite3.Error) as error:
        raise StartupError(
            f"Responses cannot be stored in {path}: {error}. Pass --store-dir with another "
            "folder, or --no-store."
        ) from error
    return database
