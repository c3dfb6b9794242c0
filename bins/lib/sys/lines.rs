//! Splitting a stream into lines in bounded memory.
//!
//! Reading ([`Lines::fill`]) is apart from splitting ([`Lines::take`]), so that a caller knows when
//! it is about to wait and can flush first.

use std::io::{self, Read};

/// How much room a read is given.
const CHUNK: usize = 64 << 10;
/// Most reads of a transcript find a line or two, so the first one is small.
const FIRST_CHUNK: usize = CHUNK / 4;
/// A buffer that a long line has grown past this is given back once the line is taken.
const LARGEST_KEPT_BUFFER: usize = 16 * CHUNK;

pub struct Line<'a> {
    /// Where the line starts in the stream.
    pub offset: u64,
    /// The line without its newline, or `None` when it was over the limit.
    pub bytes: Option<&'a [u8]>,
    /// False for a last line that has no newline.
    pub whole: bool,
}

pub struct Lines<R> {
    source: R,
    /// The most bytes in a line.
    limit: usize,
    buffer: Vec<u8>,
    /// `buffer[start..end]` is unread, and `buffer[start..searched]` holds no newline.
    start: usize,
    searched: usize,
    end: usize,
    /// Where the current line starts in the stream.
    offset: u64,
    /// How much of the current line was thrown away for being too long.
    dropped: u64,
    ended: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R, limit: usize) -> Self {
        Lines {
            source,
            limit,
            buffer: Vec::new(),
            start: 0,
            searched: 0,
            end: 0,
            offset: 0,
            dropped: 0,
            ended: false,
        }
    }

    /// Reads once. Returns false when there is nothing more to [`take`](Self::take).
    pub fn fill(&mut self) -> io::Result<bool> {
        if self.ended {
            return Ok(false);
        }
        self.drop_overlong_line();
        self.make_room();
        let count = loop {
            match self.source.read(&mut self.buffer[self.end..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        self.end += count;
        self.ended = count == 0;
        Ok(!self.ended || self.has_unread())
    }

    fn has_unread(&self) -> bool {
        self.start < self.end || self.dropped > 0
    }

    /// Throws away what has been read of the current line, if it is already over the limit.
    fn drop_overlong_line(&mut self) {
        let length = self.searched - self.start;
        if length > self.limit {
            self.dropped += length as u64;
            self.start = self.searched;
        }
    }

    /// Moves what is unread to the front of the buffer, and leaves room for a read after it.
    fn make_room(&mut self) {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.searched -= self.start;
            self.end -= self.start;
            self.start = 0;
            if self.buffer.len() > LARGEST_KEPT_BUFFER {
                self.buffer.truncate(self.end);
                self.buffer.shrink_to(self.end + CHUNK);
            }
        }
        let room = if self.buffer.is_empty() {
            FIRST_CHUNK
        } else {
            CHUNK
        };
        if self.buffer.len() < self.end + room {
            self.buffer.resize(self.end + room, 0);
        }
    }

    /// The next line of what has been read.
    pub fn take(&mut self) -> Option<Line<'_>> {
        let newline = memchr::memchr(b'\n', &self.buffer[self.searched..self.end]);
        let line_end = match newline {
            Some(at) => self.searched + at,
            None if self.ended && self.has_unread() => self.end,
            None => {
                self.searched = self.end;
                return None;
            }
        };
        let whole = newline.is_some();
        let next_start = if whole { line_end + 1 } else { line_end };
        let bytes = &self.buffer[self.start..line_end];
        let fits = self.dropped == 0 && bytes.len() <= self.limit;
        let line = Line {
            offset: self.offset,
            bytes: fits.then_some(bytes),
            whole,
        };
        self.offset += self.dropped + (next_start - self.start) as u64;
        self.dropped = 0;
        self.start = next_start;
        self.searched = next_start;
        Some(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_costs_only_itself() {
        let input = format!("one\n{}\ntwo", "x".repeat(5 * CHUNK));
        let mut lines = Lines::new(input.as_bytes(), 10);
        let mut seen = Vec::new();
        while lines.fill().unwrap() {
            while let Some(line) = lines.take() {
                seen.push((line.offset, line.bytes.map(<[u8]>::to_vec), line.whole));
            }
            assert!(lines.buffer.len() < 2 * CHUNK);
        }
        let last = 5 + 5 * CHUNK as u64;
        assert_eq!(
            seen,
            [
                (0, Some("one".into()), true),
                (4, None, true),
                (last, Some("two".into()), false)
            ]
        );
    }
}
