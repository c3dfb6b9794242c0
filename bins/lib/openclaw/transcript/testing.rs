//! Entries for unit tests. Their times are in seconds from a moment in the past.

use serde_json::{Value, json};

use crate::sys::time::Time;

pub fn time(second: i64) -> Time {
    Time(1_700_000_000_000 + second * 1000)
}

pub fn header(second: i64) -> Value {
    json!({ "type": "session", "id": "s", "timestamp": time(second) })
}

/// A message from a person. The entry's id is the text.
pub fn user(text: &str, second: i64) -> Value {
    json!({
        "type": "message",
        "id": text,
        "timestamp": time(second),
        "message": { "role": "user", "content": text, "timestamp": time(second).0 },
    })
}

/// The same message, stored again at a later time under a new id.
pub fn copy(of: &Value, second: i64) -> Value {
    let mut copy = of.clone();
    copy["id"] = format!("copy-{second}").into();
    copy["timestamp"] = json!(time(second));
    copy
}
