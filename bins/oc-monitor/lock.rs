//! The lock that says whether a monitor runs, and who it is.
//!
//! Somebody may delete the lock's file, and a monitor takes up to [`CHECK_EVERY`] to put it back.
//! So it also shares a lock on the directory above the state directory. Whoever finds that one held
//! and the monitor's own free waits a moment before believing that there is no monitor.

use std::fs::File;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use fs2::FileExt;
use oc::ledger::{Displaced, Lock, LockName, LockState};

/// How often a monitor looks whether its lock and its ledger are in place.
pub const CHECK_EVERY: Duration = Duration::from_secs(1);
/// The monitor of another state directory in the same place makes us wait all of this.
const TIME_TO_REAPPEAR: Duration = Duration::from_secs(4);
const LOOK_EVERY: Duration = Duration::from_millis(25);
/// [`is_parent_shared`] has the directory's lock for an instant, so taking it needs a few tries.
const SHARE_TRIES: u32 = 10;
const SHARE_PAUSE: Duration = Duration::from_millis(5);

pub struct MonitorLock {
    /// Fields drop in order. This one goes first, so that a monitor which ends keeps nobody waiting.
    _parent: Option<File>,
    lock: Lock,
}

impl MonitorLock {
    pub fn take(state_dir: &Path) -> Result<MonitorLock> {
        // This waits for a monitor whose lock has just been deleted to take it again.
        running(state_dir);
        MonitorLock::take_at_once(state_dir)
    }

    fn take_at_once(state_dir: &Path) -> Result<MonitorLock> {
        let lock = Lock::take(
            state_dir,
            &LockName::Monitor,
            "the monitor",
            "it is running already",
        )?;
        Ok(MonitorLock {
            _parent: share_parent(state_dir),
            lock,
        })
    }

    pub fn check_in_place(&self) -> Result<(), Displaced> {
        self.lock.check_in_place()
    }

    /// Takes the lock again if its file has gone. Fails if another monitor has it by now.
    pub fn restore(&mut self, state_dir: &Path) -> Result<()> {
        if self.check_in_place().is_err() {
            *self = MonitorLock::take_at_once(state_dir)?;
        }
        Ok(())
    }
}

fn open_parent(state_dir: &Path) -> Option<File> {
    let state_dir = std::path::absolute(state_dir).ok()?;
    File::open(state_dir.parent()?).ok()
}

/// The monitor can do without this lock, since the directory is not its own.
fn share_parent(state_dir: &Path) -> Option<File> {
    let parent = open_parent(state_dir)?;
    for _ in 0..SHARE_TRIES {
        if FileExt::try_lock_shared(&parent).is_ok() {
            return Some(parent);
        }
        sleep(SHARE_PAUSE);
    }
    None
}

fn is_parent_shared(state_dir: &Path) -> bool {
    let Some(parent) = open_parent(state_dir) else {
        return false;
    };
    parent
        .try_lock_exclusive()
        .is_err_and(|error| error.kind() == fs2::lock_contended_error().kind())
}

/// The process id of the monitor that has the lock at this instant, or 0 if it could not write that down.
pub fn holder(state_dir: &Path) -> Option<i32> {
    pid_of(Lock::state(state_dir, &LockName::Monitor))
}

/// The id of the process that has a lock, or 0 if it could not write that down.
pub fn pid_of(lock: LockState) -> Option<i32> {
    match lock {
        LockState::Free => None,
        LockState::TakenBy(pid) => Some(pid),
        LockState::TakenUnsigned => Some(0),
    }
}

/// As [`holder`], but it also finds a monitor whose lock has just been deleted.
pub fn running(state_dir: &Path) -> Option<i32> {
    let began = Instant::now();
    while holder(state_dir).is_none()
        && is_parent_shared(state_dir)
        && began.elapsed() < TIME_TO_REAPPEAR
    {
        sleep(LOOK_EVERY);
    }
    holder(state_dir)
}
