//! Letting each thing that happened through once, however often OpenClaw stores it.
//!
//! OpenClaw stores a message again in two ways. A branch rewrite or a retry appends it to the same
//! transcript under a new id: [`copies`] knows it by its fingerprint. A fork or a rewind starts a new
//! transcript with the old history, under the old ids: [`inheritance`] knows it by its id and time.
//!
//! A [`Deduplicator`] takes one transcript's entries in order. It decodes those that are news, and
//! emits each event with the [`Position`] from which a later run would go on just after that event.

mod copies;
mod inheritance;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::Result;
use serde_json::value::RawValue;

use super::identity::{Fingerprint, id_hash};
use super::position::{PartialEntry, Position, RecentEntry, TranscriptHeader};
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::decode::events::{EntryEvents, EventCount, EventNumber, NumberedEvent};
use crate::openclaw::storage::files::Reason;
use crate::openclaw::storage::page::Place;
use crate::openclaw::storage::source::Source;
use crate::sys::time::Time;
use crate::wire::{Event, Kind, Raw, SessionRef};
use copies::SeenMessages;

/// With `raw`, each event repeats its entry. If that would pass both of these limits, only the first
/// event does.
const RAW_EVENTS: usize = 16;
const RAW_BYTES: usize = 16 << 20;

/// Takes each event, with the position that covers it.
pub type Emit<'a> = dyn FnMut(Event, &Position) -> Result<()> + 'a;

/// An [`Emit`] for entries that only move the position.
pub(super) fn discard(_: Event, _: &Position) -> Result<()> {
    Ok(())
}

#[derive(Default)]
pub struct Deduplicator {
    pub position: Position,
    /// Whether to add the stored entry to each event.
    pub raw: bool,
    /// When the entries that it is given were read from their store.
    pub(super) now: Time,
    seen: SeenMessages,
    /// The id of the transcript that this one was copied from, once that is known.
    copied_from: Option<String>,
    /// The events of the entry in hand. The buffer is kept to save an allocation for each entry.
    events: EntryEvents,
}

/// Where an entry was read.
#[derive(Clone, Copy)]
pub(super) struct Whereabouts<'a> {
    pub session: &'a str,
    pub place: Place,
    /// `None` if the entries around it cannot be read.
    pub source: Option<&'a Source>,
}

#[derive(Clone, Copy, PartialEq)]
enum Novelty {
    New,
    /// Its id is that of one of the last entries read.
    JustRead,
    /// It repeats an earlier entry under a new id.
    Copy,
    /// It came from another transcript with a fork or a rewind.
    Inherited,
}

impl Deduplicator {
    pub fn new(position: Position) -> Deduplicator {
        Deduplicator {
            seen: SeenMessages::lacking_until(position.newest_message_at),
            position,
            ..Deduplicator::default()
        }
    }

    /// Takes the next entry of a stream, which cannot be read again.
    pub fn push(
        &mut self,
        session: &str,
        entry: Entry,
        line: &str,
        offset: u64,
        emit: &mut Emit,
    ) -> Result<()> {
        self.now = Time::now();
        let place = Place {
            at: offset,
            ..Place::default()
        };
        self.push_from(
            Whereabouts {
                session,
                place,
                source: None,
            },
            entry,
            line,
            emit,
        )
    }

    /// Takes the next entry. If `emit` fails, the position does not pass the entry.
    pub(super) fn push_from(
        &mut self,
        from: Whereabouts,
        entry: Entry,
        line: &str,
        emit: &mut Emit,
    ) -> Result<()> {
        if entry.is_header() {
            self.pass_header(&entry, from.place);
            return Ok(());
        }
        let id = id_hash(&entry, line);
        let fingerprint = Fingerprint::of(&entry);
        let novelty = self.judge(&entry, id, fingerprint, from)?;

        let mut next = self.position.clone();
        next.last_line = Some(from.place);
        // A stamp says that the transcript was read to its end, so any move of the position voids it.
        next.stamp = None;
        if novelty != Novelty::JustRead {
            let fingerprint = fingerprint.map_or(0, |fingerprint| fingerprint.hash);
            next.pass(&entry, RecentEntry { id, fingerprint }, self.now);
        }
        let is_repeat = matches!(novelty, Novelty::JustRead | Novelty::Copy);
        if let Some(message) = &entry.message {
            // After an error or a repeat OpenClaw is retrying, so an equal prompt next is a copy
            // and not a person saying the same thing again.
            next.retry_expected = is_repeat || message.stop_reason == "error";
            next.newest_message_at = next.newest_message_at.max(message.timestamp);
            // The header only serves to spot inherited history, which ends at the first other message.
            if novelty != Novelty::Inherited {
                next.header = None;
            }
        }
        if let Some(fingerprint) = fingerprint {
            if !is_repeat {
                self.make_room_for(fingerprint);
            }
            self.seen.insert(fingerprint);
        }

        let labels = EventLabels::of(&entry, from);
        if novelty == Novelty::New {
            next.decoder.events(entry, &mut self.events);
        }
        let already_emitted = self.resume_partial_entry(&mut next, id);
        let count = self.events.len();
        let raw_on_each = count <= RAW_EVENTS || count.saturating_mul(line.len()) <= RAW_BYTES;
        for (place, NumberedEvent { number, mut event }) in self.events.drain().enumerate() {
            if already_emitted.includes(number) {
                continue;
            }
            labels.apply(&mut event, number);
            if self.raw && (raw_on_each || place == 0) {
                event.raw = RawValue::from_string(line.to_owned()).ok().map(Raw);
            }
            if place + 1 == count {
                emit(event, &next)?;
            } else {
                // The position stays before the entry, so that a later run decodes it again.
                let emitted = number.count();
                self.position.partial_entry = Some(PartialEntry {
                    id,
                    events_emitted: emitted.numbers,
                });
                self.position.asides_emitted = emitted.asides;
                self.position.stamp = None;
                emit(event, &self.position)?;
            }
        }
        self.position = next;
        Ok(())
    }

    fn pass_header(&mut self, header: &Entry, place: Place) {
        // Each segment starts with the header, but only at the very start can copied history follow.
        if !self.position.has_read_an_entry() {
            let names_parent = !header.parent_session.is_empty();
            self.position.header = header.timestamp.map(|created_at| TranscriptHeader {
                created_at,
                names_parent,
            });
        }
        self.position.last_line = Some(place);
    }

    fn judge(
        &mut self,
        entry: &Entry,
        id: u64,
        fingerprint: Option<Fingerprint>,
        from: Whereabouts,
    ) -> Result<Novelty> {
        let is_recent = self
            .position
            .recent_entries
            .iter()
            .any(|recent| recent.id == id);
        // Two equal lines with no id may well be two entries.
        if is_recent && !entry.id.is_empty() {
            Ok(Novelty::JustRead)
        } else if self.is_copy(entry, fingerprint, from)? {
            Ok(Novelty::Copy)
        } else if self.is_inherited(entry, from.source)? {
            Ok(Novelty::Inherited)
        } else {
            Ok(Novelty::New)
        }
    }

    /// How many events of the entry in hand an earlier run has emitted. Clears that note in `next`.
    fn resume_partial_entry(&self, next: &mut Position, id: u64) -> EventCount {
        let emitted = match next.partial_entry {
            Some(partial) if partial.id == id => EventCount {
                numbers: partial.events_emitted,
                asides: next.asides_emitted,
            },
            // After a rewrite, entries that are no news may come before the one that was begun.
            Some(_) if self.events.is_empty() => return EventCount::default(),
            _ => EventCount::default(),
        };
        next.partial_entry = None;
        next.asides_emitted = 0;
        emitted
    }

    /// Takes the end of the archive that a reset or a deletion left.
    pub(super) fn end_archive(
        &mut self,
        session: &str,
        reason: Reason,
        archived_at: Time,
        emit: &mut Emit,
    ) -> Result<()> {
        if self.position.has_read_archive(archived_at) {
            return Ok(());
        }
        self.position.pass_archive(archived_at, self.now);
        self.position.stamp = None;
        if reason != Reason::Reset {
            return Ok(());
        }
        // Until 2026.7 the renaming of the file is the only record of a reset.
        let event = Event {
            kind: Kind::Reset,
            text: Some("reset".into()),
            id: Some(format!("{session}:reset-{}:0", archived_at.0)),
            ts: Some(archived_at),
            ..Event::default()
        };
        emit(event, &self.position)
    }
}

/// What every event of one entry gets from that entry.
struct EventLabels {
    /// An event's id is `session:entry:number`. This is all but the number.
    id_prefix: String,
    time: Option<Time>,
    /// A line that another tool has exported names its own session.
    own_session: Option<Arc<SessionRef>>,
}

impl EventLabels {
    fn of(entry: &Entry, from: Whereabouts) -> EventLabels {
        let mut session = from.session;
        let mut own_session = None;
        if !entry.flat_session.is_empty() {
            session = &entry.flat_session;
            own_session = Some(Arc::new(SessionRef {
                id: session.to_owned(),
                ..SessionRef::default()
            }));
        }
        let id_prefix = if entry.id.is_empty() {
            format!("{session}:@{}:", from.place.at)
        } else {
            [session, ":", &entry.id, ":"].concat()
        };
        EventLabels {
            id_prefix,
            time: entry.time(),
            own_session,
        }
    }

    fn apply(&self, event: &mut Event, number: EventNumber) {
        event.id = Some(number.id(&self.id_prefix));
        event.ts = self.time;
        event.session = self.own_session.clone();
    }
}
