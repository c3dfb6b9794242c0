//! oc-tail: follow OpenClaw's stores, or its gateway.
//!
//! The library's [`Follower`] does the reading. This program chooses whose positions it uses, and
//! [`watch`] decides when it looks.

mod commit;
mod notifications;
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
use oc::sys::time::{self, DAY, Time};
use oc::wire::{Kind, Output};

const DEFAULT_POLL_MILLIS: u32 = 20_000;
const SHORTEST_POLL_MILLIS: u32 = 10;

/// Follow OpenClaw's sessions, printing one JSON record a line
#[derive(clap::Parser)]
#[command(
    name = "oc-tail",
    version,
    after_help = "Example:\n  oc-tail --from 2h | oc-fmt --text"
)]
struct Args {
    /// A state, agent or sessions directory, a database, a transcript, an archive, a gateway's ws:// or wss:// URL, or -
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Whose position to use [default: default]
    #[arg(long)]
    name: Option<String>,
    /// Where a name with no position begins: now, start, a date, yesterday, 22:00, or an age such as 2h [default: now]
    #[arg(long, value_name = "WHEN", value_parser = parse_begin)]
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
    /// Save no position; put acks in the records for a later stage to redeem
    #[arg(long, conflicts_with_all = ["no_state", "all"])]
    ack: bool,
    /// Send an ack this often, so that the ledger shows whether the pipe works
    #[arg(long, value_name = "DURATION", value_parser = parse_keepalive, requires = "ack", conflicts_with = "once")]
    keepalive: Option<Duration>,
    /// Redeem the acks of the records on standard input
    #[arg(long, conflicts_with_all = ["paths", "from", "no_state", "all", "ack", "agent", "session", "kind", "raw"])]
    commit: bool,
    /// Only this agent, by id or name
    #[arg(long, value_name = "GLOB")]
    agent: Vec<String>,
    /// Only this session, by key, id or label
    #[arg(long, value_name = "GLOB")]
    session: Vec<String>,
    /// Only events of these kinds, such as user,assistant
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    kind: Vec<Kind>,
    /// Add the stored entry to each event
    #[arg(long)]
    raw: bool,
}

fn parse_begin(text: &str) -> Result<Begin, String> {
    match &*text.to_lowercase() {
        "now" => Ok(Begin::Now),
        "start" => Ok(Begin::Start),
        _ => Time::parse(text).map(Begin::At),
    }
}

fn parse_keepalive(text: &str) -> Result<Duration, String> {
    let every = time::duration(text)?;
    if every.is_zero() || every > DAY {
        return Err("it must be more than 0s, and at most 1d".into());
    }
    Ok(every)
}

fn main() -> ExitCode {
    cli::main("oc-tail", || run(cli::parse()))
}

fn run(args: Args) -> Result<ExitCode> {
    let settings = Settings::load()?;
    if args.commit {
        return commit::run(&settings);
    }
    let poll = poll_interval(&settings)?;
    cli::exit_when_unread();
    if args.paths.iter().any(|path| path.as_os_str() == "-") {
        if args.paths.len() > 1 || args.ack {
            return Err(cli::usage(
                "- cannot be read again, so it goes with neither --ack nor another path",
            ));
        }
        return stdin::run(&args.options(), Output::stdout()?);
    }

    let roots = Root::all(&args.paths, &settings)?;
    let positions = Positions::new(args.claim_positions(&settings)?)?;
    let mut follower = Follower::new(
        settings,
        roots,
        args.options(),
        positions,
        Output::stdout()?,
    );
    if args.stops_at_end() {
        follower.scan()?;
        follower.drain()?;
        if follower.has_failed() {
            return Ok(ExitCode::FAILURE);
        }
    } else {
        watch::follow(&mut follower, poll, args.keepalive)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn poll_interval(settings: &Settings) -> Result<Duration> {
    let millis = settings.number::<u32>("POLL", "milliseconds")?;
    let millis = millis
        .unwrap_or(DEFAULT_POLL_MILLIS)
        .max(SHORTEST_POLL_MILLIS);
    Ok(Duration::from_millis(millis.into()))
}

impl Args {
    fn stops_at_end(&self) -> bool {
        self.once || self.all
    }

    fn options(&self) -> Options {
        let default_begin = if self.all { Begin::Start } else { Begin::Now };
        Options {
            begin: self.from.unwrap_or(default_begin),
            once: self.stops_at_end(),
            raw: self.raw,
            agents: Globs::new(&self.agent),
            sessions: Globs::new(&self.session),
            kinds: self.kind.clone(),
            name: self.name.clone(),
        }
    }

    /// Somebody who only has a look should neither move a feed's positions nor wait for its lock.
    fn keeps_state(&self) -> bool {
        if self.no_state || self.all {
            return false;
        }
        let asks_for_state = self.name.is_some() || self.ack;
        let has_filter =
            !self.agent.is_empty() || !self.session.is_empty() || !self.kind.is_empty();
        let is_selective = self.from.is_some() || has_filter;
        let is_only_a_look = is_selective || io::stdout().is_terminal();
        asks_for_state || !is_only_a_look
    }

    /// Takes the name's lock and its part of the ledger. `None` if the run keeps no state.
    fn claim_positions(&self, settings: &Settings) -> Result<Option<Saved>> {
        if !self.keeps_state() {
            return Ok(None);
        }
        let this_use = if self.ack {
            Use::Acknowledged
        } else if self.stops_at_end() {
            Use::Once
        } else {
            Use::Following
        };
        let name = self.name.as_deref().unwrap_or("default");
        let state = StateStore::claim(&settings.state_dir(), StateOwner::Tail(name.into()))?;
        let saved = match self.name {
            Some(_) => Saved::as_owner(state, this_use)?,
            None => Saved::as_owner_or_onlooker(state, this_use)?,
        };
        Ok(Some(saved))
    }
}
