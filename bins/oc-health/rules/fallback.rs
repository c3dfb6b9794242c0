//! The fallback rule: another model answers, and nobody chose it.

use oc::wire::Level;
use oc::wire::verdict::Verdict;

use super::Case;

pub fn verdict(case: &Case) -> Verdict {
    let models = &case.facts.models;
    let usual = models.usual.as_deref().unwrap_or("The chosen model");
    match &models.fallback {
        Some(fallback) if !is_allowed(case, &fallback.model) => {
            let model = &fallback.model;
            let text = format!("{model} is answering instead of {usual}, and nobody asked for it.");
            Verdict::Trouble(Level::Warning, text)
        }
        _ => Verdict::Fine(format!("{usual} is answering.")),
    }
}

/// The model that answers in place of the usual one.
pub fn cause(case: &Case) -> Option<String> {
    Some(case.facts.models.fallback.as_ref()?.model.clone())
}

/// Whether any of the policy's tables for this session allows the model.
fn is_allowed(case: &Case, model: &str) -> bool {
    let tables = &case.policy.health;
    tables
        .iter()
        .any(|table| table.covers(case.session) && table.fallback_allow.match_word(model))
}

#[cfg(test)]
mod tests {
    use oc::sys::time::{DAY, HOUR, Time};
    use serde_json::json;

    use crate::story::{NOON, Story};

    #[track_caller]
    fn answers(story: &mut Story, at: Time, model: &str, expected: &[&str]) -> String {
        story.event_with(at, json!({ "kind": "usage", "model": model }));
        story.raises(at, expected)
    }

    #[test]
    fn another_model_becomes_the_usual_one_after_a_day() {
        let mut story = Story::new();
        answers(&mut story, NOON, "opus", &[]);
        answers(&mut story, NOON, "haiku", &["fallback warning"]);
        answers(&mut story, NOON + 23 * HOUR, "haiku", &[]);
        let text = answers(&mut story, NOON + DAY, "haiku", &["fallback resolved"]);
        assert_eq!(text, "haiku is answering.");
    }

    #[test]
    fn a_person_may_ask_for_another_model() {
        let mut story = Story::new();
        answers(&mut story, NOON, "opus", &[]);
        story.event(NOON, "user", "/model haiku");
        answers(&mut story, NOON, "haiku", &[]);
    }

    #[test]
    fn a_change_of_model_in_a_failing_turn_is_a_fallback() {
        let mut story = Story::new();
        answers(&mut story, NOON, "opus", &[]);
        story.event(NOON, "error", "500");
        story.event(NOON, "model_change", "haiku");
        answers(&mut story, NOON, "haiku", &["fallback warning"]);
    }
}
