//! The `session-monitor` skill.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use oc::config::settings::Settings;
use oc::openclaw::discover::home;
use oc::sys::process;

use crate::say;

const SKILL: &str = include_str!("../../share/skills/session-monitor/SKILL.md");

pub fn change(settings: &Settings, dir: Option<PathBuf>, install: bool) -> Result<()> {
    let dir = dir
        .unwrap_or_else(|| home::state_dir(settings).join("skills"))
        .join("session-monitor");
    let path = dir.join("SKILL.md");
    if !install {
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        fs::remove_dir(&dir).ok();
        return say(format!("removed {}", path.display()));
    }
    // The gateway's PATH is seldom the user's, so the installed skill names its programs in full.
    let full = |text: String, name: &str| {
        text.replace(
            &format!("`{name} "),
            &format!(
                "`{} ",
                process::quote(&process::sibling(name).to_string_lossy())
            ),
        )
    };
    let text = ["oc-monitor", "oc-health"].into_iter().fold(
        SKILL.replace(r#""requires":{"bins":["oc-monitor"]},"#, ""),
        full,
    );
    fs::create_dir_all(&dir)
        .and_then(|()| fs::write(&path, text))
        .with_context(|| format!("cannot write {}", path.display()))?;
    say(format!(
        "wrote {}; `openclaw skills list` shows it as ready",
        path.display()
    ))
}
