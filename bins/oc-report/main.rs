//! oc-report: sum up a period.

mod digest;
mod figures;
mod page;
mod tally;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use oc::cli;
use oc::ledger::Token;
use oc::mask::Masker;
use oc::names::Names;
use oc::policy::Policy;
use oc::settings::Settings;
use oc::time::{self, Time};
use oc::wire::{Ack, Event, Input, Notice, Output, Session};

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
    let (mut input, mut out, mut ack, mut ack_limit) = (Input::stdin(), Output::stdout()?, Ack::new(), 256);
    let is_filter = !args.html && args.format == Format::Notice;
    cli::exit_when_unread();
    while input.fill()? {
        while let Some(record) = input.take() {
            match &*record.kind() {
                "event" => ack.extend(record.parse::<Event>().into_iter().flat_map(|event| tally.event(event))),
                "session" => {
                    ack.extend(record.parse::<Session>().into_iter().flat_map(|session| tally.session(session)))
                }
                // Passed on now, a mark would cover events that are not yet in any digest.
                "mark" => ack.extend(record.tokens().unwrap_or_default()),
                _ if is_filter => out.pass(&record)?,
                _ => drop(record.tokens()),
            }
        }
        if ack.len() > ack_limit {
            Token::condense(&mut ack);
            ack_limit = 2 * ack.len() + 256;
        }
        out.flush()?;
    }
    Token::condense(&mut ack);
    let figures = Figures::new(&tally, &names, &masker);
    match args.format {
        _ if args.html => out.line(&page::render(&figures, &tally, &policy, &masker)?)?,
        Format::Json => out.put(&Figures { ack, ..figures })?,
        Format::Notice => out.put(&Notice { ack, ..digest::write(&figures) })?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
