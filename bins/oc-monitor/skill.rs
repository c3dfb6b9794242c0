//! The `session-monitor` skill: a file that teaches OpenClaw's agent to start and stop the monitor.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use oc::config::settings::Settings;
use oc::openclaw::discover::home;
use oc::sys::process;

use crate::console::say;

const SKILL: &str = include_str!("../../share/skills/session-monitor/SKILL.md");
const FILE: &str = "SKILL.md";
/// With this in its header, OpenClaw offers the skill only if oc-monitor is on the gateway's PATH.
const REQUIRES_PATH: &str = r#""requires":{"bins":["oc-monitor"]},"#;

pub fn install(settings: &Settings, skills_dir: Option<PathBuf>) -> Result<()> {
    let dir = own_dir(settings, skills_dir);
    let path = dir.join(FILE);
    let text = text_with_full_paths()?;
    fs::create_dir_all(&dir)
        .and_then(|()| fs::write(&path, text))
        .with_context(|| format!("cannot write {}", path.display()))?;
    say(format!(
        "wrote {}; `openclaw skills list` shows it as ready",
        path.display()
    ))
}

pub fn remove(settings: &Settings, skills_dir: Option<PathBuf>) -> Result<()> {
    let dir = own_dir(settings, skills_dir);
    let path = dir.join(FILE);
    fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    // The directory stays if the user has put something else in it.
    let _ = fs::remove_dir(&dir);
    say(format!("removed {}", path.display()))
}

fn own_dir(settings: &Settings, skills_dir: Option<PathBuf>) -> PathBuf {
    let skills_dir = skills_dir.unwrap_or_else(|| home::skills_dir(settings));
    skills_dir.join("session-monitor")
}

/// The gateway's PATH is seldom the user's, so the installed skill names its programs in full.
fn text_with_full_paths() -> Result<String> {
    let mut text = SKILL.replace(REQUIRES_PATH, "");
    for program in ["oc-monitor", "oc-health"] {
        let path = process::sibling(program).display().to_string();
        let word = shlex::try_quote(&path)?;
        text = text.replace(&format!("`{program} "), &format!("`{word} "));
    }
    Ok(text)
}
