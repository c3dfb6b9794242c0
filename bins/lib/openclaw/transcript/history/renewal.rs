//! Whether a conversation is still the one that it was at some earlier time.

use anyhow::Result;

use crate::openclaw::decode::entry::Entry;
use crate::openclaw::decode::events::{EntryEvents, EventDecoder};
use crate::openclaw::transcript::segments::Transcript;
use crate::sys::time::Time;
use crate::wire::Kind;

/// Whether the transcript was begun, reset or compacted after `then`.
pub fn is_renewed_since(transcript: &mut Transcript, then: Time) -> Result<bool> {
    let Some(source) = transcript.last_source()? else {
        return Ok(false);
    };
    // A new transcript may end in entries that were copied, with their times, from the one before.
    if let Some(line) = source.walk_from(0).next_line()?
        && let Ok(header) = Entry::parse(&line.text())
        && header.is_header()
        && header.time() > Some(then)
    {
        return Ok(true);
    }
    let mut walk = source.walk_back();
    while let Some(line) = walk.next_line()? {
        let text = line.text();
        let Ok(entry) = Entry::parse(&text) else {
            continue;
        };
        match entry.time() {
            Some(time) if time > then => {}
            Some(_) => return Ok(false),
            None => continue,
        }
        let mut events = EntryEvents::default();
        EventDecoder::default().events(entry, &mut events);
        let mut kinds = events.drain().map(|numbered| numbered.event.kind);
        if kinds.any(|kind| matches!(kind, Kind::Compaction | Kind::Reset)) {
            return Ok(true);
        }
    }
    Ok(false)
}
