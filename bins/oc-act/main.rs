//! oc-act: carry out commands.
//!
//! The main thread is the [`relay`]: it passes the input on, past the [`observer`], and hands each
//! command to the [`workers`] as an [`order`]. The [`queue`] says which orders may run at once. A
//! worker has the [`handler`] check an order against the [`rules`] and the [`claims`] of earlier ones,
//! carry it out by one of the [`actions`], and write the [`audit`] log. The observer also feeds the
//! [`board`], and has the [`muted_alerts`] take the sound from the alerts that a [`mute`] covers. On a
//! collector, some answers are about the [`fleet`].

mod actions;
mod answers;
mod audit;
mod board;
mod choice;
mod claims;
mod context;
mod fleet;
mod handler;
mod mute;
mod muted_alerts;
mod observer;
mod order;
mod queue;
mod relay;
mod rules;
mod siblings;
mod target;
mod workers;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::sys::cli;

use crate::context::Context;
use crate::observer::Observer;
use crate::relay::Feed;
use crate::workers::Workers;

/// How long a feed that is being stopped waits for its commands. A compaction can take minutes.
const TIME_TO_FINISH: Duration = Duration::from_secs(2);

/// Carry out the commands in the input, adding a notice of what came of each
#[derive(clap::Parser)]
#[command(
    name = "oc-act",
    version,
    after_help = "Example:\n  echo '{\"type\":\"command\",\"action\":\"stop\",\"session\":{\"key\":\"agent:main:main\"}}' | oc-act"
)]
struct Args {
    /// Be a stage of the lasting feed with this name: keep its board, and end soon after the input
    #[arg(long)]
    name: Option<String>,
}

fn main() -> ExitCode {
    cli::main("oc-act", || run(cli::parse()))
}

fn run(args: Args) -> Result<ExitCode> {
    let context = Arc::new(Context::new(Settings::load()?, args.name.clone())?);
    let feed = Arc::new(Feed::stdout()?);
    let workers = Workers::new(context.clone(), feed.clone());
    let is_lasting = args.name.is_some();
    if is_lasting {
        cli::exit_when_unread();
    }

    let relayed = feed.relay(&mut Observer::new(&context, &feed), &workers);
    if is_lasting {
        workers.abandon_after(TIME_TO_FINISH);
    } else {
        workers.finish();
    }
    feed.close();
    relayed?;

    if workers.any_failed() && !is_lasting {
        Ok(ExitCode::FAILURE)
    } else {
        Ok(ExitCode::SUCCESS)
    }
}
