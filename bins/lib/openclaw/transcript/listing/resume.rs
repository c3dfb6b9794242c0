//! Finding a position among the messages that a gateway has given.
//!
//! The position may have been taken in the store's own files, whose entries have the same ids.

use crate::openclaw::decode::entry::Entry;
use crate::openclaw::remote::Message;
use crate::openclaw::transcript::identity::{Fingerprint, id_hash};
use crate::openclaw::transcript::position::{Position, RecentEntry};
use crate::sys::time::Time;

impl Position {
    /// How many of the messages have been read, if one of the last entries read is among them.
    pub(super) fn read_by_identity(&self, messages: &[Message]) -> Option<usize> {
        let recent = &self.recent_entries;
        let has_its_id = |found: RecentEntry| recent.iter().any(|read| read.id == found.id);
        // After a branch rewrite the gateway shows only the copies, which have new ids.
        let is_copy = |found: RecentEntry| {
            let is_the_same = |read: &RecentEntry| read.fingerprint == found.fingerprint;
            found.fingerprint != 0 && recent.iter().any(is_the_same)
        };
        let hashes: Vec<Option<RecentEntry>> = messages.iter().map(hashes_of).collect();
        let by_id = hashes.iter().rposition(|one| one.is_some_and(has_its_id));
        let last_read = by_id.or_else(|| hashes.iter().rposition(|one| one.is_some_and(is_copy)));
        Some(last_read? + 1)
    }

    /// How many of the first messages have been read, as far as their times can tell.
    pub(super) fn read_by_time(&self, messages: &[Message]) -> usize {
        let now = Time::now();
        let is_read = |message: &&Message| {
            // The last entry read may be one that a gateway does not show, of the same moment.
            let is_as_old = self.has_read_an_entry() && message.time == self.newest_entry_at;
            let is_past = |entry: Entry| self.is_past(&entry, now);
            is_as_old || Entry::parse(&message.line).is_ok_and(is_past)
        };
        messages.iter().take_while(is_read).count()
    }

    /// Whether the messages reach back to this position.
    pub(super) fn is_among(&self, messages: &[Message]) -> bool {
        if self.has_read_an_entry() {
            self.read_by_identity(messages).is_some()
        } else {
            self.read_by_time(messages) > 0
        }
    }

    /// Whether all of a transcript is news to it.
    pub(super) fn is_at_start(&self) -> bool {
        !self.has_read_an_entry() && self.newest_entry_at.is_none()
    }
}

fn hashes_of(message: &Message) -> Option<RecentEntry> {
    let entry = Entry::parse(&message.line).ok()?;
    Some(RecentEntry {
        id: id_hash(&entry, &message.line),
        fingerprint: Fingerprint::of(&entry).map_or(0, |fingerprint| fingerprint.hash),
    })
}
