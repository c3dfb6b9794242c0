//! Which session a message or a topic is about, so that a reply finds it.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, named_params};

use super::ChatStore;
use crate::wire::{Op, SessionRef};

/// Sent rows are soon pruned, but a reply may come weeks later. This many take about 9 MB.
const MOST_SUBJECTS: i64 = 100_000;

impl ChatStore {
    /// The session of a message in the chat, or in the private chat `recipient`.
    pub fn session_of_message(
        &self,
        recipient: Option<&str>,
        message_id: i64,
    ) -> Result<Option<SessionRef>> {
        let sql = "SELECT session FROM subjects
                   WHERE chat = :chat AND recipient = :recipient AND message_id = :message_id";
        let values = named_params! {
            ":chat": self.chat,
            ":recipient": recipient.unwrap_or_default(),
            ":message_id": message_id,
        };
        let stored: Option<String> = self
            .ledger
            .read(|db| db.query_row(sql, values, |found| found.get(0)).optional())?;
        Ok(stored.and_then(|json| serde_json::from_str(&json).ok()))
    }

    /// The key under which we made a topic.
    pub fn key_of_topic(&self, topic: i64) -> Result<Option<String>> {
        let sql = "SELECT key FROM topics WHERE chat = :chat AND topic = :topic";
        let values = named_params! { ":chat": self.chat, ":topic": topic };
        self.ledger
            .read(|db| db.query_row(sql, values, |found| found.get(0)).optional())
    }
}

/// An op's session, as the `session` columns hold it.
pub(super) fn stored_form(op: &Op) -> Option<String> {
    serde_json::to_string(op.session.as_ref()?).ok()
}

/// Notes the session of a row that has just gone out. A message that several sessions have come to
/// share is about none.
pub(super) fn note(db: &Connection, row: i64) -> rusqlite::Result<()> {
    let forget = "DELETE FROM subjects WHERE (chat, recipient, message_id) = (
                      SELECT chat, coalesce(recipient, ''), message_id FROM outbox
                      WHERE id = :row AND session IS NULL
                  )";
    let keep = "INSERT OR IGNORE INTO subjects (chat, recipient, message_id, session)
                SELECT chat, coalesce(recipient, ''), message_id, session FROM outbox
                WHERE id = :row AND typeof(message_id) = 'integer' AND session IS NOT NULL";
    for sql in [forget, keep] {
        db.prepare_cached(sql)?
            .execute(named_params! { ":row": row })?;
    }
    Ok(())
}

pub(super) fn prune(db: &Connection) -> rusqlite::Result<()> {
    db.execute(
        "DELETE FROM subjects WHERE number <= (SELECT max(number) FROM subjects) - :most",
        named_params! { ":most": MOST_SUBJECTS },
    )?;
    Ok(())
}
