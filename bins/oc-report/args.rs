//! The command line, and what follows from it and from the terminal.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use oc::sys::cli;
use oc::sys::time::{self, DAY, Time};

use crate::period::Period;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A digest, for oc-fmt
    Notice,
    /// Lists and tables, for a terminal
    Text,
    /// The figures
    Json,
}

/// Sum up what happened in a period and what it cost, with no model call
#[derive(clap::Parser)]
#[command(
    name = "oc-report",
    version,
    after_help = "Example:\n  oc-report --from yesterday\n  oc-report --stores --period 7d --html >week.html"
)]
pub struct Args {
    /// Read these stores, or the usual ones, and not standard input [default: if that is a terminal]
    #[arg(long, value_name = "PATH", num_args = 0..)]
    stores: Option<Vec<PathBuf>>,
    /// Sum up only this much, and compare it with as much before it [default: 24h of the stores, or all the input]
    #[arg(long, value_name = "DURATION", value_parser = time::duration)]
    period: Option<Duration>,
    /// When the period begins: a date, yesterday, 22:00, or an age such as 2h
    #[arg(long, value_name = "TIME", conflicts_with = "period", value_parser = Time::parse)]
    from: Option<Time>,
    /// When the period ends [default: now]
    #[arg(long, value_name = "TIME", value_parser = Time::parse)]
    until: Option<Time>,
    /// Count the alerts that this machine has logged [default: when the usual stores are read]
    #[arg(long)]
    alerts: bool,
    /// What to print [default: text from the stores to a terminal, or else notice]
    #[arg(long)]
    format: Option<Format>,
    /// Print a page with charts instead
    #[arg(long, conflicts_with = "format")]
    html: bool,
}

/// Where the events come from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Input,
    /// No path means those that the settings lead to.
    Stores(&'a [PathBuf]),
}

/// What the program prints.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Digest,
    Text,
    Figures,
    Page,
}

impl Args {
    pub fn source(&self) -> Source<'_> {
        match &self.stores {
            Some(paths) => Source::Stores(paths),
            None if io::stdin().is_terminal() => Source::Stores(&[]),
            None => Source::Input,
        }
    }

    fn reads_stores(&self) -> bool {
        matches!(self.source(), Source::Stores(_))
    }

    /// A store that is named may be another machine's, and then this one's alerts are not about it.
    pub fn reads_alert_log(&self) -> bool {
        self.alerts || matches!(self.source(), Source::Stores([]))
    }

    pub fn product(&self) -> Product {
        match self.format {
            Some(Format::Notice) => Product::Digest,
            Some(Format::Text) => Product::Text,
            Some(Format::Json) => Product::Figures,
            None if self.html => Product::Page,
            None if self.reads_stores() && io::stdout().is_terminal() => Product::Text,
            None => Product::Digest,
        }
    }

    /// `None` if all the input counts.
    pub fn period(&self, now: Time) -> Result<Option<Period>> {
        let end = self.until.unwrap_or(now);
        let length = match (self.period, self.from) {
            (Some(length), _) => length,
            (None, Some(start)) if start <= end => end - start,
            (None, Some(_)) => return Err(cli::usage("--from is after the end of the period")),
            (None, None) if self.reads_stores() => DAY,
            (None, None) if self.until.is_some() || self.alerts => {
                return Err(cli::usage("--until and --alerts need --period or --from"));
            }
            (None, None) => return Ok(None),
        };
        Ok(Some(Period { end, length }))
    }
}
