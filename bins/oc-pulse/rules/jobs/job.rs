//! What is known of one job, and the verdicts on it.

use std::time::Duration;

use oc::openclaw::decode::failure;
use oc::openclaw::gateway::status::{Job, JobKind, JobName, JobRun, JobState, RunOutcome};
use oc::sys::time::{DAY, HOUR, Time, brief};
use oc::wire::Level;
use oc::wire::verdict::Verdict;

use crate::rules::clock;

/// How late a job may start while nothing else runs. OpenClaw spreads jobs out after a restart.
const LATE_AFTER: Duration = Duration::from_secs(5 * 60);
/// The same while another job runs, which it may have to wait for.
const LATE_BEHIND_ANOTHER: Duration = HOUR;
/// A job that has broken this often, with no calm hour between, needs such an hour to be resolved.
const RELAPSES_TO_HOLD: u32 = 3;
const CALM: Duration = HOUR;

#[derive(Clone, Copy, PartialEq)]
pub enum Scheduler {
    /// There is no fresh listing, or the gateway has only just come back.
    Unknown,
    Busy,
    Idle,
}

/// What a job's newest run means.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// It has not run, or what went wrong is no news.
    NothingNew,
    Well,
    Failed,
    /// It failed, and no listing has had it since. OpenClaw deletes a one-off job after its run.
    FailedUnlisted,
    /// OpenClaw has disabled it, and that is news.
    GivenUp,
    /// A person has disabled it.
    TurnedOff,
    Removed,
}

pub struct WatchedJob {
    pub name: JobName,
    kind: JobKind,
    /// `None` while it is in no listing.
    state: Option<JobState>,
    newest_run: Option<JobRun>,
    standing: Standing,
    /// When we last learnt of a failure.
    failed_at: Time,
    relapses: u32,
}

impl WatchedJob {
    pub fn new(name: JobName) -> WatchedJob {
        WatchedJob {
            name,
            kind: JobKind::Incidental,
            state: None,
            newest_run: None,
            standing: Standing::NothingNew,
            failed_at: Time::default(),
            relapses: 0,
        }
    }

    /// Only a listing knows the agent of a job that names none.
    pub fn rename(&mut self, listed: &Job) {
        self.name = listed.name.clone();
        self.kind = listed.kind;
    }

    pub fn is_routine_skip(&self, run: &JobRun) -> bool {
        matches!(run.outcome, RunOutcome::Skipped(_)) && self.kind == JobKind::Incidental
    }

    pub fn is_removed(&self) -> bool {
        self.standing == Standing::Removed
    }

    pub fn is_running(&self) -> bool {
        self.state == Some(JobState::Running)
    }

    pub fn last_ran_well(&self) -> bool {
        let outcome = self.newest_run.as_ref().map(|run| &run.outcome);
        outcome == Some(&RunOutcome::Succeeded)
    }

    pub fn note_run(&mut self, run: JobRun, floor: Time, now: Time) {
        let has_succeeded = run.outcome == RunOutcome::Succeeded;
        if let Some(newest) = &self.newest_run {
            let is_older = run.started < newest.started && !newest.started.is_ahead_of(now);
            let is_same = run.started == newest.started && has_succeeded == self.last_ran_well();
            if is_older || is_same {
                return;
            }
        }
        if has_succeeded {
            self.standing = Standing::Well;
        } else if run.finished > floor {
            self.count_failure(now);
            self.standing = Standing::FailedUnlisted;
        } else {
            self.standing = Standing::NothingNew;
        }
        self.newest_run = Some(run);
    }

    fn count_failure(&mut self, now: Time) {
        if self.is_calm(now) {
            self.relapses = 0;
        }
        if !matches!(self.standing, Standing::Failed | Standing::FailedUnlisted) {
            self.relapses = self.relapses.saturating_add(1);
        }
        self.failed_at = now;
    }

    fn is_calm(&self, now: Time) -> bool {
        now - self.failed_at >= CALM || self.failed_at.is_ahead_of(now)
    }

    pub fn note_state(&mut self, state: JobState, floor: Time) {
        let was_on = matches!(
            self.state,
            Some(JobState::Waiting { .. } | JobState::Unscheduled { .. })
        );
        let has_just_failed = self.standing == Standing::FailedUnlisted;
        self.standing = match (&state, self.standing) {
            (JobState::GivenUp { at, .. }, _) if *at > floor => Standing::GivenUp,
            (JobState::GivenUp { .. }, _) => Standing::NothingNew,
            // A job that is off can still be run by hand, and fail.
            (JobState::TurnedOff, Standing::Failed) if !was_on => Standing::Failed,
            (JobState::TurnedOff, _) if !has_just_failed => Standing::TurnedOff,
            (_, Standing::FailedUnlisted) => Standing::Failed,
            // It is enabled again, and its next run will tell.
            (_, Standing::GivenUp | Standing::TurnedOff) => Standing::NothingNew,
            (_, standing) => standing,
        };
        self.state = Some(state);
    }

    pub fn note_unlisted(&mut self, now: Time) {
        self.state = None;
        let is_fresh_failure =
            self.standing == Standing::FailedUnlisted && now - self.failed_at < DAY;
        if !is_fresh_failure {
            self.standing = Standing::Removed;
        }
    }

    fn title(&self) -> String {
        format!("The job \"{}\"", self.name.name)
    }

    /// A sentence about a run.
    pub fn describe(&self, run: &JobRun, now: Time) -> String {
        let title = self.title();
        let time = clock(run.finished, now);
        match &run.outcome {
            RunOutcome::Succeeded => format!("{title} ran well at {time}."),
            RunOutcome::Failed(reason) => format!("{title} failed at {time}: {reason}."),
            RunOutcome::Skipped(reason) => format!("{title} was skipped at {time}: {reason}."),
            RunOutcome::Undelivered(reason) => {
                format!("{title} ran at {time}, but could not deliver its result: {reason}.")
            }
        }
    }

    /// A short name for why the last run went wrong, which other jobs may share.
    pub fn cause_of_failure(&self) -> Option<String> {
        match &self.newest_run.as_ref()?.outcome {
            RunOutcome::Succeeded => None,
            RunOutcome::Failed(reason)
            | RunOutcome::Skipped(reason)
            | RunOutcome::Undelivered(reason) => Some(failure::key(reason)),
        }
    }

    pub fn judge_runs(&self, now: Time) -> Verdict {
        let is_flapping = self.relapses >= RELAPSES_TO_HOLD && !self.is_calm(now);
        match (self.standing, &self.newest_run) {
            (Standing::Removed, _) => Verdict::Fine(format!("{} was removed.", self.title())),
            (Standing::TurnedOff, _) => Verdict::Fine(format!("{} is turned off.", self.title())),
            (Standing::GivenUp, _) => Verdict::Trouble(Level::Critical, self.given_up_text()),
            (Standing::Well, _) if is_flapping => Verdict::Pending,
            (Standing::Well, Some(run)) => Verdict::Fine(self.describe(run, now)),
            (Standing::Failed | Standing::FailedUnlisted, Some(run)) => {
                let mut text = self.describe(run, now);
                if is_flapping {
                    text += " It fails on and off, so this stays open until it has an hour without a failure.";
                }
                text += &format!(" See `{}`.", self.name.history_command());
                Verdict::Trouble(Level::Warning, text)
            }
            _ => Verdict::Unchanged,
        }
    }

    fn given_up_text(&self) -> String {
        let cause = match &self.state {
            Some(JobState::GivenUp {
                error: Some(error), ..
            }) => format!(": {error}"),
            _ => String::new(),
        };
        format!(
            "{} was disabled by OpenClaw, because it kept failing{cause}. \
             Mend that, then run `{}`.",
            self.title(),
            self.name.enable_command()
        )
    }

    pub fn judge_punctuality(&self, scheduler: Scheduler, now: Time) -> Verdict {
        let (due, advice) = match (&self.state, scheduler) {
            _ if self.is_removed() => {
                return Verdict::Fine(format!("{} was removed.", self.title()));
            }
            (_, Scheduler::Unknown) | (None, _) => return Verdict::Pending,
            (Some(JobState::Waiting { due: Some(due) }), _) => (
                *due,
                "Try `openclaw cron status`, then `openclaw gateway restart`.",
            ),
            (Some(JobState::Unscheduled { due: Some(due) }), _) => (
                *due,
                "OpenClaw's scheduler is off: see cron.enabled in openclaw.json, and OPENCLAW_SKIP_CRON.",
            ),
            _ => return Verdict::Fine(format!("{} is not overdue any more.", self.title())),
        };
        let late_by = now - due;
        if late_by < LATE_AFTER {
            return Verdict::Fine(format!("{} is on schedule again.", self.title()));
        }
        if scheduler == Scheduler::Busy && late_by < LATE_BEHIND_ANOTHER {
            return Verdict::Pending;
        }
        let text = format!(
            "{} did not run when it was due, at {}, {} ago. {advice}",
            self.title(),
            clock(due, now),
            brief(late_by)
        );
        Verdict::Trouble(Level::Warning, text)
    }
}
