//! What OpenClaw's own tools do, what they are called with, and how they word their results.

mod effects;
mod main_argument;
mod request;
mod session_results;

use serde::Deserialize;
use serde_json::value::RawValue;

pub use effects::{Effect, effect};
pub use main_argument::main_argument;
pub use request::{FileUse, Request, is_without_output};
pub use session_results::session_result;

/// The tool with which an agent answers a heartbeat.
const HEARTBEAT_RESPOND: &str = "heartbeat_respond";

/// Whether a tool's purpose is to wait, so that calling it again and again is no loop.
pub fn waits(name: &str) -> bool {
    matches!(
        name,
        "process" | "wait" | "agents_wait" | "sessions_yield" | "ask_user"
    )
}

/// Whether the turn is over once this tool has answered.
pub fn ends_turn(name: &str) -> bool {
    matches!(name, "sessions_yield" | HEARTBEAT_RESPOND)
}

/// Whether a call only says that a heartbeat found nothing to tell anybody.
pub(super) fn is_silent_call(name: &str, args: &RawValue) -> bool {
    name == HEARTBEAT_RESPOND && args.get().replace(' ', "").contains(r#""notify":false"#)
}

/// Whether the tool's result, when it succeeds, is only a receipt.
pub(super) fn has_silent_result(name: &str) -> bool {
    name == HEARTBEAT_RESPOND
}

/// The text that a call sends to a chat, if it is a call to the `message` tool.
pub(super) fn sent_text(name: &str, args: &RawValue) -> Option<String> {
    #[derive(Deserialize)]
    struct Arguments {
        #[serde(alias = "text")]
        message: String,
    }
    if name != "message" {
        return None;
    }
    let arguments: Arguments = serde_json::from_str(args.get()).ok()?;
    Some(arguments.message)
}

/// A command's output without the last line, in which OpenClaw repeats a status other than zero.
pub fn without_exit_notice(output: &str, exit_status: i64) -> &str {
    let notice = format!("(Command exited with code {exit_status})");
    output.strip_suffix(&notice).unwrap_or(output).trim_end()
}

/// The reason in a failed tool's result, if that is a JSON object such as `{"error": "no file"}`.
pub fn failure_reason(result: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Failure {
        error: String,
    }
    if !result.starts_with('{') {
        return None;
    }
    let failure: Failure = serde_json::from_str(result).ok()?;
    Some(failure.error)
}

/// Whether an agent writes to a person with this tool. Its own reply is then often `NO_REPLY`.
pub fn sends_a_message(tool: &str) -> bool {
    tool == "message"
}
