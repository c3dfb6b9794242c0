//! Orders, and the questions and buttons that lead to them.
//!
//! None of these records has acks, so an older stage that lets one reach a sink blocks nothing.

use std::ops::Not;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_with::{DefaultOnNull, serde_as, skip_serializing_none};
use strum::{IntoStaticStr, VariantArray};

use super::SessionRef;
use crate::sys::time::Time;

/// An order for `oc-act`, from a person, a script or a rule.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename = "command")]
pub struct Command {
    pub action: Action,
    pub session: Option<Arc<SessionRef>>,
    /// The message, the task or the argument.
    pub text: Option<String>,
    /// Commands with the same id are carried out once.
    pub id: Option<String>,
    /// When the order was given.
    pub ts: Option<Time>,
    /// Who gave it.
    pub by: Option<String>,
    pub host: Option<Arc<str>>,
    /// The id of the approval to allow or deny.
    pub approval: Option<String>,
    /// The rule whose alerts are to be muted, or that gave the order.
    pub rule: Option<String>,
    /// The order is about the session as it was then, so not about a later run or conversation.
    pub as_of: Option<Time>,
    /// Nothing is to be done yet: the answer asks whether the order is meant.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Not::not")]
    pub ask: bool,
}

impl Command {
    /// The `text` of a stop that ends every run.
    pub const ALL: &str = "all";

    /// Whether it is a stop or a mute of everything, whatever message it was a reply to.
    pub fn is_for_all(&self) -> bool {
        let text = self.text.as_deref().unwrap_or_default().trim();
        match self.action {
            Action::Stop => text.eq_ignore_ascii_case(Command::ALL),
            Action::Mute => text
                .split_whitespace()
                .any(|word| word.eq_ignore_ascii_case(Command::ALL)),
            _ => false,
        }
    }

    /// The host that it names, or else that its session does.
    pub fn host_meant(&self) -> Option<&Arc<str>> {
        let of_session = self.session.as_ref().and_then(|it| it.host.as_ref());
        self.host.as_ref().or(of_session)
    }

    /// Whether the machine with this name is the one to carry it out.
    pub fn is_for(&self, this_host: &str) -> bool {
        let is_this = |host: &Arc<str>| host.eq_ignore_ascii_case(this_host);
        self.action.concerns_only_the_chat() || self.host_meant().is_none_or(is_this)
    }

    pub fn new(action: Action) -> Command {
        Command {
            action,
            session: None,
            text: None,
            id: None,
            ts: None,
            by: None,
            host: None,
            approval: None,
            rule: None,
            as_of: None,
            ask: false,
        }
    }
}

/// What a command does.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Stop,
    Compact,
    Reset,
    Send,
    Spawn,
    Approve,
    Deny,
    Status,
    Sessions,
    History,
    Cost,
    Report,
    Mute,
    Unmute,
    /// Lets runs go on under the budgets that are exceeded. `oc-health` obeys it.
    Lift,
    /// Answers no to a question.
    Cancel,
}

impl Action {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether it is carried out where the chat is, whichever host it is about.
    pub fn concerns_only_the_chat(self) -> bool {
        matches!(self, Action::Mute | Action::Unmute | Action::Cancel)
    }

    /// Whether it does more than answer.
    pub fn changes_something(self) -> bool {
        use Action::*;
        !matches!(self, Status | Sessions | History | Cost | Report | Cancel)
    }
}

/// A command that is offered to a person.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "button"))]
pub struct Button {
    pub label: String,
    pub command: Command,
    /// In an op, the name of the alert with which the button goes.
    pub alert: Option<String>,
}

impl Button {
    pub fn new(label: impl Into<String>, command: Command) -> Button {
        Button {
            label: label.into(),
            command,
            alert: None,
        }
    }

    /// `[Stop] [Mute 1h]`, for where there are no buttons to show.
    pub fn labels(buttons: &[Button]) -> String {
        let labels = buttons.iter().map(|button| format!("[{}]", button.label));
        labels.collect::<Vec<_>>().join(" ")
    }
}

/// Something that an agent may do only if a person allows it.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename = "approval")]
pub struct Approval {
    pub id: String,
    pub state: ApprovalState,
    /// All that would be run or done.
    pub text: Option<String>,
    /// A secret in the text has been masked already.
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Not::not")]
    pub masked: bool,
    /// The directory that a command would run in.
    pub cwd: Option<String>,
    pub expires: Option<Time>,
    /// Who answered.
    pub by: Option<String>,
    pub ts: Option<Time>,
    pub host: Option<Arc<str>>,
    pub agent: Option<Arc<str>>,
    pub session: Option<Arc<SessionRef>>,
    #[serde_as(deserialize_as = "DefaultOnNull")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Button>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "snake_case")]
pub enum ApprovalState {
    #[default]
    Open,
    Allowed,
    Denied,
    Expired,
}
