//! Saying what is planned and what was done: on standard output, and in the audit log.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use oc::config::settings::Settings;
use oc::ledger::{Ledger, StateOwner};
use oc::sys::cli::Format;
use oc::sys::files::private_file;
use oc::sys::time::Time;
use oc::text::mask::Masker;
use oc::text::table;
use oc::wire::{Notice, Output};
use oc::{openclaw, warn};

use crate::cool_down;
use crate::plan::{Job, Step};

fn notice(job: &Job, text: String) -> Notice {
    Notice::new(format!("🧹 {}", job.session.session.handle()), text)
}

/// Shows the plan.
pub fn plan<'a>(
    jobs: impl Iterator<Item = &'a Job>,
    settings: &Settings,
    format: Format,
) -> Result<()> {
    let (ledger, mut rows) = (Ledger::existing(&settings.state_dir())?, Vec::new());
    for job in jobs {
        let until = match &ledger {
            Some(ledger) => cool_down::until(job, Time::now(), |slot| {
                ledger.recall(&StateOwner::Clean, slot)
            })?,
            None => None,
        };
        rows.push((
            job,
            job.why.clone()
                + &until
                    .map(|until| until.local("; cooling down until %F %R"))
                    .unwrap_or_default(),
        ));
    }
    if format == Format::Json {
        let mut out = Output::stdout()?;
        for (job, why) in &rows {
            out.put(&notice(
                job,
                format!(
                    "Would {} {} at {}: {why}.",
                    job.verb(),
                    job.session.session.handle(),
                    job.session.context.share()
                ),
            ))?;
        }
        return Ok(out.flush()?);
    }
    if rows.is_empty() {
        return Ok(writeln!(io::stdout(), "Nothing to clean.")?);
    }
    let row = |(job, why): &(&Job, String)| {
        [
            job.session.session.handle().into(),
            job.session.context.share(),
            job.verb().into(),
            why.clone(),
        ]
    };
    table::print(
        &openclaw::masker(&Settings::load()?, &[])?,
        ["SESSION", ">CONTEXT", "ACTION", "WHY"],
        rows.iter().map(row),
    )?;
    if rows
        .iter()
        .any(|(job, _)| !matches!(job.step, Step::Report | Step::Refuse))
    {
        warn!("nothing was changed: add --apply");
    }
    Ok(())
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    #[default]
    Started,
    Done,
    Reported,
    Skipped,
    Failed,
}

pub struct Report {
    audit: File,
    out: Output,
    format: Format,
    masker: Masker,
}

impl Report {
    pub fn open(settings: &Settings, format: Format) -> Result<Report> {
        let path = settings.state_dir().join("audit.log");
        let audit = private_file()
            .append(true)
            .open(&path)
            .with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Report {
            audit,
            out: Output::stdout()?,
            format,
            masker: openclaw::masker(settings, &[])?,
        })
    }

    pub fn is_for_a_pipe(&self) -> bool {
        self.format == Format::Json
    }

    pub fn log(
        &mut self,
        job: &Job,
        outcome: Outcome,
        text: &str,
        backup: Option<&Path>,
    ) -> Result<()> {
        let line = serde_json::json!({
            "ts": Time::now(), "key": job.session.session.handle(), "id": job.session.session.id, "action": job.verb(),
            "outcome": outcome, "tokens": job.session.context.used, "backup": backup.map(Path::to_string_lossy),
            "text": text,
        });
        self.audit
            .write_all(format!("{line}\n").as_bytes())
            .context("cannot write the audit log")
    }

    /// Logs it and says it. A failure is said even when the policy asks for quiet.
    pub fn tell(
        &mut self,
        job: &Job,
        outcome: Outcome,
        text: String,
        backup: Option<&Path>,
    ) -> Result<()> {
        self.log(job, outcome, &text, backup)?;
        match self.format {
            Format::Table => self.out.line(&self.masker.all(&text))?,
            Format::Json if job.notify || outcome == Outcome::Failed => {
                self.out.put(&notice(job, text))?
            }
            Format::Json => {}
        }
        Ok(self.out.flush()?)
    }
}
