//! One message as a gateway gives it, put back into the line that its store has.
//!
//! The gateway takes the message out of its entry, and moves the entry's id and time into
//! `__openclaw`. A compaction or a reset becomes a `system` message that has lost its summary.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::sys::json;
use crate::sys::time::Time;

#[derive(Clone)]
pub struct Message {
    /// The id of its entry in the store.
    pub id: Option<String>,
    pub time: Option<Time>,
    pub is_reset: bool,
    /// The gateway found it too long, and has sent a placeholder.
    pub is_cut: bool,
    /// It counts from 1 at the session's start or last reset.
    pub(super) number: Option<u64>,
    /// The entry, as JSON on one line.
    pub line: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    #[serde(deserialize_with = "json::lenient")]
    timestamp: Option<Time>,
    #[serde(deserialize_with = "json::lenient", rename = "__openclaw")]
    facts: Option<EntryFacts>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EntryFacts {
    #[serde(deserialize_with = "json::mended")]
    id: Option<String>,
    #[serde(deserialize_with = "json::mended")]
    kind: Option<String>,
    #[serde(deserialize_with = "json::lenient")]
    record_timestamp_ms: Option<Time>,
    #[serde(deserialize_with = "json::lenient")]
    seq: Option<u64>,
    #[serde(deserialize_with = "json::lenient")]
    truncated: Option<bool>,
    #[serde(deserialize_with = "json::lenient")]
    tokens_before: Option<u64>,
    #[serde(deserialize_with = "json::lenient")]
    tokens_after: Option<u64>,
}

impl Message {
    /// `None` unless it is an object.
    pub(super) fn parse(raw: &RawValue) -> Option<Message> {
        let text = json::mend(raw.get().as_bytes()).replace(['\n', '\r'], "");
        if !text.starts_with('{') {
            return None;
        }
        let outline: Outline = json::parse(&text).unwrap_or_default();
        let facts = outline.facts.unwrap_or_default();
        let time = facts.record_timestamp_ms.or(outline.timestamp);
        let kind = facts.kind.as_deref();
        let line = match kind {
            Some("compaction") => json!({
                "type": "compaction",
                "id": facts.id,
                "timestamp": time,
                "tokensBefore": facts.tokens_before,
                "tokensAfter": facts.tokens_after,
            })
            .to_string(),
            Some("reset") => {
                json!({ "type": "reset", "id": facts.id, "timestamp": time, "reason": "reset" })
                    .to_string()
            }
            // The message's own text is kept, so that its numbers and keys stay as they are stored.
            _ => format!(
                r#"{{"type":"message","id":{},"timestamp":{},"message":{text}}}"#,
                json!(facts.id),
                json!(time)
            ),
        };
        Some(Message {
            is_reset: kind == Some("reset"),
            is_cut: facts.truncated == Some(true),
            id: facts.id,
            time,
            number: facts.seq,
            line,
        })
    }

    /// Adds the parts of another row of the same entry. The display form can make two rows of one.
    pub(super) fn absorb(&mut self, other: &Message) -> Option<()> {
        let mut entry: Value = serde_json::from_str(&self.line).ok()?;
        let mut other: Value = serde_json::from_str(&other.line).ok()?;
        let mut parts = entry.pointer_mut("/message/content")?.take();
        let later_parts = other.pointer_mut("/message/content")?;
        parts.as_array_mut()?.append(later_parts.as_array_mut()?);
        // The later row has the entry's usage and its reason to stop.
        *later_parts = parts;
        self.line = other.to_string();
        Some(())
    }
}

/// The line that opens a transcript. A fork's says that what is older came from its parent.
pub fn header_line(session_id: &str, began: Option<Time>, is_fork: bool) -> String {
    let mut header = json!({ "type": "session", "id": session_id, "timestamp": began });
    if is_fork {
        header["parentSession"] = "unknown".into();
    }
    header.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(message: Value) -> Message {
        Message::parse(&serde_json::value::to_raw_value(&message).unwrap()).unwrap()
    }

    #[test]
    fn two_rows_of_one_entry_become_one_message() {
        let row =
            |part: &str| json!({ "content": [{ "type": part }], "__openclaw": { "id": "a" } });
        let mut message = parse(row("text"));
        message.absorb(&parse(row("toolCall"))).unwrap();
        let entry: Value = serde_json::from_str(&message.line).unwrap();
        assert_eq!(entry["id"], "a");
        assert_eq!(
            entry["message"]["content"],
            json!([{ "type": "text" }, { "type": "toolCall" }])
        );
    }

    #[test]
    fn a_field_of_another_type_costs_only_that_field() {
        let message =
            parse(json!({ "timestamp": 5000, "__openclaw": { "id": "a", "seq": "one" } }));
        assert_eq!(message.id.as_deref(), Some("a"));
        assert_eq!(message.number, None);
    }
}
