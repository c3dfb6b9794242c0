//! The stall rule: a tool call has no result, or a person has no answer, for too long.
//!
//! Time that is spent waiting for a person's approval does not count.

use std::time::Duration;

use oc::openclaw::decode::status::RunStatus;
use oc::openclaw::decode::tools;
use oc::sys::time::{self, Time};
use oc::wire::Level;
use oc::wire::verdict::Verdict;

use super::{Case, END_TOLERANCE};
use crate::facts::OpenCall;

const DEFAULT_TOOL_LIMIT: Duration = Duration::from_mins(15);
const DEFAULT_REPLY_LIMIT: Duration = Duration::from_mins(5);
const RUN_ENDED: &str = "The run has ended.";

pub fn verdict(case: &Case) -> Verdict {
    if case.facts.approvals.is_waiting(case.now) {
        return Verdict::fine("It is waiting for an approval.");
    }
    if let Some(call) = awaited_call(case) {
        return judge_call(case, call);
    }
    match case.facts.unanswered_since {
        Some(since) => judge_message(case, since),
        None => Verdict::fine("The session is moving again."),
    }
}

pub fn cause(case: &Case) -> String {
    match awaited_call(case) {
        Some(call) => format!("tool:{}", call.tool),
        None => "no_reply".to_owned(),
    }
}

/// A tool whose purpose is to wait may take as long as it likes.
fn awaited_call<'a>(case: &Case<'a>) -> Option<&'a OpenCall> {
    let open_calls = &case.facts.open_calls;
    open_calls.iter().find(|call| !tools::waits(&call.tool))
}

fn judge_call(case: &Case, call: &OpenCall) -> Verdict {
    // An end that is dated just before the call is that of the run before, so it gets no tolerance.
    let ended_after_call = case.end_of_run(call.at + END_TOLERANCE).is_some();
    // A job that times out leaves its call open, and may leave no status to say that it has ended.
    let job_may_be_over = case.is_job() && case.facts.run_status() != Some(RunStatus::Running);
    if ended_after_call || job_may_be_over || was_stopped(case, call.at) {
        return Verdict::fine(RUN_ENDED);
    }
    let limit = case
        .setting(|table| table.stall_tool)
        .unwrap_or(DEFAULT_TOOL_LIMIT);
    judge_wait(
        &format!("A call of {}", call.tool),
        quiet_time(case, call.at),
        limit,
    )
}

fn judge_message(case: &Case, since: Time) -> Verdict {
    // A run that ends in any other way has still left the person without an answer.
    if was_stopped(case, since) {
        return Verdict::fine(RUN_ENDED);
    }
    if case.facts.may_be_working_unseen(case.now) {
        return Verdict::Pending;
    }
    let limit = case
        .setting(|table| table.stall_reply)
        .unwrap_or(DEFAULT_REPLY_LIMIT);
    judge_wait("A person's message", quiet_time(case, since), limit)
}

/// How long a wait has lasted since it began, or since the last approval ended.
fn quiet_time(case: &Case, began: Time) -> Duration {
    let approval_ended = case.facts.approvals.wait_until().unwrap_or_default();
    case.now - began.max(approval_ended)
}

fn was_stopped(case: &Case, at: Time) -> bool {
    case.end_of_run(at) == Some(RunStatus::Killed)
}

fn judge_wait(what: &str, waited: Duration, limit: Duration) -> Verdict {
    if waited < limit {
        return Verdict::Pending;
    }
    let text = format!("{what} has had no answer for {}.", time::brief(waited));
    Verdict::Trouble(Level::Warning, text)
}

#[cfg(test)]
mod tests {
    use oc::sys::time::{HOUR, MINUTE};
    use serde_json::json;

    use crate::story::{NOON, Story};

    fn after_call_of(tool: &str) -> Story {
        let mut story = Story::new();
        story.event_with(
            NOON,
            json!({ "kind": "tool_call", "tool": { "name": tool } }),
        );
        story
    }

    #[test]
    fn a_person_waits_five_minutes_from_their_first_message() {
        let mut story = Story::new();
        story.event(NOON, "user", "hi");
        story.event(NOON + 4 * MINUTE, "user", "hello?");
        story.raises(NOON + 4 * MINUTE, &[]);
        story.raises(NOON + 5 * MINUTE, &["stall warning"]);
        story.event(NOON + 6 * MINUTE, "assistant", "sorry");
        story.raises(NOON + 6 * MINUTE, &["stall resolved"]);
    }

    #[test]
    fn a_tool_has_fifteen_minutes_unless_its_purpose_is_to_wait() {
        let mut story = after_call_of("exec");
        story.raises(NOON + 14 * MINUTE, &[]);
        story.raises(NOON + 15 * MINUTE, &["stall warning"]);
        after_call_of("process").raises(NOON + HOUR, &[]);
    }

    #[test]
    fn a_wait_begins_again_when_an_approval_is_answered() {
        let mut story = after_call_of("exec");
        story.approval(NOON, json!({ "state": "open", "expires": NOON + 2 * HOUR }));
        story.raises(NOON + HOUR, &[]);
        story.approval(NOON + HOUR, json!({ "state": "allowed", "session": null }));
        story.raises(NOON + HOUR + 14 * MINUTE, &[]);
        story.raises(NOON + HOUR + 15 * MINUTE, &["stall warning"]);
    }

    #[test]
    fn an_approval_resolves_a_stall_until_it_has_expired() {
        let mut story = after_call_of("exec");
        story.raises(NOON + HOUR, &["stall warning"]);
        story.approval(
            NOON + HOUR,
            json!({ "state": "open", "expires": NOON + 2 * HOUR }),
        );
        story.raises(NOON + HOUR, &["stall resolved"]);
        story.raises(NOON + 2 * HOUR + 14 * MINUTE, &[]);
        story.raises(NOON + 2 * HOUR + 15 * MINUTE, &["stall warning"]);
    }

    #[test]
    fn the_end_of_a_run_closes_a_call_but_does_not_answer_a_person() {
        let mut call = after_call_of("exec");
        call.run_ends(NOON + MINUTE, "done");
        call.raises(NOON + HOUR, &[]);

        let mut person = Story::new();
        person.event(NOON, "user", "hi");
        person.run_ends(NOON + MINUTE, "done");
        person.raises(NOON + HOUR, &["stall warning"]);
    }
}
