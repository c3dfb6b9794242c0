//! The monitor's hold on its state directory, and getting it back when the files there are disturbed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use oc::ledger::{Displaced, Ledger};
use oc::sys::time::{MINUTE, Time};

use crate::lock::MonitorLock;
use crate::progress;

pub struct StateDir {
    dir: PathBuf,
    /// `None` while it does not open. The stages meet the same error, and report it.
    ledger: Option<Ledger>,
    lock: MonitorLock,
    taken_at: Time,
    /// When everything was last found in place.
    seen_at: Time,
}

impl StateDir {
    pub fn take(dir: &Path) -> Result<StateDir> {
        let lock = MonitorLock::take(dir)?;
        let now = Time::now();
        Ok(StateDir {
            dir: dir.to_owned(),
            ledger: None,
            lock,
            taken_at: now,
            seen_at: now,
        })
    }

    /// Opens the ledger if it is not open. From then on [`StateDir::check_in_place`] covers it.
    pub fn open_ledger(&mut self) -> Option<&Ledger> {
        if self.ledger.is_none() {
            self.ledger = Ledger::open(&self.dir).ok();
        }
        self.ledger.as_ref()
    }

    /// The last keepalive that got to the sink, if the ledger can be read.
    pub fn keepalive(&mut self) -> Option<Time> {
        progress::keepalive(self.open_ledger()?).ok()?
    }

    pub fn check_in_place(&mut self) -> Result<(), Displaced> {
        let now = Time::now();
        if let Some(ledger) = &self.ledger {
            ledger.check_in_place()?;
        }
        self.lock.check_in_place()?;
        self.seen_at = now;
        Ok(())
    }

    /// Where a feed must begin if this ledger's positions are lost.
    ///
    /// That is when the ledger was last seen, or a little earlier for the events then on their way to it.
    pub fn resume_from(&self) -> Time {
        let last_event = self
            .ledger
            .as_ref()
            .and_then(|ledger| progress::last_event(ledger, Time::now()).ok()?);
        let first_unrecorded = last_event.unwrap_or_default() + Duration::from_millis(1);
        let earliest = self.taken_at.max(self.seen_at - MINUTE);
        first_unrecorded.max(earliest).min(self.seen_at)
    }

    /// Lets go of the old files, and makes the directory and the lock again.
    pub fn restore(&mut self) -> Result<()> {
        self.ledger = None;
        self.lock.restore(&self.dir)
    }
}
