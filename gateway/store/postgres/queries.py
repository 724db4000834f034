"""Each statement commits by itself, so a gateway that dies or stalls holds no lock.

Each also changes one conversation at most, and locks it first, so that no two can deadlock.
"""

FOUND = """
FROM callgate_responses r JOIN callgate_conversations c ON c.id = r.conversation
WHERE r.id = $1 AND c.owner = $2 AND c.extended_at > $3
"""

CHAIN = f"""
WITH RECURSIVE chain AS (
    SELECT r.*, length(input)::bigint + length(output) AS size, 0 AS depth {FOUND}
    UNION ALL
    SELECT r.*, size + length(r.input) + length(r.output), depth + 1
    FROM chain JOIN callgate_responses r ON r.id = chain.previous WHERE size <= $4
)
SELECT conversation, previous, input, output FROM chain ORDER BY depth
"""

# A conversation fits if it would once every other owner is cut down to its size.
SAVE = """
WITH grown AS (
    SELECT $9::bigint + coalesce(max(bytes), 0) AS size FROM callgate_conversations WHERE id = $2
), extended AS (
    INSERT INTO callgate_conversations AS c
    SELECT $2, $7, $8, $9 FROM grown
    WHERE size + (
        SELECT coalesce(sum(least(bytes, size)), 0) FROM callgate_owners WHERE owner != $7
    ) <= $10::bigint
    ON CONFLICT (id) DO UPDATE SET extended_at = $8, bytes = c.bytes + $9
    RETURNING id
)
INSERT INTO callgate_responses SELECT $1, id, $3, $4, $5, $6 FROM extended RETURNING id
"""

DELETE = f"""
WITH gone AS (
    DELETE FROM callgate_responses WHERE id = (SELECT r.id {FOUND} FOR UPDATE OF c)
    RETURNING conversation, length(input) + length(output) + length(body) AS size
)
UPDATE callgate_conversations SET bytes = bytes - size FROM gone WHERE id = conversation
RETURNING id
"""

EVICT = """
DELETE FROM callgate_conversations WHERE id = (
    SELECT id FROM callgate_conversations
    WHERE (SELECT sum(bytes) FROM callgate_owners) > $1::bigint AND id != $2
    AND owner = (SELECT owner FROM callgate_owners ORDER BY bytes DESC LIMIT 1)
    ORDER BY extended_at LIMIT 1 FOR UPDATE SKIP LOCKED
)
RETURNING bytes
"""

EXPIRE = """
DELETE FROM callgate_conversations WHERE id = (
    SELECT id FROM callgate_conversations WHERE extended_at <= $1
    ORDER BY extended_at LIMIT 1 FOR UPDATE SKIP LOCKED
)
RETURNING id
"""

FORGET_OWNERS = """
DELETE FROM callgate_owners
WHERE owner IN (SELECT owner FROM callgate_owners WHERE bytes = 0 FOR UPDATE SKIP LOCKED)
"""
