//! Reading a transcript's rows as a page of lines.
//!
//! A row has its entry as text in `event_json` or, from 2026.9.6 and if it is long, as a zstd frame in
//! `event_zstd`. Its `seq` counts from 0 within the transcript.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::Result;
use rusqlite::{Row, named_params};

use super::Database;
use super::schema::Schema;
use crate::openclaw::decode::entry::LINE_LIMIT;
use crate::openclaw::storage::page::{LineProblem, Page};
use crate::openclaw::storage::stored_rows::StoredRows;

// The columns of `select_rows`. Finding them by name would cost a search in every row.
const SEQ: usize = 0;
const TEXT: usize = 1;
const FRAME: usize = 2;
const HAS_TEXT: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    OldestFirst,
    NewestFirst,
}

/// Text over the limit is left out by the query, so that SQLite never loads it.
pub(super) fn select_rows(schema: &Schema) -> String {
    let frame = schema.column_or_null("transcript_events", "event_zstd");
    format!(
        "SELECT seq,
                CASE WHEN octet_length(event_json) <= {LINE_LIMIT} THEN event_json END,
                {frame},
                event_json IS NOT NULL
         FROM transcript_events
         WHERE session_id = :session AND seq >= :from AND seq < :before
         ORDER BY seq"
    )
}

impl Database {
    /// About `size` bytes of the rows whose `seq` is in the range, and at least one if there is any.
    pub fn page(&self, session: &str, seqs: Range<u64>, order: Order, size: usize) -> Result<Page> {
        Ok(self.stored_rows(session, seqs, order, size)?.unpack())
    }

    /// The same rows, not yet unpacked.
    pub fn stored_rows(
        &self,
        session: &str,
        seqs: Range<u64>,
        order: Order,
        size: usize,
    ) -> Result<StoredRows> {
        let sql = match order {
            Order::OldestFirst => Cow::from(&self.rows_sql),
            Order::NewestFirst => Cow::from(format!("{} DESC", self.rows_sql)),
        };
        let from = i64::try_from(seqs.start).unwrap_or(i64::MAX);
        let before = i64::try_from(seqs.end).unwrap_or(i64::MAX);
        self.with_statement(&sql, |statement| {
            let mut rows = statement
                .query(named_params! { ":session": session, ":from": from, ":before": before })?;
            let mut stored = StoredRows::default();
            while stored.size() < size
                && let Some(row) = rows.next()?
            {
                append_row(row, &mut stored)?;
            }
            Ok(stored)
        })
    }

    /// A page of the one row with this `seq`, which is empty if there is no such row.
    pub fn row(&self, session: &str, seq: u64) -> Result<Page> {
        self.page(session, seq..seq.saturating_add(1), Order::OldestFirst, 1)
    }

    /// Whether the rows of a transcript that has a cold archive hold anything that it lacks.
    ///
    /// Until schema 39 cold storage deletes the rows. From then on it keeps them and takes most of
    /// their entries, a few at a time. True in doubt, so that a locked database fails the read and
    /// does not pass for empty.
    pub fn may_have_warm_rows(&self, session: &str) -> bool {
        self.has_warm_rows(session).unwrap_or(true)
    }

    fn has_warm_rows(&self, session: &str) -> Result<bool> {
        let params = named_params! { ":session": session };
        let sql = "SELECT max(seq) FROM transcript_events WHERE session_id = :session";
        let Some(last_seq) = self.value::<Option<i64>>(sql, params)?.flatten() else {
            return Ok(false);
        };
        // The archive's row goes when the entries come back, which may be since the last listing.
        let column = self
            .schema
            .column_or_null("session_transcript_cold_archives", "last_seq");
        let sql = format!(
            "SELECT {column} FROM session_transcript_cold_archives WHERE session_id = :session"
        );
        let last_cold_seq: Option<i64> = self.value(&sql, params)?.flatten();
        Ok(last_cold_seq < Some(last_seq))
    }
}

fn append_row(row: &Row, rows: &mut StoredRows) -> rusqlite::Result<()> {
    let seq = row.get::<_, i64>(SEQ)? as u64;
    if let Ok(text) = row.get_ref(TEXT)?.as_bytes() {
        rows.push_text(seq, text);
    } else if let Ok(frame) = row.get_ref(FRAME)?.as_bytes() {
        rows.push_frame(seq, frame);
    } else if row.get(HAS_TEXT)? {
        rows.push_unreadable(seq, LineProblem::TooLong);
    } else {
        rows.push_unreadable(seq, LineProblem::UnknownPayload);
    }
    Ok(())
}
