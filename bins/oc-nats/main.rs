//! oc-nats: carry records between machines, on NATS JetStream.
//!
//! A host runs [`publish`], and [`orders`] if it has opted in. The collector runs [`collect`], and a
//! [`replay`] for its reports. Each has one connection at a time to the [`broker`], and waits out an
//! [`outage`]. [`subjects`] says where things are sent, the [`stream`] stores them, and a large
//! record travels in [`parts`]. What a host has sent is trusted only as far as [`adopt`] allows.

mod adopt;
mod broker;
mod check;
mod collect;
mod orders;
mod outage;
mod parts;
mod publish;
mod replay;
mod stream;
mod subjects;

use std::process::ExitCode;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::sys::cli;

/// Carry records between machines, on NATS JetStream
#[derive(clap::Parser)]
#[command(
    name = "oc-nats",
    version,
    after_help = "Example:\n  oc-tail --ack | oc-pulse | oc-health | oc-nats pub   # on each host\n  oc-nats sub | oc-fmt | oc-merge | oc-tg              # on one"
)]
struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Mask the input and store it in the stream
    Pub(publish::Args),
    /// Print every host's records, and an alert when a host goes quiet
    Sub(collect::Args),
    /// Pass the input on, adding the commands that the collector sends this host
    Orders,
    /// Print what the stream holds, and move no position
    Replay(replay::Args),
    /// Stop expecting to hear from a host
    Retire { host: String },
}

fn main() -> ExitCode {
    cli::main("oc-nats", || {
        run(cli::parse::<Args>().command)?;
        Ok(ExitCode::SUCCESS)
    })
}

fn run(command: Command) -> Result<()> {
    let settings = Settings::load()?;
    match command {
        Command::Pub(args) if args.check => check::host(&settings),
        Command::Pub(args) => publish::run(&args, &settings),
        Command::Sub(args) if args.check => check::collector(&settings),
        Command::Sub(args) => collect::run(&args, &settings),
        Command::Orders => orders::run(&settings),
        Command::Replay(args) => replay::run(&args, &settings),
        Command::Retire { host } => collect::retire(&host, &settings),
    }
}
