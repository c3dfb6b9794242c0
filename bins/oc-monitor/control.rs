//! `start` and `stop`. The lock says whether the monitor runs and who it is; there is no pid file.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use oc::config::settings::Settings;
use rustix::process::{Pid, Signal, kill_process};

use crate::lock::{holder, running};
use crate::status::Run;
use crate::{say, service};

/// A bad setting stops a new monitor well within this.
const PROBATION: Duration = Duration::from_millis(1500);

fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !done() {
        if began.elapsed() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(25));
    }
    true
}

pub fn start(settings: &Settings) -> Result<()> {
    let state_dir = settings.state_dir();
    if let Some(pid) = running(&state_dir) {
        return say(format!("already running, as process {pid}"));
    }
    // The daemon has nobody to tell of these.
    crate::chores::Chores::new(settings)?;
    crate::log::Log::new(settings)?;
    oc::sys::files::private_dir(&state_dir)?;
    // A new error is known by being different, since the clock may have been wrong for the old one.
    let old_error = Run::load(&state_dir).error;
    if service::is_installed() {
        service::order(true)?;
    } else {
        let mut daemon = Command::new(std::env::current_exe()?);
        daemon
            .args(["run", "--detach"])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start the monitor")?;
    }
    let failure = || {
        let error = Run::load(&state_dir).error;
        if error == old_error {
            None
        } else {
            error.map(|(_, error)| error)
        }
    };
    wait_until(Duration::from_secs(10), || {
        holder(&state_dir).is_some() || failure().is_some()
    });
    if wait_until(PROBATION, || {
        holder(&state_dir).is_none() || failure().is_some()
    }) {
        wait_until(Duration::from_millis(300), || holder(&state_dir).is_none());
    }
    match (holder(&state_dir), failure()) {
        (Some(pid), None) => say(format!("started, as process {pid}")),
        (Some(pid), Some(error)) => say(format!(
            "started, as process {pid}, but it is restarting its stages: {error}"
        )),
        (None, Some(error)) => bail!("it stopped at once: {error}"),
        (None, None) => bail!("it did not start: `oc-monitor run` shows why"),
    }
}

pub fn stop(settings: &Settings) -> Result<()> {
    let state_dir = settings.state_dir();
    let was_running = running(&state_dir).is_some();
    // Told first, so that it does not start the monitor again.
    if service::is_installed()
        && let Err(error) = service::order(false)
    {
        oc::warn!("{error:#}");
    }
    for (signal, patience) in [(Signal::TERM, 25), (Signal::KILL, 5)] {
        if let Some(pid) = holder(&state_dir)
            .filter(|&pid| pid > 1)
            .and_then(Pid::from_raw)
        {
            kill_process(pid, signal)
                .or_else(|error| {
                    if error == rustix::io::Errno::SRCH {
                        Ok(())
                    } else {
                        Err(error)
                    }
                })
                .context("cannot signal the monitor")?;
        }
        if wait_until(Duration::from_secs(patience), || {
            holder(&state_dir).is_none()
        }) {
            return say(if was_running {
                "stopped"
            } else {
                "not running"
            });
        }
    }
    bail!("the monitor does not stop: look for `oc-monitor run` in ps")
}
