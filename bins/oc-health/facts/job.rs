//! A scheduled job: how its run ended, and what `oc-pulse`, earlier in the pipeline, has said of it.
//!
//! `oc-pulse` hears of a job's failure from the gateway, with OpenClaw's own reason. While its `cron` alert is
//! open, the same failure as the transcript shows it is no news.

use std::time::Duration;

use oc::openclaw::decode::failure;
use oc::openclaw::decode::status::RunStatus;
use oc::sys::time::{DAY, MINUTE, Time};
use oc::wire::{Level, SessionKind};

use super::{Facts, Failure};

/// `oc-pulse` keeps an alert open for a while if a job fails on and off. One that is older than this
/// when the job runs well will never be resolved, as when `oc-pulse` has left the pipeline.
const LONGEST_OPEN_WHILE_WELL: Duration = DAY;
/// A reply and a `resolved` that are closer than this come from the same run.
const SAME_RUN: Duration = MINUTE;
/// A run that is cut short may write what it had of a reply this long after its end.
const LAST_WORDS: Duration = Duration::from_secs(5);

impl Facts {
    /// The error that stands, or else the failure of a job's run that only its status shows.
    pub fn last_failure(&self) -> Option<Failure> {
        self.failure.clone().or_else(|| self.failure_of_run())
    }

    fn failure_of_run(&self) -> Option<Failure> {
        let text = match self.run_status()? {
            RunStatus::Interrupted => "the job was cut short when the gateway stopped",
            RunStatus::Timeout => "the job ran out of time",
            RunStatus::Failed => "the job ended in an error that its transcript does not show",
            _ => return None,
        };
        let at = self.ended?;
        // A job that keeps its session has the last run's status until the next run has its own.
        let has_run_since = self.acted_at.is_some_and(|acted| acted - at > LAST_WORDS);
        if self.session().kind() != SessionKind::Cron || has_run_since {
            return None;
        }
        Some(Failure {
            at,
            text: text.to_owned(),
            cause: None,
            is_final: true,
        })
    }

    /// Whether this is a job's run that has no key. OpenClaw 2026.7 may never index one that fails.
    pub fn is_run_without_key(&self) -> bool {
        self.in_job && self.session().key.is_none()
    }

    /// Whether such a run has an error, which the gateway knows of too.
    pub fn has_error_without_key(&self) -> bool {
        let is_error = |last: &Failure| !failure::job_gave_up(&last.text);
        self.is_run_without_key() && self.failure.as_ref().is_some_and(is_error)
    }

    pub fn note_job_alert(&mut self, level: Level, now: Time) {
        // The run is over, though one that timed out leaves its last call without a result.
        self.end_turn();
        if level > Level::Resolved {
            self.job_alerted_at = Some(now);
            return;
        }
        let was_open = self.job_alerted_at.take().is_some();
        // To the gateway, a run whose reply says that it failed may have gone well.
        let has_just_given_up = self
            .failure
            .as_ref()
            .is_some_and(|last| failure::job_gave_up(&last.text) && now - last.at < SAME_RUN);
        if was_open && !has_just_given_up {
            self.failure = None;
            self.status = None;
        }
    }

    pub(super) fn note_good_reply(&mut self, at: Time) {
        self.job_alerted_at
            .take_if(|alerted_at| at - *alerted_at > LONGEST_OPEN_WHILE_WELL);
    }
}

#[cfg(test)]
mod tests {
    use oc::sys::time::HOUR;
    use serde_json::json;

    use super::*;
    use crate::story::{NOON, SECOND, Story};

    fn job() -> Story {
        let mut story = Story::new();
        story.session = json!({ "id": "first", "key": "agent:main:cron:1:run:first" });
        story
    }

    #[test]
    fn a_failure_waits_ten_seconds_for_a_cron_alert() {
        let mut alone = job();
        alone.event(NOON, "error", "402 pay up");
        alone.raises(NOON + 9 * SECOND, &[]);
        alone.raises(NOON + 10 * SECOND, &["failure critical"]);

        let mut told = job();
        told.event(NOON, "error", "402 pay up");
        told.job_alert(NOON + 3 * SECOND, "warning");
        told.raises(NOON + HOUR, &[]);
        told.job_alert(NOON + HOUR, "resolved");
        told.raises(NOON + DAY, &[]);
    }

    #[test]
    fn an_open_cron_alert_covers_later_runs_until_the_job_is_well() {
        let mut story = job();
        story.job_alert(NOON, "warning");
        story.event(NOON, "error", "401");
        story.session["id"] = json!("second");
        story.event(NOON + 2 * DAY, "error", "401");
        story.raises(NOON + 2 * DAY + HOUR, &[]);

        story.event_with(
            NOON + 3 * DAY,
            json!({ "kind": "assistant", "ends_turn": true }),
        );
        story.event(NOON + 4 * DAY, "error", "401");
        story.raises(NOON + 4 * DAY + HOUR, &["failure critical"]);
    }

    #[test]
    fn a_job_that_gives_up_is_raised_though_the_gateway_finds_it_well() {
        let mut story = job();
        story.job_alert(NOON, "warning");
        story.event(NOON + HOUR, "assistant", "AUTOMATION_FAILED: no disk");
        story.job_alert(NOON + HOUR, "resolved");
        story.raises(NOON + HOUR + MINUTE, &["failure critical"]);
    }

    #[test]
    fn a_job_that_timed_out_is_one_failure_until_a_run_ends_well() {
        let mut story = job();
        story.event_with(
            NOON,
            json!({ "kind": "tool_call", "tool": { "name": "exec" } }),
        );
        story.run_ends(NOON + MINUTE, "timeout");
        let text = story.raises(NOON + HOUR, &["failure critical"]);
        assert!(text.contains("ran out of time"), "{text}");

        story.session["id"] = json!("second");
        story.event(NOON + DAY, "thinking", "again");
        story.raises(NOON + DAY + MINUTE, &[]);
        story.event(NOON + DAY + MINUTE, "assistant", "done");
        story.raises(NOON + DAY + MINUTE, &["failure resolved"]);
    }

    #[test]
    fn a_run_without_a_key_is_left_to_any_open_cron_alert() {
        let failed_run = || {
            let mut story = Story::new();
            story.session = json!({ "id": "unindexed" });
            story.event_with(NOON, json!({ "kind": "system", "source": "cron" }));
            story.event(NOON, "error", "402 pay up");
            story.raises(NOON + SECOND, &[]);
            story
        };
        failed_run().raises(NOON + MINUTE, &["failure critical"]);

        let mut told = failed_run();
        told.job_alert(NOON + 3 * SECOND, "warning");
        told.raises(NOON + MINUTE, &[]);
    }

    #[test]
    fn a_jobs_call_stalls_only_while_the_job_is_known_to_run() {
        let mut story = job();
        story.event_with(
            NOON,
            json!({ "kind": "tool_call", "tool": { "name": "exec" } }),
        );
        story.raises(NOON + HOUR, &[]);
        story.session_record(NOON + HOUR, json!({ "status": "running" }));
        story.raises(NOON + HOUR + MINUTE, &["stall warning"]);
    }
}
