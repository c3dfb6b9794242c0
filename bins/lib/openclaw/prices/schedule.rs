//! One model's prices, which may depend on the date, the time of day and the size of the prompt.

use serde::Deserialize;

use crate::config::policy::Price;
use crate::sys::time::Time;
use crate::wire::Usage;

const TOKENS_PER_PRICE: f64 = 1e6;
const MILLIS_PER_MINUTE: i64 = 60_000;
const MINUTES_PER_DAY: i64 = 24 * 60;

/// The last rate that applies counts, for all the tokens of the call. If none does, the first counts.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub(super) struct Schedule(pub Vec<Rate>);

/// In dollars for a million tokens.
#[derive(Debug, Default, Deserialize)]
pub(super) struct Rate {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub since: Option<Time>,
    pub hours: Option<DailySpan>,
    /// It is for prompts of more tokens than this.
    pub above: Option<u64>,
}

/// In minutes of the UTC day. It may span midnight. The table has it as a pair.
#[derive(Debug, Deserialize)]
pub(super) struct DailySpan {
    start: i64,
    end: i64,
}

impl DailySpan {
    fn contains(&self, at: Time) -> bool {
        let since_start = |minute: i64| (minute - self.start).rem_euclid(MINUTES_PER_DAY);
        since_start(at.0.div_euclid(MILLIS_PER_MINUTE)) < since_start(self.end)
    }
}

impl Rate {
    fn applies(&self, prompt: u64, at: Time) -> bool {
        self.since.is_none_or(|since| at >= since)
            && self.hours.as_ref().is_none_or(|hours| hours.contains(at))
            && self.above.is_none_or(|above| prompt > above)
    }
}

impl From<Price> for Rate {
    fn from(price: Price) -> Rate {
        Rate {
            input: price.input,
            output: price.output,
            cache_read: price.cache_read.unwrap_or(price.input),
            cache_write: price.cache_write.unwrap_or(price.input),
            ..Rate::default()
        }
    }
}

impl Schedule {
    pub fn flat(price: Price) -> Schedule {
        Schedule(vec![price.into()])
    }

    /// `prompt` is the size that chooses the rate.
    pub fn cost_of(&self, usage: &Usage, prompt: u64, at: Time) -> Option<f64> {
        let applying = self.0.iter().rfind(|rate| rate.applies(prompt, at));
        let rate = applying.or(self.0.first())?;
        let cost = usage.input as f64 * rate.input
            + usage.output as f64 * rate.output
            + usage.cache_read as f64 * rate.cache_read
            + usage.cache_write as f64 * rate.cache_write;
        cost.is_finite().then_some(cost / TOKENS_PER_PRICE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_rate_that_applies_prices_the_whole_call() {
        let rate = |input: u32, condition: &str| {
            format!(r#"{{"input":{input},"output":0,"cache_read":0,"cache_write":0{condition}}}"#)
        };
        let rates = [
            rate(1, ""),
            rate(2, r#","since":"2026-07-01T00:00:00Z""#),
            rate(3, r#","above":200"#),
            rate(4, r#","hours":[1380,60]"#),
        ];
        let schedule: Schedule = serde_json::from_str(&format!("[{}]", rates.join(","))).unwrap();
        let usage = Usage {
            input: 1_000_000,
            ..Usage::default()
        };
        for (prompt, at, cost) in [
            (200, "2026-06-30T12:00:00Z", 1.0),
            (200, "2026-07-01T01:00:00Z", 2.0),
            (201, "2026-07-01T22:59:00Z", 3.0),
            (200, "2026-07-01T23:00:00Z", 4.0),
            (200, "2026-07-02T00:59:00Z", 4.0),
        ] {
            let at = Time::parse(at).unwrap();
            assert_eq!(schedule.cost_of(&usage, prompt, at), Some(cost), "{at}");
        }
    }
}
