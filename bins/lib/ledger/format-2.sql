-- Format 2 adds what other services and acting from the chat need.

-- A message's id is a number or a text. A column of a strict table cannot change its type.
ALTER TABLE outbox RENAME COLUMN message_id TO message_number;
ALTER TABLE outbox ADD COLUMN message_id ANY;
ALTER TABLE outbox ADD COLUMN markup TEXT NOT NULL DEFAULT 'plain';
UPDATE outbox SET message_id = message_number, markup = iif(html, 'html', 'plain');
ALTER TABLE outbox DROP COLUMN message_number;
ALTER TABLE outbox DROP COLUMN html;

ALTER TABLE outbox ADD COLUMN session TEXT;    -- JSON: the session that a reply goes to
ALTER TABLE outbox ADD COLUMN recipient TEXT;  -- an owner's private chat, in place of the row's chat
ALTER TABLE outbox ADD COLUMN reply_to INTEGER;
ALTER TABLE outbox ADD COLUMN outcome TEXT;    -- what came of its buttons; it follows the text
ALTER TABLE outbox ADD COLUMN pin TEXT CHECK (pin IN ('wanted', 'tried'));
ALTER TABLE outbox ADD COLUMN file_name TEXT;
ALTER TABLE outbox ADD COLUMN file_text TEXT;  -- dropped once sent

-- A row that has or had buttons keeps its text, since their outcome is added to it.
CREATE TABLE buttons (
    number INTEGER PRIMARY KEY,    -- their order in the message
    id TEXT NOT NULL UNIQUE DEFAULT (lower(hex(randomblob(12)))),
    row INTEGER NOT NULL REFERENCES outbox ON DELETE CASCADE,
    label TEXT NOT NULL,
    command TEXT NOT NULL,         -- JSON
    alert TEXT,                    -- it goes when this alert ends
    in_answer INTEGER NOT NULL,    -- it came with an answer, not with the row's own op
    state TEXT NOT NULL DEFAULT 'offered' CHECK (state IN ('offered', 'paused', 'gone'))
) STRICT;
CREATE INDEX buttons_row ON buttons (row);
CREATE INDEX buttons_alert ON buttons (alert) WHERE state != 'gone';

-- Which session each message was about. It outlasts the message's row.
CREATE TABLE subjects (
    number INTEGER PRIMARY KEY,
    chat INTEGER NOT NULL REFERENCES chats,
    recipient TEXT NOT NULL,       -- empty for the chat itself
    message_id INTEGER NOT NULL,
    session TEXT NOT NULL,         -- JSON
    UNIQUE (chat, recipient, message_id)
) STRICT;

-- The thread of a session ends in its key.
INSERT OR IGNORE INTO subjects (chat, recipient, message_id, session)
SELECT chat, '', message_id, json_object('key', substr(thread, instr(thread, 'agent:')))
FROM outbox
WHERE message_id IS NOT NULL AND thread NOT GLOB 'notice/*' AND instr(thread, 'agent:')
ORDER BY id;

-- What the owners have asked for, and where each answer goes.
CREATE TABLE orders (
    id TEXT PRIMARY KEY,           -- the command's
    chat INTEGER NOT NULL REFERENCES chats,
    recipient TEXT,
    topic INTEGER,
    message_id INTEGER NOT NULL,   -- the message that was typed, or whose button was pressed
    row INTEGER,                   -- for a press, the row of that message
    alert TEXT,                    -- and the alert that its button was for
    command TEXT,                  -- JSON; dropped once the answer is in the outbox
    received_at INTEGER NOT NULL
) STRICT;
