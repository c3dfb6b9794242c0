//! `run`: starting the pipeline, starting it again, and knowing when not to.
//!
//! The [`Supervisor`] runs the feed until a signal comes, a stage ends, or somebody disturbs the
//! state directory. If one stage ends it restarts them all: what was in the pipes has not been
//! acknowledged, so oc-tail reads it again.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use oc::config::policy::Policy;
use oc::config::settings::Settings;
use oc::ledger::Displaced;
use oc::sys::time::Time;
use oc::wire::Level;

use crate::alerts;
use crate::chores::Chores;
use crate::flow::Flow;
use crate::lock::CHECK_EVERY;
use crate::log::Log;
use crate::messenger::Messenger;
use crate::pace::Pace;
use crate::ping::Ping;
use crate::pipeline::{End, Launcher, Pipeline};
use crate::run_note::RunNote;
use crate::stages::{self, Stage};
use crate::state_dir::StateDir;
use crate::stop_signal::StopSignal;
use crate::user_pipelines::UserPipelines;
use crate::watchdog::Watchdog;
use crate::{complaints, config_files, deaths, destinations, fleet, presence, progress};

/// What cannot be sent in this time waits in the outbox.
const STOP_DRAIN: Duration = Duration::from_secs(8);
const RESTART_DRAIN: Duration = Duration::from_secs(2);
/// The wall clock is read this often, since a timer does not count the time that a machine sleeps.
const TICK: Duration = Duration::from_secs(15);
/// The neighbours of a dead stage end too, and may be heard of first. This is the wait for the rest.
const TIME_TO_HEAR_OF_ALL: Duration = Duration::from_millis(300);

/// A stage has ended in a way that a restart cannot mend.
#[derive(Debug, thiserror::Error)]
#[error("stopped: {0}")]
struct StageGaveUp(String);

/// As [`run`], in a session of its own.
pub fn run_detached(settings: Settings) -> Result<()> {
    // OpenClaw's exec tool kills the process group of a command when that ends.
    rustix::process::setsid()?;
    run(settings)
}

pub fn run(settings: Settings) -> Result<()> {
    let mut supervisor = Supervisor::new(Arc::new(settings))?;
    supervisor.load_user_pipelines();
    let outcome = supervisor.supervise();
    supervisor.wind_up(outcome.as_ref().err());
    outcome
}

struct Supervisor {
    settings: Arc<Settings>,
    state_dir: PathBuf,
    /// Fields drop in order. These three are before `state`, so that no child outlives the lock.
    chores: Chores,
    user_pipelines: UserPipelines,
    messenger: Messenger,
    state: StateDir,
    watchdog: Watchdog,
    note: RunNote,
    /// What the note's file holds.
    saved_note: Option<RunNote>,
    log: Arc<Log>,
    launcher: Launcher,
    stop: StopSignal,
    /// Gets a message when a signal comes or a stage ends.
    woken: Receiver<()>,
}

impl Supervisor {
    fn new(settings: Arc<Settings>) -> Result<Supervisor> {
        let state_dir = settings.state_dir();
        stages::check(&settings)?;
        let chores = Chores::new(&settings)?;
        let pace = Pace::load(&settings)?;
        let ping = Ping::load(&settings)?;
        let keepalives = stages::keepalives_of(&stages::feed(&settings, pace, None)?);
        let log = Arc::new(Log::new(&settings)?);
        destinations::check_any(&settings)?;
        let mut state = StateDir::take(&state_dir)?;

        let last_seen = presence::last_seen(&state_dir);
        let mut note = RunNote::load(&state_dir).for_next_run(Time::now(), pace, last_seen);
        note.config_files = config_files::read(&settings);
        // An absence is on record before the date that it began at is overwritten.
        let _ = note.save(&state_dir);
        let (wake, woken) = mpsc::channel();
        let stop = StopSignal::listen(wake.clone(), state_dir.clone())?;
        presence::mark(&state_dir);

        let stage_log = log.clone();
        let launcher = Launcher::new(
            move |line| stage_log.line(line),
            move || {
                let _ = wake.send(());
            },
        );
        let flow = Flow::new(keepalives, state.keepalive());
        let pinger = ping.map(|ping| ping.spawn(settings.clone(), pace, log.clone()));
        Ok(Supervisor {
            messenger: Messenger::new(&settings, launcher.labelled("alert".into()))?,
            watchdog: Watchdog::new(flow, pinger),
            user_pipelines: UserPipelines::default(),
            saved_note: None,
            settings,
            state_dir,
            chores,
            state,
            note,
            log,
            launcher,
            stop,
            woken,
        })
    }

    fn load_user_pipelines(&mut self) {
        let entries = match Policy::load(&self.settings) {
            Ok(policy) => policy.pipeline,
            Err(error) => {
                let why = self.brief(&format!("{error:#}"));
                let text = format!("no [[pipeline]] is started: {why}");
                self.log.line(&format!("oc-monitor: {text}"));
                // Our oc-health meets the same error, which stops the monitor and is told then.
                if self.settings.get("OC_STAGE_HEALTH").is_some() {
                    self.note.alerts.warn(text, Time::now());
                }
                return;
            }
        };
        self.user_pipelines =
            UserPipelines::new(&entries, &self.launcher, &self.log, self.note.pace);
        self.user_pipelines.resolve_removed(&mut self.note.alerts);
    }

    fn is_stopping(&self) -> bool {
        self.stop.has_come()
    }

    fn supervise(&mut self) -> Result<()> {
        while !self.is_stopping() {
            let stages = stages::feed(&self.settings, self.note.pace, self.note.resume_from)?;
            let mut feed = self.start(&stages)?;
            let lived = self.watch(&mut feed, &stages);
            if self.is_stopping() {
                feed.drain(STOP_DRAIN);
                break;
            }
            let is_intact = feed.ends().is_empty() && self.state.check_in_place().is_ok();
            if is_intact && stages::needs_pulse_added(&stages, &self.settings) {
                self.log.line("oc-monitor: there is a gateway to watch now");
                feed.drain(RESTART_DRAIN);
                continue;
            }
            // This is checked first, since a stage that fails for want of its ledger needs no person.
            let why = match self.state.check_in_place() {
                Ok(()) => self.reap(&mut feed)?,
                Err(displaced) => {
                    feed.kill();
                    self.recover(&displaced)?
                }
            };
            self.note.restarts += 1;
            let mut pause = self.watchdog.note_death(&why, lived, &mut self.note);
            if self.note.looping.is_some() && feed.ends().iter().any(End::is_refusal_by_chat) {
                pause = deaths::pause_after_refusals(self.note.pace);
            }
            self.log.line(&format!(
                "oc-monitor: {why}; starting again in {:.1}s",
                pause.as_secs_f64()
            ));
            self.pause(pause)?;
        }
        self.keep_state()?;
        if let Some(ledger) = self.state.open_ledger() {
            self.chores.reap(ledger, &self.launcher);
        }
        self.forget_resume_time();
        Ok(())
    }

    /// Ends what ran beside the feed. If an `error` stopped the monitor, tells the chat.
    fn wind_up(&mut self, error: Option<&anyhow::Error>) {
        self.user_pipelines.stop();
        self.messenger.finish(&mut self.note.alerts);
        if self.is_stopping() {
            presence::clear(&self.state_dir);
        } else if let Some(error) = error {
            self.tell_of_stop(error);
        }
        self.save_note();
        if error.is_none() {
            self.log.line("oc-monitor: stopped");
        }
    }

    fn tell_of_stop(&mut self, error: &anyhow::Error) {
        let why = match error.downcast_ref() {
            Some(StageGaveUp(why)) => why.clone(),
            None => self.brief(&format!("{error:#}")),
        };
        // Somebody, or a service manager, may start us again and again with the same fault.
        if self.note.stopped_by.as_ref() == Some(&why) {
            return;
        }
        let text = format!(
            "The monitor has stopped: {why}\n\
             Nothing is watched until you mend that and run `oc-monitor start`."
        );
        let alert = alerts::about_monitor(Level::Critical, text, Time::now());
        self.messenger.tell_now(&alert);
        self.note.stopped_by = Some(why);
    }

    fn start(&mut self, stages: &[Stage]) -> Result<Pipeline> {
        self.state.open_ledger();
        let names: Vec<_> = stages.iter().map(Stage::name).collect();
        self.log
            .line(&format!("oc-monitor: starting {}", names.join(" | ")));
        self.launcher
            .start(stages)
            .inspect_err(|error| self.save_error(&format!("{error:#}")))
    }

    /// Waits until a stage ends, a signal comes, the state directory is disturbed, or the feed
    /// needs a stage that it lacks. Returns how long that took.
    fn watch(&mut self, feed: &mut Pipeline, stages: &[Stage]) -> Duration {
        let began = Instant::now();
        let mut next_tick = began;
        while !self.is_stopping() && feed.ends().is_empty() && self.state.check_in_place().is_ok() {
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK.min(self.note.pace.keepalive);
                self.do_chores();
                if stages::needs_pulse_added(stages, &self.settings) {
                    break;
                }
            }
            self.look_at_feed(began.elapsed());
            self.tend();
            // The stage that woke us may be a chore's.
            if self.woken.recv_timeout(CHECK_EVERY).is_ok() {
                next_tick = Instant::now();
            }
            feed.wait(Duration::ZERO);
        }
        began.elapsed()
    }

    fn look_at_feed(&mut self, lived: Duration) {
        let mut keepalive = None;
        if self.watchdog.is_keepalive_due(self.note.pace) {
            if self.waits_for_broker() {
                return;
            }
            keepalive = self.state.keepalive();
        }
        self.watchdog.look_at_feed(lived, keepalive, &mut self.note);
    }

    /// A host's feed stands still while the broker is away. It is not stuck, and the collector rings.
    fn waits_for_broker(&mut self) -> bool {
        let has_outage = |ledger| fleet::outage(&self.settings, ledger).is_some();
        oc::config::fleet::is_host(&self.settings)
            && self.state.open_ledger().is_some_and(has_outage)
    }

    /// Looks after all that goes on whether or not the feed runs.
    fn tend(&mut self) {
        self.note.pipelines = self.user_pipelines.tend(&mut self.note.alerts);
        self.messenger.tend(&mut self.note.alerts);
        self.save_note();
        if !self.is_stopping() {
            presence::renew(&self.state_dir, self.note.pace);
        }
    }

    /// A note that cannot be written must not stop the feed. It is tried again at the next call.
    fn save_note(&mut self) {
        let has_changed = self.saved_note.as_ref() != Some(&self.note);
        if has_changed && self.note.save(&self.state_dir).is_ok() {
            self.saved_note = Some(self.note.clone());
        }
    }

    fn save_error(&mut self, error: &str) {
        self.note.set_error(error);
        self.save_note();
    }

    /// An error as the note and the chat may have it.
    fn brief(&self, error: &str) -> String {
        complaints::shorten(&self.log.mask(error))
    }

    fn do_chores(&mut self) {
        if let Some(ledger) = self.state.open_ledger() {
            self.chores.tick(ledger, &self.settings, &self.launcher);
        }
        self.forget_resume_time();
    }

    /// Ends a feed in which a stage has died, and returns why it did. Fails if that needs a person.
    fn reap(&mut self, feed: &mut Pipeline) -> Result<String> {
        feed.wait(TIME_TO_HEAR_OF_ALL);
        let why = self.brief(&feed.culprit().map(End::describe).unwrap_or_default());
        // `start` waits for this, and the draining may take a while.
        self.save_error(&why);
        feed.drain(RESTART_DRAIN);

        // A chat that refuses the feed is no reason to silence another.
        let has_other_chat = !destinations::beside_the_feed(&self.settings).is_empty();
        let is_fatal =
            |end: &&End| end.needs_operator() && !(has_other_chat && end.is_refusal_by_chat());
        if let Some(fatal) = feed.ends().iter().find(is_fatal) {
            let why = self.brief(&fatal.describe());
            self.save_error(&why);
            self.log
                .quietly("oc-monitor: stopped, since this needs a person");
            bail!(StageGaveUp(why));
        }
        Ok(why)
    }

    fn pause(&mut self, length: Duration) -> Result<()> {
        let until = Instant::now() + length;
        while !self.is_stopping() && Instant::now() < until {
            self.tend();
            let left = until.saturating_duration_since(Instant::now());
            let _ = self.woken.recv_timeout(left.min(CHECK_EVERY));
            self.keep_state()?;
        }
        Ok(())
    }

    /// Looks after the state directory while no feed runs.
    fn keep_state(&mut self) -> Result<()> {
        if let Err(displaced) = self.state.check_in_place() {
            let why = self.recover(&displaced)?;
            self.log.line(&format!("oc-monitor: {why}"));
        }
        Ok(())
    }

    /// Takes the state directory again, notes what the next feed has to make good, and returns what happened.
    fn recover(&mut self, displaced: &Displaced) -> Result<String> {
        let mut why = format!(
            "{} was deleted, moved or replaced",
            displaced.path.display()
        );
        if displaced.held_data {
            why.push_str(", so positions and unsent messages may have been lost");
            self.note
                .resume_from
                .get_or_insert(self.state.resume_from());
        }
        self.chores.kill();
        if let Err(error) = self.state.restore() {
            self.log
                .quietly(&format!("oc-monitor: {why}; stopped, since {error:#}"));
            return Err(error.context(why));
        }
        let text = format!("{why}. The feed goes on.");
        self.note.alerts.warn(text, Time::now());
        self.save_error(&why);
        Ok(why)
    }

    /// Drops the time that [`Supervisor::recover`] noted, once the new ledger has positions.
    fn forget_resume_time(&mut self) {
        if self.note.resume_from.is_some()
            && let Some(ledger) = self.state.open_ledger()
            && progress::stores(ledger).is_ok_and(|stores| !stores.is_empty())
        {
            self.note.resume_from = None;
        }
    }
}
