//! oc-bot: take the owners' orders from Telegram.
//!
//! The main thread passes the input on. The [`listener`] polls Telegram, and hands what people have
//! done to the [`intake`], which lets in only the owners and turns their [`words`] and presses into
//! commands. A thread makes the [`side_calls`], which no command should wait for. When orders
//! cannot be heard, [`poll_health`] decides on the alert.
//!
//! [`enrol`] finds out a new owner's id.

mod enrol;
mod intake;
mod listener;
mod poll_health;
mod side_calls;
mod words;

use std::io;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;

use anyhow::{Result, ensure};
use oc::config::settings::Settings;
use oc::sys::cli;
use oc::telegram::config::Chat;
use oc::telegram::owners::Owners;
use oc::warn;
use oc::wire::relay::Feed;

use crate::listener::Listener;

const NO_OWNERS: &str =
    "OWNERS is not set, so nobody may give orders: `oc-monitor setup --owner` sets it";

/// Listen to the owners in Telegram, adding a command for each order
#[derive(clap::Parser)]
#[command(
    name = "oc-bot",
    version,
    after_help = "Example:\n  oc-tail --ack | oc-bot | oc-health | oc-act | oc-fmt | oc-merge | oc-tg"
)]
struct Args {
    /// Read no input, and run until killed
    #[arg(short, long)]
    no_input: bool,
    /// Refuse an order for another host, even if NATS_URL is set
    #[arg(long, conflicts_with = "find_owner")]
    no_fleet: bool,
    /// Show a one-time code, and print the user id of whoever sends it to the bot
    #[arg(long, conflicts_with = "no_input")]
    find_owner: bool,
}

fn main() -> ExitCode {
    cli::main("oc-bot", || {
        run(&cli::parse())?;
        Ok(ExitCode::SUCCESS)
    })
}

fn run(args: &Args) -> Result<()> {
    let mut settings = Settings::load()?;
    if args.no_fleet {
        settings.replace("OC_FLEET", "off");
    }
    if args.find_owner {
        return enrol::run(&settings);
    }
    let feed = Arc::new(Feed::stdout()?);
    cli::exit_when_unread();

    if args.no_input {
        // With no feed to keep going, a mistake in the settings may as well end the program.
        ensure!(!Owners::load(&settings)?.is_empty(), NO_OWNERS);
        Chat::load(&settings)?;
        listener::refuse_openclaws_bot(&settings)?;
        return Listener::new(settings, feed).run();
    }
    if settings.get("OWNERS").is_none() {
        warn!("{NO_OWNERS}");
    } else {
        let mut listener = Listener::new(settings, feed.clone());
        // It ends only if the output does, which the relay finds too.
        thread::spawn(move || listener.run());
    }
    let unfinished_line = feed.relay(io::stdin().lock())?;
    Ok(feed.close(&unfinished_line)?)
}
