//! `send`: starting a turn in a session, and with `--wait` printing its reply.

use std::time::Duration;

use anyhow::{Context, Result};
use oc::openclaw::Store;
use oc::openclaw::gateway::control::{OpenClaw, check_not_agents_shell};
use oc::openclaw::transcript::history;
use oc::sys::cli::Format;
use oc::sys::time;
use oc::wire::{Event, Kind};
use serde_json::{Map, Value};

use crate::catalog::{Catalog, Scope};
use crate::history::print_events;
use crate::turn;

/// The reply is looked for among this many of the session's last events.
const REPLY_WINDOW: usize = 200;

#[derive(clap::Args)]
pub struct Send {
    /// A key, a label or the start of an id
    session: String,
    /// The message; with - or none, standard input
    text: Option<String>,
    /// Wait for the turn to end, and print the reply
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = time::duration)]
    timeout: Duration,
    /// Add a field to a line of JSON under the message
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_field)]
    meta: Vec<Field>,
    /// Repeat an earlier call without a second turn [default: random]
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

#[derive(Clone)]
struct Field {
    name: String,
    value: String,
}

fn parse_field(text: &str) -> Result<Field, &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok(Field {
            name: name.trim().into(),
            value: value.into(),
        }),
        _ => Err("expected KEY=VALUE"),
    }
}

impl Send {
    pub fn run(&self, catalog: &mut Catalog, format: Format) -> Result<()> {
        check_not_agents_shell()?;
        let found = catalog.find(&self.session, Scope::Listed)?;
        let session = &found.session;
        let key = session
            .session
            .key
            .as_deref()
            .context("OpenClaw's index does not list that session")?;
        if let Some(actor) = &catalog.actor {
            actor.check_may_send(session.session.kind())?;
        }
        let message = self.message()?;

        let store = &mut catalog.stores[found.store_index];
        let last_event =
            history::page(&mut store.transcript(found.transcript_id()), 1, None)?.pop();
        let openclaw = OpenClaw::serving(&catalog.settings, store, Some(session))?;
        let run_id =
            turn::with_idempotency_key(self.idempotency_key.as_deref(), |idempotency_key| {
                openclaw.send(session, &message, idempotency_key)
            })?;
        turn::print_receipt("send", key, Some(&run_id), format)?;

        if self.wait {
            openclaw.wait(&run_id, self.timeout)?;
            let sent = Sent {
                key,
                message: &message,
                previous_event_id: last_event.and_then(|event| event.id),
            };
            sent.print_reply(store, format)?;
        }
        Ok(())
    }

    /// OpenClaw refuses parameters that it does not know, so the `--meta` fields travel in the text.
    fn message(&self) -> Result<String> {
        let text = turn::text_or_stdin(self.text.as_deref())?;
        if self.meta.is_empty() {
            return Ok(text);
        }
        let mut fields = Map::new();
        for field in &self.meta {
            fields.insert(field.name.clone(), field.value.as_str().into());
        }
        Ok(format!("{text}\n\nMetadata: {}", Value::Object(fields)))
    }
}

/// A message whose turn has ended.
struct Sent<'a> {
    key: &'a str,
    message: &'a str,
    /// The session's last event before the message was sent.
    previous_event_id: Option<String>,
}

impl Sent<'_> {
    fn print_reply(&self, store: &mut Store, format: Format) -> Result<()> {
        // The turn may have begun a new transcript, so the key is looked up again. Only this store
        // is searched, because others may have the same key.
        store.scan()?;
        let sessions = store.sessions()?;
        let session = sessions
            .iter()
            .find(|session| session.session.handle() == self.key)
            .with_context(|| format!("{} was removed during the turn", self.key))?;
        let mut transcript = store.transcript(&session.session.id);
        let mut events = history::page(&mut transcript, REPLY_WINDOW, None)?;
        let mut reply = events.split_off(self.reply_start(&events));
        reply.retain(|event| event.kind == Kind::Assistant);
        print_events(session, reply, format, "full")
    }

    /// The reply comes after our message, and after all that was there before we sent it.
    fn reply_start(&self, events: &[Event]) -> usize {
        let is_ours =
            |event: &Event| event.kind == Kind::User && event.text() == self.message.trim();
        let ours = events.iter().rposition(is_ours);
        let previous = events
            .iter()
            .position(|event| event.id == self.previous_event_id);
        ours.max(previous).map_or(0, |index| index + 1)
    }
}
