//! oc-report: sum up a period.
//!
//! The [`intake`] reads the records into a [`tally`] of running sums. At the end of the input those
//! become the [`figures`], which are printed as JSON, as a [`digest`] for a chat, or as a [`page`].

mod digest;
mod figures;
mod intake;
mod page;
mod period;
mod sum;
mod tally;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use oc::config::policy::Policy;
use oc::config::settings::Settings;
use oc::openclaw;
use oc::sys::cli;
use oc::sys::time::{self, Time};
use oc::wire::names::Names;
use oc::wire::{Notice, Output};

use crate::figures::Figures;
use crate::period::Period;
use crate::tally::Tally;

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

/// What the program prints.
#[derive(Clone, Copy, PartialEq)]
enum Product {
    Digest,
    Figures,
    Page,
}

impl Args {
    fn product(&self) -> Product {
        if self.html {
            return Product::Page;
        }
        match self.format {
            Format::Notice => Product::Digest,
            Format::Json => Product::Figures,
        }
    }

    fn period(&self) -> Option<Period> {
        Some(Period {
            length: self.period?,
            end: self.until.unwrap_or_else(Time::now),
        })
    }
}

fn run(args: Args) -> Result<ExitCode> {
    let settings = Settings::load()?;
    let names = Names::new(&settings)?;
    let masker = openclaw::masker(&settings, &[])?;
    let policy = Policy::load(&settings)?;
    let mut out = Output::stdout()?;
    cli::exit_when_unread();

    let mut tally = Tally::new(args.period());
    let ack = intake::read_all(&mut tally, args.product(), &mut out)?;
    let figures = Figures::new(&tally, &names, &masker);
    match args.product() {
        Product::Digest => out.put(&Notice {
            ack,
            ..digest::write(&figures)
        })?,
        Product::Figures => out.put(&Figures { ack, ..figures })?,
        Product::Page => out.line(&page::render(&figures, &tally, &policy, &masker)?)?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
