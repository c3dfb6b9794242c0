//! Recording what became of a try to send a row.
//!
//! Another thread or process may store a newer revision while the call is under way. Each change
//! here therefore names the revision that was tried, and leaves a newer one waiting.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, named_params};

use super::{ChatStore, Priority, Revision, Row, SentPrefix, ServiceId, subjects};
use crate::sys::time::Time;

/// Where the lines go that are added to a row after it has gone out.
#[derive(Clone, Copy, PartialEq)]
pub enum LaterText {
    /// Into the row's message, by an edit.
    Edited,
    /// Into a new message, since what has gone out cannot be changed.
    SentAnew,
}

/// What became of a revision that waits no more.
#[derive(Default)]
pub struct DeliveryResult {
    /// It is empty if the row has been pruned.
    pub key: String,
    pub message_id: Option<ServiceId>,
    /// Why the row was set aside.
    pub error: Option<String>,
}

impl ChatStore {
    /// Returns `None` while the revision still waits.
    pub fn delivery_result(&self, revision: Revision) -> Result<Option<DeliveryResult>> {
        let sql =
            "SELECT key, message_id, error, state = 'waiting' AND delivered < :revision AS waits
                   FROM outbox WHERE id = :row";
        let values = named_params! { ":revision": revision.number, ":row": revision.row };
        self.ledger.read(|db| {
            let mut statement = db.prepare_cached(sql)?;
            let mut found = statement.query(values)?;
            let Some(stored) = found.next()? else {
                return Ok(Some(DeliveryResult::default()));
            };
            if stored.get("waits")? {
                return Ok(None);
            }
            Ok(Some(DeliveryResult {
                key: stored.get("key")?,
                message_id: stored.get("message_id")?,
                error: stored.get("error")?,
            }))
        })
    }

    /// Records that these rows have gone out, and so that the chat works.
    pub fn mark_sent(
        &self,
        rows: &[Row],
        message_id: Option<&ServiceId>,
        later_text: LaterText,
        now: Time,
    ) -> Result<()> {
        self.ledger.write(|db| {
            for row in rows {
                self.mark_row_sent(db, row, message_id, later_text, now)?;
            }
            db.prepare_cached(
                "UPDATE chats SET delivered_at = :now, error = NULL WHERE id = :chat",
            )?
            .execute(named_params! { ":now": now.0, ":chat": self.chat })?;
            Ok(())
        })
    }

    fn mark_row_sent(
        &self,
        db: &Connection,
        row: &Row,
        message_id: Option<&ServiceId>,
        later_text: LaterText,
        now: Time,
    ) -> rusqlite::Result<()> {
        let shown = SentPrefix::of(&row.text);
        let fixed = match later_text {
            LaterText::Edited => row.fixed,
            LaterText::SentAnew => shown,
        };
        if row.priority.rings() {
            self.set_unsent_alerts(db, row.id(), &[])?;
        }
        // A row with a newer revision goes to the back of the queue, so that a message that keeps
        // growing starves no other. It keeps its place if later rows of its own thread wait.
        let sql = "UPDATE outbox AS this
                   SET message_id = :message_id, delivered = :revision, changed_at = :now,
                       shown = :shown, shown_hash = :shown_hash,
                       filed = :fixed, filed_hash = :fixed_hash,
                       urgent = iif(urgent >= :lowest_level, :update, urgent),
                       state = iif(revision = :revision, 'sent', state),
                       text = iif(revision = :revision AND NOT EXISTS (
                                      SELECT 1 FROM buttons WHERE row = this.id
                                  ), '', text),
                       file_text = NULL,
                       turn = iif(revision = :revision OR EXISTS (
                                      SELECT 1 FROM outbox
                                      WHERE chat = this.chat AND state = 'waiting'
                                        AND id > this.id AND thread IS this.thread
                                  ), turn, :back_of_queue)
                   WHERE id = :row";
        db.prepare_cached(sql)?.execute(named_params! {
            ":message_id": message_id,
            ":revision": row.revision.number,
            ":now": now.0,
            ":shown": shown.bytes,
            ":shown_hash": shown.hash,
            ":fixed": fixed.bytes,
            ":fixed_hash": fixed.hash,
            ":lowest_level": Priority::Warning.number(),
            ":update": Priority::Update.number(),
            ":back_of_queue": self.next_turn(db)?,
            ":row": row.id(),
        })?;
        subjects::note(db, row.id())
    }

    /// Records the message that a row has got, and leaves the row waiting for its pin.
    pub fn keep_for_pinning(&self, row: &Row, message_id: &ServiceId) -> Result<()> {
        let shown = SentPrefix::of(&row.text);
        self.execute(
            "UPDATE outbox SET message_id = :message_id, shown = :shown, shown_hash = :shown_hash
             WHERE id = :row",
            named_params! {
                ":message_id": message_id,
                ":shown": shown.bytes,
                ":shown_hash": shown.hash,
                ":row": row.id(),
            },
        )?;
        Ok(())
    }

    pub fn mark_pin_tried(&self, row: &Row) -> Result<()> {
        let sql = "UPDATE outbox SET pin = 'tried' WHERE id = :row";
        self.execute(sql, named_params! { ":row": row.id() })?;
        Ok(())
    }

    /// Leaves a row with only its text to send, and with `note` after that.
    pub fn drop_file(&self, row: &Row, note: &str) -> Result<()> {
        self.execute(
            "UPDATE outbox SET file_text = NULL, text = text || :note WHERE id = :row",
            named_params! { ":note": note, ":row": row.id() },
        )?;
        Ok(())
    }

    /// Replaces a revision by pieces of plain text: the first in the row itself, the others in rows
    /// after it. When the row is split again, each piece edits the message that it had before.
    pub fn split_in_place(&self, row: &Row, pieces: &[&str], now: Time) -> Result<()> {
        let shorten =
            "UPDATE outbox SET text = :text, outcome = NULL, markup = 'plain', filed = 0, shown = 0
                       WHERE id = :row AND revision = :revision";
        let revise_piece = "UPDATE outbox
                            SET text = :text, state = 'waiting', revision = revision + 1,
                                turn = (SELECT turn FROM outbox WHERE id = :row)
                            WHERE chat = :chat AND key = :key AND id > :row AND state = 'sent'";
        self.ledger.write(|db| {
            let values = named_params! {
                ":text": pieces.first().unwrap_or(&""),
                ":row": row.id(),
                ":revision": row.revision.number,
            };
            if db.execute(shorten, values)? == 0 {
                return Ok(());
            }
            for (index, piece) in pieces.iter().enumerate().skip(1) {
                let key = piece_key(row, index);
                let values = named_params! {
                    ":text": piece,
                    ":row": row.id(),
                    ":chat": self.chat,
                    ":key": key,
                };
                if db.execute(revise_piece, values)? == 0 {
                    insert_piece(db, row, &key, piece, now)?;
                }
            }
            Ok(())
        })
    }

    /// Replaces a revision by pieces of plain text, all in new rows, for a chat that allows no edits.
    /// The row itself counts as sent, so that its next revision repeats none of the pieces.
    pub fn split_into_new_rows(&self, row: &Row, pieces: &[&str], now: Time) -> Result<()> {
        let sql = "SELECT 1 FROM outbox WHERE id = :row AND revision = :revision";
        let values = named_params! { ":row": row.id(), ":revision": row.revision.number };
        self.ledger.write(|db| {
            if db.query_row(sql, values, |_| Ok(())).optional()?.is_none() {
                return Ok(());
            }
            for (index, piece) in pieces.iter().enumerate() {
                insert_piece(db, row, &piece_key(row, index), piece, now)?;
            }
            self.mark_row_sent(db, row, None, LaterText::SentAnew, now)
        })
    }

    /// Forgets the row's message, so that it gets a new one: in `topic`, if it has no topic of its own.
    pub fn forget_message(&self, row: &Row, topic: Option<i64>) -> Result<()> {
        self.execute(
            "UPDATE outbox
             SET message_id = NULL, shown = filed, shown_hash = filed_hash, topic = :topic,
                 pin = iif(pin IS NULL, NULL, 'wanted')
             WHERE id = :row",
            named_params! { ":topic": topic, ":row": row.id() },
        )?;
        Ok(())
    }

    pub fn set_aside(&self, revision: Revision, error: &str, now: Time) -> Result<()> {
        self.execute(
            "UPDATE outbox SET state = 'aside', error = :error, changed_at = :now
             WHERE id = :row AND revision = :revision",
            named_params! {
                ":error": error,
                ":now": now.0,
                ":row": revision.row,
                ":revision": revision.number,
            },
        )?;
        Ok(())
    }

    /// Gives these rows their places in the queue back, if they were set aside.
    pub fn queue_again(&self, rows: &[i64]) -> Result<()> {
        let sql =
            "UPDATE outbox SET state = 'waiting', error = NULL WHERE id = :row AND state = 'aside'";
        for row in rows {
            self.execute(sql, named_params! { ":row": row })?;
        }
        Ok(())
    }

    /// Queues again all that was set aside. Returns how many rows that was.
    pub fn queue_all_again(&self) -> Result<usize> {
        self.execute(
            "UPDATE outbox SET state = 'waiting', error = NULL WHERE chat = :chat AND state = 'aside'",
            named_params! { ":chat": self.chat },
        )
    }
}

/// The second piece of `a` is `a#2`.
fn piece_key(row: &Row, index: usize) -> String {
    format!("{}#{}", row.key, index + 1)
}

/// Adds a row with the same turn as `row`, which puts it straight after `row` in the queue.
fn insert_piece(
    db: &Connection,
    row: &Row,
    key: &str,
    text: &str,
    now: Time,
) -> rusqlite::Result<()> {
    let sql = "INSERT INTO outbox (chat, key, thread, state, turn, urgent, markup, lines,
                                   topic, topic_key, topic_name, session, recipient, changed_at, text)
               SELECT chat, :key, thread, state, turn, urgent, 'plain', 1,
                      topic, topic_key, topic_name, session, recipient, :now, :text
               FROM outbox WHERE id = :row";
    let values = named_params! { ":key": key, ":now": now.0, ":text": text, ":row": row.id() };
    db.execute(sql, values)?;
    Ok(())
}
