//! Looking at the rows that wait.

use anyhow::Result;
use rusqlite::{OptionalExtension, named_params};

use super::{ChatStore, Priority, Revision, Row, RowState};

/// How much waits that is not urgent.
#[derive(Clone, Copy)]
pub struct BacklogSize {
    pub messages: u32,
    /// The lines that have not gone out in any form.
    pub lines: u32,
}

impl ChatStore {
    /// The first row in the queue that `may_go` accepts. It is given each row's id and thread, in order.
    pub fn first_waiting(
        &self,
        mut may_go: impl FnMut(i64, Option<String>) -> bool,
    ) -> Result<Option<Row>> {
        let sql = format!(
            "{} WHERE chat = :chat AND state = 'waiting' ORDER BY urgent DESC, turn, id",
            Row::SELECT
        );
        self.ledger.read(|db| {
            let mut statement = db.prepare_cached(&sql)?;
            let mut waiting = statement.query(named_params! { ":chat": self.chat })?;
            while let Some(stored) = waiting.next()? {
                if may_go(stored.get("id")?, stored.get("thread")?) {
                    return Row::read(db, stored).map(Some);
                }
            }
            Ok(None)
        })
    }

    /// The [`Priority::Update`] that has waited longest.
    pub fn oldest_update(&self) -> Result<Option<Row>> {
        let sql = format!(
            "{} WHERE chat = :chat AND state = 'waiting' AND urgent = :update ORDER BY turn, id",
            Row::SELECT
        );
        let values = named_params! { ":chat": self.chat, ":update": Priority::Update.number() };
        self.ledger.read(|db| {
            db.prepare_cached(&sql)?
                .query_row(values, |stored| Row::read(db, stored))
                .optional()
        })
    }

    /// The oldest rows for one topic that may go in a file and are `wanted`, up to the one that brings
    /// them to `bytes`.
    pub fn oldest_in_backlog(
        &self,
        topic: Option<i64>,
        bytes: usize,
        wanted: impl Fn(&Row) -> bool,
    ) -> Result<Vec<Row>> {
        let sql = format!(
            "{} WHERE chat = :chat AND state = 'waiting' AND urgent = 0 AND topic IS :topic
             ORDER BY turn, id",
            Row::SELECT
        );
        self.ledger.read(|db| {
            let mut statement = db.prepare(&sql)?;
            let mut waiting =
                statement.query(named_params! { ":chat": self.chat, ":topic": topic })?;
            let mut rows = Vec::new();
            let mut bytes_so_far = 0;
            while bytes_so_far < bytes
                && let Some(stored) = waiting.next()?
            {
                let row = Row::read(db, stored)?;
                if row.is_plain_feed() && wanted(&row) {
                    bytes_so_far += row.text.len();
                    rows.push(row);
                }
            }
            Ok(rows)
        })
    }

    /// This is asked before every message, so it stops counting far above any threshold.
    pub fn backlog_size(&self) -> Result<BacklogSize> {
        let sql = "SELECT count(*) AS messages, total(lines) AS lines
                   FROM (SELECT lines FROM outbox
                         WHERE chat = :chat AND state = 'waiting' AND urgent = 0 LIMIT 100000)";
        let read = |totals: &rusqlite::Row| {
            Ok(BacklogSize {
                messages: totals.get("messages")?,
                lines: totals.get::<_, f64>("lines")? as u32,
            })
        };
        self.ledger.read(|db| {
            db.prepare_cached(sql)?
                .query_row(named_params! { ":chat": self.chat }, read)
        })
    }

    /// How many topics of their own the rows that are not urgent are for.
    pub fn topics_in_backlog(&self) -> Result<u32> {
        let sql = "SELECT count(DISTINCT topic_key) FROM outbox
                   WHERE chat = :chat AND state = 'waiting' AND urgent = 0";
        let values = named_params! { ":chat": self.chat };
        self.ledger
            .read(|db| db.query_row(sql, values, |count| count.get(0)))
    }

    pub fn count(&self, state: RowState) -> Result<u32> {
        let sql = "SELECT count(*) FROM outbox WHERE chat = :chat AND state = :state";
        let values = named_params! { ":chat": self.chat, ":state": state.name() };
        self.ledger
            .read(|db| db.query_row(sql, values, |count| count.get(0)))
    }

    pub fn all_waiting(&self) -> Result<Vec<Revision>> {
        self.waiting_up_to(i64::MAX)
    }

    /// The revisions that wait with a turn no later than `last_turn`.
    pub fn waiting_up_to(&self, last_turn: i64) -> Result<Vec<Revision>> {
        let sql = "SELECT id, revision FROM outbox
                   WHERE chat = :chat AND state = 'waiting' AND turn <= :last_turn";
        let values = named_params! { ":chat": self.chat, ":last_turn": last_turn };
        self.ledger.read(|db| {
            db.prepare(sql)?
                .query_map(values, Revision::read)?
                .collect()
        })
    }

    /// The last turn that has been given out.
    pub fn last_turn(&self) -> Result<i64> {
        let sql = "SELECT turns FROM chats WHERE id = :chat";
        self.ledger.read(|db| {
            db.query_row(sql, named_params! { ":chat": self.chat }, |chat| {
                chat.get(0)
            })
        })
    }
}
