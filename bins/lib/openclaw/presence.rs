//! Whether this machine has an OpenClaw to watch. A fleet's collector need not.

use super::Root;
use crate::config::fleet;
use crate::config::settings::Settings;

/// Each of these says that there is an OpenClaw, even while it cannot be found.
const PLACES: [&str; 5] = [
    "AGENTS",
    "SESSIONS_DIR",
    "OPENCLAW_GATEWAY_URL",
    "OPENCLAW_PROFILE",
    "OPENCLAW_STATE_DIR",
];

/// Any machine but a collector is taken to have one, so that its absence is reported.
pub fn is_expected_here(settings: &Settings) -> bool {
    if !fleet::is_collector(settings) {
        return true;
    }
    if let Some(source) = settings.get("OC_STAGE_TAIL") {
        return !source.eq_ignore_ascii_case("off");
    }
    let is_named = PLACES.iter().any(|name| settings.get(name).is_some());
    let roots = Root::all(&[], settings).unwrap_or_default();
    is_named || roots.iter().any(|root| root.path.exists())
}
