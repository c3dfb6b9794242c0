//! A copy of some rows as the database has them, so that another thread can unpack them.

use std::cell::RefCell;
use std::io::Cursor;
use std::ops::Range;

use zstd::bulk::Decompressor;

use super::page::{self, LineProblem, Page, Place, Span};
use crate::openclaw::decode::entry::LINE_LIMIT;

/// A frame need not state its size, but OpenClaw packs no entry that is longer than this.
const LONGEST_PACKED_ENTRY: usize = 4 << 20;

thread_local! {
    /// Making one takes longer than unpacking a row.
    static UNPACKER: RefCell<Decompressor<'static>> = RefCell::default();
}

#[derive(Default)]
pub struct StoredRows {
    bytes: Vec<u8>,
    rows: Vec<StoredRow>,
    unpacked_size: usize,
}

struct StoredRow {
    seq: u64,
    payload: Payload,
}

/// Each range is a part of the rows' bytes.
enum Payload {
    Text(Range<usize>),
    Frame { range: Range<usize>, size: usize },
    Unreadable(LineProblem),
}

impl StoredRows {
    /// About how many bytes the unpacked rows take. It is at least the number of rows, so that
    /// rows which cannot be read fill a page too.
    pub fn size(&self) -> usize {
        self.unpacked_size.max(self.rows.len())
    }

    pub(super) fn push_text(&mut self, seq: u64, text: &[u8]) {
        let payload = Payload::Text(self.copy(text));
        self.unpacked_size += text.len();
        self.rows.push(StoredRow { seq, payload });
    }

    pub(super) fn push_frame(&mut self, seq: u64, frame: &[u8]) {
        match zstd::zstd_safe::get_frame_content_size(frame) {
            Ok(Some(size)) if size > LINE_LIMIT as u64 => {
                self.push_unreadable(seq, LineProblem::TooLong);
            }
            Ok(Some(size)) => {
                let size = size as usize;
                let range = self.copy(frame);
                let payload = Payload::Frame { range, size };
                self.unpacked_size += size;
                self.rows.push(StoredRow { seq, payload });
            }
            // Only unpacking it tells how much of the page it fills.
            Ok(None) | Err(_) => {
                let mut text = Vec::new();
                match append_unpacked(frame, LONGEST_PACKED_ENTRY, &mut text) {
                    Ok(()) => self.push_text(seq, &text),
                    Err(problem) => self.push_unreadable(seq, problem),
                }
            }
        }
    }

    pub(super) fn push_unreadable(&mut self, seq: u64, problem: LineProblem) {
        let payload = Payload::Unreadable(problem);
        self.rows.push(StoredRow { seq, payload });
    }

    fn copy(&mut self, bytes: &[u8]) -> Range<usize> {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        start..self.bytes.len()
    }

    pub fn unpack(&self) -> Page {
        let mut page = Page::default();
        page.bytes.reserve(self.unpacked_size);
        for row in &self.rows {
            let span = self.append_line(row, &mut page.bytes);
            page.spans.push(span);
        }
        page
    }

    /// This unpacks only the last row.
    pub fn last_place(&self) -> Option<Place> {
        let last = self.rows.last()?;
        Some(self.append_line(last, &mut Vec::new()).place)
    }

    fn append_line(&self, row: &StoredRow, out: &mut Vec<u8>) -> Span {
        let start = out.len();
        let appended = match &row.payload {
            Payload::Text(range) => {
                out.extend_from_slice(&self.bytes[range.clone()]);
                Ok(())
            }
            Payload::Frame { range, size } => {
                append_unpacked(&self.bytes[range.clone()], *size, out)
            }
            Payload::Unreadable(problem) => Err(*problem),
        };
        let line = &mut out[start..];
        replace_newlines(line);
        let place = Place {
            at: row.seq,
            next: row.seq.saturating_add(1),
            checksum: page::checksum(line),
        };
        let range = appended.map(|()| start..out.len());
        Span { place, range }
    }
}

/// A frame that holds more than `most` bytes is damaged.
fn append_unpacked(frame: &[u8], most: usize, out: &mut Vec<u8>) -> Result<(), LineProblem> {
    let start = out.len();
    out.reserve(most);
    let mut end_of_out = Cursor::new(&mut *out);
    end_of_out.set_position(start as u64);
    let unpacked =
        UNPACKER.with_borrow_mut(|unpacker| unpacker.decompress_to_buffer(frame, &mut end_of_out));
    if unpacked.is_ok_and(|size| size <= most) {
        Ok(())
    } else {
        out.truncate(start);
        Err(LineProblem::DamagedFrame)
    }
}

/// In JSON a newline can only be white space, and it would split a record that quotes the entry.
fn replace_newlines(mut entry: &mut [u8]) {
    while let Some(newline) = memchr::memchr(b'\n', entry) {
        entry[newline] = b' ';
        entry = &mut entry[newline + 1..];
    }
}
