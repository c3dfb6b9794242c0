//! Having the gateway do something. It owns every write to a store, so this is how we make one.
//!
//! A machine may have several gateways with the same session keys, and the environment decides which
//! is reached. So an [`OpenClaw`] is a link to the gateway at the end of one *route*, a set of changes
//! to the environment. [`OpenClaw::owning`] tries each likely route, and keeps the one whose gateway
//! lists what the store holds.
//!
//! The link is our own connection, or else the `openclaw` command. When a call fails on either, the
//! error is a [`ControlError`].

mod command;
mod decision;
mod ending;
mod error;
mod link;
mod listing;
mod live;
mod methods;
mod route;
mod stop;
mod turn;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use crate::config::settings::Settings;
use crate::openclaw::{Root, Store};
use crate::text::mask::Masker;
use crate::wire::{Session, SessionRef};

pub use error::{ControlError, OptionalParam};
use link::Link;
pub use listing::{Identity, Standing};
pub use live::{LiveSession, Run};
use route::Route;
pub use stop::{LaterRun, StopOrder, Stopped};
pub use turn::{
    AgentsShell, CreatedSession, MAX_TEXT_BYTES, NewSession, check_not_agents_shell,
    fits_in_message,
};

/// The id of the agent that a new installation has.
pub const FIRST_AGENT: &str = "main";

/// How long the gateway may take over a call that needs no model.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// The most characters of OpenClaw's own words in an error.
const QUOTE_LIMIT: usize = 400;
const NO_REASON: &str = "no reason given";

pub struct OpenClaw {
    link: Link,
    masker: Masker,
}

/// The gateway that has a session.
pub struct Owner {
    pub openclaw: OpenClaw,
    /// The session's state there, when it was asked.
    pub standing: Standing,
}

/// The gateway that has a session, and its row for it.
pub struct Listed {
    pub openclaw: OpenClaw,
    pub live: LiveSession,
}

impl OpenClaw {
    fn new(settings: &Settings, route: Route) -> Result<OpenClaw> {
        Ok(OpenClaw {
            masker: crate::openclaw::masker(settings, &[])?,
            link: Link::open(settings, route)?,
        })
    }

    /// The gateway that the caller's settings lead to.
    pub fn inherited(settings: &Settings) -> Result<OpenClaw> {
        OpenClaw::new(settings, Route::inherited(settings))
    }

    /// The gateway of each other state directory that the settings name. No store is opened.
    pub fn others(settings: &Settings) -> Result<Vec<Result<OpenClaw>>> {
        let mut routes = BTreeMap::new();
        for root in Root::all(&[], settings)? {
            if root.is_gateway() {
                continue;
            }
            // A root that cannot be read has no gateway that we could find.
            for location in root.locations(settings).unwrap_or_default() {
                if let Some(state_dir) = route::other_state_dir(settings, &location) {
                    routes.insert(state_dir.to_owned(), Route::own(settings, state_dir));
                }
            }
        }
        let reach = |route| OpenClaw::new(settings, route);
        Ok(routes.into_values().map(reach).collect())
    }

    /// Finds the gateway that has this very session.
    pub fn owning(settings: &Settings, store: &mut Store, session: &Session) -> Result<Owner> {
        let routes = Route::candidates(settings, &store.location);
        try_routes(settings, routes, |openclaw| {
            let standing = openclaw.standing(store, session)?;
            Ok(Owner { openclaw, standing })
        })
    }

    /// Like [`owning`](Self::owning), for a session that may be running.
    pub fn listing(settings: &Settings, store: &mut Store, session: &Session) -> Result<Listed> {
        let routes = Route::candidates(settings, &store.location);
        try_routes(settings, routes, |openclaw| {
            let key = session.session.handle();
            let live = openclaw.find(session)?;
            let live = live.with_context(|| format!("the gateway does not list {key}"))?;
            // 2026.7 lists a job without an id while it runs.
            let listed_id = &live.session.session.id;
            if !listed_id.is_empty() && *listed_id != session.session.id {
                openclaw.standing(store, session)?;
            }
            Ok(Listed { openclaw, live })
        })
    }

    /// Looks for a session on the caller's own gateway, without reading any store.
    pub fn listing_unstored(
        settings: &Settings,
        wanted: Arc<SessionRef>,
    ) -> Result<Option<Listed>> {
        let openclaw = OpenClaw::inherited(settings)?;
        let session = Session {
            session: wanted,
            ..Session::default()
        };
        let live = openclaw.find(&session)?;
        Ok(live.map(|live| Listed { openclaw, live }))
    }

    /// The gateway for starting a turn in a store. It must have `witness`, which is one of
    /// the store's sessions. With no witness, only the path of the gateway's store is compared.
    ///
    /// A turn destroys nothing, so the gateway is not asked when the route is beyond doubt.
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
        match OpenClaw::new(settings, route).and_then(&mut check) {
            Ok(found) => return Ok(found),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.context("there is no route to a gateway")?)
}
