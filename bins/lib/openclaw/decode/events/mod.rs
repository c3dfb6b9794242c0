//! What an entry means: the events that it holds.
//!
//! OpenClaw records some things twice, in different shapes. [`EventDecoder`] remembers just enough
//! of the entries before to recognise the second record. This file decodes the entries about the
//! session itself, and hands each message to `prompt`, `reply` or `tool_call`.

mod numbering;
mod prompt;
mod reply;
mod tool_call;
mod turn;

use std::mem::take;

use serde::{Deserialize, Serialize};

use super::entry::{Entry, Message};
use crate::openclaw::{hash, hash_on, some};
use crate::sys::json_text::JsonText;
use crate::wire::{Event, Kind};
pub use numbering::{EntryEvents, EventCount, EventNumber, NumberedEvent};
use reply::RecentTexts;
use tool_call::WrappedCalls;
use turn::Turn;

/// Two compactions can have the same short summary. From this many bytes, the second is a copy.
const UNIQUE_SUMMARY_LENGTH: usize = 200;

/// Turns the entries of one transcript into events.
///
/// It is part of the position that is stored in the ledger, so its JSON may only gain fields. A hash
/// is zero until there has been something to hash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EventDecoder {
    #[serde(rename = "said", skip_serializing_if = "RecentTexts::is_empty")]
    recent_texts: RecentTexts,
    #[serde(rename = "usage")]
    last_usage_hash: u64,
    #[serde(rename = "model")]
    last_model_hash: u64,
    #[serde(rename = "compaction")]
    last_compaction_hash: u64,
    #[serde(rename = "wrapped", skip_serializing_if = "WrappedCalls::is_empty")]
    wrapped_calls: WrappedCalls,
    #[serde(skip_serializing_if = "Turn::is_default")]
    turn: Turn,
}

impl EventDecoder {
    /// Puts the events of `entry` into `out`, which must be empty. They have no ids, times or sessions.
    pub fn events(&mut self, entry: Entry, out: &mut EntryEvents) {
        match &*entry.r#type {
            "compaction" | "branch_summary" => self.compaction(entry, out),
            "reset" => out.push(event(Kind::Reset, entry.reason)),
            "model_change" => self.model_change(&entry, out),
            _ if entry.is_codex_compaction() => out.push(event(Kind::Compaction, "")),
            "custom_message" if entry.display != Some(false) => {
                push_note(&entry.custom_type, entry.content.into_text(), out);
            }
            _ => {
                if let Some(mut message) = entry.into_message() {
                    self.message(&mut message, out);
                }
            }
        }
    }

    fn compaction(&mut self, entry: Entry, out: &mut EntryEvents) {
        let compaction_hash = hash_on(entry.tokens_before.unwrap_or(0), &*entry.summary);
        let repeats_the_last = compaction_hash == self.last_compaction_hash;
        self.last_compaction_hash = compaction_hash;
        if repeats_the_last && entry.summary.len() >= UNIQUE_SUMMARY_LENGTH {
            return;
        }
        out.push(Event {
            tokens_before: entry.tokens_before,
            tokens_after: entry.tokens_after,
            ..event(Kind::Compaction, entry.summary)
        });
    }

    fn model_change(&mut self, entry: &Entry, out: &mut EntryEvents) {
        let model_hash = hash(&*entry.model_id);
        if model_hash == self.last_model_hash {
            return;
        }
        // OpenClaw records the model that a session starts with as a change, which is no news.
        let is_first_model = self.last_model_hash == 0 && entry.parent_id.is_empty();
        self.last_model_hash = model_hash;
        let full_name = format!("{}/{}", entry.provider, entry.model_id);
        out.push(Event {
            model: some(&entry.model_id),
            silent: is_first_model,
            ..event(Kind::ModelChange, full_name.trim_matches('/'))
        });
    }

    fn message(&mut self, message: &mut Message, out: &mut EntryEvents) {
        let role = take(&mut message.role).to_ascii_lowercase();
        if role == "user" {
            self.turn.note_prompt();
        }
        match &*role {
            "assistant" => {
                // `Message::usage` knows the role only in this spelling.
                message.role = "assistant".into();
                reply::decode(self, message, out);
            }
            "toolresult" | "tool" => self.wrapped_calls.decode_result(message, out),
            "custom" if message.custom_type.starts_with("openclaw.nested-tool") => {
                let details = message.details.take().unwrap_or_default();
                self.wrapped_calls.decode_nested_call(*details, out);
            }
            _ if message.display == Some(false) => {}
            "user" => prompt::decode(message, out),
            "bashexecution" => tool_call::decode_shell_command(message, out),
            _ if message.custom_type.is_empty() => {
                push_note(&role, take(&mut message.content).into_text(), out);
            }
            _ => push_note(
                &message.custom_type,
                take(&mut message.content).into_text(),
                out,
            ),
        }
    }
}

fn event(kind: Kind, text: impl Into<String>) -> Event {
    Event {
        kind,
        text: Some(JsonText::from(text.into())),
        ..Event::default()
    }
}

/// An event for text that `source`, and no person, put before the model.
fn system_event(source: &str, text: String) -> Event {
    Event {
        source: Some(source.to_owned()),
        ..event(Kind::System, text)
    }
}

/// Appends a system event, unless it is blank or only the context that OpenClaw gives the model.
fn push_note(source: &str, text: String, out: &mut EntryEvents) {
    if !text.trim().is_empty() && source != "openclaw.runtime-context" {
        out.push(system_event(source, text));
    }
}

#[cfg(test)]
mod tests {
    use super::EventDecoder;

    #[test]
    fn the_stored_form_is_kept() {
        for stored in [
            r#"{"usage":0,"model":0,"compaction":0}"#,
            r#"{"said":[1,2],"usage":3,"model":4,"compaction":5,"wrapped":[[6,true],[7,false]]}"#,
        ] {
            let decoder: EventDecoder = serde_json::from_str(stored).unwrap();
            assert_eq!(serde_json::to_string(&decoder).unwrap(), stored);
        }
    }
}
