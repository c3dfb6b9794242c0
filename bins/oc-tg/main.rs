//! oc-tg: deliver.

mod blame;
mod caller;
mod catch_up;
mod courier;
mod deliver;
mod intake;
mod outbox;
mod pace;
mod preview;
mod probe;
mod receipts;
mod status;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::Ledger;
use oc::sys::cli::{self, Format};
use oc::sys::time;
use oc::telegram::config::{self, Config};
use oc::text::plural;
use oc::warn;

use outbox::Outbox;

/// Deliver ops to a Telegram chat, through a durable outbox
#[derive(clap::Parser)]
#[command(
    name = "oc-tg",
    version,
    after_help = "Example:\n  oc-tail --ack | oc-fmt | oc-merge | oc-tg"
)]
struct Args {
    /// Give each lasting thread a forum topic of its own
    #[arg(long)]
    topics: bool,
    /// How long to go on sending after the end of input
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = time::duration)]
    drain_timeout: Duration,
    /// Print the messages instead; needs no token and leaves the ledger alone
    #[arg(long, group = "mode")]
    dry_run: bool,
    /// Show what waits and what was set aside
    #[arg(long, group = "mode")]
    status: bool,
    /// How --status prints [default: table on a terminal, json in a pipe]
    #[arg(long, requires = "status")]
    format: Option<Format>,
    /// Queue the set-aside messages again, and send all that waits
    #[arg(long, group = "mode")]
    retry: bool,
    /// Take over what waits for another chat, such as a mistyped one, and send all that waits
    #[arg(long, value_name = "CHAT", group = "mode", allow_hyphen_values = true)]
    adopt: Option<String>,
    /// Check the token, and the chat if one is set
    #[arg(long, group = "mode")]
    check: bool,
    /// List the chats that have written to the bot; only for a bot that nothing else uses
    #[arg(long, group = "mode")]
    find_chat: bool,
}

fn main() -> ExitCode {
    cli::main("oc-tg", || run(cli::parse()).map(|()| ExitCode::SUCCESS))
}

fn run(args: Args) -> Result<()> {
    if args.dry_run {
        return preview::run();
    }
    let settings = Settings::load()?;
    if args.status {
        return status::print(&settings.state_dir(), Format::or_by_stdout(args.format));
    } else if args.check {
        return probe::check(&settings);
    } else if args.find_chat {
        return probe::find_chat(&settings);
    }
    let config = Config::load(&settings, args.topics || settings.is_on("OC_TOPICS")?)?;
    let outbox = Outbox::open(
        Ledger::open(&config.state_dir)?,
        config.bot.id(),
        &config.chat,
        config.topics,
    )?;
    if args.retry {
        warn!("{} queued again", plural(outbox.retry()?, "message"));
    } else if let Some(chat) = &args.adopt {
        warn!(
            "{} taken over",
            plural(outbox.adopt(&config::Chat::parse(chat)?.id)?, "message")
        );
    }
    for (chat, count) in outbox.stranded()? {
        warn!(
            "chat {chat} refused {}: if it was a mistake, `oc-tg --adopt {chat}` sends them here",
            plural(count, "message")
        );
    }
    deliver::run(
        config,
        outbox,
        !args.retry && args.adopt.is_none(),
        args.drain_timeout,
    )
}
