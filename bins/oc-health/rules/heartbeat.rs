//! The heartbeat rule: an agent that had regular heartbeats has missed some.
//!
//! OpenClaw wakes an agent at a fixed interval with a prompt called a heartbeat. The interval is not
//! in the records, so it is learnt from the last few heartbeats. OpenClaw's configuration, if it is
//! on this host, says when none is due.

use std::time::Duration;

use jiff::civil;
use jiff::tz::TimeZone;
use oc::config::policy::{Hours, Policy, Rule};
use oc::openclaw::discover::heartbeats::{ActiveHours, HeartbeatPlan};
use oc::sys::time::{self, DAY, Time};
use oc::wire::verdict::Verdict;
use oc::wire::{Event, Kind, Level, Origin, Owner, SessionKind, SessionRef};
use serde::{Deserialize, Serialize};

const TIMES_KEPT: usize = 9;
/// A gap is regular if it differs from the median by no more than one part in this many.
const REGULAR_WITHIN_ONE_IN: u32 = 5;
const FEWEST_REGULAR_GAPS: usize = 2;
const DEFAULT_MISSED: u8 = 2;
/// A heartbeat may be late by this share of the interval before it counts as missed.
const LATENESS: f64 = 0.25;
const BACK: &str = "Heartbeats are back.";

pub fn is_heartbeat(event: &Event, session: &SessionRef) -> bool {
    if event.kind != Kind::System {
        return false;
    }
    event.is_from(Origin::Heartbeat) || session.kind() == SessionKind::Heartbeat
}

/// One agent's heartbeats. They are stored in the ledger.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Heartbeats {
    pub owner: Owner,
    /// The last few, oldest first.
    times: Vec<Time>,
}

impl Heartbeats {
    /// A heartbeat that is read again counts once.
    pub fn note(&mut self, owner: Owner, at: Time) {
        if let Err(place) = self.times.binary_search(&at) {
            self.times.insert(place, at);
            let excess = self.times.len().saturating_sub(TIMES_KEPT);
            self.times.drain(..excess);
        }
        self.owner = owner;
    }

    /// Forgets the heartbeats that are dated in the future. Returns whether there was one.
    pub fn rewind(&mut self, now: Time) -> bool {
        let count = self.times.len();
        self.times.retain(|time| !time.is_ahead_of(now));
        self.times.len() < count
    }

    /// The usual gap, if at least half of the gaps are close to it.
    ///
    /// Not all need be, because OpenClaw also sends a heartbeat when an event wakes the agent.
    fn interval(&self) -> Option<Duration> {
        let mut gaps: Vec<Duration> = self
            .times
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect();
        gaps.sort();
        let median = *gaps.get(gaps.len() / 2)?;
        let regular = gaps
            .iter()
            .filter(|gap| gap.abs_diff(median) <= median / REGULAR_WITHIN_ONE_IN)
            .count();
        let is_steady = regular >= FEWEST_REGULAR_GAPS && 2 * regular >= gaps.len();
        is_steady.then_some(median)
    }

    pub fn verdict(&self, policy: &Policy, plan: &HeartbeatPlan, now: Time) -> Verdict {
        let session = self.owner.session.clone().unwrap_or_default();
        if !policy.is_on(Rule::Heartbeat, &*session) {
            return Verdict::fine(BACK);
        }
        if plan.interval == Some(Duration::ZERO) {
            return Verdict::fine("OpenClaw's configuration has turned heartbeats off.");
        }
        let (Some(interval), Some(&last)) = (self.interval(), self.times.last()) else {
            return Verdict::fine(BACK);
        };
        let missed = policy
            .tuning(&*session, |table| table.heartbeat_missed)
            .map_or(DEFAULT_MISSED, |missed| missed.get());
        // The configured interval may have been made longer since the last heartbeats.
        let expected_gap = interval.max(plan.interval.unwrap_or_default());
        let allowed = expected_gap.mul_f64(f64::from(missed) + LATENESS);
        let silence = now - last;
        if silence <= allowed {
            return Verdict::fine(BACK);
        }
        // OpenClaw sends no heartbeats outside an agent's active hours, so only time within them counts.
        let active_hours = match policy.tuning(&*session, |table| table.heartbeat_hours) {
            Some(hours) => Some(ActiveHours {
                hours,
                zone: TimeZone::system(),
            }),
            None => plan.active_hours.clone(),
        };
        if active_hours.is_some_and(|active| time_into_hours(active, now) <= allowed) {
            return Verdict::Unchanged;
        }
        let text = format!(
            "No heartbeat for {}; there was one every {}. Try `openclaw gateway status`.",
            time::brief(silence),
            time::brief(interval)
        );
        Verdict::Trouble(Level::Warning, text)
    }
}

/// How long ago the hours began, or zero outside them. They may span midnight, or the whole day.
fn time_into_hours(active: ActiveHours, now: Time) -> Duration {
    let Hours { start, end } = active.hours;
    if start == end {
        return Duration::MAX;
    }
    let since_start = |time: civil::Time| {
        let seconds = start.duration_until(time).as_secs();
        Duration::from_secs(seconds.rem_euclid(DAY.as_secs() as i64).unsigned_abs())
    };
    let passed = since_start(now.in_zone(active.zone).time());
    if passed < since_start(end) {
        passed
    } else {
        Duration::ZERO
    }
}

#[cfg(test)]
mod tests {
    use oc::sys::time::{HOUR, MINUTE};
    use serde_json::json;

    use super::*;
    use crate::story::{NOON, Story};

    fn beat(story: &mut Story, minutes_after_noon: &[u32]) {
        for &minutes in minutes_after_noon {
            let heartbeat = json!({ "kind": "system", "source": "heartbeat" });
            story.event_with(NOON + minutes * MINUTE, heartbeat);
        }
    }

    #[test]
    fn two_missed_heartbeats_are_raised_until_the_next_comes() {
        let mut story = Story::new();
        beat(&mut story, &[0, 20, 40]);
        story.raises(NOON + 85 * MINUTE, &[]);
        story.raises(NOON + 86 * MINUTE, &["heartbeat warning"]);
        beat(&mut story, &[100]);
        story.raises(NOON + 100 * MINUTE, &["heartbeat resolved"]);
    }

    #[test]
    fn too_few_or_uneven_heartbeats_are_never_missed() {
        for minutes in [&[0, 20][..], &[0, 5, 60, 200]] {
            let mut story = Story::new();
            beat(&mut story, minutes);
            story.raises(NOON + DAY, &[]);
        }
    }

    #[test]
    fn only_silence_within_the_active_hours_counts() {
        let start = NOON + 5 * HOUR;
        let end = start + 3 * HOUR;
        let hours = format!(
            "heartbeat_hours = '{}-{}'",
            start.local("%R"),
            end.local("%R")
        );
        let mut story = Story::with_policy(&hours);
        beat(&mut story, &[0, 20, 40]);
        story.raises(start - HOUR, &[]);
        story.raises(start + 45 * MINUTE, &[]);
        story.raises(start + 46 * MINUTE, &["heartbeat warning"]);
        story.raises(end + HOUR, &[]);
    }
}
