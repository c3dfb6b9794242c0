//! What each of Telegram's refusals asks of us.
//!
//! Telegram has few error codes: most refusals are a 400 and differ only in their description. The
//! table [`DESCRIPTIONS`] sorts those by the words in them.

use std::time::Duration;

use serde_json::Value;

use crate::outbox::sink::{ErrorCause, Failure, Gone, Permanent, Transient};
use crate::sys::time::DAY;
use crate::text;

/// The pause after a 429 that names none.
const DEFAULT_PAUSE: Duration = Duration::from_secs(5);
/// How much of a description is quoted.
const DESCRIPTION_UNITS: usize = 300;

const ADD_THE_BOT: &str = "add the bot to the chat, or correct CHAT_ID";

#[derive(Clone, Copy)]
enum Meaning {
    /// Something is wrong with this message.
    BadMessage,
    /// The message already has that text.
    AlreadyDone,
    MessageGone,
    TopicGone,
    TooLong,
    Empty,
    ChatNotFound,
    /// An operator has to do this.
    Advice(&'static str),
}

/// The first entry that has words from the description, in any letter case, gives its meaning.
const DESCRIPTIONS: &[(&[&str], Meaning)] = &[
    // A complaint about markup quotes the message, which may hold any of the words below.
    (
        &["can't parse entities", "entities_too_long"],
        Meaning::BadMessage,
    ),
    (&["message is not modified"], Meaning::AlreadyDone),
    (
        &[
            "message to edit not found",
            "message can't be edited",
            "message_id_invalid",
        ],
        Meaning::MessageGone,
    ),
    (
        &["thread not found", "topic_closed", "topic_deleted"],
        Meaning::TopicGone,
    ),
    (&["too long", "too_long", "too large"], Meaning::TooLong),
    (&["text is empty", "must be non-empty"], Meaning::Empty),
    (
        &["chat not found", "chat_id is empty", "peer_id_invalid"],
        Meaning::ChatNotFound,
    ),
    (
        &["not a forum"],
        Meaning::Advice("turn on Topics in the chat, or do without --topics"),
    ),
    (
        &[
            "not enough rights",
            "no write access",
            "chat_write_forbidden",
            "chat_restricted",
            "administrator rights",
            "chat_admin_required",
            "chat_send_",
        ],
        Meaning::Advice("give the bot that right"),
    ),
    (
        &[
            "channel_private",
            "channel_invalid",
            "chat_forbidden",
            "chat_id_invalid",
            "user_banned",
            "bot was kicked",
            "not a member",
            "chat was deleted",
            "is deactivated",
            "chat was deactivated",
        ],
        Meaning::Advice(ADD_THE_BOT),
    ),
    (
        &["logged out"],
        Meaning::Advice("the bot has left this server: correct TELEGRAM_API_URL"),
    ),
    (
        &["frozen_"],
        Meaning::Advice("Telegram has frozen the bot: ask @BotFather, or use another bot"),
    ),
    (
        &["unsupported parse_mode"],
        Meaning::Advice("upgrade the server that TELEGRAM_API_URL names"),
    ),
];

/// An HTTP response that does not say `"ok": true`.
pub struct ErrorResponse<'a> {
    pub status: u16,
    /// It must not hold the bot token, since it is quoted.
    pub body: &'a str,
    /// The header `Retry-After`, in seconds.
    pub retry_after: Option<u64>,
}

/// Sorts a response to a call about `chat`. It is `Ok` if what was asked for is already so.
pub fn classify(response: &ErrorResponse, chat: &str) -> Result<(), Failure> {
    let status = response.status;
    let answer: Value = serde_json::from_str(response.body).unwrap_or_default();
    if status == 429 {
        let seconds = answer["parameters"]["retry_after"]
            .as_u64()
            .or(response.retry_after);
        let pause = seconds.map_or(DEFAULT_PAUSE, Duration::from_secs);
        return Err(Transient::RateLimited(pause.min(DAY)).into());
    }
    // A group gets a new id when it becomes a supergroup.
    if let Some(id) = answer["parameters"]["migrate_to_chat_id"].as_i64() {
        return Err(Transient::ChatMoved(id.to_string()).into());
    }
    if status >= 500 || status == 408 {
        return Err(Transient::NoAnswer(format!("HTTP {status}")).into());
    }
    match answer["description"].as_str() {
        Some(description) if answer["ok"] == false => classify_refusal(status, description, chat),
        // A proxy in front of the server answers with a page or JSON of its own, and any status.
        _ if status == 413 => Err(Permanent::TooLong.into()),
        _ => Err(Transient::WrongServer(format!(
            "HTTP {status}: there is no Bot API at that address: \
             correct TELEGRAM_API_URL, or check the proxy"
        ))
        .into()),
    }
}

fn classify_refusal(status: u16, description: &str, chat: &str) -> Result<(), Failure> {
    let without_prefix = description
        .trim_start_matches("Bad Request: ")
        .trim_start_matches("Forbidden: ");
    let said = text::cut(without_prefix, DESCRIPTION_UNITS).into_owned();
    let lower_case = said.to_lowercase();
    let has_any = |words: &[&str]| words.iter().any(|word| lower_case.contains(word));

    let meaning = match status {
        // The bot token is part of the path, so a malformed one gives a 404.
        401 | 404 => {
            return Err(Failure::NeedsOperator {
                advice: format!(
                    "Telegram refused the token ({said}): correct BOT_TOKEN; @BotFather shows it"
                ),
                cause: ErrorCause::Credentials,
            });
        }
        409 => {
            return Err(Failure::NeedsOperator {
                advice: format!("{said}: another program uses this bot"),
                cause: ErrorCause::OtherListener,
            });
        }
        403 if has_any(&["blocked", "initiate"]) => {
            Meaning::Advice("open the chat with the bot, unblock it and press Start")
        }
        403 => Meaning::Advice(ADD_THE_BOT),
        _ => match DESCRIPTIONS.iter().find(|(words, _)| has_any(words)) {
            Some((_, meaning)) => *meaning,
            None => Meaning::BadMessage,
        },
    };
    Err(match meaning {
        Meaning::AlreadyDone => return Ok(()),
        Meaning::BadMessage => Permanent::Other(said).into(),
        Meaning::MessageGone => Gone::Message.into(),
        Meaning::TopicGone => Gone::Topic(said).into(),
        Meaning::TooLong => Permanent::TooLong.into(),
        Meaning::Empty => Permanent::Empty.into(),
        Meaning::ChatNotFound => needs_operator(format!("chat {chat} not found: {ADD_THE_BOT}")),
        Meaning::Advice(advice) => needs_operator(format!("chat {chat}: {said}: {advice}")),
    })
}

fn needs_operator(advice: String) -> Failure {
    Failure::NeedsOperator {
        advice,
        cause: ErrorCause::Other,
    }
}
