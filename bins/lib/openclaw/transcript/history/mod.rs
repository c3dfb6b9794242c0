//! A transcript from its end: the active branch, as the model and OpenClaw's own history see it.
//!
//! Entries form a tree through `parentId`. The active branch ends at the last entry, or wherever a
//! `leaf` entry points. A [`page`] is a stretch of that branch, and [`kept`] is what a trim would leave.

mod ending;
mod renewal;
mod trim;

use anyhow::{Result, bail};

use super::identity::Fingerprint;
use super::segments::Transcript;
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::decode::events::{EntryEvents, EventDecoder, EventNumber, NumberedEvent};
use crate::openclaw::storage::page::Line;
use crate::openclaw::values::some;
use crate::wire::{Event, Kind};
pub use ending::ending;
pub use renewal::is_renewed_since;
pub use trim::{Kept, kept};

/// How many entries before a page are decoded too, so that the decoder knows which of the page's first
/// entries merely repeat them.
const RUN_UP: usize = 12;

/// The last `limit` events before the event with id `before`, oldest first. Usage is left out.
pub fn page(transcript: &mut Transcript, limit: usize, before: Option<&str>) -> Result<Vec<Event>> {
    let session = transcript.id.clone();
    let Some(source) = transcript.last_source()? else {
        return Ok(Vec::new());
    };
    let mut stretch = Stretch {
        session: &session,
        end: before.map(|id| EventId::parse(id, &session)),
        branch: Branch::default(),
        entries: Vec::new(),
    };
    // An entry may have many events or none, so only decoding shows whether there are enough.
    let mut entries_wanted = limit.saturating_add(RUN_UP);
    let mut walk = source.walk_back();
    while let Some(line) = walk.next_line()? {
        stretch.extend_back(line);
        if stretch.entries.len() >= entries_wanted {
            let events = stretch.events(RUN_UP);
            if events.len() >= limit {
                return Ok(last(events, limit));
            }
            entries_wanted = entries_wanted.saturating_mul(2);
        }
    }
    if let Some(end) = stretch.end
        && stretch.entries.is_empty()
    {
        bail!(
            "no entry {} on the active branch: --before takes the id of an event from an earlier page",
            end.entry
        );
    }
    // A page that reaches the start of the transcript needs no run-up.
    Ok(last(stretch.events(0), limit))
}

fn last(mut events: Vec<Event>, count: usize) -> Vec<Event> {
    events.split_off(events.len().saturating_sub(count))
}

#[derive(Clone, Copy)]
struct EventId<'a> {
    entry: &'a str,
    number: EventNumber,
}

impl<'a> EventId<'a> {
    /// An id is `session:entry:number`. The entry alone will do, and means its first event.
    fn parse(id: &'a str, session: &str) -> EventId<'a> {
        let within_session = id
            .strip_prefix(session)
            .and_then(|rest| rest.strip_prefix(':'));
        match within_session.and_then(|rest| rest.rsplit_once(':')) {
            Some((entry, number)) => EventId {
                entry,
                number: EventNumber::parse(number).unwrap_or(EventNumber::START),
            },
            None => EventId {
                entry: id,
                number: EventNumber::START,
            },
        }
    }
}

/// Follows `parentId` back from the last entry or `leaf`.
#[derive(Default)]
pub(super) struct Branch {
    /// The id of the branch's next entry on the way back.
    wanted: Option<String>,
}

impl Branch {
    /// Takes the next entry on the way back, and says whether it is on the branch.
    pub(super) fn follow(&mut self, entry: &Entry) -> bool {
        let is_leaf = entry.r#type == "leaf";
        let is_on_branch = match &self.wanted {
            Some(id) => *id == entry.id,
            // The copies that a branch rewrite appends on the side count only once a `leaf` ends them.
            None => is_leaf || entry.append_mode != "side",
        };
        if !is_on_branch || entry.is_header() {
            return false;
        }
        self.wanted = if is_leaf {
            some(&entry.target_id)
        } else {
            some(&entry.parent_id)
        };
        true
    }
}

/// The part of the active branch that has been gathered for a page.
struct Stretch<'a> {
    session: &'a str,
    /// The event before which the page ends.
    end: Option<EventId<'a>>,
    branch: Branch,
    /// Newest first.
    entries: Vec<BranchEntry>,
}

struct BranchEntry {
    /// What the ids of its events call it.
    name: String,
    line: String,
}

impl Stretch<'_> {
    /// Takes the next line on the way back.
    fn extend_back(&mut self, line: Line) {
        let text = line.text();
        let Ok(entry) = Entry::parse(&text) else {
            return;
        };
        if !self.branch.follow(&entry) {
            return;
        }
        let name = some(&entry.id).unwrap_or_else(|| format!("@{}", line.place.at));
        let is_after_page =
            self.entries.is_empty() && self.end.is_some_and(|end| end.entry != name);
        if !is_after_page {
            self.entries.push(BranchEntry {
                name,
                line: text.to_string(),
            });
        }
    }

    /// The events of all but the oldest `run_up` entries, oldest first.
    fn events(&self, run_up: usize) -> Vec<Event> {
        let mut decoder = EventDecoder::default();
        let mut events: Vec<Event> = Vec::new();
        let mut last_prompt = None;
        for (index, BranchEntry { name, line }) in self.entries.iter().rev().enumerate() {
            let Ok(entry) = Entry::parse(line) else {
                continue;
            };
            if let Some(prompt) = prompt_fingerprint(&entry) {
                // A retry repeats its prompt on the same branch.
                let follows_failure = events.last().is_some_and(|event| event.kind == Kind::Error);
                let is_retry = follows_failure && last_prompt == Some(prompt);
                last_prompt = Some(prompt);
                if is_retry {
                    continue;
                }
            }
            let time = entry.time();
            let mut parts = EntryEvents::default();
            decoder.events(entry, &mut parts);
            if index < run_up {
                continue;
            }
            let id_prefix = format!("{}:{name}:", self.session);
            for NumberedEvent { number, mut event } in parts.drain() {
                let is_past_end = self
                    .end
                    .is_some_and(|end| end.entry == name && number >= end.number);
                if event.kind != Kind::Usage && !is_past_end {
                    event.id = Some(number.id(&id_prefix));
                    event.ts = time;
                    events.push(event);
                }
            }
        }
        events
    }
}

fn prompt_fingerprint(entry: &Entry) -> Option<Fingerprint> {
    if entry.message.as_ref()?.role == "user" {
        Fingerprint::of(entry)
    } else {
        None
    }
}
