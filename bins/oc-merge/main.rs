//! oc-merge: gathers blocks into chat messages, and writes the ops that send and edit them.
//!
//! The decisions are the [`Planner`]'s. This file reads the flags, and feeds it the records.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use lexopt::prelude::*;
use oc::config::settings::Settings;
use oc::outbox::planner::{Layout, Planner};
use oc::sys::cli;
use oc::sys::time::{self, Time};
use oc::wire::{Input, Mark, Output, Record, Refusals};

const HELP: &str = "\
Plan chat messages: gather blocks into sends and edits

Usage: oc-merge [OPTIONS]

Options:
      --window <DURATION>  The quiet that closes a message; 0 merges nothing [default: MERGE_WINDOW, or 3m]
      --layout <LAYOUT>    session: a message for each session; board: one for all [default: session]
  -h, --help               Print help
  -V, --version            Print version

Example:
  oc-tail --from 2h --once | oc-fmt | oc-merge --window 10m | oc-tg --dry-run";

const DEFAULT_WINDOW_MINUTES: f64 = 3.0;

/// As good as for ever, and small enough to be a `Duration`.
const LONGEST_WINDOW_MINUTES: f64 = 1e9;

#[derive(Default)]
struct Args {
    window: Option<Duration>,
    layout: Layout,
}

fn main() -> ExitCode {
    cli::main("oc-merge", || run(parse().map_err(cli::usage)?))
}

fn parse() -> Result<Args, lexopt::Error> {
    let mut args = Args::default();
    let mut parser = lexopt::Parser::from_env();
    while let Some(arg) = parser.next()? {
        match arg {
            Long("window") => args.window = Some(parser.value()?.parse_with(time::duration)?),
            Long("layout") => args.layout = parser.value()?.parse()?,
            Short('h') | Long("help") => cli::answer(HELP),
            Short('V') | Long("version") => {
                cli::answer(concat!("oc-merge ", env!("CARGO_PKG_VERSION")))
            }
            _ => return Err(arg.unexpected()),
        }
    }
    Ok(args)
}

fn run(args: Args) -> Result<ExitCode> {
    let window = match args.window {
        Some(window) => window,
        None => window_from_settings()?,
    };
    let mut merger = Merger {
        planner: Planner::new(random_key_prefix(), window, args.layout),
        refusals: Refusals::default(),
        out: Output::stdout()?,
    };
    let mut input = Input::stdin();
    cli::exit_when_unread();
    while input.fill()? {
        let outcome = merger.take_all_read(&mut input);
        // The text before a record that stops the program is still passed on.
        merger.flush()?;
        outcome?;
    }
    Ok(ExitCode::SUCCESS)
}

fn window_from_settings() -> Result<Duration> {
    let setting = Settings::load()?.number::<f64>("MERGE_WINDOW", "minutes")?;
    let minutes = setting
        .unwrap_or(DEFAULT_WINDOW_MINUTES)
        .min(LONGEST_WINDOW_MINUTES);
    Ok(Duration::from_secs_f64(60.0 * minutes))
}

/// Twelve hex digits, so that no op of this run edits a message of an earlier one.
fn random_key_prefix() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}

struct Merger {
    planner: Planner,
    refusals: Refusals,
    out: Output,
}

impl Merger {
    /// Takes the records that can be had without waiting.
    fn take_all_read(&mut self, input: &mut Input) -> Result<()> {
        let now = Time::now();
        while let Some(record) = input.take() {
            if record.kind() != "block" {
                self.pass_on(&record)?;
            } else if let Some(block) = self.refusals.read(&record)? {
                self.planner.add(block, now, &mut self.out)?;
            }
        }
        Ok(())
    }

    /// Passes on a record that is not a block. Its acks may cover the text that is being held.
    fn pass_on(&mut self, record: &Record) -> Result<()> {
        let Some(Mark { ack }) = self.refusals.read(record)? else {
            return Ok(());
        };
        if record.kind() == "mark" && self.planner.is_holding() {
            self.planner.hold(ack);
        } else {
            self.planner.flush(&mut self.out)?;
            self.out.line(&record.line)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.planner.flush(&mut self.out)?;
        Ok(self.out.flush()?)
    }
}
