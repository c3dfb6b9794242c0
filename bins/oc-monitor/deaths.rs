//! Counting a pipeline's deaths: how long to pause after one, and when they make a loop.

use std::time::Duration;

use oc::sys::time::{self, MINUTE};

use crate::pace::Pace;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = MINUTE;
const DEATHS_IN_A_LOOP: u32 = 3;

/// The pause once a chat's refusals make a loop. Discord blocks an address that keeps calling a
/// deleted webhook, and OpenClaw's own bot has the same address.
pub fn pause_after_refusals(pace: Pace) -> Duration {
    const TIMES_THE_LONGEST: u32 = 15;
    LONGEST_PAUSE.min(pace.sound_after()) * TIMES_THE_LONGEST
}

#[derive(Default)]
pub struct Deaths {
    /// How many there have been with no sound run between them.
    in_a_row: u32,
}

impl Deaths {
    /// Counts a death after a run of this length, and returns the pause before the next start.
    pub fn count(&mut self, lived: Duration, pace: Pace) -> Duration {
        if lived >= pace.sound_after() {
            self.in_a_row = 0;
        }
        self.in_a_row = self.in_a_row.saturating_add(1);
        let longest = LONGEST_PAUSE.min(pace.sound_after());
        let mut random = fastrand::Rng::new();
        time::backoff(self.in_a_row, FIRST_PAUSE, longest, &mut random)
    }

    pub fn make_a_loop(&self) -> bool {
        self.in_a_row >= DEATHS_IN_A_LOOP
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_deaths_with_no_sound_run_between_them_make_a_loop() {
        let mut deaths = Deaths::default();
        for seconds in [0, 1, 60, 59] {
            deaths.count(Duration::from_secs(seconds), Pace::default());
            assert!(!deaths.make_a_loop());
        }
        deaths.count(Duration::ZERO, Pace::default());
        assert!(deaths.make_a_loop());
    }
}
