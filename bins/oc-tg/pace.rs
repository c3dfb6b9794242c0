//! When the next call may be made. It has no clock of its own.

use std::time::Duration;

use oc::sys::time::{DAY, MINUTE, Time};

/// More than any 429 is obeyed for.
const LONGEST_HOLD: Duration = DAY.saturating_add(MINUTE);

/// What is kept in the ledger, so that a restart does not forget a 429.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    pub called_at: Time,
    pub held_until: Time,
    /// How many times slower than the setting we go.
    pub slowdown: f64,
}

impl Pace {
    /// The time between writes. The steady beat keeps the next turn near for an alert.
    pub fn gap(&self, interval: Duration) -> Duration {
        // A little over, so that 21 writes never fall in one minute.
        interval.mul_f64(self.slowdown.clamp(1.0, 8.0) * 1.01)
    }

    pub fn next(&mut self, now: Time, interval: Duration) -> Time {
        // The clock has been set back, so a hold keeps its length and not its end.
        if self.called_at > now {
            self.held_until = now + (self.held_until - self.called_at);
            self.called_at = now;
        }
        if self.held_until - now > LONGEST_HOLD {
            self.held_until = now;
        }
        self.held_until.max(self.called_at + self.gap(interval))
    }

    pub fn succeeded(&mut self) {
        self.slowdown = (self.slowdown * 0.98).max(1.0);
    }

    pub fn limited(&mut self, now: Time, retry_after: Duration) {
        self.held_until = now + retry_after + Duration::from_millis(50);
        self.slowdown = (self.slowdown * 1.5).min(8.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEAT: Duration = Duration::from_secs(3);

    #[test]
    fn a_429_holds_and_then_slows_for_a_while() {
        let mut pace = Pace {
            called_at: Time(0),
            held_until: Time(0),
            slowdown: 1.0,
        };
        assert_eq!(pace.next(Time(0), BEAT), Time(3030));
        pace.limited(Time(0), Duration::from_secs(137));
        assert!(
            pace.next(Time(1), BEAT) > Time(137_000) && pace.gap(BEAT) > Duration::from_secs(4)
        );
        (0..30).for_each(|_| pace.succeeded());
        assert_eq!(pace.slowdown, 1.0);
    }

    #[test]
    fn a_clock_set_back_does_not_stop_the_feed() {
        let mut pace = Pace {
            called_at: Time(9_000_000),
            held_until: Time(9_010_000),
            slowdown: 1.0,
        };
        assert_eq!(pace.next(Time(0), BEAT), Time(10_000));
    }

    #[test]
    fn a_hold_that_no_429_gave_is_dropped() {
        let mut pace = Pace {
            called_at: Time(0),
            held_until: Time(0) + 365 * DAY,
            slowdown: 1.0,
        };
        assert_eq!(pace.next(Time(5000), BEAT), Time(5000));
    }
}
