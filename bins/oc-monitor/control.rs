//! `start` and `stop`. The lock says whether the monitor runs and who it is; there is no pid file.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use oc::config::service::Service;
use oc::config::settings::Settings;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use crate::chores::Chores;
use crate::console::say;
use crate::log::Log;
use crate::pace::Pace;
use crate::ping::Ping;
use crate::run_note::RunNote;
use crate::{config_files, destinations, lock, presence, service, setting_names, stages};

const TIME_TO_START: Duration = Duration::from_secs(10);
/// A bad setting stops a new monitor well within this.
const TIME_TO_FAIL: Duration = Duration::from_millis(1500);
/// Within this of a stage's death, a monitor has counted a restart, or has told the chat and gone.
const TIME_TO_DECIDE: Duration = Duration::from_secs(30);
/// A monitor that is told to stop first sends what is on its way.
const TIME_TO_DRAIN: Duration = Duration::from_secs(25);
const TIME_TO_DIE: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(25);

/// Fails on settings that a monitor in the background would have nobody to complain to about.
pub fn check_settings(settings: &Settings) -> Result<()> {
    setting_names::check(settings)?;
    stages::check(settings)?;
    Service::of_feed(settings)?;
    Chores::new(settings)?;
    Log::new(settings)?;
    Pace::load(settings)?;
    Ping::load(settings)?;
    // A service may be given secrets that this shell does not have.
    if !service::is_installed() {
        destinations::check_any(settings)?;
    }
    Ok(())
}

pub fn start(settings: &Settings) -> Result<()> {
    let state_dir = settings.state_dir();
    if let Some(pid) = lock::running(&state_dir) {
        return tell_of_running(pid, RunNote::load(&state_dir));
    }
    check_settings(settings)?;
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
        let is_restarting = || RunNote::load(&state_dir).restarts > 0;
        wait_until(TIME_TO_DECIDE, || !is_running() || is_restarting());
    }
    match (lock::holder(&state_dir), new_error()) {
        (Some(pid), None) => say(format!("started, as process {pid}")),
        (Some(pid), Some(error)) => bail!(
            "the feed died at once: {}; process {pid} keeps trying, \
             so mend that and run `oc-monitor restart`, or `oc-monitor stop`",
            error.text
        ),
        (None, Some(error)) => bail!("it stopped at once: {}", error.text),
        (None, None) => {
            destinations::check_any(settings)?;
            bail!("it did not start: `oc-monitor run` shows why")
        }
    }
}

fn tell_of_running(pid: i32, note: RunNote) -> Result<()> {
    if let Some(why) = note.looping {
        oc::warn!("its feed keeps dying: {why}; `oc-monitor restart` applies changed settings");
    }
    say(format!("already running, as process {pid}"))?;
    if let Some(advice) = config_files::advice(&config_files::changed(&note.config_files)) {
        say(advice)?;
    }
    Ok(())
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
    let was_running = lock::running(&state_dir).is_some();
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
            if !was_running {
                return say("not running");
            }
            // A monitor that had to be killed could not note that its stop was asked for.
            presence::clear(&state_dir);
            return say("stopped");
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
