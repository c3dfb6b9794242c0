//! How far a session's events have been noted.
//!
//! Facts are saved before the source's position is, so after a crash the source sends some events
//! again. Noted twice, they would look like a loop and would be paid for twice.

use oc::sys::time::Time;
use serde::{Deserialize, Serialize};

/// How many events with one date are known again after a restart.
const MOST_LATEST_IDS: usize = 32;
/// How many events that are dated in the future are known again after a restart.
const MOST_AHEAD_IDS: usize = 64;

/// An id here is a hash of an event's id.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The time of the latest event.
    latest: Time,
    /// The events at that time. One transcript entry makes several.
    latest_ids: Vec<u64>,
    /// The last events that were dated in the future, and so are not covered by `latest`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ahead_ids: Vec<u64>,
    /// `latest` when this run began. An event before it is being read again.
    #[serde(skip)]
    latest_at_restart: Option<Time>,
}

impl Progress {
    pub fn latest_event_at(&self) -> Time {
        self.latest
    }

    pub fn note_restart(&mut self) {
        self.latest_at_restart = Some(self.latest);
    }

    /// Ids are unique only within a transcript.
    pub fn begin_transcript(&mut self) {
        self.latest_ids.clear();
    }

    /// Whether an earlier run had come as far as this date.
    pub fn earlier_run_reached(&self, dated: Time) -> bool {
        self.latest_at_restart.is_some_and(|latest| dated <= latest)
    }

    pub fn earlier_run_noted(&self, id: u64, dated: Time) -> bool {
        let Some(latest) = self.latest_at_restart else {
            return false;
        };
        let was_among_the_latest = dated == latest && self.latest_ids.contains(&id);
        dated < latest || was_among_the_latest || self.ahead_ids.contains(&id)
    }

    pub fn note(&mut self, id: Option<u64>, dated: Time, now: Time) {
        let at = dated.min(now);
        // A wrong date moves nothing, because the events after it may be from well before now.
        if at > self.latest && !dated.is_ahead_of(now) {
            self.latest = at;
            self.latest_ids.clear();
        }
        let Some(id) = id else {
            return;
        };
        if dated > now {
            self.ahead_ids.insert(0, id);
            self.ahead_ids.truncate(MOST_AHEAD_IDS);
        } else if self.latest_ids.len() < MOST_LATEST_IDS {
            self.latest_ids.push(id);
        }
    }

    /// Brings the latest time back if it is later than `now`. Returns whether it was.
    pub fn rewind(&mut self, now: Time) -> bool {
        let was_later = self.latest > now;
        if self.latest.is_ahead_of(now) {
            // When the last event really came is not known.
            self.latest = Time::default();
            self.ahead_ids.append(&mut self.latest_ids);
        }
        self.latest = self.latest.min(now);
        if let Some(at_restart) = &mut self.latest_at_restart {
            *at_restart = self.latest.min(*at_restart);
        }
        was_later
    }
}
