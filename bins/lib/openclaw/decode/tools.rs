//! What OpenClaw's tools are called with.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// How many of an object's fields are looked at for a call's summary.
const FIELD_LIMIT: usize = 1000;

/// Reads the first fields of an object, or the first item of a list as the field `0`.
struct FirstFields;

impl<'a> Visitor<'a> for FirstFields {
    type Value = BTreeMap<&'a str, &'a RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut fields = BTreeMap::new();
        while let Some((name, value)) = object.next_entry()? {
            if fields.len() < FIELD_LIMIT {
                fields.insert(name, value);
            }
        }
        Ok(fields)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let first = list.next_element()?;
        while list.next_element::<IgnoredAny>()?.is_some() {}
        Ok(first.map(|item| ("0", item)).into_iter().collect())
    }
}

fn fields_of(value: &RawValue) -> Option<BTreeMap<&str, &RawValue>> {
    serde_json::Deserializer::from_str(value.get())
        .deserialize_any(FirstFields)
        .ok()
}

/// The argument that tells most about a call, whole.
pub fn main_argument(name: &str, args: &RawValue) -> String {
    let fields = if args.get().starts_with('{') {
        fields_of(args)
    } else {
        None
    };
    let Some(fields) = fields else {
        return plain(args);
    };
    let field = |path: &&str| match path.split_once('/') {
        None => fields.get(path).map(|value| plain(value)),
        Some((name, inner)) => {
            let value = inner
                .split('/')
                .try_fold(*fields.get(name)?, |value, step| {
                    fields_of(value)?.remove(step)
                })?;
            serde_json::from_str(value.get()).ok()
        }
    };
    let first = |paths: &[&str]| {
        paths
            .iter()
            .filter_map(field)
            .find(|value| !value.is_empty())
    };
    let both = |a: Option<String>, between: &str, b: Option<String>| match (a, b) {
        (Some(a), Some(b)) => Some(a + between + &b),
        (a, b) => a.or(b),
    };
    let particular = match name {
        "exec" | "bash" => first(&["command", "code"]),
        "sessions_spawn" => both(first(&["label", "taskName"]), ": ", first(&["task"])),
        "sessions_send" => both(first(&["sessionKey", "label"]), ": ", first(&["message"])),
        _ if fields.contains_key("action") => {
            let target = first(&[
                "to",
                "target",
                "targetUrl",
                "url",
                "sessionId",
                "job/name",
                "node",
                "name",
                "path",
            ]);
            both(
                both(first(&["action"]), " ", target),
                ": ",
                first(&["message"]),
            )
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
    let all = || {
        fields
            .iter()
            .map(|(name, value)| format!("{name}={}", plain(value)))
            .collect::<Vec<_>>()
            .join(" ")
    };
    particular.or_else(|| first(&usual)).unwrap_or_else(all)
}

fn plain(value: &RawValue) -> String {
    serde_json::from_str::<Option<String>>(value.get())
        .map_or_else(|_| value.get().to_owned(), Option::unwrap_or_default)
}

/// Whether a tool's purpose is to wait, so that calling it again and again is no loop.
pub fn waits(name: &str) -> bool {
    matches!(
        name,
        "process" | "wait" | "agents_wait" | "sessions_yield" | "ask_user"
    )
}

/// Whether the turn is over once this tool has answered.
pub fn ends_turn(name: &str) -> bool {
    matches!(name, "sessions_yield" | "heartbeat_respond")
}
