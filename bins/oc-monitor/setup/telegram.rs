//! The steps for Telegram: getting the bot token, checking it, and finding the chat.

use anyhow::{Context, Result, ensure};
use oc::config::service::Service;
use oc::config::settings::Settings;
use oc::openclaw::discover::secrets;
use oc::warn;

use super::{Setup, ask, file, from_environment, is_interactive, read_answer};
use crate::console::say;
use crate::sink::{self, Values};

impl Setup {
    pub(super) fn telegram_values(&self, settings: &Settings) -> Result<Values> {
        let mut values = match &self.import {
            Some(path) => file::import(path)?,
            None => Values::new(),
        };
        if let Some(chat) = &self.chat {
            values.insert("CHAT_ID".into(), chat.clone());
        }

        let bot_token = get_bot_token(&values, settings)?;
        values.insert("BOT_TOKEN".into(), bot_token.clone());
        let mut without_chat = values.clone();
        without_chat.insert("CHAT_ID".into(), String::new());
        say(sink::run(
            Service::Telegram,
            &["--check"],
            &without_chat,
            "",
        )?)?;

        let chat = match self.given_chat(&values, settings) {
            Some(chat) => chat,
            None => self.find_chat(settings, &bot_token, &without_chat)?,
        };
        values.insert("CHAT_ID".into(), chat);
        Ok(values)
    }

    fn given_chat(&self, values: &Values, settings: &Settings) -> Option<String> {
        if let Some(chat) = values.get("CHAT_ID") {
            return Some(chat.clone());
        }
        // Somebody who runs `setup` again by hand may want another chat.
        let is_setting_up_again = is_interactive() && settings.is_saved("CHAT_ID");
        if self.exclusive || is_setting_up_again {
            return None;
        }
        settings.get("CHAT_ID")
    }

    fn find_chat(&self, settings: &Settings, bot_token: &str, values: &Values) -> Result<String> {
        if self.may_read_updates(settings, bot_token)?
            && let Some(chat) = only_chat_in_updates(values)?
        {
            return Ok(chat);
        }
        let chat = ask("The chat's id (send /whoami to an OpenClaw bot for your own):")?;
        ensure!(
            !chat.is_empty(),
            "no chat: give its id with --chat, or say --exclusive if nothing else uses this bot"
        );
        Ok(chat)
    }

    /// Telegram lets one program at a time read a bot's updates, and cuts off the one before.
    fn may_read_updates(&self, settings: &Settings, bot_token: &str) -> Result<bool> {
        let openclaw_may_use_it = secrets::holds_token(settings, bot_token).unwrap_or(true);
        if openclaw_may_use_it {
            warn!(
                "OpenClaw may use this bot, and looking for the chat would break its polling; \
                 a bot of its own is better"
            );
            return Ok(false);
        }
        if self.exclusive {
            return Ok(true);
        }
        if !is_interactive() {
            return Ok(false);
        }
        let answer = ask("Is this bot used by nothing else? [y/N]")?;
        Ok(answer.starts_with(['y', 'Y']))
    }
}

/// The bot token that was imported, or is in the environment, or is typed, or else was saved.
fn get_bot_token(imported: &Values, settings: &Settings) -> Result<String> {
    if let Some(bot_token) = imported.get("BOT_TOKEN") {
        return Ok(bot_token.clone());
    }
    if let Some(bot_token) = from_environment("BOT_TOKEN") {
        return Ok(bot_token);
    }
    let saved = settings.get("BOT_TOKEN");
    let typed = if is_interactive() {
        let hint = match saved {
            Some(_) => " (Enter keeps the saved one)",
            None => "",
        };
        let prompt = format!("Make a bot with @BotFather, and paste its token{hint}: ");
        rpassword::prompt_password(prompt)?.trim().to_owned()
    } else {
        read_answer()?
    };
    if !typed.is_empty() {
        return Ok(typed);
    }
    saved.context("no token: give it on standard input, in BOT_TOKEN, or with --import")
}

/// Lists the chats that have written to the bot. If there is just one, returns its id.
fn only_chat_in_updates(values: &Values) -> Result<Option<String>> {
    if is_interactive() {
        ask("Send the bot a message in the chat that the feed should go to, then press Enter.")?;
    }
    let listing = sink::run(Service::Telegram, &["--find-chat"], values, "")?;
    say(&listing)?;
    if listing.lines().count() != 1 {
        return Ok(None);
    }
    Ok(listing.split(' ').next().map(str::to_owned))
}
