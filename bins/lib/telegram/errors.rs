//! What each of Telegram's refusals asks of us.

use std::time::Duration;

use serde_json::Value;

/// Starts the message for a bad token. The ledger keeps it, and the next bot takes that one's rows.
pub const BAD_TOKEN: &str = "Telegram refused the token";

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// The outcome is unknown, and another try may work.
    Passing(String),
    /// Something else answered, with this status: a proxy in trouble, or a server at the wrong address.
    NotBotApi(u16),
    /// Not applied: no call until this has passed.
    Limited(Duration),
    /// The message already says that.
    Unchanged,
    /// The message to edit was deleted, or is not ours.
    MessageGone,
    TopicGone(String),
    /// The group has become a supergroup with this id.
    Moved(String),
    TooLong,
    Empty,
    /// Something is wrong with this message, perhaps its markup.
    Refused(String),
    /// Nothing will work until a person does what this says.
    Person(String),
}

/// The words for [`Failure::NotBotApi`].
pub fn not_bot_api(status: u16) -> String {
    format!(
        "HTTP {status}: there is no Bot API at that address: correct TELEGRAM_API_URL, or check the proxy"
    )
}

pub fn classify(status: u16, body: &str, retry_header: Option<u64>, chat: &str) -> Failure {
    let answer: Value = serde_json::from_str(body).unwrap_or_default();
    if status == 429 {
        let seconds = answer["parameters"]["retry_after"]
            .as_u64()
            .or(retry_header)
            .unwrap_or(5);
        return Failure::Limited(Duration::from_secs(seconds.min(86_400)));
    }
    if let Some(id) = answer["parameters"]["migrate_to_chat_id"].as_i64() {
        return Failure::Moved(id.to_string());
    }
    if status >= 500 || status == 408 {
        return Failure::Passing(format!("HTTP {status}"));
    }
    // A front proxy answers with a page or JSON of its own, and any status.
    let (Some(false), Some(description)) = (answer["ok"].as_bool(), answer["description"].as_str())
    else {
        return if status == 413 {
            Failure::TooLong
        } else {
            Failure::NotBotApi(status)
        };
    };
    let said = crate::text::cut(
        description
            .trim_start_matches("Bad Request: ")
            .trim_start_matches("Forbidden: "),
        300,
    );
    let lower = said.to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let person = |advice: &str| Failure::Person(format!("chat {chat}: {said}: {advice}"));
    match status {
        401 | 404 => Failure::Person(format!(
            "{BAD_TOKEN} ({said}): correct BOT_TOKEN; @BotFather shows it"
        )),
        403 if has(&["blocked", "initiate"]) => {
            person("open the chat with the bot, unblock it and press Start")
        }
        403 => person("add the bot to the chat, or correct CHAT_ID"),
        409 => Failure::Person(format!("{said}: another program uses this bot")),
        // This one quotes the message, so it comes before any test for words.
        _ if has(&["can't parse entities", "entities_too_long"]) => {
            Failure::Refused(said.into_owned())
        }
        _ if has(&["message is not modified"]) => Failure::Unchanged,
        _ if has(&[
            "message to edit not found",
            "message can't be edited",
            "message_id_invalid",
        ]) =>
        {
            Failure::MessageGone
        }
        _ if has(&["thread not found", "topic_closed", "topic_deleted"]) => {
            Failure::TopicGone(said.into_owned())
        }
        _ if has(&["too long", "too_long", "too large"]) => Failure::TooLong,
        _ if has(&["text is empty", "must be non-empty"]) => Failure::Empty,
        _ if has(&["chat not found", "chat_id is empty", "peer_id_invalid"]) => Failure::Person(
            format!("chat {chat} not found: add the bot to the chat, or correct CHAT_ID"),
        ),
        _ if has(&["not a forum"]) => person("turn on Topics in the chat, or do without --topics"),
        _ if has(&[
            "not enough rights",
            "no write access",
            "chat_write_forbidden",
            "chat_restricted",
        ]) =>
        {
            person("give the bot that right")
        }
        _ if has(&["administrator rights", "chat_admin_required", "chat_send_"]) => {
            person("give the bot that right")
        }
        _ if has(&[
            "channel_private",
            "channel_invalid",
            "chat_forbidden",
            "chat_id_invalid",
            "user_banned",
        ]) =>
        {
            person("add the bot to the chat, or correct CHAT_ID")
        }
        _ if has(&[
            "bot was kicked",
            "not a member",
            "chat was deleted",
            "is deactivated",
            "chat was deactivated",
        ]) =>
        {
            person("add the bot to the chat, or correct CHAT_ID")
        }
        _ if has(&["logged out"]) => {
            person("the bot has left this server: correct TELEGRAM_API_URL")
        }
        _ if has(&["frozen_"]) => {
            person("Telegram has frozen the bot: ask @BotFather, or use another bot")
        }
        _ if has(&["unsupported parse_mode"]) => {
            person("upgrade the server that TELEGRAM_API_URL names")
        }
        _ => Failure::Refused(said.into_owned()),
    }
}
