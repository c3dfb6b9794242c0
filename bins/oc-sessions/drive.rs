//! `send` and `spawn`, through the `openclaw` command.

use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use oc::ledger::{Ledger, StateOwner, slots};
use oc::openclaw::Store;
use oc::openclaw::gateway::command::{self, OpenClaw};
use oc::openclaw::transcript::history;
use oc::sys::cli::{self, Format};
use oc::sys::time;
use oc::text;
use oc::wire::{Kind, Output, Receipt, key};

use crate::catalog::{Catalog, Found, Spawned};

/// The text goes to `openclaw` as JSON in one argument, which Linux limits to 128 KiB.
const TEXT_LIMIT: usize = 100_000;

/// The text given, or standard input for `-` or none.
fn text_or_stdin(text: Option<&str>) -> Result<String> {
    let mut read = String::new();
    if text.is_none_or(|text| text == "-") {
        io::stdin()
            .take(2 * TEXT_LIMIT as u64)
            .read_to_string(&mut read)
            .context("cannot read standard input")?;
        read = read.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    }
    let text = text.filter(|text| *text != "-").unwrap_or(read.trim_end());
    ensure!(
        serde_json::to_string(text)?.len() <= TEXT_LIMIT,
        "the text is over 100 kB: put it in a file, and send its path"
    );
    if text.trim().is_empty() {
        Err(cli::usage("the text is empty"))
    } else {
        Ok(text.to_owned())
    }
}

/// Makes a call that can be repeated safely under one key, and names the key if the outcome is unknown.
fn once<T>(chosen: Option<&str>, call: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let key = chosen.map_or_else(|| format!("oc-{:032x}", fastrand::u128(..)), str::to_owned);
    call(&key).map_err(|error| {
        if command::has_timed_out(&error) {
            return anyhow::anyhow!(
                "{error}; it may still run, so retry with --idempotency-key {key}"
            );
        }
        error
    })
}

fn print(op: &str, key: String, run_id: Option<String>, format: Format) -> Result<()> {
    let mut out = Output::stdout()?;
    match format {
        Format::Json => out.put(&Receipt {
            key: Some(key),
            op: Some(op.into()),
            run_id,
            ..Receipt::default()
        })?,
        Format::Table => out.line(&text::clean(&format!(
            "{key}  run {}",
            run_id.as_deref().unwrap_or("unknown")
        )))?,
    }
    Ok(out.flush()?)
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .filter(|(key, _)| !key.trim().is_empty())
        .map(|(key, value)| (key.trim().into(), value.into()))
        .ok_or("expected KEY=VALUE")
}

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
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    meta: Vec<(String, String)>,
    /// Repeat an earlier call without a second turn [default: random]
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

impl Send {
    pub fn run(&self, catalog: &mut Catalog, format: Format) -> Result<()> {
        let (at, session) = catalog.find(&self.session, false)?;
        let (key, kind) = (
            session
                .session
                .key
                .clone()
                .context("OpenClaw's index does not list that session")?,
            session.session.kind(),
        );
        if let Some((actor, may)) = &catalog.actor
            && !may
                .can_send
                .as_ref()
                .map_or(!may.sandboxed, |kinds| kinds.contains(&kind))
        {
            bail!(
                "{actor} may not send to a {} session: see can_send in the policy file",
                kind.name()
            );
        }
        let mut message = text_or_stdin(self.text.as_deref())?;
        if !self.meta.is_empty() {
            // OpenClaw refuses fields that it does not know, so these travel in the text.
            let fields: serde_json::Map<_, _> = self
                .meta
                .iter()
                .map(|(key, value)| (key.clone(), value.as_str().into()))
                .collect();
            message += &format!("\n\nMetadata: {}", serde_json::Value::from(fields));
        }
        let store = &mut catalog.stores[at];
        let last = history::page(&mut store.transcript(&session.session.id), 1, None)?
            .pop()
            .and_then(|event| event.id);
        let openclaw = OpenClaw::serving(&catalog.settings, store, Some(&session))?;
        let run = once(self.idempotency_key.as_deref(), |once| {
            openclaw.send(&session, &message, once)
        })?;
        print("send", key.clone(), Some(run.clone()), format)?;
        if !self.wait {
            return Ok(());
        }
        openclaw.wait(&run, self.timeout)?;
        store.scan()?;
        // The turn may have begun a new transcript, and other stores may have the same key.
        let session = store
            .sessions()?
            .into_iter()
            .find(|session| session.session.handle() == key);
        let session = session.with_context(|| format!("{key} was removed during the turn"))?;
        let mut events = history::page(&mut store.transcript(&session.session.id), 200, None)?;
        let prompt = events
            .iter()
            .rposition(|event| event.kind == Kind::User && event.text() == message.trim());
        events.drain(
            ..prompt
                .max(events.iter().position(|event| event.id == last))
                .map_or(0, |at| at + 1),
        );
        events.retain(|event| event.kind == Kind::Assistant);
        crate::read::show(&session, events, format, "full")
    }
}

#[derive(clap::Args)]
pub struct Spawn {
    /// What the session is to do; with -, standard input
    task: String,
    /// A name for the session
    #[arg(long)]
    label: String,
    /// The session that it belongs under
    #[arg(long, value_name = "SESSION")]
    parent: Option<String>,
    /// The agent that runs it [default: the parent's, or OpenClaw's default]
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Repeat an earlier call without a second session [default: random]
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

/// The command for the gateway that has the parent, or else the agent.
fn gateway_for(
    catalog: &mut Catalog,
    agent: Option<&str>,
    parent: Option<&Found>,
) -> Result<OpenClaw> {
    if let Some((at, parent)) = parent {
        return OpenClaw::serving(&catalog.settings, &mut catalog.stores[*at], Some(parent));
    }
    let is_agents = |store: &Store| {
        store
            .location
            .agent
            .as_deref()
            .zip(agent)
            .is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
    };
    let at = catalog.stores.iter().position(is_agents).unwrap_or(0);
    let Some(store) = catalog.stores.get_mut(at) else {
        return OpenClaw::inherited(&catalog.settings);
    };
    // A damaged index is no reason to refuse a new session: the path of the store is still compared.
    let sessions = store.sessions().unwrap_or_default();
    let listed = sessions
        .into_iter()
        .filter(|session| session.session.key.is_some() && !session.archived);
    let newest = listed.max_by_key(|session| session.updated);
    OpenClaw::serving(&catalog.settings, store, newest.as_ref())
}

impl Spawn {
    pub fn run(&self, catalog: &mut Catalog, format: Format) -> Result<()> {
        if let Some((actor, may)) = &catalog.actor
            && !may.can_spawn.unwrap_or(!may.sandboxed)
        {
            bail!("{actor} may not spawn: see can_spawn in the policy file");
        }
        let (task, parent) = (
            text_or_stdin(Some(&self.task))?,
            self.parent
                .as_ref()
                .map(|name| catalog.find(name, false))
                .transpose()?,
        );
        let by = catalog.actor.as_ref().map(|(actor, _)| actor.clone());
        let has = |agent: &&str| {
            catalog
                .stores
                .iter()
                .any(|store| store.location.agent.as_deref() == Some(agent))
        };
        // With several agents, 2026.8 has no default of its own.
        let agent = self
            .agent
            .as_deref()
            .or(parent
                .as_ref()
                .and_then(|(_, parent)| parent.agent.as_deref()))
            .or(by.as_deref().filter(has))
            .or(Some("main").filter(has));
        if let Some((_, parent)) = &parent {
            // OpenClaw looks for a key such as `global` among the sessions of the new session's agent.
            let names_agent = key::parse(parent.session.handle()).agent.is_some();
            let is_anothers = parent
                .agent
                .as_deref()
                .zip(agent)
                .is_some_and(|(own, new)| !own.eq_ignore_ascii_case(new));
            ensure!(
                names_agent || !is_anothers,
                "that parent can only have sessions of its own agent: leave out --agent"
            );
        }
        let openclaw = gateway_for(catalog, agent, parent.as_ref())?;
        let (ledger, parent_key) = (
            Ledger::open(&catalog.settings.state_dir())?,
            parent.as_ref().map(|(_, parent)| parent.session.handle()),
        );
        let (key, run) = once(self.idempotency_key.as_deref(), |once| {
            openclaw.spawn(agent, parent_key, &self.label, &task, once)
        })?;
        if parent_key.is_some() || by.is_some() {
            ledger.amend(
                &StateOwner::Sessions,
                &slots::sessions::SPAWNED.about(&key),
                |spawned| {
                    *spawned = Spawned {
                        parent: parent_key.map(str::to_owned),
                        by: by.clone(),
                    }
                },
            )?;
        }
        print("spawn", key, run, format)
    }
}
