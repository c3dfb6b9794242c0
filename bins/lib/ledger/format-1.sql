-- Times are milliseconds since 1970.

CREATE TABLE ledger (id TEXT NOT NULL) STRICT;
INSERT INTO ledger VALUES (lower(hex(randomblob(8))));

-- An owner is a program and a --name, such as tail/monitor.
CREATE TABLE runs (
    owner TEXT PRIMARY KEY,
    run INTEGER NOT NULL,          -- tokens of any other run are void
    redeemed_at INTEGER            -- when a token of this run was last redeemed
) STRICT, WITHOUT ROWID;

CREATE TABLE memory (
    owner TEXT NOT NULL,
    slot TEXT NOT NULL,
    value TEXT NOT NULL,           -- JSON
    run INTEGER NOT NULL,          -- with serial, orders the writes to a slot
    serial INTEGER NOT NULL,
    gone_since INTEGER,            -- when the owner first missed what the slot is about
    PRIMARY KEY (owner, slot)
) STRICT, WITHOUT ROWID;

-- A bot is the number before the colon of its token; a chat is as CHAT_ID names it.
CREATE TABLE chats (
    id INTEGER PRIMARY KEY,
    bot TEXT NOT NULL,
    chat TEXT NOT NULL,
    moved_to TEXT,
    turns INTEGER NOT NULL DEFAULT 0,
    called_at INTEGER NOT NULL DEFAULT 0,
    held_until INTEGER NOT NULL DEFAULT 0,
    slowdown REAL NOT NULL DEFAULT 1,
    delivered_at INTEGER,
    error TEXT,                    -- of the last call
    UNIQUE (bot, chat)
) STRICT;

CREATE TABLE topics (
    chat INTEGER NOT NULL REFERENCES chats,
    key TEXT NOT NULL,
    topic INTEGER NOT NULL,
    PRIMARY KEY (chat, key)
) STRICT, WITHOUT ROWID;

-- One row a message.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat INTEGER NOT NULL REFERENCES chats,
    key TEXT NOT NULL,
    thread TEXT,
    state TEXT NOT NULL CHECK (state IN ('waiting', 'sent', 'aside')),
    turn INTEGER NOT NULL,         -- the place in the queue
    urgent INTEGER NOT NULL,
    html INTEGER NOT NULL,
    lines INTEGER NOT NULL,
    topic INTEGER,                 -- from CHAT_ID
    topic_key TEXT,                -- from --topics
    topic_name TEXT,
    message_id INTEGER,
    -- How much of the text after its first line has gone out, as a length and a hash:
    filed INTEGER NOT NULL DEFAULT 0,      -- up to the end of a catch-up file
    filed_hash INTEGER NOT NULL DEFAULT 0,
    shown INTEGER NOT NULL DEFAULT 0,      -- in any way
    shown_hash INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 1,
    delivered INTEGER NOT NULL DEFAULT 0,  -- the last revision that went out
    error TEXT,
    changed_at INTEGER NOT NULL,
    text TEXT NOT NULL             -- emptied once sent
) STRICT;
CREATE INDEX outbox_key ON outbox (chat, key);
CREATE INDEX outbox_queue ON outbox (chat, state, urgent DESC, turn, id, lines);
