//! When a session's context will be full.
//!
//! [`Growth`] is told of each turn and each size, in order, and gives a [`Forecast`]. The context
//! rule feeds it events as they come, and a store feeds it the end of a transcript.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Context, Forecast};
use crate::sys::time::{self, DAY, HOUR, MINUTE, Time};
use crate::text;

/// The pace is the mean of this many turns at most.
pub const TURNS_KEPT: usize = 5;
/// A date that is further off than this says nothing.
const HORIZON: Duration = DAY.saturating_mul(365);

/// The ledger stores this, so its stored names never change.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Growth {
    /// The context's size before each of the last turns, rising.
    #[serde(rename = "sizes")]
    before_turns: Vec<u64>,
    /// When it reached each of those sizes, if that is known.
    #[serde(rename = "sizes_at", skip_serializing_if = "Vec::is_empty")]
    reached_at: Vec<Option<Time>>,
    #[serde(rename = "size")]
    latest: Option<u64>,
    #[serde(rename = "size_at", skip_serializing_if = "Option::is_none")]
    latest_at: Option<Time>,
}

impl Growth {
    /// Notes the size of the context, as at a call of the model.
    pub fn note_size(&mut self, size: u64, at: Option<Time>) {
        if self.latest != Some(size) {
            self.latest = Some(size);
            self.latest_at = at;
        }
    }

    /// Notes that a turn begins.
    pub fn note_turn(&mut self) {
        let Some(size) = self.latest else {
            return;
        };
        if self.before_turns.last() == Some(&size) {
            return;
        }
        // A larger size is from before the context was cut, and says nothing of the pace since.
        self.before_turns.retain(|earlier| *earlier < size);
        self.reached_at.resize(self.before_turns.len(), None);
        self.before_turns.push(size);
        self.reached_at.push(self.latest_at);
        let excess = self.before_turns.len().saturating_sub(TURNS_KEPT);
        self.before_turns.drain(..excess);
        self.reached_at.drain(..excess);
    }

    /// What will happen if the context goes on growing as it has. `None` if it has not grown.
    pub fn forecast(&self, context: Context, now: Time) -> Option<Forecast> {
        let used = context.used?;
        let room = context.limit?.saturating_sub(used);
        let grown = used.checked_sub(*self.before_turns.first()?)?;
        let earlier_sizes = self.before_turns.iter().filter(|size| **size < used);
        let turns = earlier_sizes.count() as u32;
        let tokens_per_turn = grown.checked_div(turns.into())?;
        let turns_left = room.checked_div(tokens_per_turn)?;
        Some(Forecast {
            turns_left,
            tokens_per_turn,
            full_at: self.time_after(turns_left, turns, used, now),
        })
    }

    /// When `turns_left` more turns will have been taken, given the `turns` that led to `used`.
    fn time_after(&self, turns_left: u64, turns: u32, used: u64, now: Time) -> Option<Time> {
        let first_at = self.reached_at.first().copied().flatten()?;
        // A `session` record brings a new size just before the event that dates it.
        let is_dated = self.latest == Some(used);
        let last_at = if is_dated { self.latest_at? } else { now };
        let while_active = (last_at.min(now) - first_at) / turns;
        // The next turn cannot come before now, so a session that has gone quiet fills more slowly.
        let with_pause = (now - first_at) / (turns + 1);
        let between_turns = while_active.max(with_pause);
        let wait = between_turns.checked_mul(turns_left.try_into().ok()?)?;
        (wait <= HORIZON).then(|| now + wait)
    }
}

impl Forecast {
    /// `3 turns`.
    pub fn turns(&self) -> String {
        text::plural(self.turns_left, "turn")
    }

    /// `2h`, to the nearest unit. `None` if the time is unknown or is under a minute away.
    pub fn wait(&self, now: Time) -> Option<String> {
        let wait = self.full_at? - now;
        let unit = [DAY, HOUR, MINUTE].into_iter().find(|&unit| wait >= unit)?;
        let units = wait.div_duration_f64(unit).round() as u32;
        Some(time::brief(unit.saturating_mul(units)))
    }

    /// `about 3 turns left at this pace, full in about 2h`.
    pub fn describe(&self, now: Time) -> String {
        let turns = format!("about {} left at this pace", self.turns());
        match self.wait(now) {
            Some(wait) => format!("{turns}, full in about {wait}"),
            None => turns,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::time::HOUR;

    const START: Time = Time(1_800_000_000_000);

    /// One turn an hour, which leaves each of these sizes.
    fn after_turns(sizes: &[u64]) -> Growth {
        let mut growth = Growth::default();
        for (hours, &size) in (0..).zip(sizes) {
            growth.note_turn();
            growth.note_size(size, Some(START + hours * HOUR));
        }
        growth
    }

    fn of_hundred(used: u64) -> Context {
        Context {
            used: Some(used),
            limit: Some(100),
        }
    }

    #[test]
    fn the_pace_is_that_of_the_last_five_turns() {
        let now = START + 6 * HOUR;
        let forecast = after_turns(&[1, 40, 44, 48, 52, 56, 60]).forecast(of_hundred(60), now);
        let expected = Forecast {
            turns_left: 10,
            tokens_per_turn: 4,
            full_at: Some(now + 10 * HOUR),
        };
        assert_eq!(forecast, Some(expected));
    }

    #[test]
    fn a_pause_puts_off_the_time_and_leaves_the_turns() {
        let now = START + 30 * HOUR;
        let forecast = after_turns(&[50, 60, 70]).forecast(of_hundred(70), now);
        assert_eq!(forecast.unwrap().turns_left, 3);
        assert_eq!(forecast.unwrap().full_at, Some(now + 30 * HOUR));
    }

    #[test]
    fn a_context_that_has_not_grown_has_no_forecast() {
        for sizes in [&[70][..], &[70, 70], &[90, 80, 70]] {
            assert_eq!(after_turns(sizes).forecast(of_hundred(70), START), None);
        }
    }

    #[test]
    fn sizes_that_were_stored_without_times_give_the_turns_alone() {
        let mut growth: Growth = serde_json::from_str(r#"{"sizes":[40,50],"size":60}"#).unwrap();
        growth.note_turn();
        growth.note_size(70, Some(START));
        let forecast = growth.forecast(of_hundred(70), START).unwrap();
        assert_eq!(forecast.describe(START), "about 3 turns left at this pace");
    }
}
