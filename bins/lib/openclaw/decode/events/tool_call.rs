//! Tool calls and their results.
//!
//! With Tool Search on, the model reaches most tools through a wrapper named `tool_call`. OpenClaw
//! then stores three things: the wrapper's call, a "nested tool" message that has the real call and
//! its result, and the wrapper's result. [`WrappedCalls`] makes one call and one result of them.

use std::mem::take;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{EntryEvents, event};
use crate::openclaw::decode::entry::{Content, Details, Message, Part};
use crate::openclaw::decode::tools;
use crate::openclaw::{hash, some};
use crate::sys::json;
use crate::wire::{Event, Kind, Raw, Tool};

/// The calls that the model's last reply made through the wrapper.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct WrappedCalls(Vec<WrappedCall>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredCall", into = "StoredCall")]
struct WrappedCall {
    id_hash: u64,
    /// Whether the real tool's result has been seen.
    is_answered: bool,
}

/// A [`WrappedCall`] as the ledger has it.
type StoredCall = (u64, bool);

impl From<StoredCall> for WrappedCall {
    fn from((id_hash, is_answered): StoredCall) -> WrappedCall {
        WrappedCall {
            id_hash,
            is_answered,
        }
    }
}

impl From<WrappedCall> for StoredCall {
    fn from(call: WrappedCall) -> StoredCall {
        (call.id_hash, call.is_answered)
    }
}

/// The arguments of the wrapper.
#[derive(Deserialize)]
struct Wrapper<'a> {
    /// The real tool's name, which may follow a prefix that ends in a colon.
    id: String,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

impl<'a> Wrapper<'a> {
    /// `None` if the call is to any other tool.
    fn parse(tool_name: &str, args: Option<&'a RawValue>) -> Option<Wrapper<'a>> {
        if tool_name != "tool_call" {
            return None;
        }
        serde_json::from_str(args?.get()).ok()
    }

    fn real_tool_name(&self) -> &str {
        self.id.rsplit(':').next().unwrap_or_default()
    }
}

impl WrappedCalls {
    /// Keeps a stored position small. The calls of one reply past this many are shown twice.
    const LIMIT: usize = 64;

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// The event for a call in a reply. A wrapped call is shown as a call to the real tool.
    pub(super) fn decode_call(&mut self, part: &Part) -> Event {
        let function = part.function.as_deref().unwrap_or(part);
        let args = function.arguments.or(function.input);
        let Some(wrapper) = Wrapper::parse(&function.name, args) else {
            return call_event(&function.name, &part.id, args);
        };
        if self.0.len() < Self::LIMIT {
            self.0.push(WrappedCall {
                id_hash: hash(&*part.id),
                is_answered: false,
            });
        }
        call_event(wrapper.real_tool_name(), &part.id, wrapper.args)
    }

    /// Decodes a "nested tool" message: the real call behind the wrapper, or one that a Code Mode
    /// script made. Only the second kind has had no call event yet.
    pub(super) fn decode_nested_call(&mut self, details: Details, out: &mut EntryEvents) {
        let name = &details.tool_name;
        let parent_hash = hash(&*details.parent_tool_call_id);
        let mut unanswered = self.0.iter_mut().filter(|call| !call.is_answered);
        let call_id = match unanswered.find(|call| call.id_hash == parent_hash) {
            Some(wrapped) => {
                wrapped.is_answered = true;
                &details.parent_tool_call_id
            }
            None => {
                out.push(call_event(name, &details.tool_call_id, details.input));
                &details.tool_call_id
            }
        };
        let mut result = details.result.unwrap_or_default();
        result.is_error = details.is_error;
        out.push(result_event(name, call_id, &mut result));
    }

    /// Decodes a tool's result, unless it is the wrapper's and the real tool has given its own.
    pub(super) fn decode_result(&self, message: &mut Message, out: &mut EntryEvents) {
        let name = take(&mut message.tool_name);
        let call_id = take(&mut message.tool_call_id);
        let answered = WrappedCall {
            id_hash: hash(&*call_id),
            is_answered: true,
        };
        if !self.0.contains(&answered) {
            out.push(result_event(&name, &call_id, message));
        }
    }
}

/// Decodes a `bashExecution` message, which holds both a command and its output.
pub(super) fn decode_shell_command(message: &mut Message, out: &mut EntryEvents) {
    let args = to_raw_value(&serde_json::json!({ "command": message.command })).ok();
    out.push(call_event("bash", "", args.as_deref()));
    message.content = Content::Text(take(&mut message.output));
    out.push(result_event("bash", "", message));
}

fn call_event(name: &str, call_id: &str, args: Option<&RawValue>) -> Event {
    let mut tool = Tool {
        name: name.to_owned(),
        id: some(call_id),
        ..Tool::default()
    };
    let mut summary = String::new();
    let mut silent = false;
    if let Some(stored) = args {
        let args = json_in_string(stored).unwrap_or_else(|| stored.to_owned());
        summary = tools::main_argument(name, &args);
        silent = tools::is_silent_call(name, &args);
        tool.args = Some(Raw(args));
    }
    Event {
        tool: Some(tool),
        silent,
        ..event(Kind::ToolCall, summary)
    }
}

/// The JSON inside a JSON string, which is how flat lines hold a call's arguments.
fn json_in_string(value: &RawValue) -> Option<Box<RawValue>> {
    let inner: String = serde_json::from_str(value.get()).ok()?;
    // It goes into a record as it is, and a record is one line.
    let one_line = json::mend(inner.as_bytes()).replace(['\n', '\r'], " ");
    RawValue::from_string(one_line).ok()
}

fn result_event(name: &str, call_id: &str, message: &mut Message) -> Event {
    let details = message.details.as_deref();
    let status = details.map_or("", |details| &details.status);
    let exit = details
        .and_then(|details| details.exit_code)
        .or(message.exit_code);
    // OpenClaw 2026.7 sets `isError` on a command that exits 3. Later releases give only the details.
    let failed = message.is_error == Some(true)
        || matches!(status, "error" | "failed")
        || exit.is_some_and(|code| code != 0);
    let tool = Tool {
        name: name.to_owned(),
        id: some(call_id),
        exit,
        running: status == "running",
        args: None,
    };
    Event {
        kind: Kind::ToolResult,
        text: Some(take(&mut message.content).into_json_text()),
        tool: Some(tool),
        error: Some(failed),
        silent: tools::has_silent_result(name) && !failed,
        ..Event::default()
    }
}
