//! When the next call may be made. The time is always an argument.

use std::time::Duration;

use crate::ledger::outbox::Pace;
use crate::sys::time::{DAY, MINUTE, Time};

/// No pause is obeyed for more than a day, so a longer one comes from a wrong clock.
const LONGEST_HOLD: Duration = DAY.saturating_add(MINUTE);
/// This is added to a pause, so that the next call does not arrive just before its end.
const HOLD_MARGIN: Duration = Duration::from_millis(50);
/// The gap is a little over the interval, so that at 20 calls a minute no minute has 21.
const GAP_MARGIN: f64 = 1.01;
/// Each refusal for going too fast multiplies the gap by the first, and each success by the second.
const SLOW_DOWN: f64 = 1.5;
const SPEED_UP: f64 = 0.98;
const MOST_SLOWDOWN: f64 = 8.0;

/// Calls are evenly spaced, so an urgent message waits one interval at most.
pub struct Pacer {
    pace: Pace,
    interval: Duration,
}

impl Pacer {
    pub fn new(pace: Pace, interval: Duration) -> Pacer {
        Pacer { pace, interval }
    }

    /// What has to be stored for the next run to go on at the same pace.
    pub fn pace(&self) -> Pace {
        self.pace
    }

    /// The time between calls. It is zero if the user has turned the pacing off.
    pub fn gap(&self) -> Duration {
        let slowdown = self.pace.slowdown.clamp(1.0, MOST_SLOWDOWN);
        self.interval.mul_f64(slowdown * GAP_MARGIN)
    }

    pub fn next_call(&mut self, now: Time) -> Time {
        let clock_was_set_back = self.pace.called_at > now;
        if clock_was_set_back {
            // A pause keeps its length, and not its end.
            self.pace.held_until = now + (self.pace.held_until - self.pace.called_at);
            self.pace.called_at = now;
        }
        if self.pace.held_until - now > LONGEST_HOLD {
            self.pace.held_until = now;
        }
        self.pace.held_until.max(self.pace.called_at + self.gap())
    }

    pub fn called(&mut self, now: Time) {
        self.pace.called_at = now;
    }

    pub fn succeeded(&mut self) {
        self.pace.slowdown = (self.pace.slowdown * SPEED_UP).max(1.0);
    }

    /// Allows no call for this long.
    pub fn hold(&mut self, now: Time, wait: Duration) {
        self.pace.held_until = now + wait.min(DAY) + HOLD_MARGIN;
    }

    /// The service refused a call because it came too soon.
    pub fn rate_limited(&mut self, now: Time, wait: Duration) {
        self.hold(now, wait);
        self.pace.slowdown = (self.pace.slowdown * SLOW_DOWN).min(MOST_SLOWDOWN);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pacer(called_at: Time, held_until: Time) -> Pacer {
        let pace = Pace {
            called_at,
            held_until,
            slowdown: 1.0,
        };
        Pacer::new(pace, Duration::from_secs(3))
    }

    #[test]
    fn a_rate_limit_holds_and_then_slows_for_a_while() {
        let mut pacer = pacer(Time(0), Time(0));
        assert_eq!(pacer.next_call(Time(0)), Time(3030));

        pacer.rate_limited(Time(0), Duration::from_secs(137));
        assert!(pacer.next_call(Time(1)) > Time(137_000));
        assert!(pacer.gap() > Duration::from_secs(4));

        for _ in 0..30 {
            pacer.succeeded();
        }
        assert_eq!(pacer.pace().slowdown, 1.0);
    }

    #[test]
    fn a_clock_set_back_does_not_stop_the_feed() {
        let mut pacer = pacer(Time(9_000_000), Time(9_010_000));
        assert_eq!(pacer.next_call(Time(0)), Time(10_000));
    }

    #[test]
    fn a_hold_that_no_service_asked_for_is_dropped() {
        let mut pacer = pacer(Time(0), Time(0) + 365 * DAY);
        assert_eq!(pacer.next_call(Time(5000)), Time(5000));
    }
}
