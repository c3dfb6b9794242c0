//! `doctor`: each thing that leads to "no messages", with its cure.

use std::os::unix::fs::PermissionsExt;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use oc::config::policy::Policy;
use oc::config::settings::Settings;
use oc::ledger::{Ledger, Lock, LockName, StateOwner, slots};
use oc::openclaw::discover::home::{self, Config};
use oc::openclaw::{self, Location, Root, Store};
use oc::sys::time::{self, Time};
use oc::text::mask::Masker;
use oc::text::plural;
use oc::wire::names::Names;

use crate::stages::NAME;
use crate::{lock, say, setup, status};

struct Doctor {
    failed: bool,
    /// An error may quote a stage, a session's name or Telegram.
    masker: Masker,
}

impl Doctor {
    fn check(&mut self, what: &str, result: Result<String>) -> Result<()> {
        self.failed |= result.is_err();
        match result {
            Ok(found) => self.say("ok", what, &found),
            Err(error) => self.say("FAIL", what, &format!("{error:#}")),
        }
    }

    /// Worth knowing, but no reason for silence.
    fn note(&self, what: &str, note: impl std::fmt::Display) -> Result<()> {
        self.say("note", what, &note.to_string())
    }

    fn say(&self, verdict: &str, what: &str, text: &str) -> Result<()> {
        say(format!("{verdict:5} {what:9} {}", self.masker.all(text)))
    }
}

pub fn run() -> Result<ExitCode> {
    let mut doctor = Doctor {
        failed: false,
        masker: Masker::new(&[], &[])?,
    };
    let settings = match Settings::load() {
        Ok(settings) => settings,
        Err(error) => {
            return doctor
                .check("settings", Err(error))
                .map(|()| ExitCode::FAILURE);
        }
    };
    if let Ok(masker) = openclaw::masker(&settings, &[]) {
        doctor.masker = masker;
    }
    doctor.check("settings", check_settings(&settings))?;
    let path = Settings::path();
    if settings.is_saved("BOT_TOKEN")
        && path
            .metadata()
            .is_ok_and(|file| file.permissions().mode() & 0o077 != 0)
    {
        doctor.note(
            "settings",
            format!("others can read the token: chmod 600 {}", path.display()),
        )?;
    }
    if let Err(error) = Config::load(&settings, &home::state_dir(&settings)) {
        doctor.note(
            "openclaw",
            format!("{error:#}: agents' names and session.store are not known"),
        )?;
    }
    for root in Root::all(&[], &settings).unwrap_or_default() {
        match root.must_exist().and_then(|()| root.locations(&settings)) {
            Ok(found) if found.is_empty() => doctor.check(
                "store",
                Err(anyhow!(
                    "no agent in {}: talk to the agent once, or set SESSIONS_DIR",
                    root.path.display()
                )),
            )?,
            Ok(found) => found
                .into_iter()
                .try_for_each(|location| doctor.check("store", check_store(location)))?,
            Err(error) => doctor.check(
                "store",
                Err(anyhow!(
                    "{error:#}; SESSIONS_DIR or AGENTS names another place"
                )),
            )?,
        }
    }
    if settings
        .get("OC_STAGE_TG")
        .is_none_or(|line| line.contains("oc-tg"))
    {
        let checked = setup::telegram(&["--check"], &Default::default(), "")
            .map(|found| found.replace('\n', ", "));
        doctor.check(
            "telegram",
            checked.map_err(|error| anyhow!("{error:#}; or run `oc-monitor setup`")),
        )?;
        if let Err(error) = settings.require("CHAT_ID", "the chat's number") {
            doctor.check("chat", Err(error))?;
        }
    }
    let state_dir = settings.state_dir();
    // Asked first, so that a monitor whose lock has just gone has put its files back.
    let monitor = lock::running(&state_dir);
    let ledger = Ledger::open(&state_dir).and_then(|ledger| {
        ledger.check().and_then(|()| {
            ledger.amend(&StateOwner::Monitor, &slots::monitor::EXAMINED, |at| {
                *at = Time::now()
            })
        })
    });
    let sound = ledger.is_ok();
    doctor.check(
        "ledger",
        ledger.map(|()| Ledger::path(&state_dir).display().to_string()),
    )?;
    for chat in if sound { status::outbox()? } else { Vec::new() } {
        if let Some(error) = chat.error.filter(|_| chat.waiting > 0) {
            doctor.note(
                "outbox",
                format!(
                    "{} waiting for chat {}; the last try said: {error}",
                    plural(chat.waiting, "message"),
                    chat.chat
                ),
            )?;
        }
        if !chat.set_aside.is_empty() {
            doctor.note(
                "outbox",
                format!(
                    "{} set aside: see `oc-tg --status`",
                    plural(chat.set_aside.len(), "message")
                ),
            )?;
        }
    }
    match (
        monitor,
        Lock::holder(&state_dir, &LockName::Of(StateOwner::Tail(NAME.into()))),
    ) {
        (Some(pid), _) => doctor.check("monitor", Ok(format!("running as process {pid}")))?,
        (None, Some(pid)) => doctor.check(
            "lock",
            Err(anyhow!(
                "process {} holds the monitor's position: stop that oc-tail",
                pid.unwrap_or(0)
            )),
        )?,
        (None, None) => doctor.note("monitor", "not running: `oc-monitor start` starts it")?,
    }
    Ok(ExitCode::from(u8::from(doctor.failed)))
}

fn check_settings(settings: &Settings) -> Result<String> {
    for (name, unit) in [
        ("MERGE_WINDOW", "minutes"),
        ("TELEGRAM_RATE", "writes a minute"),
    ] {
        settings.number::<f64>(name, unit)?;
    }
    settings.number::<u32>("POLL", "milliseconds")?;
    settings.is_on("OC_TOPICS")?;
    settings.agents()?;
    Names::new(settings)?;
    openclaw::masker(settings, &[])?;
    Policy::load(settings)?;
    crate::chores::Chores::new(settings)?;
    Ok(format!(
        "{}{}",
        Settings::path().display(),
        if Settings::path().exists() {
            ""
        } else {
            " (no such file; the environment is used)"
        }
    ))
}

fn check_store(location: Location) -> Result<String> {
    let (path, mut store) = (location.path.display().to_string(), Store::new(location));
    let sessions = store
        .scan()
        .and_then(|()| store.problems.pop().map_or_else(|| store.sessions(), Err))
        .map_err(|error| match format!("{error:#}") {
            said if said.contains("ermission denied") || said.contains("unable to open") => {
                anyhow!("{said}: run oc as the user that runs OpenClaw")
            }
            _ => error,
        })?;
    if store.count() == 0
        && !store.is_sqlite()
        && !store.location.sessions.exists()
        && store.location.agent.is_none()
    {
        bail!("{path} holds no sessions: correct SESSIONS_DIR or AGENTS");
    }
    let last = sessions
        .iter()
        .filter_map(|session| session.updated)
        .filter(|at| !at.is_ahead_of(Time::now()))
        .max()
        .map(|at| format!(", last active {} ago", time::brief(Time::now() - at)));
    Ok(format!(
        "{path}: {}, {}{}",
        if store.is_sqlite() { "SQLite" } else { "JSONL" },
        plural(sessions.len(), "session"),
        last.unwrap_or_default()
    ))
}
