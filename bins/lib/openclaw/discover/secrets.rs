//! The secrets in our settings and in OpenClaw's: which to mask, and whether OpenClaw uses a given bot.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::config::{CONFIG_FILE, Config};
use super::home::{STATE_DIR, home, state_dir};
use super::resolver::{Resolver, url_passwords};
use crate::config::fleet;
use crate::config::service::{SECRET_URLS, secret_parts};
use crate::config::settings::{AgentPlace, Settings};
use crate::text::mask::Masker;

const SECRET_SETTINGS: [&str; 9] = [
    "BOT_TOKEN",
    "SLACK_BOT_TOKEN",
    "FEISHU_SECRET",
    "NTFY_TOKEN",
    "OC_PING_URL",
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
/// A state directory is at most this far above a path in our settings, as from `agents/ID/sessions`.
const LEVELS_TO_STATE_DIR: usize = 3;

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
    for url in SECRET_URLS.iter().filter_map(|name| settings.get(name)) {
        values.extend(secret_parts(&url));
    }
    for proxy in PROXY_SETTINGS.iter().filter_map(|name| settings.get(name)) {
        values.extend(url_passwords(&proxy));
    }
    values.extend(fleet::secrets(settings));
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
pub fn holds_token(settings: &Settings, bot_token: &str) -> Result<bool> {
    // Without the list of agents, some OpenClaw could be overlooked.
    settings.agents()?;
    // Only the bot's id and the colon are compared, so a revoked bot token of the same bot counts.
    let bot = bot_token.split_inclusive(':').next().unwrap_or(bot_token);
    let in_environment = settings.get("TELEGRAM_BOT_TOKEN");
    if in_environment.is_some_and(|other| other.contains(bot)) {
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
    let mut dirs = vec![state_dir(settings)];
    if let Ok(entries) = home(settings).read_dir() {
        for entry in entries.flatten() {
            let is_profile = entry.file_name().to_string_lossy().starts_with(STATE_DIR);
            if is_profile && entry.path().is_dir() {
                dirs.push(entry.path());
            }
        }
    }
    for AgentPlace { path, .. } in settings.agents().unwrap_or_default() {
        for dir in path.ancestors().take(1 + LEVELS_TO_STATE_DIR) {
            if dir.join(CONFIG_FILE).exists() {
                dirs.push(dir.to_owned());
            }
        }
    }
    dirs.sort();
    dirs.dedup();
    dirs
}

/// A bot token is the bot's id, a colon, and the secret.
fn after_bot_id(bot_token: &str) -> Option<&str> {
    let (id, secret) = bot_token.split_once(':')?;
    let is_number = id.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then_some(secret)
}
