//! `setup`: from a bot token to a tested settings file.
//!
//! It gets the bot token and checks it, finds the chat, sends a test message, and only then saves.
//! It then offers to add an [`owner`]. With `--gateway` it sets up the [`gateway`] instead.

mod budget;
mod file;
mod gateway;
mod owner;
mod view;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use oc::config::settings::Settings;
use oc::config::view::View;
use oc::openclaw::discover::secrets;
use oc::warn;

use crate::console::say;
use crate::oc_tg::{self, Values};

const TEST_MESSAGE: &str = r#"{"type":"op","op":"send","key":"setup","text":"✅ oc can write here. This is where the feed will be."}"#;
/// The variables that say how to reach Telegram.
const ROUTE_VARIABLES: [&str; 4] = ["TELEGRAM_API_URL", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(clap::Args)]
pub struct Setup {
    /// Take the settings of an existing .env
    #[arg(long, value_name = "FILE")]
    import: Option<PathBuf>,
    /// The chat, as CHAT_ID names it
    #[arg(long, allow_hyphen_values = true)]
    chat: Option<String>,
    /// Nothing else uses this bot, so its updates may be read to find the chat
    #[arg(long)]
    exclusive: bool,
    /// Pair with the OpenClaw gateway at this address, and leave Telegram's settings alone
    #[arg(long, value_name = "URL", conflicts_with_all = ["import", "chat", "exclusive"])]
    gateway: Option<String>,
    /// Let one more person give orders from the chat, by a one-time code
    #[arg(long, conflicts_with = "gateway")]
    owner: bool,
    /// What the chat shows: all, turns or alerts [default: ask]
    #[arg(long, conflicts_with = "gateway")]
    view: Option<View>,
    /// Add a daily budget of this many dollars to the policy [default: ask]
    #[arg(long, value_name = "DOLLARS", value_parser = budget::parse_dollars, conflicts_with = "gateway")]
    budget: Option<f64>,
}

impl Setup {
    pub fn run(&self, settings: &Settings) -> Result<()> {
        if let Some(url) = &self.gateway {
            return gateway::run(url, settings);
        }
        let asks_for_more = self.import.is_some()
            || self.chat.is_some()
            || self.exclusive
            || self.view.is_some()
            || self.budget.is_some();
        if self.owner && settings.is_saved("CHAT_ID") && !asks_for_more {
            owner::add()?;
            return say("next: oc-monitor restart");
        }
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
        say(oc_tg::run(&["--check"], &without_chat, "")?)?;

        let chat = match self.given_chat(&values, settings) {
            Some(chat) => chat,
            None => self.find_chat(settings, &bot_token, &without_chat)?,
        };
        values.insert("CHAT_ID".into(), chat);
        send_test_message(&values)?;
        if let Some(view) = self.chosen_view(&values)? {
            values.insert("OC_VIEW".into(), view.name().into());
        }

        add_route_variables(&mut values);
        let path = Settings::path();
        file::save(&path, &values)?;
        say(format!("sent a test message, and saved {}", path.display()))?;

        if self.owner {
            owner::add()?;
        } else {
            owner::offer()?;
        }
        match self.budget {
            Some(dollars) => budget::add(dollars, settings)?,
            None => budget::offer(settings)?,
        }
        say("next: oc-monitor start")
    }

    fn chosen_view(&self, imported: &Values) -> Result<Option<View>> {
        if self.view.is_some() || imported.contains_key("OC_VIEW") {
            return Ok(self.view);
        }
        view::choose()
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
    if let Ok(bot_token) = std::env::var("BOT_TOKEN")
        && !bot_token.is_empty()
    {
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
    let listing = oc_tg::run(&["--find-chat"], values, "")?;
    say(&listing)?;
    if listing.lines().count() != 1 {
        return Ok(None);
    }
    Ok(listing.split(' ').next().map(str::to_owned))
}

/// The test has a ledger of its own, so that one which fails leaves nothing waiting.
fn send_test_message(values: &Values) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut values = values.clone();
    values.insert("OC_STATE_DIR".into(), scratch.path().display().to_string());
    values.insert("OC_TOPICS".into(), "off".into());
    let receipt = oc_tg::run(&["--drain-timeout", "30s"], &values, TEST_MESSAGE)?;
    ensure!(
        receipt.contains("message_id"),
        "Telegram refused the test message"
    );
    Ok(())
}

/// The test passed with these in the environment, and a service would not have them.
fn add_route_variables(values: &mut Values) {
    for name in ROUTE_VARIABLES {
        let found = std::env::var(name.to_lowercase()).or_else(|_| std::env::var(name));
        if let Ok(value) = found
            && !value.is_empty()
        {
            values.entry(name.into()).or_insert(value);
        }
    }
}

fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

/// Reads an answer. The question shows only on a terminal.
fn ask(question: &str) -> Result<String> {
    if is_interactive() {
        write!(io::stderr(), "{question} ")?;
    }
    read_answer()
}

/// Reads a line, without the spaces and quotes that come along when a value is pasted.
fn read_answer() -> Result<String> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let is_padding = |c: char| c.is_whitespace() || matches!(c, BYTE_ORDER_MARK | '"' | '\'');
    Ok(line.trim_matches(is_padding).to_owned())
}
