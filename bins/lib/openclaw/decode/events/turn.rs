//! Telling a CLI backend's reply from a copy of the reply before it.
//!
//! Both are marked `api:"cli"`, and a backend may well say "Done." in every turn. But a copy is
//! written as its turn ends, so a reply in a new turn is news.

use std::ops::Not;

use serde::{Deserialize, Serialize};

/// How far the latest turn has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Turn {
    last_reply: LastReply,
    /// Whether a prompt has come since that reply.
    #[serde(skip_serializing_if = "Not::not")]
    is_prompted: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum LastReply {
    /// A model's, which ended its turn.
    #[default]
    Model,
    /// A model's, which asked for a tool.
    ToolCall,
    /// One marked `api:"cli"`, with a hash of its run's key if it has one.
    Cli(Option<u64>),
}

impl Turn {
    pub(super) fn is_default(&self) -> bool {
        *self == Turn::default()
    }

    pub(super) fn note_prompt(&mut self) {
        self.is_prompted = true;
    }

    pub(super) fn note_reply(&mut self, reply: LastReply) {
        self.last_reply = reply;
        self.is_prompted = false;
    }

    /// Whether a reply marked `api:"cli"`, of the given run, can be a copy of the last one.
    pub(super) fn may_be_repeated(self, run: Option<u64>, has_same_usage: bool) -> bool {
        match (self.last_reply, run) {
            // A prompt that comes while a tool runs joins the turn.
            (LastReply::ToolCall, _) => true,
            // The next prompt can slip in before the copy. No other call has used the very same tokens.
            (LastReply::Model, _) => !self.is_prompted || has_same_usage,
            // A subagent's completion starts a run, and stores no prompt.
            (LastReply::Cli(Some(last_run)), Some(run)) => run == last_run,
            (LastReply::Cli(_), _) => !self.is_prompted,
        }
    }
}
