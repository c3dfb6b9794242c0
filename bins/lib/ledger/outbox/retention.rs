//! Deleting the rows that are done with.

use std::time::Duration;

use anyhow::Result;
use rusqlite::{Connection, named_params};

use super::{ChatStore, RowState, subjects};
use crate::sys::time::Time;

/// How many rows in one state a chat keeps, and for how long.
#[derive(Clone, Copy)]
pub struct Retention {
    pub rows: i64,
    pub age: Duration,
}

impl ChatStore {
    /// Deletes the rows that are past their retention, and gives their pages back to the disk.
    /// Returns how many of them had been set aside, since their text is lost with them.
    pub fn prune(&self, sent: Retention, aside: Retention, now: Time) -> Result<usize> {
        self.ledger.write(|db| {
            // A row that is dated by a clock that was ahead would never grow old.
            db.execute(
                "UPDATE outbox SET changed_at = :now WHERE state != 'waiting' AND changed_at > :now",
                named_params! { ":now": now.0 },
            )?;
            self.delete_old(db, RowState::Sent, sent, now)?;
            let deleted_aside = self.delete_old(db, RowState::Aside, aside, now)?;
            db.execute(
                "DELETE FROM orders WHERE received_at < :oldest_kept",
                named_params! { ":oldest_kept": (now - sent.age).0 },
            )?;
            subjects::prune(db)?;
            release_free_pages(db)?;
            Ok(deleted_aside)
        })
    }

    /// The age applies to every chat, so that one which is not used any more is emptied too.
    fn delete_old(
        &self,
        db: &Connection,
        state: RowState,
        keep: Retention,
        now: Time,
    ) -> rusqlite::Result<usize> {
        // Turns give the order of the rows whatever the clock has done. However busy the feed is,
        // a button must still work in the morning, and a pinned message is edited for ever.
        let sql = "DELETE FROM outbox
                   WHERE state = :state AND pin IS NULL AND (changed_at < :oldest_kept OR id IN (
                       SELECT id FROM outbox
                       WHERE chat = :chat AND state = :state
                         AND id NOT IN (SELECT row FROM buttons WHERE state != 'gone')
                       ORDER BY turn DESC, id DESC LIMIT -1 OFFSET :rows_kept
                   ))";
        let values = named_params! {
            ":state": state.name(),
            ":oldest_kept": (now - keep.age).0,
            ":chat": self.chat,
            ":rows_kept": keep.rows,
        };
        db.execute(sql, values)
    }
}

/// SQLite frees one page for each step of this statement.
fn release_free_pages(db: &Connection) -> rusqlite::Result<()> {
    let mut statement = db.prepare("PRAGMA incremental_vacuum")?;
    let mut steps = statement.query([])?;
    while steps.next()?.is_some() {}
    Ok(())
}
