//! The two ways to know an entry again: by its id, and by what its message says.

use crate::openclaw::decode::entry::Entry;
use crate::openclaw::hashing::hash;
use crate::sys::time::Time;

/// Entries are not in strict order of time, so a search by time goes on for this many more.
pub const DISORDER: usize = 500;

/// A hash of an entry's id, or of its whole line if it has none.
pub fn id_hash(entry: &Entry, line: &str) -> u64 {
    if entry.id.is_empty() {
        hash(line)
    } else {
        hash(&*entry.id)
    }
}

/// What stays the same when OpenClaw appends a message again under a new id.
#[derive(Clone, Copy, PartialEq)]
pub struct Fingerprint {
    /// The message's own time, which a copy keeps. The entry around the copy gets a new one.
    pub message_at: Time,
    pub hash: u64,
}

impl Fingerprint {
    /// `None` unless the entry is a message with a time.
    pub fn of(entry: &Entry) -> Option<Fingerprint> {
        let (message_at, hash) = entry.fingerprint()?;
        Some(Fingerprint { message_at, hash })
    }
}
