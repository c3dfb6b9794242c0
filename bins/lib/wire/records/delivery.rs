//! Text on its way to a chat, and what became of it.

use std::ops::Not;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_with::{DefaultOnNull, serde_as, skip_serializing_none};
use strum::{IntoStaticStr, VariantArray};

use super::{Acks, Button, Level, SessionRef};
use crate::config::choice;
use crate::sys::time::Time;

/// Text that is ready to show, but is not yet part of a message.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename = "block")]
pub struct Block {
    pub text: String,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default)]
    pub format: Markup,
    /// Only blocks of one thread share a message.
    pub thread: Option<String>,
    pub title: Option<String>,
    pub topic: Option<Topic>,
    pub ts: Option<Time>,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Not::not")]
    pub urgent: bool,
    pub alert: Option<AlertTag>,
    /// Names a message of its own, whose text this replaces.
    pub replaces: Option<String>,
    /// A later block will replace this one.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Not::not")]
    pub interim: bool,
    /// Blocks with the same likeness are repeats, which may be folded.
    pub likeness: Option<String>,
    /// The session that a reply goes to.
    pub session: Option<Arc<SessionRef>>,
    /// The id of the command whose result this is.
    pub answers: Option<String>,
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

/// A file that goes with a message. A record holds its text, and never a path to read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "file"))]
pub struct Attachment {
    pub name: String,
    pub text: String,
}

/// The alert that a block puts into words. Blocks with equal tags may share a message.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "alert_tag"))]
pub struct AlertTag {
    pub rule: String,
    pub level: Level,
    pub cause: Option<String>,
    /// The alert is about the session whose thread the block is in.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Not::not")]
    pub of_session: bool,
}

impl AlertTag {
    /// The rule under which an approval is shown. Its cause is the approval's id.
    pub const APPROVAL: &str = "approval";
}

/// How a text is written.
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
pub enum Markup {
    Html,
    Discord,
    Slack,
    Feishu,
    Ntfy,
    #[default]
    #[serde(other)]
    Plain,
}

impl Markup {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Markup {
    type Err = String;

    fn from_str(text: &str) -> Result<Markup, String> {
        choice::parse(text)
    }
}

/// The forum topic that a thread belongs in.
#[serde_as]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "topic"))]
pub struct Topic {
    pub key: String,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
}

impl Topic {
    pub fn for_alerts() -> Topic {
        Topic {
            key: "alerts".to_owned(),
            name: "🚨 Alerts".to_owned(),
        }
    }
}

/// An order to send a message, or to edit one.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename = "op")]
pub struct Op {
    pub op: Verb,
    /// Names the message, so that a later op can edit it.
    pub key: String,
    pub text: String,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default)]
    pub format: Markup,
    pub thread: Option<String>,
    pub topic: Option<Topic>,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Not::not")]
    pub urgent: bool,
    /// The level of the alerts in the message.
    pub level: Option<Level>,
    /// Names for the alerts in the message that still stand.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reports: Vec<String>,
    /// The names of alerts that are over, in whichever message they are.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ends: Vec<String>,
    /// A later op for this key will replace this one, so a sink that cannot edit leaves it out.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Not::not")]
    pub interim: bool,
    /// The session that a reply goes to.
    pub session: Option<Arc<SessionRef>>,
    /// The id of the command whose result this is.
    pub answers: Option<String>,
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

/// What an op does.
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

/// What a sink did with a record.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename = "receipt")]
pub struct Receipt {
    pub key: Option<String>,
    pub op: Option<String>,
    pub message_id: Option<i64>,
    /// The message's id, where that is no number that JSON holds exactly.
    pub message: Option<String>,
    pub run_id: Option<String>,
    pub error: Option<String>,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ack: Acks,
}

// Any other record can be read as a mark too, to get its acks.
/// Acks that have no other record to travel on.
#[serde_as]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename = "mark")]
pub struct Mark {
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ack: Acks,
}

/// One chat, from a sending program's `--status`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "outbox")]
pub struct OutboxState {
    pub chat: String,
    pub bot: String,
    pub waiting: u32,
    pub set_aside: Vec<Aside>,
    pub delivered: Option<Time>,
    pub held_until: Option<Time>,
    pub error: Option<String>,
}

/// A message that the service refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Aside {
    pub key: String,
    pub error: String,
    pub text: String,
}
