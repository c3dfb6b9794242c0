//! Whether OpenClaw's stores can be read, and its gateway watched.

use anyhow::{Result, anyhow, bail};
use oc::config::settings::Settings;
use oc::openclaw::discover::config::Config;
use oc::openclaw::discover::home;
use oc::openclaw::gateway::client::{self, Endpoint, GatewayError, Scope};
use oc::openclaw::{self, Root, SchemaNumber, Store};
use oc::sys::time::{self, Time};
use oc::text::plural;
use oc::wire::Session;

use super::{Doctor, budgets};
use crate::stages;

impl Doctor {
    pub(super) fn check_openclaw(&mut self, settings: &Settings) -> Result<()> {
        for root in Root::all(&[], settings).unwrap_or_default() {
            self.check_root(&root, settings)?;
        }
        for doubt in budgets::doubts(settings) {
            self.note("budget", doubt)?;
        }
        self.check_gateway(settings)
    }

    fn check_root(&mut self, root: &Root, settings: &Settings) -> Result<()> {
        let locations = match root.must_exist().and_then(|()| root.locations(settings)) {
            Ok(locations) => locations,
            Err(error) if root.is_gateway() => return self.fail("store", format!("{error:#}")),
            Err(error) => {
                let problem = format!(
                    "{}; SESSIONS_DIR or AGENTS names another place",
                    openclaw::explain(&error)
                );
                return self.fail("store", problem);
            }
        };
        if locations.is_empty() {
            let path = root.path.display();
            let problem =
                format!("no agent in {path}: talk to the agent once, or set SESSIONS_DIR");
            return self.fail("store", problem);
        }
        for location in locations {
            let mut store = Store::new(location);
            self.report("store", examine_store(&mut store))?;
            if let Some(number) = store.schema_number()
                && number > SchemaNumber::NEWEST_KNOWN
            {
                let note = format!(
                    "{} has schema {}, which is newer than any that oc knows ({}): if messages are missing, upgrade oc",
                    store.location.path.display(),
                    number.0,
                    SchemaNumber::NEWEST_KNOWN.0
                );
                self.note("store", note)?;
            }
        }
        Ok(())
    }

    fn check_gateway(&mut self, settings: &Settings) -> Result<()> {
        if stages::is_off(settings, "OC_STAGE_PULSE") {
            return self.note("gateway", "not watched, since OC_STAGE_PULSE is off");
        }
        let endpoint = match Endpoint::find(settings) {
            Ok(Some(endpoint)) => endpoint,
            Ok(None) => {
                let note =
                    "not watched, since none is known: `oc-monitor setup --gateway URL` names one";
                return self.note("gateway", note);
            }
            // The feed does without a configuration, so one that cannot be read is only a note.
            Err(error) if Config::load(settings, &home::state_dir(settings)).is_err() => {
                return self.note("gateway", format!("not watched: {error:#}"));
            }
            Err(error) => return self.fail("gateway", format!("{error:#}")),
        };
        let address = &endpoint.address;
        match client::examine(&endpoint, Scope::Read) {
            Ok(hello) => {
                let scopes = hello.scopes.join(", ");
                let found = format!("{address}: OpenClaw {}, with {scopes}", hello.version);
                self.print("ok", "gateway", &found)
            }
            Err(error @ GatewayError::NoCredentials) => {
                self.note("gateway", format!("{address}: {error}"))
            }
            Err(error) if error.fault() == client::Fault::Absent => {
                let problem =
                    format!("{address}: {error}: start it, or correct OPENCLAW_GATEWAY_URL");
                self.fail("gateway", problem)
            }
            Err(error) => self.fail("gateway", format!("{address}: {error}")),
        }
    }
}

/// Reads a store, and says what it holds.
fn examine_store(store: &mut Store) -> Result<String> {
    let path = store.location.path.display().to_string();
    let sessions = read_sessions(store).map_err(|error| anyhow!(openclaw::explain(&error)))?;
    let is_empty = store.count() == 0 && !store.is_sqlite() && !store.location.sessions.exists();
    // An agent that nobody has talked to is empty too, and that is no mistake.
    if is_empty && store.location.agent.is_none() {
        bail!("{path} holds no sessions: correct SESSIONS_DIR or AGENTS");
    }

    let kind = if store.location.is_remote() {
        "through the gateway"
    } else if store.is_sqlite() {
        "SQLite"
    } else {
        "JSONL"
    };
    let mut found = format!("{path}: {kind}, {}", plural(sessions.len(), "session"));
    let now = Time::now();
    let times = sessions.iter().filter_map(|session| session.updated);
    if let Some(last) = times.filter(|at| !at.is_ahead_of(now)).max() {
        found.push_str(&format!(", last active {} ago", time::brief(now - last)));
    }
    Ok(found)
}

fn read_sessions(store: &mut Store) -> Result<Vec<Session>> {
    store.scan()?;
    match store.problems.pop() {
        Some(problem) => Err(problem),
        None => store.sessions(),
    }
}
