//! The prices in OpenClaw's own configuration.
//!
//! A model's entry may have a `cost`, in the agent's `models.json` or else under `models.providers`
//! in `openclaw.json`. OpenClaw writes zeros there for a price that it does not know.

use std::path::Path;

use serde_json::Value;

use super::ModelInUse;
use super::schedule::{Rate, Schedule};
use crate::config::policy::Price;
use crate::config::settings::{self, Settings};
use crate::openclaw::discover::config::Config;
use crate::openclaw::discover::home;

pub(super) fn find(settings: &Settings, in_use: &ModelInUse) -> Option<Schedule> {
    let agent_dir = in_use.sessions_dir.as_deref().and_then(Path::parent);
    let own_models = agent_dir.and_then(read_models).unwrap_or_default();
    if let Some(schedule) = find_in(&own_models["providers"], in_use) {
        return Some(schedule);
    }
    // A transcript that is kept elsewhere, such as a backup, is taken to be from the usual OpenClaw.
    let state_dir = match agent_dir.and_then(Path::parent) {
        Some(agents_dir) if agents_dir.ends_with("agents") => agents_dir.parent()?.to_owned(),
        _ => home::state_dir(settings),
    };
    let config = Config::load(settings, &state_dir).ok()?;
    find_in(&config.value["models"]["providers"], in_use)
}

fn read_models(agent_dir: &Path) -> Option<Value> {
    let text = settings::read_optional(&agent_dir.join("agent/models.json")).ok()??;
    json5::from_str(&text).ok()
}

fn find_in(providers: &Value, in_use: &ModelInUse) -> Option<Schedule> {
    for (provider, entry) in providers.as_object()? {
        let provider = provider.to_lowercase();
        if !in_use.provider.is_empty() && provider != in_use.provider {
            continue;
        }
        // An id may repeat its provider, and a transcript then has it either way.
        let prefix = format!("{provider}/");
        let wanted = in_use.model.trim_start_matches(&prefix);
        for model in entry["models"].as_array().into_iter().flatten() {
            let id = model["id"].as_str().unwrap_or_default().to_lowercase();
            if id.trim_start_matches(&prefix) == wanted
                && let Some(schedule) = schedule(&model["cost"])
            {
                return Some(schedule);
            }
        }
    }
    None
}

/// Each tier has a `range` of prompt sizes, which includes its start. Tiers replace the flat price.
fn schedule(cost: &Value) -> Option<Schedule> {
    let mut rates = Vec::new();
    for tier in cost["tieredPricing"].as_array().into_iter().flatten() {
        let start = tier["range"][0].as_u64().unwrap_or(0);
        if let Some(price) = price(tier) {
            rates.push(Rate {
                above: start.checked_sub(1),
                ..price.into()
            });
        }
    }
    if rates.is_empty() {
        return price(cost).map(Schedule::flat);
    }
    rates.sort_by_key(|rate| rate.above);
    Some(Schedule(rates))
}

fn price(cost: &Value) -> Option<Price> {
    let field = |name: &str| cost[name].as_f64().filter(|&price| price >= 0.0);
    let price = Price {
        input: field("input")?,
        output: field("output")?,
        cache_read: field("cacheRead"),
        cache_write: field("cacheWrite"),
    };
    let is_known = price.input > 0.0 || price.output > 0.0;
    is_known.then_some(price)
}
