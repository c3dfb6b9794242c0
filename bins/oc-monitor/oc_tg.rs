//! Asking oc-tg. The monitor never talks to Telegram or reads the outbox itself.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use oc::sys::process;
use oc::sys::time::MINUTE;
use oc::wire::OutboxState;

/// oc-tg starts each complaint with this.
const COMPLAINT_PREFIX: &str = "oc-tg: ";
const LARGEST_STATUS: usize = 1 << 30;

/// The values of some settings, by name.
pub type Values = BTreeMap<String, String>;

/// Runs oc-tg with `overrides` in its environment, and returns what it printed.
pub fn run(args: &[&str], overrides: &Values, input: &str) -> Result<String> {
    let mut child = Command::new(process::sibling("oc-tg"))
        .args(args)
        .envs(overrides)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot start oc-tg")?;
    if let Some(mut stdin) = child.stdin.take() {
        // If it has ended without reading, its own complaint says why.
        let _ = stdin.write_all(input.as_bytes());
    }
    let done = child.wait_with_output()?;
    if !done.status.success() {
        let complaints = String::from_utf8_lossy(&done.stderr);
        bail!("{}", complaints.trim().replace(COMPLAINT_PREFIX, ""));
    }
    Ok(String::from_utf8_lossy(&done.stdout).trim().to_owned())
}

/// The state of each chat's outbox.
pub fn outbox() -> Result<Vec<OutboxState>> {
    let mut command = Command::new(process::sibling("oc-tg"));
    command.args(["--status", "--format", "json"]);
    let done = process::run(&mut command, MINUTE, LARGEST_STATUS)?;
    if !done.status.success() {
        let complaint = done.stderr.trim().trim_start_matches(COMPLAINT_PREFIX);
        bail!("{complaint}");
    }
    let lines = done.stdout.lines();
    let chats = lines.filter_map(|line| serde_json::from_str(line).ok());
    Ok(chats.collect())
}
