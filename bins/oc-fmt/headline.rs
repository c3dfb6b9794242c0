//! The first line of an alert. It is often all that a locked phone shows.

use oc::wire::Level;

/// What to say when a rule is raised, and when it is resolved.
const HEADLINES: &[(&str, &str, &str)] = &[
    ("bot", "The bot cannot listen", "The bot listens again"),
    ("broker", "The broker is out of reach", "The broker is back"),
    ("channel", "A channel is down", "The channel is back"),
    (
        "context",
        "The context is filling up",
        "The context has room again",
    ),
    ("cron", "A job is in trouble", "The job is well again"),
    ("failure", "A turn failed", "The failure is over"),
    ("fallback", "On a fallback model", "The fallback is over"),
    (
        "gateway",
        "The gateway is in trouble",
        "The gateway is well again",
    ),
    (
        "heartbeat",
        "The heartbeat is in trouble",
        "The heartbeat is back",
    ),
    ("host", "A host has gone quiet", "The host is back"),
    ("loop", "Stuck in a loop", "The loop is over"),
    (
        "monitor",
        "The monitor needs a look",
        "The monitor is well again",
    ),
    (
        "pipeline",
        "A pipeline keeps dying",
        "The pipeline is well again",
    ),
    (
        "quota",
        "A quota is running out",
        "The quota has room again",
    ),
    ("risk", "A risky action", "The risk is over"),
    ("spend", "High spend", "The spend is back in bounds"),
    ("stall", "The run has stalled", "The stall is over"),
    (
        "store",
        "A store cannot be read",
        "The store can be read again",
    ),
    (
        "subagent",
        "A subagent is in trouble",
        "The subagent's trouble is over",
    ),
];

/// `rule` must be safe to show, since that of a user's own watcher is its headline.
pub fn of(rule: &str, level: Level) -> String {
    let known = HEADLINES.iter().find(|(name, ..)| *name == rule);
    match (known, level) {
        (_, Level::Critical) if rule == "context" => "The context is nearly full".to_owned(),
        (_, Level::Emergency) if rule == "context" => "The context is about to overflow".to_owned(),
        (Some((_, _, over)), Level::Resolved) => over.to_string(),
        (Some((_, raised, _)), _) => raised.to_string(),
        (None, Level::Resolved) => format!("{rule}: resolved"),
        (None, _) => rule.to_owned(),
    }
}
