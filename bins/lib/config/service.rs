//! The chat services, and which of them `OC_TO` chooses for the monitor.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use strum::{IntoStaticStr, VariantArray};

use super::settings::Settings;
use super::{choice, fleet};

/// Each of these is a URL that ends in a secret.
pub const SECRET_URLS: [&str; 3] = ["DISCORD_WEBHOOK_URL", "FEISHU_WEBHOOK_URL", "NTFY_URL"];
/// A shorter end of a URL, such as the topic `monitoring`, may be an ordinary word.
const SHORTEST_SECRET_END: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Service {
    Telegram,
    Discord,
    Slack,
    Feishu,
    Ntfy,
}

impl Service {
    /// Where the monitor sends its feed.
    pub fn of_feed(settings: &Settings) -> Result<Service> {
        Ok(settings.choice("OC_TO")?.unwrap_or(Service::Telegram))
    }

    /// The service of a chat in the ledger. A Telegram bot goes by its number there, and the
    /// writer to any other service by that service's name.
    pub fn of_bot(bot: &str) -> Service {
        bot.parse().unwrap_or(Service::Telegram)
    }

    /// The word that chooses it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The settings without which nothing can be sent.
    pub fn required_settings(self) -> &'static [&'static str] {
        match self {
            Service::Telegram => &["BOT_TOKEN", "CHAT_ID"],
            Service::Discord => &["DISCORD_WEBHOOK_URL"],
            Service::Slack => &["SLACK_BOT_TOKEN", "SLACK_CHANNEL"],
            Service::Feishu => &["FEISHU_WEBHOOK_URL"],
            Service::Ntfy => &["NTFY_URL"],
        }
    }
}

/// Whether anybody can give orders from the feed's chat, which only Telegram allows.
pub fn takes_orders(settings: &Settings) -> bool {
    let is_telegram = matches!(Service::of_feed(settings), Ok(Service::Telegram));
    settings.get("OWNERS").is_some() && is_telegram && !fleet::is_host(settings)
}

/// A secret, and if it is a URL, each shorter way in which that may be written.
pub fn secret_parts(secret: &str) -> Vec<String> {
    let mut parts = vec![secret.to_owned()];
    if let Some((_scheme, rest)) = secret.split_once("://") {
        let without_query = rest.split(['?', '#']).next().unwrap_or_default();
        if let Some((before, end)) = without_query.trim_end_matches('/').rsplit_once('/') {
            parts.push(format!("{before}/{end}"));
            if end.len() >= SHORTEST_SECRET_END {
                parts.push(end.to_owned());
            }
        }
    }
    parts
}

impl FromStr for Service {
    type Err = String;

    fn from_str(text: &str) -> Result<Service, String> {
        choice::parse(text)
    }
}

/// The name as the service spells it.
impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Service::Telegram => "Telegram",
            Service::Discord => "Discord",
            Service::Slack => "Slack",
            Service::Feishu => "Feishu",
            Service::Ntfy => "ntfy",
        })
    }
}
