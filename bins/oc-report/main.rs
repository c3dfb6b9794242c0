//! oc-report: sum up a period.

mod digest;
mod figures;
mod page;
mod tally;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use oc::config::policy::Policy;
use oc::config::settings::Settings;
use oc::ledger::PendingAcks;
use oc::openclaw;
use oc::sys::cli;
use oc::sys::time::{self, Time};
use oc::wire::names::Names;
use oc::wire::{Input, Mark, Notice, Output, Record, Refusals};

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
    let (names, masker, policy) = (
        Names::new(&settings)?,
        openclaw::masker(&settings, &[])?,
        Policy::load(&settings)?,
    );
    let mut tally = Tally::new(
        args.period
            .map(|period| (args.until.unwrap_or_else(Time::now), period)),
    );
    let (mut input, mut out, mut held) =
        (Input::stdin(), Output::stdout()?, PendingAcks::default());
    let is_filter = !args.html && args.format == Format::Notice;
    cli::exit_when_unread();
    let mut refusals = Refusals::default();
    let mut has_counted = false;
    while input.fill()? {
        while let Some(record) = input.take() {
            match &*record.kind() {
                "event" => {
                    let Some(event) = refusals.read(&record)? else {
                        continue;
                    };
                    held.add(tally.event(event));
                    has_counted = true;
                }
                "session" => {
                    let Some(session) = refusals.read(&record)? else {
                        continue;
                    };
                    held.add(tally.session(session));
                    has_counted = true;
                }
                // These were events once, and the figures would acknowledge them uncounted.
                "block" | "op" if args.format == Format::Json => {
                    refusals.refuse(&record, |_| None)?
                }
                kind => {
                    let Some(Mark { ack }) = refusals.read(&record)? else {
                        continue;
                    };
                    // Passed on now, an ack would cover events that are not yet in any digest.
                    if kind == "mark" {
                        held.add(ack);
                    } else if is_filter && has_counted && !ack.is_empty() {
                        out.put(&without_acks(&record)?)?;
                        held.add(ack);
                    } else if is_filter {
                        out.line(&record.line)?;
                    }
                }
            }
        }
        out.flush()?;
    }
    let ack = held.take();
    let figures = Figures::new(&tally, &names, &masker);
    match args.format {
        _ if args.html => out.line(&page::render(&figures, &tally, &policy, &masker)?)?,
        Format::Json => out.put(&Figures { ack, ..figures })?,
        Format::Notice => out.put(&Notice {
            ack,
            ..digest::write(&figures)
        })?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn without_acks(record: &Record) -> Result<serde_json::Map<String, serde_json::Value>> {
    let mut fields: serde_json::Map<_, _> = serde_json::from_str(&record.line)?;
    fields.shift_remove("ack");
    Ok(fields)
}
