//! How full a session's context is.
//!
//! The index is written when a run ends, and some versions put a running total in it. So the last model
//! call in the transcript is the better evidence, unless something has changed the context since.
//!
//! With an external [`Runtime`] it is the other way round: a reply's usage may be the sum of its turn,
//! so the size is what the runtime has reported, in the reply or through the index.

use anyhow::Result;

use super::identity::DISORDER;
use super::segments::Transcript;
use crate::openclaw::decode::entry::{Entry, Message};
use crate::openclaw::decode::runtime::{self, Runtime};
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
    last_reply: Option<Reply>,
    size: Option<ContextSize>,
    /// The last size before that one, if the walk back came across it.
    earlier_tokens: Option<u64>,
}

/// Something that a model wrote.
#[derive(Clone)]
struct Reply {
    /// The external runtime whose mark it has.
    runtime: Option<String>,
    at: Option<Time>,
}

/// What one entry says of the size of the context.
#[derive(Clone)]
pub(super) struct ContextSize {
    /// `None` when the context changed to a size that was not recorded.
    pub tokens: Option<u64>,
    pub at: Option<Time>,
    pub basis: Basis,
}

/// Where an entry's figure comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Basis {
    /// A compaction or a reset.
    Cut,
    /// The runtime's own figure for its context.
    Reported,
    /// What a reply used.
    Usage,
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
        if self.last_reply.is_none() {
            self.last_reply = model_call(entry).map(|reply| Reply {
                runtime: runtime::of_reply(reply),
                at: entry.time(),
            });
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

    /// The runtime of the run that is going on, or else of the last one, if the store shows it.
    pub fn runtime(&self, index: &IndexEntry) -> Option<String> {
        let named = |id: &Option<String>| runtime::named(id.as_deref()?);
        let chosen = named(&index.agent_runtime_override);
        let harness = named(&index.agent_harness_id);
        let backend = index.model_provider.as_deref();
        let backend = backend.and_then(runtime::of_provider);
        let Some(reply) = &self.last_reply else {
            return chosen.or(backend).or(harness);
        };
        let awaits_reply = index.is_running() && is_later(index.started_at, reply.at);
        if awaits_reply && chosen.is_some() {
            return chosen;
        }
        if reply.runtime.is_some() {
            return reply.runtime.clone();
        }
        // Until 2026.4 a CLI backend stores no reply, so the one that we have is from before it.
        let is_replying = index.is_running() && !awaits_reply;
        if backend.is_some() && !is_replying {
            return backend;
        }
        harness.or_else(|| Some(runtime::BUILT_IN.to_owned()))
    }

    /// The tokens in the context, if they are known.
    pub fn used_tokens(&self, index: &IndexEntry, era: Era, runtime: Runtime) -> Option<u64> {
        let indexed = fresh_total(index, era);
        let Some(size) = &self.size else {
            // A failed first turn leaves a zero and no window.
            return indexed.filter(|&tokens| tokens > 0 || index.context_tokens.is_some());
        };
        let index_is_newer = is_later(index.updated_at, size.at);
        let is_external = runtime == Runtime::External;
        // The next run may have another runtime than the one that wrote the last reply.
        let has_external_mark = self.last_reply.as_ref().is_some_and(Reply::is_external);
        if size.basis == Basis::Usage && (is_external || has_external_mark) {
            return indexed.filter(|&total| is_about_turn(total, index, size));
        }
        match size.tokens {
            Some(_) if index_is_newer && shows_trim(index, size.at) => None,
            Some(tokens) if index_is_newer && is_external && shows_compaction(index) => {
                indexed.map(|total| total.min(tokens))
            }
            Some(tokens) => Some(tokens),
            // After a compaction, the index may be written once more with the old total.
            None if indexed == self.earlier_tokens => None,
            None if index_is_newer && index.total_tokens_fresh == Some(true) => indexed,
            None => None,
        }
    }
}

impl Reply {
    fn is_external(&self) -> bool {
        self.runtime.is_some()
    }
}

impl ContextSize {
    /// `None` if the entry says nothing about it.
    pub(super) fn after(entry: &Entry) -> Option<ContextSize> {
        let size = |tokens, basis| {
            let at = entry.time();
            Some(ContextSize { tokens, at, basis })
        };
        match &*entry.r#type {
            "compaction" => return size(entry.tokens_after, Basis::Cut),
            "reset" => return size(Some(0), Basis::Cut),
            _ if entry.is_codex_compaction() => return size(None, Basis::Cut),
            _ => {}
        }
        let call = model_call(entry)?;
        let usage = call.usage().map(|usage| usage.prompt());
        let prompt_tokens = usage.filter(|&tokens| tokens > 0);
        // A call that failed has only zeros, but a CLI backend's turn counts whatever it reports.
        if prompt_tokens.is_none() && !runtime::is_of_cli(call) {
            return None;
        }
        let tokens = call.usage.as_ref();
        match tokens.and_then(|tokens| tokens.context_usage.as_ref()) {
            Some(reported) if reported.state == "unavailable" => size(None, Basis::Reported),
            Some(reported) if reported.prompt_tokens.is_some() => {
                size(reported.prompt_tokens, Basis::Reported)
            }
            _ => size(prompt_tokens, Basis::Usage),
        }
    }
}

/// The entry's message, if a model wrote it.
fn model_call<'a>(entry: &'a Entry) -> Option<&'a Message<'a>> {
    entry
        .message
        .as_deref()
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

/// Whether the index's total can stand for the turn that ended in this reply.
fn is_about_turn(total: u64, index: &IndexEntry, reply: &ContextSize) -> bool {
    let is_outdated = index.updated_at.is_some() && is_later(reply.at, index.updated_at);
    // A run writes its total just after its reply, and until then the one before stays on show.
    !is_outdated || index.is_running() || reply.tokens == Some(total)
}

/// An external runtime's compaction may leave no trace but the last run's usage removed from the index.
fn shows_compaction(index: &IndexEntry) -> bool {
    index.compaction_count > Some(0) && index.input_tokens.is_none() && !index.is_running()
}

/// `--max-lines` cuts the transcript and leaves no trace but a total removed from the index.
fn shows_trim(index: &IndexEntry, last_call_at: Option<Time>) -> bool {
    let has_had_a_turn = index.context_tokens.is_some() && index.system_sent == Some(true);
    // A run that has not ended has not written the total of its own calls yet.
    let total_is_to_come = index.is_running() && !is_later(index.started_at, last_call_at);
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
