//! The context rule: a session has used most of its model's window.

use oc::sys::time::Time;
use oc::text;
use oc::wire::verdict::Verdict;
use oc::wire::{Context, Forecast, Level, SessionRef};

use super::Case;
use crate::facts::Freed;
use crate::remedy;

/// An alert clears this many points below its threshold, so a context that hovers there alerts once.
const HYSTERESIS: f64 = 5.0;

pub(super) fn verdict(case: &Case, raised: Level) -> Verdict {
    let context = case.facts.context;
    let Some(percent) = context.percent() else {
        return match case.facts.freed {
            Some(Freed::Reset) => Verdict::fine("The session was reset."),
            Some(Freed::Compacted) => Verdict::fine("The context was compacted."),
            Some(Freed::Trimmed) => Verdict::fine("The session was trimmed."),
            None => Verdict::Unchanged,
        };
    };
    let thresholds = case.policy.thresholds(case.session);
    let reached = Level::of_context(percent, thresholds);
    let not_yet_left = Level::of_context(percent + HYSTERESIS, thresholds).min(raised);
    match reached.max(not_yet_left) {
        Level::Resolved => Verdict::Fine(format!("The context is down to {}.", context.share())),
        level => {
            let text = describe(context, case.facts.forecast(case.now), case.now);
            Verdict::Trouble(level, text)
        }
    }
}

/// The text with its advice for a shell, as `--check` gives it.
pub fn alert_text(
    session: &SessionRef,
    context: Context,
    forecast: Option<Forecast>,
    now: Time,
) -> String {
    let advice = remedy::advice_to_free(session);
    format!("{} {advice}", describe(context, forecast, now))
}

fn describe(context: Context, forecast: Option<Forecast>, now: Time) -> String {
    let share = context.share();
    let used = text::count(context.used.unwrap_or(0));
    let limit = text::count(context.limit.unwrap_or(0));
    let pace = match forecast {
        Some(forecast) => format!(", {}", forecast.describe(now)),
        None => String::new(),
    };
    format!("The context is {share} full ({used} of {limit}){pace}.")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::story::{NOON, Story};

    #[track_caller]
    fn at_percent(story: &mut Story, percent: u64, expected: &[&str]) -> String {
        story.session_record(
            NOON,
            json!({ "context": { "used": percent, "limit": 100 } }),
        );
        story.raises(NOON, expected)
    }

    #[test]
    fn a_warning_begins_at_its_threshold_and_clears_five_points_below() {
        let mut story = Story::new();
        at_percent(&mut story, 69, &[]);
        at_percent(&mut story, 70, &["context warning"]);
        at_percent(&mut story, 65, &[]);
        at_percent(&mut story, 70, &[]);
        at_percent(&mut story, 64, &["context resolved"]);
    }

    #[test]
    fn a_higher_level_is_raised_again_only_after_it_was_left() {
        let mut story = Story::new();
        at_percent(&mut story, 80, &["context critical"]);
        at_percent(&mut story, 75, &[]);
        at_percent(&mut story, 80, &[]);
        at_percent(&mut story, 74, &[]);
        at_percent(&mut story, 80, &["context critical"]);
    }

    #[test]
    fn the_alert_says_how_many_turns_are_left() {
        let mut story = Story::new();
        at_percent(&mut story, 50, &[]);
        at_percent(&mut story, 60, &[]);
        let text = at_percent(&mut story, 70, &["context warning"]);
        assert!(text.contains("about 3 turns left"), "{text}");
    }

    #[test]
    fn an_unknown_size_changes_nothing_and_archiving_resolves() {
        let mut story = Story::new();
        at_percent(&mut story, 90, &["context emergency"]);
        story.session_record(NOON, json!({}));
        story.raises(NOON, &[]);
        story.session_record(NOON, json!({ "archived": true }));
        story.raises(NOON, &["context resolved"]);
    }
}
