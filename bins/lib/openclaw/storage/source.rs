//! Stored lines, a page at a time, forwards or backwards, from a file or from a table.
//!
//! A page is a copy, so no transaction is open while its events are written to a pipe.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::database::Database;
use crate::openclaw::decode::entry::LINE_LIMIT;
use crate::openclaw::{hash, hash_on};

const PAGE: usize = 128 << 10;
const HEAD: usize = 192;
const TAIL: usize = 64;

/// Where a line is, and enough of a hash to tell whether it is still there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// Its offset or `seq`.
    pub at: u64,
    /// That of the line after it.
    pub next: u64,
    pub check: u64,
}

pub fn check(line: &[u8]) -> u64 {
    hash_on(
        hash(&line[..line.len().min(HEAD)]),
        &line[line.len().saturating_sub(TAIL)..],
    )
}

/// A line, or why it cannot be had.
pub type Line<'a> = Result<&'a [u8], &'static str>;

pub const TOO_LONG: &str = "it is over 64 MiB";

#[derive(Default)]
pub struct Page {
    pub bytes: Vec<u8>,
    pub lines: Vec<(Place, Result<Range<usize>, &'static str>)>,
    /// A last line without its newline was held back.
    pub held: bool,
}

impl Page {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Place, Line<'_>)> {
        self.lines
            .iter()
            .map(|(place, range)| (*place, range.clone().map(|range| &self.bytes[range])))
    }
}

enum Medium {
    File(File),
    Rows(Rc<Database>, String),
}

pub struct Source {
    medium: Medium,
    name: String,
    /// Nobody will add to it, so a last line needs no newline.
    finished: bool,
    /// An offset, and how many lines are before it.
    counted: (u64, u64),
}

impl Source {
    pub fn file(file: File, name: String, finished: bool) -> Source {
        Source {
            medium: Medium::File(file),
            name,
            finished,
            counted: (0, 0),
        }
    }

    pub fn rows(database: Rc<Database>, session: &str) -> Source {
        let name = format!("{}: session {session}", database.path.display());
        Source {
            medium: Medium::Rows(database, session.to_owned()),
            name,
            finished: false,
            counted: (0, 0),
        }
    }

    pub fn database(&self) -> Option<(&Database, &str)> {
        if let Medium::Rows(database, session) = &self.medium {
            Some((database, session))
        } else {
            None
        }
    }

    /// Whether the line is still where it was.
    pub fn holds(&self, place: Place) -> Result<bool> {
        match &self.medium {
            Medium::File(file) => Ok(check_in(file, place.at..place.next)
                .with_context(|| self.unreadable())?
                == Some(place.check)),
            Medium::Rows(database, session) => {
                let page =
                    database.page(session, place.at..place.at.saturating_add(1), false, 1)?;
                Ok(page.lines.first().is_some_and(|(found, _)| *found == place))
            }
        }
    }

    /// The lines that follow `after`, or `None` if that line has moved.
    pub fn after(&self, after: Option<Place>) -> Result<Option<Page>> {
        let page = self.forward(after.map_or(0, |place| place.next), PAGE)?;
        // Checked last: a rewrite in between would have moved the line as well.
        Ok(after
            .map_or(Ok(true), |place| self.holds(place))?
            .then_some(page))
    }

    /// About `size` bytes of lines from `from` on, and at least one if there is any.
    pub fn forward(&self, from: u64, size: usize) -> Result<Page> {
        match &self.medium {
            Medium::File(file) => {
                read_page(file, from, size, self.finished).with_context(|| self.unreadable())
            }
            Medium::Rows(database, session) => database.page(session, from..u64::MAX, false, size),
        }
    }

    /// Shows `visit` each line from `from` on, until it returns false.
    pub fn walk(
        &self,
        mut from: u64,
        mut visit: impl FnMut(Place, Line) -> Result<bool>,
    ) -> Result<()> {
        let mut size = 2048;
        loop {
            let page = self.forward(from, size)?;
            for (place, line) in page.iter() {
                from = place.next;
                if !visit(place, line)? {
                    return Ok(());
                }
            }
            if page.lines.is_empty() {
                return Ok(());
            }
            size = PAGE.min(size * 4);
        }
    }

    /// Shows `visit` each line that starts before `before`, newest first, until it returns false.
    pub fn walk_back(
        &self,
        mut before: u64,
        mut visit: impl FnMut(Place, Line) -> Result<bool>,
    ) -> Result<()> {
        let mut size = 2048;
        while before > 0 {
            let page = match &self.medium {
                Medium::File(file) => {
                    let (start, page) = read_back(file, before, size, self.finished)
                        .with_context(|| self.unreadable())?;
                    before = start;
                    page
                }
                Medium::Rows(database, session) => {
                    let mut page = database.page(session, 0..before, true, size)?;
                    page.lines.reverse();
                    before = page.lines.first().map_or(0, |(place, _)| place.at);
                    page
                }
            };
            for (place, line) in page.iter().rev() {
                if !visit(place, line)? {
                    return Ok(());
                }
            }
            size = PAGE.min(size * 4);
        }
        Ok(())
    }

    /// `file:line`, for a warning.
    pub fn name_of(&mut self, place: Place) -> String {
        let Medium::File(file) = &self.medium else {
            return format!("{}, seq {}", self.name, place.at);
        };
        let (mut at, mut lines) = if self.counted.0 <= place.at {
            self.counted
        } else {
            (0, 0)
        };
        while let Some(bytes) = read(file, at, (place.at - at).min(PAGE as u64) as usize)
            .ok()
            .filter(|bytes| !bytes.is_empty())
        {
            at += bytes.len() as u64;
            lines += memchr::memchr_iter(b'\n', &bytes).count() as u64;
        }
        self.counted = (at, lines);
        format!("{}:{}", self.name, lines + 1)
    }

    fn unreadable(&self) -> String {
        format!("cannot read {}", self.name)
    }
}

/// Up to `size` bytes at `offset`.
pub fn read(file: &File, offset: u64, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size);
    while bytes.len() < size {
        let at = offset.saturating_add(bytes.len() as u64);
        if rustix::io::pread(file, rustix::buffer::spare_capacity(&mut bytes), at)? == 0 {
            break;
        }
    }
    bytes.truncate(size);
    Ok(bytes)
}

fn check_in(file: &File, line: Range<u64>) -> io::Result<Option<u64>> {
    let size = line.end.saturating_sub(line.start).min(HEAD as u64) as usize;
    let (mut head, mut tail) = (vec![0; size], vec![0; size.min(TAIL)]);
    let from = line.end - tail.len() as u64;
    match file
        .read_exact_at(&mut head, line.start)
        .and_then(|()| file.read_exact_at(&mut tail, from))
    {
        Ok(()) => Ok(Some(hash_on(hash(head), tail))),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        Err(error) => Err(error),
    }
}

/// Where the line that goes on at `from` ends, and whether it ends in a newline.
fn line_end(file: &File, mut from: u64) -> io::Result<(u64, bool)> {
    loop {
        let bytes = read(file, from, PAGE)?;
        match memchr::memchr(b'\n', &bytes) {
            Some(at) => return Ok((from + at as u64 + 1, true)),
            None if bytes.is_empty() => return Ok((from, false)),
            None => from += bytes.len() as u64,
        }
    }
}

fn read_page(file: &File, from: u64, size: usize, finished: bool) -> io::Result<Page> {
    let mut page = Page {
        bytes: read(file, from, size)?,
        ..Page::default()
    };
    let mut ended = page.bytes.len() < size;
    if !ended && memchr::memchr(b'\n', &page.bytes).is_none() {
        let (next, whole) = line_end(file, from + size as u64)?;
        if next - from > LINE_LIMIT as u64 + 1 {
            page.held = !whole && !finished;
            let check = check_in(file, from..next)?.filter(|_| !page.held);
            page.lines.extend(check.map(|check| {
                (
                    Place {
                        at: from,
                        next,
                        check,
                    },
                    Err(TOO_LONG),
                )
            }));
            return Ok(page);
        }
        (page.bytes, ended) = (read(file, from, (next - from) as usize)?, !whole);
    }
    let mut start = 0;
    let unended = ended && !page.bytes.is_empty() && !page.bytes.ends_with(b"\n");
    // Even when nobody waits for the rest, half a line is not an entry that a position may pass.
    let last = page
        .bytes
        .rsplit(|&byte| byte == b'\n')
        .next()
        .filter(|_| unended && finished);
    let whole = last.is_some_and(|last| {
        serde_json::from_str::<serde::de::IgnoredAny>(&crate::sys::json::mend(last)).is_ok()
    });
    page.held = unended && !whole;
    for end in memchr::memchr_iter(b'\n', &page.bytes)
        .map(|at| at + 1)
        .chain(whole.then_some(page.bytes.len()))
    {
        let place = Place {
            at: from + start as u64,
            next: from + end as u64,
            check: check(&page.bytes[start..end]),
        };
        page.lines.push((place, Ok(start..end)));
        start = end;
    }
    Ok(page)
}

/// The lines in the `size` bytes before `before`, or the one line that ends there, and where they start.
fn read_back(file: &File, before: u64, size: usize, finished: bool) -> io::Result<(u64, Page)> {
    let before = before.min(file.metadata()?.len());
    let mut end = before.saturating_sub(1);
    let mut first_look = true;
    let start = loop {
        let from = end.saturating_sub(if first_look { size } else { PAGE } as u64);
        let bytes = read(file, from, (end - from) as usize)?;
        match if first_look {
            memchr::memchr(b'\n', &bytes)
        } else {
            memchr::memrchr(b'\n', &bytes)
        } {
            _ if from == 0 && first_look => break 0,
            Some(at) => break from + at as u64 + 1,
            None if from == 0 => break 0,
            None => (end, first_look) = (from, false),
        }
    };
    let mut page = read_page(
        file,
        start,
        (before - start).min(size as u64 + 1) as usize + 1,
        finished,
    )?;
    page.lines.retain(|(place, _)| place.at < before);
    Ok((start, page))
}
