//! Telling whether a position was taken in a given transcript.

use anyhow::Result;

use super::deduplicator::{identity, with_entry};
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::{Position, Transcript};

impl Position {
    /// Whether the transcript holds the last line that was read, or one of the last entries.
    pub fn is_in(&self, chain: &mut Transcript) -> Result<bool> {
        // An id alone is no proof, since other tools number the entries of every file from one.
        let was_read = |entry: Entry, line: &str| {
            let fingerprint = entry.fingerprint().map(|(_, fingerprint)| fingerprint);
            fingerprint.is_some_and(|fingerprint| {
                self.trail.contains(&(identity(&entry, line), fingerprint))
            })
        };
        for link in (0..chain.links.len()).rev() {
            let source = chain.source(link)?;
            if let Some(place) = self.place
                && source.holds(place)?
            {
                return Ok(true);
            }
            let mut found = false;
            source.walk_back(u64::MAX, |_, line| {
                found = with_entry(line, was_read) == Some(true);
                Ok(!found)
            })?;
            if found {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
