//! oc-report: sum up a period.

mod digest;
mod figures;
mod page;
mod tally;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use oc::cli;
use oc::ledger::Held;
use oc::mask::Masker;
use oc::names::Names;
use oc::policy::Policy;
use oc::settings::Settings;
use oc::time::{self, Time};
use oc::wire::{Event, Input, Notice, Output, Session};

use figures::Figures;
use tally::Tally;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A digest, for oc-fmt
    Notice,
    /// The figures
    Json,
}

/// Sum up a period's events, with no model call
#[derive(clap::Parser)]
#[command(
    name = "oc-report",
    version,
    after_help = "Example:\n  oc-tail --all --from 48h | oc-report --period 24h | oc-fmt --text"
)]
struct Args {
    /// Sum up only this much, and compare it with as much before it [default: all the input]
    #[arg(long, value_name = "DURATION", value_parser = time::duration)]
    period: Option<Duration>,
    /// When the period ends [default: now]
    #[arg(long, value_name = "TIME", requires = "period", value_parser = Time::parse)]
    until: Option<Time>,
    /// What to print
    #[arg(long, default_value = "notice")]
    format: Format,
    /// Print a page with charts instead
    #[arg(long, conflicts_with = "format")]
    html: bool,
}

fn main() -> ExitCode {
    cli::main("oc-report", || run(cli::parse()))
}

fn run(args: Args) -> Result<ExitCode> {
    let settings = Settings::load()?;
    let (names, masker, policy) = (Names::new(&settings)?, Masker::new(&settings, &[])?, Policy::load(&settings)?);
    let mut tally = Tally::new(args.period.map(|period| (args.until.unwrap_or_else(Time::now), period)));
    let (mut input, mut out, mut held) = (Input::stdin(), Output::stdout()?, Held::default());
    let is_filter = !args.html && args.format == Format::Notice;
    cli::exit_when_unread();
    while input.fill()? {
        while let Some(record) = input.take() {
            match &*record.kind() {
                "event" => held.add(record.parse::<Event>().map(|event| tally.event(event)).unwrap_or_default()),
                "session" => {
                    held.add(record.parse::<Session>().map(|session| tally.session(session)).unwrap_or_default())
                }
                // Passed on now, a mark would cover events that are not yet in any digest.
                "mark" => held.add(record.tokens().unwrap_or_default()),
                _ if is_filter => out.pass(&record)?,
                _ => drop(record.tokens()),
            }
        }
        out.flush()?;
    }
    let ack = held.take();
    let figures = Figures::new(&tally, &names, &masker);
    match args.format {
        _ if args.html => out.line(&page::render(&figures, &tally, &policy, &masker)?)?,
        Format::Json => out.put(&Figures { ack, ..figures })?,
        Format::Notice => out.put(&Notice { ack, ..digest::write(&figures) })?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
