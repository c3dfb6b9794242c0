//! How far a transcript has been read.
//!
//! OpenClaw does not only append: it trims, rewrites and renames transcripts. So a [`Position`] has
//! three ways back, which a reader tries in turn. The place of the last line is the fastest. The last
//! few entries can be found wherever they have moved. Their time is the last resort. Times in the
//! future cannot serve for that, and are kept apart in [`FutureDated`].
//!
//! A position is stored in the ledger. Its fields are only ever added to, and their stored names stay.

mod future;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::openclaw::decode::entry::Entry;
use crate::openclaw::decode::events::EventDecoder;
use crate::openclaw::storage::page::Place;
use crate::openclaw::values::is_future;
use crate::sys::time::Time;
use future::FutureDated;

/// How many of the last entries a position names. A retry removes the last one or two.
const RECENT_ENTRIES: usize = 4;

/// A pause of this length between two entries may be a clock that was set forward.
const LEAP: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    /// Where the last line that was read is.
    #[serde(rename = "place")]
    pub(super) last_line: Option<Place>,
    /// The last entries that were read, oldest first.
    #[serde(rename = "trail")]
    pub(super) recent_entries: Vec<RecentEntry>,
    /// The latest time of an entry that was not in the future.
    #[serde(rename = "time")]
    pub(super) newest_entry_at: Option<Time>,
    /// What `newest_entry_at` was before its last [`LEAP`], in case our own clock was ahead as well.
    #[serde(skip_serializing_if = "Option::is_none")]
    before_leap: Option<Time>,
    #[serde(rename = "future", skip_serializing_if = "FutureDated::is_empty")]
    pub(super) future_dated: FutureDated,
    /// The latest time of a message. Only a message that is no later can be a copy.
    #[serde(rename = "high")]
    pub(super) newest_message_at: Option<Time>,
    /// What the decoder has to remember from one entry to the next.
    #[serde(rename = "echo")]
    pub(super) decoder: EventDecoder,
    /// The last message was a failure or a copy, so a repeated prompt is a retry.
    #[serde(rename = "unsettled", skip_serializing_if = "std::ops::Not::not")]
    pub(super) retry_expected: bool,
    /// Kept until the transcript's first message of its own, for until then copied history may follow.
    #[serde(rename = "born", skip_serializing_if = "Option::is_none")]
    pub(super) header: Option<TranscriptHeader>,
    #[serde(rename = "partial", skip_serializing_if = "Option::is_none")]
    pub(super) partial_entry: Option<PartialEntry>,
    /// How many asides of that entry have been emitted after its last numbered event.
    #[serde(rename = "asides", skip_serializing_if = "is_zero")]
    pub(super) asides_emitted: usize,
    /// The time in the name of the last archive that has been read to its end.
    #[serde(rename = "sealed", skip_serializing_if = "Option::is_none")]
    archive_read_until: Option<Time>,
    /// The transcript's stamp when there was nothing more to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<u64>,
    /// Set by reading through a gateway, until the session is known to have ended.
    #[serde(rename = "listed", skip_serializing_if = "Option::is_none")]
    pub(in crate::openclaw) listed_as: Option<ListedAs>,
}

/// What a gateway has to be told to find a session again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::openclaw) struct ListedAs {
    pub key: String,
    /// The id of the last entry that the gateway gave.
    #[serde(default, rename = "last", skip_serializing_if = "Option::is_none")]
    pub last_entry: Option<String>,
}

impl ListedAs {
    pub fn new(key: &str) -> ListedAs {
        ListedAs {
            key: key.to_owned(),
            last_entry: None,
        }
    }
}

/// An entry that has been read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u64, u64)", into = "(u64, u64)")]
pub(super) struct RecentEntry {
    /// The hash of its id, or 0 once the id may name another entry.
    pub id: u64,
    /// The hash in its fingerprint, or 0 if it has none.
    pub fingerprint: u64,
}

/// What a transcript's header says about the history that may have been copied into it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(Time, bool)", into = "(Time, bool)")]
pub(super) struct TranscriptHeader {
    pub created_at: Time,
    pub names_parent: bool,
}

/// The next entry, when some of its events have been emitted and others have not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u64, usize)", into = "(u64, usize)")]
pub(super) struct PartialEntry {
    /// The hash of its id.
    pub id: u64,
    pub events_emitted: usize,
}

impl Position {
    /// A position that knows only that what is older than `time` has been read.
    pub fn at(time: Time) -> Position {
        Position {
            newest_entry_at: Some(time),
            ..Position::default()
        }
    }

    /// The time of the latest entry read.
    pub fn time(&self) -> Option<Time> {
        self.newest_entry_at
    }

    /// The same, but `None` if no entry has been read and the time only says where reading began.
    pub fn last_entry_at(&self) -> Option<Time> {
        if self.has_read_an_entry() {
            self.newest_entry_at
        } else {
            None
        }
    }

    /// For telling which of two positions in one transcript is further on.
    ///
    /// Their times are equal if only part of an entry, or an entry from the future, lies between them.
    /// Offsets cannot tell, since a rewrite changes them.
    pub fn progress(&self) -> impl Ord + use<> {
        let events_of_next_entry = self.partial_entry.map(|entry| entry.events_emitted);
        (
            self.newest_entry_at,
            events_of_next_entry,
            self.asides_emitted,
            self.newest_message_at,
            self.archive_read_until,
        )
    }

    pub(super) fn has_read_an_entry(&self) -> bool {
        !self.recent_entries.is_empty()
    }

    /// Notes an entry that has been read.
    pub(super) fn pass(&mut self, entry: &Entry, hashes: RecentEntry, now: Time) {
        if self.recent_entries.len() >= RECENT_ENTRIES {
            self.recent_entries.remove(0);
        }
        self.recent_entries.push(hashes);

        let Some(time) = entry.time() else {
            return;
        };
        let message_at = entry.message.as_ref().and_then(|message| message.timestamp);
        if is_future(time.max(message_at.unwrap_or(time)), now) {
            self.future_dated.add_entry(entry, time, now);
        }
        if is_future(time, now) {
            return;
        }
        if self
            .newest_entry_at
            .is_some_and(|before| time - before >= LEAP)
        {
            self.before_leap = self.newest_entry_at;
        }
        self.newest_entry_at = self.newest_entry_at.max(Some(time));
        self.future_dated.last_read_at = None;
    }

    /// Whether an entry has been read, as far as its time can tell.
    pub(super) fn is_past(&self, entry: &Entry, now: Time) -> bool {
        let Some(time) = entry.time() else {
            return false;
        };
        let is_older = Some(time) < self.newest_entry_at.max(self.future_dated.last_read_at);
        let is_covered = is_future(time, now) && self.future_dated.covers(time);
        is_older || is_covered || self.future_dated.names(entry)
    }

    /// Whether the archive with this time in its name has been read to its end.
    pub(super) fn has_read_archive(&self, archived_at: Time) -> bool {
        Some(archived_at) <= self.archive_read_until || self.future_dated.names_archive(archived_at)
    }

    /// Notes an archive that has been read to its end.
    pub(super) fn pass_archive(&mut self, archived_at: Time, now: Time) {
        if is_future(archived_at, now) {
            self.future_dated.add_archive(archived_at);
        } else {
            self.archive_read_until = self.archive_read_until.max(Some(archived_at));
        }
    }

    /// Takes back the times that have turned out to be in the future, as when our clock was ahead.
    /// They would hide everything that is written until then.
    pub(super) fn take_back_future_times(&mut self, now: Time) {
        let is_wrong = |time: &mut Time| is_future(*time, now);
        self.before_leap.take_if(is_wrong);
        self.future_dated.last_read_at.take_if(is_wrong);
        if let Some(time) = self.newest_entry_at.take_if(is_wrong) {
            self.future_dated.cover(time);
            self.newest_entry_at = if self.has_read_an_entry() {
                self.before_leap
            } else {
                // The time stood for the moment at which reading began.
                Some(now)
            };
        }
        if let Some(archived_at) = self.archive_read_until.take_if(is_wrong) {
            self.future_dated.add_archive(archived_at);
        }
    }
}

// The ledger stores each of the three small structs as a list of two values.

impl From<(u64, u64)> for RecentEntry {
    fn from((id, fingerprint): (u64, u64)) -> Self {
        RecentEntry { id, fingerprint }
    }
}

impl From<RecentEntry> for (u64, u64) {
    fn from(entry: RecentEntry) -> Self {
        (entry.id, entry.fingerprint)
    }
}

impl From<(Time, bool)> for TranscriptHeader {
    fn from((created_at, names_parent): (Time, bool)) -> Self {
        TranscriptHeader {
            created_at,
            names_parent,
        }
    }
}

impl From<TranscriptHeader> for (Time, bool) {
    fn from(header: TranscriptHeader) -> Self {
        (header.created_at, header.names_parent)
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl From<(u64, usize)> for PartialEntry {
    fn from((id, events_emitted): (u64, usize)) -> Self {
        PartialEntry { id, events_emitted }
    }
}

impl From<PartialEntry> for (u64, usize) {
    fn from(entry: PartialEntry) -> Self {
        (entry.id, entry.events_emitted)
    }
}
