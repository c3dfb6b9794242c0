//! The spend rule: tokens or cost in the last hour or day have passed a budget.
//!
//! A [`Budget`] comes from a `[[health]]` table of the policy, and covers the sessions that the table
//! matches. The table's patterns are its *scope*. Each scope has one [`Spend`], which its budgets share.

use std::collections::{BTreeMap, BTreeSet};

use oc::config::policy::{Health, Policy};
use oc::sys::time::{DAY, HOUR, Time};
use oc::text;
use oc::wire::verdict::Verdict;
use oc::wire::{Level, SessionRef, Usage};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

/// The share of a budget from which an alert is critical.
const CRITICAL_SHARE: f64 = 2.0;
/// An alert clears under this share of its budget, so spend that hovers there alerts once.
const CLEARING_SHARE: f64 = 0.8;
/// What is more than an hour old is summed in steps of this many minutes.
const COARSE_STEP: i64 = 15;
/// A day takes 60 sums for its last hour and 93 for the rest.
const SUMS_KEPT: usize = 160;
const MILLIS_PER_MINUTE: i64 = 60_000;

/// What a budget limits. Its name is that of its setting, and is stored in the ledger.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
enum Measure {
    CostPerDay,
    CostPerHour,
    TokensPerDay,
    TokensPerHour,
}

impl Measure {
    fn limit_in(self, table: &Health) -> Option<f64> {
        match self {
            Measure::CostPerDay => table.cost_per_day,
            Measure::CostPerHour => table.cost_per_hour,
            Measure::TokensPerDay => table.tokens_per_day,
            Measure::TokensPerHour => table.tokens_per_hour,
        }
    }

    fn is_money(self) -> bool {
        matches!(self, Measure::CostPerDay | Measure::CostPerHour)
    }

    fn is_hourly(self) -> bool {
        matches!(self, Measure::CostPerHour | Measure::TokensPerHour)
    }

    fn show(self, amount: f64) -> String {
        if !self.is_money() {
            return format!("{} tokens", text::count(amount as u64));
        }
        // An empty sum is -0.0, which would be shown with its sign.
        text::dollars(if amount > 0.0 { amount } else { 0.0 })
    }
}

pub struct Budget {
    /// Empty for a budget that covers every session.
    pub scope: String,
    measure: Measure,
    limit: f64,
}

/// The policy's budgets. Where two tables set the same one, the later counts.
pub fn budgets(policy: &Policy) -> Vec<Budget> {
    let mut limits = BTreeMap::new();
    for table in &policy.health {
        for &measure in Measure::VARIANTS {
            if let Some(limit) = measure.limit_in(table) {
                limits.insert((table.scope(), measure), limit);
            }
        }
    }
    limits
        .into_iter()
        .map(|((scope, measure), limit)| Budget {
            scope,
            measure,
            limit,
        })
        .collect()
}

/// The scopes whose budgets a session's spend counts against.
pub fn scopes_covering(policy: &Policy, session: &SessionRef) -> BTreeSet<String> {
    let has_budget = |table: &Health| {
        Measure::VARIANTS
            .iter()
            .any(|measure| measure.limit_in(table).is_some())
    };
    policy
        .health
        .iter()
        .filter(|table| has_budget(table) && table.covers(session))
        .map(Health::scope)
        .collect()
}

impl Budget {
    /// What an alert about this budget is filed under.
    pub fn subject(&self) -> String {
        format!("{} {}", self.measure, self.scope)
    }

    fn describe(&self, spent: f64) -> String {
        let whose = match self.scope.as_str() {
            "" => String::new(),
            scope => format!(" by {scope}"),
        };
        let period = if self.measure.is_hourly() {
            "hour"
        } else {
            "24 hours"
        };
        let spent = self.measure.show(spent);
        let limit = self.measure.show(self.limit);
        format!("{spent} spent{whose} in the last {period}; the budget is {limit}.")
    }
}

/// It is stored as a pair.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(from = "(f64, f64)", into = "(f64, f64)")]
struct Amount {
    tokens: f64,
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

/// What one scope has spent in the last day. It is stored in the ledger.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    /// By minute since 1970: each minute for the last hour, and in coarse steps before that.
    minutes: BTreeMap<i64, Amount>,
}

fn minute_of(time: Time) -> i64 {
    time.0.div_euclid(MILLIS_PER_MINUTE)
}

impl Spend {
    pub fn note(&mut self, usage: &Usage, at: Time, now: Time) {
        // Adding the sums anew merges those that have become more than an hour old.
        for (minute, amount) in std::mem::take(&mut self.minutes) {
            self.add(minute, amount, now);
        }
        let amount = Amount {
            tokens: usage.total() as f64,
            cost: usage.cost.unwrap_or(0.0),
        };
        self.add(minute_of(at.min(now)), amount, now);
        // Old sums go by their number and not their age, since the clock may be ahead.
        while self.minutes.len() > SUMS_KEPT {
            self.minutes.pop_first();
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
        !ahead.is_empty()
    }

    fn spent(&self, measure: Measure, now: Time) -> f64 {
        let period = if measure.is_hourly() { HOUR } else { DAY };
        let first_minute = minute_of(now - period) + 1;
        let amounts = self.minutes.range(first_minute..).map(|(_, amount)| amount);
        if measure.is_money() {
            amounts.map(|amount| amount.cost).sum()
        } else {
            amounts.map(|amount| amount.tokens).sum()
        }
    }

    /// `raised` is the level that was last said of this budget.
    pub fn verdict(&self, budget: &Budget, raised: Level, now: Time) -> Verdict {
        let spent = self.spent(budget.measure, now);
        let share = spent / budget.limit;
        if share >= CRITICAL_SHARE {
            Verdict::Trouble(Level::Critical, budget.describe(spent))
        } else if share > 1.0 {
            // A critical alert stays so until it clears.
            Verdict::Trouble(raised.max(Level::Warning), budget.describe(spent))
        } else if share >= CLEARING_SHARE || raised == Level::Resolved {
            Verdict::Unchanged
        } else {
            Verdict::Fine(budget.describe(spent))
        }
    }
}

#[cfg(test)]
mod tests {
    use oc::sys::time::MINUTE;
    use serde_json::json;

    use super::*;
    use crate::story::{NOON, Story};

    fn spend(story: &mut Story, at: Time, tokens: u64) {
        let usage = json!({ "input": tokens, "cost": 1.0 });
        story.event_with(at, json!({ "kind": "usage", "usage": usage }));
    }

    #[test]
    fn passing_a_budget_is_a_warning_and_twice_the_budget_is_critical() {
        let mut story = Story::with_policy("tokens_per_hour = 1000");
        spend(&mut story, NOON, 1000);
        story.raises(NOON, &[]);
        spend(&mut story, NOON, 1);
        story.raises(NOON, &["spend warning"]);
        spend(&mut story, NOON, 999);
        story.raises(NOON, &["spend critical"]);
    }

    #[test]
    fn an_alert_clears_under_four_fifths_of_the_budget() {
        let mut story = Story::with_policy("tokens_per_hour = 1000");
        spend(&mut story, NOON, 300);
        spend(&mut story, NOON + 10 * MINUTE, 800);
        story.raises(NOON + 10 * MINUTE, &["spend warning"]);
        story.raises(NOON + 69 * MINUTE, &[]);
        story.raises(NOON + 70 * MINUTE, &["spend resolved"]);
    }

    #[test]
    fn a_budget_counts_only_its_scope() {
        let mut story = Story::with_policy("match = '*:cron:*'\ncost_per_day = 0.75");
        spend(&mut story, NOON, 1);
        story.raises(NOON, &[]);
        story.session = json!({ "id": "j", "key": "agent:main:cron:1" });
        spend(&mut story, NOON, 1);
        let text = story.raises(NOON, &["spend warning"]);
        assert!(
            text.starts_with("$1.00 spent by *:cron:* in the last 24 hours"),
            "{text}"
        );
    }

    #[test]
    fn spend_is_whole_after_the_clock_was_ahead_and_then_ages_as_usual() {
        let mut story = Story::with_policy("tokens_per_day = 1000");
        spend(&mut story, NOON, 600);
        spend(&mut story, NOON + 30 * DAY, 600);
        story.raises(NOON + HOUR, &["spend warning"]);
        story.raises(NOON + 2 * DAY, &["spend resolved"]);
    }

    #[test]
    fn stored_spend_keeps_its_shape() {
        let stored = r#"{"minutes":{"29715120":[600.0,0.5]}}"#;
        let spend: Spend = serde_json::from_str(stored).unwrap();
        assert_eq!(spend.spent(Measure::CostPerHour, NOON), 0.5);
        assert_eq!(serde_json::to_string(&spend).unwrap(), stored);
    }
}
