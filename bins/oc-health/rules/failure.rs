//! The failure rule: a turn ended in an error that no retry has mended.

use std::time::Duration;

use oc::openclaw::decode::failure::{self, FailureCause};
use oc::openclaw::decode::status::RunStatus;
use oc::sys::time::MINUTE;
use oc::wire::Level;
use oc::wire::verdict::Verdict;

use super::{Case, Outlook};

/// OpenClaw retries a failed call by itself, up to half a minute later, so an alert waits for that.
const DEFAULT_GRACE: Duration = MINUTE;

pub fn verdict(case: &Case) -> Verdict {
    let Some(failure) = case.facts.last_failure() else {
        return Verdict::fine("The model answers again.");
    };
    let cause = failure
        .cause
        .unwrap_or_else(|| FailureCause::of(&failure.text));
    let run_has_failed = case
        .end_of_run(failure.at)
        .is_some_and(RunStatus::is_failure);
    let no_retry_will_help = failure.is_final
        || cause.is_permanent()
        || run_has_failed
        || case.outlook == Outlook::InputEnded;
    let grace = case
        .setting(|table| table.failure_grace)
        .unwrap_or(DEFAULT_GRACE);
    if !no_retry_will_help && case.now - failure.at < grace {
        return Verdict::Pending;
    }
    // In an alert, backticks mark a command for the reader to run. An error must not pose as one.
    let error = failure.text.replace('`', "'");
    Verdict::Trouble(Level::Critical, format!("{}: {error}", heading(cause)))
}

pub fn cause(case: &Case) -> Option<String> {
    Some(failure::key(&case.facts.last_failure()?.text))
}

fn heading(cause: FailureCause) -> &'static str {
    match cause {
        FailureCause::JobGaveUp => "The job says that it failed",
        FailureCause::ContextOverflow => "Context overflow",
        FailureCause::OutOfCredit => "Out of credit",
        FailureCause::RateLimit => "Rate limit",
        FailureCause::BadCredentials => "Bad credentials",
        FailureCause::Unknown => "The turn failed",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::story::{NOON, SECOND, Story};

    fn after_error(error: &str) -> Story {
        let mut story = Story::new();
        story.event(NOON, "user", "hi");
        story.event(NOON, "error", error);
        story
    }

    #[test]
    fn an_error_is_raised_after_its_grace_and_resolved_by_an_answer() {
        let mut story = after_error("429 slow `down`");
        story.raises(NOON + 59 * SECOND, &[]);
        let text = story.raises(NOON + MINUTE, &["failure critical"]);
        assert_eq!(text, "Rate limit: 429 slow 'down'");
        story.event(NOON + 2 * MINUTE, "assistant", "hello");
        story.raises(NOON + 2 * MINUTE, &["failure resolved"]);
    }

    #[test]
    fn a_retry_that_works_within_the_grace_raises_nothing() {
        let mut story = after_error("500");
        story.event(NOON + SECOND, "user", "hi");
        story.raises(NOON + SECOND, &[]);
        story.event(NOON + 2 * SECOND, "assistant", "hello");
        story.raises(NOON + 10 * MINUTE, &[]);
    }

    #[test]
    fn there_is_no_grace_when_no_retry_will_help() {
        after_error("402 pay up").raises(NOON, &["failure critical"]);

        let mut run_failed = after_error("500");
        run_failed.run_ends(NOON, "failed");
        run_failed.raises(NOON, &["failure critical"]);

        let mut person_went_on = after_error("500");
        person_went_on.event(NOON, "user", "hello?");
        person_went_on.raises(NOON, &["failure critical"]);

        let mut input_ended = after_error("500");
        input_ended.outlook = Outlook::InputEnded;
        input_ended.raises(NOON, &["failure critical"]);
    }

    #[test]
    fn the_cause_is_told_from_the_whole_error() {
        let error = format!("429 {} insufficient_quota", "Quota exceeded. ".repeat(20));
        let text = after_error(&error).raises(NOON, &["failure critical"]);
        assert!(text.starts_with("Out of credit: "), "{text}");
    }

    #[test]
    fn a_job_has_failed_until_a_later_run_ends_well() {
        let mut story = Story::new();
        story.session = json!({ "id": "first", "key": "agent:main:cron:1" });
        story.event(NOON, "assistant", "AUTOMATION_FAILED: no disk");
        story.raises(NOON + 10 * SECOND, &["failure critical"]);
        story.session["id"] = json!("second");
        story.event(NOON + MINUTE, "thinking", "again");
        story.raises(NOON + MINUTE, &[]);
        story.event(NOON + MINUTE, "assistant", "done");
        story.raises(NOON + MINUTE, &["failure resolved"]);
    }
}
