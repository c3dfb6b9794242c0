//! One chat's rows in the ledger: a row for each message, holding its newest revision.

mod aside;
mod chat;
mod extent;

use anyhow::Result;
use oc::ledger::{Ledger, LockName, StateOwner};
use oc::sys::time::Time;
use oc::telegram::config::Chat;
use oc::telegram::errors::BAD_TOKEN;
use oc::wire::{Acks, Markup, Op, Verb};
use rusqlite::{Connection, OptionalExtension, params};

use super::blame::PassedOver;

pub use extent::Extent;

pub struct Row {
    pub id: i64,
    pub key: String,
    pub revision: i64,
    pub text: String,
    pub html: bool,
    pub urgent: bool,
    pub message_id: Option<i64>,
    pub topic: Option<i64>,
    /// The key and the name of its own topic.
    pub own_topic: Option<(String, String)>,
    pub filed: Extent,
    pub shown: Extent,
}

const ROW: &str =
    "SELECT id, key, revision, text, html, urgent, message_id, topic, topic_key, topic_name,
                   filed, filed_hash, shown, shown_hash, thread FROM outbox";
const INSERT: &str = "INSERT INTO outbox
    (chat, key, thread, state, turn, urgent, html, lines, topic, topic_key, topic_name, changed_at, text)";

fn row(row: &rusqlite::Row) -> rusqlite::Result<Row> {
    Ok(Row {
        id: row.get(0)?,
        key: row.get(1)?,
        revision: row.get(2)?,
        text: row.get(3)?,
        html: row.get(4)?,
        urgent: row.get(5)?,
        message_id: row.get(6)?,
        topic: row.get(7)?,
        own_topic: row.get::<_, Option<String>>(8)?.zip(row.get(9)?),
        filed: Extent {
            bytes: row.get(10)?,
            hash: row.get(11)?,
        },
        shown: Extent {
            bytes: row.get(12)?,
            hash: row.get(13)?,
        },
    })
}

/// What became of one record.
pub struct Taken {
    /// The row and its revision, unless the record was a mark or was dropped.
    pub row: Option<(i64, i64)>,
    pub foreign: Acks,
}

/// What became of a revision.
pub struct Fate {
    pub key: String,
    pub message_id: Option<i64>,
    pub error: Option<String>,
}

pub struct Outbox {
    ledger: Ledger,
    chat: i64,
    /// From `CHAT_ID`.
    pub topic: Option<i64>,
    topics: bool,
}

impl Outbox {
    pub fn open(ledger: Ledger, bot: &str, chat: &Chat, topics: bool) -> Result<Outbox> {
        let id = ledger.write(|db| {
            // The user may have put in the new number of a group that moved.
            let known = "SELECT id FROM chats WHERE bot = ?1 AND (chat = ?2 OR moved_to = ?2) ORDER BY chat = ?2 DESC";
            let id = match db.query_row(known, [bot, &chat.id], |row| row.get(0)).optional()? {
                Some(id) => id,
                None => {
                    db.query_row("INSERT INTO chats (bot, chat) VALUES (?, ?) RETURNING id", [bot, &chat.id], |row| {
                        row.get(0)
                    })?
                }
            };
            take_over(db, id, chat.topic, &format!("chat = ?3 AND instr(error, '{BAD_TOKEN}') = 1"), &chat.id)?;
            Ok(id)
        })?;
        Ok(Outbox {
            ledger,
            chat: id,
            topic: chat.topic,
            topics,
        })
    }

    /// Names the chat among the ledger's locks.
    pub fn lock_name(&self) -> LockName {
        LockName::Of(StateOwner::Chat(self.chat))
    }

    /// Stores ops and redeems acks, all in one transaction. If some are another ledger's, it is synced.
    pub fn take(&self, records: &[(Option<Op>, Acks)], now: Time) -> Result<Vec<Taken>> {
        let taken: Vec<Taken> = self.ledger.write(|db| {
            let take = |(op, ack): &(Option<Op>, Acks)| {
                let redeemed = self.ledger.redeem(db, ack)?;
                let row = match op {
                    Some(op) if !redeemed.superseded => Some(self.put(db, op, now)?),
                    _ => None,
                };
                Ok(Taken {
                    row,
                    foreign: redeemed.foreign,
                })
            };
            records.iter().map(take).collect()
        })?;
        if taken.iter().any(|taken| !taken.foreign.is_empty()) {
            self.ledger.sync()?;
        }
        Ok(taken)
    }

    fn next_turn(&self, db: &Connection) -> rusqlite::Result<i64> {
        db.prepare_cached("UPDATE chats SET turns = turns + 1 WHERE id = ? RETURNING turns")?
            .query_row([self.chat], |row| row.get(0))
    }

    fn put(&self, db: &Connection, op: &Op, now: Time) -> rusqlite::Result<(i64, i64)> {
        let turn = self.next_turn(db)?;
        let html = op.format == Markup::Html;
        let ids = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?));
        if op.op == Verb::Edit
            && let Some((id, shown)) = self.find(db, &op.key)?
        {
            // Only what is new counts towards a backlog, or a few long messages would pass for a flood.
            let lines = shown
                .rest(&op.text)
                .map_or(0, |rest| rest.lines().count() as i64);
            let mut edit = db.prepare_cached(
                "UPDATE outbox SET text = ?, html = ?, lines = ?, urgent = max(urgent, ?), changed_at = ?,
                    revision = revision + 1, turn = iif(state = 'waiting', turn, ?), state = 'waiting', error = NULL
                 WHERE id = ? RETURNING id, revision",
            )?;
            return edit.query_row(
                params![op.text, html, lines, op.urgent, now.0, turn, id],
                ids,
            );
        }
        let lines = op.text.lines().count() as i64;
        let own = match &op.topic {
            Some(topic) => Some((
                &topic.key,
                if topic.name.trim().is_empty() {
                    &topic.key
                } else {
                    &topic.name
                },
            )),
            // Notices and alerts about no session stay in the general topic.
            None => op
                .thread
                .as_ref()
                .filter(|thread| {
                    !thread.starts_with("notice/") && thread.rsplit('/').next() != Some("-")
                })
                .map(|thread| (thread, thread)),
        };
        let (topic_key, topic_name) = own.filter(|_| self.topics).unzip();
        let sql = format!(
            "{INSERT} VALUES (?, ?, ?, 'waiting', ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id, revision"
        );
        let values = params![
            self.chat, op.key, op.thread, turn, op.urgent, html, lines, self.topic, topic_key,
            topic_name, now.0, op.text
        ];
        db.prepare_cached(&sql)?.query_row(values, ids)
    }

    /// The latest row with this key, and how much of it has gone out.
    fn find(&self, db: &Connection, key: &str) -> rusqlite::Result<Option<(i64, Extent)>> {
        let sql = "SELECT id, shown, shown_hash FROM outbox
                   WHERE id = (SELECT max(id) FROM outbox WHERE chat = ? AND key = ?)";
        let read = |row: &rusqlite::Row| {
            Ok((
                row.get(0)?,
                Extent {
                    bytes: row.get(1)?,
                    hash: row.get(2)?,
                },
            ))
        };
        db.prepare_cached(sql)?
            .query_row(params![self.chat, key], read)
            .optional()
    }

    /// The row whose turn it is, leaving out those that are `passed_over`.
    pub fn first(&self, passed_over: &[PassedOver]) -> Result<Option<Row>> {
        let sql =
            format!("{ROW} WHERE chat = ? AND state = 'waiting' ORDER BY urgent DESC, turn, id");
        self.ledger.read(|db| {
            let mut statement = db.prepare_cached(&sql)?;
            let mut waiting = statement.query([self.chat])?;
            let mut held_threads: Vec<String> = Vec::new();
            while let Some(stored) = waiting.next()? {
                let id: i64 = stored.get("id")?;
                let thread: Option<String> = stored.get("thread")?;
                match passed_over.iter().find(|passed_over| passed_over.row == id) {
                    Some(passed_over) if passed_over.holds_its_thread => {
                        held_threads.extend(thread)
                    }
                    Some(_) => {}
                    None if thread.is_some_and(|thread| held_threads.contains(&thread)) => {}
                    None => return row(stored).map(Some),
                }
            }
            Ok(None)
        })
    }

    pub fn count_waiting(&self) -> Result<u32> {
        let sql = "SELECT count(*) FROM outbox WHERE chat = ? AND state = 'waiting'";
        self.ledger
            .read(|db| db.query_row(sql, [self.chat], |row| row.get(0)))
    }

    /// How many rows that are not urgent wait, and with how many lines, counting no further than matters.
    pub fn backlog(&self) -> Result<(u32, u32)> {
        let sql = "SELECT count(*), total(lines)
                   FROM (SELECT lines FROM outbox WHERE chat = ? AND state = 'waiting' AND urgent = 0 LIMIT 100000)";
        self.ledger.read(|db| {
            db.prepare_cached(sql)?.query_row([self.chat], |row| {
                Ok((row.get(0)?, row.get::<_, f64>(1)? as u32))
            })
        })
    }

    /// The oldest rows for one topic that are not urgent, up to about `bytes`.
    pub fn oldest(&self, topic: Option<i64>, bytes: usize) -> Result<Vec<Row>> {
        let sql = format!(
            "{ROW} WHERE chat = ? AND state = 'waiting' AND urgent = 0 AND topic IS ? ORDER BY turn, id"
        );
        self.ledger.read(|db| {
            let mut size = 0;
            let fits = |row: &rusqlite::Result<Row>| {
                let before = size;
                size += row.as_ref().map_or(0, |row| row.text.len());
                before < bytes
            };
            db.prepare(&sql)?
                .query_map(params![self.chat, topic], row)?
                .take_while(fits)
                .collect()
        })
    }

    /// The rows that wait for a turn no later than `last`, each with its revision.
    pub fn waiting(&self, last: i64) -> Result<Vec<(i64, i64)>> {
        let sql =
            "SELECT id, revision FROM outbox WHERE chat = ? AND state = 'waiting' AND turn <= ?";
        self.ledger.read(|db| {
            db.prepare(sql)?
                .query_map([self.chat, last], |row| Ok((row.get(0)?, row.get(1)?)))?
                .collect()
        })
    }

    pub fn last_turn(&self) -> Result<i64> {
        self.ledger.read(|db| {
            db.query_row("SELECT turns FROM chats WHERE id = ?", [self.chat], |row| {
                row.get(0)
            })
        })
    }

    /// `None` while the revision still waits.
    pub fn fate(&self, id: i64, revision: i64) -> Result<Option<Fate>> {
        let sql = "SELECT key, message_id, error, state = 'waiting' AND delivered < ? FROM outbox WHERE id = ?";
        let read = |row: &rusqlite::Row| {
            Ok((
                Fate {
                    key: row.get(0)?,
                    message_id: row.get(1)?,
                    error: row.get(2)?,
                },
                row.get(3)?,
            ))
        };
        Ok(
            match self.ledger.read(|db| {
                db.prepare_cached(sql)?
                    .query_row([revision, id], read)
                    .optional()
            })? {
                Some((_, true)) => None,
                Some((fate, false)) => Some(fate),
                None => Some(Fate {
                    key: String::new(),
                    message_id: None,
                    error: None,
                }),
            },
        )
    }

    /// Records that these revisions have gone out: in a message, or else in a catch-up file.
    pub fn settle(
        &self,
        rows: &[Row],
        message_id: Option<i64>,
        filed: bool,
        now: Time,
    ) -> Result<()> {
        self.ledger.write(|db| {
            for row in rows {
                let shown = Extent::of(&row.text);
                let filed = if filed { shown } else { row.filed };
                // A message that keeps growing goes to the back of the queue, but not behind its own thread.
                db.prepare_cached(
                    "UPDATE outbox AS me SET message_id = ?2, shown = ?3, shown_hash = ?4, filed = ?5, filed_hash = ?6,
                        delivered = ?7, changed_at = ?8,
                        state = iif(revision = ?7, 'sent', state), text = iif(revision = ?7, '', text),
                        turn = iif(revision = ?7 OR EXISTS (
                            SELECT 1 FROM outbox
                            WHERE chat = me.chat AND state = 'waiting' AND id > me.id AND thread IS me.thread
                        ), turn, ?9)
                     WHERE id = ?1",
                )?
                .execute(params![
                    row.id,
                    message_id,
                    shown.bytes,
                    shown.hash,
                    filed.bytes,
                    filed.hash,
                    row.revision,
                    now.0,
                    self.next_turn(db)?
                ])?;
            }
            db.prepare_cached("UPDATE chats SET delivered_at = ?, error = NULL WHERE id = ?")?
                .execute([now.0, self.chat])
                .map(drop)
        })
    }

    fn change(&self, sql: &str, values: impl rusqlite::Params) -> Result<usize> {
        self.ledger
            .write(|db| db.prepare_cached(sql)?.execute(values))
    }

    /// Replaces a revision by plain text: the first piece in its message, the others in messages after it.
    pub fn rewrite(&self, row: &Row, pieces: &[&str], now: Time) -> Result<()> {
        self.ledger.write(|db| {
            let own = "UPDATE outbox SET text = ?, html = 0, filed = 0, shown = 0 WHERE id = ? AND revision = ?";
            if db.execute(own, params![pieces.first().unwrap_or(&""), row.id, row.revision])? == 0 {
                return Ok(());
            }
            for (piece, number) in pieces.iter().zip(1..).skip(1) {
                let key = format!("{}#{number}", row.key);
                let again = "UPDATE outbox SET text = ?1, state = 'waiting', revision = revision + 1,
                                turn = (SELECT turn FROM outbox WHERE id = ?2)
                             WHERE chat = ?3 AND key = ?4 AND id > ?2 AND state = 'sent'";
                let new = format!(
                    "{INSERT} SELECT chat, ?, thread, state, turn, urgent, 0, 1, topic, topic_key, topic_name, ?, ?
                     FROM outbox WHERE id = ?"
                );
                if db.execute(again, params![piece, row.id, self.chat, key])? == 0 {
                    db.execute(&new, params![key, now.0, piece, row.id])?;
                }
            }
            Ok(())
        })
    }

    /// The row needs a new message, in `topic` if it has none of its own.
    pub fn detach(&self, row: &Row, topic: Option<i64>) -> Result<()> {
        self.change(
            "UPDATE outbox SET message_id = NULL, shown = filed, shown_hash = filed_hash, topic = ? WHERE id = ?",
            params![topic, row.id],
        )
        .map(drop)
    }

    pub fn adopt(&self, chat: &str) -> Result<usize> {
        self.ledger
            .write(|db| take_over(db, self.chat, self.topic, "chat = ?3", chat))
    }

    /// The other chats that have never taken a message and have some waiting.
    pub fn stranded(&self) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT c.chat, count(*) FROM chats c JOIN outbox o ON o.chat = c.id AND o.state = 'waiting'
                   WHERE c.id != ? AND c.error IS NOT NULL AND c.delivered_at IS NULL GROUP BY c.id";
        self.ledger.read(|db| {
            db.prepare(sql)?
                .query_map([self.chat], |row| Ok((row.get(0)?, row.get(1)?)))?
                .collect()
        })
    }
}

/// Moves to chat `to` the unsent rows of the chats that `which` selects, with `?3` as `name`.
fn take_over(
    db: &Connection,
    to: i64,
    topic: Option<i64>,
    which: &str,
    name: &str,
) -> rusqlite::Result<usize> {
    let sql = format!(
        "UPDATE outbox SET chat = ?1, topic = ?2, turn = 0, message_id = NULL, filed = shown, filed_hash = shown_hash
         WHERE state != 'sent' AND chat IN (SELECT id FROM chats WHERE id != ?1 AND {which})"
    );
    db.execute(&sql, params![to, topic, name])
}
