//! How full a session's context is.
//!
//! The index is written when a run ends, and some versions put a running total in it. The last model
//! call in the transcript is the better witness, unless something has changed the context since.

use anyhow::Result;

use super::deduplicator::{DISORDER, with_entry};
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::storage::index::IndexEntry;
use crate::openclaw::{Transcript, is_future, some};
use crate::sys::time::Time;

/// What the end of a transcript says.
#[derive(Clone, Default)]
pub struct Latest {
    /// The time of the last entry.
    pub time: Option<Time>,
    pub model: Option<String>,
    size: Option<Size>,
}

#[derive(Clone)]
struct Size {
    /// `None` when the context changed to a size that was not recorded.
    tokens: Option<u64>,
    at: Option<Time>,
}

impl Latest {
    pub fn of(chain: &mut Transcript) -> Result<Latest> {
        let (mut latest, mut count) = (Latest::default(), 0);
        let mut wanted: Option<String> = None;
        let now = Time::now();
        let written = chain.modified.filter(|&time| !is_future(time, now));
        let Some(source) = chain.last()? else {
            return Ok(latest);
        };
        source.walk_back(u64::MAX, |_, line| {
            with_entry(line, |entry, _| {
                latest.time = latest.time.or(entry.time());
                // What lies between a `leaf` and its target is on an abandoned branch.
                wanted.take_if(|id| *id == entry.id);
                if entry.r#type == "leaf" && wanted.is_none() && entry.append_mode != "side" {
                    wanted = some(&entry.target_id);
                } else if wanted.is_none() {
                    latest.note(&entry);
                }
            });
            count += 1;
            Ok((latest.size.is_none() || latest.model.is_none()) && count < DISORDER)
        })?;
        // The store's own time of the last write is the best guess at a time that is in the future.
        let size_at = latest.size.as_mut().and_then(|size| size.at.as_mut());
        for time in [latest.time.as_mut(), size_at]
            .into_iter()
            .flatten()
            .filter(|time| is_future(**time, now))
        {
            *time = written.unwrap_or(*time);
        }
        Ok(latest)
    }

    fn note(&mut self, entry: &Entry) {
        let call = entry
            .message
            .as_ref()
            .filter(|message| message.role == "assistant" && !message.is_mirror());
        self.model = self
            .model
            .take()
            .or_else(|| some(call.map_or(&entry.model_id, |call| &call.model)));
        let tokens = match (
            &*entry.r#type,
            call.and_then(|call| Some((call.usage()?, call))),
        ) {
            ("compaction", _) => entry.tokens_after,
            ("reset", _) => Some(0),
            (_, Some((usage, call))) => match call
                .usage
                .as_ref()
                .and_then(|tokens| tokens.context_usage.as_ref())
            {
                Some(own) if own.state == "unavailable" => None,
                Some(own) if own.prompt_tokens.is_some() => own.prompt_tokens,
                // A CLI backend adds up all the calls of its turn.
                _ if call.api == "cli" || usage.prompt() == 0 => return,
                _ => Some(usage.prompt()),
            },
            _ => return,
        };
        self.size.get_or_insert(Size {
            tokens,
            at: entry.time(),
        });
    }

    /// The tokens in the context, if they are known.
    pub fn used(&self, index: &IndexEntry, sqlite: bool) -> Option<u64> {
        let fresh = match index.total_tokens_fresh {
            Some(fresh) => fresh && (!sqlite || index.total_tokens_version == Some(1)),
            None => !sqlite,
        };
        let indexed = index.total_tokens.filter(|_| fresh);
        let Some(size) = &self.size else {
            // A failed first turn leaves a zero and no window.
            return indexed.filter(|&tokens| tokens > 0 || index.context_tokens.is_some());
        };
        let now = Time::now();
        let ahead = |time: Option<Time>| time.is_some_and(|time| is_future(time, now));
        let newer = match (ahead(index.updated_at), ahead(size.at)) {
            // Of a right time and a wrong one, only the right one says that something has happened.
            (true, false) => false,
            (false, true) => index.updated_at.is_some(),
            _ => index.updated_at > size.at,
        };
        // `--max-lines` cuts the transcript and leaves no trace but a total removed from the index.
        let cut = index.total_tokens.is_none()
            && index.context_tokens.is_some()
            && index.system_sent == Some(true);
        match size.tokens {
            Some(_) if cut && newer && index.status.as_deref() != Some("running") => None,
            Some(tokens) => Some(tokens),
            None => indexed.filter(|_| newer && index.total_tokens_fresh == Some(true)),
        }
    }
}
