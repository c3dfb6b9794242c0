//! When OpenClaw's configuration says that each agent has heartbeats.
//!
//! An agent's `heartbeat` is laid over that of `agents.defaults`, field by field. `every` is the
//! interval, and `0m` turns heartbeats off. Outside `activeHours` they are skipped.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::Value;

use super::config::Config;
use crate::config::policy::Hours;
use crate::sys::time::{self, MINUTE};

#[derive(Default)]
pub struct HeartbeatPlans {
    by_agent: BTreeMap<String, HeartbeatPlan>,
    default: HeartbeatPlan,
}

/// What is set for one agent.
#[derive(Clone, Default)]
pub struct HeartbeatPlan {
    /// Zero if there are to be no heartbeats.
    pub interval: Option<Duration>,
    pub active_hours: Option<ActiveHours>,
}

#[derive(Clone)]
pub struct ActiveHours {
    pub hours: Hours,
    pub zone: TimeZone,
}

impl HeartbeatPlans {
    pub fn of(config: &Config) -> HeartbeatPlans {
        let section = &config.value["agents"];
        let defaults = &section["defaults"];
        let mut by_agent = BTreeMap::new();
        for (id, entry) in config.agent_entries() {
            by_agent.insert(id.to_lowercase(), HeartbeatPlan::new(entry, defaults));
        }
        HeartbeatPlans {
            by_agent,
            default: HeartbeatPlan::new(&Value::Null, defaults),
        }
    }

    pub fn of_agent(&self, agent: Option<&str>) -> &HeartbeatPlan {
        let own = agent.and_then(|agent| self.by_agent.get(&agent.to_lowercase()));
        own.unwrap_or(&self.default)
    }
}

impl HeartbeatPlan {
    fn new(agent: &Value, defaults: &Value) -> HeartbeatPlan {
        let field = |name: &str| {
            let own = agent["heartbeat"].get(name);
            own.unwrap_or(&defaults["heartbeat"][name])
        };
        let window = field("activeHours");
        // OpenClaw takes equal times for a window that never opens.
        let never_opens = window["start"].is_string() && window["start"] == window["end"];
        let interval = if never_opens {
            Some(Duration::ZERO)
        } else {
            field("every").as_str().and_then(interval)
        };
        HeartbeatPlan {
            interval,
            active_hours: ActiveHours::new(window, &defaults["userTimezone"]),
        }
    }
}

/// A number without a unit is in minutes.
fn interval(text: &str) -> Option<Duration> {
    match text.trim().parse::<u32>() {
        Ok(minutes) => Some(minutes * MINUTE),
        Err(_) => time::duration(text).ok(),
    }
}

impl ActiveHours {
    fn new(window: &Value, users_zone: &Value) -> Option<ActiveHours> {
        let hours = Hours {
            start: time::clock(window["start"].as_str()?)?,
            end: time::clock(window["end"].as_str()?)?,
        };
        let named = |name: &Value| TimeZone::get(name.as_str()?.trim()).ok();
        let zone = if window["timezone"] == "local" {
            None
        } else {
            named(&window["timezone"]).or_else(|| named(users_zone))
        };
        Some(ActiveHours {
            hours,
            zone: zone.unwrap_or_else(TimeZone::system),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_agents_fields_are_laid_over_the_defaults() {
        let window = |zone| json!({ "start": "09:00", "end": "24:00", "timezone": zone });
        let value = json!({ "agents": {
            "defaults": {
                "userTimezone": "Asia/Tokyo",
                "heartbeat": { "every": "30m", "activeHours": window("user") },
            },
            "list": [
                { "id": "Ops", "heartbeat": { "activeHours": window("Europe/Paris") } },
                { "id": "off", "heartbeat": { "every": "0" } },
                { "id": "shut", "heartbeat": { "activeHours": { "start": "08:00", "end": "08:00" } } },
            ],
        } });
        let plans = HeartbeatPlans::of(&Config {
            value,
            ..Config::default()
        });
        let zone_of = |agent| {
            let active = plans.of_agent(Some(agent)).active_hours.as_ref().unwrap();
            active.zone.iana_name().unwrap()
        };
        assert_eq!(zone_of("main"), "Asia/Tokyo");
        assert_eq!(zone_of("ops"), "Europe/Paris");
        assert_eq!(plans.of_agent(Some("ops")).interval, Some(30 * MINUTE));
        for agent in ["off", "shut"] {
            assert_eq!(plans.of_agent(Some(agent)).interval, Some(Duration::ZERO));
        }
    }
}
