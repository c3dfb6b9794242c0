//! `doctor`: each thing that leads to "no messages", with its cure.
//!
//! [`Doctor`] checks the settings, OpenClaw's stores and gateway, the chats, the user's stages, the
//! ledger and the monitor, in that order, and prints a line for each finding.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use oc::config::fleet::Role;
use oc::config::policy::Policy;
use oc::config::service::{SECRET_URLS, Service};
use oc::config::settings::Settings;
use oc::config::view::View;
use oc::ledger::{Ledger, Lock, LockName, StateOwner, slots};
use oc::openclaw::discover::config::Config;
use oc::openclaw::discover::home;
use oc::openclaw::gateway::client::{self, Endpoint, GatewayError, Scope};
use oc::openclaw::{self, Root, SchemaNumber, Store};
use oc::sys::time::{self, Time};
use oc::telegram::owners::Owners;
use oc::text::mask::Masker;
use oc::text::plural;
use oc::wire::Session;
use oc::wire::names::Names;

use crate::chores::Chores;
use crate::console::say;
use crate::fleet::{self, HostStatus};
use crate::pace::Pace;
use crate::ping::Ping;
use crate::sink::{self, Values};
use crate::{
    budgets, condition, destinations, lock, orders, progress, setting_names, stages, trial,
};

/// The permission bits of a file's group and of everybody else.
const NOT_THE_OWNER: u32 = 0o077;

pub fn run() -> Result<ExitCode> {
    let mut doctor = Doctor {
        status: ExitCode::SUCCESS,
        masker: Masker::new(&[], &[])?,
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
        if let Some(examined) = orders::examine(settings).transpose() {
            self.report("orders", examined)?;
        }

        let state_dir = settings.state_dir();
        // This is asked first, so that a monitor whose lock has just gone has put its files back.
        let monitor = lock::running(&state_dir);
        // A running monitor tries its stages itself, and a second `tee` would empty the first one's file.
        if monitor.is_none()
            && let Some(&feed) = services.first()
        {
            self.check_stages(settings, feed)?;
        }
        self.check_ledger(&state_dir, &services)?;
        self.check_monitor(monitor, &state_dir)?;
        if monitor.is_some() {
            for problem in condition::problems(settings) {
                self.fail(problem.kind.into(), problem.text)?;
            }
        }
        Ok(())
    }

    fn check_openclaw(&mut self, settings: &Settings) -> Result<()> {
        for root in Root::all(&[], settings).unwrap_or_default() {
            self.check_root(&root, settings)?;
        }
        for doubt in budgets::doubts(settings) {
            self.note("budget", doubt)?;
        }
        self.check_gateway(settings)
    }

    /// A role that is wrong, or a ledger that is, has its own finding.
    fn check_fleet(&mut self, settings: &Settings) -> Result<()> {
        let Ok(role @ (Role::Host | Role::Collector)) = Role::load(settings) else {
            return Ok(());
        };
        self.report("fleet", fleet::check(role, &Values::new()))?;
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
        Ok(())
    }

    fn check_settings(&mut self, settings: &Settings) -> Result<()> {
        self.report("settings", examine_settings(settings))?;
        if let Err(error) = setting_names::check(settings) {
            self.fail("settings", format!("{error:#}"))?;
        }
        let path = Settings::path();
        let mut secrets = ["BOT_TOKEN", "SLACK_BOT_TOKEN", "NATS_URL"]
            .iter()
            .chain(&SECRET_URLS);
        if secrets.any(|name| settings.is_saved(name)) && is_open_to_others(&path) {
            let note = format!("others can read the token: chmod 600 {}", path.display());
            self.note("settings", note)?;
        }
        if let Err(error) = Config::load(settings, &home::state_dir(settings)) {
            let note = format!("{error:#}: agents' names and session.store are not known");
            self.note("openclaw", note)?;
        }
        Ok(())
    }

    fn check_root(&mut self, root: &Root, settings: &Settings) -> Result<()> {
        let locations = match root.must_exist().and_then(|()| root.locations(settings)) {
            Ok(locations) => locations,
            Err(error) if root.is_gateway() => return self.fail("store", format!("{error:#}")),
            Err(error) => {
                let problem = format!(
                    "{}; SESSIONS_DIR or AGENTS names another place",
                    openclaw::explain(&error)
                );
                return self.fail("store", problem);
            }
        };
        if locations.is_empty() {
            let path = root.path.display();
            let problem =
                format!("no agent in {path}: talk to the agent once, or set SESSIONS_DIR");
            return self.fail("store", problem);
        }
        for location in locations {
            let mut store = Store::new(location);
            self.report("store", examine_store(&mut store))?;
            if let Some(number) = store.schema_number()
                && number > SchemaNumber::NEWEST_KNOWN
            {
                let note = format!(
                    "{} has schema {}, which is newer than any that oc knows ({}): if messages are missing, upgrade oc",
                    store.location.path.display(),
                    number.0,
                    SchemaNumber::NEWEST_KNOWN.0
                );
                self.note("store", note)?;
            }
        }
        Ok(())
    }

    fn check_gateway(&mut self, settings: &Settings) -> Result<()> {
        let pulse = settings.get("OC_STAGE_PULSE");
        if pulse.is_some_and(|line| line.eq_ignore_ascii_case("off")) {
            return self.note("gateway", "not watched, since OC_STAGE_PULSE is off");
        }
        let endpoint = match Endpoint::find(settings) {
            Ok(Some(endpoint)) => endpoint,
            Ok(None) => {
                let note =
                    "not watched, since none is known: `oc-monitor setup --gateway URL` names one";
                return self.note("gateway", note);
            }
            // The feed does without a configuration, so one that cannot be read is only a note.
            Err(error) if Config::load(settings, &home::state_dir(settings)).is_err() => {
                return self.note("gateway", format!("not watched: {error:#}"));
            }
            Err(error) => return self.fail("gateway", format!("{error:#}")),
        };
        let address = &endpoint.address;
        match client::examine(&endpoint, Scope::Read) {
            Ok(hello) => {
                let scopes = hello.scopes.join(", ");
                let found = format!("{address}: OpenClaw {}, with {scopes}", hello.version);
                self.print("ok", "gateway", &found)
            }
            Err(error @ GatewayError::NoCredentials) => {
                self.note("gateway", format!("{address}: {error}"))
            }
            Err(error) if error.fault() == client::Fault::Absent => {
                let problem =
                    format!("{address}: {error}: start it, or correct OPENCLAW_GATEWAY_URL");
                self.fail("gateway", problem)
            }
            Err(error) => self.fail("gateway", format!("{address}: {error}")),
        }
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

    fn check_stages(&mut self, settings: &Settings, feed: Service) -> Result<()> {
        for stage in trial::custom_filters(settings, feed) {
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
            return self.print("ok", "monitor", &format!("running as process {pid}"));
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

fn is_open_to_others(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.permissions().mode() & NOT_THE_OWNER != 0)
}

/// Reads each setting as the stages would, and says where the settings are.
fn examine_settings(settings: &Settings) -> Result<String> {
    settings.number::<f64>("MERGE_WINDOW", "minutes")?;
    settings.number::<f64>("TELEGRAM_RATE", "writes a minute")?;
    settings.number::<u32>("POLL", "milliseconds")?;
    settings.is_on("OC_TOPICS")?;
    settings.quiet_hours()?;
    View::load(settings)?;
    Service::of_feed(settings)?;
    Root::all(&[], settings)?;
    Owners::load(settings)?;
    Names::new(settings)?;
    openclaw::masker(settings, &[])?;
    Policy::load(settings)?;
    stages::check(settings)?;
    Chores::new(settings)?;
    Pace::load(settings)?;
    Ping::load(settings)?;

    let path = Settings::path();
    let mut found = path.display().to_string();
    if !path.exists() {
        found.push_str(" (no such file; the environment is used)");
    }
    Ok(found)
}

/// Only a write shows a full disk or a read-only file, so this ends in one.
fn examine_ledger(state_dir: &Path) -> Result<()> {
    let ledger = Ledger::open(state_dir)?;
    ledger.check()?;
    ledger.amend(&StateOwner::Monitor, &slots::monitor::EXAMINED, |at| {
        *at = Time::now()
    })
}

/// Reads a store, and says what it holds.
fn examine_store(store: &mut Store) -> Result<String> {
    let path = store.location.path.display().to_string();
    let sessions = read_sessions(store).map_err(|error| anyhow!(openclaw::explain(&error)))?;
    let is_empty = store.count() == 0 && !store.is_sqlite() && !store.location.sessions.exists();
    // An agent that nobody has talked to is empty too, and that is no mistake.
    if is_empty && store.location.agent.is_none() {
        bail!("{path} holds no sessions: correct SESSIONS_DIR or AGENTS");
    }

    let kind = if store.location.is_remote() {
        "through the gateway"
    } else if store.is_sqlite() {
        "SQLite"
    } else {
        "JSONL"
    };
    let mut found = format!("{path}: {kind}, {}", plural(sessions.len(), "session"));
    let now = Time::now();
    let times = sessions.iter().filter_map(|session| session.updated);
    if let Some(last) = times.filter(|at| !at.is_ahead_of(now)).max() {
        found.push_str(&format!(", last active {} ago", time::brief(now - last)));
    }
    Ok(found)
}

fn read_sessions(store: &mut Store) -> Result<Vec<Session>> {
    store.scan()?;
    match store.problems.pop() {
        Some(problem) => Err(problem),
        None => store.sessions(),
    }
}
