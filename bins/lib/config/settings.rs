//! Settings: the environment, then the settings file.
//!
//! The file is a `.env` as people write it, with unquoted spaces, and `$` and `\` taken literally.
//! No dotenv crate reads that, and an INI parser joins a line that lacks its `=` to the next setting.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow, bail};

#[derive(Default)]
pub struct Settings {
    file: BTreeMap<String, String>,
}

impl Settings {
    /// The settings file, which need not exist.
    pub fn path() -> PathBuf {
        variable("OC_ENV_FILE").unwrap_or_else(|| config_home().join("oc/env"))
    }

    pub fn load() -> Result<Settings> {
        let path = Settings::path();
        Ok(Settings {
            file: read_optional(&path)?
                .map(|text| parse(&text, &path))
                .transpose()?
                .unwrap_or_default(),
        })
    }

    /// A setting's value. An empty one counts as not set.
    pub fn get(&self, name: &str) -> Option<String> {
        let value = env::var(name)
            .ok()
            .or_else(|| self.file.get(name).cloned())?;
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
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
        let parse = |value: String| {
            let number = value.parse().ok().filter(|number| *number >= T::default());
            number.ok_or_else(|| anyhow!("{name} is {value:?}: it must be a number of {unit}"))
        };
        self.get(name).map(parse).transpose()
    }

    pub fn is_on(&self, name: &str) -> Result<bool> {
        match self.get(name).unwrap_or_default().to_lowercase().as_str() {
            "1" | "on" | "yes" | "true" => Ok(true),
            "" | "0" | "off" | "no" | "false" => Ok(false),
            other => bail!("{name} is {other:?}: it must be on or off"),
        }
    }

    /// A path, with a leading `~` or `$HOME` expanded.
    pub fn place(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(|path| expand(&path, &home()))
    }

    /// A list such as `1001:Alice,1002:Bob`. A comma with no `between` after it is part of a value.
    pub fn pairs(
        &self,
        name: &str,
        between: [char; 2],
        example: &str,
    ) -> Result<Vec<(String, String)>> {
        let mut pairs: Vec<(String, String)> = Vec::new();
        for item in self
            .get(name)
            .unwrap_or_default()
            .split([',', '，'])
            .filter(|item| !item.trim().is_empty())
        {
            match (
                item.rsplit_once(":topic:"),
                item.split_once(between),
                pairs.last_mut(),
            ) {
                (Some((chat, rest)), ..) if let Some((topic, value)) = rest.split_once(between) => {
                    pairs.push((
                        format!("{}:topic:{topic}", chat.trim()),
                        value.trim().into(),
                    ));
                }
                (_, Some((key, value)), _) => pairs.push((key.trim().into(), value.trim().into())),
                (_, None, Some((_, value))) if name != "AGENTS" => value.extend([",", item]),
                _ => bail!("{name} has {item:?}: write it as {example}"),
            }
        }
        Ok(pairs)
    }

    /// The agents that `AGENTS`, or else `SESSIONS_DIR`, names: a display name and a path each.
    pub fn agents(&self) -> Result<Vec<(Option<String>, PathBuf)>> {
        let listed = self.pairs("AGENTS", ['|', '｜'], "Name|/path,Other name|/path")?;
        if listed.is_empty() {
            return Ok(self
                .place("SESSIONS_DIR")
                .map(|path| (self.get("AGENT_NAME"), path))
                .into_iter()
                .collect());
        }
        Ok(listed
            .into_iter()
            .map(|(name, path)| (Some(name), expand(&path, &home())))
            .collect())
    }

    /// Where the ledger, locks, logs and backups are.
    pub fn state_dir(&self) -> PathBuf {
        let default = || {
            variable("XDG_STATE_HOME")
                .unwrap_or_else(|| home().join(".local/state"))
                .join("oc")
        };
        self.place("OC_STATE_DIR").unwrap_or_else(default)
    }
}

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

pub fn expand(path: &str, home: &Path) -> PathBuf {
    let rest = ["~", "$HOME", "${HOME}"]
        .iter()
        .find_map(|prefix| Path::new(path).strip_prefix(prefix).ok());
    rest.map_or_else(|| path.into(), |rest| home.join(rest))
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

/// Parses a settings file. An error gives a line's number but never its text, which may be a token.
pub fn parse(text: &str, path: &Path) -> Result<BTreeMap<String, String>> {
    let mut values = BTreeMap::new();
    for (line, number) in text
        .lines()
        .flat_map(|line| line.split('\r'))
        .map(str::trim)
        .zip(1..)
    {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let at = || format!("{}:{number}", path.display());
        let (name, value) =
            assignment(line).with_context(|| format!("{}: expected NAME=value", at()))?;
        let value = unquote(&name, value)
            .with_context(|| format!("{}: the quote in {name} is not closed", at()))?;
        values.insert(name, value.to_owned());
    }
    Ok(values)
}

/// The name that a line sets, in capitals, and the rest of the line.
pub fn assignment(line: &str) -> Option<(String, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim();
    let name = name
        .strip_prefix("export")
        .filter(|rest| rest.starts_with([' ', '\t']))
        .unwrap_or(name)
        .trim();
    let valid = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    valid.then(|| (name.to_ascii_uppercase(), value))
}

fn unquote<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    for (open, close) in [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')] {
        let Some(inner) = value.trim().strip_prefix(open) else {
            continue;
        };
        let last = |rest: &str| rest.is_empty() || rest.trim_start().starts_with('#');
        let end = inner
            .match_indices(close)
            .find(|(at, quote)| last(&inner[at + quote.len()..]));
        // A command may open with a quoted word: `"my stage" --flag`.
        return end
            .map(|(at, _)| &inner[..at])
            .or(inner.contains(close).then_some(value.trim()));
    }
    // In a list of names, `Team #1` is a name and `Team # one` has a comment.
    let names = matches!(name, "AGENT_NAME" | "AGENTS" | "DIRECT_USERS" | "GROUPS");
    let opens_comment = |at: &usize| {
        value[..*at].ends_with([' ', '\t'])
            && (!names
                || value[at + 1..]
                    .chars()
                    .next()
                    .is_none_or(char::is_whitespace))
    };
    Some(
        value[..value
            .match_indices('#')
            .map(|(at, _)| at)
            .find(opens_comment)
            .unwrap_or(value.len())]
            .trim(),
    )
}
