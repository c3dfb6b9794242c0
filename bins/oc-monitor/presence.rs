//! `monitor.alive`: an empty file, dated when the monitor last ran.
//!
//! A stop that was asked for removes it, so a monitor that finds one knows of a crash, and when it
//! was. Dating a file takes no room, so this works on a full disk.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use oc::sys::files::private_file;
use oc::sys::time::Time;

use crate::lock::CHECK_EVERY;
use crate::pace::Pace;

const FILE: &str = "monitor.alive";
/// A monitor whose machine has just woken dates the file within this many of its checks.
const CHECKS_TO_WAKE: u32 = 5;

/// A file that cannot be dated must not stop the feed, so no failure is reported.
pub fn mark(state_dir: &Path) {
    if let Ok(file) = private_file().open(state_dir.join(FILE)) {
        let _ = file.set_modified(SystemTime::now());
    }
}

/// Dates the file once for each keepalive, so that an idle monitor seldom writes to the disk.
pub fn renew(state_dir: &Path, pace: Pace) {
    let now = Time::now();
    let is_fresh = |seen: Time| seen <= now && now - seen < pace.keepalive;
    if !last_seen(state_dir).is_some_and(is_fresh) {
        mark(state_dir);
    }
}

pub fn clear(state_dir: &Path) {
    let _ = fs::remove_file(state_dir.join(FILE));
}

pub fn last_seen(state_dir: &Path) -> Option<Time> {
    let modified = state_dir.join(FILE).metadata().ok()?.modified().ok()?;
    Some(Time(0) + modified.duration_since(UNIX_EPOCH).unwrap_or_default())
}

/// For how long a monitor that has its lock has not run. `None` if it runs, or has only slept.
pub fn frozen_for(state_dir: &Path, pace: Pace) -> Option<Duration> {
    let overdue = || {
        let age = Time::now() - last_seen(state_dir)?;
        (age > pace.stuck_after()).then_some(age)
    };
    for _ in 0..CHECKS_TO_WAKE {
        overdue()?;
        sleep(CHECK_EVERY);
    }
    overdue()
}
