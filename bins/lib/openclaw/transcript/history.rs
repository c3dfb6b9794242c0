//! A transcript from its end: the active branch, as the model and OpenClaw's own history see it.

use anyhow::{Result, bail};

use super::deduplicator::with_entry;
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::decode::events::EventDecoder;
use crate::openclaw::{Transcript, some};
use crate::sys::time::Time;
use crate::wire::{Event, Kind};

/// How many entries before a page are read, so that its first entries are known as echoes.
const RUN_UP: usize = 12;

/// Follows `parentId` back from the last entry or `leaf`.
#[derive(Default)]
struct Branch {
    wanted: Option<String>,
}

impl Branch {
    /// Whether the entry, met on the way back, is on the branch.
    fn holds(&mut self, entry: &Entry) -> bool {
        match &self.wanted {
            _ if entry.is_header() => false,
            Some(id) if *id != entry.id => false,
            None if entry.append_mode == "side" && entry.r#type != "leaf" => false,
            _ => {
                self.wanted = some(if entry.r#type == "leaf" {
                    &entry.target_id
                } else {
                    &entry.parent_id
                });
                true
            }
        }
    }
}

/// The last `limit` events before the event with id `before`, oldest first. Usage is left out.
pub fn page(chain: &mut Transcript, limit: usize, before: Option<&str>) -> Result<Vec<Event>> {
    let session = chain.id.clone();
    let Some(source) = chain.last()? else {
        return Ok(Vec::new());
    };
    // An id is `session:entry:part`. The entry alone will do.
    let before = before.map(|id| {
        match id
            .strip_prefix(&format!("{session}:"))
            .and_then(|rest| rest.rsplit_once(':'))
        {
            Some((entry, part)) => (entry, part.parse().unwrap_or(0)),
            None => (id, 0usize),
        }
    });
    let (mut branch, mut lines, mut reached) = (
        Branch::default(),
        Vec::<(String, String)>::new(),
        before.is_none(),
    );
    // A page that reaches the start of the transcript needs no run-up.
    let (mut enough, mut run_up) = (limit.saturating_add(RUN_UP), 0);
    source.walk_back(u64::MAX, |place, line| {
        with_entry(line, |entry, line| {
            let name = some(&entry.id).unwrap_or_else(|| format!("@{}", place.at));
            if branch.holds(&entry) {
                reached |= before.is_some_and(|(entry, _)| entry == name);
                lines.extend(reached.then(|| (name, line.to_owned())));
            }
        });
        if lines.len() < enough {
            return Ok(true);
        }
        enough = enough.saturating_mul(2);
        let full = events(&session, &lines, RUN_UP, before).len() >= limit;
        run_up = if full { RUN_UP } else { 0 };
        Ok(!full)
    })?;
    if let Some((entry, _)) = before.filter(|_| !reached) {
        bail!(
            "no entry {entry} on the active branch: --before takes the id of an event from an earlier page"
        );
    }
    let mut events = events(&session, &lines, run_up, before);
    Ok(events.split_off(events.len().saturating_sub(limit)))
}

/// The events of `lines`, which are newest first, but for the oldest `run_up` of them.
fn events(
    session: &str,
    lines: &[(String, String)],
    run_up: usize,
    before: Option<(&str, usize)>,
) -> Vec<Event> {
    let (mut echo, mut events, mut last_prompt) = (EventDecoder::default(), Vec::new(), None);
    for (number, (name, line)) in lines.iter().rev().enumerate() {
        let Ok(entry) = Entry::parse(line) else {
            continue;
        };
        // A retry repeats its prompt on the same branch.
        if let Some(print) = entry.fingerprint().filter(|_| {
            entry
                .message
                .as_ref()
                .is_some_and(|message| message.role == "user")
        }) && last_prompt.replace(print) == Some(print)
            && events
                .last()
                .is_some_and(|event: &Event| event.kind == Kind::Error)
        {
            continue;
        }
        let (ts, mut parts) = (entry.time(), Vec::new());
        echo.events(entry, &mut parts);
        parts.truncate(
            before
                .filter(|(entry, _)| entry == name)
                .map_or(usize::MAX, |(_, part)| part),
        );
        let named = parts.into_iter().enumerate().map(|(part, event)| Event {
            id: Some(format!("{session}:{name}:{part}")),
            ts,
            ..event
        });
        events.extend(named.filter(|event| number >= run_up && event.kind != Kind::Usage));
    }
    events
}

/// What a trim would keep.
#[derive(Debug, PartialEq)]
pub struct Kept {
    /// For `--max-lines`, which counts the header too.
    pub lines: u64,
    /// How much of the context goes: the growth between the first call and the first one kept.
    pub freed: u64,
}

/// The whole turns since `since`, and at least the last one. `None` if that is all there is.
pub fn kept(chain: &mut Transcript, since: Time) -> Result<Option<Kept>> {
    let Some(source) = chain.last()? else {
        return Ok(None);
    };
    let (mut count, mut lines, mut first_kept, mut first) = (0, None, None, None);
    let (mut closed, mut dropped) = (false, false);
    source.walk_back(u64::MAX, |_, line| {
        let at_start = with_entry(line, |entry, _| {
            count += u64::from(!entry.is_header());
            let Some(message) = &entry.message else {
                return matches!(&*entry.r#type, "compaction" | "reset") && closed;
            };
            closed |= lines.is_some()
                && entry.time().is_none_or(|time| time < since)
                && message.role == "user";
            dropped |= closed;
            first = message.usage().map(|usage| usage.prompt()).or(first);
            if message.role == "user" && !closed {
                (lines, first_kept) = (Some(count + 1), first);
            }
            false
        });
        Ok(at_start != Some(true))
    })?;
    Ok(lines.filter(|_| dropped).map(|lines| Kept {
        lines,
        freed: first_kept
            .zip(first)
            .map_or(0, |(kept, first)| kept.saturating_sub(first)),
    }))
}
