//! What an entry means: the events that it holds.
//!
//! OpenClaw records some things twice in different shapes. [`EventDecoder`] remembers just enough of the
//! entries before to know the second record for what it is.

use std::mem::take;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::entry::{Details, Entry, Message, Part};
use super::{envelope, tools};
use crate::openclaw::{hash, hash_on, some};
use crate::sys::json::{self, Loose};
use crate::wire::{Event, Kind, Raw, Tool};

/// Each number is a hash of the last such thing. Part of a stored position.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EventDecoder {
    /// What the agent has said in this turn, in replies and through the `message` tool.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    said: Vec<u64>,
    usage: u64,
    model: u64,
    compaction: u64,
    /// The calls made through `tool_call`, and whether the real tool has answered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    wrapped: Vec<(u64, bool)>,
}

fn event(kind: Kind, text: impl Into<String>) -> Event {
    Event {
        kind,
        text: Some(text.into()),
        ..Event::default()
    }
}

fn injected(source: &str, text: String) -> Event {
    Event {
        source: Some(source.to_owned()),
        ..event(Kind::System, text)
    }
}

fn call(name: &str, id: &str, args: Option<&RawValue>) -> Event {
    // Exported calls hold their arguments as a string of JSON.
    let inner = args.and_then(|args| serde_json::from_str::<String>(args.get()).ok());
    let inner = inner.and_then(|json| {
        RawValue::from_string(json::mend(json.as_bytes()).replace(['\n', '\r'], " ")).ok()
    });
    let args = inner.or_else(|| args.map(RawValue::to_owned));
    let text = args
        .as_ref()
        .map(|args| tools::main_argument(name, args))
        .unwrap_or_default();
    let silent = name == "heartbeat_respond"
        && args
            .as_ref()
            .is_some_and(|args| args.get().replace(' ', "").contains(r#""notify":false"#));
    let tool = Tool {
        name: name.to_owned(),
        id: some(id),
        args: args.map(Raw),
        ..Tool::default()
    };
    Event {
        tool: Some(tool),
        silent,
        ..event(Kind::ToolCall, text)
    }
}

fn result(name: &str, id: &str, message: Message) -> Event {
    let details = message.details.unwrap_or_default();
    let exit = details.exit_code.or(message.exit_code);
    // 2026.7 sets isError on a command that exits 3; later versions give only the status.
    let failed = message.is_error == Some(true)
        || matches!(&*details.status, "error" | "failed")
        || exit.is_some_and(|code| code != 0);
    let tool = Tool {
        name: name.to_owned(),
        id: some(id),
        exit,
        running: details.status == "running",
        args: None,
    };
    let silent = name == "heartbeat_respond" && !failed;
    Event {
        tool: Some(tool),
        error: Some(failed),
        silent,
        ..event(Kind::ToolResult, message.content.into_text())
    }
}

impl EventDecoder {
    /// Appends the events of `entry`, without ids, times or sessions.
    pub fn events(&mut self, entry: Entry, out: &mut Vec<Event>) {
        match &*entry.r#type {
            "compaction" | "branch_summary" => {
                let print = hash_on(entry.tokens_before.unwrap_or(0), &*entry.summary);
                // Only a long summary is sure to differ from the last one when it is not a copy.
                if std::mem::replace(&mut self.compaction, print) != print
                    || entry.summary.len() < 200
                {
                    let (tokens_before, tokens_after) = (entry.tokens_before, entry.tokens_after);
                    out.push(Event {
                        tokens_before,
                        tokens_after,
                        ..event(Kind::Compaction, entry.summary)
                    });
                }
            }
            "reset" => out.push(event(Kind::Reset, entry.reason)),
            "model_change" => {
                let name = [&*entry.provider, &entry.model_id].join("/");
                let before = std::mem::replace(&mut self.model, hash(&*entry.model_id));
                if before != self.model {
                    let silent = before == 0 && entry.parent_id.is_empty();
                    out.push(Event {
                        model: some(&entry.model_id),
                        silent,
                        ..event(Kind::ModelChange, name.trim_matches('/'))
                    });
                }
            }
            "custom_message" if entry.display != Some(false) => {
                note(&entry.custom_type, entry.content.into_text(), out)
            }
            _ => match entry.message {
                Some(message) => self.message(message, out),
                None if !entry.role.is_empty() => self.message(flat(entry), out),
                None => {}
            },
        }
    }

    fn message(&mut self, mut message: Message, out: &mut Vec<Event>) {
        match &*take(&mut message.role).to_ascii_lowercase() {
            "assistant" => self.reply(
                Message {
                    role: "assistant".into(),
                    ..message
                },
                out,
            ),
            "toolresult" | "tool" => {
                let (name, id) = (
                    take(&mut message.tool_name),
                    take(&mut message.tool_call_id),
                );
                if !self.wrapped.contains(&(hash(&*id), true)) {
                    out.push(result(&name, &id, message));
                }
            }
            "custom" if message.custom_type.starts_with("openclaw.nested-tool") => {
                self.nested(*message.details.unwrap_or_default(), out);
            }
            _ if message.display == Some(false) => {}
            "user" => prompt(message, out),
            "bashexecution" => {
                let args = serde_json::value::to_raw_value(
                    &serde_json::json!({ "command": message.command }),
                )
                .ok();
                out.push(call("bash", "", args.as_deref()));
                message.content = Loose::Text(take(&mut message.output));
                out.push(result("bash", "", message));
            }
            role => note(
                if message.custom_type.is_empty() {
                    role
                } else {
                    &message.custom_type
                },
                message.content.into_text(),
                out,
            ),
        }
    }

    /// The real call behind `tool_call`, or one that a Code Mode script made.
    fn nested(&mut self, details: Details, out: &mut Vec<Event>) {
        let parent = hash(&*details.parent_tool_call_id);
        let id = match self
            .wrapped
            .iter_mut()
            .find(|wrapped| **wrapped == (parent, false))
        {
            Some((_, answered)) => {
                *answered = true;
                &details.parent_tool_call_id
            }
            None => {
                out.push(call(
                    &details.tool_name,
                    &details.tool_call_id,
                    details.input,
                ));
                &details.tool_call_id
            }
        };
        out.push(result(
            &details.tool_name,
            id,
            Message {
                is_error: details.is_error,
                ..details.result.unwrap_or_default()
            },
        ));
    }

    fn reply(&mut self, mut message: Message, out: &mut Vec<Event>) {
        let (first, usage, mirror) = (out.len(), message.usage(), message.is_mirror());
        // An `api:"cli"` entry repeats the reply before it, usage and all, unless a CLI backend made it.
        let echoes = mirror || message.api == "cli";
        let failed = matches!(&*message.stop_reason, "error" | "aborted");
        let hidden = message.display == Some(false) || message.openclaw_tts_supplement.is_some();
        let shown = take(&mut message.openclaw_display_content).into_parts();
        let parts = if shown.is_empty() {
            take(&mut message.content).into_parts()
        } else {
            shown
        };
        let before = if echoes {
            self.said.clone()
        } else {
            Vec::new()
        };
        if !echoes {
            self.wrapped.clear();
        }
        let (mut calls, mut repeats, mut whole) = (false, false, Vec::new());
        for part in parts.into_iter().filter(|_| !hidden) {
            match &*part.r#type {
                "thinking" | "redacted_thinking" if part.thinking.trim().is_empty() => {}
                "thinking" => out.push(event(Kind::Thinking, part.thinking)),
                "toolCall" | "tool_use" | "function" if failed => {}
                "toolCall" | "tool_use" | "function" => {
                    calls = true;
                    out.push(self.call(part));
                }
                _ => {
                    let text = envelope::spoken(part.into_text());
                    let print = words(&text);
                    if echoes && before.contains(&print) {
                        repeats = true;
                        // A reply is delivered once, so a second mirror of it is a second delivery.
                        self.said.retain(|said| !mirror || *said != print);
                    } else if !text.trim().is_empty()
                        && text != "[assistant turn failed before producing content]"
                    {
                        if !mirror {
                            self.say(print);
                        }
                        whole.push(out.len());
                        out.push(Event {
                            silent: envelope::is_silent(&text),
                            ..event(Kind::Assistant, text)
                        });
                    }
                }
            }
        }
        if whole.len() > 1 && !mirror {
            // A mirror joins the parts of a reply.
            self.say(words(
                &whole.iter().map(|&at| out[at].text()).collect::<String>(),
            ));
        }
        if failed {
            let text =
                some(&message.error_message).unwrap_or_else(|| message.stop_reason.to_string());
            let source = (message.stop_reason == "aborted").then(|| "aborted".to_owned());
            out.push(Event {
                error: Some(true),
                source,
                ..event(Kind::Error, text)
            });
        }
        if let Some(usage) = usage {
            let print = hash_on(usage.prompt(), usage.output.to_le_bytes());
            if !(echoes && (repeats || print == self.usage)) {
                self.usage = print;
                out.push(Event {
                    kind: Kind::Usage,
                    usage: Some(usage),
                    ..Event::default()
                });
            }
        }
        for event in &mut out[first..] {
            event.model = some(&message.model).filter(|_| !mirror);
            event.source = event.source.take().or(mirror.then(|| "gateway".to_owned()));
            event.ends_turn = !calls && !failed && event.kind != Kind::Thinking;
        }
    }

    fn call(&mut self, part: Part) -> Event {
        #[derive(Deserialize)]
        struct Wrapper<'a> {
            id: String,
            #[serde(borrow)]
            args: Option<&'a RawValue>,
        }
        #[derive(Deserialize)]
        struct Sent {
            #[serde(alias = "text")]
            message: String,
        }
        let real = part.function.as_deref().unwrap_or(&part);
        let args = real.arguments.or(real.input);
        let event = match args
            .filter(|_| real.name == "tool_call")
            .and_then(|args| serde_json::from_str::<Wrapper>(args.get()).ok())
        {
            Some(wrapper) => {
                if self.wrapped.len() < 64 {
                    self.wrapped.push((hash(&*part.id), false));
                }
                call(
                    wrapper.id.rsplit(':').next().unwrap_or_default(),
                    &part.id,
                    wrapper.args,
                )
            }
            None => call(&real.name, &part.id, args),
        };
        let args = event
            .tool
            .as_ref()
            .filter(|tool| tool.name == "message")
            .and_then(|tool| tool.args.as_ref());
        if let Some(sent) = args.and_then(|args| serde_json::from_str::<Sent>(args.0.get()).ok()) {
            self.say(words(&sent.message));
        }
        event
    }

    fn say(&mut self, print: u64) {
        if self.said.len() >= 4 {
            self.said.remove(0);
        }
        self.said.push(print);
    }
}

/// A hash of how a text starts and ends that does not depend on its white space.
fn words(text: &str) -> u64 {
    let visible = || text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    hash(
        visible()
            .take(96)
            .chain(visible().rev().take(32))
            .collect::<Vec<_>>(),
    )
}

fn note(source: &str, text: String, out: &mut Vec<Event>) {
    if !text.trim().is_empty() && source != "openclaw.runtime-context" {
        out.push(injected(source, text));
    }
}

fn prompt(message: Message, out: &mut Vec<Event>) {
    let meta = message.meta.unwrap_or_default();
    let provenance = message
        .provenance
        .filter(|provenance| !matches!(&*provenance.kind, "" | "external_user"));
    // A sender outside `__openclaw` does not count: the Codex harness can store one beside the wrapped prompt.
    let has_sender = [&meta.sender_id, &meta.sender_name, &meta.sender_username]
        .iter()
        .any(|part| !part.is_empty());
    let opened = envelope::open(
        &message.content.into_text(),
        has_sender && provenance.is_none(),
    );
    note("event", opened.notes, out);
    let tool = provenance.map(|from| {
        some(&from.source_tool).unwrap_or_else(|| opened.source.unwrap_or(&from.kind).to_owned())
    });
    // A webhook's prompt is recorded as coming from cron.
    match tool
        .filter(|_| opened.source != Some("hook"))
        .as_deref()
        .or(opened.source)
    {
        _ if opened.text.is_empty() => {}
        Some(source) => out.push(injected(source, opened.text)),
        None => {
            let sender = [meta.sender_name, message.sender_name, meta.sender_username]
                .iter()
                .find_map(|name| some(name));
            out.push(Event {
                sender: sender.or(opened.sender),
                ..event(Kind::User, opened.text)
            });
        }
    }
}

/// A line of `{"session_id", "role", "content", "tool_calls"}` as a message.
fn flat(entry: Entry) -> Message {
    let calls = entry.flat_calls.into_parts().into_iter().map(|call| Part {
        r#type: "toolCall".into(),
        ..call
    });
    let content = Loose::List(
        entry
            .content
            .into_parts()
            .into_iter()
            .chain(calls)
            .map(Loose::Object)
            .collect(),
    );
    Message {
        role: entry.role,
        content,
        model: entry.model,
        tool_name: entry.name,
        tool_call_id: entry.flat_call,
        ..Message::default()
    }
}
