//! How long to wait before connecting again.

use std::time::Duration;

use super::Fault;
use crate::sys::time::{MINUTE, backoff};

const SECOND: Duration = Duration::from_secs(1);
/// For this many tries, about ten minutes, an absent gateway is probably restarting.
const EAGER_TRIES: u32 = 250;

#[derive(Default)]
pub struct Backoff {
    last_fault: Option<Fault>,
    failures: u32,
    random: fastrand::Rng,
}

impl Backoff {
    /// Starts over, after a connection that worked.
    pub fn reset(&mut self) {
        self.last_fault = None;
    }

    pub fn is_waiting_for_an_absent_gateway(&self) -> bool {
        self.last_fault == Some(Fault::Absent)
    }

    /// Counts a failure, and returns the wait before the next try.
    pub fn after(&mut self, fault: Fault) -> Duration {
        if self.last_fault != Some(fault) {
            self.last_fault = Some(fault);
            self.failures = 0;
        }
        self.failures = self.failures.saturating_add(1);
        let range = match fault {
            Fault::Absent if self.failures <= EAGER_TRIES => SECOND / 2..=3 * SECOND,
            Fault::Absent => SECOND..=30 * SECOND,
            // Ten failed logins in a minute lock an address out, with every other client on it.
            Fault::Unauthorized => MINUTE..=15 * MINUTE,
            Fault::Unusable => 2 * SECOND..=2 * MINUTE,
        };
        let (first, longest) = range.into_inner();
        backoff(self.failures, first, longest, &mut self.random)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_is_noticed_soon_and_a_long_outage_costs_little() {
        let mut backoff = Backoff::default();
        let waits: Vec<Duration> = (0..1000).map(|_| backoff.after(Fault::Absent)).collect();
        assert!(waits[0] < SECOND);
        assert!(waits[..100].iter().all(|wait| *wait <= 3 * SECOND));
        assert!((20 * SECOND..=30 * SECOND).contains(&waits[999]));
    }

    #[test]
    fn a_refused_secret_is_never_tried_again_soon() {
        let mut backoff = Backoff::default();
        for _ in 0..50 {
            backoff.after(Fault::Absent);
            assert!(backoff.after(Fault::Unauthorized) >= 45 * SECOND);
        }
    }
}
