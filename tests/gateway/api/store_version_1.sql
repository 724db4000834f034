-- A store as schema version 1 wrote it. Every later release must open it: never edit this file.
CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    owner BLOB NOT NULL,
    extended_at REAL NOT NULL,
    bytes INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE responses (
    id TEXT PRIMARY KEY,
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    previous TEXT,
    output BLOB NOT NULL,
    input BLOB NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX conversations_by_age ON conversations (extended_at);
CREATE INDEX responses_by_conversation ON responses (conversation);
PRAGMA user_version = 1;

-- The owner is the API key "none".
INSERT INTO conversations VALUES (
    'resp_a', X'140bedbf9c3f6d56a9846d2ba7088798683f4da0c248231336e6a05679e4fdfe', strftime('%s'), 400
);
INSERT INTO responses VALUES (
    'resp_a', 'resp_a', NULL,
    CAST('[{"id":"fc_a_0","type":"function_call","call_id":"call_1","name":"get_weather","status":"completed","arguments":"{}"}]' AS BLOB),
    CAST('[{"type":"message","role":"user","content":"Is it cold?"}]' AS BLOB),
    CAST('{"id":"resp_a"}' AS BLOB)
);
INSERT INTO responses VALUES (
    'resp_b', 'resp_a', 'resp_a',
    CAST('[{"id":"msg_b_0","type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","text":"It is.","annotations":[]}]}]' AS BLOB),
    CAST('[{"type":"function_call_output","call_id":"call_1","output":"3 degrees"}]' AS BLOB),
    CAST('{"id":"resp_b"}' AS BLOB)
);
