//! What OpenClaw's tools are called with.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// The argument that tells most about a call, whole.
pub fn telling(name: &str, args: &RawValue) -> String {
    let Ok(fields) = serde_json::from_str::<BTreeMap<&str, &RawValue>>(args.get()) else { return plain(args) };
    let field = |path: &&str| match path.split_once('/') {
        None => fields.get(path).map(|value| plain(value)),
        Some((name, inner)) => {
            let value: serde_json::Value = serde_json::from_str(fields.get(name)?.get()).ok()?;
            value.pointer(&format!("/{inner}"))?.as_str().map(str::to_owned)
        }
    };
    let first = |paths: &[&str]| paths.iter().filter_map(field).find(|value| !value.is_empty());
    let both = |a: Option<String>, between: &str, b: Option<String>| match (a, b) {
        (Some(a), Some(b)) => Some(a + between + &b),
        (a, b) => a.or(b),
    };
    let particular = match name {
        "exec" | "bash" => first(&["command", "code"]),
        "sessions_spawn" => both(first(&["label", "taskName"]), ": ", first(&["task"])),
        "sessions_send" => both(first(&["sessionKey", "label"]), ": ", first(&["message"])),
        _ if fields.contains_key("action") => {
            let target = first(&["to", "target", "targetUrl", "url", "sessionId", "job/name", "node", "name", "path"]);
            both(both(first(&["action"]), " ", target), ": ", first(&["message"]))
        }
        _ => None,
    };
    let usual = [
        "command",
        "query",
        "path",
        "file_path",
        "url",
        "sessionKey",
        "prompt",
        "text",
        "questions/0/question",
        "id",
        "to",
        "name",
        "pattern",
        "label",
        "message",
    ];
    let all = || fields.iter().map(|(name, value)| format!("{name}={}", plain(value))).collect::<Vec<_>>().join(" ");
    particular.or_else(|| first(&usual)).unwrap_or_else(all)
}

fn plain(value: &RawValue) -> String {
    serde_json::from_str::<Option<String>>(value.get())
        .map_or_else(|_| value.get().to_owned(), Option::unwrap_or_default)
}

/// Whether a tool's purpose is to wait, so that calling it again and again is no loop.
pub fn waits(name: &str) -> bool {
    matches!(name, "process" | "wait" | "agents_wait" | "sessions_yield" | "ask_user")
}

/// Whether the turn is over once this tool has answered.
pub fn ends_turn(name: &str) -> bool {
    matches!(name, "sessions_yield" | "heartbeat_respond")
}
