//! Saying what was done: on standard output, and in the audit log.

use std::path::PathBuf;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::audit;
use oc::sys::cli::Format;
use oc::sys::time::Time;
use oc::text::mask::Masker;
use oc::wire::{Notice, Output};
use oc::{openclaw, warn};
use serde::Serialize;
use serde_json::json;

use crate::job::Job;

/// The `outcome` of a line in the audit log.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// OpenClaw is about to be asked. If no line follows, oc-clean was stopped meanwhile.
    Started,
    Done,
    Reported,
    Skipped,
    Failed,
}

/// The backup that was made for a job.
pub struct Backup {
    pub path: PathBuf,
    /// Where it is and what it lacks, for a person.
    pub description: String,
}

pub fn notice(job: &Job, text: String) -> Notice {
    Notice::new(format!("🧹 {}", job.key()), text)
}

pub struct Reporter {
    state_dir: PathBuf,
    out: Output,
    format: Format,
    masker: Masker,
}

impl Reporter {
    pub fn open(settings: &Settings, format: Format) -> Result<Reporter> {
        Ok(Reporter {
            state_dir: settings.state_dir(),
            out: Output::stdout()?,
            format,
            masker: openclaw::masker(settings, &[])?,
        })
    }

    /// Adds a line to the audit log.
    pub fn log(
        &mut self,
        job: &Job,
        outcome: Outcome,
        text: &str,
        backup: Option<&Backup>,
    ) -> Result<()> {
        let line = json!({
            "ts": Time::now(),
            "key": job.key(),
            "id": job.transcript_id(),
            "action": job.verb(),
            "outcome": outcome,
            "tokens": job.session.context.used,
            "backup": backup.map(|backup| backup.path.to_string_lossy()),
            "text": text,
        });
        audit::append(&self.state_dir, &line)
    }

    /// Logs an outcome and prints it. A failure is printed even when the policy asks for quiet.
    pub fn tell(
        &mut self,
        job: &Job,
        outcome: Outcome,
        mut text: String,
        backup: Option<&Backup>,
    ) -> Result<()> {
        let has_failed = outcome == Outcome::Failed;
        // Records go down a pipe, where whoever sees the exit status would not see the reason.
        if has_failed && self.format == Format::Json {
            warn!("{text}");
        }
        if let Some(backup) = backup {
            text += &format!("\n{}", backup.description);
        }
        self.log(job, outcome, &text, backup)?;
        match self.format {
            Format::Table => self.out.line(&self.masker.all(&text))?,
            Format::Json if has_failed || job.wants_notice() => self.out.put(&notice(job, text))?,
            Format::Json => {}
        }
        self.out.flush()?;
        Ok(())
    }
}
