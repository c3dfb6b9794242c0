//! Showing the plan, when `--apply` is not given.

use std::io::{self, Write};

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::{Ledger, StateOwner};
use oc::sys::cli::Format;
use oc::sys::time::Time;
use oc::text::table;
use oc::wire::{Notice, print_all};
use oc::{openclaw, warn};

use crate::job::{Job, Step};
use crate::{cool_down, report};

struct PlanLine<'a> {
    job: &'a Job,
    /// The job's reason, and the end of its cool-down if it has one.
    why: String,
}

impl PlanLine<'_> {
    fn new<'a>(job: &'a Job, ledger: Option<&Ledger>) -> Result<PlanLine<'a>> {
        let mut why = job.why.clone();
        if let Some(ledger) = ledger {
            let read = |slot: &_| ledger.recall(&StateOwner::Clean, slot);
            if let Some(end) = cool_down::ends_at(job, Time::now(), read)? {
                why += &end.local("; cooling down until %F %R");
            }
        }
        Ok(PlanLine { job, why })
    }

    fn notice(&self) -> Notice {
        let job = self.job;
        let share = job.session.context.share();
        report::notice(
            job,
            format!(
                "Would {} {} at {share}: {}.",
                job.verb(),
                job.key(),
                self.why
            ),
        )
    }

    fn row(&self) -> [String; 4] {
        let job = self.job;
        [
            job.key().into(),
            job.session.context.share(),
            job.verb().into(),
            self.why.clone(),
        ]
    }
}

pub fn print(jobs: &[Job], settings: &Settings, format: Format) -> Result<()> {
    let ledger = Ledger::existing(&settings.state_dir())?;
    let mut lines = Vec::new();
    for job in jobs {
        lines.push(PlanLine::new(job, ledger.as_ref())?);
    }
    if format == Format::Json {
        return print_all(lines.iter().map(PlanLine::notice));
    }
    if lines.is_empty() {
        writeln!(io::stdout(), "Nothing to clean.")?;
        return Ok(());
    }
    let masker = openclaw::masker(settings, &[])?;
    let header = ["SESSION", ">CONTEXT", "ACTION", "WHY"];
    table::print(&masker, header, lines.iter().map(PlanLine::row))?;
    if jobs.iter().any(|job| matches!(job.step, Step::Change(_))) {
        warn!("nothing was changed: add --apply");
    }
    Ok(())
}
