//! The list prices that oc ships. share/prices/generate.py writes the table, and describes it.
//!
//! The table stays text. A look-up parses only one provider's lines, and keeps only what it finds.

use serde::Deserialize;

use super::names;
use super::schedule::Schedule;

const TABLE: &str = include_str!("../../../../share/prices/table.jsonl");

#[derive(Deserialize)]
struct Model<'a> {
    #[serde(borrow)]
    names: Vec<&'a str>,
    rates: Schedule,
}

pub(super) fn find(provider: &str, model: &str) -> Option<Schedule> {
    let spellings = names::spellings(model);
    for seller in names::sellers(provider, model) {
        let mut models = models_of(seller);
        let found = spellings
            .iter()
            .find_map(|spelling| best_fit(&models, spelling));
        if let Some(index) = found {
            return Some(models.swap_remove(index).rates);
        }
    }
    None
}

fn models_of(seller: &str) -> Vec<Model<'static>> {
    let start = format!(r#"{{"provider":"{seller}","#);
    let lines = TABLE.lines().filter(|line| line.starts_with(&start));
    lines
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}

fn best_fit(models: &[Model], spelling: &str) -> Option<usize> {
    let is_named = |model: &Model| model.names.iter().any(|name| fits(name, spelling));
    models.iter().position(is_named)
}

/// In a pattern, `#` stands for a digit, and `*` at either end for any text.
fn fits(pattern: &str, name: &str) -> bool {
    let core = pattern.trim_matches('*').as_bytes();
    let Some(last_start) = name.len().checked_sub(core.len()) else {
        return false;
    };
    let is_at = |start: usize| {
        let may_start_here = start == 0 || pattern.starts_with('*');
        let may_end_here = start == last_start || pattern.ends_with('*');
        let mut pairs = core.iter().zip(&name.as_bytes()[start..]);
        may_start_here
            && may_end_here
            && pairs
                .all(|(wanted, byte)| wanted == byte || *wanted == b'#' && byte.is_ascii_digit())
    };
    (0..=last_start).any(is_at)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input_price(provider: &str, model: &str) -> Option<f64> {
        Some(find(provider, model)?.0[0].input)
    }

    #[test]
    fn every_line_after_the_credit_is_a_model() {
        let mut lines = TABLE.lines();
        assert!(lines.next().unwrap().contains("genai-prices"));
        for line in lines {
            let model: Model = serde_json::from_str(line).unwrap();
            assert!(
                !model.names.is_empty() && !model.rates.0.is_empty(),
                "{line}"
            );
        }
    }

    #[test]
    fn a_model_is_found_however_it_is_spelt_and_reached() {
        for (provider, model, price) in [
            ("anthropic", "claude-sonnet-4-5", 3.0),
            ("anthropic", "claude-opus-4-20250514", 15.0),
            ("anthropic", "claude-opus-4-5-20251101", 5.0),
            ("", "anthropic/claude-haiku-4.5", 1.0),
            ("litellm", "anthropic/claude-sonnet-4-5", 3.0),
            ("openrouter", "openrouter/anthropic/claude-opus-4.5", 5.0),
            (
                "amazon-bedrock",
                "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
                3.3,
            ),
            (
                "my-proxy",
                "eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
                3.0,
            ),
            ("google-vertex", "claude-sonnet-4-5@20250929", 3.0),
            ("google-antigravity", "claude-opus-4-5-thinking", 5.0),
            ("claude-cli", "opus-4.6[1m]", 5.0),
            ("github-copilot", "gemini-3-flash-preview", 0.5),
            ("github-copilot", "claude-opus-4.6", 5.0),
            ("openai-codex", "gpt-5.2-20251211", 1.75),
            ("openai", "gpt-5-mini-2025-08-07", 0.25),
            ("azure-openai-responses", "gpt-4o", 2.5),
            ("opencode", "glm-4.7", 0.6),
        ] {
            assert_eq!(
                input_price(provider, model),
                Some(price),
                "{provider} {model}"
            );
        }
    }

    #[test]
    fn a_local_a_free_or_an_unknown_model_has_no_price() {
        for (provider, model) in [
            ("ollama", "gpt-oss:20b"),
            ("lmstudio", "openai/gpt-oss-20b"),
            ("my-vllm", "gpt-4o"),
            ("basement", "glm-4.7"),
            ("openrouter", "deepseek/deepseek-r1:free"),
            ("anthropic", "claude-next"),
            ("claude-cli", "opus"),
            ("", "é-20é"),
            ("", ""),
        ] {
            assert_eq!(input_price(provider, model), None, "{provider} {model}");
        }
    }
}
