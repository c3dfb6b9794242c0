//! `run`: starting the pipeline, starting it again, and knowing when not to.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use oc::ledger::{DISK_FULL, Lock};
use oc::settings::Settings;
use oc::time::{self, MINUTE, Time};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::chores::Chores;
use crate::log::Log;
use crate::pipeline::{End, Pipeline, Tell};
use crate::stages::{self, NAME, Stage};
use crate::status::Run;

/// What cannot be sent in this time waits in the outbox.
const STOP_DRAIN: Duration = Duration::from_secs(8);
const RESTART_DRAIN: Duration = Duration::from_secs(2);
/// The wall clock is read this often, since a timer does not count the time that a machine sleeps.
const TICK: Duration = Duration::from_secs(15);

/// Whether starting again would only fail again.
fn needs_a_person(end: &End, stage: &Stage) -> bool {
    match (end.status.and_then(|status| status.code()), stage) {
        (Some(1 | 2), _) if stage.name().starts_with("oc-") && end.said.starts_with("oc-") => {
            !end.said.contains(DISK_FULL) && !end.said.contains("database is locked")
        }
        (Some(2 | 126 | 127), _) => true,
        _ => false,
    }
}

pub fn run(settings: Settings, detach: bool) -> Result<()> {
    if detach {
        // OpenClaw's exec tool kills the process group of a command when that ends.
        rustix::process::setsid()?;
    }
    let (state_dir, stages) = (settings.state_dir(), stages::feed(&settings));
    let mut chores = Chores::new(&settings)?;
    let _lock = Lock::take(&state_dir, NAME, "the monitor", "it is running already")?;
    let (log, stop, (wake, woken)) =
        (Arc::new(Log::new(&settings)?), Arc::new(AtomicBool::new(false)), mpsc::channel());
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT, SIGHUP])?;
    let (stop_too, wake_too, log_too) = (stop.clone(), wake.clone(), log.clone());
    std::thread::spawn(move || {
        signals.forever().next();
        stop_too.store(true, Ordering::Relaxed);
        wake_too.send(()).ok();
        // A second signal is from somebody who will not wait.
        signals.forever().next();
        std::process::exit(0);
    });
    let (tell, ended): (Tell, _) = (Arc::new(move |line| log_too.line(line)), Arc::new(move || _ = wake.send(())));
    let mut run = Run { started: Some(Time::now()), ..Run::load(&state_dir) };
    run.restarts = 0;
    run.save(&state_dir);
    let (mut failures, mut random) = (0, fastrand::Rng::new());
    while !stop.load(Ordering::Relaxed) {
        log.line(&format!("oc-monitor: starting {}", stages.iter().map(Stage::name).collect::<Vec<_>>().join(" | ")));
        let (began, started) =
            (Instant::now(), Pipeline::start(&stages, Stdio::null(), |_| (), tell.clone(), ended.clone()));
        let mut pipeline = started.inspect_err(|error| run.fail(&state_dir, &format!("{error:#}")))?;
        while !stop.load(Ordering::Relaxed) && pipeline.ends.is_empty() {
            chores.tick(&settings, &tell);
            woken.recv_timeout(TICK).ok();
            pipeline.wait(Duration::ZERO);
        }
        if stop.load(Ordering::Relaxed) {
            pipeline.drain(STOP_DRAIN);
            break;
        }
        // The neighbours of a dead stage end quietly, and may be heard of first.
        pipeline.wait(Duration::from_millis(300));
        let unprompted = pipeline.ends.len();
        pipeline.drain(RESTART_DRAIN);
        let fatal = pipeline.ends.iter().find(|end| needs_a_person(end, &stages[end.stage]));
        let culprit = fatal.or(pipeline.ends[..unprompted].iter().find(|end| end.failed())).or(pipeline.ends.first());
        let why = culprit.map(|end| log.mask(&end.describe(&stages))).unwrap_or_default();
        run.restarts += u64::from(fatal.is_none());
        run.fail(&state_dir, &why);
        if fatal.is_some() {
            log.quietly("oc-monitor: stopped, since this needs a person");
            return Err(anyhow!("stopped: {why}"));
        }
        failures = if began.elapsed() > MINUTE { 1 } else { failures + 1 };
        let pause = time::backoff(failures, Duration::from_millis(500), MINUTE, &mut random);
        log.line(&format!("oc-monitor: {why}; starting again in {:.1}s", pause.as_secs_f64()));
        let until = Instant::now() + pause;
        while !stop.load(Ordering::Relaxed)
            && woken.recv_timeout(until.saturating_duration_since(Instant::now())).is_ok()
        {}
    }
    log.line("oc-monitor: stopped");
    Ok(())
}
