//! What the ledger knows of the chat itself: its number, its topics, its pace and its last error.

use anyhow::Result;
use oc::sys::time::Time;
use rusqlite::{OptionalExtension, params};

use super::super::pace::Pace;
use super::Outbox;

impl Outbox {
    pub fn topic_id(&self, key: &str) -> Result<Option<i64>> {
        self.ledger.read(|db| {
            db.prepare_cached("SELECT topic FROM topics WHERE chat = ? AND key = ?")?
                .query_row(params![self.chat, key], |row| row.get(0))
                .optional()
        })
    }

    pub fn set_topic(&self, key: &str, topic: Option<i64>) -> Result<()> {
        match topic {
            Some(topic) => self
                .change(
                    "REPLACE INTO topics VALUES (?, ?, ?)",
                    params![self.chat, key, topic],
                )
                .map(drop),
            None => self
                .change(
                    "DELETE FROM topics WHERE chat = ? AND key = ?",
                    params![self.chat, key],
                )
                .map(drop),
        }
    }

    /// The number to write to, and the pace.
    pub fn destination(&self) -> Result<(String, Pace)> {
        let sql = "SELECT coalesce(moved_to, chat), called_at, held_until, slowdown FROM chats WHERE id = ?";
        let read = |row: &rusqlite::Row| {
            Ok((
                row.get(0)?,
                Pace {
                    called_at: Time(row.get(1)?),
                    held_until: Time(row.get(2)?),
                    slowdown: row.get(3)?,
                },
            ))
        };
        self.ledger.read(|db| db.query_row(sql, [self.chat], read))
    }

    pub fn set_pace(&self, pace: Pace) -> Result<()> {
        let sql = "UPDATE chats SET called_at = ?, held_until = ?, slowdown = ? WHERE id = ?";
        self.change(
            sql,
            params![
                pace.called_at.0,
                pace.held_until.0,
                pace.slowdown,
                self.chat
            ],
        )
        .map(drop)
    }

    pub fn set_error(&self, error: &str) -> Result<()> {
        self.change(
            "UPDATE chats SET error = ? WHERE id = ?",
            params![error, self.chat],
        )
        .map(drop)
    }

    /// Follows a group that has become a supergroup. Its messages have other numbers there.
    pub fn move_to(&self, chat: &str) -> Result<()> {
        self.ledger.write(|db| {
            db.execute("UPDATE chats SET moved_to = ? WHERE id = ?", params![chat, self.chat])?;
            db.execute(
                "UPDATE outbox SET message_id = NULL, filed = shown, filed_hash = shown_hash WHERE chat = ?",
                [self.chat],
            )
            .map(drop)
        })
    }
}
