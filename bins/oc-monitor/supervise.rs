//! `run`: starting the pipeline, starting it again, and knowing when not to.
//!
//! The [`Supervisor`] runs the feed until a signal comes, a stage ends, or somebody disturbs the
//! state directory. If one stage ends it restarts them all: what was in the pipes has not been
//! acknowledged, so oc-tail reads it again.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use oc::config::settings::Settings;
use oc::ledger::Displaced;
use oc::sys::time::{self, MINUTE, Time};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::chores::{self, Chores};
use crate::lock::CHECK_EVERY;
use crate::log::Log;
use crate::pipeline::{Launcher, Pipeline};
use crate::progress;
use crate::run_note::{RunNote, Warning};
use crate::stages::{self, Stage};
use crate::state_dir::StateDir;

/// What cannot be sent in this time waits in the outbox.
const STOP_DRAIN: Duration = Duration::from_secs(8);
const RESTART_DRAIN: Duration = Duration::from_secs(2);
/// The wall clock is read this often, since a timer does not count the time that a machine sleeps.
const TICK: Duration = Duration::from_secs(15);
/// The neighbours of a dead stage end too, and may be heard of first. This is the wait for the rest.
const TIME_TO_HEAR_OF_ALL: Duration = Duration::from_millis(300);
/// The pause before a restart grows from the first to the longest while the feed keeps failing.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = MINUTE;
/// A feed that has run this long was sound, so its failure counts as a first one.
const SOUND_AFTER: Duration = MINUTE;

/// As [`run`], in a session of its own.
pub fn run_detached(settings: Settings) -> Result<()> {
    // OpenClaw's exec tool kills the process group of a command when that ends.
    rustix::process::setsid()?;
    run(settings)
}

pub fn run(settings: Settings) -> Result<()> {
    let state_dir = settings.state_dir();
    let chores = Chores::new(&settings)?;
    let log = Arc::new(Log::new(&settings)?);
    let state = StateDir::take(&state_dir)?;
    let (wake, woken) = mpsc::channel();
    let stop = stop_on_signal(wake.clone())?;
    let stage_log = log.clone();
    let launcher = Launcher::new(
        move |line| stage_log.line(line),
        move || {
            let _ = wake.send(());
        },
    );
    let note = RunNote {
        started: Some(Time::now()),
        restarts: 0,
        ..RunNote::load(&state_dir)
    };
    note.save(&state_dir);
    Supervisor {
        settings,
        state_dir,
        chores,
        state,
        note,
        log,
        launcher,
        stop,
        woken,
    }
    .supervise()
}

/// Returns a flag that a signal sets.
fn stop_on_signal(wake: Sender<()>) -> Result<Arc<AtomicBool>> {
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT, SIGHUP])?;
    let stop = Arc::new(AtomicBool::new(false));
    let flag = stop.clone();
    std::thread::spawn(move || {
        signals.forever().next();
        flag.store(true, Ordering::Relaxed);
        wake.send(()).ok();
        // A second signal is from somebody who will not wait.
        signals.forever().next();
        std::process::exit(0);
    });
    Ok(stop)
}

struct Supervisor {
    settings: Settings,
    state_dir: PathBuf,
    /// Fields drop in order. This one is before `state`, so that no chore outlives the lock.
    chores: Chores,
    state: StateDir,
    note: RunNote,
    log: Arc<Log>,
    launcher: Launcher,
    stop: Arc<AtomicBool>,
    /// Gets a message when a signal comes or a stage ends.
    woken: Receiver<()>,
}

impl Supervisor {
    fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn supervise(&mut self) -> Result<()> {
        let mut failures = 0;
        let mut random = fastrand::Rng::new();
        while !self.is_stopping() {
            let began = Instant::now();
            let stages = stages::feed(&self.settings, self.note.resume_from);
            let mut feed = self.start(&stages)?;
            self.watch(&mut feed);
            if self.is_stopping() {
                feed.drain(STOP_DRAIN);
                break;
            }
            // This is checked first, since a stage that fails for want of its ledger needs no person.
            let why = match self.state.check_in_place() {
                Ok(()) => self.reap(&mut feed)?,
                Err(displaced) => {
                    feed.kill();
                    self.note.restarts += 1;
                    self.recover(&displaced)?
                }
            };
            if began.elapsed() > SOUND_AFTER {
                failures = 0;
            }
            failures += 1;
            let pause = time::backoff(failures, FIRST_PAUSE, LONGEST_PAUSE, &mut random);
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
        self.forget_what_is_done();
        self.log.line("oc-monitor: stopped");
        Ok(())
    }

    fn start(&mut self, stages: &[Stage]) -> Result<Pipeline> {
        self.state.open_ledger();
        let names: Vec<_> = stages.iter().map(Stage::name).collect();
        self.log
            .line(&format!("oc-monitor: starting {}", names.join(" | ")));
        self.launcher
            .start(stages)
            .inspect_err(|error| self.note.save_error(&self.state_dir, &format!("{error:#}")))
    }

    /// Does the chores until a stage ends, a signal comes, or the state directory is disturbed.
    fn watch(&mut self, feed: &mut Pipeline) {
        let mut next_tick = Instant::now();
        while !self.is_stopping() && feed.ends().is_empty() && self.state.check_in_place().is_ok() {
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                self.do_chores();
            }
            // The stage that woke us may be a chore's.
            if self.woken.recv_timeout(CHECK_EVERY).is_ok() {
                next_tick = Instant::now();
            }
            feed.wait(Duration::ZERO);
        }
    }

    fn do_chores(&mut self) {
        if let Some(ledger) = self.state.open_ledger() {
            let warning = self.note.warning.as_ref();
            self.chores
                .tick(ledger, &self.settings, warning, &self.launcher);
        }
        self.forget_what_is_done();
    }

    /// Ends a feed in which a stage has died, and returns why it did. Fails if that needs a person.
    fn reap(&mut self, feed: &mut Pipeline) -> Result<String> {
        feed.wait(TIME_TO_HEAR_OF_ALL);
        let ended_by_themselves = feed.ends().len();
        feed.drain(RESTART_DRAIN);

        let ends = feed.ends();
        if let Some(fatal) = ends.iter().find(|end| end.needs_operator()) {
            let why = self.log.mask(&fatal.describe());
            self.note.save_error(&self.state_dir, &why);
            self.log
                .quietly("oc-monitor: stopped, since this needs a person");
            bail!("stopped: {why}");
        }
        let first_failure = ends[..ended_by_themselves].iter().find(|end| end.failed());
        let why = match first_failure.or(ends.first()) {
            Some(culprit) => self.log.mask(&culprit.describe()),
            None => String::new(),
        };
        self.note.restarts += 1;
        self.note.save_error(&self.state_dir, &why);
        Ok(why)
    }

    fn pause(&mut self, length: Duration) -> Result<()> {
        let until = Instant::now() + length;
        while !self.is_stopping() && Instant::now() < until {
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
        let text = match self.note.warning.take() {
            // A loss that is still untold matters more than a lock.
            Some(untold) if !displaced.held_data => untold.text,
            _ => format!("{why}. The feed goes on."),
        };
        self.note.warning = Some(Warning {
            at: Time::now(),
            text,
        });
        self.note.save_error(&self.state_dir, &why);
        Ok(why)
    }

    /// Drops what [`Supervisor::recover`] noted, once the new ledger shows it done.
    fn forget_what_is_done(&mut self) {
        let Some(ledger) = self.state.open_ledger() else {
            return;
        };
        let has_resumed = self.note.resume_from.is_some()
            && progress::stores(ledger).is_ok_and(|stores| !stores.is_empty());
        if has_resumed {
            self.note.resume_from = None;
        }
        let warning = self.note.warning.as_ref();
        let has_warned = warning.is_some_and(|warning| chores::is_told(ledger, warning));
        if has_warned {
            self.note.warning = None;
        }
        if has_resumed || has_warned {
            self.note.save(&self.state_dir);
        }
    }
}
