//! How one session's turns have ended, and which of them were runs of a scheduled job.
//!
//! OpenClaw retries after an error, so a turn is judged only when the next begins or the input ends.

use oc::openclaw::decode::failure;
use oc::openclaw::decode::status::RunStatus;
use oc::sys::time::Time;
use oc::wire::{Event, Kind, Origin, Session};

use crate::sum::Sum;

pub struct Failure {
    pub at: Option<Time>,
    /// As the transcript has it, so neither masked nor cut.
    pub reason: String,
}

impl Failure {
    fn of(event: &Event) -> Failure {
        Failure {
            at: event.ts,
            reason: event.text().to_owned(),
        }
    }
}

/// How the present turn stands.
#[derive(Default)]
enum Standing {
    #[default]
    Fine,
    /// Its last call met an error.
    Error(Failure),
    /// The job's reply or the run's status says that it failed.
    Reported(Failure),
}

#[derive(Clone, Copy, Default)]
pub struct JobRuns {
    pub runs: u64,
    pub failures: u64,
    pub last: Option<Time>,
    pub sum: Sum,
}

#[derive(Default)]
pub struct Outcomes {
    /// How many turns ended in an error.
    pub errors: u64,
    /// How many turns failed in any way.
    pub failures: u64,
    pub last_failure: Option<Failure>,
    pub job: JobRuns,
    standing: Standing,
    is_in_job: bool,
}

impl Outcomes {
    pub(super) fn add_event(&mut self, event: &Event) {
        match event.kind {
            Kind::User | Kind::System => self.begin_turn(event),
            // Somebody stopped the turn, which is no failure.
            Kind::Error if event.is_from(Origin::Aborted) => self.standing = Standing::Fine,
            Kind::Error => self.standing = Standing::Error(Failure::of(event)),
            // No model wrote this reply, so it mends nothing.
            Kind::Assistant if event.is_from(Origin::Gateway) => {}
            Kind::Assistant if self.is_in_job && failure::job_gave_up(event.text()) => {
                self.standing = Standing::Reported(Failure::of(event));
            }
            Kind::Assistant => self.standing = Standing::Fine,
            Kind::ToolCall if event.tool.is_some() => self.standing = Standing::Fine,
            _ => {}
        }
    }

    pub(super) fn add_call(&mut self, call: Sum) {
        if self.is_in_job {
            self.job.sum.add(call);
        }
    }

    fn begin_turn(&mut self, prompt: &Event) {
        self.end_turn();
        self.is_in_job = prompt.is_from(Origin::Cron);
        if self.is_in_job {
            self.job.runs += 1;
            self.job.last = self.job.last.max(prompt.ts);
        }
    }

    pub(super) fn end_turn(&mut self) {
        let failure = match std::mem::take(&mut self.standing) {
            Standing::Fine => return,
            Standing::Reported(failure) => failure,
            Standing::Error(failure) => {
                self.errors += 1;
                failure
            }
        };
        self.failures += 1;
        self.last_failure = Some(failure);
        if self.is_in_job {
            self.job.failures += 1;
        }
    }

    /// Counts a last run that failed with no sign of it in the transcript, as when it timed out.
    pub(super) fn add_status(&mut self, record: &Session) {
        let reason = match RunStatus::of(record.status.as_deref()) {
            Some(RunStatus::Timeout) => "It ran out of time.",
            Some(RunStatus::Interrupted) => "The gateway stopped in the middle of it.",
            Some(RunStatus::Failed) => "It ended in an error that its transcript does not show.",
            _ => return,
        };
        // The status may well be about a failure that has been counted.
        if self.failures == 0 {
            self.standing = Standing::Reported(Failure {
                at: record.ended.or(record.updated),
                reason: reason.to_owned(),
            });
            self.end_turn();
        }
    }
}
