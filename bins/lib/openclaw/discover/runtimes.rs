//! The runtimes that OpenClaw's configuration chooses.
//!
//! The index names a session's runtime only once a turn has ended, and a first turn may be long.

use std::collections::BTreeMap;

use serde_json::Value;

use super::config::Config;
use crate::openclaw::decode::runtime;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConfiguredRuntimes {
    /// By agent: the runtime of its own model, where the configuration decides that.
    by_agent: BTreeMap<String, Option<String>>,
    of_other_agents: Option<String>,
}

impl ConfiguredRuntimes {
    pub(super) fn of(config: &Config) -> ConfiguredRuntimes {
        let mut by_agent = BTreeMap::new();
        for (id, entry) in config.agent_entries() {
            by_agent.insert(id.to_owned(), runtime_of(entry, config));
        }
        ConfiguredRuntimes {
            by_agent,
            of_other_agents: runtime_of(&Value::Null, config),
        }
    }

    /// The runtime of an agent's sessions that have no model of their own.
    pub fn of_agent(&self, agent: Option<&str>) -> Option<&str> {
        let listed = agent.and_then(|id| self.by_agent.get(id));
        listed.unwrap_or(&self.of_other_agents).as_deref()
    }
}

/// The most specific setting wins: the model's, the provider's, and then the agent's.
fn runtime_of(agent: &Value, config: &Config) -> Option<String> {
    let defaults = &config.value["agents"]["defaults"];
    let model = model_of(agent).or(model_of(defaults)).unwrap_or_default();
    let (provider_id, model_id) = model.split_once('/').unwrap_or(("", model));
    let any_model = format!("{provider_id}/*");
    let provider = &config.value["models"]["providers"][provider_id];
    let mut provider_models = provider["models"].as_array().into_iter().flatten();
    let provider_model = provider_models.find(|entry| entry["id"] == model_id);
    let places = [
        &agent["models"][model],
        &defaults["models"][model],
        provider_model.unwrap_or(&Value::Null),
        &agent["models"][&any_model],
        &defaults["models"][&any_model],
        provider,
        agent,
        defaults,
    ];
    let chosen = |place: &Value| runtime::named(place["agentRuntime"]["id"].as_str()?);
    runtime::of_provider(provider_id).or_else(|| places.into_iter().find_map(chosen))
}

/// `model` is a name, or an object that has fallbacks too.
fn model_of(agent: &Value) -> Option<&str> {
    let model = &agent["model"];
    model.as_str().or(model["primary"].as_str())
}
