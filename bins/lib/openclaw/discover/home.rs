//! OpenClaw's state directory and its configuration.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::config::settings::{self, Settings};

/// The directory that OpenClaw takes for home.
pub fn home(settings: &Settings) -> PathBuf {
    settings
        .place("OPENCLAW_HOME")
        .unwrap_or_else(settings::home)
}

pub fn state_dir(settings: &Settings) -> PathBuf {
    let home = home(settings);
    let usual = || {
        [".openclaw", ".clawdbot"]
            .map(|name| home.join(name))
            .into_iter()
            .find(|dir| dir.exists())
    };
    let chosen = settings
        .get("OPENCLAW_STATE_DIR")
        .map(|path| settings::expand(&path, &home));
    chosen
        .or_else(usual)
        .unwrap_or_else(|| home.join(".openclaw"))
}

#[derive(Default)]
pub struct Config {
    pub(crate) value: Value,
    pub(crate) dir: PathBuf,
}

impl Config {
    /// The configuration of the OpenClaw that keeps its state in `dir`. A missing file is empty.
    pub fn load(settings: &Settings, dir: &Path) -> Result<Config> {
        let chosen = settings
            .place("OPENCLAW_CONFIG_PATH")
            .filter(|_| dir == state_dir(settings));
        let usual = || {
            ["openclaw.json", "clawdbot.json"]
                .map(|name| dir.join(name))
                .into_iter()
                .find(|path| path.exists())
        };
        let value = chosen
            .or_else(usual)
            .map(|path| read(&path, 0))
            .transpose()?;
        Ok(Config {
            value: value.unwrap_or_default(),
            dir: dir.to_owned(),
        })
    }

    /// The agents that it lists, each with its display name.
    pub fn agents(&self) -> Vec<(String, Option<String>)> {
        let name = |agent: &Value| agent["identity"]["name"].as_str().map(str::to_owned);
        let entries = self.value["agents"]["entries"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(id, agent)| (id.clone(), name(agent)));
        let list = self.value["agents"]["list"]
            .as_array()
            .into_iter()
            .flatten();
        entries
            .chain(list.filter_map(|agent| Some((agent["id"].as_str()?.to_owned(), name(agent)))))
            .collect()
    }

    /// `session.store`: a path that may hold `{agentId}`.
    pub fn session_store(&self) -> Option<&str> {
        self.value["session"]["store"].as_str()
    }

    /// Whether the `openclaw` command talks to `gateway.remote.url`.
    pub fn has_remote_gateway(&self) -> bool {
        self.value["gateway"]["mode"] == "remote"
    }

    /// Where the gateway takes webhooks.
    pub fn hooks_url(&self, settings: &Settings) -> String {
        let port = settings
            .get("OPENCLAW_GATEWAY_PORT")
            .and_then(|port| port.parse().ok());
        let port = port
            .or(self.value["gateway"]["port"].as_u64())
            .unwrap_or(18789);
        format!(
            "http://127.0.0.1:{port}/{}",
            self.value["hooks"]["path"]
                .as_str()
                .unwrap_or("hooks")
                .trim_matches('/')
        )
    }
}

fn read(path: &Path, depth: usize) -> Result<Value> {
    let Some(text) = settings::read_optional(path)? else {
        return Ok(Value::Null);
    };
    if depth > 10 {
        bail!("{}: $include goes too deep", path.display());
    }
    // The parser's message could quote a secret.
    let mut value = json5::from_str(&text)
        .ok()
        .with_context(|| format!("{} is not JSON5", path.display()))?;
    include(&mut value, path, depth)?;
    Ok(value)
}

fn include(value: &mut Value, path: &Path, depth: usize) -> Result<()> {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .try_for_each(|item| include(item, path, depth)),
        Value::Object(fields) => {
            let included = fields.remove("$include");
            fields
                .values_mut()
                .try_for_each(|field| include(field, path, depth))?;
            let Some(included) = included else {
                return Ok(());
            };
            let mut all = Value::Null;
            for name in included
                .as_array()
                .map_or(std::slice::from_ref(&included), Vec::as_slice)
                .iter()
                .filter_map(Value::as_str)
            {
                merge(
                    &mut all,
                    read(&path.parent().unwrap_or(path).join(name), depth + 1)?,
                );
            }
            if !fields.is_empty() {
                merge(&mut all, value.take());
            }
            *value = all;
            Ok(())
        }
        _ => Ok(()),
    }
}

fn merge(into: &mut Value, from: Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => from
            .into_iter()
            .for_each(|(name, value)| merge(into.entry(name).or_insert(Value::Null), value)),
        (Value::Array(into), Value::Array(from)) => into.extend(from),
        (into, from) => *into = from,
    }
}
