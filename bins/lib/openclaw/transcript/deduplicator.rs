//! Letting each thing that happened through once, however often OpenClaw stores it.
//!
//! A branch rewrite or a retry appends old messages under new ids, and a fork starts with a copy of
//! its parent. The first are known by their fingerprints, the second by their ids and times.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::value::RawValue;

use crate::openclaw::decode::entry::Entry;
use crate::openclaw::storage::lineage::Scope;
use crate::openclaw::storage::source::{Place, Source};
use crate::openclaw::{Position, hash, is_future};
use crate::sys::json;
use crate::sys::time::{MINUTE, Time};
use crate::wire::{Event, Kind, Raw, SessionRef};

/// How many fingerprints are kept. Older ones are read again when they are needed.
const REMEMBERED: usize = 2048;

/// Entries are not in strict order of time, so a search by time goes this many further.
pub const DISORDER: usize = 500;

/// An entry of more than so many events is not repeated on each if that would take more than so many bytes.
const RAW_EVENTS: usize = 16;
const RAW_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Deduplicator {
    pub position: Position,
    /// Add the stored entry to each event.
    pub raw: bool,
    /// When the entries that it is given were read from their store.
    pub(crate) now: Time,
    prints: HashMap<u64, Time>,
    /// `prints` lacks messages up to this time.
    horizon: Option<Time>,
    /// The transcript that this one was copied from.
    origin: Option<String>,
    events: Vec<Event>,
}

/// Takes each event, with the position that covers it.
pub type Emit<'a> = dyn FnMut(Event, &Position) -> Result<()> + 'a;

/// How a trail knows an entry: by its id, or by all of a line that has none.
pub fn identity(entry: &Entry, line: &str) -> u64 {
    hash(if entry.id.is_empty() { line } else { &entry.id })
}

/// Calls `then` on a line that is an entry.
pub fn with_entry<T>(
    line: crate::openclaw::storage::source::Line,
    then: impl FnOnce(Entry, &str) -> T,
) -> Option<T> {
    let line = json::mend(line.ok()?);
    Entry::parse(&line).ok().map(|entry| then(entry, &line))
}

impl Deduplicator {
    pub fn new(position: Position) -> Deduplicator {
        Deduplicator {
            horizon: position.high,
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
        self.step(
            session,
            entry,
            line,
            Place {
                at: offset,
                ..Place::default()
            },
            None,
            emit,
        )
    }

    /// Takes the next entry. The position moves only as far as `emit` has been told.
    pub(crate) fn step(
        &mut self,
        session: &str,
        entry: Entry,
        line: &str,
        place: Place,
        source: Option<&Source>,
        emit: &mut Emit,
    ) -> Result<()> {
        if entry.is_header() {
            if self.position.trail.is_empty() {
                self.position.born = entry
                    .timestamp
                    .map(|time| (time, !entry.parent_session.is_empty()));
            }
            self.position.place = Some(place);
            return Ok(());
        }
        let (id, print, time) = (identity(&entry, line), entry.fingerprint(), entry.time());
        let known = !entry.id.is_empty() && self.position.trail.iter().any(|(seen, _)| *seen == id);
        let copy = known || self.is_copy(&entry, print, place, source)?;
        let inherited = !copy && self.is_inherited(&entry, source)?;
        let mut next = self.position.clone();
        (next.place, next.stamp) = (Some(place), None);
        if !known {
            next.pass(id, print.map_or(0, |(_, print)| print));
            next.pass_time(&entry, self.now);
        }
        if let Some(message) = &entry.message {
            next.unsettled = copy || message.stop_reason == "error";
            next.born = next.born.filter(|_| inherited);
            next.high = next.high.max(message.timestamp);
        }
        if let Some((at, print)) = print {
            if !copy {
                self.make_room(at);
            }
            self.prints.insert(print, at);
        }
        let session = if entry.flat_session.is_empty() {
            session
        } else {
            &entry.flat_session
        };
        let name = match &*entry.id {
            "" => format!("{session}:@{}:", place.at),
            id => [session, ":", id, ":"].concat(),
        };
        let flat = crate::openclaw::some(&entry.flat_session).map(|id| {
            Arc::new(SessionRef {
                id,
                ..SessionRef::default()
            })
        });
        self.events.clear();
        if !copy && !inherited {
            next.echo.events(entry, &mut self.events);
        }
        let done = next
            .partial
            .take_if(|(entry, _)| *entry == id || !self.events.is_empty())
            .filter(|(entry, _)| *entry == id);
        let (count, mut number) = (self.events.len(), itoa::Buffer::new());
        let raw_on_each = count <= RAW_EVENTS || count.saturating_mul(line.len()) <= RAW_BYTES;
        for (part, mut event) in self
            .events
            .drain(..)
            .enumerate()
            .skip(done.map_or(0, |(_, done)| done))
        {
            (event.id, event.ts, event.session) = (
                Some([&name, number.format(part)].concat()),
                time,
                flat.clone(),
            );
            if self.raw && (raw_on_each || part == 0) {
                event.raw = RawValue::from_string(line.to_owned()).ok().map(Raw);
            }
            if part + 1 == count {
                emit(event, &next)?;
            } else {
                (self.position.partial, self.position.stamp) = (Some((id, part + 1)), None);
                emit(event, &self.position)?;
            }
        }
        self.position = next;
        Ok(())
    }

    /// Ends an archive. Until 2026.7 the rename is the only record of a reset.
    pub(crate) fn seal(
        &mut self,
        session: &str,
        at: Time,
        reset: bool,
        emit: &mut Emit,
    ) -> Result<()> {
        if self.position.is_sealed(at) {
            return Ok(());
        }
        self.position.seal(at, self.now);
        self.position.stamp = None;
        let id = Some(format!("{session}:reset-{}:0", at.0));
        let event = Event {
            kind: Kind::Reset,
            text: Some("reset".into()),
            id,
            ts: Some(at),
            ..Event::default()
        };
        if reset {
            emit(event, &self.position)
        } else {
            Ok(())
        }
    }

    /// Forgets old fingerprints, but only for a message that is the newest, since others need them.
    fn make_room(&mut self, at: Time) {
        let newest = match self.position.high {
            Some(high) if is_future(high, self.now) => {
                at > high || Some(at + MINUTE) >= self.position.time
            }
            high => Some(at) > high,
        };
        if self.prints.len() >= REMEMBERED && newest {
            let mut times: Vec<Time> = self.prints.values().copied().collect();
            let cut = *times
                .select_nth_unstable(self.prints.len() - REMEMBERED / 2)
                .1;
            self.prints.retain(|_, time| *time > cut);
            self.horizon = self.horizon.max(Some(cut));
        }
    }

    fn is_copy(
        &mut self,
        entry: &Entry,
        print: Option<(Time, u64)>,
        place: Place,
        source: Option<&Source>,
    ) -> Result<bool> {
        let (Some(message), Some((at, print))) = (&entry.message, print) else {
            return Ok(entry.message.is_none() && entry.append_mode == "side");
        };
        if Some(at) > self.position.high {
            return Ok(false);
        }
        // Telegram dates a message to the second, and 2026.7 stores no id for it: "ok", "ok".
        let from_channel = message
            .meta
            .as_ref()
            .is_some_and(|meta| !meta.sender_id.is_empty());
        let just_said = self.position.trail.iter().any(|(_, seen)| *seen == print);
        let soon = entry
            .timestamp
            .is_some_and(|stored| stored - at < Duration::from_secs(30));
        if from_channel
            && at.0 % 1000 == 0
            && message.delivery_id().is_empty()
            && soon
            && !self.position.unsettled
            && entry.append_mode.is_empty()
        {
            return Ok(false);
        }
        // A search by time may not reach a message that is dated in the future.
        if self.position.future.holds(entry) {
            return Ok(true);
        }
        if let Some(source) = source.filter(|_| !just_said && Some(at) <= self.horizon) {
            self.recall(source, place.at, at)?;
        }
        Ok(just_said || self.prints.contains_key(&print))
    }

    /// Reads again the fingerprints of the messages from `since` on.
    fn recall(&mut self, source: &Source, before: u64, since: Time) -> Result<()> {
        // Twice as far back as is needed, so that ever older messages do not each cost a walk.
        let since = since - (self.position.high.unwrap_or(since).min(self.now) - since);
        let mut older = 0;
        source.walk_back(before, |_, line| {
            match with_entry(line, |entry, _| entry.fingerprint()).flatten() {
                Some((at, print)) if at >= since => {
                    self.prints.insert(print, at);
                    older = 0;
                }
                _ => older += 1,
            }
            Ok(older < DISORDER)
        })?;
        self.horizon = Some(since - Duration::from_millis(1));
        Ok(())
    }

    /// Whether the entry is history that a fork or a rewind brought along.
    fn is_inherited(&mut self, entry: &Entry, source: Option<&Source>) -> Result<bool> {
        let (Some((born, has_parent)), Some(time)) = (self.position.born, entry.time()) else {
            return Ok(false);
        };
        // Everything is older than a header from the future, unless one wrong clock dated both.
        let comparable = !is_future(born, self.now) || is_future(time, self.now);
        let Some((database, session)) = source.and_then(Source::database) else {
            return Ok(has_parent && comparable && time < born);
        };
        // A session's own first message can be dated a little before its header.
        let old = comparable && born - time > Duration::from_secs(2);
        let scope = if old || has_parent {
            Scope::AnyKey
        } else {
            Scope::SameKey
        };
        let found = match &self.origin {
            Some(origin) => database
                .seq_of(origin, &entry.id)?
                .map(|seq| (origin.clone(), seq)),
            None => database.elsewhere(session, &entry.id, scope)?,
        };
        let Some((origin, seq)) = found else {
            return Ok(has_parent && old);
        };
        let page = database.page(&origin, seq..seq.saturating_add(1), false, 1)?;
        let same = |other: Entry, _: &str| {
            other.time() == entry.time() && other.fingerprint() == entry.fingerprint()
        };
        self.origin = Some(origin);
        Ok(page
            .iter()
            .any(|(_, line)| with_entry(line, same) == Some(true)))
    }
}
