//! The step that lets a person act from the chat, by adding them to `OWNERS`.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use oc::config::settings::Settings;
use oc::sys::process;
use oc::telegram::owners::Owners;

use super::{ask, file, is_interactive};
use crate::console::say;
use crate::sink::Values;

const OFFER: &str = "Stop runs, answer approvals and send messages from the chat? \
                     That needs a bot that nothing else uses. [y/N]";
const HINT: &str = "to act from the chat too: oc-monitor setup --owner";

/// Offers the step, at the end of a setup that has saved a bot and a chat.
pub fn offer() -> Result<()> {
    if Settings::load()?.get("OWNERS").is_some() {
        return Ok(());
    }
    if !is_interactive() || !ask(OFFER)?.starts_with(['y', 'Y']) {
        return say(HINT);
    }
    add()
}

/// Finds out who the person is, and saves that.
pub fn add() -> Result<()> {
    let settings = Settings::load()?;
    let mut ids = Owners::load(&settings).unwrap_or_default().ids().to_vec();
    let found = Command::new(process::sibling("oc-bot"))
        .arg("--find-owner")
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start oc-bot")?;
    ensure!(
        found.status.success(),
        "no owner was added: `oc-monitor setup --owner` tries again"
    );
    let line = String::from_utf8_lossy(&found.stdout);
    let (id, name) = line.split_once(' ').unwrap_or_default();
    let id: i64 = id.parse().context("oc-bot named nobody")?;
    if !ids.contains(&id) {
        ids.push(id);
    }

    let list: Vec<String> = ids.iter().map(i64::to_string).collect();
    let values = Values::from([("OWNERS".to_owned(), list.join(","))]);
    file::save(&Settings::path(), &values)?;
    say(format!("{} ({id}) may give orders: try /help", name.trim()))
}
