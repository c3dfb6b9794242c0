//! What the fields of OpenClaw's configuration stand for.
//!
//! A secret there may be written out, or be `${NAME}`, or be in a file that a field such as
//! `tokenFile` names, or be a *reference*: an object with a `source` and an `id`.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::config::Config;
use super::home::home;
use crate::config::settings::{self, Settings};
use crate::text::{mask, percent_decoded};

/// OpenClaw's own default limit for a file of secrets.
const LARGEST_FILE: u64 = 1 << 20;

/// The password in a URL, as it is written there and with its `%40` and the like decoded.
pub fn url_passwords(url: &str) -> Vec<String> {
    let Some(password) = mask::password_in_url(url) else {
        return Vec::new();
    };
    vec![password.to_owned(), percent_decoded(password)]
}

/// Reads a file if it is small and regular. Reading a pipe would wait for ever.
fn read_small(path: &Path) -> Option<String> {
    let is_small = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE);
    if is_small {
        settings::read_optional(path).ok()?
    } else {
        None
    }
}

/// A string or a secret reference in the configuration, under the name of its field.
struct Field<'a> {
    name: &'a str,
    value: &'a Value,
}

/// Every string and reference under `root`, however deep.
fn fields(root: &Value) -> Vec<Field<'_>> {
    let mut found = Vec::new();
    let mut pending = vec![Field {
        name: "",
        value: root,
    }];
    while let Some(field) = pending.pop() {
        let is_reference = field.value["source"].is_string() && field.value["id"].is_string();
        match field.value {
            Value::Object(inner) if !is_reference => {
                pending.extend(inner.iter().map(|(name, value)| Field { name, value }));
            }
            Value::Array(items) => pending.extend(items.iter().map(|value| Field {
                name: field.name,
                value,
            })),
            Value::Object(_) | Value::String(_) => found.push(field),
            _ => {}
        }
    }
    found
}

/// Finds what the fields of one OpenClaw's configuration stand for, without running anything.
pub struct Resolver<'a> {
    settings: &'a Settings,
    config: &'a Value,
    dir: &'a Path,
    dotenv_text: String,
    dotenv: BTreeMap<String, String>,
}

impl<'a> Resolver<'a> {
    pub fn new(settings: &'a Settings, config: &'a Config) -> Resolver<'a> {
        let dir = &config.dir;
        let path = dir.join(".env");
        let dotenv_text = read_small(&path).unwrap_or_default();
        // Line by line, because OpenClaw skips a line that it cannot parse.
        let dotenv = dotenv_text
            .lines()
            .filter_map(|line| settings::parse(line, &path).ok())
            .flatten()
            .collect();
        Resolver {
            settings,
            config: &config.value,
            dir,
            dotenv_text,
            dotenv,
        }
    }

    /// The values whose names say that they are secrets, and the passwords in URLs.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        for field in fields(self.config) {
            let is_reference = field.value.is_object();
            if is_reference || mask::is_secret_name(field.name) || names_a_secret_file(field.name) {
                secrets.extend(self.resolve(&field));
            }
            if let Some(text) = field.value.as_str() {
                secrets.extend(url_passwords(text));
            }
        }
        for (name, value) in &self.dotenv {
            if mask::is_secret_name(name) {
                secrets.push(value.clone());
            }
            secrets.extend(url_passwords(value));
        }
        secrets.retain(|secret| !mask::is_placeholder(secret));
        secrets
    }

    /// Every text that could hold a bot token.
    pub fn texts(&self) -> Vec<String> {
        let mut texts = vec![self.dotenv_text.clone()];
        for field in fields(self.config) {
            texts.extend(field.value.as_str().map(str::to_owned));
            texts.extend(self.resolve(&field));
        }
        texts
    }

    pub fn has_unreadable_bot_token(&self) -> bool {
        let telegram = fields(&self.config["channels"]["telegram"]);
        let mut bot_tokens = telegram
            .iter()
            .filter(|field| matches!(field.name, "botToken" | "tokenFile"));
        bot_tokens.any(|field| field.value != "" && self.resolve(field).is_none())
    }

    /// What a string or a secret reference stands for, if that can be told.
    pub fn resolve_value(&self, value: &Value) -> Option<String> {
        self.resolve(&Field { name: "", value })
    }

    /// `None` if only OpenClaw can tell: `exec` runs a program, and `store` is in its own database.
    fn resolve(&self, field: &Field) -> Option<String> {
        if let Some(text) = field.value.as_str() {
            let text = self.substitute(text)?;
            return if names_a_secret_file(field.name) {
                self.read(&text)
            } else {
                Some(text)
            };
        }
        let id = field.value["id"].as_str()?;
        match field.value["source"].as_str()? {
            "env" => self.variable(id),
            "file" => self.read_from_provider(field.value["provider"].as_str()?, id),
            _ => None,
        }
    }

    /// Replaces each `${NAME}`, or a `$NAME` that is the whole text.
    fn substitute(&self, text: &str) -> Option<String> {
        let is_name = |name: &str| {
            name.bytes()
                .all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
        };
        if let Some(name) = text.strip_prefix('$').filter(|name| is_name(name)) {
            return self.variable(name);
        }
        let mut pieces = text.split("${");
        let mut out = pieces.next()?.to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once('}')?;
            out.push_str(&self.variable(name)?);
            out.push_str(rest);
        }
        Some(out)
    }

    /// Looks where the gateway does: in its environment, in `.env`, and in the `env` section.
    pub fn variable(&self, name: &str) -> Option<String> {
        // Our own BOT_TOKEN says nothing about a variable of that name in the gateway's environment.
        let inherited = if name == "BOT_TOKEN" {
            None
        } else {
            self.settings.in_environment(name)
        };
        let block = &self.config["env"];
        let configured = block["vars"][name]
            .as_str()
            .or(block[name].as_str())
            .map(str::to_owned);
        [inherited, self.dotenv.get(name).cloned(), configured]
            .into_iter()
            .flatten()
            .find(|value| !value.is_empty())
    }

    /// A provider's file is one secret, or else JSON in which `id` is a pointer.
    fn read_from_provider(&self, provider: &str, id: &str) -> Option<String> {
        let provider = &self.config["secrets"]["providers"][provider];
        let path = self.substitute(provider["path"].as_str()?)?;
        let text = self.read(&path)?;
        if provider["mode"] == "singleValue" {
            return Some(text);
        }
        let all: Value = serde_json::from_str(&text).ok()?;
        Some(all.pointer(id)?.as_str()?.to_owned())
    }

    fn read(&self, path: &str) -> Option<String> {
        let path = settings::expand(path, &home(self.settings));
        let text = read_small(&self.dir.join(path))?;
        Some(text.trim().to_owned())
    }
}

/// `tokenFile`, `passwordFile` and the like.
fn names_a_secret_file(name: &str) -> bool {
    name.strip_suffix("File").is_some_and(mask::is_secret_name)
}
