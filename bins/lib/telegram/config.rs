//! Telegram's settings. They are checked before any input is read.
//!
//! No error here quotes a value, since the bot token or a password may have been put in the wrong line.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use ureq::Proxy;

use crate::config::settings::Settings;
use crate::http;
use crate::outbox::program;

const DEFAULT_URL: &str = "https://api.telegram.org";
/// Telegram allows a group 20 writes a minute, counting sends, edits and new topics alike.
const DEFAULT_RATE: f64 = 20.0;
/// A shorter secret is no real one, and replacing it would spoil ordinary words.
const SHORTEST_SECRET: usize = 8;
/// Telegram refuses this topic by its number. Leaving the number out sends a message there.
const GENERAL_TOPIC: i64 = 1;

/// A bot, and the way to its server.
#[derive(Clone)]
pub struct Bot {
    /// The bot token: the bot's id, a colon and a secret.
    pub token: String,
    pub(super) url: String,
    pub(super) proxy: Option<Proxy>,
}

impl Bot {
    pub fn load(settings: &Settings) -> Result<Bot> {
        let token = settings.require("BOT_TOKEN", "the token that @BotFather gave you")?;
        if !is_bot_token(&token) {
            bail!(
                "BOT_TOKEN is not a token: it is a number, a colon and letters, as @BotFather gave it"
            );
        }
        let url = match settings.get("TELEGRAM_API_URL") {
            Some(url) => url.trim_end_matches('/').to_owned(),
            None => DEFAULT_URL.to_owned(),
        };
        let example = "https://host or http://host:port";
        let uri = http::parse_url("TELEGRAM_API_URL", &url, example)?;
        let proxy = http::proxy(settings, &uri)?;
        Ok(Bot { token, url, proxy })
    }

    /// The public half of the bot token.
    pub fn id(&self) -> &str {
        self.token.split(':').next().unwrap_or_default()
    }

    /// The text without the bot token, and without its secret half alone.
    pub(super) fn scrub(&self, text: &str) -> String {
        let scrubbed = text.replace(&self.token, "***");
        match self.token.split_once(':') {
            Some((_, secret)) if secret.len() >= SHORTEST_SECRET => scrubbed.replace(secret, "***"),
            _ => scrubbed,
        }
    }
}

fn is_bot_token(text: &str) -> bool {
    let Some((id, secret)) = text.split_once(':') else {
        return false;
    };
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let is_secret = !secret.is_empty() && secret.chars().all(is_allowed);
    id.parse::<u64>().is_ok() && is_secret
}

/// A chat as `CHAT_ID` names it: a number or `@name`, perhaps with `:42` or `:topic:42` after it.
#[derive(Clone)]
pub struct Chat {
    pub id: String,
    pub topic: Option<i64>,
}

impl Chat {
    pub fn load(settings: &Settings) -> Result<Chat> {
        let text =
            settings.require("CHAT_ID", "the chat's number (`oc-monitor setup` finds it)")?;
        Chat::parse(&text)
    }

    pub fn parse(text: &str) -> Result<Chat> {
        Chat::try_parse(text).ok_or_else(|| {
            anyhow!(
                "CHAT_ID is not a chat: it is a number such as -1002000000001, \
                 with :42 after it for a topic, or @channel"
            )
        })
    }

    fn try_parse(text: &str) -> Option<Chat> {
        let mut id = text;
        let mut topic = None;
        if let Some((before, after)) = text.split_once(':') {
            id = before.trim();
            let number: i64 = after.trim_start_matches("topic:").trim().parse().ok()?;
            if number > GENERAL_TOPIC {
                topic = Some(number);
            }
        }
        if id.parse::<i64>().is_err() && !is_channel_name(id) {
            return None;
        }
        Some(Chat {
            id: id.to_owned(),
            topic,
        })
    }
}

fn is_channel_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.strip_prefix('@')
        .is_some_and(|name| !name.is_empty() && name.chars().all(is_allowed))
}

/// The time between writes. A rate of 0 turns the pacing off.
pub fn write_interval(settings: &Settings) -> Result<Duration> {
    program::write_interval(settings, "TELEGRAM_RATE", DEFAULT_RATE)
}
