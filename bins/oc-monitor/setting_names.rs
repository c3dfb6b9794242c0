//! Finding a setting whose name is mistyped, and which would otherwise be ignored in silence.
//!
//! A name in the file that starts with `OC_` is meant for us. The file may be a `.env` that other
//! programs share, so any other name there counts only if it is one slip away from one of ours.
//! The environment is everybody's, so a name there must both start with `OC_` and be like ours.

use anyhow::{Result, bail};
use oc::config::settings::{self, Settings};

const OUR_PREFIX: &str = "OC_";
const STAGE_PREFIX: &str = "OC_STAGE_";

/// Every setting in oc-settings(5).
pub const SETTINGS: &[&str] = &[
    "AGENTS",
    "AGENT_NAME",
    "ALL_PROXY",
    "BOT_TOKEN",
    "CHAT_ID",
    "DIRECT_USERS",
    "DISCORD_RATE",
    "DISCORD_WEBHOOK_URL",
    "FEISHU_RATE",
    "FEISHU_SECRET",
    "FEISHU_WEBHOOK_URL",
    "GROUPS",
    "HOOK_TOKEN",
    "HOOK_URL",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "MERGE_WINDOW",
    "NATS_CA",
    "NATS_CERT",
    "NATS_CREDS",
    "NATS_KEY",
    "NATS_MAX_AGE",
    "NATS_MAX_MB",
    "NATS_URL",
    "NO_COLOR",
    "NO_PROXY",
    "NTFY_RATE",
    "NTFY_TOKEN",
    "NTFY_URL",
    "OC_BACKUP_DAYS",
    "OC_CLEAN",
    "OC_ENV_FILE",
    "OC_FLEET",
    "OC_FLEET_ORDERS",
    "OC_HOST",
    "OC_KEEPALIVE",
    "OC_MASK",
    "OC_PING_URL",
    "OC_POLICY",
    "OC_QUIET_HOURS",
    "OC_REPORT_AT",
    "OC_SOURCE",
    "OC_STAGE_ACT",
    "OC_STAGE_BOT",
    "OC_STAGE_FILTER",
    "OC_STAGE_FMT",
    "OC_STAGE_HEALTH",
    "OC_STAGE_MERGE",
    "OC_STAGE_PULSE",
    "OC_STAGE_TAIL",
    "OC_STAGE_TG",
    "OC_STATE_DIR",
    "OC_TO",
    "OC_TOPICS",
    "OC_VIEW",
    "OPENCLAW_ALLOW_INSECURE_PRIVATE_WS",
    "OPENCLAW_BIN",
    "OPENCLAW_CONFIG_PATH",
    "OPENCLAW_GATEWAY_PASSWORD",
    "OPENCLAW_GATEWAY_PORT",
    "OPENCLAW_GATEWAY_TOKEN",
    "OPENCLAW_GATEWAY_URL",
    "OPENCLAW_HOME",
    "OPENCLAW_PROFILE",
    "OPENCLAW_STATE_DIR",
    "OWNERS",
    "POLL",
    "SESSIONS_DIR",
    "SLACK_API_URL",
    "SLACK_BOT_TOKEN",
    "SLACK_CHANNEL",
    "SLACK_RATE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TELEGRAM_API_URL",
    "TELEGRAM_RATE",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
];

/// These have our prefix without being settings. The monitor sets the first, our tests read the
/// second, and the third belongs to OpenShift's client, which is also called oc.
const NOT_SETTINGS: [&str; 3] = [oc::sys::cli::SUPERVISED, "OC_BIN", "OC_EDITOR"];
/// The variables of the rig that runs OpenClaw for our tests.
const RIG_PREFIX: &str = "OC_RIG_";
/// A shorter name is one slip away from ordinary words, as `POLL` is from `POOL`.
const SHORTEST_DISTINCT_NAME: usize = 7;
/// The least likeness, from 0 to 1, at which a name in the environment is taken for a slip.
const LIKENESS_OF_A_SLIP: f64 = 0.88;

/// Fails if a name is mistyped, and says which one was probably meant.
pub fn check(settings: &Settings) -> Result<()> {
    let path = Settings::path();
    let text = settings::read_optional(&path)?.unwrap_or_default();
    let mut mistakes = Vec::new();
    for name in settings::parse(&text, &path)?.into_keys() {
        if is_mistyped(&name) && !is_used_by_a_stage(&name, settings) {
            mistakes.push(describe(&name, &path.to_string_lossy()));
        }
    }
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if is_like_ours(&name) && is_mistyped(&name) && !is_used_by_a_stage(&name, settings) {
            mistakes.push(describe(&name, "the environment"));
        }
    }
    if !mistakes.is_empty() {
        bail!("{}", mistakes.join("; "));
    }
    Ok(())
}

fn is_mistyped(name: &str) -> bool {
    if SETTINGS.contains(&name) || NOT_SETTINGS.contains(&name) || name.starts_with(RIG_PREFIX) {
        return false;
    }
    if name.starts_with(OUR_PREFIX) {
        return true;
    }
    // `BOT_TOKEN2` is a second bot's, and no slip.
    if name.ends_with(|last: char| last.is_ascii_digit()) {
        return false;
    }
    SETTINGS.iter().any(|ours| {
        ours.len() >= SHORTEST_DISTINCT_NAME && strsim::damerau_levenshtein(name, ours) == 1
    })
}

/// A stage of the user's may read variables of its own.
fn is_used_by_a_stage(name: &str, settings: &Settings) -> bool {
    let stages = SETTINGS
        .iter()
        .filter(|ours| ours.starts_with(STAGE_PREFIX));
    stages
        .filter_map(|stage| settings.get(stage))
        .any(|line| line.contains(name))
}

fn describe(name: &str, place: &str) -> String {
    let meant = nearest(name);
    format!("{name}, in {place}, is not a setting: remove it, or did you mean {meant}?")
}

fn is_like_ours(name: &str) -> bool {
    name.starts_with(OUR_PREFIX) && likeness(name, nearest(name)) >= LIKENESS_OF_A_SLIP
}

fn nearest(name: &str) -> &'static str {
    let best = SETTINGS
        .iter()
        .max_by(|one, other| likeness(name, one).total_cmp(&likeness(name, other)));
    best.copied().unwrap_or_default()
}

/// Some settings have the prefix and some do not, so adding it is an easy mistake, and it is
/// left out of the comparison.
fn likeness(name: &str, ours: &str) -> f64 {
    strsim::jaro_winkler(
        name.trim_start_matches(OUR_PREFIX),
        ours.trim_start_matches(OUR_PREFIX),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_leads_to_the_name_that_was_meant() {
        for (typed, meant) in [
            ("OC_REPORT_TIME", "OC_REPORT_AT"),
            ("OC_TOPIC", "OC_TOPICS"),
            ("OC_CHAT_ID", "CHAT_ID"),
            ("CHATID", "CHAT_ID"),
            ("MERGE_WINDWO", "MERGE_WINDOW"),
        ] {
            assert!(is_mistyped(typed), "{typed}");
            assert_eq!(nearest(typed), meant);
        }
    }

    #[test]
    fn other_programs_names_are_left_alone() {
        for name in ["DATABASE_URL", "POOL", "GROUP", "BOT_TOKEN2", "OC_RIG_NODE"] {
            assert!(!is_mistyped(name), "{name}");
        }
    }

    #[test]
    fn in_the_environment_only_a_name_like_ours_is_a_slip() {
        for name in ["OC_REPORT_TIME", "OC_TOPIC", "OC_CHAT_ID"] {
            assert!(is_like_ours(name), "{name}");
        }
        for name in ["OC_PASS", "OC_URL", "OC_VERSION", "OC_LOG_LEVEL", "CHATID"] {
            assert!(!is_like_ours(name), "{name}");
        }
    }

    #[test]
    fn every_setting_in_the_manual_is_known() {
        let manual = include_str!("../../man/oc-settings.5");
        let words: Vec<_> = manual.split_whitespace().collect();
        for pair in words.windows(2) {
            if let ["Ev" | ".Ev", name] = pair {
                assert!(SETTINGS.contains(name), "add {name} to SETTINGS");
            }
        }
    }
}
