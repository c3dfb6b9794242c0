//! How each kind of event changes the facts.
//!
//! A turn opens with a prompt, from a person or from OpenClaw. The model answers with thoughts, tool
//! calls and replies, and each call of the model ends in a `usage` event.

use std::time::Duration;

use oc::openclaw::decode::chat_command::ChatCommand;
use oc::openclaw::decode::failure::{self, FailureCause};
use oc::openclaw::decode::runtime::Runtime;
use oc::openclaw::decode::tools;
use oc::sys::time::Time;
use oc::text;
use oc::text::mask::Masker;
use oc::wire::{Context, Event, Kind, Origin, Owner, SessionKind};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::calls::Batch;
use super::{
    Facts, Failure, Freed, Growth, Novelty, OpenCall, Outline, RecentCalls, Starter, Turn,
};

const LONGEST_FAILURE_TEXT: usize = 200;
const LONGEST_TOOL_NAME: usize = 40;
const MOST_OPEN_CALLS: usize = 64;
/// Tool calls and a `usage` event that are closer than this come from one call of the model.
const SAME_MODEL_CALL: Duration = Duration::from_secs(1);
/// Stands for the id of a call or a result that has none.
const NO_CALL_ID: u64 = 0;

impl Facts {
    pub fn note_event(&mut self, event: &Event, now: Time, masker: &Masker) -> Novelty {
        let dated = event.ts.unwrap_or(now);
        let transcript_id = event.session.as_ref().map_or("", |session| &session.id);
        if self.is_replaced(transcript_id, event.ts) {
            // It says nothing of how the session is now, but what it cost may still have to be counted.
            if self.progress.earlier_run_reached(dated) {
                return Novelty::AlreadyNoted;
            }
            return Novelty::New;
        }
        let id = event.id.as_ref().map(|id| xxh3_64(id.as_bytes()));
        if id.is_some_and(|id| self.progress.earlier_run_noted(id, dated)) {
            return Novelty::AlreadyNoted;
        }
        self.set_owner(Owner::of_event(event));
        self.progress.note(id, dated, now);

        let at = dated.min(now);
        match event.kind {
            Kind::User | Kind::System => self.note_prompt(event, at),
            // The person has had an answer, but it does not show that the model works.
            Kind::Assistant if event.is_from(Origin::Gateway) => self.unanswered_since = None,
            Kind::Assistant | Kind::Thinking | Kind::ToolCall | Kind::Usage => {
                self.note_answer(event, at, masker)
            }
            Kind::ToolResult => self.note_result(event),
            Kind::Error => self.note_error(event, at, masker),
            Kind::Reset => self.note_reset(at),
            Kind::ModelChange => self.note_model_change(),
            Kind::Compaction => self.note_freed(Freed::Compacted, event.tokens_after, at),
            Kind::Other => {}
        }
        Novelty::New
    }

    pub(super) fn end_turn(&mut self) {
        self.stop_waiting();
        self.recent_calls = RecentCalls::default();
    }

    fn stop_waiting(&mut self) {
        self.turn_began = None;
        self.unanswered_since = None;
        self.open_calls = Vec::new();
    }

    fn note_prompt(&mut self, event: &Event, at: Time) {
        let hash = xxh3_64(event.text().as_bytes());
        // OpenClaw may write the same prompt again when it retries a turn.
        let is_retry = hash == self.prompt_hash;
        self.prompt_hash = hash;
        self.growth.note_turn();
        self.in_job = event.is_from(Origin::Cron);
        self.in_heartbeat = event.is_from(Origin::Heartbeat);
        self.finished_at = None;

        if event.kind == Kind::User {
            // Once the person says something else, the failed turn will not be tried again.
            if !is_retry && let Some(failure) = &mut self.failure {
                failure.is_final = true;
            }
            self.note_persons_message(event.text(), at);
        } else if self.in_job || self.in_heartbeat {
            self.turn_began.get_or_insert(at);
            self.count_anew(Starter::Machine);
        } else if !self.is_in_turn() {
            self.count_anew(Starter::Machine);
        }
    }

    fn count_anew(&mut self, starter: Starter) {
        self.recent_calls = RecentCalls::default();
        self.turn = Turn::begun_by(starter);
    }

    fn note_persons_message(&mut self, message: &str, at: Time) {
        match ChatCommand::of(message) {
            Some(ChatCommand::Stop | ChatCommand::New | ChatCommand::Reset) => self.end_turn(),
            Some(ChatCommand::Model) => self.models.forget_usual(),
            Some(ChatCommand::Other) => {}
            None => {
                self.turn_began.get_or_insert(at);
                self.unanswered_since.get_or_insert(at);
                self.count_anew(Starter::Person);
            }
        }
    }

    fn note_error(&mut self, event: &Event, at: Time, masker: &Masker) {
        self.end_turn();
        if event.is_from(Origin::Aborted) {
            self.failure = None;
            return;
        }
        self.failure = Some(Failure {
            at,
            text: failure_text(event, masker),
            cause: Some(FailureCause::of(event.text())),
            is_final: false,
        });
    }

    fn note_freed(&mut self, freed: Freed, size_after: Option<u64>, at: Time) {
        self.freed = Some(freed);
        self.growth = Growth::default();
        if self.is_newer_than_session_record(at) {
            self.context.used = size_after;
        }
    }

    fn is_newer_than_session_record(&self, at: Time) -> bool {
        self.updated.is_some_and(|updated| at > updated)
    }

    fn note_reset(&mut self, at: Time) {
        self.note_freed(Freed::Reset, None, at);
        self.end_turn();
        self.failure = None;
        self.models.forget_usual();
    }

    fn note_model_change(&mut self) {
        // A change in the middle of a failing turn is OpenClaw's own fallback, and nobody's choice.
        let is_in_failing_turn = self.failure.is_some() && self.unanswered_since.is_none();
        if !is_in_failing_turn {
            self.models.forget_usual();
        }
    }

    /// Notes anything that comes from the model.
    fn note_answer(&mut self, event: &Event, at: Time, masker: &Masker) {
        self.unanswered_since = None;
        self.acted_at = Some(at);
        self.turn.note_work();
        if let Some(usage) = event.usage {
            self.turn.note_call(&usage);
            if event.ends_turn {
                self.turn.note_last_call();
            }
            self.note_context_size(usage.prompt(), at);
        }
        match event.kind {
            // A failed call has a usage too, after its error, so this is no sign of recovery.
            Kind::Usage => self.abandon_earlier_calls(at),
            Kind::Assistant => self.note_reply(event, at, masker),
            _ => self.note_work(),
        }
        if event.kind != Kind::Usage {
            self.turn_began.get_or_insert(at);
        }
        if event.ends_turn {
            self.end_turn();
        }
        if event.kind == Kind::ToolCall {
            self.open_call(event, at);
        }
        // Heartbeats can be set to use a model of their own.
        if let Some(model) = &event.model
            && !self.in_heartbeat
        {
            self.models.note_answer(model, at);
        }
    }

    fn note_context_size(&mut self, size: u64, at: Time) {
        let context = Context {
            used: Some(size),
            ..self.context
        };
        // An external runtime's usage may be the sum of a turn, and its `session` record has the size.
        let is_size = self.runtime() == Runtime::BuiltIn && Runtime::BuiltIn.can_hold(context);
        if size == 0 || !is_size {
            return;
        }
        self.growth.note_size(size, Some(at));
        if self.is_newer_than_session_record(at) {
            self.context.used = Some(size);
        }
    }

    fn is_job(&self) -> bool {
        self.in_job || matches!(self.session().kind(), SessionKind::Cron | SessionKind::Hook)
    }

    fn note_reply(&mut self, event: &Event, at: Time, masker: &Masker) {
        self.failure = None;
        if self.is_job() && failure::job_gave_up(event.text()) {
            self.failure = Some(Failure {
                at,
                text: failure_text(event, masker),
                cause: Some(FailureCause::JobGaveUp),
                is_final: true,
            });
        } else if event.ends_turn {
            self.note_good_reply(at);
        }
        self.finished_at = if event.silent { None } else { Some(at) };
    }

    /// Notes a thought or a tool call.
    fn note_work(&mut self) {
        // A job that failed last time has not recovered until it ends well.
        if !self.is_job() {
            self.failure = None;
        }
        self.finished_at = None;
    }

    /// A result that has not come by the model's next call never will.
    fn abandon_earlier_calls(&mut self, at: Time) {
        self.open_calls
            .retain(|call| at - call.at < SAME_MODEL_CALL);
    }

    fn open_call(&mut self, event: &Event, at: Time) {
        let Some(tool) = &event.tool else {
            return;
        };
        if self.open_calls.len() >= MOST_OPEN_CALLS {
            return;
        }
        let arguments = tool.args.as_ref().map_or(event.text(), |args| args.0.get());
        let tool_hash = xxh3_64(tool.name.as_bytes());
        self.open_calls.push(OpenCall {
            at,
            tool: text::cut(&tool.name, LONGEST_TOOL_NAME).into_owned(),
            id: call_id(event),
            fingerprint: xxh3_64_with_seed(arguments.as_bytes(), tool_hash),
            outline: Outline::of(event.text()),
        });
    }

    /// Takes the call that a result answers. A result without an id may answer the oldest.
    fn close_call(&mut self, id: u64) -> Option<OpenCall> {
        let index = match self.open_calls.iter().position(|call| call.id == id) {
            Some(index) => index,
            None if id == NO_CALL_ID && !self.open_calls.is_empty() => 0,
            None => return None,
        };
        Some(self.open_calls.remove(index))
    }

    fn note_result(&mut self, event: &Event) {
        let Some(call) = self.close_call(call_id(event)) else {
            return;
        };
        // A model may go on after such a tool, and call it again and again, so the calls are kept.
        if tools::ends_turn(&call.tool) {
            self.stop_waiting();
        }
        let batch = if self.open_calls.is_empty() {
            Batch::Finished
        } else {
            Batch::Unfinished
        };
        self.recent_calls.note_result(call, event, batch);
    }
}

/// The text is stored in the ledger, so it is masked first.
fn failure_text(event: &Event, masker: &Masker) -> String {
    text::one_line(&masker.start(event.text(), LONGEST_FAILURE_TEXT))
}

fn call_id(event: &Event) -> u64 {
    let id = event.tool.as_ref().and_then(|tool| tool.id.as_ref());
    id.map_or(NO_CALL_ID, |id| xxh3_64(id.as_bytes()))
}
