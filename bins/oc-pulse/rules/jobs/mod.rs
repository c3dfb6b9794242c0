//! `cron`: a job failed, could not deliver, was disabled by OpenClaw, or did not run when due.
//!
//! A run may reach us three times: as an event, as its job's last run in a listing, and in the
//! history after a reconnection. [`Jobs`] sorts out which are news, and each [`WatchedJob`] is judged
//! by its newest.

mod job;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use oc::config::policy::Rule;
use oc::openclaw::gateway::status::{Job, JobName, JobRun, JobState, RunOutcome};
use oc::sys::time::{DAY, MINUTE, Time};
use oc::text::plural;
use oc::wire::verdict::Verdict;

use self::job::{Scheduler, WatchedJob};
use super::{Aspect, Finding, Remark};

/// A listing is made every 30 s at most. One that is much older shows nothing about lateness.
const LISTING_LIFE: Duration = Duration::from_secs(2 * 60);
/// OpenClaw's scheduler looks at the clock at least this often.
const SCHEDULER_TICK: Duration = MINUTE;

pub struct Jobs {
    grace: Duration,
    by_id: BTreeMap<String, WatchedJob>,
    /// What had happened by then was reported by an earlier run, or is from before the first start.
    floor: Time,
    judged_until: Time,
    listed_at: Option<Time>,
    /// Until then the scheduler may still be catching up on what came due while it was away.
    catching_up_until: Time,
    remarks: Vec<Remark>,
}

impl Jobs {
    pub fn new(grace: Duration, judged_until: Time, troubled: &[JobName], now: Time) -> Jobs {
        let watched = |name: &JobName| (name.id.clone(), WatchedJob::new(name.clone()));
        let mut jobs = Jobs {
            grace,
            by_id: troubled.iter().map(watched).collect(),
            floor: judged_until,
            judged_until,
            listed_at: None,
            catching_up_until: now + grace,
            remarks: Vec::new(),
        };
        jobs.distrust_the_future(now);
        jobs
    }

    /// A floor that a wrong clock put in the future would hide every failure until then.
    fn distrust_the_future(&mut self, now: Time) {
        for time in [&mut self.floor, &mut self.judged_until] {
            if time.is_ahead_of(now) {
                // When we last looked is unknown, and saying a thing twice beats missing it.
                *time = now - DAY;
            }
        }
    }

    /// The gateway has gone or come back, so the last listing is void.
    pub fn start_over(&mut self, now: Time) {
        self.listed_at = None;
        self.catching_up_until = self.catching_up_until.max(now + self.grace);
    }

    pub fn wake(&mut self, now: Time) {
        self.listed_at = None;
        self.catching_up_until = now + self.grace + SCHEDULER_TICK;
        self.distrust_the_future(now);
    }

    fn job(&mut self, name: &JobName) -> &mut WatchedJob {
        let entry = self.by_id.entry(name.id.clone());
        entry.or_insert_with(|| WatchedJob::new(name.clone()))
    }

    pub fn note_run(&mut self, run: JobRun, now: Time) {
        let floor = self.floor;
        let job = self.job(&run.job);
        if job.is_routine_skip(&run) {
            return;
        }
        let is_bad = run.outcome != RunOutcome::Succeeded;
        let finished = run.finished;
        job.note_run(run, floor, now);
        if is_bad {
            self.judge_until(finished, now);
        }
    }

    fn judge_until(&mut self, time: Time, now: Time) {
        if !time.is_ahead_of(now) {
            self.judged_until = self.judged_until.max(time);
        }
    }

    /// Takes a listing of every job, and the bad runs that events may not have brought.
    pub fn look(&mut self, listed: Vec<Job>, bad_runs: Vec<JobRun>, now: Time) {
        let mut missed: BTreeMap<String, Vec<JobRun>> = BTreeMap::new();
        for run in bad_runs {
            if run.finished > self.judged_until && !run.finished.is_ahead_of(now) {
                missed.entry(run.job.id.clone()).or_default().push(run);
            }
        }
        for newest in missed.values().filter_map(|runs| runs.last()) {
            self.note_run(newest.clone(), now);
        }

        self.by_id.retain(|_, job| !job.is_removed());
        for (id, job) in &mut self.by_id {
            if !listed.iter().any(|listed| listed.name.id == *id) {
                job.note_unlisted(now);
            }
        }
        for job in listed {
            self.note_listed(job, now);
        }
        self.listed_at = Some(now);

        for (id, runs) in &missed {
            self.remark_if_mended(id, runs, now);
        }
    }

    fn note_listed(&mut self, listed: Job, now: Time) {
        let floor = self.floor;
        self.job(&listed.name).rename(&listed);
        if let Some(run) = listed.last_run {
            self.note_run(run, now);
        }
        if let JobState::GivenUp { at, .. } = listed.state {
            self.judge_until(at, now);
        }
        self.job(&listed.name).note_state(listed.state, floor);
    }

    /// Trouble that came and went while we were away is worth knowing, and not worth a ring.
    fn remark_if_mended(&mut self, id: &str, missed: &[JobRun], now: Time) {
        let (Some(job), Some(newest)) = (self.by_id.get(id), missed.last()) else {
            return;
        };
        if !job.last_ran_well() {
            return;
        }
        self.remarks.push(Remark {
            rule: Rule::Cron,
            job: Some(job.name.clone()),
            title: "Jobs",
            text: format!(
                "{} It had {} while oc was not watching, and has run well since.",
                job.describe(newest, now),
                plural(missed.len(), "bad run"),
            ),
        });
    }

    pub fn judged_until(&self) -> Time {
        self.judged_until
    }

    pub fn take_remarks(&mut self) -> Vec<Remark> {
        std::mem::take(&mut self.remarks)
    }

    pub fn findings(&self, now: Time) -> Vec<Finding> {
        let scheduler = self.scheduler(now);
        let mut findings = Vec::new();
        for (id, job) in &self.by_id {
            let finding = |aspect, verdict: Verdict| Finding {
                aspect,
                job: Some(job.name.clone()),
                ..Finding::new(Rule::Cron, id, verdict)
            };
            findings.push(Finding {
                cause: job.cause_of_failure(),
                ..finding(Aspect::Overall, job.judge_runs(now))
            });
            findings.push(Finding {
                cause: Some("overdue".into()),
                ..finding(Aspect::Punctuality, job.judge_punctuality(scheduler, now))
            });
        }
        findings
    }

    fn scheduler(&self, now: Time) -> Scheduler {
        let is_listing_fresh = self.listed_at.is_some_and(|at| now - at < LISTING_LIFE);
        if !is_listing_fresh || now < self.catching_up_until {
            Scheduler::Unknown
        } else if self.by_id.values().any(WatchedJob::is_running) {
            Scheduler::Busy
        } else {
            Scheduler::Idle
        }
    }
}
