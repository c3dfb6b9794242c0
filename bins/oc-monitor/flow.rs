//! Telling a quiet feed from a stuck one, by the keepalives that get from its source to its sink.

use std::time::Duration;

use oc::sys::time::Time;

use crate::pace::Pace;

/// The supervisor looks every second. In a longer gap it was asleep or paused, and so was the feed.
const LONGEST_GAP: Duration = Duration::from_secs(2);

/// Whether a feed that passes no keepalives is stuck.
#[derive(Clone, Copy, PartialEq)]
pub enum Keepalives {
    /// Every stage is ours, or has been seen to pass one.
    Required,
    /// A stage of the user's may drop marks or leave acks unredeemed, until it shows otherwise.
    RequiredOnceSeen,
    /// A source of the user's sends them when it likes, if at all.
    NotRequired,
}

#[derive(Debug, PartialEq)]
pub enum Finding {
    CameThrough,
    Nothing,
    Overdue { silence: Duration },
}

pub struct Flow {
    keepalives: Keepalives,
    /// The time in the last keepalive. Only a change counts, so the clock may be wrong.
    last: Option<Time>,
    /// For how long the feed has run since then.
    silence: Duration,
    /// One has come through in this run, so we know when the next is due.
    has_seen_one: bool,
}

impl Flow {
    /// `last` is what an earlier run left in the ledger.
    pub fn new(keepalives: Keepalives, last: Option<Time>) -> Flow {
        Flow {
            keepalives,
            last,
            silence: Duration::ZERO,
            has_seen_one: false,
        }
    }

    pub fn requires_keepalives(&self) -> bool {
        self.keepalives == Keepalives::Required
    }

    /// Whether the ledger is worth reading. Just after one keepalive it cannot have the next.
    pub fn is_keepalive_due(&self, pace: Pace) -> bool {
        !self.has_seen_one || self.silence + LONGEST_GAP >= pace.keepalive
    }

    /// Takes in the ledger's keepalive if that was read, `gap` after the look before.
    pub fn look(&mut self, keepalive: Option<Time>, gap: Duration, pace: Pace) -> Finding {
        if keepalive.is_some() && keepalive != self.last {
            self.last = keepalive;
            self.has_seen_one = true;
            self.silence = Duration::ZERO;
            if self.keepalives == Keepalives::RequiredOnceSeen {
                self.keepalives = Keepalives::Required;
            }
            return Finding::CameThrough;
        }
        self.silence += gap.min(LONGEST_GAP);
        if self.keepalives == Keepalives::Required && self.silence > pace.stuck_after() {
            let silence = self.silence;
            return Finding::Overdue { silence };
        }
        Finding::Nothing
    }
}

#[cfg(test)]
mod tests {
    use oc::sys::time::DAY;

    use super::*;

    fn is_overdue_after(seconds: u32, flow: &mut Flow) -> bool {
        (0..seconds).any(|_| {
            let finding = flow.look(flow.last, Duration::from_secs(1), Pace::default());
            matches!(finding, Finding::Overdue { .. })
        })
    }

    #[test]
    fn our_own_stages_are_stuck_after_three_minutes_awake() {
        let mut flow = Flow::new(Keepalives::Required, Some(Time(1)));
        let on_waking = flow.look(Some(Time(1)), DAY, Pace::default());
        assert_eq!(on_waking, Finding::Nothing);
        assert!(!is_overdue_after(170, &mut flow));
        assert!(is_overdue_after(20, &mut flow));
    }

    #[test]
    fn a_users_stage_is_stuck_only_once_it_has_passed_a_keepalive() {
        let mut flow = Flow::new(Keepalives::RequiredOnceSeen, Some(Time(i64::MAX)));
        assert!(!is_overdue_after(1000, &mut flow));
        let finding = flow.look(Some(Time(1)), Duration::ZERO, Pace::default());
        assert_eq!(finding, Finding::CameThrough);
        assert!(is_overdue_after(200, &mut flow));
    }

    #[test]
    fn the_ledger_is_read_only_when_a_keepalive_is_due() {
        let pace = Pace::default();
        let mut flow = Flow::new(Keepalives::Required, None);
        assert!(flow.is_keepalive_due(pace));
        flow.look(Some(Time(1)), Duration::ZERO, pace);
        let first_due = (1..).find(|_| {
            flow.look(None, Duration::from_secs(1), pace);
            flow.is_keepalive_due(pace)
        });
        assert_eq!(first_due, Some(18));
    }

    #[test]
    fn a_users_source_is_never_stuck() {
        let mut flow = Flow::new(Keepalives::NotRequired, None);
        flow.look(Some(Time(1)), Duration::ZERO, Pace::default());
        assert!(!is_overdue_after(1000, &mut flow));
    }
}
