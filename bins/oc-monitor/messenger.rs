//! Taking the monitor's own alerts to the chat.
//!
//! They tell of a feed that does not work, so they depend on little of it. Each goes through a
//! pipeline of its own, without the user's filter, and with a scratch ledger: the real one may be on
//! a full disk, or its sender may be stuck. An alert counts as told once that pipeline has succeeded.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use oc::config::host;
use oc::config::settings::Settings;
use oc::ledger::AlertLog;
use oc::openclaw;
use oc::sys::time::{self, MINUTE};
use oc::wire::Alert;
use tempfile::TempDir;

use crate::alerts::Alerts;
use crate::pipeline::{End, Launcher, Pipeline};
use crate::stages::{self, Stage};

/// A stage of the user's may hang.
const TIME_TO_SEND: Duration = Duration::from_secs(45);
/// A monitor that is about to exit waits this long for each route.
const TIME_FOR_LAST_WORDS: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = MINUTE.saturating_mul(5);
/// A new ledger and its log take a small part of this.
const ROOM_NEEDED: u64 = 1 << 20;
/// On Linux this is in memory, so it has room when every disk is full.
const SHARED_MEMORY: &str = "/dev/shm";

pub struct Messenger {
    settings: Settings,
    /// The ways to the chat, which are tried in turn.
    routes: Vec<Vec<Stage>>,
    scratch_places: Vec<PathBuf>,
    has_valid_quiet_hours: bool,
    launcher: Launcher,
    attempt: Option<Attempt>,
    /// How many attempts have failed since the last that succeeded.
    failures: usize,
    next_attempt: Instant,
}

struct Attempt {
    alert: Alert,
    began: Instant,
    /// Fields drop in order, so the stages are killed before their ledger is removed.
    pipeline: Pipeline,
    _scratch: TempDir,
}

impl Attempt {
    fn succeeds_within(&mut self, limit: Duration) -> bool {
        self.pipeline.wait(limit) && !self.pipeline.ends().iter().any(End::failed)
    }
}

impl Messenger {
    pub fn new(settings: &Settings, launcher: Launcher) -> Result<Messenger> {
        Ok(Messenger {
            settings: settings.clone(),
            routes: stages::alert_routes(settings)?,
            scratch_places: vec![
                std::env::temp_dir(),
                SHARED_MEMORY.into(),
                settings.state_dir(),
            ],
            has_valid_quiet_hours: settings.quiet_hours().is_ok(),
            launcher,
            attempt: None,
            failures: 0,
            next_attempt: Instant::now(),
        })
    }

    /// Sees how the last attempt went, and begins the next. It never waits.
    pub fn tend(&mut self, alerts: &mut Alerts) {
        let is_over = |attempt: &mut Attempt| {
            attempt.pipeline.has_ended() || attempt.began.elapsed() > TIME_TO_SEND
        };
        if let Some(mut attempt) = self.attempt.take_if(is_over) {
            if attempt.succeeds_within(Duration::ZERO) {
                alerts.forget(&attempt.alert);
                self.failures = 0;
            } else {
                self.fail("a stage failed or did not end");
            }
        }
        if self.attempt.is_none()
            && Instant::now() >= self.next_attempt
            && let Some(alert) = alerts.next_untold()
        {
            if self.failures == 0 {
                self.log_for_digest(alert).ok();
            }
            let route = &self.routes[self.failures % self.routes.len()];
            match self.begin(alert, route) {
                Ok(attempt) => self.attempt = Some(attempt),
                Err(error) => self.fail(&format!("{error:#}")),
            }
        }
    }

    /// Lets an alert that is on its way arrive, so that the next run does not send it again.
    pub fn finish(&mut self, alerts: &mut Alerts) {
        if let Some(mut attempt) = self.attempt.take()
            && attempt.succeeds_within(TIME_FOR_LAST_WORDS)
        {
            alerts.forget(&attempt.alert);
        }
    }

    /// Tries each route once, and waits for it.
    pub fn tell_now(&self, alert: &Alert) {
        self.log_for_digest(alert).ok();
        for route in &self.routes {
            if let Ok(mut attempt) = self.begin(alert, route)
                && attempt.succeeds_within(TIME_FOR_LAST_WORDS)
            {
                return;
            }
        }
    }

    /// This may well fail, since the alert may be about the state directory or its disk.
    fn log_for_digest(&self, alert: &Alert) -> Result<()> {
        let masker = openclaw::masker(&self.settings, &[])?;
        AlertLog::in_dir(&self.settings.state_dir()).add(alert, &masker)
    }

    fn begin(&self, alert: &Alert, route: &[Stage]) -> Result<Attempt> {
        let scratch = self.make_scratch()?;
        let mut stages = vec![Stage::printing(alert)?];
        stages.extend_from_slice(route);
        let pipeline = self.launcher.start_prepared(&stages, |command| {
            command.env("OC_STATE_DIR", scratch.path());
            // A new ledger would take the machine's present name.
            command.env("OC_HOST", host::name(&self.settings));
            // A new ledger knows no topics, and would make another for each alert.
            command.env("OC_TOPICS", "off");
            // Nobody would find its buttons there either.
            command.env("OWNERS", "");
            // A mistake in these may be what the alert is about.
            command.env("OC_VIEW", "");
            if !self.has_valid_quiet_hours {
                command.env("OC_QUIET_HOURS", "");
            }
        })?;
        Ok(Attempt {
            alert: alert.clone(),
            began: Instant::now(),
            pipeline,
            _scratch: scratch,
        })
    }

    fn make_scratch(&self) -> Result<TempDir> {
        self.scratch_places
            .iter()
            .filter(|place| fs2::available_space(place).is_ok_and(|room| room >= ROOM_NEEDED))
            .find_map(|place| TempDir::with_prefix_in("oc-alert-", place).ok())
            .context("no temporary directory has room")
    }

    /// The next route is tried at once. Only when all have failed is there a pause.
    fn fail(&mut self, why: &str) {
        self.failures += 1;
        if !self.failures.is_multiple_of(self.routes.len()) {
            return;
        }
        let rounds = u32::try_from(self.failures / self.routes.len()).unwrap_or(u32::MAX);
        let mut random = fastrand::Rng::new();
        let pause = time::backoff(rounds, FIRST_PAUSE, LONGEST_PAUSE, &mut random);
        self.next_attempt = Instant::now() + pause;
        self.launcher.log(&format!(
            "oc-monitor: an alert did not reach the chat: {why}; trying again in {}",
            time::brief(pause)
        ));
    }
}
