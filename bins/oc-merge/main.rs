//! oc-merge: plan messages.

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

fn parse() -> Result<(Option<Duration>, Layout), lexopt::Error> {
    let (mut window, mut layout, mut parser) = (None, Layout::Session, lexopt::Parser::from_env());
    while let Some(arg) = parser.next()? {
        match arg {
            Long("window") => window = Some(parser.value()?.parse_with(time::duration)?),
            Long("layout") => layout = parser.value()?.parse()?,
            Short('h') | Long("help") => cli::answer(HELP),
            Short('V') | Long("version") => {
                cli::answer(concat!("oc-merge ", env!("CARGO_PKG_VERSION")))
            }
            _ => return Err(arg.unexpected()),
        }
    }
    Ok((window, layout))
}

fn main() -> ExitCode {
    cli::main("oc-merge", || {
        parse()
            .map_err(cli::usage)
            .and_then(|(window, layout)| run(window, layout))
    })
}

fn run(window: Option<Duration>, layout: Layout) -> Result<ExitCode> {
    let window = match window {
        Some(window) => window,
        None => Duration::from_secs_f64(
            60.0 * Settings::load()?
                .number::<f64>("MERGE_WINDOW", "minutes")?
                .unwrap_or(3.0)
                .min(1e9),
        ),
    };
    let mut planner = Planner::new(format!("{:012x}", fastrand::u64(..1 << 48)), window, layout);
    let (mut input, mut output) = (Input::stdin(), Output::stdout()?);
    cli::exit_when_unread();
    let mut refusals = Refusals::default();
    while input.fill()? {
        let now = Time::now();
        let mut taken = Ok(());
        while taken.is_ok()
            && let Some(record) = input.take()
        {
            taken = take(&record, now, &mut planner, &mut refusals, &mut output);
        }
        planner.flush(&mut output)?;
        output.flush()?;
        taken?;
    }
    Ok(ExitCode::SUCCESS)
}

fn take(
    record: &Record,
    now: Time,
    planner: &mut Planner,
    refusals: &mut Refusals,
    out: &mut Output,
) -> Result<()> {
    if record.kind() == "block" {
        if let Some(block) = refusals.read(record)? {
            planner.add(block, now, out)?;
        }
        return Ok(());
    }
    let Some(Mark { ack }) = refusals.read(record)? else {
        return Ok(());
    };
    if record.kind() == "mark" && planner.is_holding() {
        planner.hold(ack);
    } else {
        // The record's acks may cover the text that is being held.
        planner.flush(out)?;
        out.line(&record.line)?;
    }
    Ok(())
}
