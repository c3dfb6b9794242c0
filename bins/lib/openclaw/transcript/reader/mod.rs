//! Reading on from a position, wherever OpenClaw has moved the entry that it names.
//!
//! A [`Reader`] goes through a transcript's segments a page at a time, and gives each entry to a
//! [`Deduplicator`], which holds the position. At the start, at the end of a segment, and whenever the
//! last line read is not where it was, it has to [`locate`] the place to go on from. In a long
//! transcript it reads [`ahead`], so that a second thread can [`parse`] the pages.

mod ahead;
mod locate;
mod parse;
mod skip;
#[cfg(test)]
mod tests;

use anyhow::Result;

use super::deduplicator::{Deduplicator, Emit, Whereabouts, discard};
use super::keywords::Keywords;
use super::position::Position;
use super::segments::Transcript;
use crate::openclaw::storage::files::Role;
use crate::openclaw::storage::page::Line;
use crate::openclaw::storage::source::Source;
use crate::sys::time::Time;
use crate::warn;
use ahead::ReadAhead;
pub use ahead::Threads;
use parse::{ParsedPage, PreparedPage};

pub struct Reader<'a> {
    transcript: &'a mut Transcript,
    deduplicator: &'a mut Deduplicator,
    /// The index of the segment being read, once the position has been found in it.
    segment: Option<usize>,
    /// The lines of that segment before this offset were copied from the transcript's originals.
    copied_until: Option<u64>,
    pub threads: Threads,
    ahead: Option<ReadAhead>,
    keywords: Option<&'a Keywords>,
    /// The lines from this offset up to the position have been passed over for lack of keywords.
    skipped_from: Option<u64>,
    /// False if a half-written line was left for later.
    pub complete: bool,
}

impl<'a> Reader<'a> {
    pub fn new(transcript: &'a mut Transcript, deduplicator: &'a mut Deduplicator) -> Reader<'a> {
        Reader {
            transcript,
            deduplicator,
            segment: None,
            copied_until: None,
            threads: Threads::Two,
            ahead: None,
            keywords: None,
            skipped_from: None,
            complete: true,
        }
    }

    /// How far it has read.
    pub fn position(&self) -> &Position {
        &self.deduplicator.position
    }

    /// Reads one page. Returns false at the end of the transcript.
    ///
    /// An archive that is refused is an error, but only once the rest has been read.
    pub fn read(&mut self, emit: &mut Emit) -> Result<bool> {
        if self.read_page(emit)? {
            return Ok(true);
        }
        match self.transcript.refused.take() {
            Some(refused) => Err(refused.into()),
            None => Ok(false),
        }
    }

    /// Returns whether there may be more to read.
    fn read_page(&mut self, emit: &mut Emit) -> Result<bool> {
        if self.segment.is_none() {
            self.segment = self.locate()?;
        }
        let Some(segment) = self.segment else {
            return Ok(false);
        };
        let Some(prepared) = self.next_page(segment)? else {
            // The segment has been rewritten, and the next call finds the position again.
            self.enter(None);
            return Ok(true);
        };
        let page = prepared.page();
        self.complete = !page.left_half_line;
        self.deduplicator.now = Time::now();
        if page.is_empty() {
            return self.go_to_next_segment(segment, emit);
        }
        match prepared {
            PreparedPage::Unwanted(page) => self.skip(&page),
            PreparedPage::Parsed(page) => {
                self.read_end_of_skipped(segment)?;
                self.push_page(segment, page, emit)?;
            }
        }
        Ok(true)
    }

    /// The page after the position. `None` if the position's line has moved.
    fn next_page(&mut self, segment: usize) -> Result<Option<PreparedPage>> {
        let source = self.transcript.source(segment)?;
        let last_read = self.deduplicator.position.last_line;
        if let Some(ahead) = &mut self.ahead
            && let Some(prepared) = ahead.take(source, last_read)
        {
            return Ok(Some(prepared));
        }
        self.ahead = None;
        let Some(stored) = source.page_after(last_read)? else {
            return Ok(None);
        };
        if self.threads == Threads::Two
            && let Some(end) = stored.end_if_full()
        {
            self.ahead = ReadAhead::start(source, end, self.keywords);
        }
        Ok(Some(PreparedPage::new(stored, self.keywords)))
    }

    fn enter(&mut self, segment: Option<usize>) {
        self.segment = segment;
        self.ahead = None;
        self.copied_until = None;
        self.skipped_from = None;
    }

    fn push_page(&mut self, segment: usize, page: ParsedPage, emit: &mut Emit) -> Result<()> {
        let session = self.transcript.id.clone();
        let originals = self.transcript.originals.clone();
        let mut originals = originals.as_ref().map(|originals| originals.borrow_mut());
        let source = self.transcript.source(segment)?;
        if self.copied_until.is_none()
            && let Some(originals) = &mut originals
            && let Some(first) = page.borrow_owner().line(0)
        {
            self.copied_until = Some(originals.copied_until(source, first.place.at)?);
        }
        page.each_entry(|line, text, parsed| {
            let entry = match parsed {
                Ok(entry) => entry,
                Err(reason) => {
                    warn_of_skipped(source, line, &reason);
                    self.deduplicator.position.last_line = Some(line.place);
                    return Ok(());
                }
            };
            let is_copied = match &mut originals {
                // A copy that is still being written has lines past `copied_until`.
                Some(originals) => {
                    Some(line.place.at) < self.copied_until || originals.contain(&entry, text)?
                }
                None => false,
            };
            let from = Whereabouts {
                session: &session,
                place: line.place,
                source: Some(source),
            };
            if is_copied {
                self.deduplicator.push_from(from, entry, text, &mut discard)
            } else {
                self.deduplicator.push_from(from, entry, text, emit)
            }
        })
    }

    /// Moves from a segment that has been read to the next that has news. Returns whether there is one.
    fn go_to_next_segment(&mut self, finished: usize, emit: &mut Emit) -> Result<bool> {
        if finished + 1 < self.transcript.segments.len() {
            self.read_end_of_skipped(finished)?;
        }
        self.end_segment(finished, emit)?;
        for next in finished + 1..self.transcript.segments.len() {
            if self.move_to_recent_entry(next)? || self.move_to_first_news(next)? {
                self.enter(Some(next));
                return Ok(true);
            }
            self.end_segment(next, emit)?;
        }
        Ok(false)
    }

    /// Notes the reset or the deletion that a segment ends in, if it does.
    fn end_segment(&mut self, segment: usize, emit: &mut Emit) -> Result<()> {
        let role = self.transcript.segments[segment].role;
        if let Role::Archived { reason, at } = role
            && !role.is_trimmed()
            && self.transcript.source_unless_refused(segment)?.is_some()
        {
            self.deduplicator
                .end_archive(&self.transcript.id, reason, at, emit)?;
        }
        Ok(())
    }
}

/// Says why a line is no entry, unless it is merely blank.
fn warn_of_skipped(source: &mut Source, line: Line, parse_error: &str) {
    let reason = match line.bytes {
        Err(problem) => problem.to_string(),
        Ok(_) if line.text().is_empty() => return,
        Ok(_) => parse_error.to_owned(),
    };
    warn!("{}: skipped: {reason}", source.name_of(line.place));
}
