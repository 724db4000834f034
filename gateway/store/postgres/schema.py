"""The tables, which the first gateway to connect creates."""

from typing import Any

SCHEMA_VERSION = 1

_SCHEMA = f"""
CREATE TABLE callgate_schema AS SELECT {SCHEMA_VERSION} AS version;
CREATE TABLE callgate_conversations (
    id text PRIMARY KEY,
    owner bytea NOT NULL,
    extended_at double precision NOT NULL,
    bytes bigint NOT NULL
);
CREATE INDEX ON callgate_conversations (extended_at);
CREATE INDEX ON callgate_conversations (owner, extended_at);
CREATE TABLE callgate_responses (
    id text PRIMARY KEY,
    conversation text NOT NULL REFERENCES callgate_conversations ON DELETE CASCADE,
    previous text,
    input bytea NOT NULL,
    output bytea NOT NULL,
    body bytea NOT NULL
);
CREATE INDEX ON callgate_responses (conversation);

-- Running sums, since every save needs them.
CREATE TABLE callgate_owners (owner bytea PRIMARY KEY, bytes bigint NOT NULL);
CREATE OR REPLACE FUNCTION callgate_count_bytes() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO callgate_owners AS held
    VALUES (coalesce(new.owner, old.owner), coalesce(new.bytes, 0) - coalesce(old.bytes, 0))
    ON CONFLICT (owner) DO UPDATE SET bytes = held.bytes + excluded.bytes;
    RETURN NULL;
END $$;
CREATE TRIGGER count_bytes AFTER INSERT OR UPDATE OR DELETE ON callgate_conversations
FOR EACH ROW EXECUTE FUNCTION callgate_count_bytes();
"""
# The lock makes replicas that start together take turns. Unlike to_regclass, which answers from
# a cache, pg_tables then shows what the one before has created.
_CREATE_ONCE = f"""
DO $once$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('callgate_schema'));
    IF NOT EXISTS (
        SELECT FROM pg_tables
        WHERE tablename = 'callgate_schema' AND schemaname = ANY (current_schemas(false))
    ) THEN {_SCHEMA}
    END IF;
END $once$
"""


class LaterSchema(Exception):
    pass


async def prepare(connection: Any) -> None:
    await connection.execute(_CREATE_ONCE)
    version = await connection.fetchval("SELECT version FROM callgate_schema")
    if version > SCHEMA_VERSION:
        raise LaterSchema(f"its schema, version {version}, needs a later callgate")
