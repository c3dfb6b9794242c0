//! Masking every text in a record, before the record leaves the machine.

use oc::text;
use oc::text::mask::Masker;
use serde_json::{Map, Value};

/// The fields that hold no text. Replies and commands find things by them, so they must not change.
const RECORDS_OWN: [&str; 8] = [
    "type", "kind", "level", "state", "id", "ts", "host", "answers",
];
const SESSIONS_OWN: [&str; 4] = ["id", "key", "kind", "parent"];
/// A longer value is judged by itself, and not also by the name before it.
const LONGEST_NAMED_VALUE: usize = 4096;

pub fn mask(masker: &Masker, record: &mut Value) {
    let Some(fields) = record.as_object_mut() else {
        return;
    };
    // Whoever is asked to allow something has to be told that it differs from what is shown.
    let is_approval = fields.get("type").is_some_and(|it| it == "approval");
    let text = fields.get("text").and_then(Value::as_str);
    if is_approval && masker.finds_secret_in(text.unwrap_or_default()) {
        fields.insert("masked".into(), true.into());
    }
    for (name, value) in fields {
        match (name.as_str(), value) {
            (name, _) if RECORDS_OWN.contains(&name) => {}
            ("session", session) => mask_session(masker, session),
            ("actions", Value::Array(buttons)) => mask_buttons(masker, buttons),
            (_, value) => mask_any(masker, value),
        }
    }
}

fn mask_session(masker: &Masker, session: &mut Value) {
    for (name, value) in session.as_object_mut().into_iter().flatten() {
        if !SESSIONS_OWN.contains(&name.as_str()) {
            mask_any(masker, value);
        }
    }
}

/// A masked command would do something else, so a button whose text holds a secret is left out.
fn mask_buttons(masker: &Masker, buttons: &mut Vec<Value>) {
    buttons.retain(|button| {
        let text = button["command"]["text"].as_str();
        !masker.finds_secret_in(text.unwrap_or_default())
    });
    for button in buttons {
        if let Some(label) = button.get_mut("label") {
            mask_any(masker, label);
        }
        if let Some(session) = button.pointer_mut("/command/session") {
            mask_session(masker, session);
        }
    }
}

fn mask_any(masker: &Masker, value: &mut Value) {
    match value {
        Value::String(text) => mask_text(masker, text),
        Value::Array(items) => mask_list(masker, items),
        Value::Object(fields) => mask_object(masker, fields),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// A text without a secret stays as it is, so that oc-fmt can still tell of invisible characters.
fn mask_text(masker: &Masker, text: &mut String) {
    let masked = masker.all(text);
    if masked != *text && masked != text::clean(text) {
        *text = masked;
    }
}

/// In a tool's arguments, often only the name shows that a value is a secret.
fn mask_object(masker: &Masker, fields: &mut Map<String, Value>) {
    for (mut name, mut value) in std::mem::take(fields) {
        mask_text(masker, &mut name);
        mask_any(masker, &mut value);
        if let Value::String(text) = &mut value {
            mask_between(masker, &format!("\"{name}\": \""), text, "\"");
        }
        fields.insert(name, value);
    }
}

/// A list may be the words of a command, with a secret after its flag.
fn mask_list(masker: &Masker, items: &mut [Value]) {
    let mut flag = None;
    for item in items {
        mask_any(masker, item);
        let Value::String(word) = item else {
            continue;
        };
        if let Some(flag) = flag.take() {
            mask_between(masker, &format!("command {flag} "), word, "");
        }
        if word.starts_with('-') {
            flag = Some(word.clone());
        }
    }
}

/// Masks a text as it would be masked with these words around it.
fn mask_between(masker: &Masker, before: &str, text: &mut String, after: &str) {
    if text.len() > LONGEST_NAMED_VALUE {
        return;
    }
    let phrase = format!("{before}{text}{after}");
    if !masker.finds_secret_in(&phrase) {
        return;
    }
    let masked = masker.all(&phrase);
    let rest = masked.strip_prefix(before).unwrap_or(&masked);
    *text = rest.strip_suffix(after).unwrap_or(rest).to_owned();
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SECRET: &str = "hunter2-Xk39fmQ7";

    fn masked(mut record: Value) -> Value {
        mask(&Masker::new(&[], &[]).unwrap(), &mut record);
        record
    }

    #[test]
    fn a_secret_is_found_wherever_a_record_has_it() {
        let line = format!("DB_PASSWORD={SECRET}");
        let args =
            json!({"env": {"password": SECRET}, "argv": ["db", "--password", SECRET], &line: 1});
        let event = masked(json!({
            "type": "event", "text": line, "tool": {"name": "exec", "args": args}, "raw": {"a": [line]},
            "session": {"key": "agent:main:main", "label": line},
            "actions": [{"label": "Go", "command": {"action": "send", "text": line}}],
        }));
        assert!(!event.to_string().contains(SECRET), "{event}");
        assert_eq!(event["tool"]["args"]["argv"][1], "--password");
        assert_eq!(event["actions"], json!([]));
    }

    #[test]
    fn a_record_without_a_secret_stays_as_it_is() {
        let args = json!({"path": "/etc/hosts", "argv": ["ls", "-l", "src"], "n": 1.5});
        let event = json!({"type": "event", "text": "a\u{202e}b\r\n", "tool": {"id": "call_8Xk39fmQ7a", "args": args}});
        assert_eq!(masked(event.clone()), event);
    }

    #[test]
    fn an_approval_says_that_it_was_masked() {
        let asking = |text: &str| masked(json!({"type": "approval", "text": text}));
        assert_eq!(
            asking(&format!("DB_PASSWORD={SECRET} make"))["masked"],
            true
        );
        assert!(asking("make")["masked"].is_null());
    }
}
