//! Knowing the history that a fork or a rewind has copied to the start of a new transcript.
//!
//! In a file the only sign is that the header names a parent, and the entries are older than the
//! header. A database can also be asked whether an older transcript has the very same entry.

use std::time::Duration;

use anyhow::Result;

use super::Deduplicator;
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::storage::database::{Database, Original, Scope};
use crate::openclaw::storage::source::Source;
use crate::openclaw::transcript::identity::Fingerprint;
use crate::openclaw::values::is_future;

/// A session's own first message can be dated this long before its header.
const FIRST_MESSAGE_LEAD: Duration = Duration::from_secs(2);

impl Deduplicator {
    pub(super) fn is_inherited(&mut self, entry: &Entry, source: Option<&Source>) -> Result<bool> {
        let Some(header) = self.position.header else {
            return Ok(false);
        };
        let Some(time) = entry.time() else {
            return Ok(false);
        };
        // Everything is older than a header from the future, unless one wrong clock dated both.
        let times_compare = !is_future(header.created_at, self.now) || is_future(time, self.now);
        let Some(rows) = source.and_then(Source::rows) else {
            return Ok(header.names_parent && times_compare && time < header.created_at);
        };

        let predates_header = times_compare && header.created_at - time > FIRST_MESSAGE_LEAD;
        let scope = if predates_header || header.names_parent {
            Scope::AnyKey
        } else {
            Scope::SameKey
        };
        let original = match &self.copied_from {
            Some(parent) => rows.database.original_in(parent, &entry.id)?,
            None => rows
                .database
                .find_original(&rows.session, &entry.id, time, scope)?,
        };
        let Some(original) = original else {
            // The parent may have been deleted.
            return Ok(header.names_parent && predates_header);
        };
        let is_inherited = is_same_entry(&rows.database, &original, entry)?;
        self.copied_from = Some(original.session);
        Ok(is_inherited)
    }
}

/// Entry ids are short, so two transcripts can share one by chance.
fn is_same_entry(database: &Database, original: &Original, entry: &Entry) -> Result<bool> {
    let page = database.row(&original.session, original.seq)?;
    let Some(line) = page.line(0) else {
        return Ok(false);
    };
    let text = line.text();
    let Ok(other) = Entry::parse(&text) else {
        return Ok(false);
    };
    Ok(other.time() == entry.time() && Fingerprint::of(&other) == Fingerprint::of(entry))
}
