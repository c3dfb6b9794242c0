//! What runs a session's turns.
//!
//! OpenClaw's own loop calls the model and runs the tools, and the transcript is then the model's
//! context. With a subscription, another program usually does all that: Claude Code as a *CLI backend*,
//! or Codex as a *harness*. That program keeps the context, and the transcript is only a record.
//!
//! A `session` record carries the runtime's name as OpenClaw spells it, so that a plugin's passes
//! through. The programs decide by [`Runtime`] and never by the spelling.

use super::entry::Message;
use crate::wire::Context;

pub const BUILT_IN: &str = "openclaw";
/// Its name until 2026.5.
const OLD_BUILT_IN: &str = "pi";
const CODEX: &str = "codex";
const ACP: &str = "acp";
const GEMINI_CLI: &str = "google-gemini-cli";
/// The `api` of every CLI backend's replies, and the name of a backend that gives no better one.
const CLI: &str = "cli";

/// One call of a model can overrun the recorded window, which may be a cap in the configuration.
/// Past this many times the window, it is one of the two figures that is wrong.
const MOST_OVERRUN: u64 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Runtime {
    #[default]
    BuiltIn,
    /// Another program runs the turns, and keeps the context.
    ///
    /// A reply's usage may then be the sum of a whole turn, nothing need be stored until the turn
    /// ends, and cutting the transcript frees nothing.
    External,
}

impl Runtime {
    /// A session whose runtime is not known is taken to have the usual one.
    pub fn of(name: Option<&str>) -> Runtime {
        match name {
            None | Some(BUILT_IN) => Runtime::BuiltIn,
            Some(_) => Runtime::External,
        }
    }

    /// Whether a context can really be this full.
    pub fn can_hold(self, context: Context) -> bool {
        let (Some(used), Some(limit)) = (context.used, context.limit) else {
            return true;
        };
        match self {
            Runtime::BuiltIn => used <= limit.saturating_mul(MOST_OVERRUN),
            Runtime::External => used <= limit,
        }
    }
}

/// Whether OpenClaw has any way to make this runtime compact a session.
pub fn compacts_on_request(name: Option<&str>) -> bool {
    !matches!(name, Some(GEMINI_CLI | ACP))
}

/// The runtime that an id in the index or the configuration names. `None` if it leaves the choice open.
pub(in crate::openclaw) fn named(id: &str) -> Option<String> {
    let id = id.trim().to_lowercase();
    match id.as_str() {
        "" | "auto" | "default" => None,
        OLD_BUILT_IN => Some(BUILT_IN.to_owned()),
        "codex-app-server" => Some(CODEX.to_owned()),
        _ => Some(id),
    }
}

/// A CLI backend can stand in the place of a provider, as in `claude-cli/claude-sonnet-4-6`.
pub(in crate::openclaw) fn of_provider(provider: &str) -> Option<String> {
    let provider = provider.to_lowercase();
    provider.ends_with("-cli").then_some(provider)
}

pub(in crate::openclaw) fn is_of_cli(reply: &Message) -> bool {
    reply.api == CLI
}

/// The external runtime that wrote a reply, if the reply shows it.
pub(in crate::openclaw) fn of_reply(reply: &Message) -> Option<String> {
    if is_of_cli(reply) {
        Some(of_provider(&reply.provider).unwrap_or_else(|| CLI.to_owned()))
    } else if reply.idempotency_key.starts_with("codex-app-server:") {
        Some(CODEX.to_owned())
    } else if reply.model == "acp-runtime" {
        Some(ACP.to_owned())
    } else {
        None
    }
}
