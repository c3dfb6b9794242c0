//! oc-sessions: list, read, message, spawn, stop.
//!
//! Each subcommand has a module, and finds its sessions through the [`Catalog`], which hides those
//! that `--as` may not see. Only `send`, `spawn` and `stop` need a running gateway.

mod activity;
mod actor;
mod ancestry;
mod catalog;
mod history;
mod info;
mod list;
mod search;
mod send;
mod spawn;
mod stop;
mod totals;
mod tree;
mod turn;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::openclaw::{Coverage, Reach};
use oc::sys::cli::{self, Format};

use catalog::Catalog;

/// List, read, message, spawn and stop OpenClaw's sessions
#[derive(clap::Parser)]
#[command(
    name = "oc-sessions",
    version,
    after_help = "Example:\n  oc-sessions list --active 2h\n  oc-sessions history agent:main:main --limit 20"
)]
struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// A store or a backup to read, as for oc-tail
    #[arg(long, value_name = "PATH", global = true)]
    store: Vec<PathBuf>,
    /// Apply this agent's permissions from the policy file
    #[arg(long = "as", value_name = "AGENT", global = true)]
    actor: Option<String>,
    /// How to print [default: table on a terminal, json in a pipe]
    #[arg(long, global = true)]
    format: Option<Format>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the sessions, newest first (the default)
    List(list::List),
    /// Show all that is known of a session
    Info {
        /// A key, a label or the start of an id
        session: String,
    },
    /// Show who spawned whom
    Tree {
        /// Only this session and its descendants
        session: Option<String>,
    },
    /// Show the end of a session's active branch
    History(history::History),
    /// Search every session and archive
    Search(search::Search),
    /// Send a message to a session
    Send(send::Send),
    /// Start a new session on a task
    Spawn(spawn::Spawn),
    /// End a session's run and its subagents', and check that they have ended
    Stop(stop::Stop),
}

fn main() -> ExitCode {
    cli::main("oc-sessions", || run(cli::parse()))
}

fn run(args: Args) -> Result<ExitCode> {
    let settings = Settings::load()?;
    let format = Format::or_by_stdout(args.format);
    if let Some(Command::Stop(stop)) = &args.command
        && stop.is_of_all()
    {
        if args.actor.is_some() || !args.store.is_empty() {
            return Err(cli::usage("`stop all` takes neither --as nor --store"));
        }
        stop::stop_all(&settings, format)?;
        return Ok(ExitCode::SUCCESS);
    }
    let command = args.command.unwrap_or(Command::List(list::List::default()));
    let reach = match command {
        Command::List(_) => Reach::Listed,
        _ => Reach::All,
    };
    let mut catalog = Catalog::open(settings, &args.store, args.actor.as_deref(), reach)?;
    match command {
        Command::List(list) => list.run(&mut catalog, format)?,
        Command::Info { session } => info::run(&mut catalog, &session, format)?,
        Command::Tree { session } => tree::run(&mut catalog, session.as_deref(), format)?,
        Command::History(history) => history.run(&mut catalog, format)?,
        Command::Search(search) => search.run(&mut catalog, format)?,
        Command::Send(send) => send.run(&mut catalog, format)?,
        Command::Spawn(spawn) => spawn.run(&mut catalog, format)?,
        Command::Stop(stop) => stop.run(&mut catalog, format)?,
    }
    match catalog.coverage {
        Coverage::Whole => Ok(ExitCode::SUCCESS),
        Coverage::Partial => Ok(ExitCode::FAILURE),
    }
}
