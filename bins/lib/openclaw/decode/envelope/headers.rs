//! The layers that describe a message: its sender, its chat, its time and its id.
//!
//! A header is a line with a label, and then fenced JSON or a paragraph. Channels and plugins choose
//! their own labels, so it is known by how the line ends: until 2026.7 it calls the block
//! "untrusted", and since 2026.8 it has [`CONTEXT_MARK`]. One transcript can have both.

use serde_json::Value;

use super::split_line;

const CONTEXT_MARK: &str = "⟦openclaw:ctx⟧";
const CONVERSATION_LABEL: &str = "Conversation info";
const SENDER_LABEL: &str = "Sender";
const JSON_FENCE: &str = "```json\n";

/// What OpenClaw calls the sender of a turn that it starts itself.
const OWN_SENDERS: [&str; 3] = ["heartbeat", "cron-event", "exec-event"];

/// How a channel's name opens a timestamp, in every release.
const CHANNELS: &[&str] = &[
    "BlueBubbles",
    "Discord",
    "Feishu",
    "Google Chat",
    "iMessage",
    "IRC",
    "LINE",
    "Matrix",
    "Mattermost",
    "Nextcloud Talk",
    "QQBot",
    "Signal",
    "Slack",
    "Teams",
    "Telegram",
    "Tlon",
    "Twitch",
    "WebChat",
    "WhatsApp",
    "Zalo",
];

const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

pub(super) struct Header<'a> {
    label: &'a str,
    /// Empty if the header has a paragraph.
    json: &'a str,
    /// What follows the header.
    pub rest: &'a str,
}

pub(super) struct Person {
    pub name: Option<String>,
}

/// The header that `text` opens with.
pub(super) fn take(text: &str) -> Option<Header<'_>> {
    let (label, block) = text.split_once('\n')?;
    if !is_label(label) {
        return None;
    }
    let (json, rest) = match block.strip_prefix(JSON_FENCE) {
        Some(fenced) => fenced.split_once("\n```")?,
        None => {
            let (_paragraph, rest) = block.split_once("\n\n")?;
            ("", rest)
        }
    };
    Some(Header { label, json, rest })
}

fn is_label(line: &str) -> bool {
    let line = line.trim_end();
    let is_called_untrusted = line.ends_with("):")
        && (line.contains("(untrusted metadata") || line.contains("(untrusted, "));
    is_called_untrusted || line.ends_with(CONTEXT_MARK)
}

/// Whether `text` opens with a label and a fence.
pub(super) fn opens_with_json(text: &str) -> bool {
    let (label, block) = split_line(text);
    block.starts_with(JSON_FENCE) && is_label(label)
}

/// Whether any paragraph of `text` is a header with JSON.
pub(super) fn are_in(text: &str) -> bool {
    let mut paragraphs = text.split("\n\n");
    paragraphs.any(|paragraph| opens_with_json(paragraph.trim_start()))
}

impl Header<'_> {
    pub(super) fn is_about_conversation(&self) -> bool {
        self.label.starts_with(CONVERSATION_LABEL)
    }

    /// Who sent the message. A heartbeat's header has the chat, but no sender and no message id.
    pub(super) fn person(&self) -> Option<Person> {
        if !self.is_about_conversation() && !self.label.starts_with(SENDER_LABEL) {
            return None;
        }
        let fields: Value = serde_json::from_str(self.json).ok()?;
        let name = ["/name", "/sender/name", "/sender"]
            .iter()
            .find_map(|path| fields.pointer(path)?.as_str());
        if name.is_some_and(|name| OWN_SENDERS.contains(&name)) {
            return None;
        }
        let has_id = ["message_id", "sender_id", "sender", "label"]
            .iter()
            .any(|field| fields.get(field).is_some());
        if name.is_none() && !has_id {
            return None;
        }
        Some(Person {
            name: name.map(str::to_owned),
        })
    }
}

/// What follows the line such as `[message_id: om_1a2b]` that Feishu puts before each message.
pub(super) fn after_feishu_id(text: &str) -> Option<&str> {
    let (id_line, message) = text.strip_prefix("[message_id: ")?.split_once('\n')?;
    let id = id_line.strip_suffix(']')?;
    let has_known_prefix = id.starts_with("om_") || id.starts_with("drive-comment:");
    if !has_known_prefix || id.contains(char::is_whitespace) {
        return None;
    }
    Some(message)
}

/// What follows `[Wed 2026-07-01 12:30 UTC]` or `[Telegram Alice id:1001 2026-07-01 12:30]`.
pub(super) fn after_timestamp(text: &str) -> Option<&str> {
    let from_label = text.strip_prefix('[')?;
    let (label, closed) = from_label.split_at(from_label.find([']', '\n'])?);
    let rest = closed.strip_prefix(']')?;
    let before_date = label[..find_date_and_time(label)?].trim_end();
    let has_weekday = WEEKDAYS.iter().any(|day| before_date.ends_with(day));
    let has_channel = CHANNELS.iter().any(|name| before_date.starts_with(name));
    if has_weekday || has_channel {
        Some(rest)
    } else {
        None
    }
}

/// Where the first `2026-07-01 12:30` or `2026-07-01T12:30` starts.
pub(super) fn find_date_and_time(label: &str) -> Option<usize> {
    const PATTERN: &[u8] = b"0000-00-00 00:00";
    let fits = |(&byte, &wanted): (&u8, &u8)| match wanted {
        b'0' => byte.is_ascii_digit(),
        b' ' => matches!(byte, b' ' | b'T'),
        _ => byte == wanted,
    };
    let mut windows = label.as_bytes().windows(PATTERN.len());
    windows.position(|window| window.iter().zip(PATTERN).all(fits))
}
