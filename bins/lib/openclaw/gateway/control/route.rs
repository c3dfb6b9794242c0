//! The environment that leads us, or the `openclaw` command, to the gateway of a store.

use std::collections::BTreeMap;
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
    variables: BTreeMap<&'static str, OsString>,
}

impl Route {
    /// The route that the caller's environment and settings describe.
    pub fn inherited(settings: &Settings) -> Route {
        let mut route = Route::default();
        for name in ["OPENCLAW_HOME"].into_iter().chain(SELECTORS) {
            if let Some(value) = settings.place(name) {
                route.set(name, value);
            }
        }
        if settings.get("OPENCLAW_STATE_DIR").is_some() {
            route.set("OPENCLAW_STATE_DIR", home::state_dir(settings));
        }
        route
    }

    /// The routes to try for a store, the likeliest first.
    ///
    /// The caller's variables describe the caller's OpenClaw, so another state directory is first tried
    /// without them. They may also be the only way to it, as when it is a container's volume.
    pub fn candidates(settings: &Settings, store: &Location) -> Vec<Route> {
        let mut inherited = Route::inherited(settings);
        if let Some(agent) = &store.remote {
            if !agent.gateway.is_in_settings() {
                inherited.set("OPENCLAW_GATEWAY_URL", agent.gateway.address.url());
                inherited.variables.remove("OPENCLAW_CONTAINER");
                inherited.removed.push("OPENCLAW_CONTAINER");
            }
            return vec![inherited];
        }
        let Some(state_dir) = other_state_dir(settings, store) else {
            return vec![inherited];
        };
        inherited.set("OPENCLAW_STATE_DIR", state_dir);
        let own = Route::own(settings, state_dir);
        let routes_differ = own.removed.iter().any(|name| settings.get(name).is_some());
        if routes_differ {
            vec![own, inherited]
        } else {
            vec![own]
        }
    }

    /// The route that a state directory's own configuration describes.
    pub fn own(settings: &Settings, state_dir: &Path) -> Route {
        let mut own = Route::inherited(settings);
        own.set("OPENCLAW_STATE_DIR", state_dir);
        own.removed = SELECTORS.into_iter().chain(CREDENTIALS).collect();
        own.variables.retain(|name, _| !SELECTORS.contains(name));
        // A profile's name decides its gateway's default port.
        if let Some(profile) = profile_of(state_dir) {
            own.set("OPENCLAW_PROFILE", profile);
        }
        own
    }

    /// Only the `openclaw` command knows the way into a container.
    pub fn leads_into_container(&self) -> bool {
        self.variables.contains_key("OPENCLAW_CONTAINER")
    }

    /// The settings as they are on this route.
    pub fn applied_to(&self, settings: &Settings) -> Settings {
        let mut settings = settings.clone();
        for name in &self.removed {
            settings.replace(name, "");
        }
        for (name, value) in &self.variables {
            settings.replace(name, &value.to_string_lossy());
        }
        settings
    }

    fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.insert(name, value.into());
    }

    pub fn apply(&self, command: &mut Command) {
        for name in &self.removed {
            command.env_remove(name);
        }
        command.envs(&self.variables);
    }
}

/// Whether the store is in the caller's state directory, and nothing leads the command away from there.
pub fn is_direct(settings: &Settings, store: &Location) -> bool {
    if let Some(agent) = &store.remote {
        return agent.gateway.is_in_settings();
    }
    let is_own = state_dir_of(store).is_some_and(|state| is_callers(settings, state));
    let is_redirected = SELECTORS.iter().any(|name| settings.get(name).is_some());
    let is_local = Config::load(settings, &home::state_dir(settings))
        .is_ok_and(|config| !config.has_remote_gateway());
    is_own && !is_redirected && is_local
}

/// The store's state directory, unless that is the caller's own.
pub fn other_state_dir<'a>(settings: &Settings, store: &'a Location) -> Option<&'a Path> {
    state_dir_of(store).filter(|state_dir| !is_callers(settings, state_dir))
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

/// `openclaw --profile NAME` keeps its state in `.openclaw-NAME`.
fn profile_of(state_dir: &Path) -> Option<&str> {
    state_dir.file_name()?.to_str()?.strip_prefix(".openclaw-")
}

/// Whether this is the state directory that the caller's own `openclaw` would use.
fn is_callers(settings: &Settings, state: &Path) -> bool {
    home::state_dir(settings)
        .canonicalize()
        .is_ok_and(|callers| callers == state)
}
