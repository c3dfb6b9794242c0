//! `sub`: the collector's source.
//!
//! The main thread is the [`Collector`], which makes every decision and takes [`News`] from one
//! channel. The [`reader`] thread sends what the broker has, a clock sends ticks, and with `--input` a
//! [`relay`] sends commands. [`progress`] knows what the sink has stored, [`hosts`] who has gone
//! quiet, and [`troubles`] makes alerts of that. The [`router`] takes commands to their hosts, under
//! ids that have a [`signature`].

mod checkpoints;
mod collector;
mod hosts;
mod logs;
mod progress;
mod reader;
mod relay;
mod router;
mod signature;
mod troubles;

use std::io::{self, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Error, Result, bail, ensure};
use oc::config::host;
use oc::config::settings::Settings;
use oc::ledger::fleet::Heartbeat;
use oc::ledger::{Ledger, StateOwner, slots};
use oc::sys::cli;
use oc::sys::time::Time;
use oc::wire::Command;
use oc::wire::relay::Feed;
use tokio::sync::mpsc;

use crate::broker::{Broker, Fault};
use crate::outage::Outage;
use crate::stream::Limits;
use crate::subjects::Host;
use collector::Collector;
use hosts::Retired;
use reader::{Delivery, Opened, Reader};

const LONGEST_TICK: Duration = Duration::from_millis(500);
/// How much news may wait. With the size of a batch, this bounds the memory.
const NEWS_AHEAD: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The name of this reader's place in the stream
    #[arg(long, default_value = "default", value_parser = parse_name)]
    name: String,
    /// Stop when all that the stream holds has been printed
    #[arg(long)]
    once: bool,
    /// Pass standard input on, take its commands to their hosts, and stop when it ends
    #[arg(long, conflicts_with = "once")]
    input: bool,
    /// Send a mark down the pipe for each OC_KEEPALIVE, for the monitor to see that it flows
    #[arg(long)]
    keepalive: bool,
    /// Check the settings with the broker, make the stream, and read nothing
    #[arg(long)]
    pub check: bool,
}

fn parse_name(name: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    if name.is_empty() || name.len() > 64 || !name.chars().all(is_allowed) {
        return Err("expected up to 64 letters, digits, '-' and '_'");
    }
    Ok(name.to_owned())
}

enum News {
    Opened(Box<Opened>),
    Deliveries(Vec<Delivery>),
    /// All that the stream held at the opening has been delivered.
    CaughtUp,
    Heartbeat(Host, Heartbeat),
    Lost(Fault),
    Command(Box<Command>),
    /// What came of taking the command with this signed id to its host.
    Dispatched(String, router::Dispatch),
    Tick,
    InputEnded,
    /// A thread cannot go on.
    Failed(Error),
}

pub fn run(args: &Args, settings: &Settings) -> Result<()> {
    // Two collectors may choose the same name, and must not share a consumer.
    let this_host = Host::new(&host::name(settings))?;
    let consumer_name = format!("{}_{}", args.name, this_host.token());
    let broker = Broker::for_collector(settings)?;
    let limits = Limits::load(settings)?;
    let tick = settings.keepalive()?.min(LONGEST_TICK);
    let feed = Arc::new(Feed::stdout()?);
    let (news, mut inbox) = mpsc::channel(NEWS_AHEAD);
    let mut collector = Collector::new(args, settings, feed.clone(), news.clone(), tick)?;
    cli::exit_when_unread();

    let reader = Reader {
        consumer_name,
        limits,
        stored: collector.watch_place(),
        read_up_to: collector.highest_stored(),
        outage: Outage::new(settings, Some(&args.name)),
        news: news.clone(),
    };
    let gives_up = match (args.once, args.input) {
        (true, _) => reader::GiveUp::AtAnyFault,
        (false, false) => reader::GiveUp::WhenRefused,
        (false, true) => reader::GiveUp::Never,
    };
    thread::spawn(move || reader.run(&broker, gives_up));
    if args.input {
        let news = news.clone();
        thread::spawn(move || relay::run(&feed, &news));
    }
    thread::spawn(move || {
        while news.blocking_send(News::Tick).is_ok() {
            thread::sleep(tick);
        }
    });
    while let Some(news) = inbox.blocking_recv() {
        if collector.take(news)?.is_break() {
            break;
        }
    }
    Ok(())
}

/// `retire`. A running `sub` finds the note, and forgets the host unless that speaks again.
pub fn retire(host: &str, settings: &Settings) -> Result<()> {
    let Some(ledger) = Ledger::existing(&settings.state_dir())? else {
        bail!("no host is known here: run this on the collector");
    };
    let mut known = Vec::new();
    for name in ledger.names_of(StateOwner::Nats)? {
        known.extend(ledger.known_hosts(&name)?.into_keys());
    }
    ensure!(
        known.iter().any(|name| name == host),
        "no host is known as {host:?}: `oc-monitor status` lists them"
    );
    let note = |retired: &mut Retired| retired.insert(host.to_owned(), Time::now());
    ledger.amend(&StateOwner::Fleet, &slots::fleet::RETIRED, note)?;
    Ok(writeln!(io::stdout(), "{host} is no longer expected")?)
}
