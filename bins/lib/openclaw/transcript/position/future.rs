//! What has been read although it is dated in the future.
//!
//! The time of an ordinary entry stands for all that is older. A time from a wrong clock cannot,
//! because what is written next is older too. So such entries and archives are named one by one.

use serde::{Deserialize, Serialize};

use crate::openclaw::decode::entry::Entry;
use crate::openclaw::hashing::{hash, hash_on};
use crate::openclaw::transcript::identity::Fingerprint;
use crate::sys::time::Time;

/// How many entries, and how many archives, are named. A position travels in every ack.
const NAMED: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FutureDated {
    /// The last entries, each by its [`name_of`].
    entries: Vec<u64>,
    /// The latest time of those that `entries` lacks.
    #[serde(rename = "until")]
    unnamed_until: Option<Time>,
    /// When the last entry was read, if it was one of more than `entries` holds. A writer whose clock
    /// is always ahead gives no usable time, so our own stands in for it.
    #[serde(rename = "read_at")]
    pub(super) last_read_at: Option<Time>,
    /// The times in the names of archives.
    archives: Vec<Time>,
}

impl FutureDated {
    pub(super) fn is_empty(&self) -> bool {
        *self == FutureDated::default()
    }

    /// Whether this entry, or one that it is a copy of, is known to have been read.
    pub fn names(&self, entry: &Entry) -> bool {
        // The list is nearly always empty, and then the entry need not be hashed.
        !self.entries.is_empty() && self.entries.contains(&name_of(entry))
    }

    /// Whether an entry with this time may be among those that were read and are not named.
    pub fn covers(&self, time: Time) -> bool {
        Some(time) <= self.unnamed_until
    }

    pub(super) fn cover(&mut self, time: Time) {
        self.unnamed_until = self.unnamed_until.max(Some(time));
    }

    pub(super) fn add_entry(&mut self, entry: &Entry, time: Time, now: Time) {
        if self.names(entry) {
            return;
        }
        self.entries.push(name_of(entry));
        if self.entries.len() > NAMED {
            self.entries.remove(0);
            self.cover(time);
            self.last_read_at = Some(now);
        }
    }

    pub(super) fn names_archive(&self, archived_at: Time) -> bool {
        self.archives.contains(&archived_at)
    }

    pub(super) fn add_archive(&mut self, archived_at: Time) {
        if self.archives.len() >= NAMED {
            self.archives.remove(0);
        }
        self.archives.push(archived_at);
    }
}

/// A hash that is the same for a message and for its copy under a new id.
fn name_of(entry: &Entry) -> u64 {
    if let Some(fingerprint) = Fingerprint::of(entry) {
        return fingerprint.hash;
    }
    let time = entry.time().unwrap_or_default();
    hash_on(hash(&*entry.id), time.0.to_le_bytes())
}
