//! Whether orders are being heard, and how long to wait before the next try. It reads no clock.

use std::time::Duration;

use oc::sys::time::{self, MINUTE, Time};
use oc::wire::Level;
use oc::wire::verdict::Verdict;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A shorter outage of the network is not worth a sound.
const OUTAGE_GRACE: Duration = MINUTE.saturating_mul(5);
/// Two listeners take turns, so one poll that works proves nothing. This long without a clash does.
const QUIET_AFTER_CLASH: Duration = MINUTE.saturating_mul(2);

/// Why a poll did not work.
#[derive(Debug, thiserror::Error)]
pub enum PollFailure {
    /// Another program, or a webhook, gets the bot's updates.
    #[error("{0}")]
    Clash(String),
    /// It may pass by itself.
    #[error("{0}")]
    Outage(String),
    /// Telegram has asked for this pause.
    #[error("Telegram asks for a pause")]
    Paused(Duration),
    #[error("{0}")]
    NeedsOperator(String),
}

#[derive(Default)]
pub struct PollHealth {
    failures: u32,
    failing_since: Option<Time>,
    last_clash: Option<Time>,
}

impl PollHealth {
    pub fn heard(&mut self, now: Time) -> Verdict {
        self.failing_since = None;
        if self.has_clashed_lately(now) {
            return Verdict::Unchanged;
        }
        self.failures = 0;
        Verdict::fine("Orders and buttons are heard again.")
    }

    pub fn failed(&mut self, why: &PollFailure, now: Time) -> Verdict {
        self.failures = self.failures.saturating_add(1);
        let failing_since = *self.failing_since.get_or_insert(now);
        let is_trouble = match why {
            PollFailure::Clash(_) => {
                // The first may be the last poll of the process that we have replaced.
                let is_repeat = self.has_clashed_lately(now);
                self.last_clash = Some(now);
                is_repeat
            }
            PollFailure::Outage(_) | PollFailure::Paused(_) => now - failing_since >= OUTAGE_GRACE,
            PollFailure::NeedsOperator(_) => true,
        };
        if !is_trouble {
            return Verdict::Pending;
        }
        let text = format!("Orders and buttons are not heard: {why}. The feed goes on.");
        Verdict::Trouble(Level::Critical, text)
    }

    pub fn pause(&self, why: &PollFailure, random: &mut fastrand::Rng) -> Duration {
        match why {
            PollFailure::Paused(pause) => *pause,
            _ => time::backoff(self.failures, FIRST_PAUSE, LONGEST_PAUSE, random),
        }
    }

    fn has_clashed_lately(&self, now: Time) -> bool {
        self.last_clash
            .is_some_and(|clash| now - clash < QUIET_AFTER_CLASH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Time = Time(1_800_000_000_000);

    fn is_trouble(verdict: Verdict) -> bool {
        matches!(verdict, Verdict::Trouble(..))
    }

    #[test]
    fn a_second_clash_is_trouble_until_it_has_been_quiet_for_a_while() {
        let clash = PollFailure::Clash(String::new());
        let mut poll_health = PollHealth::default();
        assert!(!is_trouble(poll_health.failed(&clash, START)));
        assert_eq!(poll_health.heard(START + MINUTE), Verdict::Unchanged);
        assert!(is_trouble(poll_health.failed(&clash, START + MINUTE)));
        assert_eq!(poll_health.heard(START + 2 * MINUTE), Verdict::Unchanged);
        assert!(matches!(
            poll_health.heard(START + 3 * MINUTE),
            Verdict::Fine(_)
        ));
    }

    #[test]
    fn an_outage_is_trouble_only_if_it_lasts() {
        let outage = PollFailure::Outage(String::new());
        let mut poll_health = PollHealth::default();
        assert!(!is_trouble(poll_health.failed(&outage, START)));
        poll_health.heard(START + MINUTE);
        assert!(!is_trouble(poll_health.failed(&outage, START + 6 * MINUTE)));
        assert!(is_trouble(poll_health.failed(&outage, START + 11 * MINUTE)));
    }
}
