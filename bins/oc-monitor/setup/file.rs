//! Files of settings: taking ours out of somebody's `.env`, and saving them in our own file.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use oc::config::settings;
use oc::sys::files::private_dir;
use oc::warn;

use crate::sink::Values;

/// What `--import` takes, with any name that starts with `OC_`. A `.env` may hold other programs' secrets.
const IMPORTED: [&str; 20] = [
    "BOT_TOKEN",
    "CHAT_ID",
    "OWNERS",
    "TELEGRAM_API_URL",
    "TELEGRAM_RATE",
    "AGENT_NAME",
    "SESSIONS_DIR",
    "AGENTS",
    "DIRECT_USERS",
    "GROUPS",
    "POLL",
    "MERGE_WINDOW",
    "HOOK_TOKEN",
    "HOOK_URL",
    "OPENCLAW_BIN",
    "OPENCLAW_STATE_DIR",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
];

pub fn import(path: &Path) -> Result<Values> {
    let text = settings::read_optional(path)?
        .with_context(|| format!("{} does not exist", path.display()))?;
    let (ours, foreign): (Values, Values) = settings::parse(&text, path)?
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .partition(|(name, _)| IMPORTED.contains(&name.as_str()) || name.starts_with("OC_"));
    if !foreign.is_empty() {
        let names: Vec<_> = foreign.into_keys().collect();
        warn!("not settings of ours, so left out: {}", names.join(", "));
    }
    Ok(ours)
}

/// Sets these values in the file, leaving its other lines as they are.
pub fn save(path: &Path, values: &Values) -> Result<()> {
    let old_text = settings::read_optional(path)?.unwrap_or_default();
    let text = with_values(&old_text, values);
    // If the file is a link, it stays one.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let dir = path
        .parent()
        .context("the settings file has no directory")?;
    private_dir(dir)?;
    replace_file(dir, &path, &text).with_context(|| format!("cannot write {}", path.display()))
}

fn with_values(old_text: &str, values: &Values) -> String {
    let mut text = String::new();
    for line in old_text.lines() {
        let is_replaced =
            settings::name_set_by(line.trim()).is_some_and(|name| values.contains_key(&name));
        if !is_replaced {
            text.push_str(line);
            text.push('\n');
        }
    }
    for (name, value) in values {
        if value.contains(['#', '"', '\'']) {
            text.push_str(&format!("{name}=\"{value}\"\n"));
        } else {
            text.push_str(&format!("{name}={value}\n"));
        }
    }
    text
}

/// A temporary file has mode 0600 from the start, so nobody else can ever read the bot token.
fn replace_file(dir: &Path, path: &Path, text: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
