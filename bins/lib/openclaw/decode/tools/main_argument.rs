//! Choosing, from a tool call's arguments, the one that tells a person most.
//!
//! Arguments can be as large as a file that the agent writes, so only the fields that are asked
//! for are parsed.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// How many of an object's fields are looked at.
const FIELD_LIMIT: usize = 1000;

/// What a tool that takes an `action` acts on, best first. A `/` leads into an object or a list.
const TARGETS: &[&str] = &[
    "to",
    "target",
    "targetUrl",
    "url",
    "sessionId",
    "job/name",
    "node",
    "name",
    "path",
];

/// The arguments that say most about a call to any other tool, best first.
const USUAL_ARGUMENTS: &[&str] = &[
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

/// The argument that tells most about a call to the tool `name`, uncut. If none stands out, all.
pub fn main_argument(name: &str, args: &RawValue) -> String {
    let is_object = args.get().starts_with('{');
    if is_object && let Some(fields) = Fields::of(args) {
        return particular_argument(name, &fields)
            .or_else(|| fields.first_of(USUAL_ARGUMENTS))
            .unwrap_or_else(|| fields.list_all());
    }
    as_text(args)
}

/// The summary for the tools that have one of their own.
fn particular_argument(name: &str, fields: &Fields) -> Option<String> {
    match name {
        "exec" | "bash" => fields.first_of(&["command", "code"]),
        "sessions_spawn" => {
            let label = fields.first_of(&["label", "taskName"]);
            join(label, ": ", fields.first_of(&["task"]))
        }
        "sessions_send" => {
            let session = fields.first_of(&["sessionKey", "label"]);
            join(session, ": ", fields.first_of(&["message"]))
        }
        _ if fields.0.contains_key("action") => {
            let action = join(fields.first_of(&["action"]), " ", fields.first_of(TARGETS));
            join(action, ": ", fields.first_of(&["message"]))
        }
        _ => None,
    }
}

/// Both texts with a separator between, or whichever there is.
fn join(left: Option<String>, separator: &str, right: Option<String>) -> Option<String> {
    match (left, right) {
        (Some(left), Some(right)) => Some(left + separator + &right),
        (left, right) => left.or(right),
    }
}

/// A string without its quotes, null as nothing, and any other value as its JSON.
fn as_text(value: &RawValue) -> String {
    match serde_json::from_str::<Option<String>>(value.get()) {
        Ok(text) => text.unwrap_or_default(),
        Err(_) => value.get().to_owned(),
    }
}

/// The first fields of an object, still unparsed. A list has one field, `0`: its first item.
struct Fields<'a>(BTreeMap<&'a str, &'a RawValue>);

impl<'a> Fields<'a> {
    fn of(value: &'a RawValue) -> Option<Fields<'a>> {
        let mut json = serde_json::Deserializer::from_str(value.get());
        json.deserialize_any(FieldsVisitor).ok()
    }

    /// The text at the first of these paths that has any.
    fn first_of(&self, paths: &[&str]) -> Option<String> {
        let mut texts = paths.iter().filter_map(|path| self.text_at(path));
        texts.find(|text| !text.is_empty())
    }

    /// The value of a field as text, or the string at a path such as `job/name`.
    fn text_at(&self, path: &str) -> Option<String> {
        let Some((name, inner_path)) = path.split_once('/') else {
            return Some(as_text(self.0.get(path)?));
        };
        let mut value = *self.0.get(name)?;
        for step in inner_path.split('/') {
            value = Fields::of(value)?.0.remove(step)?;
        }
        serde_json::from_str(value.get()).ok()
    }

    /// Every field, as `name=value`.
    fn list_all(&self) -> String {
        let pairs: Vec<String> = self
            .0
            .iter()
            .map(|(name, value)| format!("{name}={}", as_text(value)))
            .collect();
        pairs.join(" ")
    }
}

struct FieldsVisitor;

impl<'a> Visitor<'a> for FieldsVisitor {
    type Value = Fields<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Fields<'a>, A::Error> {
        let mut fields = BTreeMap::new();
        while let Some((name, value)) = object.next_entry()? {
            if fields.len() < FIELD_LIMIT {
                fields.insert(name, value);
            }
        }
        Ok(Fields(fields))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Fields<'a>, A::Error> {
        let mut fields = BTreeMap::new();
        if let Some(first) = list.next_element()? {
            fields.insert("0", first);
        }
        // Serde refuses a list that is not read to its end.
        while list.next_element::<IgnoredAny>()?.is_some() {}
        Ok(Fields(fields))
    }
}
