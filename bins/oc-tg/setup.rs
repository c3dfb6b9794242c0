//! `--check` and `--find-chat`: asking Telegram about the bot, for setting it up.

use std::io::{self, Write};

use anyhow::{Context, Error, Result, anyhow, bail};
use oc::config::settings::Settings;
use oc::openclaw::discover::secrets;
use oc::outbox::sink::{Failure, Permanent, Transient};
use oc::telegram::api::Http;
use oc::telegram::config::{Bot, Chat};
use oc::telegram::{FoundChat, Telegram};

/// Prints the bot's name, and the chat's if one is set.
pub fn check(settings: &Settings) -> Result<()> {
    let telegram = Telegram::new(Http::new(Bot::load(settings)?));
    let username = telegram
        .bot_username()
        .map_err(|failure| explain("getMe", failure))?;
    writeln!(io::stdout(), "bot @{username}")?;

    if let Some(setting) = settings.get("CHAT_ID") {
        let chat = follow_chat(&telegram, Chat::parse(&setting)?.id)?;
        writeln!(io::stdout(), "chat {} {}", chat.id, chat.name)?;
    }
    Ok(())
}

/// Describes the chat, under its new id if it has become a supergroup.
fn follow_chat(telegram: &Telegram, mut id: String) -> Result<FoundChat> {
    loop {
        match telegram.describe_chat(&id) {
            Ok(chat) => return Ok(chat),
            Err(Failure::Transient(Transient::ChatMoved(new_id))) if new_id != id => id = new_id,
            Err(failure) => return Err(explain("getChat", failure)),
        }
    }
}

/// Prints the chats that have lately written to the bot.
pub fn find_chat(settings: &Settings) -> Result<()> {
    let bot = Bot::load(settings)?;
    // Asking for updates would end OpenClaw's own poll of the same bot, so doubt means no.
    let is_openclaws_bot = secrets::holds_token(settings, &bot.token)
        .context("cannot tell whether OpenClaw uses this bot")?;
    if is_openclaws_bot {
        bail!(
            "OpenClaw uses this bot, and looking for chats would break its polling: give the chat's number instead"
        );
    }

    let chats = Telegram::new(Http::new(bot))
        .recent_chats()
        .map_err(|failure| explain("getUpdates", failure))?;
    if chats.is_empty() {
        bail!("nobody has written to the bot lately: send it a message in the chat, and try again");
    }
    for chat in chats {
        writeln!(io::stdout(), "{} {}", chat.id, chat.name)?;
    }
    Ok(())
}

/// Somebody is waiting for the answer, so even a transient failure is reported and not tried again.
fn explain(method: &str, failure: Failure) -> Error {
    match failure {
        Failure::NeedsOperator { advice, .. }
        | Failure::Transient(Transient::WrongServer(advice)) => anyhow!(advice),
        Failure::Transient(Transient::NoAnswer(why)) => {
            anyhow!("no answer from Telegram ({why}): check the network, or set HTTPS_PROXY")
        }
        Failure::Permanent(Permanent::Other(why)) => anyhow!("Telegram refused {method}: {why}"),
        other => anyhow!("Telegram refused {method}: {other}"),
    }
}
