//! oc-fmt: says events, alerts and notices in words for a person, with secrets masked.
//!
//! The [`Formatter`] takes each record. `describe` gives it its words, `threads` knows its session,
//! and `heading` makes a title of that. The result goes to a [`Target`]: blocks, or a terminal.

mod approval;
mod buttons;
mod describe;
mod formatter;
mod heading;
mod hidden;
mod target;
mod terminal;
mod threads;

use std::process::ExitCode;

use anyhow::Result;
use lexopt::prelude::*;
use oc::config::settings::Settings;
use oc::openclaw;
use oc::sys::cli;
use oc::wire::names::Names;
use oc::wire::{Input, Markup, Output};

use buttons::Listener;
use describe::{Describer, Detail};
use formatter::Formatter;
use hidden::Hidden;
use target::Target;
use terminal::Terminal;

const HELP: &str = "\
Say events, alerts and notices for a person, with secrets masked

Usage: oc-fmt [OPTIONS]

Options:
      --markup <MARKUP>  The blocks' format: html or plain [default: html]
      --text             Print lines for a terminal instead of blocks
      --detail <DETAIL>  How much to show: brief, normal or full [default: normal]
      --hide <KINDS>     Leave out these kinds of event or session, with commas between
      --mask <REGEX>     Mask what matches this too
  -h, --help             Print help
  -V, --version          Print version

Example:
  oc-tail --from 2h | oc-fmt --text --hide thinking,heartbeat";

struct Args {
    markup: Markup,
    text: bool,
    detail: Detail,
    hidden: Hidden,
    masks: Vec<String>,
}

fn parse() -> Result<Args, lexopt::Error> {
    let mut args = Args {
        markup: Markup::Html,
        text: false,
        detail: Detail::Normal,
        hidden: Hidden::default(),
        masks: Vec::new(),
    };
    let mut parser = lexopt::Parser::from_env();
    while let Some(arg) = parser.next()? {
        match arg {
            Long("markup") => args.markup = parser.value()?.parse()?,
            Long("text") => args.text = true,
            Long("detail") => args.detail = parser.value()?.parse()?,
            Long("hide") => args.hidden.add(&parser.value()?.string()?)?,
            Long("mask") => args.masks.push(parser.value()?.string()?),
            Short('h') | Long("help") => cli::answer(HELP),
            Short('V') | Long("version") => {
                cli::answer(concat!("oc-fmt ", env!("CARGO_PKG_VERSION")))
            }
            _ => return Err(arg.unexpected()),
        }
    }
    Ok(args)
}

fn main() -> ExitCode {
    cli::main("oc-fmt", || run(parse().map_err(cli::usage)?))
}

fn run(args: Args) -> Result<ExitCode> {
    let settings = Settings::load()?;
    let describer = Describer {
        masker: openclaw::masker(&settings, &args.masks)?,
        detail: args.detail,
    };
    let target = if args.text {
        Target::Terminal(Terminal::new())
    } else {
        Target::Blocks(args.markup)
    };
    let listener = match settings.get("OWNERS") {
        Some(_) => Listener::Present,
        None => Listener::Absent,
    };
    let names = Names::new(&settings)?;
    let mut formatter = Formatter::new(describer, names, args.hidden, target, listener);
    let mut input = Input::stdin();
    let mut output = Output::stdout()?;
    cli::exit_when_unread();
    while input.fill()? {
        while let Some(record) = input.take() {
            formatter.take(&record, &mut output)?;
        }
        output.flush()?;
    }
    Ok(ExitCode::SUCCESS)
}
