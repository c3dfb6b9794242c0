//! `approve` and `deny`.

use anyhow::{Context as _, Result, bail};
use oc::openclaw::gateway::approvals::{Decision, Request};
use oc::openclaw::gateway::control::OpenClaw;
use oc::wire::{Command, Notice, key};

use super::INTERRUPTED;
use crate::context::Context;
use crate::order;
use crate::rules::refuse;

fn approval_id(command: &Command) -> Result<&str> {
    match command.approval.as_deref() {
        Some(id) => Ok(id),
        None => refuse("the command names no approval"),
    }
}

pub fn decide(context: &Context, command: &Command, decision: Decision) -> Result<Notice> {
    let id = approval_id(command)?;
    let openclaw = OpenClaw::inherited(&context.settings)?;
    let Some(request) = openclaw.open_approval(id)? else {
        return refuse("the request is not open: it has been answered, or has expired");
    };
    if is_of_another_session(&request, command) {
        return refuse("the request is from another session");
    }
    if !request.decisions.contains(&decision) {
        return refuse("the request does not allow that answer");
    }
    openclaw.decide(&request, decision)?;
    let verb = match decision {
        Decision::AllowOnce => "Allowed once",
        Decision::Deny => "Denied",
    };
    let by = order::by_whom(command);
    let text = format!("{verb}{by}: the gateway has taken the answer.");
    Ok(context.notice_for(command, text))
}

fn is_of_another_session(request: &Request, command: &Command) -> bool {
    let named = command
        .session
        .as_ref()
        .and_then(|session| session.key.as_deref());
    match (named, request.session_key.as_deref()) {
        (Some(named), Some(asking)) => {
            !key::job_key(named).eq_ignore_ascii_case(key::job_key(asking))
        }
        _ => false,
    }
}

/// The gateway does not say whose answer closed a request, so even a closed one is not our success.
pub fn recover(context: &Context, command: &Command) -> Result<Notice> {
    let id = approval_id(command)?;
    let openclaw = OpenClaw::inherited(&context.settings).context(INTERRUPTED)?;
    match openclaw.open_approval(id).context(INTERRUPTED)? {
        Some(_) => bail!("{INTERRUPTED}, and the request is still open"),
        None => bail!("{INTERRUPTED}. The request is closed, perhaps by this answer"),
    }
}
