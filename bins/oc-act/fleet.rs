//! What is different on a fleet's collector.
//!
//! `oc-nats` has taken each command that names a host there. One that names none is ours: a question
//! is answered for the whole fleet, and a choice of sessions has every host's.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use oc::openclaw::Coverage;
use oc::openclaw::decode::status::RunStatus;
use oc::wire::{Action, Command, Notice, Owner, Session, key};

use crate::context::Context;
use crate::order;
use crate::rules::refuse;
use crate::siblings::Source;

/// The answer when no session fits. What the hosts have published may be behind, so it is no proof.
pub const NONE_KNOWN: &str = "None is known here. To ask one host, put @HOST after the command.";

/// The latest state of each session here, and of each that was active on a host in the last day.
/// The newest comes first.
pub fn sessions(context: &Context) -> Result<(Vec<Session>, Coverage)> {
    let mut by_thread = HashMap::<String, Session>::new();
    let coverage = Source::sessions(context)?.each(|record| {
        let Some(session) = record.parse::<Session>() else {
            return;
        };
        let thread = Owner::of_session(&session).thread();
        // After a reset, the old transcript's last record must not speak for the new one.
        let is_superseded = by_thread.get(&thread).is_some_and(|known| {
            known.session.id != session.session.id
                && (session.archived || known.updated > session.updated)
        });
        if !is_superseded {
            by_thread.insert(thread, session);
        }
    })?;
    let mut sessions: Vec<Session> = by_thread.into_values().collect();
    sessions.retain(|session| !session.archived && !key::is_internal(session.session.handle()));
    sessions.sort_by_key(|session| Reverse(session.updated));
    Ok((sessions, coverage))
}

pub fn is_running(session: &Session) -> bool {
    RunStatus::of(session.status.as_deref()) == Some(RunStatus::Running)
}

/// The answer of a collector with no OpenClaw, to a command that needs one.
pub fn answer_without_openclaw(command: &Command) -> Option<Result<Notice>> {
    use Action::*;
    if matches!(command.action, Status | Sessions | Cost | Report)
        || command.action.concerns_only_the_chat()
    {
        return None;
    }
    if order::stops_all(command) && command.host.is_none() {
        let text = "The order goes to every host, and each answers for itself.";
        return Some(Ok(Notice::new("Stop all", text)));
    }
    let name = command.action.name();
    Some(refuse(format!(
        "the collector has no OpenClaw. Reply to a host's message, or name the host: /{name} @HOST"
    )))
}
