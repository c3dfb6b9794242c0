//! The loop that gives the watcher its observations and the time, and reports what it finds.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};
use oc::sys::time::Time;

use crate::observation::Observation;
use crate::reporter::Reporter;
use crate::watcher::Watcher;

const TICK: Duration = Duration::from_secs(1);

/// Runs until the output cannot be written.
pub fn run(
    mut watcher: Watcher,
    observed: &Receiver<Observation>,
    reporter: &Mutex<Reporter>,
) -> Result<()> {
    loop {
        let observation = observed.recv_timeout(TICK);
        let now = Time::now();
        watcher.advance_to(now);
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
