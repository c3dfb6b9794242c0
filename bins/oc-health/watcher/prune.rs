//! Forgetting sessions that have long been quiet.

use std::time::Duration;

use oc::config::policy::Rule;
use oc::sys::time::{DAY, Time};
use oc::wire::Level;

use super::{StatePart, Watcher, alert_key};

/// A session is forgotten after this long without a record.
const KEEP_QUIET_SESSION: Duration = Duration::from_hours(3 * 24);
/// One with an alert is kept longer, so that the alert can still be resolved.
const KEEP_TROUBLED_SESSION: Duration = Duration::from_hours(90 * 24);

impl Watcher {
    /// Forgets sessions that have long been quiet. Returns the keys of the alerts that go with them.
    pub fn prune(&mut self, now: Time) -> Vec<String> {
        self.read_clock(now);
        self.unsaved.insert(StatePart::Sweeps);
        let Some(last_sweep) = self.state.sweeps.begin(now) else {
            return Vec::new();
        };
        self.forget_spend_before(last_sweep - DAY);
        let mut dropped_alerts = self.forget_risks_before(last_sweep - DAY);
        for subject in self.subjects_stale_at(last_sweep) {
            for key in self.raised_keys(&subject) {
                self.raised.set(key.clone(), Level::Resolved);
                dropped_alerts.push(key);
            }
            self.state.facts.remove(&subject);
            self.unsaved.insert(StatePart::Facts(subject));
        }
        dropped_alerts
    }

    fn subjects_stale_at(&self, at: Time) -> Vec<String> {
        let mut stale = Vec::new();
        for (subject, facts) in &self.state.facts {
            let is_well = self.raised_keys(subject).is_empty() && facts.job_alerted_at.is_none();
            let keep = if is_well {
                KEEP_QUIET_SESSION
            } else {
                KEEP_TROUBLED_SESSION
            };
            if at - facts.last_record_at > keep {
                stale.push(subject.clone());
            }
        }
        stale
    }

    fn raised_keys(&self, subject: &str) -> Vec<String> {
        Rule::OF_TRANSCRIPTS
            .iter()
            .map(|rule| alert_key(*rule, subject))
            .filter(|key| self.raised.level(key) > Level::Resolved)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use oc::sys::time::{DAY, MINUTE};

    use crate::story::{NOON, Story};

    #[test]
    fn a_quiet_session_is_forgotten_in_days_and_not_by_a_jump_of_the_clock() {
        let mut story = Story::new();
        story.event(NOON, "assistant", "hi");
        let watcher = &mut story.watcher;
        for now in [
            NOON,
            NOON + 30 * DAY,
            NOON + 30 * DAY + MINUTE,
            NOON + MINUTE,
            NOON + 4 * DAY,
        ] {
            watcher.prune(now);
            assert_eq!(watcher.state.facts.len(), 1);
        }
        watcher.prune(NOON + 5 * DAY);
        assert!(watcher.state.facts.is_empty());
    }
}
