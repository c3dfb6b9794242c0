//! What is known of one session.
//!
//! [`Facts`] takes in `session` records here, and events in [`events`]. Its larger parts are types
//! of their own: how far it has read ([`progress`]), how the context grows ([`Growth`]), which
//! model answers ([`models`]), which calls repeat ([`calls`]), what the [`turn`] has cost, and what
//! waits for a person ([`approvals`]).
//!
//! Facts are stored in the ledger, so their stored names never change and fields are only ever added.
//! No time here is later than the clock, because one that was would hide all that happens until then.

mod approvals;
mod calls;
mod events;
mod job;
mod models;
mod progress;
mod stop;
mod turn;

use std::collections::BTreeMap;
use std::sync::Arc;

use oc::openclaw::decode::failure::FailureCause;
use oc::openclaw::decode::runtime::Runtime;
use oc::openclaw::decode::status::RunStatus;
use oc::sys::time::{MINUTE, Time};
use oc::wire::forecast::Growth;
use oc::wire::{Context, Forecast, Owner, Session, SessionKind, SessionRef};
use serde::{Deserialize, Serialize};

use approvals::Approvals;
pub use calls::{Cycle, Likeness};
use calls::{Outline, RecentCalls};
use models::Models;
use progress::Progress;
pub use turn::{Starter, StopOrder, Turn};

/// An error that no good answer has followed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    pub at: Time,
    pub text: String,
    /// What the whole error says, of which `text` is only the start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<FailureCause>,
    /// No retry will follow.
    #[serde(rename = "last")]
    pub is_final: bool,
}

/// A tool call that has had no result.
#[derive(Serialize, Deserialize)]
pub struct OpenCall {
    pub at: Time,
    pub tool: String,
    /// A hash of the id that its result will have.
    id: u64,
    /// A hash of the tool and its arguments.
    #[serde(rename = "call")]
    fingerprint: u64,
    #[serde(default, skip_serializing_if = "Outline::is_empty")]
    outline: Outline,
}

/// What has made room in a context.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Freed {
    Reset,
    Compacted,
    Trimmed,
}

/// Whether an event still has to be counted. After a restart the source may send one again.
#[derive(Clone, Copy, PartialEq)]
pub enum Novelty {
    New,
    AlreadyNoted,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub owner: Owner,
    pub context: Context,
    /// What has made room since the context's share was last known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freed: Option<Freed>,
    /// As OpenClaw spells it; see [`Facts::run_status`].
    status: Option<String>,
    /// As OpenClaw spells it; see [`Facts::runtime`].
    #[serde(skip_serializing_if = "Option::is_none")]
    runtime: Option<String>,
    /// When the last run ended.
    pub ended: Option<Time>,
    /// The same as OpenClaw's index has it, which may be in the future.
    stated_end: Option<Time>,
    pub archived: bool,
    /// The time up to which the last `session` record speaks.
    updated: Option<Time>,
    /// When a record last came, by our own clock.
    #[serde(rename = "touched")]
    pub last_record_at: Time,
    /// When an event last came, by our own clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_read_at: Option<Time>,
    #[serde(flatten)]
    progress: Progress,
    #[serde(flatten)]
    growth: Growth,
    /// A hash of the last prompt, or 0 before the first.
    #[serde(rename = "prompt")]
    prompt_hash: u64,
    /// A scheduled job began this turn.
    in_job: bool,
    /// A heartbeat began this turn.
    in_heartbeat: bool,
    /// When the turn began, if one is going on.
    #[serde(skip_serializing_if = "Option::is_none")]
    turn_began: Option<Time>,
    #[serde(skip_serializing_if = "Turn::is_blank")]
    pub turn: Turn,
    /// When a run was stopped, until it is clear whether the transcript shows that; see [`stop`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_at: Option<Time>,
    pub failure: Option<Failure>,
    /// When the job's `cron` alert came, if that is still open; see [`job`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_alerted_at: Option<Time>,
    /// When a person wrote, if nothing has answered.
    #[serde(rename = "unanswered")]
    pub unanswered_since: Option<Time>,
    #[serde(rename = "open")]
    pub open_calls: Vec<OpenCall>,
    #[serde(rename = "calls")]
    pub recent_calls: RecentCalls,
    /// When the model last did anything.
    #[serde(rename = "acted")]
    pub acted_at: Option<Time>,
    /// When the model replied, if that is the last thing that it did.
    #[serde(rename = "finished")]
    pub finished_at: Option<Time>,
    #[serde(flatten)]
    pub models: Models,
    #[serde(skip_serializing_if = "Approvals::is_empty")]
    pub approvals: Approvals,
    /// The cause of each rule's last alert, for the `resolved` that ends it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub causes: BTreeMap<String, String>,
}

impl Facts {
    pub fn session(&self) -> Arc<SessionRef> {
        self.owner.session.clone().unwrap_or_default()
    }

    pub fn run_status(&self) -> Option<RunStatus> {
        RunStatus::of(self.status.as_deref())
    }

    fn runtime(&self) -> Runtime {
        Runtime::of(self.runtime.as_deref())
    }

    /// Whether a run may be going on of which nothing is stored until it ends.
    pub fn may_be_working_unseen(&self, now: Time) -> bool {
        // The end of a run can be read a moment before its reply.
        let has_just_ended = self.ended.is_some_and(|ended| now - ended < MINUTE);
        let may_be_running = matches!(self.run_status(), None | Some(RunStatus::Running));
        self.runtime() == Runtime::External && (may_be_running || has_just_ended)
    }

    pub fn latest_event_at(&self) -> Time {
        self.progress.latest_event_at()
    }

    /// When anything last happened in the session, if its `session` record is dated.
    pub fn last_active_at(&self) -> Option<Time> {
        let ended = self.ended.unwrap_or_default();
        Some(self.updated?.max(self.latest_event_at()).max(ended))
    }

    /// The latest moment that any dated record speaks of.
    pub fn last_known_at(&self) -> Option<Time> {
        let latest = self.last_active_at().unwrap_or(self.latest_event_at());
        (latest > Time::default()).then_some(latest)
    }

    pub fn is_in_turn(&self) -> bool {
        self.turn_began.is_some()
    }

    pub fn forecast(&self, now: Time) -> Option<Forecast> {
        self.growth.forecast(self.context, now)
    }

    /// Whether these facts are about some other transcript.
    ///
    /// A session keeps its key, but a reset or a job's next run gives it a transcript with a new id.
    fn is_about_another_transcript(&self, id: &str) -> bool {
        let known = self.owner.session.as_ref();
        known.is_some_and(|known| known.id != id)
    }

    /// Whether a record with this transcript id and date is about a transcript that has been replaced.
    fn is_replaced(&self, id: &str, dated: Option<Time>) -> bool {
        let known_until = self.latest_event_at().max(self.updated.unwrap_or_default());
        self.is_about_another_transcript(id) && dated.is_some_and(|dated| dated < known_until)
    }

    fn set_owner(&mut self, owner: Owner) {
        if let Some(session) = &owner.session
            && self.is_about_another_transcript(&session.id)
        {
            self.begin_transcript();
        }
        self.owner = owner;
    }

    /// Forgets all that was true only of the transcript before.
    fn begin_transcript(&mut self) {
        let before = std::mem::take(self);
        // A job has failed until a later run of it does not.
        if before.session().kind() == SessionKind::Cron {
            self.failure = before.last_failure();
        }
        self.freed = Some(Freed::Reset);
        self.job_alerted_at = before.job_alerted_at;
        self.approvals = before.approvals;
        self.causes = before.causes;
        self.last_record_at = before.last_record_at;
        self.progress = before.progress;
        self.progress.begin_transcript();
    }

    /// Takes up facts that an earlier run saved.
    pub fn restore(&mut self) {
        // What was in the future when it was saved is wrong, even if the clock has passed it since.
        // Facts saved at the start of a session may lack the time of saving.
        if self.last_record_at > Time::default() {
            self.rewind(self.last_record_at);
        }
        self.progress.note_restart();
    }

    /// Brings back every time that is later than `now`. Returns whether there was one.
    pub fn rewind(&mut self, now: Time) -> bool {
        let mut changed = self.progress.rewind(now);
        changed |= self.approvals.rewind(now);
        if self.updated.is_some_and(|updated| updated.is_ahead_of(now)) {
            self.updated = Some(self.latest_event_at());
            changed = true;
        }
        for time in self.times_mut() {
            if *time > now {
                *time = now;
                changed = true;
            }
        }
        changed
    }

    fn times_mut(&mut self) -> impl Iterator<Item = &mut Time> {
        let single_times = [
            Some(&mut self.last_record_at),
            self.event_read_at.as_mut(),
            self.turn_began.as_mut(),
            self.stopped_at.as_mut(),
            self.job_alerted_at.as_mut(),
            self.ended.as_mut(),
            self.updated.as_mut(),
            self.unanswered_since.as_mut(),
            self.acted_at.as_mut(),
            self.finished_at.as_mut(),
            self.failure.as_mut().map(|failure| &mut failure.at),
            self.models.fallback_since_mut(),
        ];
        let call_times = self.open_calls.iter_mut().map(|call| &mut call.at);
        single_times.into_iter().flatten().chain(call_times)
    }

    pub fn note_session(&mut self, session: &Session, now: Time) {
        if self.is_outdated(session) {
            return;
        }
        // A deleted session has lost its key, under which its alerts were raised.
        let has_lost_key = session.archived && session.session.key.is_none();
        if !has_lost_key || self.owner.session.is_none() {
            self.set_owner(Owner::of_session(session));
        }
        self.runtime = session.runtime.clone();
        self.note_growth(session);
        self.note_context(session);
        let has_new_end = session.ended != self.stated_end || session.status != self.status;
        self.status = session.status.clone();
        self.archived = session.archived;
        self.updated = session.updated;
        // An end in the future is taken for the moment at which it was first seen.
        if session.ended.is_none() || session.ended != self.stated_end {
            self.stated_end = session.ended;
            self.ended = session.ended;
        }
        if has_new_end {
            self.note_end_of_run();
        }
        self.rewind(now);
        self.models.note_choice(session.chosen_model.as_deref());
    }

    fn note_growth(&mut self, session: &Session) {
        // Each new size stands for a turn where there are no events, or their usage is no size.
        let has_only_records = self.prompt_hash == 0;
        if let Some(size) = session.context.used
            && session.context.used != self.context.used
            && (has_only_records || self.runtime() == Runtime::External)
        {
            self.growth.note_turn();
            self.growth.note_size(size, session.updated);
        }
    }

    fn note_context(&mut self, session: &Session) {
        // A trim writes no entry, nor does a CLI backend's compaction. All that shows is that the
        // same last entry has no known size.
        let has_lost_size = self.context.used.is_some() && session.context.used.is_none();
        let has_no_new_entry =
            session.updated.is_some() && session.updated <= self.last_active_at();
        if session.context.percent().is_some() {
            self.freed = None;
        } else if has_lost_size && has_no_new_entry && session.context.limit.is_some() {
            self.freed = Some(match self.runtime() {
                Runtime::BuiltIn => Freed::Trimmed,
                Runtime::External => Freed::Compacted,
            });
        }
        self.context = session.context;
    }

    /// Whether a `session` record is about an earlier transcript of this session.
    fn is_outdated(&self, session: &Session) -> bool {
        let id = &session.session.id;
        let is_archive_of_live_session =
            self.is_about_another_transcript(id) && session.archived && !self.archived;
        is_archive_of_live_session || self.is_replaced(id, session.updated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_facts_keep_their_names_and_shapes() {
        let at = "2026-07-01T12:00:00.000Z";
        let stored = serde_json::json!({
            "owner": { "host": null, "agent": "main", "agent_name": null, "session": { "id": "s" } },
            "context": { "used": 5, "limit": 9 },
            "status": "done", "ended": at, "stated_end": at, "archived": true, "updated": at,
            "touched": at, "latest": at, "latest_ids": [u64::MAX], "ahead_ids": [2],
            "sizes": [3, 4], "size": 5, "prompt": 6, "in_job": true, "in_heartbeat": true,
            "failure": { "at": at, "text": "500", "last": true },
            "unanswered": at,
            "open": [{ "at": at, "tool": "exec", "id": 7, "call": 8 }],
            "calls": { "last": [9], "runs": [1, 0, 0, 0], "tool": "exec", "fresh": 1 },
            "acted": at, "finished": at,
            "chosen_model": "a", "usual_model": "b", "fallback": ["c", at],
        })
        .to_string();
        let facts: Facts = serde_json::from_str(&stored).unwrap();
        assert_eq!(serde_json::to_string(&facts).unwrap(), stored);
        assert!(serde_json::from_str::<Facts>("{}").is_ok());
    }
}
