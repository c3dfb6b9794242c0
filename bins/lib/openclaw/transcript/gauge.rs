//! How full a session's context is.
//!
//! The index is written when a run ends, and some versions put a running total in it. So the last model
//! call in the transcript is the better evidence, unless something has changed the context since.

use anyhow::Result;

use super::identity::DISORDER;
use super::segments::Transcript;
use crate::openclaw::decode::entry::{Entry, Message};
use crate::openclaw::decode::status::RunStatus;
use crate::openclaw::storage::index::IndexEntry;
use crate::openclaw::values::{is_future, some};
use crate::sys::time::Time;

/// How OpenClaw stores its sessions.
#[derive(Clone, Copy, PartialEq)]
pub enum Era {
    /// In files, until 2026.7.
    Jsonl,
    Sqlite,
}

/// What the end of a transcript says.
#[derive(Clone, Default)]
pub struct Latest {
    /// The time of the last entry.
    pub time: Option<Time>,
    pub model: Option<String>,
    /// The provider of that model.
    pub provider: Option<String>,
    size: Option<ContextSize>,
    /// The last size before that one, if the walk back came across it.
    earlier_tokens: Option<u64>,
}

/// What one entry says of the size of the context.
#[derive(Clone)]
struct ContextSize {
    /// `None` when the context changed to a size that was not recorded.
    tokens: Option<u64>,
    at: Option<Time>,
}

impl Latest {
    pub fn of(transcript: &mut Transcript) -> Result<Latest> {
        let now = Time::now();
        let last_write = transcript.modified.filter(|&time| !is_future(time, now));
        let mut latest = Latest::default();
        let Some(source) = transcript.last_source()? else {
            return Ok(latest);
        };
        // What lies between a `leaf` and its target is on an abandoned branch.
        let mut leaf_target: Option<String> = None;
        let mut walk = source.walk_back();
        for _ in 0..DISORDER {
            let Some(line) = walk.next_line()? else {
                break;
            };
            let text = line.text();
            let Ok(entry) = Entry::parse(&text) else {
                continue;
            };
            latest.time = latest.time.or(entry.time());
            if leaf_target
                .as_ref()
                .is_some_and(|target| *target != entry.id)
            {
                continue;
            }
            if entry.r#type == "leaf" && entry.append_mode != "side" {
                leaf_target = some(&entry.target_id);
            } else {
                leaf_target = None;
                latest.fill_in_from(&entry);
            }
            if latest.size.is_some() && latest.model.is_some() {
                break;
            }
        }
        if let Some(last_write) = last_write {
            latest.replace_future_times(last_write, now);
        }
        Ok(latest)
    }

    /// Takes from an earlier entry what the later ones have not said.
    fn fill_in_from(&mut self, entry: &Entry) {
        if self.model.is_none() {
            self.model = match model_call(entry) {
                Some(call) => some(&call.model),
                None => some(&entry.model_id),
            };
            self.provider = match model_call(entry) {
                Some(call) => some(&call.provider),
                None => some(&entry.provider),
            };
        }
        if self.size.is_none() {
            self.size = ContextSize::after(entry);
        } else if self.earlier_tokens.is_none() {
            self.earlier_tokens = ContextSize::after(entry).and_then(|size| size.tokens);
        }
    }

    /// The store's own time of the last write is the best guess at a time that is in the future.
    fn replace_future_times(&mut self, last_write: Time, now: Time) {
        let size_at = self.size.as_mut().and_then(|size| size.at.as_mut());
        for time in [self.time.as_mut(), size_at].into_iter().flatten() {
            if is_future(*time, now) {
                *time = last_write;
            }
        }
    }

    /// The tokens in the context, if they are known.
    pub fn used_tokens(&self, index: &IndexEntry, era: Era) -> Option<u64> {
        let indexed = fresh_total(index, era);
        let Some(size) = &self.size else {
            // A failed first turn leaves a zero and no window.
            return indexed.filter(|&tokens| tokens > 0 || index.context_tokens.is_some());
        };
        let index_is_newer = is_later(index.updated_at, size.at);
        match size.tokens {
            Some(_) if index_is_newer && shows_trim(index, size.at) => None,
            Some(tokens) => Some(tokens),
            // After a compaction, the index may be written once more with the old total.
            None if indexed == self.earlier_tokens => None,
            None if index_is_newer && index.total_tokens_fresh == Some(true) => indexed,
            None => None,
        }
    }
}

impl ContextSize {
    /// `None` if the entry says nothing about it.
    fn after(entry: &Entry) -> Option<ContextSize> {
        let size = |tokens| {
            Some(ContextSize {
                tokens,
                at: entry.time(),
            })
        };
        match &*entry.r#type {
            "compaction" => return size(entry.tokens_after),
            "reset" => return size(Some(0)),
            _ => {}
        }
        let call = model_call(entry)?;
        let prompt_tokens = call.usage()?.prompt();
        // Some runtimes report a figure of their own.
        if let Some(reported) = call
            .usage
            .as_ref()
            .and_then(|usage| usage.context_usage.as_ref())
        {
            if reported.state == "unavailable" {
                return size(None);
            }
            if reported.prompt_tokens.is_some() {
                return size(reported.prompt_tokens);
            }
        }
        // A CLI backend adds up all the calls of its turn.
        if call.api == "cli" || prompt_tokens == 0 {
            return None;
        }
        size(Some(prompt_tokens))
    }
}

/// The entry's message, if a model wrote it.
fn model_call<'a>(entry: &'a Entry) -> Option<&'a Message<'a>> {
    entry
        .message
        .as_ref()
        .filter(|message| message.role == "assistant" && !message.is_mirror())
}

/// The index's size of the context, unless OpenClaw itself would take it for stale.
fn fresh_total(index: &IndexEntry, era: Era) -> Option<u64> {
    let is_fresh = match era {
        Era::Jsonl => index.total_tokens_fresh != Some(false),
        Era::Sqlite => {
            index.total_tokens_fresh == Some(true) && index.total_tokens_version == Some(1)
        }
    };
    if is_fresh { index.total_tokens } else { None }
}

/// `--max-lines` cuts the transcript and leaves no trace but a total removed from the index.
fn shows_trim(index: &IndexEntry, last_call_at: Option<Time>) -> bool {
    let has_had_a_turn = index.context_tokens.is_some() && index.system_sent == Some(true);
    let is_running = index.run_status() == Some(RunStatus::Running);
    // A run that has not ended has not written the total of its own calls yet.
    let total_is_to_come = is_running && !is_later(index.started_at, last_call_at);
    has_had_a_turn && index.total_tokens.is_none() && !total_is_to_come
}

/// Of a right time and one in the future, only the right one says that something has happened.
fn is_later(time: Option<Time>, other: Option<Time>) -> bool {
    let now = Time::now();
    let is_wrong = |time: Option<Time>| time.is_some_and(|time| is_future(time, now));
    match (is_wrong(time), is_wrong(other)) {
        (true, false) => false,
        (false, true) => time.is_some(),
        _ => time > other,
    }
}
