//! When the filter judges everything, and when it prunes.
//!
//! Some trouble is a silence, so the rules must also run when no record comes. That is a tick. A
//! tick waits while there may be unread records, since one of them may end the silence.

use std::time::{Duration, Instant};

use oc::sys::time::{HOUR, MINUTE, Time};

/// An older record is history: it is judged only once the input has caught up.
const HISTORY_AGE: Duration = Duration::from_secs(120);
const TICK: Duration = Duration::from_secs(1);
/// The time between ticks while live records keep coming.
const BUSY_TICK: Duration = Duration::from_secs(5);
/// With nothing pending, only heartbeats and budgets change with time, and those go by the minute.
const IDLE_TICK: Duration = Duration::from_secs(15);
/// How long ticks wait after a restart, for the records that were written meanwhile.
const RESTART_GRACE: Duration = Duration::from_secs(5);
/// A wait for input that took longer than this shows that the machine was asleep.
const LONGEST_WAIT: Duration = MINUTE;
/// How long ticks wait after a sleep. OpenClaw slept too, and needs time to do what it missed.
const RESUME_GRACE: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, PartialEq)]
pub enum RecordAge {
    Live,
    History,
}

impl RecordAge {
    /// A record with no time is live.
    pub fn of(dated: Option<Time>, now: Time) -> RecordAge {
        match dated {
            Some(dated) if now - dated > HISTORY_AGE => RecordAge::History,
            _ => RecordAge::Live,
        }
    }

    /// Whether a record may be acted on. One that is ahead of the clock would be live each time it is read.
    pub fn is_fresh(dated: Option<Time>, now: Time) -> bool {
        let is_ahead = dated.is_some_and(|dated| dated.is_ahead_of(now));
        RecordAge::of(dated, now) == RecordAge::Live && !is_ahead
    }
}

/// How a wait for input ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Wakeup {
    Input,
    Timeout,
}

pub struct Schedule {
    no_tick_before: Instant,
    last_tick: Instant,
    next_prune: Instant,
    next_wait: Duration,
    last_record: RecordAge,
}

impl Schedule {
    pub fn new(now: Instant) -> Schedule {
        Schedule {
            no_tick_before: now,
            last_tick: now,
            next_prune: now,
            next_wait: TICK,
            last_record: RecordAge::Live,
        }
    }

    pub fn note_restart(&mut self, now: Instant) {
        self.no_tick_before = now + RESTART_GRACE;
    }

    /// How long to wait for input this time.
    pub fn take_wait(&mut self) -> Duration {
        std::mem::replace(&mut self.next_wait, TICK)
    }

    /// `waited` must be by the wall clock, because an [`Instant`] may stand still during a sleep.
    pub fn note_wait(&mut self, waited: Duration, now: Instant) {
        if waited > LONGEST_WAIT {
            self.no_tick_before = now + RESUME_GRACE;
        }
    }

    pub fn note_record(&mut self, age: RecordAge) {
        self.last_record = age;
    }

    /// Begins a tick if one is due.
    pub fn begin_tick(&mut self, wakeup: Wakeup, now: Instant) -> bool {
        let is_wanted = match wakeup {
            Wakeup::Timeout => true,
            Wakeup::Input => {
                self.last_record == RecordAge::Live && now - self.last_tick > BUSY_TICK
            }
        };
        if !is_wanted || now < self.no_tick_before {
            return false;
        }
        self.last_tick = now;
        true
    }

    /// The tick has left nothing pending, so the next wait may be long.
    pub fn note_idle(&mut self) {
        self.next_wait = IDLE_TICK;
    }

    /// Begins a pruning if one is due.
    pub fn begin_prune(&mut self, now: Instant) -> bool {
        if now < self.next_prune {
            return false;
        }
        self.next_prune = now + HOUR;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_interrupts_live_records_but_not_history() {
        let start = Instant::now();
        let mut schedule = Schedule::new(start);
        schedule.note_record(RecordAge::History);
        assert!(!schedule.begin_tick(Wakeup::Input, start + MINUTE));
        schedule.note_record(RecordAge::Live);
        assert!(schedule.begin_tick(Wakeup::Input, start + MINUTE));
        assert!(!schedule.begin_tick(Wakeup::Input, start + MINUTE + TICK));
    }

    #[test]
    fn ticks_wait_after_a_restart_and_after_a_sleep() {
        let start = Instant::now();
        let mut schedule = Schedule::new(start);
        schedule.note_restart(start);
        assert!(!schedule.begin_tick(Wakeup::Timeout, start + TICK));
        assert!(schedule.begin_tick(Wakeup::Timeout, start + RESTART_GRACE));

        let resumed = start + MINUTE;
        schedule.note_wait(HOUR, resumed);
        assert!(!schedule.begin_tick(Wakeup::Timeout, resumed + MINUTE));
        assert!(schedule.begin_tick(Wakeup::Timeout, resumed + RESUME_GRACE));
    }
}
