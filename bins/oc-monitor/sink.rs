//! Asking oc-tg or oc-post. The monitor never talks to a service or reads the outbox itself.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use oc::config::service::Service;
use oc::sys::process;
use oc::sys::time::MINUTE;
use oc::wire::OutboxState;

use crate::stages::{self, Stage};

const LARGEST_STATUS: usize = 1 << 30;

/// The values of some settings, by name.
pub type Values = BTreeMap<String, String>;

/// Runs the service's sink with `overrides` in its environment, and returns what it printed.
pub fn run(service: Service, args: &[&str], overrides: &Values, input: &str) -> Result<String> {
    run_stage(&stages::our_sink(service, args), overrides, input)
}

/// As [`run`], for any of our programs.
pub fn run_stage(sink: &Stage, overrides: &Values, input: &str) -> Result<String> {
    let mut child = sink
        .command()
        .envs(overrides)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot start {}", sink.name()))?;
    if let Some(mut stdin) = child.stdin.take() {
        // If it has ended without reading, its own complaint says why.
        let _ = stdin.write_all(input.as_bytes());
    }
    let done = child.wait_with_output()?;
    if !done.status.success() {
        let complaints = String::from_utf8_lossy(&done.stderr);
        bail!("{}", without_name(sink, &complaints));
    }
    Ok(String::from_utf8_lossy(&done.stdout).trim().to_owned())
}

/// The state of the outbox of each of the service's chats.
pub fn outbox(service: Service) -> Result<Vec<OutboxState>> {
    let sink = stages::our_sink(service, &["--status", "--format", "json"]);
    let done = process::run(&mut sink.command(), MINUTE, LARGEST_STATUS)?;
    if !done.status.success() {
        bail!("{}", without_name(&sink, &done.stderr));
    }
    let lines = done.stdout.lines();
    let chats = lines.filter_map(|line| serde_json::from_str(line).ok());
    Ok(chats.collect())
}

/// A program starts each complaint with its name.
fn without_name(sink: &Stage, complaints: &str) -> String {
    complaints.trim().replace(&format!("{}: ", sink.name()), "")
}
