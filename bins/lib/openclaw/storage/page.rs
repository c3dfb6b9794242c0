//! A batch of stored lines, each with the place where it was found.
//!
//! A page is a copy, so no transaction is open while its events are written to a pipe.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::openclaw::hashing::{hash, hash_on};
use crate::sys::json;

/// About how many bytes of lines are read at once.
pub const PAGE_SIZE: usize = 128 << 10;

/// How many bytes at the start of a line, and at its end, go into its checksum.
pub const CHECKED_HEAD: usize = 192;
pub const CHECKED_TAIL: usize = 64;

/// Where a line is, and enough of a hash to tell whether it is still there. Positions store it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// The line's offset in a file, or its row's `seq`.
    pub at: u64,
    /// The same for the line after it.
    pub next: u64,
    #[serde(rename = "check")]
    pub checksum: u64,
}

/// A hash of a line's two ends, so that checking a long line does not take reading it.
pub fn checksum(line: &[u8]) -> u64 {
    let head = &line[..line.len().min(CHECKED_HEAD)];
    let tail = &line[line.len().saturating_sub(CHECKED_TAIL)..];
    checksum_of_ends(head, tail)
}

pub fn checksum_of_ends(head: &[u8], tail: &[u8]) -> u64 {
    hash_on(hash(head), tail)
}

/// Why a line's bytes cannot be had.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum LineProblem {
    #[error("it is over 64 MiB")]
    TooLong,
    #[error("its zstd frame is damaged")]
    DamagedFrame,
    #[error("it has no payload in a form that this oc knows")]
    UnknownPayload,
}

/// One line of a [`Page`].
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub place: Place,
    pub bytes: Result<&'a [u8], LineProblem>,
}

impl<'a> Line<'a> {
    /// The line, ready to be parsed. One whose bytes cannot be had is empty, and so is no entry.
    pub fn text(&self) -> Cow<'a, str> {
        json::mend(self.bytes.unwrap_or_default())
    }
}

#[derive(Default)]
pub struct Page {
    pub(super) bytes: Vec<u8>,
    pub(super) spans: Vec<Span>,
    /// The file ends in a line that is still being written, which this page leaves out.
    pub left_half_line: bool,
}

/// The part of a page's bytes that is one line.
pub(super) struct Span {
    pub place: Place,
    pub range: Result<Range<usize>, LineProblem>,
}

impl Page {
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// All its lines at once, and perhaps the start of the next.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn line(&self, index: usize) -> Option<Line<'_>> {
        self.spans.get(index).map(|span| self.line_of(span))
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.spans.iter().map(|span| self.line_of(span))
    }

    fn line_of(&self, span: &Span) -> Line<'_> {
        Line {
            place: span.place,
            bytes: span.range.clone().map(|range| &self.bytes[range]),
        }
    }
}
