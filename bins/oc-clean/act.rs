//! Carrying out jobs, through OpenClaw's own commands.
//!
//! A session is changed only if it is idle and its backup holds all of it. An agent may write at
//! any moment, so both are checked again after the backup, just before the change.

use std::path::PathBuf;

use anyhow::{Context, Error, Result, anyhow};
use oc::config::policy::Policy;
use oc::config::settings::Settings;
use oc::ledger::StateStore;
use oc::openclaw::Store;
use oc::openclaw::gateway::command::{CommandError, Identity, OpenClaw, Owner, Standing};
use oc::openclaw::transcript::backup;
use oc::sys::time::Time;
use oc::wire::key;

use crate::backups::{Backups, NewBackup};
use crate::confirm::Claim;
use crate::cool_down;
use crate::job::{Change, Job, Origin, Step};
use crate::report::{Outcome, Reporter};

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

/// An attempt at a change that met no error.
enum Attempt {
    /// It worked, as this sentence says.
    Done(String),
    Skipped(Obstacle),
}

#[derive(strum::Display)]
enum Obstacle {
    #[strum(to_string = "it is busy")]
    Busy,
    #[strum(to_string = "it has changed since the plan was made")]
    ChangedSincePlan,
    #[strum(to_string = "it has changed since the backup")]
    ChangedSinceBackup,
}

/// How far the steps before a change have got.
enum Preparation {
    BackedUp {
        openclaw: Box<OpenClaw>,
        backup: NewBackup,
    },
    Skipped(Obstacle),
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
        match self.prepare(store, job) {
            Ok(Preparation::BackedUp { openclaw, backup }) => {
                let attempt = self.apply(store, job, change, &openclaw, &backup);
                self.conclude(job, attempt, Some(backup.path))
            }
            Ok(Preparation::Skipped(obstacle)) => {
                self.conclude(job, Ok(Attempt::Skipped(obstacle)), None)
            }
            Err(error) if is_gateway_down(&error) => {
                self.reporter.tell(
                    job,
                    Outcome::Failed,
                    format!("Changed nothing: {error:#}."),
                    None,
                )?;
                Ok(Completion::GatewayDown)
            }
            Err(error) => self.conclude(job, Err(error), None),
        }
    }

    /// Finds the session's gateway, and backs the session up if it is as it was planned for.
    fn prepare(&self, store: &mut Store, job: &Job) -> Result<Preparation> {
        let Owner { openclaw, standing } = OpenClaw::owning(&self.settings, store, &job.session)?;
        store.scan()?;
        match standing {
            Standing::Idle(_) if store.stamp(job.transcript_id()) == job.stamp => {}
            Standing::Idle(_) | Standing::Changed => {
                return Ok(Preparation::Skipped(Obstacle::ChangedSincePlan));
            }
            Standing::Busy => return Ok(Preparation::Skipped(Obstacle::Busy)),
        }
        let backup = self
            .backups
            .make(store, &job.session)
            .context("no backup, so nothing was changed")?;
        Ok(Preparation::BackedUp {
            openclaw: Box::new(openclaw),
            backup,
        })
    }

    /// Makes the change, if the backup still holds all of the session.
    fn apply(
        &mut self,
        store: &mut Store,
        job: &Job,
        change: Change,
        openclaw: &OpenClaw,
        backup: &NewBackup,
    ) -> Result<Attempt> {
        // Asking takes seconds, so it comes before the last look at the transcript.
        let identity = match openclaw.standing(store, &job.session)? {
            Standing::Idle(identity) => identity,
            Standing::Busy => return Ok(Attempt::Skipped(Obstacle::Busy)),
            Standing::Changed => return Ok(Attempt::Skipped(Obstacle::ChangedSinceBackup)),
        };
        store.scan()?;
        let digest = backup::digest(store, job.transcript_id());
        if !digest.is_ok_and(|digest| digest == backup.digest) {
            return Ok(Attempt::Skipped(Obstacle::ChangedSinceBackup));
        }

        self.reporter
            .log(job, Outcome::Started, &job.why, Some(&backup.path))?;
        // A failure cools down too, because a compaction that does not help still costs tokens.
        cool_down::start(&mut self.state, job)?;
        let tokens_left = request_change(openclaw, &identity, change)?;

        let claim = Claim {
            change,
            before: &job.session,
            lines_before: backup.digest.lines,
            tokens_left,
        };
        Ok(Attempt::Done(claim.confirm(store, &self.policy)?))
    }

    /// Tells how an attempt has ended.
    fn conclude(
        &mut self,
        job: &Job,
        attempt: Result<Attempt>,
        backup: Option<PathBuf>,
    ) -> Result<Completion> {
        let key = job.key();
        let backup = backup.as_deref();
        match attempt {
            Ok(Attempt::Done(text)) => {
                self.reporter.tell(job, Outcome::Done, text, backup)?;
                Ok(Completion::Complete)
            }
            Ok(Attempt::Skipped(obstacle)) => {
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

/// Returns the tokens left, if OpenClaw says.
fn request_change(openclaw: &OpenClaw, session: &Identity, change: Change) -> Result<Option<u64>> {
    match change {
        Change::Compact => return openclaw.compact(session),
        Change::Trim { kept_lines } => return openclaw.trim(session, kept_lines),
        Change::Reset => openclaw.reset(session)?,
        Change::Delete => openclaw.delete(session)?,
    }
    Ok(None)
}

fn is_gateway_down(error: &Error) -> bool {
    matches!(error.downcast_ref(), Some(CommandError::GatewayDown { .. }))
}
