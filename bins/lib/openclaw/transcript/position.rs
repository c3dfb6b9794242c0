//! How far a transcript has been read. It is stored in the ledger, so fields are only ever added.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::openclaw::decode::entry::Entry;
use crate::openclaw::decode::events::EventDecoder;
use crate::openclaw::storage::source::Place;
use crate::openclaw::{hash, hash_on, is_future};
use crate::sys::time::Time;

/// How many of the last entries a position names. A retry removes the last one or two.
const TRAIL: usize = 4;

/// How many entries, and how many archives, a position names for being dated in the future.
const FUTURE_NAMED: usize = 8;

/// A pause of this length between two entries may be a clock that was set forward.
const LEAP: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    /// The last line read: the fast way back.
    pub(crate) place: Option<Place>,
    /// The last entries, oldest first, as hashes of id and of content: the sure way back.
    pub(crate) trail: Vec<(u64, u64)>,
    /// The latest time of an entry that was not in the future: the last resort.
    pub(crate) time: Option<Time>,
    /// What `time` was before its last [`LEAP`], in case our own clock was ahead as well.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) before_leap: Option<Time>,
    #[serde(skip_serializing_if = "Future::is_empty")]
    pub(crate) future: Future,
    /// The latest time of a message. Only a message that is no later can be a copy.
    pub(crate) high: Option<Time>,
    pub(crate) echo: EventDecoder,
    /// The last message was a failure or a copy, so a repeated prompt is a retry.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) unsettled: bool,
    /// While copied history may follow: the header's time, and whether it names a parent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) born: Option<(Time, bool)>,
    /// The next entry, and how many of its events are already out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) partial: Option<(u64, usize)>,
    /// The time of the last archive that has been read to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sealed: Option<Time>,
    /// The transcript's stamp when there was nothing more to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<u64>,
}

/// What has been read although it is dated in the future. Such a time cannot stand for all that is
/// older, as other times do, because what is written next is older too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Future {
    /// The last entries, each by its [`future_hash`].
    entries: Vec<u64>,
    /// The latest time of those that `entries` lacks.
    until: Option<Time>,
    /// When the last entry was read, if it was one of more than `entries` holds.
    read_at: Option<Time>,
    /// The times in the names of archives.
    archives: Vec<Time>,
}

impl Future {
    fn is_empty(&self) -> bool {
        *self == Future::default()
    }

    pub fn holds(&self, entry: &Entry) -> bool {
        !self.entries.is_empty() && self.entries.contains(&future_hash(entry))
    }

    /// Whether an entry with this time may be among those that were read and are not named.
    pub fn covers(&self, time: Time) -> bool {
        Some(time) <= self.until
    }
}

/// The same for a message and for its copy under a new id.
fn future_hash(entry: &Entry) -> u64 {
    match entry.fingerprint() {
        Some((_, fingerprint)) => fingerprint,
        None => hash_on(
            hash(&*entry.id),
            entry.time().unwrap_or_default().0.to_le_bytes(),
        ),
    }
}

impl Position {
    /// A position that knows only that what is older than `time` has been read.
    pub fn at(time: Time) -> Position {
        Position {
            time: Some(time),
            ..Position::default()
        }
    }

    /// The time of the latest entry read.
    pub fn time(&self) -> Option<Time> {
        self.time
    }

    pub(crate) fn pass(&mut self, id: u64, print: u64) {
        if self.trail.len() >= TRAIL {
            self.trail.remove(0);
        }
        self.trail.push((id, print));
    }

    /// Notes the time of an entry that has been read.
    pub(crate) fn pass_time(&mut self, entry: &Entry, now: Time) {
        let Some(time) = entry.time() else { return };
        let said = entry
            .message
            .as_ref()
            .and_then(|message| message.timestamp)
            .unwrap_or(time);
        if is_future(time.max(said), now) && !self.future.holds(entry) {
            self.future.entries.push(future_hash(entry));
            if self.future.entries.len() > FUTURE_NAMED {
                self.future.entries.remove(0);
                self.future.until = self.future.until.max(Some(time));
                self.future.read_at = Some(now);
            }
        }
        if is_future(time, now) {
            return;
        }
        if self.time.is_some_and(|before| time - before >= LEAP) {
            self.before_leap = self.time;
        }
        self.time = self.time.max(Some(time));
        self.future.read_at = None;
    }

    /// Whether an entry has been read, as far as its time can tell.
    pub(crate) fn is_past(&self, entry: &Entry, now: Time) -> bool {
        let Some(time) = entry.time() else {
            return false;
        };
        let older = Some(time) < self.time.max(self.future.read_at);
        older || self.future.holds(entry) || is_future(time, now) && self.future.covers(time)
    }

    /// Whether the archive with this time in its name has been read to its end.
    pub(crate) fn is_sealed(&self, archive: Time) -> bool {
        Some(archive) <= self.sealed || self.future.archives.contains(&archive)
    }

    pub(crate) fn seal(&mut self, archive: Time, now: Time) {
        if !is_future(archive, now) {
            self.sealed = self.sealed.max(Some(archive));
            return;
        }
        if self.future.archives.len() >= FUTURE_NAMED {
            self.future.archives.remove(0);
        }
        self.future.archives.push(archive);
    }

    /// Takes back the times that have turned out to be in the future, as when our clock was ahead.
    pub(crate) fn correct(&mut self, now: Time) {
        let wrong = |time: &mut Time| is_future(*time, now);
        self.before_leap.take_if(wrong);
        self.future.read_at.take_if(wrong);
        if let Some(time) = self.time.take_if(wrong) {
            self.future.until = self.future.until.max(Some(time));
            // With no entry read, the time stood for the moment at which reading began.
            self.time = if self.trail.is_empty() {
                Some(now)
            } else {
                self.before_leap
            };
        }
        if let Some(archive) = self.sealed.take_if(wrong) {
            self.seal(archive, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::time::{DAY, HOUR, MINUTE};

    const NOON: Time = Time(1_800_000_000_000);

    fn line(at: Time) -> String {
        format!(r#"{{"type":"custom","id":"e{}","timestamp":"{at}"}}"#, at.0)
    }

    fn read(position: &mut Position, at: Time, now: Time) {
        position.pass(at.0 as u64, 0);
        position.pass_time(&Entry::parse(&line(at)).unwrap(), now);
    }

    fn is_past(position: &Position, at: Time, now: Time) -> bool {
        position.is_past(&Entry::parse(&line(at)).unwrap(), now)
    }

    #[test]
    fn a_time_read_while_our_clock_was_ahead_is_taken_back() {
        let mut position = Position::default();
        for at in [NOON - HOUR, NOON, NOON + DAY] {
            read(&mut position, at, at);
        }
        let now = NOON + HOUR;
        position.correct(now);
        assert!(is_past(&position, NOON - HOUR, now));
        assert!(is_past(&position, NOON + DAY, now));
        assert!(!is_past(&position, NOON + MINUTE, now));
    }

    #[test]
    fn stored_times_in_the_future_hide_nothing() {
        let stored = format!(
            r#"{{"trail":[[1,1]],"time":"{0}","sealed":"{0}"}}"#,
            NOON + DAY
        );
        let mut position: Position = serde_json::from_str(&stored).unwrap();
        position.correct(NOON);
        assert!(!is_past(&position, NOON - MINUTE, NOON));
        assert!(!position.is_sealed(NOON - MINUTE));
        assert!(position.is_sealed(NOON + DAY));
    }

    #[test]
    fn a_writer_that_is_always_ahead_is_followed() {
        let mut position = Position::default();
        let times = (0..100).map(|minutes| NOON + minutes * MINUTE);
        times
            .clone()
            .for_each(|now| read(&mut position, now + HOUR, now));
        let now = NOON + 99 * MINUTE;
        assert!(
            times
                .take(39)
                .all(|written| is_past(&position, written + HOUR, now))
        );
        assert!(is_past(&position, now + MINUTE, now));
        assert!(!is_past(&position, now + HOUR + MINUTE, now));
    }
}
