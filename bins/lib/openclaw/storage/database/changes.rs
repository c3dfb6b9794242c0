//! Finding the transcripts and index entries that have changed, without reading any of them.
//!
//! Comparing every transcript's [`Window`] is sure, but costs a query over them all. The newest rows
//! are a cheap hint of where to look.

use anyhow::Result;
use rusqlite::{Row, named_params};

use super::Database;
use super::schema::Schema;
use crate::openclaw::hashing::{hash, hash_on};
use crate::sys::time::Time;

/// Rowids are reused after a deletion, so when the highest has not risen, this many before it count as new.
const RECHECKED_ROWS: i64 = 4;

// The columns of `select_windows`. Finding them by name would cost a search in every row.
const SESSION: usize = 0;
const UPDATED_AT: usize = 1;
const LAST_SEQ: usize = 2;
const GENERATION: usize = 3;

/// The state of one transcript's rows. OpenClaw calls a transcript a window.
#[derive(Clone, Copy, PartialEq)]
pub struct Window {
    /// Changes when the rows do. Positions store it.
    pub stamp: u64,
    pub updated: Option<Time>,
}

pub struct ListedWindow {
    pub session: String,
    pub window: Window,
}

#[derive(Clone, Copy)]
pub enum WindowFilter {
    All,
    WrittenSince(Time),
    /// The same, and each session's current window too.
    CurrentOrWrittenSince(Time),
}

/// The latest times of the index entries. One from the future must not hide those written after it.
#[derive(Clone, Copy, PartialEq)]
pub struct NewestEntries {
    /// The latest that is not in the future.
    past: i64,
    any: i64,
}

/// OpenClaw gives a transcript a new generation at each change that is not an append.
pub(super) fn select_windows(schema: &Schema) -> String {
    let updated_at = schema.column_or_null("session_windows", "transcript_updated_at");
    let generation = if schema.has("transcript_rewrite_watermarks", "generation") {
        "(SELECT generation FROM transcript_rewrite_watermarks g WHERE g.session_id = w.session_id)"
    } else {
        "NULL"
    };
    format!(
        "SELECT session_id,
                {updated_at},
                (SELECT max(seq) FROM transcript_events e WHERE e.session_id = w.session_id),
                {generation}
         FROM session_windows w"
    )
}

fn read_window(row: &Row) -> rusqlite::Result<ListedWindow> {
    let updated_at: Option<i64> = row.get(UPDATED_AT)?;
    let last_seq: Option<i64> = row.get(LAST_SEQ)?;
    let generation = row.get_ref(GENERATION)?.as_bytes().unwrap_or_default();
    let numbers = [updated_at, last_seq].map(|number| number.unwrap_or(-1).to_le_bytes());
    let window = Window {
        stamp: hash_on(hash(numbers.as_flattened()), generation),
        updated: updated_at.map(Time),
    };
    Ok(ListedWindow {
        session: row.get(SESSION)?,
        window,
    })
}

impl Database {
    /// A window whose time is not known passes any filter.
    pub fn windows(&self, filter: WindowFilter) -> Result<Vec<ListedWindow>> {
        let (since, alternative) = match filter {
            WindowFilter::All => return self.all_rows(&self.windows_sql, [], read_window),
            WindowFilter::WrittenSince(since) => (since, ""),
            WindowFilter::CurrentOrWrittenSince(since) => (
                since,
                "OR session_id IN (SELECT current_session_id FROM session_nodes)",
            ),
        };
        let updated_at = self
            .schema
            .column_or_null("session_windows", "transcript_updated_at");
        let sql = format!(
            "{} WHERE coalesce({updated_at}, :since) >= :since {alternative}",
            self.windows_sql
        );
        self.all_rows(&sql, named_params! { ":since": since.0 }, read_window)
    }

    pub fn window(&self, session: &str) -> Result<Option<ListedWindow>> {
        let sql = format!("{} WHERE session_id = :session", self.windows_sql);
        self.first_row(&sql, named_params! { ":session": session }, read_window)
    }

    /// The sessions of the rows added since `newest_rowid`, which it moves on. This is only a hint.
    pub fn lately_written(&self, newest_rowid: &mut i64) -> Result<Vec<String>> {
        let sql = "SELECT coalesce(max(rowid), 0) FROM transcript_events";
        let highest: i64 = self.value(sql, [])?.unwrap_or(0);
        let has_risen = *newest_rowid > 0 && highest > *newest_rowid;
        let from = if has_risen {
            *newest_rowid
        } else {
            highest.saturating_sub(RECHECKED_ROWS)
        };
        *newest_rowid = highest;
        // The `+` keeps SQLite from scanning its whole index of `session_id` for the distinct values.
        let sql = "SELECT DISTINCT +session_id FROM transcript_events WHERE rowid >= :from";
        self.all_rows(sql, named_params! { ":from": from }, |row| row.get(0))
    }

    /// The sessions whose index entry was written since `newest`, which it moves on.
    pub fn lately_indexed(&self, newest: &mut Option<NewestEntries>) -> Result<Vec<String>> {
        if !self.schema.has("session_nodes", "updated_at") {
            return Ok(Vec::new());
        }
        let now = Time::now().0;
        let found = NewestEntries {
            past: self.newest_entry_until(now)?,
            any: self.newest_entry_until(i64::MAX)?,
        };
        let before = match newest.replace(found) {
            Some(before) if before != found => before,
            _ => return Ok(Vec::new()),
        };
        // After our own clock is set back, a time that was past can be in the future.
        let after = if before.past > now {
            found.past.saturating_sub(1)
        } else {
            before.past
        };
        let mut sessions = self.indexed_between(after, now)?;
        sessions.extend(self.indexed_between(before.any.max(now), i64::MAX)?);
        Ok(sessions)
    }

    fn newest_entry_until(&self, until: i64) -> Result<i64> {
        let sql =
            "SELECT coalesce(max(updated_at), 0) FROM session_nodes WHERE updated_at <= :until";
        Ok(self
            .value(sql, named_params! { ":until": until })?
            .unwrap_or(0))
    }

    fn indexed_between(&self, after: i64, until: i64) -> Result<Vec<String>> {
        let sql = "SELECT current_session_id FROM session_nodes
                   WHERE updated_at > :after AND updated_at <= :until";
        self.all_rows(
            sql,
            named_params! { ":after": after, ":until": until },
            |row| row.get(0),
        )
    }
}
