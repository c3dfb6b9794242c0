//! Cutting a file into pages of whole lines, forwards or backwards, while it may be written to.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use serde::de::IgnoredAny;

use super::page::{self, CHECKED_HEAD, CHECKED_TAIL, LineProblem, PAGE_SIZE, Page, Place, Span};
use crate::openclaw::decode::entry::LINE_LIMIT;
use crate::sys::json;

/// What to do with a last line that lacks its newline.
#[derive(Clone, Copy, PartialEq)]
pub enum UnendedLine {
    /// The writer may be in the middle of it, and a later read will find the rest.
    Wait,
    /// Nothing will be added, or nobody will read again, so it counts if it is whole JSON.
    TakeIfWhole,
}

/// Up to `size` bytes at `offset`. There are fewer only at the end of the file.
pub fn read_at(file: &File, offset: u64, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size);
    while bytes.len() < size {
        let at = offset.saturating_add(bytes.len() as u64);
        let count = rustix::io::pread(file, rustix::buffer::spare_capacity(&mut bytes), at)?;
        if count == 0 {
            break;
        }
    }
    bytes.truncate(size);
    Ok(bytes)
}

/// The checksum of the bytes in `line`. `None` if the file ends before they do.
pub fn checksum_at(file: &File, line: Range<u64>) -> io::Result<Option<u64>> {
    let head_size = line.end.saturating_sub(line.start).min(CHECKED_HEAD as u64) as usize;
    let mut head = vec![0; head_size];
    let mut tail = vec![0; head_size.min(CHECKED_TAIL)];
    let tail_start = line.end - tail.len() as u64;
    let read = file
        .read_exact_at(&mut head, line.start)
        .and_then(|()| file.read_exact_at(&mut tail, tail_start));
    match read {
        Ok(()) => Ok(Some(page::checksum_of_ends(&head, &tail))),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        Err(error) => Err(error),
    }
}

/// About `size` bytes of lines from the offset `from` on, and at least one line if there is any.
pub fn read_page(file: &File, from: u64, size: usize, unended: UnendedLine) -> io::Result<Page> {
    let mut bytes = read_at(file, from, size)?;
    let mut reaches_end_of_file = bytes.len() < size;
    let first_line_is_longer = !reaches_end_of_file && memchr::memchr(b'\n', &bytes).is_none();
    if first_line_is_longer {
        let end = find_line_end(file, from + size as u64)?;
        let length = end.offset - from;
        if length > LINE_LIMIT as u64 + 1 {
            return page_of_overlong_line(file, from, end, unended);
        }
        bytes = read_at(file, from, length as usize)?;
        reaches_end_of_file = !end.has_newline;
    }

    let mut page = Page {
        bytes,
        ..Page::default()
    };
    let mut start = 0;
    for newline in memchr::memchr_iter(b'\n', &page.bytes) {
        page.spans
            .push(span_of(&page.bytes, from, start..newline + 1));
        start = newline + 1;
    }
    let rest = &page.bytes[start..];
    if reaches_end_of_file && !rest.is_empty() {
        // Even when nobody waits for the rest, half a line is not an entry that a position may pass.
        if unended == UnendedLine::TakeIfWhole && is_whole_json(rest) {
            page.spans
                .push(span_of(&page.bytes, from, start..page.bytes.len()));
        } else {
            page.left_half_line = true;
        }
    }
    Ok(page)
}

/// The line at `range` of `bytes`, which were read from the offset `from`.
fn span_of(bytes: &[u8], from: u64, range: Range<usize>) -> Span {
    let place = Place {
        at: from + range.start as u64,
        next: from + range.end as u64,
        checksum: page::checksum(&bytes[range.clone()]),
    };
    Span {
        place,
        range: Ok(range),
    }
}

fn is_whole_json(line: &[u8]) -> bool {
    serde_json::from_str::<IgnoredAny>(&json::mend(line)).is_ok()
}

struct LineEnd {
    /// Just past the newline, or else the end of the file.
    offset: u64,
    has_newline: bool,
}

/// The end of the line that goes on at `offset`.
fn find_line_end(file: &File, mut offset: u64) -> io::Result<LineEnd> {
    loop {
        let bytes = read_at(file, offset, PAGE_SIZE)?;
        if bytes.is_empty() {
            return Ok(LineEnd {
                offset,
                has_newline: false,
            });
        }
        if let Some(newline) = memchr::memchr(b'\n', &bytes) {
            offset += newline as u64 + 1;
            return Ok(LineEnd {
                offset,
                has_newline: true,
            });
        }
        offset += bytes.len() as u64;
    }
}

/// A page that has a line's place but not its bytes, so that a reader can pass over it.
fn page_of_overlong_line(
    file: &File,
    at: u64,
    end: LineEnd,
    unended: UnendedLine,
) -> io::Result<Page> {
    let mut page = Page::default();
    if !end.has_newline && unended == UnendedLine::Wait {
        page.left_half_line = true;
    } else if let Some(checksum) = checksum_at(file, at..end.offset)? {
        page.spans.push(Span {
            place: Place {
                at,
                next: end.offset,
                checksum,
            },
            range: Err(LineProblem::TooLong),
        });
    }
    Ok(page)
}

/// A page that was found by going backwards.
pub struct EarlierPage {
    pub page: Page,
    /// Where its first line starts, which is where the page before it ends.
    pub start: u64,
}

/// The lines in the `size` bytes before the offset `before`, or the one long line that ends there.
pub fn read_page_before(
    file: &File,
    before: u64,
    size: usize,
    unended: UnendedLine,
) -> io::Result<EarlierPage> {
    let before = before.min(file.metadata()?.len());
    let start = find_page_start(file, before, size)?;
    // One byte more than the lines take shows whether the file ends with them.
    let length = (before - start).min(size as u64 + 1) as usize + 1;
    let mut page = read_page(file, start, length, unended)?;
    page.spans.retain(|span| span.place.at < before);
    Ok(EarlierPage { page, start })
}

fn find_page_start(file: &File, before: u64, size: usize) -> io::Result<u64> {
    // The byte just before `before` is the last line's own newline, which starts no line of the page.
    let end = before.saturating_sub(1);
    let from = end.saturating_sub(size as u64);
    if from == 0 {
        return Ok(0);
    }
    match memchr::memchr(b'\n', &read_at(file, from, size)?) {
        Some(newline) => Ok(from + newline as u64 + 1),
        None => find_line_start(file, from),
    }
}

/// The start of the line that goes on at `offset`.
fn find_line_start(file: &File, mut offset: u64) -> io::Result<u64> {
    while offset > 0 {
        let from = offset.saturating_sub(PAGE_SIZE as u64);
        let bytes = read_at(file, from, (offset - from) as usize)?;
        if let Some(newline) = memchr::memrchr(b'\n', &bytes) {
            return Ok(from + newline as u64 + 1);
        }
        offset = from;
    }
    Ok(0)
}

/// Turns offsets into line numbers. It goes on from its last answer, so that warnings about many
/// lines of one file cost one pass over it.
#[derive(Default)]
pub struct LineCounter {
    offset: u64,
    lines_before: u64,
}

impl LineCounter {
    /// The number, from 1, of the line that starts at `offset`.
    pub fn number_at(&mut self, file: &File, offset: u64) -> u64 {
        if offset < self.offset {
            *self = LineCounter::default();
        }
        loop {
            let size = (offset - self.offset).min(PAGE_SIZE as u64) as usize;
            let bytes = read_at(file, self.offset, size).unwrap_or_default();
            if bytes.is_empty() {
                return self.lines_before + 1;
            }
            self.offset += bytes.len() as u64;
            self.lines_before += memchr::memchr_iter(b'\n', &bytes).count() as u64;
        }
    }
}
