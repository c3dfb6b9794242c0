//! The loop that gives the watcher its observations and the time, and reports what it finds.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use oc::sys::time::Time;

use crate::observation::Observation;
use crate::reporter::Reporter;
use crate::watcher::Watcher;

/// The wait for an observation while a grace is running out, and the longest while none is.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// Runs until the output cannot be written.
pub fn run(
    mut watcher: Watcher,
    observed: &Receiver<Observation>,
    reporter: &Mutex<Reporter>,
) -> Result<()> {
    loop {
        let wait = watcher.time_to_spare().clamp(SHORTEST_WAIT, LONGEST_WAIT);
        let began = Instant::now();
        let observation = observed.recv_timeout(wait);
        watcher.advance_to(Time::now(), began.elapsed().min(wait));
        match observation {
            Ok(observation) => watcher.observe(observation),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => bail!("the observer has stopped"),
        }
        let report = watcher.judge();
        let mut reporter = reporter.lock().unwrap_or_else(PoisonError::into_inner);
        reporter.report(report)?;
    }
}
