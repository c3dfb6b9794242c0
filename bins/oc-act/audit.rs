//! A command's line in the audit log.

use anyhow::Result;
use oc::ledger::audit;
use oc::sys::time::Time;
use oc::text;
use oc::wire::Notice;
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::context::Context;
use crate::order::{Content, Order};

/// The most characters in one field.
const LONGEST_FIELD: usize = 500;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    /// The answer was a question.
    Asked,
    /// The id was known, and got the answer that it had got before.
    Repeated,
    Refused,
    Failed,
}

/// `key`, `id` and `text` mean what they do in oc-clean's lines.
#[skip_serializing_none]
#[derive(Serialize)]
struct Line {
    ts: Time,
    action: Option<&'static str>,
    outcome: Outcome,
    key: Option<String>,
    id: Option<String>,
    command: Option<String>,
    by: Option<String>,
    rule: Option<String>,
    approval: Option<String>,
    /// The command's own text.
    argument: Option<String>,
    text: Option<String>,
}

pub fn log(context: &Context, order: &Order, outcome: Outcome, notice: &Notice) -> Result<()> {
    let tidy = |field: Option<&str>| {
        let field = field.filter(|field| !field.is_empty())?;
        Some(text::one_line(&context.masked(field, LONGEST_FIELD)))
    };
    let command = order.command();
    let session = notice.session.as_deref();
    let by = match &order.content {
        Content::Command(command) => &command.by,
        Content::Malformed { heading, .. } => &heading.by,
    };
    let line = Line {
        ts: Time::now(),
        action: command.map(|command| command.action.name()),
        outcome,
        key: tidy(session.and_then(|session| session.key.as_deref())),
        id: tidy(session.map(|session| session.id.as_str())),
        command: tidy(order.id()),
        by: tidy(by.as_deref()),
        rule: tidy(command.and_then(|command| command.rule.as_deref())),
        approval: tidy(command.and_then(|command| command.approval.as_deref())),
        argument: tidy(command.and_then(|command| command.text.as_deref())),
        text: tidy(Some(&notice.text)),
    };
    audit::append(&context.settings.state_dir(), &line)
}
