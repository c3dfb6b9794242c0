//! oc-report: sum up a period.
//!
//! The events come from standard input through the [`intake`], or straight from the [`stores`], and go
//! into a [`tally`] of running sums. At the end those become the [`figures`], which are printed as
//! JSON, as a [`digest`] for a chat, for a [`terminal`], or as a [`page`].

mod args;
mod digest;
mod figures;
mod intake;
mod items;
mod page;
mod period;
mod stores;
mod sum;
mod tally;
mod terminal;

use std::process::ExitCode;

use anyhow::Result;
use oc::config::policy::Policy;
use oc::config::settings::Settings;
use oc::ledger::AlertLog;
use oc::openclaw::{self, Coverage};
use oc::sys::cli;
use oc::sys::time::Time;
use oc::warn;
use oc::wire::names::Names;
use oc::wire::{Acks, Notice, Output};

use crate::args::{Args, Product, Source};
use crate::figures::Figures;
use crate::tally::Tally;

fn main() -> ExitCode {
    cli::main("oc-report", || run(cli::parse()))
}

fn run(args: Args) -> Result<ExitCode> {
    let mut tally = Tally::new(args.period(Time::now())?);
    let settings = Settings::load()?;
    let names = Names::new(&settings)?;
    let masker = openclaw::masker(&settings, &[])?;
    let policy = Policy::load(&settings)?;
    let mut out = Output::stdout()?;
    cli::exit_when_unread();

    let mut ack = Acks::new();
    let mut coverage = Coverage::Whole;
    match args.source() {
        Source::Input => ack = intake::read_all(&mut tally, args.product(), &mut out)?,
        Source::Stores(paths) => coverage = stores::read_all(&mut tally, paths, &settings)?,
    }
    if args.reads_alert_log() {
        add_logged_alerts(&mut tally, &settings);
    }
    tally.finish();

    let figures = Figures::new(&tally, &names, &masker);
    match args.product() {
        Product::Digest => out.put(&Notice {
            ack,
            ..digest::write(&figures)
        })?,
        Product::Text => out.line(&terminal::render(&figures, &masker))?,
        Product::Figures => out.put(&Figures { ack, ..figures })?,
        Product::Page => out.line(&page::render(&figures, &tally, &policy, &names, &masker)?)?,
    }
    out.flush()?;
    match coverage {
        Coverage::Whole => Ok(ExitCode::SUCCESS),
        Coverage::Partial => Ok(ExitCode::FAILURE),
    }
}

/// A report without its alerts is better than none.
fn add_logged_alerts(tally: &mut Tally, settings: &Settings) {
    match AlertLog::in_dir(&settings.state_dir()).read() {
        Ok(alerts) => alerts.into_iter().for_each(|alert| tally.add_alert(alert)),
        Err(error) => warn!("{error:#}; the report lacks the alerts"),
    }
}
