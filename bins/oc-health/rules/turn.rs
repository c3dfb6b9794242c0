//! The spend rule for one session: a single turn has made too many calls, or has cost too much.
//!
//! This catches a runaway that never repeats itself. The default limits only ever warn.

use std::time::Duration;

use oc::text;
use oc::wire::Level;
use oc::wire::verdict::Verdict;

use super::Case;

const DEFAULT_CALLS: f64 = 250.0;
const DEFAULT_COST: f64 = 20.0;
/// The share of a limit from which an alert is critical.
const CRITICAL_SHARE: f64 = 2.0;
/// A turn that passes its limit with its very last call is reported for this long.
const NEWS_FOR: Duration = Duration::from_mins(2);

/// One of the two things that are limited.
struct Measure {
    used: f64,
    used_by_last_call: f64,
    /// What the policy says.
    set_limit: Option<f64>,
    default_limit: f64,
    show: fn(f64) -> String,
}

impl Measure {
    fn limit(&self) -> f64 {
        self.set_limit.unwrap_or(self.default_limit)
    }

    fn level(&self) -> Level {
        match self.set_limit {
            Some(limit) if self.used >= CRITICAL_SHARE * limit => Level::Critical,
            _ => Level::Warning,
        }
    }
}

/// The measure that is furthest over its limit, if any is. A limit of the policy's comes before a default.
fn excess(case: &Case) -> Option<Measure> {
    let turn = &case.facts.turn;
    let calls = Measure {
        used: turn.calls as f64,
        used_by_last_call: 1.0,
        set_limit: case.setting(|table| table.calls_per_turn),
        default_limit: DEFAULT_CALLS,
        show: |calls| text::plural(calls as u64, "call"),
    };
    let cost = Measure {
        used: turn.money.dollars().unwrap_or(0.0),
        used_by_last_call: turn.last_call_cost,
        set_limit: case.setting(|table| table.cost_per_turn),
        default_limit: DEFAULT_COST,
        show: text::dollars,
    };
    [calls, cost]
        .into_iter()
        .filter(|measure| measure.used > measure.limit())
        .max_by_key(|measure| (measure.set_limit.is_some(), measure.level()))
}

pub fn has_passed_a_set_limit(case: &Case) -> bool {
    excess(case).is_some_and(|measure| measure.set_limit.is_some())
}

pub fn verdict(case: &Case) -> Verdict {
    let Some(measure) = excess(case) else {
        return Verdict::fine("The turn has ended.");
    };
    let used = case.facts.turn.describe();
    // A CLI runtime stores a whole turn as one call, so that is the only way in which it can pass a limit.
    let is_by_last_call = measure.used - measure.used_by_last_call <= measure.limit();
    let is_news = is_by_last_call && case.now - case.facts.latest_event_at() < NEWS_FOR;
    if !case.is_running() && !is_news {
        return Verdict::Fine(format!("The turn has ended, at {used}."));
    }
    let limit = (measure.show)(measure.limit());
    let text = format!("One turn has used {used}; the limit is {limit}.");
    Verdict::Trouble(measure.level(), text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::story::{NOON, Story};

    fn calls(story: &mut Story, count: usize, estimate: f64) {
        let usage = json!({ "kind": "usage", "usage": { "estimate": estimate } });
        for _ in 0..count {
            story.event(NOON, "thinking", "hm");
            story.event_with(NOON, usage.clone());
        }
    }

    #[test]
    fn the_defaults_only_warn_and_each_turn_is_counted_apart() {
        let mut story = Story::new();
        calls(&mut story, 250, 0.0625);
        story.event(NOON, "user", "go on");
        calls(&mut story, 250, 0.0625);
        story.raises(NOON, &[]);
        calls(&mut story, 1, 0.0625);
        let text = story.raises(NOON, &["spend warning"]);
        let opening = "One turn has used ~$15.69 in 251 model calls; the limit is 250 calls.";
        assert!(text.starts_with(opening), "{text}");
        calls(&mut story, 1000, 1.0);
        story.raises(NOON, &[]);
        story.event_with(NOON, json!({ "kind": "assistant", "ends_turn": true }));
        story.raises(NOON, &["spend resolved"]);
    }

    #[test]
    fn a_set_limit_is_critical_at_twice_its_size() {
        let mut story = Story::with_policy("cost_per_turn = 2");
        calls(&mut story, 3, 1.0);
        story.raises(NOON, &["spend warning"]);
        calls(&mut story, 1, 1.0);
        story.raises(NOON, &["spend critical"]);
    }

    #[test]
    fn a_turn_that_is_stored_as_one_call_is_reported_though_it_is_over() {
        let mut story = Story::new();
        let whole_turn = json!({ "kind": "usage", "usage": { "cost": 21 }, "ends_turn": true });
        story.event_with(NOON, whole_turn);
        story.raises(NOON, &["spend warning"]);
        story.raises(NOON + NEWS_FOR, &["spend resolved"]);
    }
}
