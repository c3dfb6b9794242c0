//! The secrets in our settings and in OpenClaw's: which to mask, and whether OpenClaw uses a given bot.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::Value;

use super::home::{Config, home, state_dir};
use crate::config::settings::{self, Settings};
use crate::text::mask::{self, Masker};

const SECRET_SETTINGS: [&str; 5] = [
    "BOT_TOKEN",
    "HOOK_TOKEN",
    "TELEGRAM_BOT_TOKEN",
    "OPENCLAW_GATEWAY_TOKEN",
    "OPENCLAW_GATEWAY_PASSWORD",
];
const PROXY_SETTINGS: [&str; 6] = [
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "ALL_PROXY",
    "https_proxy",
    "http_proxy",
    "all_proxy",
];

/// A shorter value would also match ordinary text.
const SHORTEST_SECRET: usize = 8;
/// What people set where a local service needs some value and checks none.
const DUMMIES: [&str; 7] = [
    "ollama-local",
    "lm-studio",
    "lmstudio",
    "not-needed",
    "password",
    "postgres",
    "openclaw",
];
/// OpenClaw's own default limit for a file of secrets.
const LARGEST_FILE: u64 = 1 << 20;

/// Masks the known shapes, the secrets in our settings and OpenClaw's, `OC_MASK` and `patterns`.
pub fn masker(settings: &Settings, patterns: &[String]) -> Result<Masker> {
    let mut patterns = patterns.to_vec();
    patterns.extend(settings.get("OC_MASK"));
    Masker::new(&values(settings), &patterns)
}

/// The exact secrets in our settings, and in those of OpenClaw's that can be read.
pub fn values(settings: &Settings) -> Vec<String> {
    let mut values: Vec<String> = SECRET_SETTINGS
        .iter()
        .filter_map(|name| settings.get(name))
        .collect();
    for proxy in PROXY_SETTINGS.iter().filter_map(|name| settings.get(name)) {
        values.extend(url_passwords(&proxy));
    }
    for dir in state_dirs(settings) {
        // A filter must work beside a broken configuration, and masking by shape goes on without it.
        let config = Config::load(settings, &dir).unwrap_or_else(|_| Config {
            dir,
            ..Config::default()
        });
        values.extend(Resolver::new(settings, &config).secrets());
    }
    // The part after a bot's id or after `Bearer` is the secret, and may be printed alone.
    let endings = values.iter().filter_map(|value| {
        value
            .strip_prefix("Bearer ")
            .or_else(|| after_bot_id(value))
    });
    let endings: Vec<String> = endings.map(str::to_owned).collect();
    values.extend(endings);
    values.retain(|value| value.len() >= SHORTEST_SECRET && !DUMMIES.contains(&value.as_str()));
    values
}

/// Whether any OpenClaw that we can find, under any profile, has this bot token. It is an error if
/// one has a bot token that cannot be read, since that may be the same.
pub fn holds_token(settings: &Settings, token: &str) -> Result<bool> {
    // Without the list of agents, some OpenClaw could be overlooked.
    settings.agents()?;
    // A revoked token of the same bot counts too.
    let bot = token.split_inclusive(':').next().unwrap_or(token);
    if settings
        .get("TELEGRAM_BOT_TOKEN")
        .is_some_and(|held| held.contains(bot))
    {
        return Ok(true);
    }
    for dir in state_dirs(settings) {
        let config = Config::load(settings, &dir)?;
        let resolver = Resolver::new(settings, &config);
        if resolver.texts().iter().any(|text| text.contains(bot)) {
            return Ok(true);
        }
        if resolver.has_unreadable_bot_token() {
            bail!(
                "the OpenClaw in {} keeps a bot token where only it can read it: give the chat's number instead",
                dir.display()
            );
        }
    }
    Ok(false)
}

/// The state directory of each OpenClaw on this machine that our settings or a profile's name lead to.
fn state_dirs(settings: &Settings) -> Vec<PathBuf> {
    let in_home = home(settings).read_dir().into_iter().flatten().flatten();
    let profiles =
        in_home.filter(|entry| entry.file_name().to_string_lossy().starts_with(".openclaw"));
    let mut dirs: Vec<PathBuf> = profiles
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect();
    dirs.push(state_dir(settings));
    for (_, path) in settings.agents().unwrap_or_default() {
        dirs.extend(
            path.ancestors()
                .take(4)
                .filter(|dir| dir.join("openclaw.json").exists())
                .map(Path::to_owned),
        );
    }
    dirs.sort();
    dirs.dedup();
    dirs
}

fn after_bot_id(token: &str) -> Option<&str> {
    let (id, secret) = token.split_once(':')?;
    id.bytes()
        .all(|byte| byte.is_ascii_digit())
        .then_some(secret)
}

/// The password in a URL, as it is written there and with its `%40` and the like decoded.
fn url_passwords(url: &str) -> Vec<String> {
    let Some(password) = mask::password_in_url(url) else {
        return Vec::new();
    };
    let mut pieces = password.split('%');
    let mut decoded = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece
            .get(..2)
            .and_then(|hex| u8::from_str_radix(hex, 16).ok())
        {
            Some(byte) => decoded.extend([&[byte], &piece.as_bytes()[2..]].concat()),
            None => decoded.extend([b"%", piece.as_bytes()].concat()),
        }
    }
    vec![
        password.to_owned(),
        String::from_utf8_lossy(&decoded).into_owned(),
    ]
}

/// A small regular file. Reading a pipe would wait for ever.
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
struct Resolver<'a> {
    settings: &'a Settings,
    config: &'a Value,
    dir: &'a Path,
    dotenv_text: String,
    dotenv: BTreeMap<String, String>,
}

impl<'a> Resolver<'a> {
    fn new(settings: &'a Settings, config: &'a Config) -> Resolver<'a> {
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
    fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        for field in fields(self.config) {
            if field.value.is_object()
                || mask::is_secret_name(field.name)
                || names_a_secret_file(field.name)
            {
                secrets.extend(self.resolve(&field));
            }
            secrets.extend(field.value.as_str().map(url_passwords).unwrap_or_default());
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
    fn texts(&self) -> Vec<String> {
        let mut texts = vec![self.dotenv_text.clone()];
        for field in fields(self.config) {
            texts.extend(field.value.as_str().map(str::to_owned));
            texts.extend(self.resolve(&field));
        }
        texts
    }

    fn has_unreadable_bot_token(&self) -> bool {
        let telegram = fields(&self.config["channels"]["telegram"]);
        let mut tokens = telegram
            .iter()
            .filter(|field| matches!(field.name, "botToken" | "tokenFile"));
        tokens.any(|field| field.value != "" && self.resolve(field).is_none())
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

    fn variable(&self, name: &str) -> Option<String> {
        // Our own BOT_TOKEN says nothing about a variable of that name in the gateway's environment.
        let inherited = if name == "BOT_TOKEN" {
            None
        } else {
            std::env::var(name).ok()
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

    fn read_from_provider(&self, provider: &str, id: &str) -> Option<String> {
        let provider = &self.config["secrets"]["providers"][provider];
        let text = self.read(&self.substitute(provider["path"].as_str()?)?)?;
        if provider["mode"] == "singleValue" {
            return Some(text);
        }
        let all: Value = serde_json::from_str(&text).ok()?;
        Some(all.pointer(id)?.as_str()?.to_owned())
    }

    fn read(&self, path: &str) -> Option<String> {
        let text = read_small(&self.dir.join(settings::expand(path, &home(self.settings))))?;
        Some(text.trim().to_owned())
    }
}

/// `tokenFile`, `passwordFile` and the like.
fn names_a_secret_file(name: &str) -> bool {
    name.strip_suffix("File").is_some_and(mask::is_secret_name)
}
