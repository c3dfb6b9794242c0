//! Telling whether a position was taken in a given transcript, as when a store has been moved.

use anyhow::Result;

use super::identity::{Fingerprint, id_hash};
use super::position::{Position, RecentEntry};
use super::segments::Transcript;
use crate::openclaw::decode::entry::Entry;

impl Position {
    /// Whether the transcript holds the last line that was read, or one of the last messages.
    pub fn is_in(&self, transcript: &mut Transcript) -> Result<bool> {
        for segment in (0..transcript.segments.len()).rev() {
            let source = transcript.source(segment)?;
            if let Some(place) = self.last_line
                && source.holds(place)?
            {
                return Ok(true);
            }
            let mut walk = source.walk_back();
            while let Some(line) = walk.next_line()? {
                if self.is_recent_message(&line.text()) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// An id alone is no proof, since other tools number the entries of every file from one.
    fn is_recent_message(&self, line: &str) -> bool {
        let Ok(entry) = Entry::parse(line) else {
            return false;
        };
        // Part of the first message is all that was read, so its id is all that there is to go by.
        if self.newest_message_at.is_none()
            && let Some(partial) = self.partial_entry
        {
            return partial.id == id_hash(&entry, line);
        }
        let Some(fingerprint) = Fingerprint::of(&entry) else {
            return false;
        };
        self.recent_entries.contains(&RecentEntry {
            id: id_hash(&entry, line),
            fingerprint: fingerprint.hash,
        })
    }
}
