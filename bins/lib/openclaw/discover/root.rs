//! From a path that the user gave to the stores in it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::home::{self, Config};
use crate::config::settings::{self, Settings};

const DATABASE: &str = "openclaw-agent.sqlite";
const INDEX: &str = "sessions.json";

/// Where one agent's sessions are, or will be.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// Names the store, the same in both eras and by whichever path it was reached.
    pub path: PathBuf,
    pub agent: Option<Arc<str>>,
    /// The agent's display name.
    pub name: Option<Arc<str>>,
    pub sessions: PathBuf,
    pub index: PathBuf,
    pub database: Option<PathBuf>,
    /// The one file that was asked for.
    pub(crate) only: Option<String>,
    /// The database was asked for by name.
    pub(crate) is_database: bool,
}

impl Location {
    fn of_agent(dir: &Path) -> Location {
        let (sessions, agent) = (
            dir.join("sessions"),
            dir.file_name().map(|name| name.to_string_lossy().into()),
        );
        Location {
            path: dir.to_owned(),
            agent,
            database: Some(dir.join("agent").join(DATABASE)),
            ..Location::of_any(&sessions)
        }
    }

    fn of_any(dir: &Path) -> Location {
        let (path, sessions, index, database) = (
            dir.to_owned(),
            dir.to_owned(),
            dir.join(INDEX),
            Some(dir.join(DATABASE)),
        );
        Location {
            path,
            agent: None,
            name: None,
            sessions,
            index,
            database,
            only: None,
            is_database: false,
        }
    }

    /// The store that has files in `dir`.
    fn around(dir: &Path) -> Location {
        match dir.parent().filter(|_| {
            dir.ends_with("sessions") || dir.ends_with("agent") && dir.join(DATABASE).exists()
        }) {
            Some(agent) => Location::of_agent(agent),
            None => Location::of_any(dir),
        }
    }

    /// The store that `session.store` selects.
    fn of_index(index: &Path) -> Location {
        let dir = index.parent().unwrap_or(index);
        match index.ends_with(INDEX) {
            true => Location::around(dir),
            false => Location {
                path: index.to_owned(),
                index: index.to_owned(),
                database: Some(index.with_extension("sqlite")),
                ..Location::of_any(dir)
            },
        }
    }

    /// Whether a file in the `sessions` directory or beside the database is part of the database.
    pub fn is_of_database(&self, file: &Path) -> bool {
        self.database.as_ref().is_some_and(|database| {
            file.as_os_str()
                .as_encoded_bytes()
                .starts_with(database.as_os_str().as_encoded_bytes())
        })
    }
}

pub struct Root {
    /// The path with its links followed.
    pub path: PathBuf,
    given: PathBuf,
    name: Option<Arc<str>>,
    /// Nobody chose it: it is where OpenClaw keeps its state.
    usual: bool,
    is_database: bool,
}

/// A path without links, even if the end of it does not exist yet.
pub fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = path
        .ancestors()
        .find_map(|above| Some((above.canonicalize().ok()?, path.strip_prefix(above).ok()?)));
    real.map_or_else(
        || path.clone(),
        |(above, rest)| above.join(rest).components().collect(),
    )
}

impl Root {
    fn new(path: &Path, name: Option<String>, usual: bool) -> Root {
        let mut magic = [0; 15];
        let sniffed = path.is_file()
            && File::open(path)
                .and_then(|mut file| file.read_exact(&mut magic))
                .is_ok()
            && &magic == b"SQLite format 3";
        let is_database = sniffed
            || path
                .extension()
                .is_some_and(|extension| extension == "sqlite");
        Root {
            path: resolved(path),
            given: path.to_owned(),
            name: name.map(Arc::from),
            usual,
            is_database,
        }
    }

    /// The paths given, or else those in the settings, or else OpenClaw's state directory.
    pub fn all(paths: &[PathBuf], settings: &Settings) -> Result<Vec<Root>> {
        let named = settings.agents()?;
        if !paths.is_empty() {
            let name = |path: &Path| {
                named
                    .iter()
                    .find(|(_, named)| resolved(named) == resolved(path))
                    .and_then(|(name, _)| name.clone())
            };
            return Ok(paths
                .iter()
                .map(|path| Root::new(path, name(path), false))
                .collect());
        }
        if named.is_empty() {
            return Ok(vec![Root::new(&home::state_dir(settings), None, true)]);
        }
        Ok(named
            .into_iter()
            .map(|(name, path)| Root::new(&path, name, false))
            .collect())
    }

    /// Follows the path's links afresh, since one may lead elsewhere by now.
    pub fn resolve_again(&mut self) {
        self.path = resolved(&self.given);
    }

    /// Says what is wrong if the path does not exist.
    pub fn must_exist(&self) -> Result<()> {
        match self.path.metadata() {
            // The move to SQLite can leave an agent with no `sessions` directory.
            Err(_)
                if self.path.ends_with("sessions")
                    && self.path.with_file_name("agent").join(DATABASE).exists() =>
            {
                Ok(())
            }
            Err(_) if self.usual => {
                bail!(
                    "no OpenClaw in {}: give a path, or set OPENCLAW_STATE_DIR",
                    self.path.display()
                )
            }
            found => found
                .map(drop)
                .with_context(|| format!("cannot read {}", self.path.display())),
        }
    }

    /// The directories in which a new store would first show.
    pub fn watch_dirs(&self) -> [PathBuf; 2] {
        [self.path.clone(), self.path.join("agents")]
    }

    /// The stores that are there now.
    pub fn locations(&self, settings: &Settings) -> Result<Vec<Location>> {
        let path = &self.path;
        let (dir, file) = (
            path.parent().unwrap_or(path),
            path.file_name().unwrap_or_default().to_string_lossy(),
        );
        let mut found = if self.is_database {
            let usual = Location::around(dir);
            let store = if usual.database.as_ref() == Some(path) {
                usual.path.clone()
            } else {
                path.clone()
            };
            vec![Location {
                path: store,
                database: Some(path.clone()),
                is_database: true,
                ..usual
            }]
        } else if file == INDEX {
            vec![Location::of_index(path)]
        } else if path.is_file() || !path.is_dir() && file.contains(".jsonl") {
            let agent = crate::openclaw::transcript::backup::Header::read(path)
                .and_then(|header| header.agent)
                .map(Arc::from);
            let usual = Location::around(dir);
            vec![Location {
                path: path.clone(),
                agent: agent.or(usual.agent.clone()),
                only: Some(file.into()),
                database: None,
                ..usual
            }]
        } else if self.usual || path.join("agents").is_dir() || path.join("openclaw.json").exists()
        {
            agents(path, settings)?
        } else if file == "agents" {
            agents(dir, settings)?
        } else if path.join("sessions").is_dir() || path.join("agent").is_dir() {
            vec![Location::of_agent(path)]
        } else {
            vec![Location::around(path)]
        };
        let alone = found.len() == 1;
        for location in &mut found {
            let main = location
                .agent
                .as_deref()
                .is_none_or(|agent| agent == "main");
            let chosen = self
                .name
                .clone()
                .filter(|_| alone || main)
                .or_else(|| settings.get("AGENT_NAME").filter(|_| main).map(Arc::from));
            location.name = chosen.or(location.name.take());
        }
        Ok(found)
    }
}

/// Every agent of a state directory.
fn agents(state: &Path, settings: &Settings) -> Result<Vec<Location>> {
    // The feed can do without display names, and `oc-monitor doctor` reports a bad configuration.
    let (config, dir) = (
        Config::load(settings, state).unwrap_or_default(),
        state.join("agents"),
    );
    let listed = config.agents();
    let mut ids = BTreeSet::new();
    match dir.read_dir() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        agents => {
            let agents = agents
                .with_context(|| format!("cannot read {}", dir.display()))?
                .flatten();
            ids.extend(
                agents
                    .filter(|agent| agent.path().is_dir())
                    .filter_map(|agent| agent.file_name().into_string().ok()),
            );
        }
    }
    let name = |id: &str| {
        listed
            .iter()
            .find(|(listed, _)| listed == id)
            .and_then(|(_, name)| name.as_deref())
            .map(Arc::from)
    };
    let mut found: Vec<Location> = ids
        .iter()
        .map(|id| Location {
            name: name(id),
            ..Location::of_agent(&dir.join(id))
        })
        .collect();
    if let Some(template) = config.session_store() {
        ids.extend(
            listed
                .iter()
                .map(|(id, _)| id.clone())
                .chain(["main".to_owned()]),
        );
        for id in &ids {
            let index = resolved(&settings::expand(
                &template.replace("{agentId}", id),
                &home::home(settings),
            ));
            let chosen = Location {
                agent: template.contains("{agentId}").then(|| id.as_str().into()),
                name: name(id),
                ..Location::of_index(&index)
            };
            // Agents that share one selector may get a database each.
            let own = chosen
                .database
                .as_ref()
                .map(|shared| shared.with_extension(format!("{id}.sqlite")))
                .filter(|own| own.exists());
            let own = own.map(|own| Location {
                path: own.clone(),
                agent: Some(id.as_str().into()),
                database: Some(own),
                ..chosen.clone()
            });
            for location in own
                .into_iter()
                .chain([chosen])
                .filter(|location| location.sessions.exists())
            {
                if !found.iter().any(|known| known.path == location.path) {
                    found.push(location);
                }
            }
        }
    }
    Ok(found)
}
