//! The records. Fields are only ever added; a reader ignores those it does not know.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::config::policy::Thresholds;
pub use crate::config::subject::SessionKind;
use crate::config::subject::Subject;
use crate::sys::time::Time;

/// Opaque tokens, to be redeemed once the text before them is safe.
pub type Acks = Vec<String>;

/// jq writes null for a field that its input lacked.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a record. The fields after `;` may be absent or null, and are written only when set.
macro_rules! record {
    ($(#[$meta:meta])* $name:ident {
        $($(#[$needed_meta:meta])* $needed:ident: $needed_type:ty),*;
        $($(#[$optional_meta:meta])* $optional:ident: $optional_type:ty,)*
    }) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        $(#[$meta])*
        pub struct $name {
            $($(#[$needed_meta])* pub $needed: $needed_type,)*
            $(
                $(#[$optional_meta])*
                #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
                pub $optional: $optional_type,
            )*
        }
    };
}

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
    serde::Serialize,
    serde::Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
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
    #[default]
    #[serde(other)]
    Other,
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl std::str::FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Kind, String> {
        crate::config::choice::parse(text)
    }
}

/// In rising order.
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
    serde::Serialize,
    serde::Deserialize,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Level {
    #[default]
    Resolved,
    Warning,
    Critical,
    Emergency,
}

impl Level {
    /// The level of a context that is this full.
    pub fn of_context(percent: f64, thresholds: Thresholds) -> Level {
        // A share that is exactly on a threshold may be computed a hair under it.
        let has_reached = |threshold: f64| percent + 1e-9 >= threshold;
        if has_reached(thresholds.emergency) {
            Level::Emergency
        } else if has_reached(thresholds.critical) {
            Level::Critical
        } else if has_reached(thresholds.warning) {
            Level::Warning
        } else {
            Level::Resolved
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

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
    serde::Serialize,
    serde::Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Markup {
    Html,
    #[default]
    #[serde(other)]
    Plain,
}

impl std::str::FromStr for Markup {
    type Err = String;

    fn from_str(text: &str) -> Result<Markup, String> {
        crate::config::choice::parse(text)
    }
}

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
    serde::Serialize,
    serde::Deserialize,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verb {
    #[default]
    Send,
    Edit,
}

impl Verb {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// JSON that is passed on as it came.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Raw(pub Box<RawValue>);

impl PartialEq for Raw {
    fn eq(&self, other: &Raw) -> bool {
        self.0.get() == other.0.get()
    }
}

record!(
    /// Which session a record is about.
    SessionRef {;
        id: String,
        key: Option<String>,
        kind: Option<SessionKind>,
        channel: Option<String>,
        peer: Option<String>,
        label: Option<String>,
        parent: Option<String>,
        /// What OpenClaw calls the person or the group.
        name: Option<String>,
    }
);

impl SessionRef {
    /// The key, which outlasts a reset, or else the id.
    pub fn handle(&self) -> &str {
        self.key.as_deref().unwrap_or(&self.id)
    }

    /// The kind as given, or else as the key implies.
    pub fn kind(&self) -> SessionKind {
        self.kind
            .unwrap_or_else(|| super::key::parse(self.handle()).kind)
    }
}

impl Subject for SessionRef {
    fn handle(&self) -> &str {
        SessionRef::handle(self)
    }

    fn kind(&self) -> SessionKind {
        SessionRef::kind(self)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        [
            self.key.as_deref(),
            Some(self.id.as_str()),
            self.label.as_deref(),
        ]
        .into_iter()
        .flatten()
    }
}

/// The values of an event's `source` that the programs tell apart.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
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

record!(Tool {;
    name: String,
    id: Option<String>,
    args: Option<Raw>,
    /// A command's exit status.
    exit: Option<i64>,
    /// The command goes on in the background.
    running: bool,
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    #[serde(deserialize_with = "or_default")]
    pub input: u64,
    #[serde(deserialize_with = "or_default")]
    pub output: u64,
    #[serde(deserialize_with = "or_default")]
    pub cache_read: u64,
    #[serde(deserialize_with = "or_default")]
    pub cache_write: u64,
    pub cost: Option<f64>,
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
}

record!(
    #[serde(tag = "type", rename = "event")]
    Event {
        kind: Kind;
        text: Option<String>,
        id: Option<String>,
        ts: Option<Time>,
        host: Option<Arc<str>>,
        agent: Option<Arc<str>>,
        agent_name: Option<Arc<str>>,
        session: Option<Arc<SessionRef>>,
        tool: Option<Tool>,
        error: Option<bool>,
        usage: Option<Usage>,
        model: Option<String>,
        /// The person's name.
        sender: Option<String>,
        /// What injected a `system` event; `aborted` on an `error`; `gateway` on a reply that no model wrote.
        source: Option<String>,
        /// Not meant for anybody: `NO_REPLY`, a quiet heartbeat, a session's first model.
        silent: bool,
        /// The model asked for no tool.
        ends_turn: bool,
        /// The size of the context around a compaction.
        tokens_before: Option<u64>,
        tokens_after: Option<u64>,
        raw: Option<Raw>,
        ack: Acks,
    }
);

impl Event {
    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// The event with its session's names on it.
    pub fn of(self, owner: &Session) -> Event {
        let Session {
            host,
            agent,
            agent_name,
            session,
            ..
        } = owner;
        Event {
            host: host.clone(),
            agent: agent.clone(),
            agent_name: agent_name.clone(),
            session: Some(session.clone()),
            ..self
        }
    }

    pub fn is_from(&self, origin: Origin) -> bool {
        self.source.as_deref() == Some(origin.into())
    }

    pub fn failed(&self) -> bool {
        self.error == Some(true)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Context {
    pub used: Option<u64>,
    pub limit: Option<u64>,
}

impl Context {
    pub fn percent(&self) -> Option<f64> {
        Some(100.0 * self.used? as f64 / self.limit.filter(|&limit| limit > 0)? as f64)
    }

    /// `72.5%`, or `unknown`.
    pub fn share(&self) -> String {
        // Rounded down, so that what is shown never reaches a threshold that the session has not.
        self.percent().map_or("unknown".into(), |percent| {
            format!("{}%", (percent * 10.0 + 1e-6).floor() / 10.0)
        })
    }
}

record!(
    #[serde(tag = "type", rename = "session")]
    Session {
        session: Arc<SessionRef>,
        #[serde(default, deserialize_with = "or_default")]
        context: Context;
        agent: Option<Arc<str>>,
        agent_name: Option<Arc<str>>,
        host: Option<Arc<str>>,
        status: Option<String>,
        model: Option<String>,
        /// The model that a person chose for this session.
        chosen_model: Option<String>,
        updated: Option<Time>,
        /// When the last run started and ended.
        started: Option<Time>,
        ended: Option<Time>,
        /// Reset, deleted or shelved.
        archived: bool,
        ack: Acks,
    }
);

record!(
    #[serde(tag = "type", rename = "alert")]
    Alert {
        rule: String, level: Level, text: String;
        ts: Option<Time>,
        host: Option<Arc<str>>,
        agent: Option<Arc<str>>,
        agent_name: Option<Arc<str>>,
        session: Option<Arc<SessionRef>>,
        ack: Acks,
    }
);

record!(
    #[serde(tag = "type", rename = "notice")]
    Notice {
        text: String;
        title: Option<String>,
        ts: Option<Time>,
        ack: Acks,
    }
);

impl Notice {
    pub fn new(title: impl Into<String>, text: impl Into<String>) -> Notice {
        Notice {
            text: text.into(),
            title: Some(title.into()),
            ts: Some(Time::now()),
            ack: Acks::new(),
        }
    }
}

record!(
    /// The forum topic that a thread belongs in.
    Topic { key: String; name: String, }
);

record!(
    #[serde(tag = "type", rename = "block")]
    Block {
        text: String,
        #[serde(default, deserialize_with = "or_default")]
        format: Markup;
        thread: Option<String>,
        title: Option<String>,
        topic: Option<Topic>,
        ts: Option<Time>,
        urgent: bool,
        ack: Acks,
    }
);

record!(
    #[serde(tag = "type", rename = "op")]
    Op {
        op: Verb, key: String, text: String,
        #[serde(default, deserialize_with = "or_default")]
        format: Markup;
        thread: Option<String>,
        topic: Option<Topic>,
        urgent: bool,
        ack: Acks,
    }
);

record!(
    #[serde(tag = "type", rename = "receipt")]
    Receipt {;
        key: Option<String>,
        op: Option<String>,
        message_id: Option<i64>,
        run_id: Option<String>,
        error: Option<String>,
        ack: Acks,
    }
);

record!(
    /// Also reads the tokens of any other record.
    #[serde(tag = "type", rename = "mark")]
    Mark {; ack: Acks, }
);

record!(
    /// A message that Telegram refused.
    Aside { key: String, error: String, text: String; }
);

record!(
    /// One chat, from `oc-tg --status`.
    #[serde(tag = "type", rename = "outbox")]
    OutboxState {
        chat: String, bot: String, waiting: u32, set_aside: Vec<Aside>;
        delivered: Option<Time>,
        held_until: Option<Time>,
        error: Option<String>,
    }
);
