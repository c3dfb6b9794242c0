//! The environment that leads the `openclaw` command to the gateway of a store.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::config::settings::Settings;
use crate::openclaw::Location;
use crate::openclaw::discover::home::{self, Config};

/// Each of these can lead the command to a gateway other than its state directory's own.
const SELECTORS: [&str; 5] = [
    "OPENCLAW_CONFIG_PATH",
    "OPENCLAW_PROFILE",
    "OPENCLAW_GATEWAY_PORT",
    "OPENCLAW_GATEWAY_URL",
    "OPENCLAW_CONTAINER",
];
/// These belong to the gateway that the caller's environment selects.
const CREDENTIALS: [&str; 2] = ["OPENCLAW_GATEWAY_TOKEN", "OPENCLAW_GATEWAY_PASSWORD"];

/// Changes to the caller's environment.
#[derive(Clone, Default)]
pub struct Route {
    removed: Vec<&'static str>,
    set: Vec<(&'static str, OsString)>,
}

impl Route {
    /// The route that the caller's environment and settings describe.
    pub fn inherited(settings: &Settings) -> Route {
        let mut route = Route::default();
        for name in ["OPENCLAW_HOME"].into_iter().chain(SELECTORS) {
            if let Some(value) = settings.place(name) {
                route.set.push((name, value.into()));
            }
        }
        if settings.get("OPENCLAW_STATE_DIR").is_some() {
            route
                .set
                .push(("OPENCLAW_STATE_DIR", home::state_dir(settings).into()));
        }
        route
    }

    /// The routes to try for a store, the likeliest first.
    ///
    /// The caller's variables describe the caller's OpenClaw, so another state directory is first tried
    /// without them. They may also be the only way to it, as when it is a container's volume.
    pub fn all(settings: &Settings, store: &Location) -> Vec<Route> {
        let mut inherited = Route::inherited(settings);
        let Some(state) = state_dir_of(store).filter(|state| !is_callers(settings, state)) else {
            return vec![inherited];
        };
        inherited.set.push(("OPENCLAW_STATE_DIR", state.into()));
        let mut own = inherited.clone();
        own.removed = SELECTORS.into_iter().chain(CREDENTIALS).collect();
        own.set.retain(|(name, _)| !SELECTORS.contains(name));
        // A profile's name decides its default port.
        if let Some(profile) = state
            .file_name()
            .and_then(|name| name.to_str()?.strip_prefix(".openclaw-"))
        {
            own.set.push(("OPENCLAW_PROFILE", profile.into()));
        }
        let differ = own.removed.iter().any(|name| settings.get(name).is_some());
        if differ {
            vec![own, inherited]
        } else {
            vec![own]
        }
    }

    pub fn apply(&self, command: &mut Command) {
        for name in &self.removed {
            command.env_remove(name);
        }
        command.envs(self.set.iter().cloned());
    }
}

/// Whether the store is in the caller's state directory, and nothing leads the command away from there.
pub fn is_direct(settings: &Settings, store: &Location) -> bool {
    let is_own = state_dir_of(store).is_some_and(|state| is_callers(settings, state));
    let is_redirected = SELECTORS.iter().any(|name| settings.get(name).is_some());
    let is_local = Config::load(settings, &home::state_dir(settings))
        .is_ok_and(|config| !config.has_remote_gateway());
    is_own && !is_redirected && is_local
}

/// The `STATE` of `STATE/agents/ID/sessions`.
fn state_dir_of(store: &Location) -> Option<&Path> {
    let agents = store.sessions.parent()?.parent()?;
    if agents.ends_with("agents") {
        agents.parent()
    } else {
        None
    }
}

fn is_callers(settings: &Settings, state: &Path) -> bool {
    home::state_dir(settings)
        .canonicalize()
        .is_ok_and(|callers| callers == state)
}
