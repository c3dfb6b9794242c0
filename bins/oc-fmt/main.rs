//! oc-fmt: says events, alerts and notices in words for a person, with secrets masked.
//!
//! The [`Formatter`] takes each record, and `describe` gives it its words; in one view, `turns`
//! gathers those first. The [`Speaker`] says them under their thread's `heading`, to a [`Target`]:
//! blocks, or a terminal.

mod approval;
mod buttons;
mod collapse;
mod describe;
mod formatter;
mod heading;
mod headline;
mod hidden;
mod likeness;
mod news;
mod speaker;
mod target;
mod terminal;
mod threads;
mod turns;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use lexopt::prelude::*;
use oc::config::service::takes_orders;
use oc::config::settings::Settings;
use oc::config::view::View;
use oc::openclaw;
use oc::sys::cli;
use oc::wire::names::Names;
use oc::wire::{Input, Markup, Output};

use buttons::Listener;
use describe::{Describer, Detail};
use formatter::Formatter;
use hidden::Hidden;
use speaker::Speaker;
use target::Target;
use terminal::Terminal;

const HELP: &str = "\
Say events, alerts and notices for a person, with secrets masked

Usage: oc-fmt [OPTIONS]

Options:
      --markup <MARKUP>  The blocks' format: html, plain, discord, slack, feishu or ntfy [default: html]
      --text             Print lines for a terminal instead of blocks
      --view <VIEW>      What to show: all, turns or alerts [default: OC_VIEW, or all]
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
    view: Option<View>,
    detail: Detail,
    hidden: Hidden,
    masks: Vec<String>,
}

fn parse() -> Result<Args, lexopt::Error> {
    let mut args = Args {
        markup: Markup::Html,
        text: false,
        view: None,
        detail: Detail::Normal,
        hidden: Hidden::default(),
        masks: Vec::new(),
    };
    let mut parser = lexopt::Parser::from_env();
    while let Some(arg) = parser.next()? {
        match arg {
            Long("markup") => args.markup = parser.value()?.parse()?,
            Long("text") => args.text = true,
            Long("view") => args.view = Some(parser.value()?.parse()?),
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
    let view = match args.view {
        Some(view) => view,
        // The saved view is the chat's. Somebody at a terminal has not asked for it.
        None if args.text => View::load(&Settings::default())?,
        None => View::load(&settings)?,
    };
    let target = if args.text {
        Target::Terminal(Terminal::new())
    } else {
        Target::Blocks(args.markup)
    };
    let listener = if takes_orders(&settings) {
        Listener::Present
    } else {
        Listener::Absent
    };
    let speaker = Speaker::new(describer, Names::new(&settings)?, target);
    let mut formatter = Formatter::new(speaker, view, args.hidden, listener);
    let mut input = Input::stdin();
    let mut output = Output::stdout()?;
    cli::exit_when_unread();
    while input.fill()? {
        while let Some(record) = input.take() {
            formatter.take(&record, &mut output)?;
        }
        if view == View::Turns && !input.ready(Duration::ZERO) {
            formatter.pause(&mut output)?;
        }
        output.flush()?;
    }
    formatter.end(&mut output)?;
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}
