//! Reading a transcript's rows as a page of lines.
//!
//! A row has its entry as text in `event_json` or, from 2026.9.6 and if it is long, as a zstd frame in
//! `event_zstd`. Its `seq` counts from 0 within the transcript.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

use anyhow::Result;
use rusqlite::{Row, named_params};

use super::Database;
use super::schema::Schema;
use crate::openclaw::decode::entry::LINE_LIMIT;
use crate::openclaw::storage::page::{self, LineProblem, Page, Place, Span};

/// A frame need not state its size, but OpenClaw packs no entry that is longer than this.
const LONGEST_PACKED_ENTRY: u64 = 4 << 20;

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
        let sql = match order {
            Order::OldestFirst => Cow::from(&self.rows_sql),
            Order::NewestFirst => Cow::from(format!("{} DESC", self.rows_sql)),
        };
        let from = i64::try_from(seqs.start).unwrap_or(i64::MAX);
        let before = i64::try_from(seqs.end).unwrap_or(i64::MAX);
        self.with_statement(&sql, |statement| {
            let mut rows = statement
                .query(named_params! { ":session": session, ":from": from, ":before": before })?;
            let mut page = Page::default();
            // Rows are counted too, since one that cannot be read adds no bytes.
            while page.bytes.len() < size
                && page.len() < size
                && let Some(row) = rows.next()?
            {
                self.append_row(row, &mut page)?;
            }
            Ok(page)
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

    fn append_row(&self, row: &Row, page: &mut Page) -> rusqlite::Result<()> {
        let seq = row.get::<_, i64>(SEQ)? as u64;
        let start = page.bytes.len();
        let appended = if let Ok(text) = row.get_ref(TEXT)?.as_bytes() {
            page.bytes.extend_from_slice(text);
            Ok(())
        } else if let Ok(frame) = row.get_ref(FRAME)?.as_bytes() {
            self.append_frame(frame, &mut page.bytes)
        } else if row.get(HAS_TEXT)? {
            Err(LineProblem::TooLong)
        } else {
            Err(LineProblem::UnknownPayload)
        };
        let line = &mut page.bytes[start..];
        replace_newlines(line);
        let place = Place {
            at: seq,
            next: seq + 1,
            checksum: page::checksum(line),
        };
        let range = appended.map(|()| start..page.bytes.len());
        page.spans.push(Span { place, range });
        Ok(())
    }

    fn append_frame(&self, frame: &[u8], out: &mut Vec<u8>) -> Result<(), LineProblem> {
        let stated_size = zstd::zstd_safe::get_frame_content_size(frame)
            .ok()
            .flatten();
        let size = stated_size.unwrap_or(LONGEST_PACKED_ENTRY);
        if size > LINE_LIMIT as u64 {
            return Err(LineProblem::TooLong);
        }
        let entry = self
            .unpack(frame, size as usize)
            .map_err(|_| LineProblem::DamagedFrame)?;
        out.extend_from_slice(&entry);
        Ok(())
    }

    fn unpack(&self, frame: &[u8], size: usize) -> io::Result<Vec<u8>> {
        let mut slot = self.unpacker.borrow_mut();
        let unpacker = match &mut *slot {
            Some(unpacker) => unpacker,
            empty => empty.insert(zstd::bulk::Decompressor::new()?),
        };
        unpacker.decompress(frame, size)
    }
}

/// In JSON a newline can only be white space, and it would split a record that quotes the entry.
fn replace_newlines(mut entry: &mut [u8]) {
    while let Some(newline) = memchr::memchr(b'\n', entry) {
        entry[newline] = b' ';
        entry = &mut entry[newline + 1..];
    }
}
