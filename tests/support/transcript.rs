//! A session's entries in the stand-in gateway, and the forms in which a gateway gives them out.

use oc::sys::time::Time;
use serde_json::{Value, json};

use super::with;

#[derive(Default)]
pub(super) struct Transcript {
    pub entries: Vec<Value>,
}

/// An entry as a gateway gives it. `None` for one that it never shows.
fn as_message(entry: &Value) -> Option<Value> {
    let time: Option<Time> = serde_json::from_value(entry["timestamp"].clone()).unwrap();
    let time = time.map(|time| time.0);
    let facts = json!({ "id": entry["id"], "recordTimestampMs": time });
    match entry["type"].as_str()? {
        "message" => Some(with(
            entry["message"].clone(),
            json!({ "__openclaw": facts }),
        )),
        kind @ ("compaction" | "reset") => {
            let facts = json!({
                "id": entry["id"],
                "kind": kind,
                "tokensBefore": entry["tokensBefore"],
                "tokensAfter": entry["tokensAfter"],
            });
            Some(json!({ "role": "system", "timestamp": time, "__openclaw": facts }))
        }
        _ => None,
    }
}

/// The message that an event has for an entry. A tool's result has no event.
pub(super) fn as_announced(entry: &Value) -> Option<Value> {
    let role = entry["message"]["role"].as_str()?;
    as_message(entry).filter(|_| role != "toolResult")
}

fn numbered(entries: &[Value]) -> Vec<Value> {
    let messages = entries.iter().filter_map(as_message).zip(1..);
    messages
        .map(|(message, seq)| with(message, json!({ "__openclaw": { "seq": seq } })))
        .collect()
}

fn is_reset(entry: &Value) -> bool {
    entry["type"] == "reset"
}

/// What 2026.7 gives in the place of a message of over 256 KiB.
pub(super) fn cut_if_long(message: Value) -> Value {
    if message.to_string().len() <= 256 << 10 {
        return message;
    }
    let facts = with(message["__openclaw"].clone(), json!({ "truncated": true }));
    let content = json!([{ "type": "text", "text": "[chat.history omitted: message too large]" }]);
    json!({ "role": message["role"], "content": content, "__openclaw": facts })
}

impl Transcript {
    /// The last messages since the last reset.
    pub fn last(&self, limit: usize) -> Vec<Value> {
        let start = self.entries.iter().rposition(is_reset).unwrap_or(0);
        let mut messages = numbered(&self.entries[start..]);
        messages.split_off(messages.len().saturating_sub(limit))
    }

    /// The messages around an entry, up to the next reset.
    pub fn around(&self, id: &Value) -> Vec<Value> {
        let Some(index) = self.entries.iter().position(|entry| entry["id"] == *id) else {
            return Vec::new();
        };
        let later = &self.entries[index + 1..];
        let later_count = later
            .iter()
            .position(is_reset)
            .map_or(later.len(), |at| at + 1);
        numbered(&self.entries[..=index + later_count])
    }
}
