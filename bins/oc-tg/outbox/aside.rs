//! The rows that are done with: setting them aside, bringing them back, and pruning.

use std::time::Duration;

use anyhow::Result;
use oc::ledger::{StateOwner, slots};
use oc::sys::time::{DAY, Time};
use oc::text::plural;
use oc::warn;
use rusqlite::{Connection, params};

use super::super::blame::RefusalStreak;
use super::{Outbox, Row};

/// How many rows in a state a chat keeps, and for how long.
struct Retention {
    state: &'static str,
    rows: i64,
    age: Duration,
}

/// Sent rows are kept for later edits. `oc-merge` has no more messages open than this.
const SENT: Retention = Retention {
    state: "sent",
    rows: 2048,
    age: DAY.saturating_mul(7),
};
const ASIDE: Retention = Retention {
    state: "aside",
    rows: 1000,
    age: DAY.saturating_mul(30),
};

impl Outbox {
    /// A newer revision gets its own chance.
    pub fn set_aside(&self, row: &Row, error: &str, now: Time) -> Result<()> {
        let sql = "UPDATE outbox SET state = 'aside', error = ?, changed_at = ? WHERE id = ? AND revision = ?";
        self.change(sql, params![error, now.0, row.id, row.revision])
            .map(drop)
    }

    /// Queues again all that was set aside.
    pub fn retry(&self) -> Result<usize> {
        self.change(
            "UPDATE outbox SET state = 'waiting', error = NULL WHERE chat = ? AND state = 'aside'",
            [self.chat],
        )
    }

    /// Gives these rows their places in the queue back, if they were set aside.
    pub fn queue_again(&self, rows: &[i64]) -> Result<()> {
        let sql =
            "UPDATE outbox SET state = 'waiting', error = NULL WHERE id = ? AND state = 'aside'";
        rows.iter()
            .try_for_each(|row| self.change(sql, [row]).map(drop))
    }

    fn owner(&self) -> StateOwner {
        StateOwner::Chat(self.chat)
    }

    pub fn refusal_streak(&self) -> Result<RefusalStreak> {
        Ok(self
            .ledger
            .recall(&self.owner(), &slots::chat::REFUSALS)?
            .unwrap_or_default())
    }

    pub fn set_refusal_streak(&self, streak: &RefusalStreak) -> Result<()> {
        self.ledger.amend(
            &self.owner(),
            &slots::chat::REFUSALS,
            |stored: &mut RefusalStreak| stored.clone_from(streak),
        )
    }

    /// Deletes the rows that are past their retention, and gives their pages back.
    pub fn prune(&self, now: Time) -> Result<()> {
        let set_aside = self.ledger.write(|db| {
            // A row from a clock that was ahead would never grow old.
            db.execute(
                "UPDATE outbox SET changed_at = ?1 WHERE state != 'waiting' AND changed_at > ?1",
                [now.0],
            )?;
            self.delete_old(db, SENT, now)?;
            let set_aside = self.delete_old(db, ASIDE, now)?;
            db.prepare("PRAGMA incremental_vacuum")?
                .query_map([], |_| Ok(()))?
                .collect::<rusqlite::Result<()>>()?;
            Ok(set_aside)
        })?;
        if set_aside > 0 {
            warn!(
                "deleted the oldest {} of those set aside",
                plural(set_aside, "message")
            );
        }
        Ok(())
    }

    fn delete_old(&self, db: &Connection, keep: Retention, now: Time) -> rusqlite::Result<usize> {
        // Turns give the rows' order whatever the clock has done.
        let sql = "DELETE FROM outbox WHERE state = ?1 AND (changed_at < ?2 OR id IN
                   (SELECT id FROM outbox WHERE chat = ?3 AND state = ?1
                    ORDER BY turn DESC, id DESC LIMIT -1 OFFSET ?4))";
        db.execute(
            sql,
            params![keep.state, (now - keep.age).0, self.chat, keep.rows],
        )
    }
}
