//! From a path that the user gave to the stores in it.
//!
//! A [`Root`] may be a state directory, its `agents` directory, one agent's directory, a directory
//! of sessions, an index, a database or one file. It need not exist yet, so which of these it is
//! is decided each time that its [`Location`]s are asked for. A root may also be a gateway, which has
//! a store for each of its agents.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::agents::{self, AGENTS_DIR, MAIN_AGENT};
use super::config::{CONFIG_FILE, Config};
use super::home;
use super::location::{self, INDEX, Location, parent_of, resolved};
use super::source::{self, Reason};
use crate::config::settings::Settings;
use crate::openclaw::remote::RemoteGateway;
use crate::openclaw::storage::errors::is_absent;

/// How every SQLite database starts.
const SQLITE_MAGIC: &[u8] = b"SQLite format 3";

pub struct Root {
    /// The path with its links followed.
    pub path: PathBuf,
    given: PathBuf,
    /// The display name that `AGENTS` gives to its agent.
    name: Option<Arc<str>>,
    kind: Kind,
    gateway: Option<Rc<RemoteGateway>>,
}

/// What is known of a root from the start.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Nobody chose it: it is where OpenClaw keeps its state.
    DefaultStateDir,
    /// Nobody chose it either: it is the gateway that the settings lead to.
    DefaultGateway(Reason),
    Database,
    Other,
}

impl Root {
    fn new(path: &Path, name: Option<String>, kind: Kind) -> Root {
        Root {
            path: resolved(path),
            given: path.to_owned(),
            name: name.map(Arc::from),
            kind,
            gateway: None,
        }
    }

    fn of_gateway(gateway: Rc<RemoteGateway>, kind: Kind) -> Root {
        Root {
            path: gateway.path(),
            given: gateway.path(),
            name: None,
            kind,
            gateway: Some(gateway),
        }
    }

    /// The root for a user who has named none. `reason` is the one to read the gateway, if any.
    fn by_default(settings: &Settings, reason: Option<Reason>) -> Result<Root> {
        Ok(match reason {
            Some(reason) => {
                let gateway = source::own_gateway(settings, reason)?;
                Root::of_gateway(gateway, Kind::DefaultGateway(reason))
            }
            None => Root::new(&home::state_dir(settings), None, Kind::DefaultStateDir),
        })
    }

    fn chosen(path: &Path, name: Option<String>) -> Root {
        let has_extension = path.extension().is_some_and(|found| found == "sqlite");
        let kind = if has_extension || starts_as_a_database(path) {
            Kind::Database
        } else {
            Kind::Other
        };
        Root::new(path, name, kind)
    }

    /// The paths given, or else those in the settings, or else OpenClaw's state directory or gateway.
    pub fn all(paths: &[PathBuf], settings: &Settings) -> Result<Vec<Root>> {
        let configured = settings.agents()?;
        let mut roots = Vec::new();
        for path in paths {
            if source::is_gateway(path) {
                let gateway = source::named_gateway(path, settings)?;
                roots.push(Root::of_gateway(gateway, Kind::Other));
                continue;
            }
            let same = configured
                .iter()
                .find(|agent| resolved(&agent.path) == resolved(path));
            let name = same.and_then(|agent| agent.name.clone());
            roots.push(Root::chosen(path, name));
        }
        if roots.is_empty() && !source::is_gateway_chosen(settings)? {
            for agent in configured {
                roots.push(Root::chosen(&agent.path, agent.name));
            }
        }
        if roots.is_empty() {
            // `oc-monitor doctor` reports a bad configuration.
            let dir = home::state_dir(settings);
            let config = Config::load(settings, &dir).unwrap_or(Config {
                dir,
                ..Config::default()
            });
            let reason = source::reason_for_gateway(settings, &config)?;
            roots.push(Root::by_default(settings, reason)?);
        }
        Ok(roots)
    }

    pub fn is_gateway(&self) -> bool {
        self.gateway.is_some()
    }

    pub(in crate::openclaw) fn gateway(&self) -> Option<&Rc<RemoteGateway>> {
        self.gateway.as_ref()
    }

    /// The root to read in place of one that nobody chose, if the sessions have moved between files
    /// and a gateway's own database.
    pub(in crate::openclaw) fn successor(&self, settings: &Settings) -> Option<Root> {
        match self.kind {
            // An `openclaw` command that is first run here makes a directory, but moves no session.
            Kind::DefaultGateway(Reason::NoFiles) | Kind::Database | Kind::Other => return None,
            Kind::DefaultStateDir | Kind::DefaultGateway(_) => {}
        }
        // A configuration that cannot be read may be half written, and changes nothing.
        let config = Config::load(settings, &home::state_dir(settings)).ok()?;
        let reason = source::reason_for_gateway(settings, &config).ok()?;
        // Files that have vanished are a fault to tell of, and no reason to stop watching for them.
        if reason.is_some() == self.is_gateway() || reason == Some(Reason::NoFiles) {
            return None;
        }
        Root::by_default(settings, reason).ok()
    }

    /// Follows the path's links afresh, since one may lead elsewhere by now.
    pub fn resolve_again(&mut self) {
        if !self.is_gateway() {
            self.path = resolved(&self.given);
        }
    }

    /// Says what is wrong if the path does not exist, or is a directory that we may not enter.
    pub fn must_exist(&self) -> Result<()> {
        if self.is_gateway() {
            return Ok(());
        }
        let reached = if self.path.is_dir() {
            self.path.join(".").metadata()
        } else {
            self.path.metadata()
        };
        let Err(error) = reached else {
            return Ok(());
        };
        let path = self.path.display();
        if !is_absent(&error) {
            return Err(error).with_context(|| format!("cannot read {path}"));
        }
        // The move to SQLite can leave an agent with no `sessions` directory.
        if location::is_sessions_dir_beside_database(&self.path) {
            return Ok(());
        }
        if self.kind == Kind::DefaultStateDir {
            bail!("no OpenClaw in {path}: give a path, or set OPENCLAW_STATE_DIR");
        }
        bail!("cannot read {path}: {error}: restore it, or correct the path")
    }

    /// The directories in which a new store would first show.
    pub fn watch_dirs(&self) -> Vec<PathBuf> {
        if self.is_gateway() {
            return Vec::new();
        }
        vec![self.path.clone(), self.path.join(AGENTS_DIR)]
    }

    /// The stores that are there now, with their agents' display names.
    pub fn locations(&self, settings: &Settings) -> Result<Vec<Location>> {
        let mut found = self.find_locations(settings)?;
        let is_alone = found.len() == 1;
        // Our own settings name an agent before OpenClaw's configuration does.
        for location in &mut found {
            if location.models.is_none() {
                location.models = agents::models_above(location, settings);
            }
            let is_main = location.agent.as_deref().is_none_or(|id| id == MAIN_AGENT);
            if self.name.is_some() && (is_alone || is_main) {
                location.name = self.name.clone();
            } else if is_main && let Some(name) = settings.get("AGENT_NAME") {
                location.name = Some(name.into());
            }
        }
        Ok(found)
    }

    fn find_locations(&self, settings: &Settings) -> Result<Vec<Location>> {
        if let Some(gateway) = &self.gateway {
            let is_here = self.kind == Kind::DefaultGateway(Reason::PostgreSql);
            let state_dir = is_here.then(|| home::state_dir(settings));
            let agents = gateway.agents()?.into_iter();
            let locate = |agent| Location::of_remote(agent, state_dir.as_deref());
            return Ok(agents.map(locate).collect());
        }
        let path = &self.path;
        let location = if self.kind == Kind::Database {
            Location::of_database(path)
        } else if path.ends_with(INDEX) {
            Location::of_index(path)
        } else if path.is_file() || is_transcript_to_come(path) {
            Location::of_file(path)
        } else if self.kind == Kind::DefaultStateDir || is_state_dir(path) {
            return agents::locations(path, settings);
        } else if path.ends_with(AGENTS_DIR) {
            return agents::locations(parent_of(path), settings);
        } else if location::is_agent_dir(path) {
            Location::of_agent(path)
        } else {
            Location::around(path)
        };
        Ok(vec![location])
    }
}

fn starts_as_a_database(path: &Path) -> bool {
    // Opening a named pipe would wait for its writer.
    if !path.is_file() {
        return false;
    }
    let mut start = [0; SQLITE_MAGIC.len()];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == SQLITE_MAGIC
}

/// Whether a path that is not a file is named as a transcript or an archive is.
fn is_transcript_to_come(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains(".jsonl") && !path.is_dir()
}

fn is_state_dir(path: &Path) -> bool {
    path.join(AGENTS_DIR).is_dir() || path.join(CONFIG_FILE).exists()
}
