//! Carrying out jobs, through OpenClaw's own commands.

use std::path::Path;

use anyhow::{Context, Result, bail};
use oc::config::policy::Policy;
use oc::config::settings::Settings;
use oc::ledger::StateStore;
use oc::openclaw::Store;
use oc::openclaw::gateway::command::{Down, OpenClaw, Standing};
use oc::openclaw::transcript::backup;
use oc::sys::time::Time;
use oc::text;
use oc::wire::{Level, Session, key};

use crate::backups::Backups;
use crate::cool_down;
use crate::plan::{Job, Step};
use crate::report::{Outcome, Report};

pub struct Cleaner {
    pub settings: Settings,
    pub backups: Backups,
    pub report: Report,
    pub memory: StateStore,
    pub policy: Policy,
}

impl Cleaner {
    /// Returns false if something that was due could not be done.
    pub fn run(&mut self, stores: &mut [Store], jobs: Vec<(usize, Job)>) -> Result<bool> {
        let now = Time::now();
        self.backups.prune(&mut self.memory, now)?;
        cool_down::prune(&self.memory, now)?;
        let mut fine = true;
        for (at, job) in jobs {
            let (key, store) = (job.session.session.handle(), &mut stores[at]);
            if let Some(until) = cool_down::until(&job, now, |slot| self.memory.get(slot))? {
                if job.step != Step::Report {
                    let text = format!(
                        "Skipped {key}: it is cooling down until {}.",
                        until.local("%F %R")
                    );
                    self.report.tell(&job, Outcome::Skipped, text, None)?;
                }
                continue;
            }
            if job.step == Step::Report {
                // Each agent may have a key such as `global`, so that would not name one session.
                let name = if key::parse(key).agent.is_some() {
                    key
                } else {
                    &job.session.session.id
                };
                let remedy = format!(
                    "oc-clean {} --action compact --apply",
                    oc::sys::process::quote(name)
                );
                self.report.tell(
                    &job,
                    Outcome::Reported,
                    format!(
                        "{key} is {} full, but {}. By hand: {remedy}",
                        job.session.context.share(),
                        job.why
                    ),
                    None,
                )?;
                cool_down::start(&mut self.memory, &job)?;
                continue;
            }
            let mut backup = None;
            let (outcome, said, down) = match self.clean(store, &job, &mut backup) {
                Ok((outcome, said)) => (outcome, said, false),
                Err(error) if error.is::<Down>() && backup.is_none() => (
                    Outcome::Failed,
                    format!("Changed nothing: {error:#}."),
                    true,
                ),
                Err(error) => (
                    Outcome::Failed,
                    format!(
                        "Could not {} {key}: {error:#}.",
                        if job.step == Step::Refuse {
                            "clean"
                        } else {
                            job.verb()
                        }
                    ),
                    false,
                ),
            };
            let kept = backup
                .as_ref()
                .map(|path| format!("\nBackup: {}", path.display()))
                .unwrap_or_default();
            if outcome == Outcome::Failed && self.report.is_for_a_pipe() {
                oc::warn!("{said}");
            }
            self.report
                .tell(&job, outcome, said + &kept, backup.as_deref())?;
            // A busy session is no failure for a timer, but it is for a person who named it.
            fine &=
                outcome == Outcome::Done || outcome == Outcome::Skipped && job.cool_down.is_some();
            if down {
                break;
            }
        }
        Ok(fine)
    }

    fn clean(
        &mut self,
        store: &mut Store,
        job: &Job,
        kept: &mut Option<std::path::PathBuf>,
    ) -> Result<(Outcome, String)> {
        let (id, key) = (&job.session.session.id, job.session.session.handle());
        let skipped = |why: &str| Ok((Outcome::Skipped, format!("Skipped {key}: {why}.")));
        if job.step == Step::Refuse {
            bail!("{}", job.why);
        }
        let (openclaw, standing) = OpenClaw::owning(&self.settings, store, &job.session)?;
        store.scan()?;
        match standing {
            Standing::Busy => return skipped("it is busy"),
            Standing::Idle(_) if store.stamp(id) == job.stamp => {}
            _ => return skipped("it has changed since the plan was made"),
        }
        let (path, digest) = self
            .backups
            .make(store, &job.session)
            .context("no backup, so nothing was changed")?;
        let path: &Path = kept.insert(path);
        // Asking takes seconds, so it comes between the backup and the last look at the transcript.
        let identity = match openclaw.standing(store, &job.session)? {
            Standing::Idle(identity) => identity,
            Standing::Busy => return skipped("it is busy"),
            Standing::Changed => return skipped("it has changed since the backup"),
        };
        store.scan()?;
        if backup::digest(store, id).ok() != Some(digest) {
            return skipped("it has changed since the backup");
        }
        self.report
            .log(job, Outcome::Started, &job.why, Some(path))?;
        // A failure cools down too: a compaction that does not help still costs tokens.
        cool_down::start(&mut self.memory, job)?;
        let claimed = match job.step {
            Step::Trim(lines) => openclaw.compact(&identity, Some(lines))?,
            Step::Compact => openclaw.compact(&identity, None)?,
            Step::Reset => openclaw.reset(&identity).map(|()| None)?,
            _ => openclaw.delete(&identity).map(|()| None)?,
        };
        store.scan()?;
        let after = store
            .sessions()?
            .into_iter()
            .find(|session| session.session.handle() == key);
        self.confirm(store, job, after, claimed, digest.lines)
            .map(|said| (Outcome::Done, said))
    }

    /// Looks in the store for proof that the step worked.
    fn confirm(
        &self,
        store: &Store,
        job: &Job,
        after: Option<Session>,
        claimed: Option<u64>,
        lines_before: u64,
    ) -> Result<String> {
        let (before, key) = (&job.session, job.session.session.handle());
        let Some(after) = after else {
            return if job.step == Step::Delete {
                Ok(format!("Deleted {key}."))
            } else {
                bail!("it is no longer listed")
            };
        };
        let was = before
            .context
            .used
            .map_or("an unknown size".into(), |used| {
                format!("{} tokens ({})", text::count(used), before.context.share())
            });
        let lines = backup::digest(store, &after.session.id).map_or(0, |digest| digest.lines);
        let changed = after.session.id != before.session.id || lines != lines_before;
        let used = after.context.used.filter(|_| {
            after.context.used != before.context.used || !matches!(job.step, Step::Trim(_))
        });
        let done = match job.step {
            Step::Delete => bail!("OpenClaw said yes, but still lists it"),
            Step::Trim(_) if changed && lines < lines_before && used.is_none() => {
                return Ok(format!(
                    "Trimmed {key} from {lines_before} lines to {lines}. \
                     It was {was}; its next turn will tell the new size."
                ));
            }
            Step::Trim(_) => "Trimmed",
            Step::Reset => "Reset",
            _ => "Compacted",
        };
        match used
            .or(claimed.filter(|_| changed))
            .or((job.step == Step::Reset && changed).then_some(0))
        {
            Some(now)
                if before
                    .context
                    .used
                    .is_none_or(|used| now < used || used == 0) =>
            {
                let context = oc::wire::Context {
                    used: Some(now),
                    limit: after.context.limit.or(before.context.limit),
                };
                let still = context.percent().is_some_and(|percent| {
                    Level::of_context(percent, self.policy.thresholds(&before.session))
                        > Level::Resolved
                });
                Ok(format!(
                    "{done} {key} from {was} to {} ({}){}.",
                    text::count(now),
                    context.share(),
                    if still { ", which is still high" } else { "" }
                ))
            }
            None if changed => Ok(format!(
                "{done} {key}. It was {was}; its next turn will tell the new size."
            )),
            _ => bail!("OpenClaw said yes, but the context did not fall from {was}"),
        }
    }
}
