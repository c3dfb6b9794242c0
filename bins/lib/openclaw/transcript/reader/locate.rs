//! Finding a position in a transcript that may have been trimmed, rewritten or archived since.
//!
//! The ways are tried from the cheapest to the least exact: the last line is still in its place; one of
//! the last entries is somewhere else; or there is only their time to go by.

use anyhow::Result;

use super::Reader;
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::transcript::identity::{Fingerprint, id_hash};
use crate::openclaw::transcript::position::Position;
use crate::openclaw::transcript::segments::Segment;
use crate::sys::time::Time;

impl Reader<'_> {
    /// Finds the segment to go on in, and moves the position to its place there.
    /// `None` if nothing in the transcript is new.
    pub(super) fn locate(&mut self) -> Result<Option<usize>> {
        self.deduplicator.now = Time::now();
        self.deduplicator
            .position
            .take_back_future_times(self.deduplicator.now);

        let position = &self.deduplicator.position;
        let is_read = |segment: &Segment| {
            segment
                .role
                .archived_at()
                .is_some_and(|at| position.has_read_archive(at))
        };
        // An archive with a name from the future would otherwise come after those made since.
        self.transcript.move_to_front(is_read);
        if self.transcript.segments.last().is_none_or(is_read) {
            return Ok(None);
        }
        let last = self.transcript.segments.len() - 1;
        if self.is_in_place(last)? {
            return Ok(Some(last));
        }

        self.transcript.drop_stray_backups()?;
        let count = self.transcript.segments.len();
        for segment in (0..count).rev() {
            if self.move_to_recent_entry(segment)? {
                return Ok(Some(segment));
            }
        }
        for segment in 0..count {
            if self.move_to_first_news(segment)? {
                return Ok(Some(segment));
            }
        }
        // The file may be in the middle of a rewrite, so the position stays as it is.
        Ok(None)
    }

    /// Whether the last line that was read is still at its place in this segment.
    fn is_in_place(&mut self, segment: usize) -> Result<bool> {
        let position = &self.deduplicator.position;
        let Some(place) = position.last_line else {
            return Ok(false);
        };
        // Every segment has the same header, so having read only that does not tell them apart.
        if segment > 0 && !position.has_read_an_entry() {
            return Ok(false);
        }
        match self.transcript.source_unless_refused(segment)? {
            Some(source) => source.holds(place),
            None => Ok(false),
        }
    }

    /// Moves to the last of the position's recent entries that the segment has, if it has any.
    pub(super) fn move_to_recent_entry(&mut self, segment: usize) -> Result<bool> {
        let position = &mut self.deduplicator.position;
        if !position.has_read_an_entry() {
            return Ok(false);
        }
        let Some(source) = self.transcript.source_unless_refused(segment)? else {
            return Ok(false);
        };
        let mut walk = source.walk_back();
        while let Some(line) = walk.next_line()? {
            let text = line.text();
            if Entry::parse(&text).is_ok_and(|entry| is_recent_entry(position, &entry, &text)) {
                position.last_line = Some(line.place);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Moves to just before the segment's first entry that is not older than the position, if any is.
    pub(super) fn move_to_first_news(&mut self, segment: usize) -> Result<bool> {
        let now = self.deduplicator.now;
        let position = &mut self.deduplicator.position;
        let Some(source) = self.transcript.source_unless_refused(segment)? else {
            return Ok(false);
        };
        let everything_is_news =
            !position.has_read_an_entry() && position.newest_entry_at.is_none();
        if everything_is_news {
            position.last_line = None;
            return Ok(true);
        }
        let mut previous_line = None;
        let mut walk = source.walk_from(0);
        while let Some(line) = walk.next_line()? {
            let text = line.text();
            if Entry::parse(&text)
                .is_ok_and(|entry| !entry.is_header() && !position.is_past(&entry, now))
            {
                position.last_line = previous_line;
                // None of these ids is in the segment, so one that comes later names another entry.
                for recent in &mut position.recent_entries {
                    recent.id = 0;
                }
                return Ok(true);
            }
            previous_line = Some(line.place);
        }
        Ok(false)
    }
}

/// Other tools number the entries of every file from one. So besides its id, the entry must have a
/// time that the position has passed, or the same content.
fn is_recent_entry(position: &Position, entry: &Entry, line: &str) -> bool {
    let id = id_hash(entry, line);
    let fingerprint = Fingerprint::of(entry).map(|fingerprint| fingerprint.hash);
    let time = entry.time();
    let is_passed = time <= position.newest_entry_at
        || time.is_some_and(|time| position.future_dated.covers(time))
        || position.future_dated.names(entry);
    position.recent_entries.iter().any(|recent| {
        let has_same_content = Some(recent.fingerprint) == fingerprint;
        recent.id == id && (is_passed || has_same_content)
    })
}
