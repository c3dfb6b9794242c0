//! What is sent in place of a record that is too large even for parts.

use oc::wire::Notice;
use serde_json::{Map, Value};

use super::intake::Outgoing;
use crate::subjects::Content;

/// JSON may write a byte of text as six, and the other fields need room too.
const SHARE_FOR_TEXT: usize = 8;
const NOTE: &str = "\n… (cut, since it was too large for the broker)";

/// The record with only the start of its text, or if that is still too much, a notice.
pub fn shorten(record: &Outgoing, largest: usize) -> Outgoing {
    let mut content = record.content;
    let mut payload = with_less_text(&record.payload, largest / SHARE_FOR_TEXT);
    if payload.as_ref().is_none_or(|it| it.len() > largest) {
        let text = format!(
            "One {} was left out, since it is too large for the broker.",
            content.name()
        );
        let notice = Notice {
            failed: true,
            ..Notice::new("Too large", text)
        };
        content = Content::Notice;
        payload = serde_json::to_vec(&notice).ok();
    }
    Outgoing {
        host: record.host.clone(),
        id: record.id,
        content,
        payload: payload.unwrap_or_default(),
    }
}

fn with_less_text(payload: &[u8], most_bytes: usize) -> Option<Vec<u8>> {
    let mut fields: Map<String, Value> = serde_json::from_slice(payload).ok()?;
    // Nobody is to allow what they cannot see whole, so the buttons go too.
    for name in ["raw", "file", "actions"] {
        fields.shift_remove(name);
    }
    if let Some(Value::Object(tool)) = fields.get_mut("tool") {
        tool.shift_remove("args");
    }
    if let Some(Value::String(text)) = fields.get_mut("text") {
        text.truncate(text.floor_char_boundary(most_bytes));
        text.push_str(NOTE);
    }
    serde_json::to_vec(&fields).ok()
}
