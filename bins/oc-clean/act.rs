//! Carrying out jobs, and telling how each has ended.

use anyhow::{Result, anyhow};
use oc::config::policy::Policy;
use oc::config::settings::Settings;
use oc::ledger::StateStore;
use oc::openclaw::Store;
use oc::openclaw::clean::{BackedUp, Cleaned, Obstacle};
use oc::openclaw::gateway::control::ControlError;
use oc::sys::time::Time;
use oc::wire::key;

use crate::backups::Backups;
use crate::cool_down;
use crate::job::{Change, Job, Origin, Step};
use crate::report::{Backup, Outcome, Reporter};

pub struct Cleaner {
    pub settings: Settings,
    pub policy: Policy,
    pub backups: Backups,
    pub reporter: Reporter,
    pub state: StateStore,
}

/// How a job, or a whole run, has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Completion {
    /// Nothing that was due is left undone.
    Complete,
    Incomplete,
    /// No later job could be done either.
    GatewayDown,
}

impl Cleaner {
    pub fn run(&mut self, stores: &mut [Store], jobs: &[Job]) -> Result<Completion> {
        let now = Time::now();
        self.backups.prune(&mut self.state, now)?;
        cool_down::prune(&self.state, now)?;
        let mut completion = Completion::Complete;
        for job in jobs {
            match self.run_job(&mut stores[job.store_index], job, now)? {
                Completion::Complete => {}
                Completion::Incomplete => completion = Completion::Incomplete,
                Completion::GatewayDown => return Ok(Completion::GatewayDown),
            }
        }
        Ok(completion)
    }

    fn run_job(&mut self, store: &mut Store, job: &Job, now: Time) -> Result<Completion> {
        if let Some(end) = cool_down::ends_at(job, now, |slot| self.state.get(slot))? {
            // A report's cool-down is there to keep it quiet.
            if job.step != Step::Report {
                let text = format!(
                    "Skipped {}: it is cooling down until {}.",
                    job.key(),
                    end.local("%F %R")
                );
                self.reporter.tell(job, Outcome::Skipped, text, None)?;
            }
            return Ok(Completion::Complete);
        }
        match job.step {
            Step::Report => self.report_full(job),
            Step::Refuse => self.conclude(job, Err(anyhow!("{}", job.why)), None),
            Step::Change(change) => self.clean(store, job, change),
        }
    }

    fn report_full(&mut self, job: &Job) -> Result<Completion> {
        let key = job.key();
        // Each agent may have a key such as `global`, so that would not name one session.
        let is_unique = key::parse(key).agent.is_some();
        let name = if is_unique { key } else { job.transcript_id() };
        // No shell can pass a name that has a NUL in it.
        let name = shlex::try_quote(name).unwrap_or("SESSION".into());
        let text = format!(
            "{key} is {} full, but {}. By hand: oc-clean {name} --action compact --apply",
            job.session.context.share(),
            job.why
        );
        self.reporter.tell(job, Outcome::Reported, text, None)?;
        cool_down::start(&mut self.state, job)?;
        Ok(Completion::Complete)
    }

    fn clean(&mut self, store: &mut Store, job: &Job, change: Change) -> Result<Completion> {
        let backed_up = match BackedUp::make(&self.settings, store, &job.session, job.stamp) {
            Ok(backed_up) => backed_up,
            Err(error) if ControlError::is_gateway_down(&error) => {
                let text = format!("Changed nothing: {error:#}.");
                self.reporter.tell(job, Outcome::Failed, text, None)?;
                return Ok(Completion::GatewayDown);
            }
            Err(error) => return self.conclude(job, Err(error), None),
        };
        let backup = Backup {
            path: backed_up.path().to_owned(),
            description: backed_up.describe(),
        };
        let attempt = backed_up.change(change, &self.policy, || {
            self.reporter
                .log(job, Outcome::Started, &job.why, Some(&backup))?;
            // A failure cools down too, because a compaction that does not help still costs tokens.
            cool_down::start(&mut self.state, job)
        });
        self.conclude(job, attempt, Some(backup))
    }

    /// Tells how an attempt has ended.
    fn conclude(
        &mut self,
        job: &Job,
        attempt: Result<Cleaned>,
        backup: Option<Backup>,
    ) -> Result<Completion> {
        let key = job.key();
        let backup = backup.as_ref();
        match attempt {
            Ok(cleaned) => {
                let text = cleaned.sentence(&format!(" {key}"));
                self.reporter.tell(job, Outcome::Done, text, backup)?;
                Ok(Completion::Complete)
            }
            Err(obstacle) if obstacle.is::<Obstacle>() => {
                self.reporter.tell(
                    job,
                    Outcome::Skipped,
                    format!("Skipped {key}: {obstacle}."),
                    backup,
                )?;
                // A timer will come back to a busy session, but a person wanted it cleaned now.
                match job.origin {
                    Origin::Policy { .. } => Ok(Completion::Complete),
                    Origin::ByHand => Ok(Completion::Incomplete),
                }
            }
            Err(error) => {
                let verb = if job.step == Step::Refuse {
                    "clean"
                } else {
                    job.verb()
                };
                self.reporter.tell(
                    job,
                    Outcome::Failed,
                    format!("Could not {verb} {key}: {error:#}."),
                    backup,
                )?;
                Ok(Completion::Incomplete)
            }
        }
    }
}
