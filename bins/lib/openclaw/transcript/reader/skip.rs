//! Passing over pages that have none of the [`Keywords`], without parsing them.
//!
//! What an entry means depends on those before it: it may be a copy of one, or the mirror of a reply.
//! So before a page is read after all, the last of the skipped lines are read too, and their events
//! dropped.

use anyhow::Result;

use super::Reader;
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::storage::page::{Line, Page};
use crate::openclaw::storage::source::Source;
use crate::openclaw::transcript::deduplicator::{Deduplicator, Whereabouts, discard};
use crate::openclaw::transcript::identity::DISORDER;
use crate::openclaw::transcript::keywords::Keywords;

impl<'a> Reader<'a> {
    /// A reader that may leave out the events whose text has none of the keywords.
    pub fn looking_for(mut self, keywords: Option<&'a Keywords>) -> Reader<'a> {
        // The lines of a copied file are each compared with the originals, in order.
        if self.transcript.originals.is_none() {
            self.keywords = keywords;
        }
        self
    }

    /// Moves past a page that has nothing that is looked for.
    pub(super) fn skip(&mut self, page: &Page) {
        if let (Some(first), Some(last)) = (page.line(0), page.lines().last()) {
            self.skipped_from.get_or_insert(first.place.at);
            self.deduplicator.position.last_line = Some(last.place);
        }
    }

    /// Reads enough of what was skipped to judge the lines that follow.
    pub(super) fn read_end_of_skipped(&mut self, segment: usize) -> Result<()> {
        let last_skipped = self.deduplicator.position.last_line;
        let (Some(skipped_from), Some(last_skipped)) = (self.skipped_from.take(), last_skipped)
        else {
            return Ok(());
        };
        let session = self.transcript.id.clone();
        let source = &*self.transcript.source(segment)?;
        let mut run_up = RunUp {
            session: &session,
            source,
            deduplicator: self.deduplicator,
        };
        run_up.read(skipped_from, last_skipped.next)?;
        self.deduplicator.position.last_line = Some(last_skipped);
        Ok(())
    }
}

struct RunUp<'a> {
    session: &'a str,
    source: &'a Source,
    deduplicator: &'a mut Deduplicator,
}

impl RunUp<'_> {
    fn read(&mut self, skipped_from: u64, end: u64) -> Result<()> {
        let start = self.find_start(skipped_from, end)?;
        if start > skipped_from {
            self.leap(skipped_from, start)?;
        }
        let source = self.source;
        let mut walk = source.walk_from(start);
        while let Some(line) = walk.next_line()?
            && line.place.at < end
        {
            self.pass(line)?;
        }
        Ok(())
    }

    fn find_start(&self, skipped_from: u64, end: u64) -> Result<u64> {
        let mut start = end;
        let mut walk = self.source.walk_back_from(end);
        for _ in 0..DISORDER {
            match walk.next_line()? {
                Some(line) if line.place.at >= skipped_from => start = line.place.at,
                _ => break,
            }
        }
        Ok(start)
    }

    /// Accounts for the lines from `from` up to `to`, which are never read.
    fn leap(&mut self, from: u64, to: u64) -> Result<()> {
        let source = self.source;
        // The first may be the header, which tells a fork's copied history.
        if let Some(first) = source.walk_from(from).next_line()? {
            self.pass(first)?;
        }
        if let Some(next) = source.walk_from(to).next_line()?
            && let Ok(entry) = Entry::parse(&next.text())
        {
            self.deduplicator.note_unread_until(entry.time());
        }
        Ok(())
    }

    fn pass(&mut self, line: Line) -> Result<()> {
        let text = line.text();
        let Ok(entry) = Entry::parse(&text) else {
            return Ok(());
        };
        let from = Whereabouts {
            session: self.session,
            place: line.place,
            source: Some(self.source),
        };
        self.deduplicator
            .push_from(from, entry, &text, &mut discard)
    }
}
