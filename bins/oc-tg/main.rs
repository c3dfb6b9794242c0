//! oc-tg: deliver ops to a Telegram chat.
//!
//! The queueing and sending are [`oc::outbox`], and the requests are [`oc::telegram`]. This program
//! joins the two by its flags and settings.

mod setup;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::outbox::{ChatAddress, ChatStore};
use oc::openclaw::discover::secrets;
use oc::outbox::delivery::{self, Source};
use oc::outbox::{Topics, preview, status};
use oc::sys::cli::{self, Format};
use oc::sys::time;
use oc::telegram::Telegram;
use oc::telegram::api::Http;
use oc::telegram::config::{self, Bot, Chat};
use oc::text::plural;
use oc::{openclaw, warn, wire};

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
    /// Print the messages instead; needs no bot token and leaves the ledger alone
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
    /// Check the bot token, and the chat if one is set
    #[arg(long, group = "mode")]
    check: bool,
    /// List the chats that have written to the bot; only for a bot that nothing else uses
    #[arg(long, group = "mode")]
    find_chat: bool,
}

fn main() -> ExitCode {
    cli::main("oc-tg", || {
        run(&cli::parse())?;
        Ok(ExitCode::SUCCESS)
    })
}

fn run(args: &Args) -> Result<()> {
    if args.dry_run {
        return preview::run::<Telegram>();
    }
    let settings = Settings::load()?;
    if args.status {
        print_status(&settings, Format::or_by_stdout(args.format))
    } else if args.check {
        setup::check(&settings)
    } else if args.find_chat {
        setup::find_chat(&settings)
    } else {
        deliver(args, &settings)
    }
}

fn print_status(settings: &Settings, format: Format) -> Result<()> {
    let chats = status::read::<Telegram>(&settings.state_dir())?;
    if format == Format::Json {
        wire::print_all(chats)
    } else {
        status::print_tables(&chats, &openclaw::masker(settings, &[])?)
    }
}

fn deliver(args: &Args, settings: &Settings) -> Result<()> {
    let topics = if args.topics || settings.is_on("OC_TOPICS")? {
        Topics::PerThread
    } else {
        Topics::Shared
    };
    let bot = Bot::load(settings)?;
    let chat = Chat::load(settings)?;
    let options = delivery::Options {
        state_dir: settings.state_dir(),
        address: ChatAddress {
            bot: bot.id().to_owned(),
            chat: chat.id,
            topic: chat.topic,
        },
        topics,
        interval: config::write_interval(settings)?,
        quiet_hours: settings.quiet_hours()?,
        drain_timeout: args.drain_timeout,
    };
    let outbox = options.open_outbox()?;

    let source = if args.retry {
        let queued = outbox.store().queue_all_again()?;
        warn!("{} queued again", plural(queued, "message"));
        Source::OutboxOnly
    } else if let Some(other_chat) = &args.adopt {
        let adopted = outbox.store().adopt(&Chat::parse(other_chat)?.id)?;
        warn!("{} taken over", plural(adopted, "message"));
        Source::OutboxOnly
    } else {
        Source::Stdin
    };
    warn_of_stranded_chats(outbox.store())?;
    let has_owners = settings.get("OWNERS").is_some();
    let is_shared = has_owners && secrets::holds_token(settings, &bot.token).unwrap_or(false);
    let mut telegram = Telegram::new(Http::new(bot));
    if is_shared {
        // OpenClaw would get each press, and hand it to a model.
        telegram.hide_buttons();
    }
    delivery::run(telegram, outbox, source, options)
}

fn warn_of_stranded_chats(store: &ChatStore) -> Result<()> {
    for chat in store.stranded_chats()? {
        warn!(
            "chat {name} refused {}: if it was a mistake, `oc-tg --adopt {name}` sends them here",
            plural(chat.waiting, "message"),
            name = chat.name
        );
    }
    Ok(())
}
