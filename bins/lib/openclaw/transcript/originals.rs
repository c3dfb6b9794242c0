//! Knowing the entries that a file has only because it was copied from another.

use std::collections::HashSet;

use anyhow::Result;

use super::deduplicator::with_entry;
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::storage::source::Source;
use crate::openclaw::{Transcript, hash, hash_on};

/// The files that a transcript may have been copied from. Each is read only when it is needed.
pub struct Originals {
    chain: Transcript,
    /// The links before this one have not been read.
    unread: usize,
    entries: HashSet<u64>,
}

impl Originals {
    pub fn new(chain: Transcript) -> Originals {
        Originals {
            unread: chain.links.len(),
            chain,
            entries: HashSet::new(),
        }
    }

    pub fn hold(&mut self, entry: &Entry, line: &str) -> Result<bool> {
        self.hold_hash(hash_of(entry, line))
    }

    fn hold_hash(&mut self, wanted: u64) -> Result<bool> {
        while !self.entries.contains(&wanted) {
            let Some(link) = self.unread.checked_sub(1) else {
                return Ok(false);
            };
            if let Some(source) = self.chain.readable(link)? {
                source.walk(0, |_, line| {
                    self.entries
                        .extend(with_entry(line, |entry, line| hash_of(&entry, line)));
                    Ok(true)
                })?;
            }
            self.unread = link;
        }
        Ok(true)
    }

    /// Where the last entry of `copy` that the originals hold ends, if that is after `from`.
    /// What is before it was copied too, even if the originals have since lost it to a trim.
    pub fn copied_until(&mut self, copy: &Source, from: u64) -> Result<u64> {
        let mut end = 0;
        copy.walk_back(u64::MAX, |place, line| {
            if let Some(entry) = with_entry(line, |entry, line| hash_of(&entry, line))
                && self.hold_hash(entry)?
            {
                end = place.next;
            }
            Ok(end == 0 && place.at > from)
        })?;
        Ok(end)
    }

    /// Whether `copy` has added nothing of its own.
    pub fn hold_end_of(&mut self, copy: &Source) -> Result<bool> {
        let mut last = None;
        copy.walk_back(u64::MAX, |_, line| {
            last = with_entry(line, |entry, line| hash_of(&entry, line));
            Ok(last.is_none())
        })?;
        last.map_or(Ok(false), |last| self.hold_hash(last))
    }
}

/// A message's hash leaves out what OpenClaw may patch in the original after the copy is made.
fn hash_of(entry: &Entry, line: &str) -> u64 {
    match entry.fingerprint() {
        Some((_, fingerprint)) => hash_on(fingerprint, &*entry.id),
        None => hash(line),
    }
}
