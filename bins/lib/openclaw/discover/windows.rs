//! The context windows that OpenClaw's configuration sets.
//!
//! A model's entry under `models.providers` has its `contextWindow`, and may have a lower
//! `contextTokens`. Until 2026.7 a provider may have both as defaults for its models, and an agent's
//! `contextTokens` caps every model. Models of OpenClaw's own catalogue have no entry.

use std::collections::BTreeMap;

use serde_json::Value;

use super::config::Config;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConfiguredWindows {
    /// By id, in lower case.
    providers: BTreeMap<String, Provider>,
    /// By agent.
    caps: BTreeMap<String, u64>,
    default_cap: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Provider {
    /// By the model's id.
    windows: BTreeMap<String, u64>,
    default_window: Option<u64>,
}

fn tokens(value: &Value) -> Option<u64> {
    value.as_u64().filter(|&tokens| tokens > 0)
}

/// The window that a model's or a provider's entry sets.
fn window_in(entry: &Value) -> Option<u64> {
    let limits = [&entry["contextTokens"], &entry["contextWindow"]];
    limits.into_iter().filter_map(tokens).min()
}

impl Provider {
    fn new(id: &str, entry: &Value) -> Provider {
        let own_prefix = format!("{id}/");
        let mut windows = BTreeMap::new();
        for model in entry["models"].as_array().into_iter().flatten() {
            if let Some(name) = model["id"].as_str()
                && let Some(window) = window_in(model)
            {
                windows.insert(name.to_owned(), window);
                // An id may repeat its provider, and a transcript then has it either way.
                if let Some(bare_name) = name.strip_prefix(&own_prefix) {
                    windows.entry(bare_name.to_owned()).or_insert(window);
                }
            }
        }
        Provider {
            windows,
            default_window: window_in(entry),
        }
    }
}

impl ConfiguredWindows {
    pub(super) fn of(config: &Config) -> ConfiguredWindows {
        let mut windows = ConfiguredWindows {
            default_cap: tokens(&config.value["agents"]["defaults"]["contextTokens"]),
            ..ConfiguredWindows::default()
        };
        let providers = config.value["models"]["providers"].as_object();
        for (id, entry) in providers.into_iter().flatten() {
            let provider = Provider::new(id, entry);
            windows.providers.insert(id.to_lowercase(), provider);
        }
        for agent in config.agents() {
            if let Some(cap) = agent.context_tokens {
                windows.caps.insert(agent.id, cap);
            }
        }
        windows
    }

    /// A model's window, before any cap. Without its provider, all that list it must agree.
    pub fn of_model(&self, provider: Option<&str>, model: &str) -> Option<u64> {
        let listed_by = |provider: &Provider| provider.windows.get(model).copied();
        if let Some(id) = provider {
            let provider = self.providers.get(&id.to_lowercase())?;
            return listed_by(provider).or(provider.default_window);
        }
        let mut windows = self.providers.values().filter_map(listed_by);
        let first = windows.next()?;
        windows.all(|window| window == first).then_some(first)
    }

    /// The most that an agent may use of any model's window.
    pub fn cap_of(&self, agent: Option<&str>) -> Option<u64> {
        let own_cap = agent.and_then(|agent| self.caps.get(agent));
        own_cap.copied().or(self.default_cap)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_model_comes_before_its_provider_and_an_agent_before_the_defaults() {
        let value = json!({
            "models": { "providers": {
                "Local": { "contextWindow": 8, "models": [
                    { "id": "capped", "contextWindow": 100, "contextTokens": 60 },
                    { "id": "shared", "contextWindow": 30 },
                ] },
                "cloud": { "models": [{ "id": "cloud/shared", "contextWindow": 90 }] },
            } },
            "agents": {
                "defaults": { "contextTokens": 50 },
                "list": [{ "id": "ops", "contextTokens": 70 }],
            },
        });
        let windows = ConfiguredWindows::of(&Config {
            value,
            ..Config::default()
        });
        for (provider, model, window) in [
            (Some("local"), "capped", Some(60)),
            (Some("local"), "unlisted", Some(8)),
            (Some("cloud"), "shared", Some(90)),
            (Some("cloud"), "capped", None),
            (None, "capped", Some(60)),
            (None, "shared", None),
        ] {
            assert_eq!(
                windows.of_model(provider, model),
                window,
                "{provider:?} {model}"
            );
        }
        assert_eq!(windows.cap_of(Some("ops")), Some(70));
        assert_eq!(windows.cap_of(Some("main")), Some(50));
    }
}
