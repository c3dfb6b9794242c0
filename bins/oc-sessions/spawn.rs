//! `spawn`: making a session and starting it on a task.

use anyhow::{Result, ensure};
use oc::ledger::Ledger;
use oc::ledger::spawns::SpawnNote;
use oc::openclaw::Store;
use oc::openclaw::gateway::control::{FIRST_AGENT, NewSession, OpenClaw, check_not_agents_shell};
use oc::sys::cli::Format;
use oc::wire::key;

use crate::catalog::{Catalog, Found, Scope};
use crate::turn;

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

impl Spawn {
    pub fn run(&self, catalog: &mut Catalog, format: Format) -> Result<()> {
        check_not_agents_shell()?;
        if let Some(actor) = &catalog.actor {
            actor.check_may_spawn()?;
        }
        let task = turn::text_or_stdin(Some(&self.task))?;
        let parent = match &self.parent {
            Some(name) => Some(catalog.find(name, Scope::Listed)?),
            None => None,
        };
        let parent = parent.as_ref();
        let agent = self.choose_agent(catalog, parent);
        let agent = agent.as_deref();
        if let Some(parent) = parent {
            check_parent(parent, agent)?;
        }

        let openclaw = gateway_for(catalog, agent, parent)?;
        // The ledger is opened first, so that a broken one stops us before a session is made.
        let ledger = Ledger::open(&catalog.settings.state_dir())?;
        let new = NewSession {
            agent,
            parent_key: parent.map(Found::key),
            label: &self.label,
            task: &task,
        };
        let created =
            turn::with_idempotency_key(self.idempotency_key.as_deref(), |idempotency_key| {
                openclaw.spawn(&new, idempotency_key)
            })?;

        let note = SpawnNote {
            parent: new.parent_key.map(str::to_owned),
            spawner: catalog.actor.as_ref().map(|actor| actor.name.clone()),
        };
        if note.parent.is_some() || note.spawner.is_some() {
            note.save(&ledger, &created.key)?;
        }
        turn::print_receipt("spawn", &created.key, created.run_id.as_deref(), format)
    }

    /// With several agents, OpenClaw 2026.8 has no default of its own, so one is named if possible.
    fn choose_agent(&self, catalog: &Catalog, parent: Option<&Found>) -> Option<String> {
        let has_store = |agent: &&str| {
            catalog
                .stores
                .iter()
                .any(|store| agent_of(store) == Some(agent))
        };
        let parents_agent = parent.and_then(|parent| parent.session.agent.as_deref());
        let actor = catalog.actor.as_ref().map(|actor| actor.name.as_str());
        let fallback = [actor, Some(FIRST_AGENT)]
            .into_iter()
            .flatten()
            .find(has_store);
        self.agent
            .as_deref()
            .or(parents_agent)
            .or(fallback)
            .map(str::to_owned)
    }
}

fn agent_of(store: &Store) -> Option<&str> {
    store.location.agent.as_deref()
}

/// OpenClaw looks for a parent with a key such as `global` among the sessions of the new session's
/// agent, so under another agent it would take the wrong one.
fn check_parent(parent: &Found, agent: Option<&str>) -> Result<()> {
    let key_names_agent = key::parse(parent.key()).agent.is_some();
    let agents_differ = match (parent.session.agent.as_deref(), agent) {
        (Some(parents), Some(new)) => !parents.eq_ignore_ascii_case(new),
        _ => false,
    };
    ensure!(
        key_names_agent || !agents_differ,
        "that parent can only have sessions of its own agent: leave out --agent"
    );
    Ok(())
}

/// The gateway that has the parent, or else the agent, or else the first store.
fn gateway_for(
    catalog: &mut Catalog,
    agent: Option<&str>,
    parent: Option<&Found>,
) -> Result<OpenClaw> {
    if let Some(parent) = parent {
        let store = &mut catalog.stores[parent.store_index];
        return OpenClaw::serving(&catalog.settings, store, Some(&parent.session));
    }
    let belongs_to_agent = |store: &Store| match (agent_of(store), agent) {
        (Some(owner), Some(agent)) => owner.eq_ignore_ascii_case(agent),
        _ => false,
    };
    let store_index = catalog
        .stores
        .iter()
        .position(belongs_to_agent)
        .unwrap_or(0);
    let Some(store) = catalog.stores.get_mut(store_index) else {
        return OpenClaw::inherited(&catalog.settings);
    };
    // A damaged index is no reason to refuse a new session: the path of the store is still compared.
    let sessions = store.sessions().unwrap_or_default();
    let newest_listed = sessions
        .iter()
        .filter(|session| session.session.key.is_some() && !session.archived)
        .max_by_key(|session| session.updated);
    OpenClaw::serving(&catalog.settings, store, newest_listed)
}
