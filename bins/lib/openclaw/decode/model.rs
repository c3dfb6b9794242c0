//! The names of models.
//!
//! OpenClaw's settings name a model as `anthropic/claude-opus-4`, while a provider's reply may call
//! it `claude-opus-4-20250514`. Compared as they stand, the two would look like a change of model.

/// A date at the end of a name opens with this.
const DATE_START: &str = "-20";
/// What is left of `20250514` after the century.
const SHORTEST_REST_OF_DATE: usize = 6;

/// Whether two names are one model, whatever their provider, date and letter case.
pub fn is_same(a: &str, b: &str) -> bool {
    a == b || bare_name(a) == bare_name(b)
}

fn bare_name(name: &str) -> String {
    let without_provider = name.rsplit('/').next().unwrap_or(name).to_lowercase();
    match without_provider.rsplit_once(DATE_START) {
        Some((bare, rest)) if rest.len() >= SHORTEST_REST_OF_DATE => bare.to_owned(),
        _ => without_provider,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_and_a_date_make_no_other_model_but_a_size_does() {
        assert!(is_same("anthropic/Claude-Opus-4", "claude-opus-4-20250514"));
        assert!(!is_same("gpt-oss-20b", "gpt-oss"));
    }
}
