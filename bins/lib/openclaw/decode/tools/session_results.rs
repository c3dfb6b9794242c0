//! The results of OpenClaw's tools for sessions, which are JSON meant for a model.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::text::plural;

#[derive(Deserialize)]
struct Fields {
    status: Option<String>,
    reply: Option<String>,
    sessions: Option<Vec<IgnoredAny>>,
    messages: Option<Vec<IgnoredAny>>,
    results: Option<Vec<IgnoredAny>>,
    message: Option<String>,
}

/// What such a result comes to, in a few words. `None` for any other tool or shape.
pub fn session_result(tool: &str, output: &str) -> Option<String> {
    if !tool.starts_with("sessions_") {
        return None;
    }
    let fields: Fields = serde_json::from_str(output).ok()?;
    let lists = [
        (fields.sessions, "session"),
        (fields.messages, "message"),
        (fields.results, "result"),
    ];
    for (list, noun) in lists {
        if let Some(list) = list {
            return Some(plural(list.len(), noun));
        }
    }
    fields.reply.or(fields.message).or(fields.status)
}
