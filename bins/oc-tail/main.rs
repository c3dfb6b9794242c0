//! oc-tail: follow OpenClaw's stores.

mod commit;
mod stdin;
mod watch;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use oc::config::policy::Globs;
use oc::config::settings::Settings;
use oc::ledger::{StateOwner, StateStore};
use oc::openclaw::Root;
use oc::openclaw::follow::positions::{Begin, Positions, Saved, Use};
use oc::openclaw::follow::{Follower, Options};
use oc::sys::cli;
use oc::sys::time::Time;
use oc::wire::Output;

/// Follow OpenClaw's sessions, printing one JSON record a line
#[derive(clap::Parser)]
#[command(
    name = "oc-tail",
    version,
    after_help = "Example:\n  oc-tail --from 2h | oc-fmt --text"
)]
struct Args {
    /// A state, agent or sessions directory, a database, a transcript, an archive, or -
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Whose position to use [default: default]
    #[arg(long)]
    name: Option<String>,
    /// Where a name with no position begins: now, start, a date, or an age such as 2h [default: now]
    #[arg(long, value_name = "WHEN", value_parser = begin)]
    from: Option<Begin>,
    /// Stop at the end
    #[arg(long)]
    once: bool,
    /// Use no position and no lock
    #[arg(long)]
    no_state: bool,
    /// Everything stored: --from start --once --no-state
    #[arg(long)]
    all: bool,
    /// Save no position; put tokens in the records for a later stage to redeem
    #[arg(long, conflicts_with_all = ["no_state", "all"])]
    ack: bool,
    /// Redeem the tokens of the records on standard input
    #[arg(long, conflicts_with_all = ["paths", "from", "no_state", "all", "ack", "agent", "session", "raw"])]
    commit: bool,
    /// Only this agent, by id or name
    #[arg(long, value_name = "GLOB")]
    agent: Vec<String>,
    /// Only this session, by key, id or label
    #[arg(long, value_name = "GLOB")]
    session: Vec<String>,
    /// Add the stored entry to each event
    #[arg(long)]
    raw: bool,
}

fn begin(text: &str) -> Result<Begin, String> {
    match &*text.to_lowercase() {
        "now" => Ok(Begin::Now),
        "start" => Ok(Begin::Start),
        _ => Time::parse(text).map(Begin::At),
    }
}

fn main() -> ExitCode {
    cli::main("oc-tail", || run(cli::parse()))
}

fn run(args: Args) -> Result<ExitCode> {
    let settings = Settings::load()?;
    if args.commit {
        return commit::run(&settings);
    }
    let poll = Duration::from_millis(
        settings
            .number::<u32>("POLL", "milliseconds")?
            .unwrap_or(20_000)
            .max(10)
            .into(),
    );
    let options = Options {
        begin: args
            .from
            .unwrap_or(if args.all { Begin::Start } else { Begin::Now }),
        once: args.once || args.all,
        raw: args.raw,
        agents: Globs::new(&args.agent),
        sessions: Globs::new(&args.session),
    };
    cli::exit_when_unread();
    if args.paths.iter().any(|path| path.as_os_str() == "-") {
        if args.paths.len() > 1 || args.ack {
            return Err(cli::usage(
                "- cannot be read again, so it goes with neither --ack nor another path",
            ));
        }
        return stdin::run(&options, Output::stdout()?);
    }
    let casual = io::stdout().is_terminal()
        || args.from.is_some()
        || !args.agent.is_empty()
        || !args.session.is_empty();
    let stateless = args.no_state || args.all || casual && args.name.is_none() && !args.ack;
    let name = args.name.as_deref().unwrap_or("default");
    let roots = Root::all(&args.paths, &settings)?;
    let this_use = match (args.ack, options.once) {
        (true, _) => Use::Acknowledged,
        (false, false) => Use::Following,
        (false, true) => Use::Once,
    };
    let claim = || StateStore::claim(&settings.state_dir(), StateOwner::Tail(name.into()));
    let saved = match (stateless, &args.name) {
        (true, _) => None,
        (false, Some(_)) => Some(Saved::as_owner(claim()?, this_use)?),
        (false, None) => Some(Saved::as_owner_or_onlooker(claim()?, this_use)?),
    };
    let once = options.once;
    let mut follower = Follower::new(
        settings,
        roots,
        options,
        Positions::new(saved, args.ack)?,
        Output::stdout()?,
    );
    if once {
        follower.scan()?;
        follower.drain()?;
        return Ok(ExitCode::from(u8::from(follower.has_failed())));
    }
    watch::follow(&mut follower, poll)?;
    Ok(ExitCode::SUCCESS)
}
