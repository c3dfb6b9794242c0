//! Printing what is new in the transcripts that have changed.
//!
//! A drain lists each [`Change`], and reads them oldest first. A [`Pass`] prints one transcript.

use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result};

use super::Follower;
use super::announce::{Announcer, EventSource};
use super::followed::{Followed, Phase};
use super::gateways::gap_notice;
use super::options::Options;
use super::positions::{self, Positions};
use crate::ledger::Slot;
use crate::openclaw::storage::source::UnendedLine;
use crate::openclaw::transcript::deduplicator::Deduplicator;
use crate::openclaw::transcript::listing::Gap;
use crate::openclaw::transcript::position::Position;
use crate::openclaw::transcript::reader::Reader;
use crate::openclaw::transcript::segments::Transcript;
use crate::sys::time::Time;
use crate::wire::{Event, Output};

/// How often a long read saves its position.
const SAVE_EVERY: Duration = Duration::from_millis(200);

/// Marks a failure of our output or our ledger. After a failure in a store, the other stores go on.
#[derive(Debug, thiserror::Error)]
#[error("cannot go on")]
struct Fatal;

/// A transcript that may have news. Changes sort by their fields, in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Change {
    /// The time after which its news begins.
    since: Option<Time>,
    store_index: usize,
    id: Rc<str>,
}

impl Follower {
    /// Prints everything that the looks have found.
    pub fn drain(&mut self) -> Result<()> {
        self.report_unheard_endings()?;
        let mut changes = self.take_changes()?;
        self.sort_oldest_first(&mut changes);
        for change in changes {
            match self.read(&change) {
                Ok(()) => {}
                Err(error) if error.is::<Fatal>() => return Err(error),
                Err(error) => self.retry_later(change, &error),
            }
        }
        for followed in &mut self.stores {
            followed.after_drain();
            for problem in std::mem::take(&mut followed.store.problems) {
                followed.note_problem(&problem);
                self.complaints.report(&problem);
            }
        }
        self.out.flush()?;
        self.positions.save()
    }

    fn take_changes(&mut self) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (store_index, followed) in self.stores.iter_mut().enumerate() {
            if !followed.is_readable() {
                continue;
            }
            let is_first_drain = followed.phase != Phase::Following;
            let store = &mut followed.store;
            for id in store.changes() {
                let position = self.positions.get(&positions::slot(store, &id))?;
                let read_stamp = position.as_ref().and_then(|position| position.stamp);
                let unchanged_since_last_run =
                    is_first_drain && read_stamp.is_some() && read_stamp == store.stamp(&id);
                let left_by_migration = position.is_none() && store.is_leftover(&id);
                if unchanged_since_last_run || left_by_migration {
                    continue;
                }
                changes.push(Change {
                    since: position.and_then(|position| position.time()),
                    store_index,
                    id,
                });
            }
        }
        Ok(changes)
    }

    fn sort_oldest_first(&self, changes: &mut [Change]) {
        // Finding when a transcript started costs a read, which the usual single change can skip.
        if changes.len() < 2 {
            return;
        }
        for change in changes.iter_mut().filter(|change| change.since.is_none()) {
            let store = &self.stores[change.store_index].store;
            change.since = store.transcript(&change.id).started();
        }
        changes.sort();
    }

    fn retry_later(&mut self, change: Change, error: &Error) {
        self.stores[change.store_index].store.put_back(change.id);
        // A transcript that OpenClaw moved while it was being read is found again by the next look.
        let will_pass = !self.options.once && Transcript::has_moved(error);
        if !will_pass {
            self.stores[change.store_index].note_problem(error);
            self.complaints.report(error);
        }
    }

    /// Prints what is new in one transcript.
    fn read(&mut self, change: &Change) -> Result<()> {
        let id = &change.id;
        let followed = &mut self.stores[change.store_index];
        let slot = positions::slot(&followed.store, id);
        // A stamp is a number that changes whenever the transcript does.
        let stamp = followed.store.stamp(id);
        let exists = stamp.is_some();
        let mut transcript = followed.store.transcript(id);
        if !self.options.once {
            transcript.unended_line = UnendedLine::Wait;
        }

        let mut deduplicator = match followed.take_recent(id) {
            // Even if it has just vanished, a recent session gets a last record to say so.
            Some(deduplicator) => deduplicator,
            None if !exists => return Ok(()),
            None => match self.positions.get(&slot).context(Fatal)? {
                Some(position) => Deduplicator::new(position),
                None if followed.store.location.is_remote() => {
                    let position = self.positions.of_listed_newcomer(&followed.store, id);
                    Deduplicator::new(position.context(Fatal)?)
                }
                None => Deduplicator::new(self.positions.of_newcomer(&mut transcript)?),
            },
        };
        deduplicator.raw = self.options.raw;
        let before = deduplicator.position.clone();
        let has_news = exists && before.stamp != stamp;

        let mut gap = None;
        if followed.store.location.is_remote() {
            // Its row is enough to tell that a session need not be fetched.
            if !self.options.wants(&followed.store.session_by_row(id)?) {
                if let Some(listing) = followed.store.listing_mut() {
                    listing.pass_over(id);
                }
                return Ok(());
            }
            if !has_news {
                return Ok(());
            }
            gap = fetch_news(followed, &mut transcript, &mut deduplicator.position)?;
        }
        let session = followed.store.session(&mut transcript)?;
        let is_wanted = self.options.wants(&session);
        // A file that another tool has exported has no session key. Each of its lines names a
        // session, so its events are filtered one by one.
        let may_have_wanted_events = is_wanted || session.session.key.is_none();
        if !may_have_wanted_events || self.stop.load(Ordering::Relaxed) {
            return Ok(());
        }

        if let Some(gap) = gap {
            self.out.put(&gap_notice(&session, gap)).context(Fatal)?;
        }

        let mut pass = Pass {
            options: &self.options,
            positions: &mut self.positions,
            announcer: &mut self.announcer,
            out: &mut self.out,
            stop: &self.stop,
            saved_at: &mut self.saved_at,
            slot,
            source: EventSource::in_store(session, &followed.store.location),
            events_read: 0,
        };
        let ending = if has_news {
            let mut reader = Reader::new(&mut transcript, &mut deduplicator);
            reader.threads = self.threads;
            pass.print_pages(reader)?
        } else {
            Ending::AllRead
        };
        if let Ending::AllRead = ending {
            deduplicator.position.stamp = stamp;
        }
        // With no event, what has changed may be the session's entry in the index. That is not so
        // just after the first positions were chosen, when every transcript counts as changed.
        if is_wanted && pass.events_read == 0 && followed.phase != Phase::Positioned {
            pass.announce_session().context(Fatal)?;
        }
        if deduplicator.position != before {
            pass.finish_at(&deduplicator.position).context(Fatal)?;
        }

        // An archive has no more to say, and looking at it again means unpacking it again.
        if exists && !pass.source.session().archived {
            if pass.events_read > 0 {
                followed.keep_active(id, deduplicator);
            } else {
                followed.keep_if_room(id, deduplicator);
            }
        }
        match ending {
            Ending::StoreFailed(error) => Err(error),
            Ending::AllRead | Ending::HalfWrittenLine | Ending::Stopped => Ok(()),
        }
    }
}

/// Fetches a session's news from its gateway. Returns the gap before it, if that is one in the feed.
fn fetch_news(
    followed: &mut Followed,
    transcript: &mut Transcript,
    position: &mut Position,
) -> Result<Option<Gap>> {
    let Some(listing) = followed.store.listing_mut() else {
        return Ok(None);
    };
    match listing.fetch_news(transcript, position)? {
        // What was cut before the feed began is no outage's doing.
        Some(Gap::CutUnheard) if !followed.was_read_before => Ok(None),
        gap => Ok(gap),
    }
}

/// Why a [`Pass`] ended. Whatever the reason, what it has printed counts as read.
enum Ending {
    AllRead,
    /// OpenClaw is still writing the last line, so that is left for the next look.
    HalfWrittenLine,
    /// A signal came.
    Stopped,
    StoreFailed(Error),
}

/// One read of one transcript, with the parts of the follower that it prints through.
struct Pass<'a> {
    options: &'a Options,
    positions: &'a mut Positions,
    announcer: &'a mut Announcer,
    out: &'a mut Output,
    stop: &'a AtomicBool,
    saved_at: &'a mut Instant,
    /// Where the transcript's position is saved.
    slot: Slot,
    source: EventSource,
    events_read: u64,
}

impl Pass<'_> {
    /// Prints the reader's events, a page at a time. Only a [`Fatal`] failure is an error.
    fn print_pages(&mut self, mut reader: Reader) -> Result<Ending> {
        while !self.stop.load(Ordering::Relaxed) {
            let page =
                reader.read(&mut |event, position| self.print(event, position).context(Fatal));
            let has_more = match page {
                Ok(has_more) => has_more,
                Err(error) if error.is::<Fatal>() => return Err(error),
                Err(error) => return Ok(Ending::StoreFailed(error)),
            };
            if self.saved_at.elapsed() > SAVE_EVERY {
                self.save(reader.position()).context(Fatal)?;
            }
            if has_more {
                continue;
            }
            return Ok(if reader.complete {
                Ending::AllRead
            } else {
                Ending::HalfWrittenLine
            });
        }
        Ok(Ending::Stopped)
    }

    /// `position` is the one just after the event.
    fn print(&mut self, event: Event, position: &Position) -> Result<()> {
        self.events_read += 1;
        let introduced =
            self.announcer
                .introduce(event, &mut self.source, self.options, self.out)?;
        if let Some(mut event) = introduced {
            event.ack = self.positions.ack(&self.slot, position)?;
            self.out.put(&event)?;
        }
        Ok(())
    }

    fn save(&mut self, position: &Position) -> Result<()> {
        self.out.flush()?;
        self.positions.advance(&self.slot, position)?;
        self.positions.save()?;
        *self.saved_at = Instant::now();
        Ok(())
    }

    fn announce_session(&mut self) -> Result<()> {
        self.announcer.announce(self.source.session(), self.out)
    }

    /// The last lines may have made no event, so a mark carries the ack for them.
    fn finish_at(&mut self, position: &Position) -> Result<()> {
        let ack = self.positions.ack(&self.slot, position)?;
        self.out.mark(ack)?;
        self.positions.advance(&self.slot, position)
    }
}
