//! `status`: what the lock, the ledger and the supervisor's own note say.

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Result, bail};
use oc::config::settings::Settings;
use oc::ledger::{Ledger, StateOwner, slots};
use oc::openclaw::Position;
use oc::sys::files::private_file;
use oc::sys::process;
use oc::sys::time::{self, MINUTE, Time};
use oc::wire::OutboxState;
use serde::{Deserialize, Serialize};

use crate::chores::Warning;
use crate::stages::NAME;
use crate::{lock, say};

/// The supervisor's note. It is a file of its own, so that it can tell of a ledger that does not open.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub started: Option<Time>,
    pub restarts: u64,
    pub error: Option<(Time, String)>,
    /// After a ledger is lost, where the feed begins. It stays until the new ledger has positions.
    pub resume_from: Option<Time>,
    /// What the chat has yet to be told.
    pub warning: Option<Warning>,
}

impl Run {
    pub fn load(state_dir: &Path) -> Run {
        std::fs::read(state_dir.join("monitor.json"))
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok())
            .unwrap_or_default()
    }

    pub fn save(&self, state_dir: &Path) {
        let draft = state_dir.join("monitor.json.new");
        let written = private_file()
            .truncate(true)
            .open(&draft)
            .and_then(|file| Ok(serde_json::to_writer(file, self)?));
        let _ = written.and_then(|()| std::fs::rename(draft, state_dir.join("monitor.json")));
    }

    pub fn fail(&mut self, state_dir: &Path, error: &str) {
        self.error = Some((Time::now(), error.to_owned()));
        self.save(state_dir);
    }
}

#[derive(Default, Serialize)]
#[serde(tag = "type", rename = "status")]
struct Status {
    running: bool,
    pid: Option<i32>,
    uptime_seconds: Option<u64>,
    restarts: u64,
    stores: Vec<String>,
    last_event: Option<Time>,
    last_delivery: Option<Time>,
    waiting: u32,
    set_aside: usize,
    last_error: Option<String>,
    last_error_at: Option<Time>,
}

/// What `oc-tg` says of each chat.
pub fn outbox() -> Result<Vec<OutboxState>> {
    let done = process::run(
        Command::new(process::sibling("oc-tg")).args(["--status", "--format", "json"]),
        MINUTE,
        1 << 30,
    )?;
    if !done.status.success() {
        bail!("{}", done.stderr.trim().trim_start_matches("oc-tg: "));
    }
    Ok(done
        .stdout
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect())
}

/// The stores in which the feed has positions.
pub fn stores(ledger: &Ledger) -> Result<Vec<String>> {
    Ok(ledger
        .recall(&StateOwner::Tail(NAME.into()), &slots::tail::STORES)?
        .unwrap_or_default())
}

/// The time of the newest entry that the feed has passed, but for any that is dated in the future.
pub fn last_event(ledger: &Ledger, now: Time) -> Result<Option<Time>> {
    let positions =
        ledger.recall_all::<Position>(&StateOwner::Tail(NAME.into()), &slots::tail::POSITIONS)?;
    let times = positions.iter().filter_map(|(_, position)| position.time());
    Ok(times.filter(|time| !time.is_ahead_of(now)).max())
}

impl Status {
    fn read_ledger(&mut self, state_dir: &Path) -> Result<()> {
        let Some(ledger) = Ledger::existing(state_dir)? else {
            return Ok(());
        };
        self.stores = stores(&ledger)?;
        self.last_event = last_event(&ledger, Time::now())?;
        for chat in outbox()? {
            (self.waiting, self.set_aside) = (
                self.waiting + chat.waiting,
                self.set_aside + chat.set_aside.len(),
            );
            self.last_delivery = self.last_delivery.max(chat.delivered);
            // A chat's error stands until its next delivery, so it is the newer one.
            if chat.error.is_some()
                && chat.waiting > 0
                && (self.running || self.last_error.is_none())
            {
                (self.last_error, self.last_error_at) = (chat.error, None);
            }
        }
        Ok(())
    }
}

pub fn print(settings: &Settings, json: bool) -> Result<ExitCode> {
    let state_dir = settings.state_dir();
    let pid = lock::running(&state_dir);
    let run = Run::load(&state_dir);
    let now = Time::now();
    let ((last_error_at, last_error), uptime) = (
        run.error.unzip(),
        run.started
            .filter(|_| pid.is_some())
            .map(|started| now - started),
    );
    let uptime_seconds = uptime.map(|uptime| uptime.as_secs());
    let mut status = Status {
        running: pid.is_some(),
        pid,
        uptime_seconds,
        restarts: run.restarts,
        last_error,
        last_error_at,
        ..Status::default()
    };
    if let Err(error) = status.read_ledger(&state_dir) {
        (status.last_error, status.last_error_at) = (Some(format!("{error:#}")), None);
    }
    let ago = |time: Time| {
        if time.is_ahead_of(now) {
            format!("dated {} ahead of the clock", time::brief(time - now))
        } else {
            format!("{} ago", time::brief(now - time))
        }
    };
    if json {
        say(serde_json::to_string(&status)?)?;
    } else {
        say(pid.map_or("stopped".into(), |pid| {
            format!(
                "running as process {pid}, up {}, {}",
                time::brief(uptime.unwrap_or_default()),
                oc::text::plural(run.restarts, "restart")
            )
        }))?;
        say(format!(
            "stores         {}",
            if status.stores.is_empty() {
                "none".into()
            } else {
                status.stores.join("\n               ")
            }
        ))?;
        say(format!(
            "last event     {}",
            status.last_event.map_or("none".into(), ago)
        ))?;
        say(format!(
            "last delivery  {}",
            status.last_delivery.map_or("none".into(), ago)
        ))?;
        say(format!(
            "waiting        {}, and {} set aside",
            status.waiting, status.set_aside
        ))?;
        say(format!(
            "last error     {}{}",
            status
                .last_error_at
                .map(|at| ago(at) + ": ")
                .unwrap_or_default(),
            status.last_error.as_deref().unwrap_or("none")
        ))?;
    }
    Ok(ExitCode::from(if pid.is_some() { 0 } else { 3 }))
}
