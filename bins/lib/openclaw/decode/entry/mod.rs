//! One line of a transcript, parsed.
//!
//! An [`Entry`] is a line as OpenClaw stores it, in a JSONL file or in SQLite. Most entries hold a
//! [`Message`], whose [`Content`] is a list of [`Part`]s. Other tools export "flat" lines, which
//! have the message's fields in the entry itself.
//!
//! OpenClaw promises no format, so every field is optional, and a field of a surprising type costs
//! that field and no more. A missing string is empty. Strings borrow from the line where they can.
//! The large structs are boxed, since serde copies a value at each level that it passes through.

mod content;
mod fingerprint;
mod media;
mod message;

use std::borrow::Cow;

use serde::Deserialize;

use crate::sys::json;
use crate::sys::time::Time;

pub use content::{Content, Part};
pub use media::Media;
pub use message::{ContextUsage, Cost, Details, Message, Meta, Provenance, Tokens, Transport};

/// The longest entry that is read, in bytes.
pub const LINE_LIMIT: usize = 64 << 20;

#[serde_with::apply(Cow => #[serde(borrow, deserialize_with = "json::string")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry<'a> {
    /// `message`, `compaction`, `reset` and so on. It says which of the other fields are set.
    pub r#type: Cow<'a, str>,
    pub id: Cow<'a, str>,
    /// The entry before this one on its branch. A transcript is a tree.
    pub parent_id: Cow<'a, str>,
    #[serde(deserialize_with = "json::lenient")]
    pub timestamp: Option<Time>,
    #[serde(borrow, deserialize_with = "json::object")]
    pub message: Option<Box<Message<'a>>>,

    /// In a header: the transcript that this one was made from.
    pub parent_session: Cow<'a, str>,

    // A `leaf` entry makes the branch that ends at `target_id` the active one.
    pub target_id: Cow<'a, str>,
    pub append_mode: Cow<'a, str>,

    // A `compaction` or a `branch_summary`.
    pub summary: Cow<'a, str>,
    #[serde(deserialize_with = "json::lenient")]
    pub tokens_before: Option<u64>,
    #[serde(deserialize_with = "json::lenient")]
    pub tokens_after: Option<u64>,

    /// Why a `reset` happened.
    pub reason: Cow<'a, str>,

    // A `model_change`.
    pub provider: Cow<'a, str>,
    pub model_id: Cow<'a, str>,

    // A `custom_message`. A flat line has `content` too.
    pub custom_type: Cow<'a, str>,
    #[serde(deserialize_with = "json::lenient")]
    pub display: Option<bool>,
    #[serde(borrow)]
    pub content: Content<'a>,

    // A flat line.
    pub role: Cow<'a, str>,
    /// The tool whose result this is.
    pub name: Cow<'a, str>,
    pub model: Cow<'a, str>,
    #[serde(rename = "session_id")]
    pub flat_session: Cow<'a, str>,
    #[serde(rename = "tool_call_id")]
    pub flat_call_id: Cow<'a, str>,
    #[serde(borrow, rename = "tool_calls")]
    pub flat_calls: Content<'a>,
}

impl<'a> Entry<'a> {
    /// Parses a line that has been through [`json::mend`]. The error is the reason, for a person.
    pub fn parse(line: &'a str) -> Result<Entry<'a>, String> {
        if !line.starts_with('{') {
            return Err("expected a JSON object".into());
        }
        let entry: Entry = json::parse(line).map_err(|error| json::reason(&error))?;
        if entry.has_overlong_name() {
            let limit = json::NAME_LIMIT >> 10;
            return Err(format!("it has an id or a model name of over {limit} KiB"));
        }
        Ok(entry)
    }

    /// Every event of an entry repeats these names, so a long one would multiply the output.
    fn has_overlong_name(&self) -> bool {
        let model = match &self.message {
            Some(message) => &message.model,
            None => &self.model,
        };
        let names = [&self.id, &self.flat_session, &self.model_id, model];
        names.iter().any(|name| name.len() > json::NAME_LIMIT)
    }

    /// Whether this is the entry that opens a transcript.
    pub fn is_header(&self) -> bool {
        self.r#type == "session"
    }

    /// Whether this records that Codex has compacted its thread.
    ///
    /// Codex keeps the context itself, so there is no `compaction` entry, no summary and no size.
    pub fn is_codex_compaction(&self) -> bool {
        let custom_type = match &self.message {
            Some(message) => &message.custom_type,
            None => &self.custom_type,
        };
        custom_type == "openclaw.context-compaction"
    }

    /// The entry's own time, or else its message's.
    pub fn time(&self) -> Option<Time> {
        self.timestamp.or_else(|| self.message.as_ref()?.timestamp)
    }

    /// The message that the entry holds, or that it is if the line is flat.
    pub(super) fn into_message(self) -> Option<Box<Message<'a>>> {
        if self.message.is_some() || self.role.is_empty() {
            return self.message;
        }
        let calls = self.flat_calls.into_parts().into_iter().map(|call| Part {
            r#type: "toolCall".into(),
            ..call
        });
        let parts = self.content.into_parts().into_iter().chain(calls);
        Some(Box::new(Message {
            role: self.role,
            content: Content::List(parts.map(json::Loose::Object).collect()),
            model: self.model,
            tool_name: self.name,
            tool_call_id: self.flat_call_id,
            ..Message::default()
        }))
    }
}
