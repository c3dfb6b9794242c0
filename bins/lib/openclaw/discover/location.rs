//! Where the files of one store are.
//!
//! An agent's directory has `sessions/`, with an index and a JSONL file for each transcript. Later
//! versions of OpenClaw keep the same things in a database under `agent/`. A [`Location`] names
//! both places, since a store can move from one to the other while it is followed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::agents::AGENTS_DIR;
use super::config::Config;
use super::runtimes::ConfiguredRuntimes;
use super::windows::ConfiguredWindows;
use crate::openclaw::remote::RemoteAgent;
use crate::openclaw::storage::backup_header::Header;
use crate::openclaw::storage::errors::may_exist;

const DATABASE: &str = "openclaw-agent.sqlite";
pub(super) const INDEX: &str = "sessions.json";
const SESSIONS_DIR: &str = "sessions";
const DATABASE_DIR: &str = "agent";

/// Where one agent's sessions are, or will be.
#[derive(Clone)]
pub struct Location {
    /// Names the store. It is the same for files and database, and by whichever path it was reached.
    pub path: PathBuf,
    pub agent: Option<Arc<str>>,
    /// The agent's display name.
    pub name: Option<Arc<str>>,
    pub sessions: PathBuf,
    pub index: PathBuf,
    pub database: Option<PathBuf>,
    /// What the configuration of its OpenClaw says, if that was found.
    pub(crate) models: Option<Arc<ConfiguredModels>>,
    /// The one file that was asked for.
    pub(crate) only: Option<String>,
    /// The database was asked for by name.
    pub(crate) is_database: bool,
    /// Set if the sessions are read through a gateway. Then no path here leads to them.
    pub(in crate::openclaw) remote: Option<RemoteAgent>,
}

/// What OpenClaw's configuration says of the models, for sessions whose index entry does not.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct ConfiguredModels {
    pub windows: ConfiguredWindows,
    runtimes: ConfiguredRuntimes,
}

impl ConfiguredModels {
    pub(super) fn of(config: &Config) -> Arc<ConfiguredModels> {
        Arc::new(ConfiguredModels {
            windows: ConfiguredWindows::of(config),
            runtimes: ConfiguredRuntimes::of(config),
        })
    }
}

impl Location {
    /// The store in an agent's directory.
    pub(super) fn of_agent(dir: &Path) -> Location {
        // Outside `agents/`, OpenClaw puts the database beside the index. A copy may have it in either place.
        let beside_index = dir.join(SESSIONS_DIR).join(DATABASE);
        let database = if !parent_of(dir).ends_with(AGENTS_DIR) && beside_index.exists() {
            beside_index
        } else {
            dir.join(DATABASE_DIR).join(DATABASE)
        };
        Location {
            path: dir.to_owned(),
            agent: dir.file_name().map(|name| name.to_string_lossy().into()),
            database: Some(database),
            ..Location::of_plain_dir(&dir.join(SESSIONS_DIR))
        }
    }

    /// A store that has all its files in one directory, and belongs to no known agent.
    fn of_plain_dir(dir: &Path) -> Location {
        Location {
            path: dir.to_owned(),
            agent: None,
            name: None,
            sessions: dir.to_owned(),
            index: dir.join(INDEX),
            database: Some(dir.join(DATABASE)),
            models: None,
            only: None,
            is_database: false,
            remote: None,
        }
    }

    /// The store of a gateway's agent. `state_dir` is the gateway's, if that is on this machine.
    pub(super) fn of_remote(agent: RemoteAgent, state_dir: Option<&Path>) -> Location {
        let path = PathBuf::from(format!("{}/{}", agent.gateway.address, agent.id));
        // The agent's models and their prices are configured beside where its files would be.
        let sessions = match state_dir {
            Some(dir) => dir.join(AGENTS_DIR).join(&agent.id).join(SESSIONS_DIR),
            None => path.clone(),
        };
        Location {
            agent: Some(agent.id.as_str().into()),
            name: agent.name.as_deref().map(Arc::from),
            sessions,
            database: None,
            remote: Some(agent),
            ..Location::of_plain_dir(&path)
        }
    }

    /// Whether the store is read through a gateway.
    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// The store that has files in `dir`.
    pub(super) fn around(dir: &Path) -> Location {
        let is_sessions_dir = dir.ends_with(SESSIONS_DIR);
        let is_database_dir = dir.ends_with(DATABASE_DIR) && may_exist(&dir.join(DATABASE));
        match dir.parent() {
            Some(agent_dir) if is_sessions_dir || is_database_dir => Location::of_agent(agent_dir),
            _ => Location::of_plain_dir(dir),
        }
    }

    /// The store that has this index. `session.store` may give an index any name.
    pub(super) fn of_index(index: &Path) -> Location {
        let dir = parent_of(index);
        if index.ends_with(INDEX) {
            return Location::around(dir);
        }
        Location {
            path: index.to_owned(),
            index: index.to_owned(),
            database: Some(index.with_extension("sqlite")),
            ..Location::of_plain_dir(dir)
        }
    }

    /// The store that OpenClaw uses when `session.store` is this path, by its own rules.
    pub(super) fn of_setting(store: &Path) -> Location {
        let dir = parent_of(store);
        if store.extension().is_some_and(|found| found == "sqlite") {
            return Location::of_database(store);
        }
        let mut location = Location::of_index(store);
        let is_in_agents_dir =
            dir.ends_with(SESSIONS_DIR) && parent_of(parent_of(dir)).ends_with(AGENTS_DIR);
        if store.ends_with(INDEX) && !is_in_agents_dir {
            location.database = Some(dir.join(DATABASE));
        }
        location
    }

    /// Whether OpenClaw may have made any of it yet.
    pub(super) fn may_exist(&self) -> bool {
        self.has_database() || (!self.is_database && may_exist(&self.sessions))
    }

    pub(super) fn has_database(&self) -> bool {
        self.database.as_deref().is_some_and(may_exist)
    }

    /// The store in a database that the user named.
    pub(super) fn of_database(database: &Path) -> Location {
        let mut location = Location::around(parent_of(database));
        // A copy beside the agent's own database is another store, with positions of its own.
        if location.database.as_deref() != Some(database) {
            location.path = database.to_owned();
            location.database = Some(database.to_owned());
        }
        location.is_database = true;
        location
    }

    /// A store of one transcript, archive or backup.
    pub(super) fn of_file(file: &Path) -> Location {
        let mut location = Location::around(parent_of(file));
        // A backup of ours says whose it is, wherever it is kept.
        if let Some(agent) = Header::read(file).and_then(|header| header.agent) {
            location.agent = Some(agent.into());
        }
        location.path = file.to_owned();
        location.only = Some(
            file.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
        );
        location.database = None;
        location
    }

    /// The runtime that the configuration gives an agent's new sessions, if it decides that.
    pub(crate) fn configured_runtime(&self, agent: Option<&str>) -> Option<String> {
        let runtime = self.models.as_ref()?.runtimes.of_agent(agent)?;
        Some(runtime.to_owned())
    }

    /// Whether a file is the database, or one that SQLite keeps beside it, such as its `-wal`.
    pub fn is_of_database(&self, file: &Path) -> bool {
        let Some(database) = &self.database else {
            return false;
        };
        let file = file.as_os_str().as_encoded_bytes();
        file.starts_with(database.as_os_str().as_encoded_bytes())
    }
}

pub(super) fn is_agent_dir(dir: &Path) -> bool {
    dir.join(SESSIONS_DIR).is_dir() || dir.join(DATABASE_DIR).is_dir()
}

/// Whether this is the `sessions` directory, present or not, of an agent that has a database.
pub(super) fn is_sessions_dir_beside_database(dir: &Path) -> bool {
    dir.ends_with(SESSIONS_DIR) && may_exist(&dir.with_file_name(DATABASE_DIR).join(DATABASE))
}

pub(super) fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// A path without links, even if the end of it does not exist yet.
pub fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for ancestor in path.ancestors() {
        if let Ok(real) = ancestor.canonicalize()
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            // Joining an empty rest leaves a slash at the end, and this drops it.
            return real.join(rest).components().collect();
        }
    }
    path
}
