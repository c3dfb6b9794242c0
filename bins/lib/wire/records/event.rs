//! One thing that happened in a session.

use std::ops::Not;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_with::{DefaultOnNull, serde_as, skip_serializing_none};
use strum::{IntoStaticStr, VariantArray};

use super::{Acks, Session, SessionRef};
use crate::config::choice;
use crate::sys::json_text::JsonText;
use crate::sys::time::Time;
use crate::wire::Money;

/// One thing that happened in a session.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename = "event")]
pub struct Event {
    pub kind: Kind,
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub text: Option<JsonText<'static>>,
    pub id: Option<String>,
    pub ts: Option<Time>,
    pub host: Option<Arc<str>>,
    pub agent: Option<Arc<str>>,
    pub agent_name: Option<Arc<str>>,
    pub session: Option<Arc<SessionRef>>,
    pub tool: Option<Tool>,
    pub error: Option<bool>,
    pub usage: Option<Usage>,
    pub model: Option<String>,
    /// Who served the model, on a `usage` event.
    pub provider: Option<String>,
    /// The person's name.
    pub sender: Option<String>,
    /// What injected a `system` event; `aborted` on an `error`; `gateway` on a reply that no model wrote.
    pub source: Option<String>,
    /// Nobody was meant to see this: `NO_REPLY`, a quiet heartbeat, or a session's first model.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Not::not")]
    pub silent: bool,
    /// This is the turn's last reply: the model asked for no tool.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Not::not")]
    pub ends_turn: bool,
    /// The size of the context before a compaction.
    pub tokens_before: Option<u64>,
    /// The size of the context after a compaction.
    pub tokens_after: Option<u64>,
    /// The transcript's entry, with `--raw`.
    #[cfg_attr(test, schemars(extend("type" = "object")))]
    pub raw: Option<Raw>,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ack: Acks,
}

impl Event {
    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// The event with its session's names on it.
    pub fn of(self, owner: &Session) -> Event {
        Event {
            host: owner.host.clone(),
            agent: owner.agent.clone(),
            agent_name: owner.agent_name.clone(),
            session: Some(owner.session.clone()),
            ..self
        }
    }

    pub fn is_from(&self, origin: Origin) -> bool {
        self.source.as_deref() == Some(origin.into())
    }

    /// Whether it is put before the model, by a person or by OpenClaw.
    pub fn is_prompt(&self) -> bool {
        matches!(self.kind, Kind::User | Kind::System)
    }

    pub fn failed(&self) -> bool {
        self.error == Some(true)
    }
}

/// What an event is.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    IntoStaticStr,
    VariantArray,
)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    User,
    System,
    Assistant,
    Thinking,
    ToolCall,
    ToolResult,
    Error,
    Usage,
    Compaction,
    Reset,
    ModelChange,
    // A kind that a later release added. No program writes it.
    #[default]
    #[cfg_attr(test, schemars(skip))]
    #[serde(other)]
    Other,
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Kind, String> {
        choice::parse(text)
    }
}

/// The values of an event's `source` that the programs tell apart.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    /// The prompt of a heartbeat.
    Heartbeat,
    /// The prompt of a scheduled job.
    Cron,
    /// The prompt that opens a new session.
    Startup,
    /// An error that says only that somebody stopped the turn.
    Aborted,
    /// A reply that no model wrote.
    Gateway,
}

/// The tool that was called, or that has answered.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "tool"))]
#[serde(default)]
pub struct Tool {
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub id: Option<String>,
    pub args: Option<Raw>,
    /// A command's exit status.
    pub exit: Option<i64>,
    /// The command goes on in the background.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(skip_serializing_if = "Not::not")]
    pub running: bool,
}

/// The tokens of one call of a model, and what they cost.
#[serde_as]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "usage"))]
#[serde(default)]
pub struct Usage {
    #[serde_as(deserialize_as = "DefaultOnNull")]
    pub input: u64,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    pub output: u64,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    pub cache_read: u64,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    pub cache_write: u64,
    #[cfg_attr(test, schemars(range(min = 0)))]
    pub cost: Option<f64>,
    /// What the call would cost at list prices, if OpenClaw recorded no cost.
    #[cfg_attr(test, schemars(range(min = 0)))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<f64>,
}

impl Usage {
    /// The size of the context at this call.
    pub fn prompt(&self) -> u64 {
        self.input
            .saturating_add(self.cache_read)
            .saturating_add(self.cache_write)
    }

    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }

    /// A recorded cost leaves no room for an estimate.
    pub fn money(&self) -> Money {
        match self.cost {
            Some(cost) => Money::recorded(cost),
            None => Money {
                cost: None,
                estimate: self.estimate,
            },
        }
    }
}

/// JSON that is passed on as it came.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Raw(pub Box<RawValue>);

impl PartialEq for Raw {
    fn eq(&self, other: &Raw) -> bool {
        self.0.get() == other.0.get()
    }
}
