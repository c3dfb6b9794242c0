//! Splitting a stream into lines in bounded memory.
//!
//! Reading ([`Lines::fill`]) is apart from splitting ([`Lines::take`]), so that a caller knows when
//! it is about to wait and can flush first.

use std::io::{self, Read};

const CHUNK: usize = 64 << 10;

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
    limit: usize,
    buffer: Vec<u8>,
    /// `buffer[start..end]` is unread, and `buffer[start..searched]` holds no newline.
    start: usize,
    searched: usize,
    end: usize,
    offset: u64,
    /// How much of the current line was thrown away for being too long.
    dropped: u64,
    ended: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R, limit: usize) -> Self {
        let buffer = Vec::new();
        Lines {
            source,
            limit,
            buffer,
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
        if self.searched - self.start > self.limit {
            self.dropped += (self.searched - self.start) as u64;
            self.start = self.searched;
        }
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.searched, self.end, self.start) =
                (self.searched - self.start, self.end - self.start, 0);
            if self.buffer.len() > 16 * CHUNK {
                self.buffer.truncate(self.end);
                self.buffer.shrink_to(self.end + CHUNK);
            }
        }
        // Most reads of a transcript find a line or two, so the first one is small.
        let room = if self.buffer.is_empty() {
            CHUNK / 4
        } else {
            CHUNK
        };
        self.buffer
            .resize(self.buffer.len().max(self.end + room), 0);
        let count = loop {
            match self.source.read(&mut self.buffer[self.end..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        self.end += count;
        self.ended = count == 0;
        Ok(!self.ended || self.end > 0 || self.dropped > 0)
    }

    /// The next line of what has been read.
    pub fn take(&mut self) -> Option<Line<'_>> {
        let (stop, whole) = match memchr::memchr(b'\n', &self.buffer[self.searched..self.end]) {
            Some(at) => (self.searched + at, true),
            None if self.ended && (self.start < self.end || self.dropped > 0) => (self.end, false),
            None => {
                self.searched = self.end;
                return None;
            }
        };
        let (start, offset, dropped) = (self.start, self.offset, std::mem::take(&mut self.dropped));
        self.start = stop + usize::from(whole);
        self.searched = self.start;
        self.offset += dropped + (self.start - start) as u64;
        let fits = dropped == 0 && stop - start <= self.limit;
        Some(Line {
            offset,
            bytes: fits.then(|| &self.buffer[start..stop]),
            whole,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_costs_only_itself() {
        let input = format!("one\n{}\ntwo", "x".repeat(5 * CHUNK));
        let (mut lines, mut seen) = (Lines::new(input.as_bytes(), 10), Vec::new());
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
