//! What launchd needs that systemd does not.
//!
//! It cannot be told which exit statuses need a person, so [`run`] turns those into success. It
//! unloads an agent some time after it is asked to, and it has agents only for a user who is logged
//! in at the desktop; [`Agent`] deals with both.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use oc::config::settings::Settings;
use oc::warn;
use rustix::stdio::dup2_stderr;

use crate::log::Log;
use crate::run_note::RunNote;
use crate::{lock, supervise};

pub const LABEL: &str = "oc.monitor";
/// launchd kills the monitor after the plist's `ExitTimeOut`, which is less than this.
const TIME_TO_UNLOAD: Duration = Duration::from_secs(40);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Runs the monitor. launchd starts it again after any failure, so a stop for a person is a success.
pub fn run() -> Result<ExitCode> {
    // launchd never trims the file that takes standard error, so it gets only the last words.
    let stderr = io::stderr().as_fd().try_clone_to_owned()?;
    dup2_stderr(File::create("/dev/null")?)?;
    let outcome = Settings::load().and_then(supervise::run);
    dup2_stderr(stderr)?;
    if let Err(error) = outcome {
        record(&format!("{error:#}"));
    }
    Ok(ExitCode::SUCCESS)
}

/// Puts an error where `logs`, `start` and `status` find it, as far as the settings allow.
fn record(error: &str) {
    let settings = Settings::load().unwrap_or_default();
    let Ok(log) = Log::new(&settings) else {
        return warn!("{error}");
    };
    let state_dir = settings.state_dir();
    // If the directory cannot be made, standard error still gets the line.
    let _ = oc::sys::files::private_dir(&state_dir);
    log.line(&format!("oc-monitor: {error}"));
    // If another monitor runs, the note is its own.
    if lock::holder(&state_dir).is_none() {
        let mut note = RunNote::load(&state_dir);
        note.set_error(&log.mask(error));
        // The line above has told of the error, even if this cannot be saved.
        let _ = note.save(&state_dir);
    }
}

/// Our agent. `launchctl` runs that command with a verb and its arguments.
pub struct Agent<F> {
    pub user_id: u32,
    pub launchctl: F,
}

impl<F: FnMut(&str, &[&str]) -> Result<()>> Agent<F> {
    fn domain(&self) -> String {
        format!("gui/{}", self.user_id)
    }

    fn target(&self) -> String {
        format!("{}/{LABEL}", self.domain())
    }

    /// Whether launchd knows a domain or a service.
    fn knows(&mut self, target: &str) -> bool {
        (self.launchctl)("print", &[target]).is_ok()
    }

    pub fn start(&mut self, plist: &Path) -> Result<()> {
        let domain = self.domain();
        let target = self.target();
        if self.knows(&target) {
            return (self.launchctl)("kickstart", &[&target]);
        }
        if !self.knows(&domain) {
            bail!(
                "launchd runs the service only while you are logged in at the desktop, and you are \
                 not: log in there, or turn on automatic login"
            );
        }
        (self.launchctl)("bootstrap", &[&domain, &plist.to_string_lossy()])
    }

    /// Returns once launchd has forgotten the agent. A start before that would be lost with it.
    pub fn stop(&mut self) -> Result<()> {
        let target = self.target();
        if !self.knows(&target) {
            return Ok(());
        }
        // This may report a failure while the agent is still on its way out.
        let asked = (self.launchctl)("bootout", &[&target]);
        let began = Instant::now();
        while self.knows(&target) {
            if began.elapsed() > TIME_TO_UNLOAD {
                asked?;
                bail!("launchd has not unloaded {target}");
            }
            std::thread::sleep(LOOK_EVERY);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use anyhow::ensure;

    use super::*;

    #[test]
    fn a_restart_loads_the_agent_only_once_it_has_been_unloaded() {
        let mut verbs = Vec::new();
        let mut looks_until_unloaded = 3;
        let launchctl = |verb: &str, args: &[&str]| {
            verbs.push(verb.to_owned());
            if verb == "print" && args == ["gui/501/oc.monitor"] {
                ensure!(looks_until_unloaded > 0, "no such service");
                looks_until_unloaded -= 1;
            }
            Ok(())
        };
        let mut agent = Agent {
            user_id: 501,
            launchctl,
        };
        agent.stop().unwrap();
        agent.start(Path::new("oc.monitor.plist")).unwrap();
        verbs.retain(|verb| verb != "print");
        assert_eq!(verbs, ["bootout", "bootstrap"]);
    }

    #[test]
    fn with_no_desktop_login_a_start_says_so_and_a_stop_has_nothing_to_do() {
        let launchctl = |_: &str, _: &[&str]| bail!("Domain does not support specified action");
        let mut agent = Agent {
            user_id: 501,
            launchctl,
        };
        agent.stop().unwrap();
        let error = agent.start(Path::new("oc.monitor.plist")).unwrap_err();
        assert!(error.to_string().contains("logged in at the desktop"));
    }
}
