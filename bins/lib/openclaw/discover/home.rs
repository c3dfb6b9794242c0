//! OpenClaw's own directories.

use std::path::PathBuf;

use crate::config::settings::{self, Settings};

pub use super::config::Config;

/// The default state directory. A profile's starts the same way, such as `.openclaw-work`.
pub(super) const STATE_DIR: &str = ".openclaw";
/// Its name from when OpenClaw was called Clawdbot.
const OLD_STATE_DIR: &str = ".clawdbot";

/// The directory that OpenClaw takes for home.
pub fn home(settings: &Settings) -> PathBuf {
    settings
        .place("OPENCLAW_HOME")
        .unwrap_or_else(settings::home)
}

/// Where OpenClaw keeps its configuration and its agents.
pub fn state_dir(settings: &Settings) -> PathBuf {
    let home = home(settings);
    if let Some(path) = settings.get("OPENCLAW_STATE_DIR") {
        return settings::expand(&path, &home);
    }
    let usual = home.join(STATE_DIR);
    let old = home.join(OLD_STATE_DIR);
    if !usual.exists() && old.exists() {
        old
    } else {
        usual
    }
}

/// Where OpenClaw looks for the skills that all its agents share.
pub fn skills_dir(settings: &Settings) -> PathBuf {
    state_dir(settings).join("skills")
}
