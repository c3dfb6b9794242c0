//! oc-sessions: list, read, message, spawn.

mod catalog;
mod drive;
mod list;
mod read;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::sys::cli::{self, Format};

use catalog::Catalog;

/// List, read, message and spawn OpenClaw's sessions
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
    List(list::Filter),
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
    History(read::History),
    /// Search every session and archive
    Search(read::Search),
    /// Send a message to a session
    Send(drive::Send),
    /// Start a new session on a task
    Spawn(drive::Spawn),
}

fn main() -> ExitCode {
    cli::main("oc-sessions", || run(cli::parse()))
}

fn run(args: Args) -> Result<ExitCode> {
    let (settings, format) = (Settings::load()?, Format::or_by_stdout(args.format));
    let mut catalog = Catalog::open(settings, &args.store, args.actor)?;
    match args
        .command
        .unwrap_or_else(|| Command::List(list::Filter::default()))
    {
        Command::List(filter) => list::list(&mut catalog, &filter, format),
        Command::Info { session } => list::info(&mut catalog, &session, format),
        Command::Tree { session } => list::tree(&mut catalog, session.as_deref(), format),
        Command::History(history) => history.run(&mut catalog, format),
        Command::Search(search) => search.run(&mut catalog, format),
        Command::Send(send) => send.run(&mut catalog, format),
        Command::Spawn(spawn) => spawn.run(&mut catalog, format),
    }?;
    Ok(ExitCode::from(u8::from(!catalog.whole)))
}
