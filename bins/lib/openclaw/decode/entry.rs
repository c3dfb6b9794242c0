//! One stored line, as both eras write it, or as other tools export it ("flat").
//!
//! OpenClaw promises no format, so a field of a surprising type costs that field and no more.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::openclaw::{hash, hash_on};
use crate::sys::json::{self, Loose};
use crate::sys::time::Time;
use crate::wire::Usage;

/// The longest entry that is read.
pub const LINE_LIMIT: usize = 64 << 20;

/// Declares a struct whose fields are all optional and tolerant, each in the way of its section.
macro_rules! stored {
    ($name:ident {
        strings: $($(#[$string_meta:meta])* $string:ident),*;
        small: $($(#[$small_meta:meta])* $small:ident: $small_type:ty),*;
        objects: $($(#[$object_meta:meta])* $object:ident: $object_type:ty),*;
        others: $($(#[$other_meta:meta])* $other:ident: $other_type:ty),*;
    }) => {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name<'a> {
            $(#[serde(borrow, deserialize_with = "json::string")] $(#[$string_meta])* pub $string: Cow<'a, str>,)*
            $(#[serde(deserialize_with = "json::lenient")] $(#[$small_meta])* pub $small: Option<$small_type>,)*
            $(#[serde(borrow, deserialize_with = "json::object")] $(#[$object_meta])* pub $object: Option<$object_type>,)*
            $(#[serde(borrow)] $(#[$other_meta])* pub $other: $other_type,)*
        }
    };
}

stored!(Entry {
    strings: r#type, id, parent_id, parent_session, append_mode, target_id, summary, reason, provider, model_id, custom_type,
        role, name, model, #[serde(rename = "session_id")] flat_session, #[serde(rename = "tool_call_id")] flat_call;
    small: timestamp: Time, tokens_before: u64, tokens_after: u64, display: bool;
    objects: message: Message<'a>;
    others: content: Content<'a>, #[serde(rename = "tool_calls")] flat_calls: Content<'a>;
});

stored!(Message {
    strings: role, api, provider, model, stop_reason, error_message, tool_call_id, tool_name, custom_type, idempotency_key,
        command, output, sender_name;
    small: timestamp: Time, display: bool, is_error: bool, exit_code: i64;
    objects: details: Box<Details<'a>>, provenance: Provenance<'a>, #[serde(rename = "__openclaw")] meta: Meta<'a>,
        usage: Tokens<'a>;
    others: content: Content<'a>, openclaw_display_content: Content<'a>, openclaw_delivery_mirror: Option<&'a RawValue>,
        openclaw_tts_supplement: Option<&'a RawValue>;
});

stored!(Part {
    strings: r#type, text, thinking, id, name, mime_type;
    small: ;
    objects: function: Box<Part<'a>>;
    others: arguments: Option<&'a RawValue>, input: Option<&'a RawValue>;
});

stored!(Details {
    strings: status, tool_name, tool_call_id, parent_tool_call_id;
    small: exit_code: i64, is_error: bool;
    objects: result: Message<'a>;
    others: input: Option<&'a RawValue>;
});

stored!(Provenance { strings: kind, source_tool; small: ; objects: ; others: ; });

stored!(Meta {
    strings: sender_id, sender_name, sender_username, message_id;
    small: ;
    objects: transport: Box<Meta<'a>>;
    others: ;
});

stored!(Tokens {
    strings: ;
    small: input: u64, output: u64, cache_read: u64, cache_write: u64;
    objects: cost: Figures<'a>, context_usage: Figures<'a>;
    others: ;
});

stored!(Figures { strings: state; small: total: f64, prompt_tokens: u64; objects: ; others: ; });

/// A string, or a list of strings and parts.
pub type Content<'a> = Loose<'a, Loose<'a, IgnoredAny, Part<'a>>, Part<'a>>;

impl<'a> Content<'a> {
    pub fn into_parts(self) -> Vec<Part<'a>> {
        let text = |text| Part {
            r#type: "text".into(),
            text,
            ..Part::default()
        };
        let part = |item| match item {
            Loose::Text(words) => Some(text(words)),
            Loose::Object(part) => Some(part),
            _ => None,
        };
        match self {
            Loose::Text(words) => vec![text(words)],
            Loose::List(items) => items.into_iter().filter_map(part).collect(),
            Loose::Object(part) => vec![part],
            Loose::Nothing => Vec::new(),
        }
    }

    /// All the words, with a note in the place of each picture or sound.
    pub fn into_text(self) -> String {
        let mut pieces = self
            .into_parts()
            .into_iter()
            .map(Part::into_text)
            .filter(|piece| !piece.is_empty());
        let mut text = pieces.next().unwrap_or_default();
        pieces.for_each(|piece| text.extend(["\n", &piece]));
        text
    }

    fn hash_on(&self, before: u64) -> u64 {
        let part = |before, part: &Part| hash_on(hash_on(before, &*part.text), &*part.id);
        match self {
            Loose::Text(text) => hash_on(hash_on(before, &**text), ""),
            Loose::Object(one) => part(before, one),
            Loose::List(items) => items.iter().fold(before, |before, item| match item {
                // A repair may drop or change the thinking of the message that it copies.
                Loose::Object(one) if !one.r#type.contains("thinking") => part(before, one),
                Loose::Text(text) => hash_on(before, &**text),
                _ => before,
            }),
            Loose::Nothing => before,
        }
    }
}

impl Part<'_> {
    pub fn into_text(self) -> String {
        match &*self.r#type {
            _ if !self.text.is_empty() => self.text.into_owned(),
            "" | "text" => String::new(),
            other => format!(
                "[{}]",
                if self.mime_type.is_empty() {
                    other
                } else {
                    &self.mime_type
                }
            ),
        }
    }
}

impl<'a> Entry<'a> {
    /// Parses a line that has been through [`json::mend`].
    pub fn parse(line: &'a str) -> Result<Entry<'a>, String> {
        if !line.starts_with('{') {
            return Err("expected a JSON object".into());
        }
        let entry: Entry = json::parse(line).map_err(|error| json::reason(&error))?;
        let model = entry
            .message
            .as_ref()
            .map_or(&entry.model, |message| &message.model);
        if [&entry.id, &entry.flat_session, &entry.model_id, model]
            .iter()
            .any(|name| name.len() > json::NAME_LIMIT)
        {
            return Err(format!(
                "it has an id or a model name of over {} KiB",
                json::NAME_LIMIT >> 10
            ));
        }
        Ok(entry)
    }

    pub fn is_header(&self) -> bool {
        self.r#type == "session"
    }

    pub fn time(&self) -> Option<Time> {
        self.timestamp
            .or(self.message.as_ref().and_then(|message| message.timestamp))
    }

    /// What stays the same when OpenClaw appends a message again under a new id.
    pub(crate) fn fingerprint(&self) -> Option<(Time, u64)> {
        let message = self.message.as_ref()?;
        let at = message.timestamp?;
        let who = hash_on(hash(at.0.to_le_bytes()), &*message.role);
        let nested = message
            .details
            .as_ref()
            .filter(|_| message.role == "custom")
            .map(|nested| &nested.tool_call_id);
        let print = match nested.unwrap_or(&message.tool_call_id) {
            // A copied tool result may have been shortened.
            call if !call.is_empty() => hash_on(who, &**call),
            _ => {
                let sender = message.meta.as_ref().map_or("", |meta| &meta.sender_id);
                let origin = [
                    message.delivery_id(),
                    sender,
                    &message.model,
                    &message.command,
                ];
                message
                    .content
                    .hash_on(origin.into_iter().fold(who, hash_on))
            }
        };
        Some((at, print))
    }
}

impl Message<'_> {
    /// The channel's or the client's name for this message, if it gave one.
    pub fn delivery_id(&self) -> &str {
        let transport = self.meta.as_ref().and_then(|meta| meta.transport.as_ref());
        transport
            .map(|transport| &*transport.message_id)
            .filter(|id| !id.is_empty())
            .unwrap_or(&self.idempotency_key)
    }

    /// OpenClaw wrote this itself: a record of a delivery, or a note.
    pub fn is_mirror(&self) -> bool {
        matches!(&*self.model, "delivery-mirror" | "gateway-injected")
            || self.openclaw_delivery_mirror.is_some()
    }

    /// What the model call used. A failed call has only zeros.
    pub fn usage(&self) -> Option<Usage> {
        let tokens = self
            .usage
            .as_ref()
            .filter(|_| self.role == "assistant" && !self.is_mirror())?;
        let usage = Usage {
            input: tokens.input.unwrap_or(0),
            output: tokens.output.unwrap_or(0),
            cache_read: tokens.cache_read.unwrap_or(0),
            cache_write: tokens.cache_write.unwrap_or(0),
            // A model with no price is stored as free.
            cost: tokens
                .cost
                .as_ref()
                .and_then(|cost| cost.total)
                .filter(|&total| total > 0.0),
        };
        (usage.total() > 0).then_some(usage)
    }
}
