//! What the policy needs to know of a session to tell whether a rule is about it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

/// What a session is for, as OpenClaw's key for it tells.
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
pub enum SessionKind {
    Main,
    Direct,
    Group,
    Cron,
    Hook,
    Node,
    Subagent,
    Heartbeat,
    #[default]
    #[serde(other)]
    Other,
}

impl SessionKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl std::str::FromStr for SessionKind {
    type Err = String;

    fn from_str(text: &str) -> Result<SessionKind, String> {
        crate::config::choice::parse(text)
    }
}

/// A session, as far as the policy looks at it.
pub trait Subject {
    /// The key, or else the id.
    fn handle(&self) -> &str;

    fn kind(&self) -> SessionKind;

    /// What a pattern may match: the key, the id and the label.
    fn names(&self) -> impl Iterator<Item = &str>;
}

impl<T: Subject> Subject for Arc<T> {
    fn handle(&self) -> &str {
        T::handle(self)
    }

    fn kind(&self) -> SessionKind {
        T::kind(self)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        T::names(self)
    }
}
