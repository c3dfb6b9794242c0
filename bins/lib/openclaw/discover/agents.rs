//! The stores of every agent in a state directory.
//!
//! Most are in `agents/ID`. The setting `session.store` may put them anywhere else.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::config::{Agent, Config};
use super::home;
use super::location::{ConfiguredModels, Location, parent_of, resolved};
use super::resolver::Resolver;
use crate::config::settings::{self, Settings};
use crate::openclaw::storage::database::Database;
use crate::openclaw::storage::errors::{POSTGRESQL_ADVICE, is_absent};

pub const AGENTS_DIR: &str = "agents";
/// The agent that OpenClaw has even if its configuration lists none.
pub const MAIN_AGENT: &str = "main";
/// What `session.store` has in place of each agent's id.
const AGENT_PLACEHOLDER: &str = "{agentId}";

pub fn locations(state_dir: &Path, settings: &Settings) -> Result<Vec<Location>> {
    // The feed can do without display names, and `oc-monitor doctor` reports a bad configuration.
    let config = Config::load(settings, state_dir).unwrap_or_default();
    if config.uses_postgresql() {
        bail!(
            "the OpenClaw in {} keeps its sessions in PostgreSQL (database.engine), {POSTGRESQL_ADVICE}",
            state_dir.display()
        );
    }
    let listed = config.agents();
    let models = ConfiguredModels::of(&config);
    let agents_dir = state_dir.join(AGENTS_DIR);
    let mut ids = subdirectories(&agents_dir)?;

    let mut found = Vec::new();
    for id in &ids {
        found.push(Location {
            name: display_name(&listed, id),
            models: Some(models.clone()),
            ..Location::of_agent(&agents_dir.join(id))
        });
    }
    let Some(template) = config.session_store() else {
        return Ok(found);
    };
    let Some(template) = Resolver::new(settings, &config).resolve_value(&template.into()) else {
        bail!(
            "session.store is {template}, and a variable in it is not set here: set it in {}, or name \
             the sessions in SESSIONS_DIR",
            state_dir.join(".env").display()
        );
    };
    ids.extend(listed.iter().map(|agent| agent.id.clone()));
    ids.insert(MAIN_AGENT.to_owned());
    for id in &ids {
        for mut location in configured_locations(&template, id, settings) {
            let is_known = found.iter().any(|known| known.path == location.path);
            if !is_known && location.may_exist() {
                location.name = display_name(&listed, id);
                location.models = Some(models.clone());
                found.push(location);
            }
        }
    }
    Ok(found)
}

/// Whether the database of some agent in a state directory only points to PostgreSQL.
pub fn point_to_postgresql(state_dir: &Path) -> bool {
    /// Such a file has one table. A database of sessions is larger even when it is empty.
    const LARGEST_POINTER: u64 = 32 << 10;
    let agents_dir = state_dir.join(AGENTS_DIR);
    let ids = subdirectories(&agents_dir).unwrap_or_default();
    let mut paths = ids
        .iter()
        .filter_map(|id| Location::of_agent(&agents_dir.join(id)).database);
    paths.any(|path| {
        let is_small = path
            .metadata()
            .is_ok_and(|file| file.len() <= LARGEST_POINTER);
        is_small && Database::open(&path).is_ok_and(|database| database.points_to_postgresql())
    })
}

/// The configured models for a store that was given by its own path, if that is in a state directory.
pub fn models_above(location: &Location, settings: &Settings) -> Option<Arc<ConfiguredModels>> {
    let agents_dir = location.sessions.parent()?.parent()?;
    if !agents_dir.ends_with(AGENTS_DIR) {
        return None;
    }
    let config = Config::load(settings, agents_dir.parent()?).ok()?;
    Some(ConfiguredModels::of(&config))
}

/// The names of the directories in `dir`. There are none if it does not exist.
fn subdirectories(dir: &Path) -> Result<BTreeSet<String>> {
    let entries = match dir.read_dir() {
        Ok(entries) => entries,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeSet::new()),
        Err(error) => return Err(error).with_context(|| format!("cannot read {}", dir.display())),
    };
    let mut names = BTreeSet::new();
    for entry in entries {
        let entry = entry.with_context(|| format!("cannot read {}", dir.display()))?;
        let may_be_directory = match entry.path().metadata() {
            Ok(found) => found.is_dir(),
            // Reading it as a store reports the cause.
            Err(error) => !is_absent(&error),
        };
        if may_be_directory && let Ok(name) = entry.file_name().into_string() {
            names.insert(name);
        }
    }
    Ok(names)
}

fn display_name(listed: &[Agent], id: &str) -> Option<Arc<str>> {
    let agent = listed.iter().find(|agent| agent.id == id)?;
    agent.name.as_deref().map(Arc::from)
}

/// The stores that `session.store` selects for one agent.
fn configured_locations(template: &str, id: &str, settings: &Settings) -> Vec<Location> {
    let index = settings::expand(
        &template.trim().replace(AGENT_PLACEHOLDER, id),
        &home::home(settings),
    );
    let mut selected = Location::of_setting(&resolved(&index));
    // Without the placeholder, all agents share the store, and it belongs to none.
    selected.agent = template.contains(AGENT_PLACEHOLDER).then(|| id.into());
    let mut found = own_databases(&selected, id);
    // Two stores on one directory would both read its archives.
    if found.is_empty() || selected.has_database() {
        found.push(selected);
    }
    found
}

/// An agent that does not own the selected database gets one beside it, with its id in the name:
/// `openclaw-agent.ops.sqlite`, or `openclaw-agent.ops.2.sqlite` if that was taken.
fn own_databases(selected: &Location, id: &str) -> Vec<Location> {
    let mut found = Vec::new();
    let Some(shared) = &selected.database else {
        return found;
    };
    let stem = shared.file_stem().unwrap_or_default().to_string_lossy();
    let prefix = format!("{stem}.{id}");
    for entry in parent_of(shared).read_dir().into_iter().flatten().flatten() {
        if is_numbered_database(&entry.file_name().to_string_lossy(), &prefix) {
            found.push(Location {
                path: entry.path(),
                agent: Some(id.into()),
                database: Some(entry.path()),
                ..selected.clone()
            });
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found
}

/// Whether a name is `PREFIX.sqlite` or `PREFIX.NUMBER.sqlite`.
fn is_numbered_database(name: &str, prefix: &str) -> bool {
    let middle = name
        .strip_prefix(prefix)
        .and_then(|rest| rest.strip_suffix(".sqlite"));
    match middle {
        Some("") => true,
        Some(middle) => middle
            .strip_prefix('.')
            .is_some_and(|number| number.parse::<u32>().is_ok()),
        None => false,
    }
}
