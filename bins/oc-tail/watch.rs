//! When to look: at once on a file notification or a gateway's event, and every `POLL` in case one was lost.
//!
//! The [`Watch`] does what is due and then waits for a notification, in turns. A write to a
//! database is not visible at once, so it starts a series of [`DatabaseChecks`].

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use oc::openclaw::Effort;
use oc::openclaw::follow::{FileKind, Follower, NextStep};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::notifications::{Alarm, Notifications};

/// A commit is visible only when its writer has synced the log, some time after the write that we
/// are told of. These are the milliseconds between looks.
const RECHECK_MILLIS: [u64; 8] = [2, 6, 16, 32, 64, 130, 750, 3000];
/// How long a database stays open after a write to it. An open one cannot be locked, as OpenClaw
/// must do to roll back an update.
const KEEP_OPEN: Duration = Duration::from_secs(3);
/// How often to scan if there are no notifications.
const POLL_WITHOUT_NOTIFICATIONS: Duration = Duration::from_secs(2);
/// FSEvents says nothing of writes to a file that stays open, as a database does.
const DATABASE_POLL: Option<Duration> = if cfg!(target_os = "macos") {
    Some(Duration::from_millis(500))
} else {
    None
};
/// After a signal, a write to a pipe that nobody reads may block for this long.
const TIME_TO_STOP: Duration = Duration::from_secs(2);

/// Follows the stores until a signal comes.
pub fn follow(follower: &mut Follower, poll: Duration, keepalive: Option<Duration>) -> Result<()> {
    follower.resume_alerts()?;
    let notifications = Notifications::new();
    let alarm = notifications.alarm();
    follower.listen_to_gateways(Arc::new(move || alarm.wake()));
    let stop = follower.stop.clone();
    stop_on_signal(stop.clone(), notifications.alarm())?;
    let mut watch = Watch {
        follower,
        notifications,
        poll,
        next_poll: Instant::now(),
        needed_scan: Some(Instant::now()),
        checks: DatabaseChecks::default(),
        close_databases_at: Instant::now(),
        keepalive: keepalive.map(|every| Keepalive {
            every,
            next: Instant::now(),
        }),
    };
    while !stop.load(Ordering::Relaxed) {
        watch.do_what_is_due()?;
        watch.wait();
    }
    Ok(())
}

/// The follower stops at the end of a page, so that its position is saved.
fn stop_on_signal(stop: Arc<AtomicBool>, alarm: Alarm) -> Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT])?;
    thread::spawn(move || {
        signals.forever().next();
        stop.store(true, Ordering::Relaxed);
        alarm.wake();
        thread::sleep(TIME_TO_STOP);
        std::process::exit(0);
    });
    Ok(())
}

struct Watch<'a> {
    follower: &'a mut Follower,
    notifications: Notifications,
    poll: Duration,
    next_poll: Instant,
    /// When a thorough scan is needed, as after a store could not be read.
    needed_scan: Option<Instant>,
    checks: DatabaseChecks,
    close_databases_at: Instant,
    keepalive: Option<Keepalive>,
}

/// Keepalives come from the loop that reads the stores, so they stop if that gets stuck.
struct Keepalive {
    every: Duration,
    next: Instant,
}

impl Watch<'_> {
    fn do_what_is_due(&mut self) -> Result<()> {
        if let Some(keepalive) = &mut self.keepalive
            && Instant::now() >= keepalive.next
        {
            self.follower.print_keepalive()?;
            keepalive.next = Instant::now() + keepalive.every;
        }
        if self.follower.look_at_gateways()? == NextStep::Scan {
            self.need_scan_by(Instant::now());
        }
        let is_asked_for = self.notifications.take_scan_request();
        if is_asked_for || self.needed_scan.is_some_and(|due| Instant::now() >= due) {
            self.scan(Effort::Thorough)?;
        } else if Instant::now() >= self.next_poll {
            self.scan(self.effort_of_poll())?;
        }
        if self.checks.is_due(Instant::now()) {
            if self.follower.look_at_databases() == NextStep::Scan {
                self.need_scan_by(Instant::now());
            }
            self.checks.schedule_next(Instant::now());
        }
        self.follower.drain()?;
        if let Some(pause) = self.follower.pause_before_retry() {
            self.need_scan_by(Instant::now() + pause);
        }
        if Instant::now() >= self.close_databases_at {
            self.follower.close_databases();
        }
        Ok(())
    }

    fn need_scan_by(&mut self, time: Instant) {
        self.needed_scan = Some(self.needed_scan.map_or(time, |due| due.min(time)));
    }

    fn effort_of_poll(&self) -> Effort {
        if self.notifications.are_available() {
            Effort::Quick
        } else {
            Effort::Thorough
        }
    }

    fn scan(&mut self, effort: Effort) -> Result<()> {
        self.follower.scan_with(effort)?;
        // What happened before a directory was watched needs one more look.
        while self.notifications.watch(&self.follower.directories()) > 0 {
            self.follower.scan()?;
            self.checks.restart(Instant::now());
        }
        self.follower.drain()?;
        self.follower.print_alerts()?;
        self.follower.tidy()?;
        let pause = if self.notifications.are_available() {
            self.poll
        } else {
            self.poll.min(POLL_WITHOUT_NOTIFICATIONS)
        };
        self.next_poll = Instant::now() + pause;
        self.needed_scan = None;
        Ok(())
    }

    /// Waits until something is due or a file changes, and looks at the files that have.
    fn wait(&mut self) {
        if self.notifications.take_scan_request() {
            self.need_scan_by(Instant::now());
        }
        let mut deadline = self.next_poll;
        if let Some(needed_scan) = self.needed_scan {
            deadline = deadline.min(needed_scan);
        }
        if let Some(next_check) = self.checks.next {
            deadline = deadline.min(next_check);
        }
        if let Some(next_look) = self.follower.next_look_at_gateways() {
            deadline = deadline.min(next_look);
        }
        if let Some(keepalive) = &self.keepalive {
            deadline = deadline.min(keepalive.next);
        }
        for path in self.notifications.wait(deadline) {
            if self.follower.look_at(&path) == FileKind::Database {
                let now = Instant::now();
                self.close_databases_at = now + KEEP_OPEN;
                self.checks.restart(now);
            }
        }
    }
}

/// The looks at the databases that follow a write: one at once, then more at growing intervals.
#[derive(Default)]
struct DatabaseChecks {
    next: Option<Instant>,
    /// How many have been made since the last write.
    made: usize,
}

impl DatabaseChecks {
    fn restart(&mut self, now: Instant) {
        self.next = Some(now);
        self.made = 0;
    }

    fn is_due(&self, now: Instant) -> bool {
        self.next.is_some_and(|next| now >= next)
    }

    fn schedule_next(&mut self, now: Instant) {
        let pause = match RECHECK_MILLIS.get(self.made) {
            Some(&millis) => Some(Duration::from_millis(millis)),
            None => DATABASE_POLL,
        };
        self.next = pause.map(|pause| now + pause);
        self.made = self.made.saturating_add(1);
    }
}
