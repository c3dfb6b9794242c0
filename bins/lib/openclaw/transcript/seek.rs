//! Making a position for a transcript that has none, without reading the transcript from its start.
//!
//! The entries that the position is to pass are called old. Only the last few of them are read, and
//! their events are dropped. That gives the position its recent entries, and lets the decoder know
//! which of the entries that follow merely repeat them.

use anyhow::Result;

use super::deduplicator::{Deduplicator, Whereabouts, discard};
use super::identity::DISORDER;
use super::position::Position;
use super::segments::Transcript;
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::remote::Depth;
use crate::openclaw::storage::page::Line;
use crate::openclaw::storage::source::Source;
use crate::openclaw::values::is_future;
use crate::sys::time::Time;

/// How many old entries are read when the whole transcript is known to be old.
const RUN_UP: usize = 6;

/// After this many new entries in a row, bisecting the rest is quicker than going through it.
const LONG_RUN: usize = 16;
/// The bisection stops after this many steps, which narrow a gigabyte down to 250 KB.
const HALVINGS: usize = 12;

impl Position {
    /// The position before the first entry from `since` on, or at the end if there is no `since`.
    pub fn seek(transcript: &mut Transcript, since: Option<Time>) -> Result<Position> {
        let now = Time::now();
        if let Some(since) = since {
            transcript.limit_fetch(Depth::Since(since));
        }
        let mut seeker = Seeker::new(transcript, since, now);
        seeker.pass_old_archives(transcript);
        let last_archived_at = transcript
            .segments
            .last()
            .and_then(|last| last.role.archived_at());
        if let Some(archived_at) = last_archived_at
            && seeker.deduplicator.position.has_read_archive(archived_at)
        {
            let mut position = seeker.deduplicator.position;
            position.newest_entry_at = Some(archived_at.min(now));
            return Ok(position);
        }

        seeker.pass_old_entries(transcript)?;
        let mut position = seeker.deduplicator.position;
        if transcript.refused.is_some() && !position.has_read_an_entry() {
            // The refused archive's entries may come back as rows, and would then pass for news.
            position.newest_entry_at = Some(since.unwrap_or(now));
        }
        // Any message up to the last entry may have been passed over, and so may come again as a copy.
        position.newest_message_at = position.newest_message_at.max(position.newest_entry_at);
        Ok(position)
    }
}

struct Seeker {
    session: String,
    since: Option<Time>,
    deduplicator: Deduplicator,
}

/// The stretch of a segment in which the old entries end.
struct RunUp {
    /// The offset or `seq` of its first line.
    start: u64,
    /// That of the last entry which is dated as old.
    last_old: Option<u64>,
}

impl Seeker {
    fn new(transcript: &Transcript, since: Option<Time>, now: Time) -> Seeker {
        let mut deduplicator = Deduplicator::default();
        deduplicator.now = now;
        Seeker {
            session: transcript.id.clone(),
            since,
            deduplicator,
        }
    }

    fn is_old(&self, time: Option<Time>) -> bool {
        match self.since {
            Some(since) => time.is_some_and(|time| time < since),
            None => true,
        }
    }

    fn is_from_future(&self, entry: &Entry) -> bool {
        entry
            .time()
            .is_some_and(|time| is_future(time, self.deduplicator.now))
    }

    fn pass_old_archives(&mut self, transcript: &Transcript) {
        let now = self.deduplicator.now;
        for segment in &transcript.segments {
            if let Some(ended_at) = segment.role.ended_at()
                && self.is_old(Some(ended_at))
            {
                self.deduplicator.position.pass_archive(ended_at, now);
            }
        }
    }

    /// Passes the last old entries of the newest segment that has any.
    fn pass_old_entries(&mut self, transcript: &mut Transcript) -> Result<()> {
        if self.since.is_some() {
            transcript.drop_stray_backups()?;
        }
        let is_all_old = self.is_old(transcript.modified);
        for segment in (0..transcript.segments.len()).rev() {
            let Some(source) = transcript.source_unless_refused(segment)? else {
                continue;
            };
            let run_up = if is_all_old {
                self.find_run_up(source, u64::MAX, RUN_UP)?
            } else {
                self.find_run_up(source, self.find_start_of_news(source)?, DISORDER)?
            };
            self.pass_run_up(source, &run_up)?;
            if self.since.is_none() || self.deduplicator.position.has_read_an_entry() {
                break;
            }
        }
        Ok(())
    }

    /// A place after which the entries are new, as far as a few of them tell, and near the old ones.
    ///
    /// A stray old date can only make that place too late, which costs a longer walk back from it.
    fn find_start_of_news(&self, source: &Source) -> Result<u64> {
        let Some(mut new_from) = self.start_of_new_run(source, u64::MAX, LONG_RUN)? else {
            return Ok(u64::MAX);
        };
        let mut old_until = 0;
        for _ in 0..HALVINGS {
            if new_from <= old_until {
                break;
            }
            let middle = u64::midpoint(old_until, new_from);
            match self.start_of_new_run(source, middle, 1)? {
                Some(start) => new_from = start,
                None => old_until = middle,
            }
        }
        Ok(new_from)
    }

    /// Where the last so many lines before a place start, if they are all surely new entries.
    fn start_of_new_run(&self, source: &Source, before: u64, lines: usize) -> Result<Option<u64>> {
        let mut walk = source.walk_back_from(before);
        let mut start = before;
        for _ in 0..lines {
            match walk.next_line()? {
                Some(line) if self.is_surely_new(line) => start = line.place.at,
                _ => return Ok(None),
            }
        }
        Ok(Some(start))
    }

    fn is_surely_new(&self, line: Line) -> bool {
        let text = line.text();
        Entry::parse(&text).is_ok_and(|entry| {
            let is_dated_right = entry.time().is_some() && !self.is_from_future(&entry);
            is_dated_right && !entry.is_header() && !self.is_old(entry.time())
        })
    }

    /// Goes back from a place until so many entries in a row are old.
    fn find_run_up(&self, source: &Source, from: u64, old_entries_wanted: usize) -> Result<RunUp> {
        let mut run_up = RunUp {
            start: 0,
            last_old: None,
        };
        let mut old_in_a_row = 0;
        let mut walk = source.walk_back_from(from);
        while old_in_a_row < old_entries_wanted
            && let Some(line) = walk.next_line()?
        {
            run_up.start = line.place.at;
            let text = line.text();
            let Ok(entry) = Entry::parse(&text) else {
                continue;
            };
            if self.is_old(entry.time()) {
                old_in_a_row += 1;
                run_up.last_old.get_or_insert(line.place.at);
            } else if !self.is_from_future(&entry) {
                old_in_a_row = 0;
            }
        }
        Ok(run_up)
    }

    fn pass_run_up(&mut self, source: &Source, run_up: &RunUp) -> Result<()> {
        // The entries from `since` on may be a fork's copied history, which only the header can tell.
        if self.since.is_some()
            && run_up.start > 0
            && let Some(header) = source.walk_from(0).next_line()?
        {
            self.pass_if_old(source, header, run_up)?;
        }
        let mut walk = source.walk_from(run_up.start);
        while let Some(line) = walk.next_line()? {
            if !self.pass_if_old(source, line, run_up)? {
                break;
            }
        }
        Ok(())
    }

    /// Returns false, and leaves the position as it is, if the line is an entry that is not old.
    fn pass_if_old(&mut self, source: &Source, line: Line, run_up: &RunUp) -> Result<bool> {
        let text = line.text();
        let Ok(entry) = Entry::parse(&text) else {
            if self.since.is_none() {
                self.deduplicator.position.last_line = Some(line.place);
            }
            return Ok(true);
        };
        // An entry from the future is old if an old one was written after it.
        let is_misdated = self.is_from_future(&entry) && Some(line.place.at) < run_up.last_old;
        let is_old = entry.is_header() || self.is_old(entry.time()) || is_misdated;
        if is_old {
            // A seek to the end need not tell copies from news, so it is spared the searches for them.
            let source = if self.since.is_some() {
                Some(source)
            } else {
                None
            };
            let from = Whereabouts {
                session: &self.session,
                place: line.place,
                source,
            };
            self.deduplicator
                .push_from(from, entry, &text, &mut discard)?;
        }
        Ok(is_old)
    }
}
