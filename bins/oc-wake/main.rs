//! oc-wake: start an agent's turn for the notices and alerts on standard input.
//!
//! The [`Intake`] reads records, the [`Inbox`] words them, and they wait in the [`queue`]. The
//! [`Waker`] puts as many as fit into one [`prompt`], and posts it to OpenClaw's webhook whenever
//! the [`HourlyCap`] allows.

mod cap;
mod inbox;
mod intake;
mod prompt;
mod queue;
mod waker;

use std::num::NonZeroU16;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::{Ledger, StateOwner};
use oc::openclaw;
use oc::openclaw::gateway::hooks::{Delivery, HookClient, TurnOptions};
use oc::sys::{cli, time};

use cap::HourlyCap;
use inbox::Inbox;
use intake::Intake;
use waker::{Options, Waker};

const MAX_PROMPT_BYTES: usize = 32 << 10;

/// Start one isolated agent turn for each notice or alert
#[derive(clap::Parser)]
#[command(
    name = "oc-wake",
    version,
    after_help = "Example:\n  oc-gate --name api --every 1m --ack -- ./probe.sh | oc-wake --prompt 'What does this mean?'"
)]
struct Args {
    /// What to ask of the agent
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "Say briefly what this means, and whether somebody must act."
    )]
    prompt: String,
    /// The agent to wake [default: OpenClaw's default]
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// The model for the turn [default: the agent's]
    #[arg(long)]
    model: Option<String>,
    /// Deliver the reply on this channel, such as telegram
    #[arg(long, requires = "to")]
    channel: Option<String>,
    /// The chat to deliver it to
    #[arg(
        long,
        value_name = "CHAT",
        requires = "channel",
        allow_hyphen_values = true
    )]
    to: Option<String>,
    /// How long a turn may run
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = time::duration)]
    timeout: Duration,
    /// The most turns in any hour
    #[arg(long, value_name = "N", default_value = "12")]
    max_per_hour: NonZeroU16,
    /// Whose count of turns to use
    #[arg(long, default_value = "default")]
    name: String,
    /// How long to go on trying after the end of input
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = time::duration)]
    drain_timeout: Duration,
}

fn main() -> ExitCode {
    cli::main("oc-wake", || run(cli::parse()))
}

fn run(args: Args) -> Result<ExitCode> {
    if args.prompt.len() > MAX_PROMPT_BYTES {
        return Err(cli::usage("--prompt is over 32 KiB"));
    }
    let settings = Settings::load()?;
    let delivery = match (args.channel, args.to) {
        (Some(channel), Some(chat)) => Some(Delivery { channel, chat }),
        _ => None,
    };
    let turn_options = TurnOptions {
        hook_name: "oc-wake",
        agent: args.agent,
        model: args.model,
        delivery,
        timeout: args.timeout,
    };
    let client = HookClient::new(&settings, turn_options)?;
    let ledger = Ledger::open(&settings.state_dir())?;
    let inbox = Inbox::new(openclaw::masker(&settings, &[])?);
    let options = Options {
        question: args.prompt,
        cap: HourlyCap {
            owner: StateOwner::Wake(args.name),
            max_turns: args.max_per_hour.get().into(),
        },
        drain_timeout: args.drain_timeout,
    };
    cli::exit_when_unread();
    Waker::new(client, ledger, Intake::from_stdin(inbox), options)?.run()?;
    Ok(ExitCode::SUCCESS)
}
