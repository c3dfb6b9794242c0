//! What some calls of a model have used and cost.

use std::cmp::Reverse;

use oc::wire::{Money, Usage};
use serde::Serialize;

/// Costs are ranked in billionths of a dollar, so that rounding in a sum does not decide a tie.
const RANK_STEPS_PER_DOLLAR: f64 = 1e9;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Sum {
    pub turns: u64,
    pub calls: u64,
    pub tokens: u64,
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    #[serde(flatten)]
    pub money: Money,
    /// The calls that have neither a cost nor an estimate.
    pub unpriced_calls: u64,
    pub unpriced_tokens: u64,
}

impl Sum {
    /// One call, which counts for no turn.
    pub fn of_call(usage: Usage) -> Sum {
        let mut sum = Sum {
            calls: 1,
            tokens: usage.total(),
            input: usage.input,
            output: usage.output,
            cache_read: usage.cache_read,
            cache_write: usage.cache_write,
            money: usage.money(),
            ..Sum::default()
        };
        if sum.money.dollars().is_none() {
            sum.unpriced_calls = 1;
            sum.unpriced_tokens = sum.tokens;
        }
        sum
    }

    /// The counts come from transcripts and may be absurd, so they saturate.
    pub fn add(&mut self, other: Sum) {
        self.turns = self.turns.saturating_add(other.turns);
        self.calls = self.calls.saturating_add(other.calls);
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.unpriced_calls = self.unpriced_calls.saturating_add(other.unpriced_calls);
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(other.unpriced_tokens);
        self.money += other.money;
    }

    /// A key that sorts the costliest first, and then those with the most tokens.
    pub fn rank(&self) -> impl Ord + use<> {
        let cost = (self.money.dollars().unwrap_or(0.0) * RANK_STEPS_PER_DOLLAR) as i64;
        Reverse((cost, self.tokens))
    }
}

impl std::iter::Sum for Sum {
    fn sum<I: Iterator<Item = Sum>>(parts: I) -> Sum {
        let mut total = Sum::default();
        for part in parts {
            total.add(part);
        }
        total
    }
}
