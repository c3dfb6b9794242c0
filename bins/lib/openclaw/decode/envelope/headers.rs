//! The lines of an envelope that describe a message: its sender, its chat, its time and its id.
//!
//! OpenClaw 2026.7 calls a header "untrusted", and 2026.9 ends it with [`CONTEXT_MARK`]. One
//! transcript can have both.

use std::iter::Peekable;
use std::str::Lines;

const CONTEXT_MARK: &str = "⟦openclaw:ctx⟧";

/// A prompt without its headers, and what is worth keeping of them.
pub(super) struct Stripped {
    pub body: String,
    pub sender: Option<String>,
    /// The system lines before the body, with a newline between them.
    pub notes: String,
}

pub(super) fn strip(text: &str) -> Stripped {
    let mut body = String::with_capacity(text.len());
    let mut sender = None;
    let mut notes = Vec::new();
    let mut body_has_begun = false;
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let trimmed = line.trim();
        if begins_trailing_context(trimmed) {
            break;
        }
        if is_header(trimmed) {
            let json = take_header_block(&mut lines);
            if let Some(json) = json
                && describes_sender(trimmed)
            {
                sender = sender_name(&json).or(sender);
            }
        } else if !body_has_begun && let Some(note) = system_note(trimmed) {
            notes.push(note);
        } else if !is_hint_for_model(trimmed) {
            if !trimmed.is_empty() {
                body_has_begun = true;
            }
            body.extend([line, "\n"]);
        }
    }
    Stripped {
        body,
        sender,
        notes: notes.join("\n"),
    }
}

/// Whether everything from this line on is context for the model.
fn begins_trailing_context(line: &str) -> bool {
    line.starts_with("Untrusted context (metadata")
        || line.strip_prefix("Context: ") == Some(CONTEXT_MARK)
}

fn is_header(line: &str) -> bool {
    let is_called_untrusted = line.ends_with("):")
        && (line.contains("(untrusted metadata") || line.contains("(untrusted, "));
    is_called_untrusted || line.ends_with(CONTEXT_MARK)
}

fn describes_sender(header: &str) -> bool {
    header.starts_with("Sender") || header.starts_with("Conversation info")
}

/// Takes what belongs to a header: fenced JSON, which is returned, or else a paragraph.
fn take_header_block(lines: &mut Peekable<Lines>) -> Option<String> {
    let is_blank = |line: &&str| line.trim().is_empty();
    let mut json = None;
    if lines.next_if(|line| line.trim() == "```json").is_some() {
        let fenced = lines.by_ref().take_while(|line| line.trim() != "```");
        json = Some(fenced.collect());
    } else {
        while lines.next_if(|line| !is_blank(line)).is_some() {}
    }
    while lines.next_if(is_blank).is_some() {}
    json
}

fn sender_name(json: &str) -> Option<String> {
    let header: serde_json::Value = serde_json::from_str(json).ok()?;
    ["/name", "/sender/name", "/sender"]
        .iter()
        .find_map(|path| header.pointer(path)?.as_str())
        .map(str::to_owned)
}

/// The `Exec done` of `System: [2026-07-01 12:30] Exec done`.
fn system_note(line: &str) -> Option<&str> {
    let from_time = line
        .strip_prefix("System: [")
        .or_else(|| line.strip_prefix("System (untrusted): ["))?;
    match from_time.split_once("] ") {
        Some((_time, note)) => Some(note),
        None => Some(from_time),
    }
}

/// Whether a line only tells the model how to answer.
fn is_hint_for_model(line: &str) -> bool {
    let is_message_id = line.starts_with("[message_id: ") && line.ends_with(']');
    let is_delivery_hint = line.starts_with("Delivery: ") && line.contains("`message` tool");
    is_message_id || is_delivery_hint
}

/// Drops the line such as `[message_id: om_1a2b]` that the Feishu channel puts before each message.
pub(super) fn without_feishu_id(text: &str) -> &str {
    if let Some(from_id) = text.strip_prefix("[message_id: ")
        && let Some((id, message)) = from_id.split_once("]\n")
        && is_feishu_id(id)
    {
        return message;
    }
    text
}

fn is_feishu_id(id: &str) -> bool {
    let has_known_prefix = id.starts_with("om_") || id.starts_with("drive-comment:");
    has_known_prefix && !id.contains(char::is_whitespace)
}

/// Drops a leading `[Wed 2026-07-01 12:30 UTC]` or `[Telegram Alice id:1001 2026-07-01 12:30]`.
pub(super) fn without_timestamp(text: &str) -> &str {
    if let Some(from_label) = text.strip_prefix('[')
        && let Some((label, rest)) = from_label.split_once(']')
        && label.starts_with(char::is_uppercase)
        && !label.contains('\n')
        && has_date_and_time(label)
    {
        return rest.trim_start();
    }
    text
}

fn has_date_and_time(label: &str) -> bool {
    const PATTERN: &[u8] = b" 0000-00-00 00:00";
    let fits = |(&byte, &wanted): (&u8, &u8)| match wanted {
        b'0' => byte.is_ascii_digit(),
        b' ' => matches!(byte, b' ' | b'T'),
        _ => byte == wanted,
    };
    let mut windows = label.as_bytes().windows(PATTERN.len());
    windows.any(|window| window.iter().zip(PATTERN).all(fits))
}
