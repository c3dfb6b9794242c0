//! The secrets in OpenClaw's own settings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::home::{Config, home, state_dir};
use crate::settings::{self, Settings};

impl Config {
    /// Whether the token is in this configuration, a file that it names, or its environment.
    fn holds_token(&self, settings: &Settings, token: &str) -> bool {
        let mut files = vec![self.dir.join(".env")];
        let mut values = vec![("", &self.value)];
        let mut texts: Vec<String> = settings.get("TELEGRAM_BOT_TOKEN").into_iter().collect();
        while let Some((name, value)) = values.pop() {
            match value {
                Value::Object(fields) => values.extend(fields.iter().map(|(name, value)| (name.as_str(), value))),
                Value::Array(items) => values.extend(items.iter().map(|item| (name, item))),
                Value::String(path) if name == "tokenFile" => {
                    files.push(self.dir.join(settings::expand(path, &home(settings))))
                }
                Value::String(text) => {
                    // `${VAR}`, or the id of a secret reference.
                    let variable = text
                        .strip_prefix("${")
                        .and_then(|rest| rest.strip_suffix('}'))
                        .or((name == "id").then_some(text));
                    texts
                        .extend(variable.filter(|name| *name != "BOT_TOKEN").and_then(|name| std::env::var(name).ok()));
                    texts.push(text.clone());
                }
                _ => {}
            }
        }
        texts.extend(files.iter().filter_map(|path| std::fs::read_to_string(path).ok()));
        // A revoked token of the same bot counts too.
        let bot = token.split_inclusive(':').next().unwrap_or(token);
        texts.iter().any(|text| text.contains(bot))
    }
}

/// Whether any OpenClaw that we can find, under any profile, has this Telegram token.
pub fn holds_token(settings: &Settings, token: &str) -> Result<bool> {
    let profiles = home(settings).read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut dirs: Vec<PathBuf> = profiles
        .filter(|dir| dir.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".openclaw")))
        .collect();
    dirs.push(state_dir(settings));
    dirs.extend(
        settings
            .agents()?
            .iter()
            .flat_map(|(_, path)| path.ancestors().take(4).map(Path::to_owned))
            .filter(|dir| dir.join("openclaw.json").exists()),
    );
    dirs.iter().try_fold(false, |held, dir| Ok(held || Config::load(settings, dir)?.holds_token(settings, token)))
}
