//! The spend rule: tokens or cost in the last hour or day have passed a budget.
//!
//! A [`Budget`] comes from a `[[health]]` table of the policy, and covers the sessions that the table
//! matches. The table's patterns are its *scope*. Each scope has one [`Spend`], which its budgets share.
//! Each [`Spender`] has one too, so that an alert can say where the money went.

mod sums;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use oc::config::policy::{Health, Policy};
use oc::sys::time::{DAY, HOUR, Time};
use oc::text;
use oc::wire::verdict::Verdict;
use oc::wire::{Level, Money, Owner, SessionRef};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::facts::Turn;
pub use sums::Spend;
use sums::Total;

/// The rate of spending is that of this long.
pub const RECENT: Duration = Duration::from_mins(15);
/// The share of a budget from which an alert is critical.
const CRITICAL_SHARE: f64 = 2.0;
/// An alert clears under this share of its budget, so spend that hovers there alerts once.
const CLEARING_SHARE: f64 = 0.8;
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

    fn period(self) -> Duration {
        match self {
            Measure::CostPerHour | Measure::TokensPerHour => HOUR,
            Measure::CostPerDay | Measure::TokensPerDay => DAY,
        }
    }

    fn amount_in(self, total: Total) -> f64 {
        if self.is_money() {
            total.money.dollars().unwrap_or(0.0)
        } else {
            total.tokens
        }
    }

    fn show(self, total: Total) -> String {
        if self.is_money() {
            total.money.text().unwrap_or_else(|| text::dollars(0.0))
        } else {
            format!("{} tokens", text::count(total.tokens as u64))
        }
    }
}

/// A session that is under some budget. It is stored in the ledger.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spender {
    pub owner: Owner,
    pub spend: Spend,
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
    policy
        .health
        .iter()
        .filter(|table| table.has_budget() && table.covers(session))
        .map(Health::scope)
        .collect()
}

impl Budget {
    /// What an alert about this budget is filed under.
    pub fn subject(&self) -> String {
        format!("{} {}", self.measure, self.scope)
    }

    /// What counts against the budget now, in its own unit.
    pub fn spent(&self, spend: &Spend, now: Time) -> f64 {
        self.measure
            .amount_in(spend.total(self.measure.period(), now))
    }

    /// The same, for a person.
    pub fn show_spent(&self, spend: &Spend, now: Time) -> String {
        self.measure.show(spend.total(self.measure.period(), now))
    }

    pub fn is_exceeded(&self, spend: &Spend, now: Time) -> bool {
        self.spent(spend, now) > self.limit
    }

    /// Whether the budget would be exceeded even if this turn had not happened.
    pub fn is_exceeded_without(&self, turn: &Turn, spend: &Spend, now: Time) -> bool {
        let of_turn = self.measure.amount_in(Total {
            tokens: turn.tokens as f64,
            money: turn.money,
        });
        self.spent(spend, now) - of_turn > self.limit
    }

    /// `raised` is the level that was last said of this budget.
    pub fn verdict(&self, spend: &Spend, raised: Level, now: Time) -> Verdict {
        let share = self.spent(spend, now) / self.limit;
        if share >= CRITICAL_SHARE {
            Verdict::Trouble(Level::Critical, self.describe(spend, now))
        } else if share > 1.0 {
            // A critical alert stays so until it clears.
            Verdict::Trouble(raised.max(Level::Warning), self.describe(spend, now))
        } else if share >= CLEARING_SHARE || raised == Level::Resolved {
            Verdict::Unchanged
        } else {
            Verdict::Fine(self.describe(spend, now))
        }
    }

    fn describe(&self, spend: &Spend, now: Time) -> String {
        let whose = match self.scope.as_str() {
            "" => String::new(),
            scope => format!(" by {scope}"),
        };
        let period = match self.measure.period() {
            HOUR => "hour",
            _ => "24 hours",
        };
        let spent = self.show_spent(spend, now);
        let limit = self.measure.show(Total {
            tokens: self.limit,
            money: Money::recorded(self.limit),
        });
        format!("{spent} spent{whose} in the last {period}; the budget is {limit}.")
    }

    /// A sentence that gives the rate, unless nothing has been spent of late.
    pub fn describe_rate(&self, spend: &Spend, now: Time) -> Option<String> {
        let recent = spend.total(RECENT, now);
        if self.measure.amount_in(recent) <= 0.0 {
            return None;
        }
        let hourly = self
            .measure
            .show(recent.times(HOUR.div_duration_f64(RECENT)));
        let minutes = RECENT.as_secs() / 60;
        Some(format!(
            "The rate of the last {minutes} minutes is {hourly} an hour."
        ))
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
}
