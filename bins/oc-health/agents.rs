//! The rules about more than one session: an agent's heartbeats, and spend against a budget.

use std::collections::BTreeMap;
use std::time::Duration;

use oc::config::policy::{Health, Policy, Rule};
use oc::sys::time::{self, DAY, HOUR, Time};
use oc::text;
use oc::wire::{Level, Owner, Usage};
use serde::{Deserialize, Serialize};

use crate::rules::Verdict;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Beats {
    pub owner: Owner,
    /// The last few, in order.
    pub times: Vec<Time>,
}

impl Beats {
    pub fn note(&mut self, owner: Owner, at: Time) {
        if let Err(place) = self.times.binary_search(&at) {
            self.times.insert(place, at);
            self.times.drain(..self.times.len().saturating_sub(9));
        }
        self.owner = owner;
    }

    /// Forgets the beats that are dated in the future. Returns whether there was one.
    pub fn rewind(&mut self, now: Time) -> bool {
        let count = self.times.len();
        self.times.retain(|time| !time.is_ahead_of(now));
        self.times.len() < count
    }

    /// The usual gap, if most gaps are close to it. Events wake an agent between beats.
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
            .filter(|gap| gap.abs_diff(median) <= median / 5)
            .count();
        (regular >= 2 && 2 * regular >= gaps.len()).then_some(median)
    }

    pub fn verdict(&self, policy: &Policy, now: Time) -> Verdict {
        let session = self.owner.session.clone().unwrap_or_default();
        let (Some(interval), Some(&last)) = (
            self.interval()
                .filter(|_| policy.is_on(Rule::Heartbeat, &session)),
            self.times.last(),
        ) else {
            return Verdict::Fine("Heartbeats are back.".into());
        };
        let allowed = interval.mul_f64(
            f64::from(
                policy
                    .tuning(&session, |rule| rule.heartbeat_missed)
                    .map_or(2, |missed| missed.get()),
            ) + 0.25,
        );
        let awake = match policy.tuning(&session, |rule| rule.heartbeat_hours) {
            Some([from, to]) if from != to => {
                let since_start = |time: jiff::civil::Time| {
                    from.duration_until(time)
                        .as_secs()
                        .rem_euclid(86_400)
                        .unsigned_abs()
                };
                let passed = since_start(now.zoned().time());
                Duration::from_secs(if passed < since_start(to) { passed } else { 0 })
            }
            _ => Duration::MAX,
        };
        match now - last {
            gap if gap <= allowed => Verdict::Fine("Heartbeats are back.".into()),
            _ if awake <= allowed => Verdict::Unchanged,
            gap => Verdict::Trouble(
                Level::Warning,
                format!(
                    "No heartbeat for {}; there was one every {}. Try `openclaw gateway status`.",
                    time::brief(gap),
                    time::brief(interval)
                ),
            ),
        }
    }
}

/// Tokens and cost in the last day: by the minute for an hour, and more coarsely before that.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    minutes: BTreeMap<i64, (f64, f64)>,
}

/// A day takes 60 sums for its last hour and 93 for the rest.
const SUMS_KEPT: usize = 160;

/// A budget's name, its period, whether it is in money, and its amount.
pub type Budget = (&'static str, Duration, bool, f64);

pub fn budgets(rule: &Health) -> impl Iterator<Item = Budget> {
    let all = [
        ("tokens_per_hour", HOUR, false, rule.tokens_per_hour),
        ("tokens_per_day", DAY, false, rule.tokens_per_day),
        ("cost_per_hour", HOUR, true, rule.cost_per_hour),
        ("cost_per_day", DAY, true, rule.cost_per_day),
    ];
    all.into_iter()
        .filter_map(|(name, period, money, amount)| Some((name, period, money, amount?)))
}

fn minute(time: Time) -> i64 {
    time.0.div_euclid(60_000)
}

impl Spend {
    pub fn note(&mut self, usage: &Usage, at: Time, now: Time) {
        let mut entries = std::mem::take(&mut self.minutes)
            .into_iter()
            .collect::<Vec<_>>();
        entries.push((
            minute(at.min(now)),
            (usage.total() as f64, usage.cost.unwrap_or(0.0)),
        ));
        for (when, (tokens, cost)) in entries {
            let sum = self
                .minutes
                .entry(if when > minute(now - HOUR) {
                    when
                } else {
                    when - when % 15
                })
                .or_default();
            *sum = (sum.0 + tokens, sum.1 + cost);
        }
        // Old sums go by their number and not their age, since the clock may be ahead.
        while self.minutes.len() > SUMS_KEPT {
            self.minutes.pop_first();
        }
    }

    /// Takes what was spent while the clock was ahead for spent now. Returns whether there was any.
    pub fn rewind(&mut self, now: Time) -> bool {
        let ahead = self.minutes.split_off(&(minute(now) + 1));
        for (tokens, cost) in ahead.values() {
            let sum = self.minutes.entry(minute(now)).or_default();
            *sum = (sum.0 + tokens, sum.1 + cost);
        }
        !ahead.is_empty()
    }

    pub fn verdict(
        &self,
        (_, period, money, budget): Budget,
        scope: &str,
        raised: Level,
        now: Time,
    ) -> Verdict {
        let spent: f64 = self
            .minutes
            .range(minute(now - period) + 1..)
            .map(|(_, (tokens, cost))| if money { cost } else { tokens })
            .sum();
        let show = |amount: f64| {
            if money {
                text::dollars(amount.max(0.0) + 0.0)
            } else {
                format!("{} tokens", text::count(amount as u64))
            }
        };
        let said = || {
            let whose = if scope.is_empty() {
                String::new()
            } else {
                format!(" by {scope}")
            };
            format!(
                "{} spent{whose} in the last {}; the budget is {}.",
                show(spent),
                if period == HOUR { "hour" } else { "24 hours" },
                show(budget)
            )
        };
        match spent / budget {
            2.0.. => Verdict::Trouble(Level::Critical, said()),
            share if share > 1.0 => Verdict::Trouble(raised.max(Level::Warning), said()),
            0.8.. => Verdict::Unchanged,
            _ if raised == Level::Resolved => Verdict::Unchanged,
            _ => Verdict::Fine(said()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spend_is_whole_after_the_clock_was_ahead_and_then_ages_as_usual() {
        let noon = Time(1_782_907_200_000);
        let usage: Usage = serde_json::from_str(r#"{ "input": 600 }"#).unwrap();
        let mut spend = Spend::default();
        for now in [noon, noon + 30 * DAY] {
            spend.note(&usage, now, now);
        }
        assert!(spend.rewind(noon));
        let verdict = |now| {
            spend.verdict(
                ("tokens_per_day", DAY, false, 1000.0),
                "",
                Level::Warning,
                now,
            )
        };
        assert!(matches!(verdict(noon + HOUR), Verdict::Trouble(..)));
        assert!(matches!(verdict(noon + 2 * DAY), Verdict::Fine(_)));
    }
}
