//! What our own programs have to tell a person.

use std::ops::Not;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_with::{DefaultOnNull, serde_as, skip_serializing_none};
use strum::IntoStaticStr;

use super::{Acks, Attachment, Button, Forecast, SessionRef};
use crate::config::policy::Thresholds;
use crate::sys::time::Time;

/// A rule has found a problem, or has found that it is over.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename = "alert")]
pub struct Alert {
    pub rule: String,
    pub level: Level,
    pub text: String,
    /// Alerts with the same rule and the same cause report one thing, such as a provider's outage.
    pub cause: Option<String>,
    pub ts: Option<Time>,
    pub host: Option<Arc<str>>,
    pub agent: Option<Arc<str>>,
    pub agent_name: Option<Arc<str>>,
    pub session: Option<Arc<SessionRef>>,
    /// On a context alert of `oc-health --check`.
    pub forecast: Option<Forecast>,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Button>,
    /// A person has asked not to be rung for this.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Not::not")]
    pub muted: bool,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ack: Acks,
}

/// How bad a problem is, in rising order.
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
)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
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
        const ROUNDING_ERROR: f64 = 1e-9;
        let has_reached = |threshold: f64| percent + ROUNDING_ERROR >= threshold;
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

    pub fn icon(self) -> &'static str {
        match self {
            Level::Resolved => "✅",
            Level::Warning => "⚠️",
            Level::Critical => "🔴",
            Level::Emergency => "🚨",
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// News that is not a problem, such as a digest.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename = "notice")]
pub struct Notice {
    pub text: String,
    pub title: Option<String>,
    pub ts: Option<Time>,
    /// The host that it comes from, or is about.
    pub host: Option<Arc<str>>,
    /// The session that it is about, and that a reply to it goes to.
    pub session: Option<Arc<SessionRef>>,
    /// The id of the command whose result this is.
    pub answers: Option<String>,
    /// The command was refused, or did not work.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Not::not")]
    pub failed: bool,
    /// Names a pinned message, whose text this replaces.
    pub pin: Option<String>,
    pub file: Option<Attachment>,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Button>,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ack: Acks,
}

impl Notice {
    pub fn new(title: impl Into<String>, text: impl Into<String>) -> Notice {
        Notice {
            text: text.into(),
            title: Some(title.into()),
            ts: Some(Time::now()),
            ..Notice::default()
        }
    }
}
