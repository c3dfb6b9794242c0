//! OpenClaw's configuration: a JSON5 file, which may take parts from others with `$include`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::home::state_dir;
use crate::config::settings::{self, Settings};

pub(super) const CONFIG_FILE: &str = "openclaw.json";
/// Its name from when OpenClaw was called Clawdbot.
const OLD_CONFIG_FILE: &str = "clawdbot.json";
/// This ends a circle of files that include each other.
const DEEPEST_INCLUDE: usize = 10;

#[derive(Default)]
pub struct Config {
    pub(in crate::openclaw) value: Value,
    /// The state directory that it belongs to.
    pub(in crate::openclaw) dir: PathBuf,
}

/// An agent that the configuration lists.
pub(super) struct Agent {
    pub id: String,
    /// Its display name.
    pub name: Option<String>,
    /// The most that it may use of a model's window.
    pub context_tokens: Option<u64>,
}

impl Agent {
    fn new(id: &str, entry: &Value) -> Agent {
        Agent {
            id: id.to_owned(),
            name: entry["identity"]["name"].as_str().map(str::to_owned),
            context_tokens: entry["contextTokens"].as_u64().filter(|&tokens| tokens > 0),
        }
    }
}

impl Config {
    /// The configuration of the OpenClaw that keeps its state in `dir`. A missing file is empty.
    pub fn load(settings: &Settings, dir: &Path) -> Result<Config> {
        let value = match find_file(settings, dir) {
            Some(path) => read(&path, 0)?,
            None => Value::Null,
        };
        Ok(Config {
            value,
            dir: dir.to_owned(),
        })
    }

    pub(super) fn agents(&self) -> Vec<Agent> {
        let entries = self.agent_entries().into_iter();
        entries.map(|(id, entry)| Agent::new(id, entry)).collect()
    }

    /// Each agent's id and settings. OpenClaw lists them in an object or in an array, by its version.
    pub(super) fn agent_entries(&self) -> Vec<(&str, &Value)> {
        let section = &self.value["agents"];
        let mut agents = Vec::new();
        for (id, entry) in section["entries"].as_object().into_iter().flatten() {
            agents.push((id.as_str(), entry));
        }
        for entry in section["list"].as_array().into_iter().flatten() {
            if let Some(id) = entry["id"].as_str() {
                agents.push((id, entry));
            }
        }
        agents
    }

    /// `session.store`: the path of an index, which may hold `{agentId}`.
    pub(super) fn session_store(&self) -> Option<&str> {
        self.value["session"]["store"].as_str()
    }

    /// Whether the `openclaw` command talks to `gateway.remote.url`.
    pub fn has_remote_gateway(&self) -> bool {
        self.value["gateway"]["mode"] == "remote"
    }

    pub(super) fn has_remote_url(&self) -> bool {
        !self.value["gateway"]["remote"]["url"].is_null()
    }

    /// Whether `database.engine` puts the agents' databases in PostgreSQL, as it can after 2026.9.
    pub(super) fn uses_postgresql(&self) -> bool {
        self.value["database"]["engine"] == "postgres"
    }
}

fn find_file(settings: &Settings, dir: &Path) -> Option<PathBuf> {
    // The variable is about the OpenClaw that our settings lead to, and not about other profiles.
    if let Some(path) = settings.place("OPENCLAW_CONFIG_PATH")
        && dir == state_dir(settings)
    {
        return Some(path);
    }
    let paths = [dir.join(CONFIG_FILE), dir.join(OLD_CONFIG_FILE)];
    paths.into_iter().find(|path| path.exists())
}

/// Reads a file and those that it includes. `depth` is the number of files that led to it.
fn read(path: &Path, depth: usize) -> Result<Value> {
    let Some(text) = settings::read_optional(path)? else {
        return Ok(Value::Null);
    };
    if depth > DEEPEST_INCLUDE {
        bail!("{}: $include goes too deep", path.display());
    }
    // The parser's message is dropped, since it could quote a secret.
    let mut value = json5::from_str(&text)
        .ok()
        .with_context(|| format!("{} is not JSON5", path.display()))?;
    expand_includes(&mut value, path, depth)?;
    Ok(value)
}

/// Replaces each object that has `$include` by those files, with its other fields laid over them.
fn expand_includes(value: &mut Value, path: &Path, depth: usize) -> Result<()> {
    match value {
        Value::Array(items) => {
            for item in items {
                expand_includes(item, path, depth)?;
            }
        }
        Value::Object(fields) => {
            let names = fields.remove("$include");
            for field in fields.values_mut() {
                expand_includes(field, path, depth)?;
            }
            if let Some(names) = names {
                let mut included = read_included(&names, path, depth)?;
                if !fields.is_empty() {
                    merge(&mut included, value.take());
                }
                *value = included;
            }
        }
        _ => {}
    }
    Ok(())
}

/// `names` is one name or an array of them, relative to the file at `path`.
fn read_included(names: &Value, path: &Path, depth: usize) -> Result<Value> {
    let names = match names {
        Value::Array(names) => names.as_slice(),
        name => std::slice::from_ref(name),
    };
    let dir = path.parent().unwrap_or(path);
    let mut included = Value::Null;
    for name in names.iter().filter_map(Value::as_str) {
        merge(&mut included, read(&dir.join(name), depth + 1)?);
    }
    Ok(included)
}

/// Objects are merged field by field, arrays are joined, and any other value is replaced.
fn merge(base: &mut Value, overlay: Value) {
    match (base, overlay) {
        (Value::Object(base), Value::Object(overlay)) => {
            for (name, value) in overlay {
                merge(base.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(base), Value::Array(overlay)) => base.extend(overlay),
        (base, overlay) => *base = overlay,
    }
}
