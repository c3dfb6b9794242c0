//! The subagent rule: a child session has failed, or has finished and its parent ignores it.
//!
//! OpenClaw hands a child's last reply to the parent, which should then take a turn. If it does not,
//! the work is done but nobody hears of it.

use std::time::Duration;

use oc::openclaw::decode::status::RunStatus;
use oc::sys::time;
use oc::text;
use oc::wire::verdict::Verdict;
use oc::wire::{Level, SessionRef};

use super::{Case, failure};

const DEFAULT_SILENCE: Duration = Duration::from_mins(5);
/// A child without a label is called by this much of its id.
const SHORT_ID: usize = 8;

pub fn verdict(case: &Case) -> Verdict {
    let Some(parent_key) = &case.session.parent else {
        return Verdict::Unchanged;
    };
    match failure::verdict(case) {
        Verdict::Trouble(_, why) => return warning(case.session, &format!("failed. {why}")),
        Verdict::Pending => return Verdict::Pending,
        Verdict::Fine(_) | Verdict::Unchanged => {}
    }
    // A run can fail without an error in its transcript.
    match case.end_of_run(case.facts.latest_event_at()) {
        Some(RunStatus::Failed) => warning(case.session, "failed."),
        Some(RunStatus::Timeout) => warning(case.session, "failed: it ran out of time."),
        Some(RunStatus::Interrupted) => warning(case.session, "failed: the gateway stopped."),
        _ => judge_parent(case, parent_key),
    }
}

pub fn cause(case: &Case) -> Option<String> {
    if let Some(cause) = failure::cause(case) {
        return Some(cause);
    }
    match case.end_of_run(case.facts.latest_event_at()) {
        Some(RunStatus::Failed) => Some("failed".to_owned()),
        Some(RunStatus::Timeout) => Some("out_of_time".to_owned()),
        Some(RunStatus::Interrupted) => Some("interrupted".to_owned()),
        _ => Some(format!("ignored:{}", case.session.parent.as_ref()?)),
    }
}

fn judge_parent(case: &Case, parent_key: &str) -> Verdict {
    // A parent that is not in the input may have answered where we cannot see.
    let (Some(finished_at), Some(parent)) = (case.facts.finished_at, case.parent) else {
        return Verdict::fine("The subagent is at work again.");
    };
    let has_acted_since = parent.acted_at.is_some_and(|at| at >= finished_at);
    if has_acted_since || parent.archived {
        return Verdict::fine("Its parent has taken over.");
    }
    if parent.may_be_working_unseen(case.now) {
        return Verdict::Pending;
    }
    let silence = case.now - finished_at;
    let limit = case
        .setting(|table| table.subagent_silence)
        .unwrap_or(DEFAULT_SILENCE);
    if silence < limit {
        return Verdict::Pending;
    }
    let ago = time::brief(silence);
    let what = format!("finished {ago} ago, and {parent_key} has said nothing since.");
    warning(case.session, &what)
}

fn warning(child: &SessionRef, what_happened: &str) -> Verdict {
    let name = child
        .label
        .as_deref()
        .unwrap_or(text::prefix(&child.id, SHORT_ID));
    Verdict::Trouble(Level::Warning, format!("Subagent {name} {what_happened}"))
}

#[cfg(test)]
mod tests {
    use oc::sys::time::{HOUR, MINUTE};
    use serde_json::{Value, json};

    use crate::story::{MAIN, NOON, Story};

    fn child() -> Value {
        json!({ "id": "c", "key": "agent:main:subagent:c", "label": "count", "parent": MAIN })
    }

    #[test]
    fn a_finished_child_is_raised_until_its_parent_acts() {
        let mut story = Story::new();
        story.event(NOON, "assistant", "spawned");
        let parent = std::mem::replace(&mut story.session, child());
        story.event(NOON + MINUTE, "assistant", "500");
        story.raises(NOON + 5 * MINUTE, &[]);
        story.raises(NOON + 6 * MINUTE, &["subagent warning"]);
        story.session = parent;
        story.event(NOON + 7 * MINUTE, "assistant", "it says 500");
        story.raises(NOON + 7 * MINUTE, &["subagent resolved"]);
    }

    #[test]
    fn a_parent_that_is_not_in_the_input_is_not_blamed() {
        let mut story = Story::new();
        story.session = child();
        story.event(NOON, "assistant", "500");
        story.raises(NOON + HOUR, &[]);
    }

    #[test]
    fn a_childs_error_has_its_grace_and_makes_one_alert() {
        let mut story = Story::new();
        story.session = child();
        story.event(NOON, "error", "500");
        story.raises(NOON, &[]);
        story.raises(NOON + MINUTE, &["subagent warning"]);
    }

    #[test]
    fn a_child_may_fail_by_its_status_alone() {
        let mut story = Story::new();
        story.session = child();
        story.run_ends(NOON, "timeout");
        let text = story.raises(NOON, &["subagent warning"]);
        assert_eq!(text, "Subagent count failed: it ran out of time.");
    }
}
