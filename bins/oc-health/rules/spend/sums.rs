//! What has been spent in the last day, by the minute.

use std::collections::BTreeMap;
use std::time::Duration;

use oc::sys::time::{HOUR, Time};
use oc::wire::{Money, Usage};
use serde::{Deserialize, Serialize};

/// What is more than an hour old is summed in steps of this many minutes.
const COARSE_STEP: i64 = 15;
/// A day takes 60 sums for its last hour and 93 for the rest.
const SUMS_KEPT: usize = 160;
const MILLIS_PER_MINUTE: i64 = 60_000;

/// What some period adds up to. If any of its cost is estimated, all of it is given as an estimate.
#[derive(Clone, Copy)]
pub struct Total {
    pub tokens: f64,
    pub money: Money,
}

impl Total {
    pub fn times(self, factor: f64) -> Total {
        let money = Money {
            cost: self.money.cost.map(|cost| cost * factor),
            estimate: self.money.estimate.map(|estimate| estimate * factor),
        };
        Total {
            tokens: self.tokens * factor,
            money,
        }
    }
}

/// It is stored as a pair.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(from = "(f64, f64)", into = "(f64, f64)")]
struct Amount {
    tokens: f64,
    /// Recorded or estimated.
    cost: f64,
}

impl From<(f64, f64)> for Amount {
    fn from((tokens, cost): (f64, f64)) -> Amount {
        Amount { tokens, cost }
    }
}

impl From<Amount> for (f64, f64) {
    fn from(amount: Amount) -> (f64, f64) {
        (amount.tokens, amount.cost)
    }
}

/// It is stored in the ledger.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    /// By minute since 1970: each minute for the last hour, and in coarse steps before that.
    minutes: BTreeMap<i64, Amount>,
    /// When the last call was whose cost is an estimate.
    #[serde(skip_serializing_if = "Option::is_none")]
    estimated_at: Option<Time>,
}

fn minute_of(time: Time) -> i64 {
    time.0.div_euclid(MILLIS_PER_MINUTE)
}

impl Spend {
    pub fn note(&mut self, usage: &Usage, at: Time, now: Time) {
        self.coarsen(now);
        let amount = Amount {
            tokens: usage.total() as f64,
            cost: usage.money().dollars().unwrap_or(0.0).max(0.0),
        };
        if usage.money().estimate.is_some() {
            self.estimated_at = self.estimated_at.max(Some(at.min(now)));
        }
        self.add(minute_of(at.min(now)), amount, now);
        // Old sums go by their number and not their age, since the clock may be ahead.
        while self.minutes.len() > SUMS_KEPT {
            self.minutes.pop_first();
        }
    }

    /// Takes in another count of the same calls, either of which may lack some.
    pub fn merge(&mut self, mut other: Spend, now: Time) {
        self.coarsen(now);
        other.coarsen(now);
        for (minute, amount) in other.minutes {
            let sum = self.minutes.entry(minute).or_default();
            sum.tokens = sum.tokens.max(amount.tokens);
            sum.cost = sum.cost.max(amount.cost);
        }
        self.estimated_at = self.estimated_at.max(other.estimated_at);
    }

    /// Merges the sums that have become more than an hour old.
    fn coarsen(&mut self, now: Time) {
        for (minute, amount) in std::mem::take(&mut self.minutes) {
            self.add(minute, amount, now);
        }
    }

    fn add(&mut self, minute: i64, amount: Amount, now: Time) {
        let step_start = if minute > minute_of(now - HOUR) {
            minute
        } else {
            minute - minute % COARSE_STEP
        };
        let sum = self.minutes.entry(step_start).or_default();
        sum.tokens += amount.tokens;
        sum.cost += amount.cost;
    }

    /// Counts what was spent while the clock was ahead as spent now. Returns whether there was any.
    pub fn rewind(&mut self, now: Time) -> bool {
        let ahead = self.minutes.split_off(&(minute_of(now) + 1));
        for amount in ahead.values() {
            self.add(minute_of(now), *amount, now);
        }
        self.estimated_at = self.estimated_at.map(|at| at.min(now));
        !ahead.is_empty()
    }

    /// Whether anything was spent from `time` on.
    pub fn has_any_since(&self, time: Time) -> bool {
        self.minutes.range(minute_of(time)..).next().is_some()
    }

    pub fn total(&self, period: Duration, now: Time) -> Total {
        let first_minute = minute_of(now - period) + 1;
        let mut sum = Amount::default();
        for (_, amount) in self.minutes.range(first_minute..) {
            sum.tokens += amount.tokens;
            sum.cost += amount.cost;
        }
        let money = match self.estimated_at {
            Some(at) if minute_of(at) >= first_minute => Money::estimated(sum.cost),
            _ => Money::recorded(sum.cost),
        };
        Total {
            tokens: sum.tokens,
            money,
        }
    }
}

#[cfg(test)]
mod tests {
    use oc::sys::time::{DAY, MINUTE};

    use super::*;
    use crate::story::NOON;

    #[test]
    fn stored_spend_keeps_its_shape() {
        let stored = r#"{"minutes":{"29715120":[600.0,0.5]}}"#;
        let spend: Spend = serde_json::from_str(stored).unwrap();
        assert_eq!(spend.total(HOUR, NOON).money, Money::recorded(0.5));
        assert_eq!(serde_json::to_string(&spend).unwrap(), stored);
    }

    #[test]
    fn two_counts_of_the_same_calls_are_not_added_up() {
        let count = |minutes_ago: &[u32]| {
            let call = Usage {
                cost: Some(1.0),
                ..Usage::default()
            };
            let mut spend = Spend::default();
            for &minutes in minutes_ago {
                let at = NOON - minutes * MINUTE;
                spend.note(&call, at, at);
            }
            spend
        };
        let mut from_the_input = count(&[500, 200, 199]);
        from_the_input.merge(count(&[200, 199, 198, 5]), NOON);
        assert_eq!(from_the_input.total(DAY, NOON).money, Money::recorded(5.0));
    }
}
