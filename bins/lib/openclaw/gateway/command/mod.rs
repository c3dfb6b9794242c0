//! The `openclaw` command. The gateway owns every write to a store, so this is how we make one.
//!
//! Which gateway the command reaches depends on its environment and its configuration, and a
//! machine may have several gateways with the same session keys. So an [`OpenClaw`] is the command
//! together with a *route*, the environment to run it in. [`OpenClaw::owning`] tries each likely
//! route, and keeps the one whose gateway lists what the store holds.
//!
//! When the command itself fails, the error is a [`CommandError`].

mod error;
mod listing;
mod methods;
mod route;
mod run;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use crate::config::settings::Settings;
use crate::openclaw::Store;
use crate::text::mask::Masker;
use crate::wire::Session;

pub use error::{CommandError, OptionalParam};
pub use listing::{Identity, Standing};
pub use methods::{CreatedSession, MAX_TEXT_BYTES, NewSession};
use route::Route;

/// The id of the agent that a new installation has.
pub const FIRST_AGENT: &str = "main";

/// How long the gateway may take over a call that needs no model.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// The most characters of OpenClaw's own words in an error.
const QUOTE_LIMIT: usize = 400;

pub struct OpenClaw {
    program: PathBuf,
    route: Route,
    masker: Masker,
}

/// The gateway that has a session.
pub struct Owner {
    pub openclaw: OpenClaw,
    /// The session's state there, when it was asked.
    pub standing: Standing,
}

impl OpenClaw {
    fn new(settings: &Settings, route: Route) -> Result<OpenClaw> {
        Ok(OpenClaw {
            program: settings
                .place("OPENCLAW_BIN")
                .unwrap_or_else(|| "openclaw".into()),
            route,
            masker: crate::openclaw::masker(settings, &[])?,
        })
    }

    /// The command as the caller's shell would run it.
    pub fn inherited(settings: &Settings) -> Result<OpenClaw> {
        OpenClaw::new(settings, Route::inherited(settings))
    }

    /// Finds the gateway that has this very session.
    pub fn owning(settings: &Settings, store: &mut Store, session: &Session) -> Result<Owner> {
        let routes = Route::candidates(settings, &store.location);
        try_routes(settings, routes, |openclaw| {
            let standing = openclaw.standing(store, session)?;
            Ok(Owner { openclaw, standing })
        })
    }

    /// The command for starting a turn in a store. The gateway must have `witness`, which is one of
    /// the store's sessions. With no witness, only the path of the gateway's store is compared.
    ///
    /// Asking takes seconds and a turn destroys nothing, so the gateway is not asked when the route
    /// is beyond doubt.
    pub fn serving(
        settings: &Settings,
        store: &mut Store,
        witness: Option<&Session>,
    ) -> Result<OpenClaw> {
        if route::is_direct(settings, &store.location) {
            return OpenClaw::inherited(settings);
        }
        if let Some(session) = witness {
            return Ok(OpenClaw::owning(settings, store, session)?.openclaw);
        }
        let routes = Route::candidates(settings, &store.location);
        try_routes(settings, routes, |openclaw| {
            let query = json!({ "limit": 1, "agentId": store.location.agent.as_deref() });
            let listing = openclaw.call("sessions.list", query, CALL_TIMEOUT)?;
            listing::check_path(&listing, &store.location)?;
            Ok(openclaw)
        })
    }

    /// Asks the gateway about a session. It is an error if the gateway's is not the one in the store.
    pub fn standing(&self, store: &mut Store, session: &Session) -> Result<Standing> {
        let before = Identity::read(store, session)?.context(listing::JUST_REPLACED)?;
        let listing = self.call("sessions.list", before.query(), CALL_TIMEOUT)?;
        listing::check_path(&listing, &store.location)?;
        let after = Identity::read(store, session)?;
        before.standing(&listing, after)
    }
}

/// The result of the first route that passes a check, or else the error of the likeliest route.
fn try_routes<T>(
    settings: &Settings,
    routes: Vec<Route>,
    mut check: impl FnMut(OpenClaw) -> Result<T>,
) -> Result<T> {
    let mut first_error = None;
    for route in routes {
        match check(OpenClaw::new(settings, route)?) {
            Ok(found) => return Ok(found),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.context("there is no route to a gateway")?)
}
