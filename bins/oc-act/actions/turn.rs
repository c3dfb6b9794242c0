//! `send` and `spawn`: starting a turn with a person's words.

use anyhow::{Context as _, Result, bail};
use oc::ledger::Ledger;
use oc::ledger::spawns::SpawnNote;
use oc::openclaw::gateway::control::{ControlError, Listed, NewSession, OpenClaw};
use oc::wire::{Command, Notice, SessionRef};
use oc::{text, warn};

use super::INTERRUPTED;
use crate::context::Context;
use crate::{order, target};

/// How much of a task goes into its session's label, and how much of the idempotency key.
const TASK_IN_LABEL: usize = 32;
const KEY_IN_LABEL: usize = 5;

/// A command with an id always has the same key, by which its message can be found after a crash.
fn idempotency_key(command: &Command) -> String {
    let number = match &command.id {
        Some(id) => xxhash_rust::xxh3::xxh3_128(id.as_bytes()),
        None => fastrand::u128(..),
    };
    format!("oc-{number:032x}")
}

fn words(command: &Command) -> &str {
    command.text.as_deref().unwrap_or_default()
}

pub fn send(context: &Context, command: &Command) -> Result<Notice> {
    let Listed { openclaw, live } = target::on_gateway(context, order::session(command)?)?;
    let key = idempotency_key(command);
    let finding = match openclaw.send(&live.session, words(command), &key) {
        Ok(_) if live.is_running => "the gateway has it, and the session is still busy with a turn",
        Ok(_) => "the gateway has it, and has started a turn",
        Err(error) if ControlError::is_unanswered(&error) => {
            return find_message(context, command).map_err(|_| {
                error.context("it may still arrive, so look before sending it again")
            });
        }
        Err(error) => return Err(error),
    };
    let text = format!("Sent{}: {finding}.", order::by_whom(command));
    Ok(context.notice_under(&live.session, text))
}

/// Looks for a message whose fate is unknown. It is never sent again.
pub fn find_message(context: &Context, command: &Command) -> Result<Notice> {
    let Listed { openclaw, live } =
        target::on_gateway(context, order::session(command)?).context(INTERRUPTED)?;
    let key = idempotency_key(command);
    if !openclaw
        .has_message(&live.session, &key)
        .context(INTERRUPTED)?
    {
        bail!(
            "{INTERRUPTED}, and the message is not in the session. It may yet be queued, so look before sending it again"
        );
    }
    let by = order::by_whom(command);
    let text = format!("Sent{by}: the message is in the session.");
    Ok(context.notice_under(&live.session, text))
}

/// OpenClaw wants labels to be unique, which also keeps a repeat from making a second session.
fn label(context: &Context, command: &Command, idempotency_key: &str) -> String {
    let task = text::one_line(&context.masked(words(command), TASK_IN_LABEL));
    let tag = &idempotency_key[idempotency_key.len() - KEY_IN_LABEL..];
    format!("{task} ({tag})")
}

/// Where a new session is to be.
struct Place {
    openclaw: OpenClaw,
    agent: Option<String>,
    parent_key: Option<String>,
}

impl Place {
    fn of(context: &Context, command: &Command) -> Result<Place> {
        let Some(parent) = &command.session else {
            let openclaw = OpenClaw::inherited(&context.settings)?;
            return Ok(Place {
                agent: openclaw.default_agent()?,
                openclaw,
                parent_key: None,
            });
        };
        let Listed { openclaw, live } = target::on_gateway(context, parent)?;
        Ok(Place {
            openclaw,
            agent: live.session.agent.as_deref().map(str::to_owned),
            parent_key: Some(live.key().to_owned()),
        })
    }
}

pub fn spawn(context: &Context, command: &Command) -> Result<Notice> {
    let place = Place::of(context, command)?;
    let key = idempotency_key(command);
    let label = label(context, command, &key);
    let new = NewSession {
        agent: place.agent.as_deref(),
        parent_key: place.parent_key.as_deref(),
        label: &label,
        task: words(command),
    };
    let created = match place.openclaw.spawn(&new, &key) {
        Ok(created) => created,
        Err(error) if ControlError::is_unanswered(&error) => {
            return find_spawned(context, command)
                .map_err(|_| error.context("it may still start, so look before trying again"));
        }
        Err(error) => return Err(error),
    };
    if let Err(error) = note_parent(context, &created.key, place.parent_key) {
        warn!("{error:#}");
    }
    let session = SessionRef {
        key: Some(created.key),
        label: Some(label),
        ..SessionRef::default()
    };
    let by = order::by_whom(command);
    let text = format!("Spawned{by}: the new session has started on its task.");
    Ok(context.notice_about(&session, text))
}

fn note_parent(context: &Context, key: &str, parent: Option<String>) -> Result<()> {
    if parent.is_none() {
        return Ok(());
    }
    let note = SpawnNote {
        parent,
        spawner: None,
    };
    note.save(&Ledger::open(&context.settings.state_dir())?, key)
}

/// Looks for a session whose fate is unknown. It is never made again.
pub fn find_spawned(context: &Context, command: &Command) -> Result<Notice> {
    let place = Place::of(context, command).context(INTERRUPTED)?;
    let label = label(context, command, &idempotency_key(command));
    let Some(live) = place.openclaw.find_by_label(&label).context(INTERRUPTED)? else {
        bail!("{INTERRUPTED}, and no session was made");
    };
    let by = order::by_whom(command);
    let text = format!("Spawned{by}: the new session is there.");
    Ok(context.notice_under(&live.session, text))
}
