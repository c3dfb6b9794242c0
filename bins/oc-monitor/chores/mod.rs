//! What the monitor does beside the feed: cleaning, and the daily digest.
//!
//! [`Chores`] has a [`Runner`] for each [`Chore`] that is switched on. A chore that is due makes a
//! job, which runs as a pipeline of its own.
//!
//! A digest counts as done once it is in the outbox. It carries an ack that notes this
//! in the same transaction, so a stop at any moment neither drops it nor doubles it.

mod jobs;
mod schedule;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jiff::civil;
use oc::config::settings::Settings;
use oc::ledger::Ledger;
use oc::sys::time;

use crate::pipeline::{Launcher, Pipeline};
use crate::stages;
use jobs::{Chore, Completion, Digest};

const RETRY_AFTER: Duration = Duration::from_secs(30 * 60);

pub struct Chores {
    runners: Vec<Runner>,
}

impl Chores {
    pub fn new(settings: &Settings) -> Result<Chores> {
        let mut runners = Vec::new();
        if let Some(clock) = digest_time(settings)? {
            runners.push(Runner::new(Chore::Digest(Digest::daily_at(clock))));
        }
        if settings.is_on("OC_CLEAN")? {
            runners.push(Runner::new(Chore::Clean));
        }
        Ok(Chores { runners })
    }

    /// Reaps the chores that have ended, and starts those that are due.
    pub fn tick(&mut self, ledger: &Ledger, settings: &Settings, launcher: &Launcher) {
        self.reap(ledger, launcher);
        for runner in &mut self.runners {
            if let Err(error) = runner.start_if_due(ledger, settings, launcher) {
                runner.fail(&error, launcher);
            }
        }
    }

    pub fn reap(&mut self, ledger: &Ledger, launcher: &Launcher) {
        for runner in &mut self.runners {
            if let Err(error) = runner.reap(ledger) {
                runner.fail(&error, launcher);
            }
        }
    }

    /// Ends the chores that run on a ledger which has gone. What is due starts at the next tick.
    pub fn kill(&mut self) {
        for runner in &mut self.runners {
            runner.failed_at = None;
            if let Some(mut running) = runner.running.take() {
                running.pipeline.kill();
            }
        }
    }
}

/// The time of day for the digest. `None` if it is switched off.
fn digest_time(settings: &Settings) -> Result<Option<civil::Time>> {
    let Some(text) = settings.get("OC_REPORT_AT") else {
        return Ok(None);
    };
    if text.eq_ignore_ascii_case("off") {
        return Ok(None);
    }
    let clock = time::clock(&text).with_context(|| {
        format!("OC_REPORT_AT is {text:?}: it must be a time of day such as 08:00")
    })?;
    Ok(Some(clock))
}

/// Runs one chore, one job at a time.
struct Runner {
    chore: Chore,
    running: Option<RunningJob>,
    failed_at: Option<Instant>,
}

struct RunningJob {
    pipeline: Pipeline,
    completion: Option<Completion>,
}

impl Runner {
    fn new(chore: Chore) -> Runner {
        Runner {
            chore,
            running: None,
            failed_at: None,
        }
    }

    /// If the job has ended, sees that it is noted as done. Fails if its message was lost.
    fn reap(&mut self, ledger: &Ledger) -> Result<()> {
        let Some(job) = self.running.take_if(|job| job.pipeline.has_ended()) else {
            return Ok(());
        };
        let Some(completion) = job.completion else {
            return Ok(());
        };
        if completion.is_noted(ledger)? {
            return Ok(());
        }
        // The source does not count: an oc-tail that failed on one store has still read the others.
        let ends = job.pipeline.ends();
        if ends.iter().any(|end| end.failed() && !end.is_of_source()) {
            bail!("{} was not sent", self.chore.name());
        }
        // A sink of the user's need not redeem acks.
        completion.note(ledger)
    }

    fn start_if_due(
        &mut self,
        ledger: &Ledger,
        settings: &Settings,
        launcher: &Launcher,
    ) -> Result<()> {
        let waiting_to_retry = self.failed_at.is_some_and(|at| at.elapsed() < RETRY_AFTER);
        if self.running.is_some() || waiting_to_retry {
            return Ok(());
        }
        let Some(job) = self.chore.due_job(ledger, settings)? else {
            return Ok(());
        };
        launcher.log(&format!("oc-monitor: starting {}", self.chore.name()));
        self.running = Some(RunningJob {
            pipeline: launcher.start(&stages::to_chat(settings, job.sources)?)?,
            completion: job.completion,
        });
        Ok(())
    }

    fn fail(&mut self, error: &anyhow::Error, launcher: &Launcher) {
        let pause = time::brief(RETRY_AFTER);
        launcher.log(&format!("oc-monitor: {error:#}; trying again in {pause}"));
        self.failed_at = Some(Instant::now());
    }
}
