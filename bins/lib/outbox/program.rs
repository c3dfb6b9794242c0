//! What the sending programs have in common: their flags, and what they do for each.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::delivery::{self, Options, Source};
use super::{Sink, status};
use crate::config::service::Service;
use crate::config::settings::Settings;
use crate::ledger::outbox::ChatStore;
use crate::sys::cli::Format;
use crate::sys::time;
use crate::text::mask::Masker;
use crate::text::plural;
use crate::{warn, wire};

const SLOWEST_RATE: f64 = 0.01;

#[derive(clap::Args)]
pub struct Flags {
    /// How long to go on sending after the end of input
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = time::duration)]
    pub drain_timeout: Duration,
    /// Print the messages instead; needs no settings and leaves the ledger alone
    #[arg(long, group = "mode")]
    pub dry_run: bool,
    /// Show what waits and what was set aside
    #[arg(long, group = "mode")]
    pub status: bool,
    /// How --status prints [default: table on a terminal, json in a pipe]
    #[arg(long, requires = "status")]
    format: Option<Format>,
    /// Queue the set-aside messages again, and send all that waits
    #[arg(long, group = "mode")]
    retry: bool,
    /// Take over what waits for another chat, such as a mistyped one, and send all that waits
    #[arg(long, value_name = "CHAT", group = "mode", allow_hyphen_values = true)]
    pub adopt: Option<String>,
    /// Check the settings with the service, and send nothing
    #[arg(long, group = "mode")]
    pub check: bool,
}

impl Flags {
    /// Prints the state of a service's chats. Only a table needs the masker.
    pub fn print_status(
        &self,
        service: Service,
        state_dir: &Path,
        masker: impl FnOnce() -> Result<Masker>,
    ) -> Result<()> {
        let chats = status::read(state_dir, service)?;
        match Format::or_by_stdout(self.format) {
            Format::Json => wire::print_all(chats),
            Format::Table => status::print_tables(&chats, &masker()?),
        }
    }

    /// Sends the input, or for `--retry` and `--adopt` only what waits.
    pub fn deliver<S>(&self, sink: S, options: Options) -> Result<()>
    where
        S: Sink + Clone + Send + 'static,
    {
        let outbox = options.open_outbox()?;
        let source = if self.retry {
            let queued = outbox.store().queue_all_again()?;
            warn!("{} queued again", plural(queued, "message"));
            Source::OutboxOnly
        } else if let Some(other_chat) = &self.adopt {
            let adopted = outbox.store().adopt(other_chat)?;
            warn!("{} taken over", plural(adopted, "message"));
            Source::OutboxOnly
        } else {
            Source::Stdin
        };
        let service = Service::of_bot(&options.address.bot);
        warn_of_stranded_chats(outbox.store(), service, S::NAMES.program)?;
        delivery::run(sink, outbox, source, options)
    }
}

fn warn_of_stranded_chats(store: &ChatStore, service: Service, program: &str) -> Result<()> {
    for chat in store.stranded_chats()? {
        if Service::of_bot(&chat.bot) == service {
            warn!(
                "chat {name} refused {}: if it was a mistake, `{program} --adopt {name}` sends them here",
                plural(chat.waiting, "message"),
                name = chat.name
            );
        }
    }
    Ok(())
}

/// The time between writes, from a setting that counts them by the minute. 0 turns the pacing off.
pub fn write_interval(settings: &Settings, name: &str, default_rate: f64) -> Result<Duration> {
    let rate: f64 = settings
        .number(name, "writes a minute")?
        .unwrap_or(default_rate);
    if rate > 0.0 {
        Ok(Duration::from_secs_f64(60.0 / rate.max(SLOWEST_RATE)))
    } else {
        Ok(Duration::ZERO)
    }
}
