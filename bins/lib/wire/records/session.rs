//! A session's state, and the reference by which other records name a session.

use std::ops::Not;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_with::{DefaultOnNull, serde_as, skip_serializing_none};

use super::{Acks, SessionKind};
use crate::config::subject::Subject;
use crate::sys::time::Time;
use crate::wire::key;

/// A session's state, as OpenClaw has it.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename = "session")]
pub struct Session {
    pub session: Arc<SessionRef>,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default)]
    pub context: Context,
    pub agent: Option<Arc<str>>,
    pub agent_name: Option<Arc<str>>,
    pub host: Option<Arc<str>>,
    pub status: Option<String>,
    pub model: Option<String>,
    /// The model that a person chose for this session.
    pub chosen_model: Option<String>,
    /// What runs its turns: `openclaw` itself, or a program such as `claude-cli` or `codex`.
    pub runtime: Option<String>,
    pub updated: Option<Time>,
    /// When the last run started.
    pub started: Option<Time>,
    /// When the last run ended.
    pub ended: Option<Time>,
    /// The session has been reset, deleted or archived.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Not::not")]
    pub archived: bool,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ack: Acks,
}

/// Which session a record is about.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "reference"))]
#[serde(default)]
pub struct SessionRef {
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub key: Option<String>,
    pub kind: Option<SessionKind>,
    pub channel: Option<String>,
    pub peer: Option<String>,
    pub label: Option<String>,
    pub parent: Option<String>,
    /// What OpenClaw calls the person or the group.
    pub name: Option<String>,
    /// In a block or an op, the session's host if that is not the machine that worded it.
    pub host: Option<Arc<str>>,
}

impl SessionRef {
    /// The key, which outlasts a reset, or else the id.
    pub fn handle(&self) -> &str {
        self.key.as_deref().unwrap_or(&self.id)
    }

    /// A session that is known only by its key.
    pub fn with_key(key: &str) -> SessionRef {
        SessionRef {
            key: Some(key.to_owned()),
            ..SessionRef::default()
        }
    }

    /// What a reply needs to find the session, also after a reset.
    pub fn for_replies(&self, host: Option<&str>) -> SessionRef {
        let mut reference = SessionRef {
            key: self.key.clone(),
            host: host.map(Arc::from),
            ..SessionRef::default()
        };
        if self.key.is_none() {
            reference.id.clone_from(&self.id);
        }
        reference
    }

    /// The kind as given, or else as the key implies.
    pub fn kind(&self) -> SessionKind {
        self.kind.unwrap_or_else(|| key::parse(self.handle()).kind)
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
        let names = [self.key.as_deref(), Some(&self.id), self.label.as_deref()];
        names.into_iter().flatten()
    }
}

/// How many tokens are in a session's context, and how many fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "context"))]
pub struct Context {
    pub used: Option<u64>,
    pub limit: Option<u64>,
}

impl Context {
    pub fn percent(&self) -> Option<f64> {
        let used = self.used?;
        let limit = self.limit.filter(|&limit| limit > 0)?;
        Some(100.0 * used as f64 / limit as f64)
    }

    /// `72.5%`, or `unknown`.
    pub fn share(&self) -> String {
        // A share that is exactly on a tenth may be computed a hair under it.
        const ROUNDING_ERROR: f64 = 1e-6;
        let Some(percent) = self.percent() else {
            return "unknown".into();
        };
        // Rounded down, so that what is shown never reaches a threshold that the session has not.
        let tenths = (percent * 10.0 + ROUNDING_ERROR).floor();
        format!("{}%", tenths / 10.0)
    }
}

/// When a context will be full, if it goes on growing as it has.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "forecast"))]
#[serde(default)]
pub struct Forecast {
    /// How many more turns fit.
    pub turns_left: u64,
    pub tokens_per_turn: u64,
    /// About when those turns will have been taken.
    pub full_at: Option<Time>,
}
