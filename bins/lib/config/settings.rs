//! Settings: the environment, then the settings file.
//!
//! [`Settings`] reads the file once, and has a method for each kind of value. An error names the
//! setting and says how to write it.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result, bail};

pub use super::env_file::{name_set_by, parse};
use super::policy::Hours;
use crate::sys::time::{self, HOUR};

pub const USUAL_KEEPALIVE: Duration = Duration::from_secs(20);
pub const KEEPALIVES: RangeInclusive<Duration> = Duration::from_millis(100)..=HOUR;

// Each sign also has the full-width form that a Chinese or Japanese keyboard types.
const COMMAS: [char; 2] = [',', '，'];
const COLONS: [char; 2] = [':', '：'];
const BARS: [char; 2] = ['|', '｜'];

#[derive(Clone, Default)]
pub struct Settings {
    file: BTreeMap<String, String>,
    /// These count in place of the environment's variables.
    replaced: BTreeMap<String, String>,
}

/// Where the settings say that an agent is.
pub struct AgentPlace {
    /// The name to show for it.
    pub name: Option<String>,
    pub path: PathBuf,
}

impl Settings {
    /// The settings file, which need not exist.
    pub fn path() -> PathBuf {
        variable("OC_ENV_FILE").unwrap_or_else(|| config_home().join("oc/env"))
    }

    pub fn load() -> Result<Settings> {
        let path = Settings::path();
        let Some(text) = read_optional(&path)? else {
            return Ok(Settings::default());
        };
        let file = parse(&text, &path)?;
        Ok(Settings {
            file,
            ..Settings::default()
        })
    }

    /// Makes these settings read as if the environment had this value.
    pub fn replace(&mut self, name: &str, value: &str) {
        self.replaced.insert(name.to_owned(), value.to_owned());
    }

    /// A variable of the environment, whatever the file says.
    pub fn in_environment(&self, name: &str) -> Option<String> {
        self.replaced
            .get(name)
            .cloned()
            .or_else(|| env::var(name).ok())
    }

    /// A setting's value. An empty one counts as not set.
    pub fn get(&self, name: &str) -> Option<String> {
        let value = match self.in_environment(name) {
            Some(value) => value,
            None => self.file.get(name)?.clone(),
        };
        match value.trim() {
            "" => None,
            value => Some(value.to_owned()),
        }
    }

    /// Whether the file has the setting, whatever the environment says.
    pub fn is_saved(&self, name: &str) -> bool {
        self.file.get(name).is_some_and(|value| !value.is_empty())
    }

    /// A setting that must be there. `what` completes "set it to".
    pub fn require(&self, name: &str, what: &str) -> Result<String> {
        self.get(name).with_context(|| {
            format!(
                "{name} is not set: set it to {what}, in {}",
                Settings::path().display()
            )
        })
    }

    /// A number that is not negative.
    pub fn number<T: FromStr + PartialOrd + Default>(
        &self,
        name: &str,
        unit: &str,
    ) -> Result<Option<T>> {
        let Some(value) = self.get(name) else {
            return Ok(None);
        };
        match value.parse() {
            Ok(number) if number >= T::default() => Ok(Some(number)),
            _ => bail!("{name} is {value:?}: it must be a number of {unit}"),
        }
    }

    /// A word that chooses one of several things.
    pub fn choice<T: FromStr<Err = String>>(&self, name: &str) -> Result<Option<T>> {
        match self.get(name).map(|word| word.parse()).transpose() {
            Ok(chosen) => Ok(chosen),
            Err(error) => bail!("{name}: {error}"),
        }
    }

    /// A switch, which is off unless it is set.
    pub fn is_on(&self, name: &str) -> Result<bool> {
        match self.get(name).unwrap_or_default().to_lowercase().as_str() {
            "1" | "on" | "yes" | "true" => Ok(true),
            "" | "0" | "off" | "no" | "false" => Ok(false),
            other => bail!("{name} is {other:?}: it must be on or off"),
        }
    }

    /// The local hours in which only an emergency makes a sound.
    pub fn quiet_hours(&self) -> Result<Option<Hours>> {
        let Some(value) = self.get("OC_QUIET_HOURS") else {
            return Ok(None);
        };
        match Hours::parse(&value) {
            Some(hours) => Ok(Some(hours)),
            None => bail!("OC_QUIET_HOURS is {value:?}: write it as 23:00-07:00"),
        }
    }

    /// How often a feed shows that it is alive.
    pub fn keepalive(&self) -> Result<Duration> {
        let Some(text) = self.get("OC_KEEPALIVE") else {
            return Ok(USUAL_KEEPALIVE);
        };
        match time::duration(&text) {
            Ok(keepalive) if KEEPALIVES.contains(&keepalive) => Ok(keepalive),
            _ => bail!("OC_KEEPALIVE is {text:?}: it must be a duration from 100ms to 1h"),
        }
    }

    /// A path, with a leading `~` or `$HOME` expanded.
    pub fn place(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(|path| expand(&path, &home()))
    }

    /// The names in a list such as `1001:Alice,1002:Bob`, by id. A name may hold a comma.
    pub fn names_by_id(&self, name: &str, example: &str) -> Result<HashMap<String, String>> {
        let list = self.get(name).unwrap_or_default();
        let mut pairs: Vec<Pair> = Vec::new();
        for item in items(&list) {
            if let Some(pair) = Pair::parse(item, COLONS) {
                pairs.push(pair);
            } else if let Some(previous) = pairs.last_mut() {
                previous.value.push(',');
                previous.value.push_str(item);
            } else {
                bail!("{name} has {item:?}: write it as {example}");
            }
        }
        Ok(pairs
            .into_iter()
            .map(|pair| (pair.key, pair.value))
            .collect())
    }

    /// The agents that `AGENTS`, or else `SESSIONS_DIR`, names.
    pub fn agents(&self) -> Result<Vec<AgentPlace>> {
        let list = self.get("AGENTS").unwrap_or_default();
        let mut agents = Vec::new();
        for item in items(&list) {
            let Some(pair) = Pair::parse(item, BARS) else {
                bail!("AGENTS has {item:?}: write it as Name|/path,Other name|/path");
            };
            agents.push(AgentPlace {
                name: Some(pair.key),
                path: expand(&pair.value, &home()),
            });
        }
        if agents.is_empty()
            && let Some(path) = self.place("SESSIONS_DIR")
        {
            agents.push(AgentPlace {
                name: self.get("AGENT_NAME"),
                path,
            });
        }
        Ok(agents)
    }

    /// Where the ledger, locks, logs and backups are.
    pub fn state_dir(&self) -> PathBuf {
        self.place("OC_STATE_DIR")
            .unwrap_or_else(|| state_home().join("oc"))
    }
}

/// The items of a list that has commas between them.
fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(COMMAS).filter(|item| !item.trim().is_empty())
}

/// An item such as `1001:Alice`.
struct Pair {
    key: String,
    value: String,
}

impl Pair {
    fn parse(item: &str, separators: [char; 2]) -> Option<Pair> {
        // The key of a forum topic has colons of its own: `-1002000000001:topic:42:Releases`.
        if let Some((chat, rest)) = item.rsplit_once(":topic:")
            && let Some((topic, value)) = rest.split_once(separators)
        {
            return Some(Pair {
                key: format!("{}:topic:{topic}", chat.trim()),
                value: value.trim().into(),
            });
        }
        let (key, value) = item.split_once(separators)?;
        Some(Pair {
            key: key.trim().into(),
            value: value.trim().into(),
        })
    }
}

/// The path in an environment variable, unless that is empty.
fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

pub fn home() -> PathBuf {
    env::home_dir().unwrap_or_else(|| "/".into())
}

pub fn config_home() -> PathBuf {
    variable("XDG_CONFIG_HOME").unwrap_or_else(|| home().join(".config"))
}

fn state_home() -> PathBuf {
    variable("XDG_STATE_HOME").unwrap_or_else(|| home().join(".local/state"))
}

/// A path with `home` in the place of a leading `~` or `$HOME`.
pub fn expand(path: &str, home: &Path) -> PathBuf {
    for prefix in ["~", "$HOME", "${HOME}"] {
        if let Ok(rest) = Path::new(path).strip_prefix(prefix) {
            return home.join(rest);
        }
    }
    path.into()
}

/// A text file without its BOM, or `None` if there is no such file.
pub fn read_optional(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').to_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            bail!("{} is not UTF-8: save it as UTF-8", path.display())
        }
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}
