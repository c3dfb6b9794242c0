//! `run`: starting the pipeline, starting it again, and knowing when not to.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use oc::config::settings::Settings;
use oc::ledger::Displaced;
use oc::sys::cli;
use oc::sys::time::{self, MINUTE, Time};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::chores::{self, Chores, Warning};
use crate::lock::CHECK_EVERY;
use crate::log::Log;
use crate::pipeline::{End, Launcher, Pipeline};
use crate::stages::{self, Stage};
use crate::state::State;
use crate::status::{self, Run};

/// What cannot be sent in this time waits in the outbox.
const STOP_DRAIN: Duration = Duration::from_secs(8);
const RESTART_DRAIN: Duration = Duration::from_secs(2);
/// The wall clock is read this often, since a timer does not count the time that a machine sleeps.
const TICK: Duration = Duration::from_secs(15);

/// Whether starting again would only fail again.
fn needs_a_person(end: &End) -> bool {
    const WRONG_USAGE: i32 = 2;
    const NOT_EXECUTABLE: i32 = 126;
    const NOT_FOUND: i32 = 127;
    let fatal = [
        WRONG_USAGE,
        NOT_EXECUTABLE,
        NOT_FOUND,
        cli::NEEDS_OPERATOR.into(),
    ];
    let code = end.status.and_then(|status| status.code());
    code.is_some_and(|code| fatal.contains(&code))
}

pub fn run(settings: Settings, detach: bool) -> Result<()> {
    if detach {
        // OpenClaw's exec tool kills the process group of a command when that ends.
        rustix::process::setsid()?;
    }
    let state_dir = settings.state_dir();
    let chores = Chores::new(&settings)?;
    let log = Arc::new(Log::new(&settings)?);
    let state = State::take(&state_dir)?;
    let (wake, woken) = mpsc::channel();
    let stop = stop_on_signal(wake.clone())?;
    let stage_log = log.clone();
    let launcher = Launcher {
        tell: Arc::new(move |line| stage_log.line(line)),
        ended: Arc::new(move || _ = wake.send(())),
    };
    let run = Run {
        started: Some(Time::now()),
        restarts: 0,
        ..Run::load(&state_dir)
    };
    run.save(&state_dir);
    Supervisor {
        settings,
        state_dir,
        chores,
        state,
        run,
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
    /// Before `state`, so that no chore outlives the lock.
    chores: Chores,
    state: State,
    run: Run,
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
            let stages = stages::feed(&self.settings, self.run.resume_from);
            let mut feed = self.start(&stages)?;
            self.watch(&mut feed);
            if self.is_stopping() {
                feed.drain(STOP_DRAIN);
                break;
            }
            // A stage that fails for want of its ledger needs no person.
            let why = match self.state.check_in_place() {
                Ok(()) => self.reap(&mut feed, &stages)?,
                Err(displaced) => {
                    feed.kill();
                    self.run.restarts += 1;
                    self.recover(&displaced)?
                }
            };
            failures = if began.elapsed() > MINUTE {
                1
            } else {
                failures + 1
            };
            let pause = time::backoff(failures, Duration::from_millis(500), MINUTE, &mut random);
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
            .inspect_err(|error| self.run.fail(&self.state_dir, &format!("{error:#}")))
    }

    /// Does the chores until a stage ends, a signal comes, or the state directory is disturbed.
    fn watch(&mut self, feed: &mut Pipeline) {
        let mut next_tick = Instant::now();
        while !self.is_stopping() && feed.ends.is_empty() && self.state.check_in_place().is_ok() {
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                if let Some(ledger) = self.state.open_ledger() {
                    self.chores.tick(
                        ledger,
                        &self.settings,
                        self.run.warning.as_ref(),
                        &self.launcher,
                    );
                }
                self.forget_what_is_done();
            }
            if self.woken.recv_timeout(CHECK_EVERY).is_ok() {
                next_tick = Instant::now();
            }
            feed.wait(Duration::ZERO);
        }
    }

    /// Ends a feed in which a stage has died, and returns why it did. Fails if that needs a person.
    fn reap(&mut self, feed: &mut Pipeline, stages: &[Stage]) -> Result<String> {
        // The neighbours of a dead stage end quietly, and may be heard of first.
        feed.wait(Duration::from_millis(300));
        let unprompted = feed.ends.len();
        feed.drain(RESTART_DRAIN);
        let fatal = feed.ends.iter().find(|end| needs_a_person(end));
        let culprit = fatal
            .or(feed.ends[..unprompted].iter().find(|end| end.failed()))
            .or(feed.ends.first());
        let why = culprit
            .map(|end| self.log.mask(&end.describe(stages)))
            .unwrap_or_default();
        if fatal.is_some() {
            self.run.fail(&self.state_dir, &why);
            self.log
                .quietly("oc-monitor: stopped, since this needs a person");
            bail!("stopped: {why}");
        }
        self.run.restarts += 1;
        self.run.fail(&self.state_dir, &why);
        Ok(why)
    }

    fn pause(&mut self, length: Duration) -> Result<()> {
        let until = Instant::now() + length;
        while !self.is_stopping() && Instant::now() < until {
            self.woken
                .recv_timeout(
                    until
                        .saturating_duration_since(Instant::now())
                        .min(CHECK_EVERY),
                )
                .ok();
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
            self.run.resume_from.get_or_insert(self.state.resume_from());
        }
        self.chores.kill();
        if let Err(error) = self.state.restore() {
            self.log
                .quietly(&format!("oc-monitor: {why}; stopped, since {error:#}"));
            return Err(error.context(why));
        }
        let text = match self.run.warning.take() {
            // A loss that is still untold matters more than a lock.
            Some(untold) if !displaced.held_data => untold.text,
            _ => format!("{why}. The feed goes on."),
        };
        self.run.warning = Some(Warning {
            at: Time::now(),
            text,
        });
        self.run.fail(&self.state_dir, &why);
        Ok(why)
    }

    /// Drops what [`Supervisor::recover`] noted, once the new ledger shows it done.
    fn forget_what_is_done(&mut self) {
        let Some(ledger) = self.state.open_ledger() else {
            return;
        };
        let has_positions = || status::stores(ledger).is_ok_and(|stores| !stores.is_empty());
        let resumed = self.run.resume_from.take_if(|_| has_positions());
        let told = self
            .run
            .warning
            .take_if(|warning| chores::is_told(ledger, warning));
        if resumed.is_some() || told.is_some() {
            self.run.save(&self.state_dir);
        }
    }
}
