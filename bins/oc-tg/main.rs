//! oc-tg: deliver ops to a Telegram chat.
//!
//! The queueing and sending are [`oc::outbox`], and the requests are [`oc::telegram`]. This program
//! joins the two by its flags and settings.

mod setup;

use std::process::ExitCode;

use anyhow::Result;
use oc::config::service::Service;
use oc::config::settings::Settings;
use oc::ledger::outbox::ChatAddress;
use oc::openclaw;
use oc::openclaw::discover::secrets;
use oc::outbox::program::Flags;
use oc::outbox::{Topics, delivery, preview};
use oc::sys::cli;
use oc::telegram::Telegram;
use oc::telegram::api::Http;
use oc::telegram::config::{self, Bot, Chat};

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
    #[command(flatten)]
    flags: Flags,
    /// List the chats that have written to the bot; only for a bot that nothing else uses
    #[arg(long, group = "mode")]
    find_chat: bool,
}

fn main() -> ExitCode {
    cli::main("oc-tg", || {
        run(cli::parse())?;
        Ok(ExitCode::SUCCESS)
    })
}

fn run(args: Args) -> Result<()> {
    if args.flags.dry_run {
        return preview::run::<Telegram>();
    }
    let settings = Settings::load()?;
    if args.flags.status {
        let masker = || openclaw::masker(&settings, &[]);
        args.flags
            .print_status(Service::Telegram, &settings.state_dir(), masker)
    } else if args.flags.check {
        setup::check(&settings)
    } else if args.find_chat {
        setup::find_chat(&settings)
    } else {
        deliver(args, &settings)
    }
}

fn deliver(mut args: Args, settings: &Settings) -> Result<()> {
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
        drain_timeout: args.flags.drain_timeout,
    };
    if let Some(other_chat) = &mut args.flags.adopt {
        *other_chat = Chat::parse(other_chat)?.id;
    }
    let has_owners = settings.get("OWNERS").is_some();
    let is_shared = has_owners && secrets::holds_token(settings, &bot.token).unwrap_or(false);
    let mut telegram = Telegram::new(Http::new(bot));
    if is_shared {
        // OpenClaw would get each press, and hand it to a model.
        telegram.hide_buttons();
    }
    args.flags.deliver(telegram, options)
}
