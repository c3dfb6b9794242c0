//! Knowing a message that OpenClaw has appended again under a new id.
//!
//! A branch rewrite does that to the messages after the one that it repairs, and a retry does it to
//! the prompt. The copy has the same fingerprint. [`SeenMessages`] has the fingerprints of the newest
//! messages, and older ones are read from the transcript again when they are needed.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::{Deduplicator, Whereabouts};
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::storage::source::Source;
use crate::openclaw::transcript::identity::{DISORDER, Fingerprint};
use crate::openclaw::values::is_future;
use crate::sys::time::{MINUTE, Time};

/// At this many fingerprints, the older half are forgotten.
const REMEMBERED: usize = 2048;

/// A message that is stored within this time of being sent may be one that has just come in.
const ARRIVAL_TIME: Duration = Duration::from_secs(30);

/// Fingerprints are forgotten by their time, and not by their last use, so that one time can say
/// which are missing.
#[derive(Default)]
pub struct SeenMessages {
    /// Each message's time, by the hash in its fingerprint.
    times: HashMap<u64, Time>,
    /// Messages up to this time may have been read and yet be missing here.
    lacks_until: Option<Time>,
}

impl SeenMessages {
    pub fn lacking_until(time: Option<Time>) -> SeenMessages {
        SeenMessages {
            times: HashMap::new(),
            lacks_until: time,
        }
    }

    pub fn insert(&mut self, fingerprint: Fingerprint) {
        self.times.insert(fingerprint.hash, fingerprint.message_at);
    }

    fn forget_older_half(&mut self) {
        let mut times: Vec<Time> = self.times.values().copied().collect();
        let (_, &mut cutoff, _) = times.select_nth_unstable(self.times.len() - REMEMBERED / 2);
        self.times.retain(|_, time| *time > cutoff);
        self.lacks_until = self.lacks_until.max(Some(cutoff));
    }

    /// Reads again the messages from `since` on that are stored before the line at `before`.
    fn recall(&mut self, source: &Source, before: u64, since: Time) -> Result<()> {
        let mut older_in_a_row = 0;
        let mut walk = source.walk_back_from(before);
        while older_in_a_row < DISORDER
            && let Some(line) = walk.next_line()?
        {
            let text = line.text();
            let fingerprint = Entry::parse(&text)
                .ok()
                .and_then(|entry| Fingerprint::of(&entry));
            match fingerprint {
                Some(fingerprint) if fingerprint.message_at >= since => {
                    self.insert(fingerprint);
                    older_in_a_row = 0;
                }
                _ => older_in_a_row += 1,
            }
        }
        self.lacks_until = Some(since - Duration::from_millis(1));
        Ok(())
    }
}

impl Deduplicator {
    /// Notes that messages up to this time have been passed over, and so may come again as copies.
    pub(in crate::openclaw::transcript) fn note_unread_until(&mut self, time: Option<Time>) {
        self.position.newest_message_at = self.position.newest_message_at.max(time);
        self.seen.lacks_until = self.seen.lacks_until.max(time);
    }

    pub(super) fn is_copy(
        &mut self,
        entry: &Entry,
        fingerprint: Option<Fingerprint>,
        from: Whereabouts,
    ) -> Result<bool> {
        let Some(fingerprint) = fingerprint else {
            // An entry that is no message is known as a copy only by the mark that 2026.9 puts on it.
            return Ok(entry.message.is_none() && entry.append_mode == "side");
        };
        let sent_at = fingerprint.message_at;
        let is_newest = Some(sent_at) > self.position.newest_message_at;
        if is_newest || self.may_be_said_twice(entry, sent_at) {
            return Ok(false);
        }
        let is_recent = self
            .position
            .recent_entries
            .iter()
            .any(|recent| recent.fingerprint == fingerprint.hash);
        // A search by time may not reach a message that is dated in the future.
        if is_recent || self.position.future_dated.names(entry) {
            return Ok(true);
        }
        if let Some(source) = from.source
            && Some(sent_at) <= self.seen.lacks_until
        {
            // Twice as far back as is needed, so that ever older messages do not each cost a walk.
            let newest = self.position.newest_message_at.unwrap_or(sent_at);
            let distance = newest.min(self.now) - sent_at;
            self.seen
                .recall(source, from.place.at, sent_at - distance)?;
        }
        Ok(self.seen.times.contains_key(&fingerprint.hash))
    }

    /// Telegram dates a message to the second, and 2026.7 stores no id for it. So "ok" and "ok" within
    /// one second have the same fingerprint, and both count, unless something points to a copy.
    fn may_be_said_twice(&self, entry: &Entry, sent_at: Time) -> bool {
        let Some(message) = &entry.message else {
            return false;
        };
        let is_from_channel = message
            .meta
            .as_ref()
            .is_some_and(|meta| !meta.sender_id.is_empty());
        let is_whole_second = sent_at.0 % 1000 == 0;
        let is_ambiguous = is_from_channel && is_whole_second && message.delivery_id().is_empty();
        let has_just_arrived = entry
            .timestamp
            .is_some_and(|stored_at| stored_at - sent_at < ARRIVAL_TIME);
        let looks_copied = self.position.retry_expected || !entry.append_mode.is_empty();
        is_ambiguous && has_just_arrived && !looks_copied
    }

    /// Forgets old fingerprints, but only for a message that is the newest. An older one may be amid
    /// copies, which would have to recall them at once.
    pub(super) fn make_room_for(&mut self, fingerprint: Fingerprint) {
        let sent_at = fingerprint.message_at;
        let is_newest = match self.position.newest_message_at {
            // No right time is later than a wrong one, so the entries' own times have to tell.
            Some(newest) if is_future(newest, self.now) => {
                sent_at > newest || Some(sent_at + MINUTE) >= self.position.newest_entry_at
            }
            newest => Some(sent_at) > newest,
        };
        if is_newest && self.seen.times.len() >= REMEMBERED {
            self.seen.forget_older_half();
        }
    }
}
