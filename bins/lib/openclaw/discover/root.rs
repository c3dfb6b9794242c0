//! From a path that the user gave to the stores in it.
//!
//! A [`Root`] may be a state directory, its `agents` directory, one agent's directory, a directory
//! of sessions, an index, a database or one file. It need not exist yet, so which of these it is
//! is decided each time that its [`Location`]s are asked for.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::agents::{self, AGENTS_DIR, MAIN_AGENT};
use super::config::CONFIG_FILE;
use super::home;
use super::location::{self, INDEX, Location, parent_of, resolved};
use crate::config::settings::Settings;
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
}

/// What is known of a root from the start.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Nobody chose it: it is where OpenClaw keeps its state.
    DefaultStateDir,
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
        }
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

    /// The paths given, or else those in the settings, or else OpenClaw's state directory.
    pub fn all(paths: &[PathBuf], settings: &Settings) -> Result<Vec<Root>> {
        let configured = settings.agents()?;
        let mut roots = Vec::new();
        for path in paths {
            let same = configured
                .iter()
                .find(|agent| resolved(&agent.path) == resolved(path));
            let name = same.and_then(|agent| agent.name.clone());
            roots.push(Root::chosen(path, name));
        }
        if roots.is_empty() {
            for agent in configured {
                roots.push(Root::chosen(&agent.path, agent.name));
            }
        }
        if roots.is_empty() {
            let state_dir = home::state_dir(settings);
            roots.push(Root::new(&state_dir, None, Kind::DefaultStateDir));
        }
        Ok(roots)
    }

    /// Follows the path's links afresh, since one may lead elsewhere by now.
    pub fn resolve_again(&mut self) {
        self.path = resolved(&self.given);
    }

    /// Says what is wrong if the path does not exist, or is a directory that we may not enter.
    pub fn must_exist(&self) -> Result<()> {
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
    pub fn watch_dirs(&self) -> [PathBuf; 2] {
        [self.path.clone(), self.path.join(AGENTS_DIR)]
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
