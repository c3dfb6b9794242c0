//! `doctor`: each thing that leads to "no messages", with its cure.
//!
//! [`Doctor`] checks the settings, OpenClaw's stores and gateway, the chats, the user's stages, the
//! ledger and the monitor, in that order, and prints a line for each finding.

mod budgets;
mod orders;
mod settings;
mod sources;
mod trial;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use oc::config::fleet::Role;
use oc::config::service::Service;
use oc::config::settings::Settings;
use oc::ledger::{Ledger, Lock, LockName, StateOwner, slots};
use oc::openclaw;
use oc::sys::time::Time;
use oc::text::mask::Masker;
use oc::text::plural;

use crate::condition::Kind;
use crate::console::say;
use crate::fleet::{self, HostStatus};
use crate::run_note::RunNote;
use crate::sink::{self, Values};
use crate::{condition, config_files, destinations, lock, progress, stages};

pub fn run() -> Result<ExitCode> {
    let mut doctor = Doctor {
        status: ExitCode::SUCCESS,
        masker: Masker::new(&[], &[])?,
        has_broker_failed: false,
    };
    match Settings::load() {
        Ok(settings) => doctor.check_all(&settings)?,
        Err(error) => doctor.fail("settings", format!("{error:#}"))?,
    }
    Ok(doctor.status)
}

struct Doctor {
    status: ExitCode,
    /// An error may quote a stage, a session's name or a service.
    masker: Masker,
    /// Our own try of the broker failed, so the monitor's trouble with it is no news.
    has_broker_failed: bool,
}

impl Doctor {
    fn check_all(&mut self, settings: &Settings) -> Result<()> {
        // A bad pattern is reported with the other settings.
        if let Ok(masker) = openclaw::masker(settings, &[]) {
            self.masker = masker;
        }
        self.check_settings(settings)?;
        if openclaw::is_expected_here(settings) {
            self.check_openclaw(settings)?;
        } else {
            self.note(
                "openclaw",
                "none on this collector, so only the hosts are watched",
            )?;
        }
        self.check_fleet(settings)?;
        // A bad OC_TO is reported with the other settings.
        let services = destinations::all(settings).unwrap_or_default();
        self.check_destinations(&services, settings)?;
        for gap in destinations::gaps(settings) {
            self.note("pipeline", gap)?;
        }
        self.check_orders(settings)?;

        let state_dir = settings.state_dir();
        // This is asked first, so that a monitor whose lock has just gone has put its files back.
        let monitor = lock::running(&state_dir);
        // A running monitor tries its stages itself, and a second `tee` would empty the first one's file.
        if monitor.is_none() {
            self.check_stages(settings)?;
        }
        self.check_ledger(&state_dir, &services)?;
        self.check_monitor(monitor, &state_dir)?;
        if monitor.is_some() {
            for problem in condition::problems(settings) {
                let is_reported = problem.kind == Kind::Broker && self.has_broker_failed;
                if !is_reported {
                    self.fail(problem.kind.into(), problem.text)?;
                }
            }
        }
        Ok(())
    }

    /// A role that is wrong, or a ledger that is, has its own finding.
    fn check_fleet(&mut self, settings: &Settings) -> Result<()> {
        let Ok(role @ (Role::Host | Role::Collector)) = Role::load(settings) else {
            return Ok(());
        };
        let tried = fleet::check(role, &Values::new());
        self.has_broker_failed = tried.is_err();
        self.report("fleet", tried)?;
        let ledger = Ledger::existing(&settings.state_dir()).ok().flatten();
        let hosts = ledger.and_then(|ledger| fleet::hosts(settings, &ledger).ok());
        let hosts = hosts.unwrap_or_default();
        if role == Role::Collector && hosts.is_empty() {
            let note = "no host has been heard from: run `oc-monitor setup --fleet host` on each";
            self.note("fleet", note)?;
        }
        for HostStatus { name, heard, .. } in hosts.iter().filter(|host| host.quiet) {
            let since = heard.local("%F %T");
            let problem = format!(
                "{name} has been quiet since {since}: run `oc-monitor doctor` there, or `oc-nats retire {name}` here"
            );
            self.fail("fleet", problem)?;
        }
        self.check_hosts_get_orders(&hosts, settings)
    }

    /// A sink of the user's own may take the place of the feed's.
    fn check_destinations(&mut self, services: &[Service], settings: &Settings) -> Result<()> {
        let custom_sink = settings.get("OC_STAGE_TG");
        for (index, &service) in services.iter().enumerate() {
            let sink = stages::our_sink(service, &[]);
            let is_replaced = custom_sink
                .as_ref()
                .is_some_and(|line| !line.contains(sink.name()));
            if index > 0 || !is_replaced {
                self.check_destination(service, settings)?;
            }
        }
        Ok(())
    }

    fn check_destination(&mut self, service: Service, settings: &Settings) -> Result<()> {
        let name = service.name();
        let setup = match service {
            Service::Telegram if Service::of_feed(settings)? == service => "setup".to_owned(),
            _ => format!("setup --to {name}"),
        };
        match sink::run(service, &["--check"], &Values::new(), "") {
            Ok(found) => self.print("ok", name, &found.replace('\n', ", "))?,
            Err(error) => self.fail(name, format!("{error:#}; or run `oc-monitor {setup}`"))?,
        }
        if service == Service::Telegram
            && let Err(error) = settings.require("CHAT_ID", "the chat's number")
        {
            self.fail("chat", format!("{error:#}"))?;
        }
        Ok(())
    }

    fn check_stages(&mut self, settings: &Settings) -> Result<()> {
        for stage in stages::custom_filters(settings) {
            let tried = trial::run(&stage).map(|()| format!("{} starts", stage.name()));
            self.report("stage", tried)?;
        }
        Ok(())
    }

    fn check_ledger(&mut self, state_dir: &Path, services: &[Service]) -> Result<()> {
        if let Err(error) = examine_ledger(state_dir) {
            return self.fail("ledger", format!("{error:#}"));
        }
        let path = Ledger::path(state_dir);
        self.print("ok", "ledger", &path.to_string_lossy())?;
        services
            .iter()
            .try_for_each(|&service| self.check_outbox(service))
    }

    fn check_outbox(&self, service: Service) -> Result<()> {
        for outbox in sink::outbox(service)? {
            if outbox.waiting > 0
                && let Some(error) = outbox.error
            {
                let messages = plural(outbox.waiting, "message");
                let chat = outbox.chat;
                let note =
                    format!("{messages} waiting for chat {chat}; the last try said: {error}");
                self.note("outbox", note)?;
            }
            if !outbox.set_aside.is_empty() {
                let messages = plural(outbox.set_aside.len(), "message");
                let status = stages::our_sink(service, &["--status"]).shell_line()?;
                let note = format!("{messages} set aside: see `{status}`");
                self.note("outbox", note)?;
            }
        }
        Ok(())
    }

    fn check_monitor(&mut self, monitor: Option<i32>, state_dir: &Path) -> Result<()> {
        if let Some(pid) = monitor {
            self.print("ok", "monitor", &format!("running as process {pid}"))?;
            let changed = config_files::changed(&RunNote::load(state_dir).config_files);
            if let Some(advice) = config_files::advice(&changed) {
                self.note("monitor", advice)?;
            }
            return Ok(());
        }
        match lock::pid_of(Lock::state(state_dir, &LockName::Of(progress::owner()))) {
            Some(pid) => {
                let problem =
                    format!("process {pid} holds the monitor's position: stop that oc-tail");
                self.fail("lock", problem)
            }
            None => self.note("monitor", "not running: `oc-monitor start` starts it"),
        }
    }

    fn report(&mut self, subject: &str, examined: Result<String>) -> Result<()> {
        match examined {
            Ok(found) => self.print("ok", subject, &found),
            Err(error) => self.fail(subject, format!("{error:#}")),
        }
    }

    fn fail(&mut self, subject: &str, problem: String) -> Result<()> {
        self.status = ExitCode::FAILURE;
        self.print("FAIL", subject, &problem)
    }

    /// Prints something that is worth knowing, but does not keep messages from coming.
    fn note(&self, subject: &str, note: impl AsRef<str>) -> Result<()> {
        self.print("note", subject, note.as_ref())
    }

    fn print(&self, verdict: &str, subject: &str, text: &str) -> Result<()> {
        say(format!("{verdict:5} {subject:9} {}", self.masker.all(text)))
    }
}

/// Only a write shows a full disk or a read-only file, so this ends in one.
fn examine_ledger(state_dir: &Path) -> Result<()> {
    let ledger = Ledger::open(state_dir)?;
    ledger.check()?;
    ledger.amend(&StateOwner::Monitor, &slots::monitor::EXAMINED, |at| {
        *at = Time::now()
    })
}
