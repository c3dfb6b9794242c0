//! `start` and `stop`. The lock says whether the monitor runs and who it is; there is no pid file.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use oc::config::settings::Settings;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use crate::chores::Chores;
use crate::console::say;
use crate::log::Log;
use crate::run_note::RunNote;
use crate::{lock, service};

const TIME_TO_START: Duration = Duration::from_secs(10);
/// A bad setting stops a new monitor well within this.
const TIME_TO_FAIL: Duration = Duration::from_millis(1500);
/// A monitor that gives up notes why, and lets go of its lock within this.
const TIME_TO_EXIT: Duration = Duration::from_millis(300);
/// A monitor that is told to stop first sends what is on its way.
const TIME_TO_DRAIN: Duration = Duration::from_secs(25);
const TIME_TO_DIE: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(25);

pub fn start(settings: &Settings) -> Result<()> {
    let state_dir = settings.state_dir();
    if let Some(pid) = lock::running(&state_dir) {
        return say(format!("already running, as process {pid}"));
    }
    // These check their settings here, since a monitor in the background has nobody to tell.
    Chores::new(settings)?;
    Log::new(settings)?;
    oc::sys::files::private_dir(&state_dir)?;

    // A new error is known by being different, since the clock may have been wrong for the old one.
    let old_error = RunNote::load(&state_dir).error;
    let new_error = || {
        let error = RunNote::load(&state_dir).error;
        error.filter(|error| Some(error) != old_error.as_ref())
    };
    let is_running = || lock::holder(&state_dir).is_some();

    launch()?;
    wait_until(TIME_TO_START, || is_running() || new_error().is_some());
    let has_failed = wait_until(TIME_TO_FAIL, || !is_running() || new_error().is_some());
    if has_failed {
        wait_until(TIME_TO_EXIT, || !is_running());
    }
    match (lock::holder(&state_dir), new_error()) {
        (Some(pid), None) => say(format!("started, as process {pid}")),
        (Some(pid), Some(error)) => say(format!(
            "started, as process {pid}, but it is restarting its stages: {}",
            error.text
        )),
        (None, Some(error)) => bail!("it stopped at once: {}", error.text),
        (None, None) => bail!("it did not start: `oc-monitor run` shows why"),
    }
}

fn launch() -> Result<()> {
    if service::is_installed() {
        return service::start();
    }
    Command::new(std::env::current_exe()?)
        .args(["run", "--detach"])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start the monitor")?;
    Ok(())
}

pub fn stop(settings: &Settings) -> Result<()> {
    let state_dir = settings.state_dir();
    let outcome = match lock::running(&state_dir) {
        Some(_) => "stopped",
        None => "not running",
    };
    // The service manager is told first, so that it does not start the monitor again.
    if service::is_installed()
        && let Err(error) = service::stop()
    {
        oc::warn!("{error:#}");
    }
    for (signal, limit) in [(Signal::TERM, TIME_TO_DRAIN), (Signal::KILL, TIME_TO_DIE)] {
        if let Some(pid) = lock::holder(&state_dir) {
            send_signal(pid, signal)?;
        }
        if wait_until(limit, || lock::holder(&state_dir).is_none()) {
            return say(outcome);
        }
    }
    bail!("the monitor does not stop: look for `oc-monitor run` in ps")
}

fn send_signal(pid: i32, signal: Signal) -> Result<()> {
    // 1 is init, and a lower number means a whole group of processes.
    if pid <= 1 {
        return Ok(());
    }
    let Some(pid) = Pid::from_raw(pid) else {
        return Ok(());
    };
    match kill_process(pid, signal) {
        // It may have ended by itself.
        Ok(()) | Err(Errno::SRCH) => Ok(()),
        Err(error) => Err(error).context("cannot signal the monitor"),
    }
}

/// Returns whether the condition came true in time.
fn wait_until(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > limit {
            return false;
        }
        std::thread::sleep(LOOK_EVERY);
    }
    true
}
