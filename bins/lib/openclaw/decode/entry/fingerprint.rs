//! Recognising a message that OpenClaw has stored a second time.
//!
//! When OpenClaw retries a turn or repairs a transcript, it appends old messages again under new
//! ids. Fingerprints are kept in the ledger, so what is hashed, and in what order, must not change.

use super::{Content, Entry, Message, Part};
use crate::openclaw::{hash, hash_on};
use crate::sys::json::Loose;
use crate::sys::time::Time;

impl Entry<'_> {
    /// The message's time, and a hash of what stays the same in a copy of it.
    pub(crate) fn fingerprint(&self) -> Option<(Time, u64)> {
        let message = self.message.as_ref()?;
        let time = message.timestamp?;
        let time_and_role = hash_on(hash(time.0.to_le_bytes()), &*message.role);
        // The copy of a tool's result may have been shortened, so only its call's id counts.
        let fingerprint = match answered_call_id(message) {
            "" => hash_content(hash_origin(time_and_role, message), &message.content),
            call_id => hash_on(time_and_role, call_id),
        };
        Some((time, fingerprint))
    }
}

/// The id of the tool call that a message answers. It is empty for any other message.
fn answered_call_id<'a>(message: &'a Message) -> &'a str {
    match &message.details {
        Some(nested_call) if message.role == "custom" => &nested_call.tool_call_id,
        _ => &message.tool_call_id,
    }
}

/// Hashes what tells apart two messages that have the same time and the same words.
fn hash_origin(before: u64, message: &Message) -> u64 {
    let sender_id = message.meta.as_ref().map_or("", |meta| &meta.sender_id);
    let origin = [
        message.delivery_id(),
        sender_id,
        &message.model,
        &message.command,
    ];
    origin.into_iter().fold(before, hash_on)
}

fn hash_content(before: u64, content: &Content) -> u64 {
    match content {
        // A string hashes like the text part that it stands for, which has an empty id.
        Loose::Text(text) => hash_on(hash_on(before, &**text), ""),
        Loose::Object(part) => hash_part(before, part),
        Loose::List(items) => items.iter().fold(before, |before, item| match item {
            // A repair may drop or change the thinking of the message that it copies.
            Loose::Object(part) if part.r#type.contains("thinking") => before,
            Loose::Object(part) => hash_part(before, part),
            Loose::Text(text) => hash_on(before, &**text),
            Loose::List(_) | Loose::Nothing => before,
        }),
        Loose::Nothing => before,
    }
}

fn hash_part(before: u64, part: &Part) -> u64 {
    hash_on(hash_on(before, &*part.text), &*part.id)
}
