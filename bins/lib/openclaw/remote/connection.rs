//! The connection to a gateway whose sessions are read, and making it again when it is lost.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::hints::{self, Hint};
use crate::config::settings::Settings;
use crate::openclaw::gateway::client::{
    Address, Backoff, Connection, Endpoint, Fault, GatewayError, Received, Scope,
};
use crate::sys::time::MINUTE;

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection that is lost sooner than this counts as another failure to connect.
const STEADY_AFTER: Duration = MINUTE;

/// Called on the connection's own thread when an event comes, or the connection ends.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

/// A gateway could not be reached, or refused a call.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the gateway at {name}: {cause}{}", way_out(cause))]
pub struct Unreadable {
    name: String,
    pub cause: GatewayError,
}

fn way_out(cause: &GatewayError) -> &'static str {
    match cause.fault() {
        Fault::Absent => ": start it, or correct its address",
        Fault::Unauthorized | Fault::Unusable => "",
    }
}

enum Link {
    Untried,
    Open {
        connection: Connection,
        since: Instant,
    },
    Failed {
        cause: GatewayError,
        retry_at: Instant,
    },
}

pub struct RemoteGateway {
    pub address: Address,
    /// What errors call it.
    name: String,
    settings: Settings,
    link: RefCell<Link>,
    backoff: RefCell<Backoff>,
    /// Set if the gateway is followed, and not only read once.
    wake: RefCell<Option<Wake>>,
    /// Counts the times from which no event has been missed: each login, and each overflow.
    stretch: Cell<u64>,
    is_jsonl_release: Cell<bool>,
    /// The ids of the agents that have been seen to have sessions.
    agents_seen: RefCell<BTreeSet<String>>,
}

/// One agent of a gateway.
#[derive(Clone)]
pub struct RemoteAgent {
    pub gateway: Rc<RemoteGateway>,
    pub id: String,
    /// Its display name.
    pub name: Option<String>,
    /// An agent that is started through ACP has sessions, but is not in the configuration.
    pub(super) is_configured: bool,
}

impl RemoteGateway {
    /// Nothing is connected yet. `reason` says why a gateway that nobody has named is read.
    pub fn new(address: Address, reason: Option<&str>, settings: &Settings) -> Rc<RemoteGateway> {
        let name = match reason {
            Some(reason) => format!("{address} (read in place of files, since {reason})"),
            None => address.to_string(),
        };
        Rc::new(RemoteGateway {
            address,
            name,
            settings: settings.clone(),
            link: RefCell::new(Link::Untried),
            backoff: RefCell::default(),
            wake: RefCell::default(),
            stretch: Cell::default(),
            is_jsonl_release: Cell::default(),
            agents_seen: RefCell::default(),
        })
    }

    /// What stands for the gateway where a store's directory would: in the ledger, and in alerts.
    pub fn path(&self) -> PathBuf {
        self.address.to_string().into()
    }

    /// Subscribes to its events from the next login on.
    pub fn follow(&self, wake: Wake) {
        self.wake.replace(Some(wake));
    }

    pub fn is_followed(&self) -> bool {
        self.wake.borrow().is_some()
    }

    /// While this number stays the same, no event has been missed.
    pub fn stretch(&self) -> u64 {
        self.stretch.get()
    }

    /// Whether its release keeps sessions in files, and so gives a new id to one that is reset.
    pub fn is_jsonl_release(&self) -> bool {
        self.is_jsonl_release.get()
    }

    /// When to try again, if the connection is lost.
    pub fn retry_at(&self) -> Option<Instant> {
        match &*self.link.borrow() {
            Link::Failed { retry_at, .. } => Some(*retry_at),
            Link::Untried | Link::Open { .. } => None,
        }
    }

    /// The gateway's endpoint, if the settings lead to this very gateway.
    fn own_endpoint(&self) -> Option<Endpoint> {
        let found = Endpoint::find(&self.settings).ok()??;
        (found.address == self.address).then_some(found)
    }

    /// Whether the settings lead here, so that other programs of ours talk to this gateway too.
    pub fn is_in_settings(&self) -> bool {
        self.own_endpoint().is_some()
    }

    /// Logs in, unless that is done. Soon after a failure it only repeats the error.
    pub fn connect(&self) -> Result<()> {
        match &*self.link.borrow() {
            Link::Open { .. } => return Ok(()),
            Link::Failed { cause, retry_at } if Instant::now() < *retry_at => {
                return Err(self.unreadable(cause.clone()));
            }
            Link::Untried | Link::Failed { .. } => {}
        }
        let connection = match self.log_in() {
            Ok(connection) => connection,
            Err(cause) => return Err(self.lose(cause)),
        };
        self.is_jsonl_release
            .set(connection.hello().keeps_sessions_in_files());
        self.stretch.set(self.stretch.get() + 1);
        self.link.replace(Link::Open {
            connection,
            since: Instant::now(),
        });
        Ok(())
    }

    /// The secret is looked up at each login, since its owner may have changed it.
    fn log_in(&self) -> Result<Connection, GatewayError> {
        let address = || self.address.clone();
        let endpoint = self
            .own_endpoint()
            .unwrap_or_else(|| Endpoint::at_despite_config(address(), &self.settings));
        let connection = Connection::open(&endpoint, Scope::Read, &hints::TOPICS)?;
        if let Some(wake) = self.wake.borrow().clone() {
            connection.on_event(move || wake());
            connection.call::<IgnoredAny>("sessions.subscribe", &json!({}), CALL_TIMEOUT)?;
        }
        self.agents_seen
            .borrow_mut()
            .extend(super::rows::agents_lately_active(
                &connection,
                CALL_TIMEOUT,
            )?);
        Ok(connection)
    }

    /// Gives the connection up, and chooses when to try again.
    fn lose(&self, cause: GatewayError) -> Error {
        let mut backoff = self.backoff.borrow_mut();
        if let Link::Open { since, .. } = &*self.link.borrow()
            && since.elapsed() >= STEADY_AFTER
        {
            backoff.reset();
        }
        self.link.replace(Link::Failed {
            retry_at: Instant::now() + backoff.after(cause.fault()),
            cause: cause.clone(),
        });
        self.unreadable(cause)
    }

    fn unreadable(&self, cause: GatewayError) -> Error {
        let name = self.name.clone();
        Unreadable { name, cause }.into()
    }

    /// Calls a method. It never logs in, since what was listed before an outage is stale after it.
    pub(super) fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: &Value,
    ) -> Result<T> {
        let answer = match &*self.link.borrow() {
            Link::Open { connection, .. } => connection.call(method, params, CALL_TIMEOUT),
            Link::Failed { cause, .. } => return Err(self.unreadable(cause.clone())),
            Link::Untried => return Err(self.unreadable(GatewayError::Closed)),
        };
        answer.map_err(|cause| match cause {
            GatewayError::CallRefused { .. } | GatewayError::Malformed(_) => self.unreadable(cause),
            _ => self.lose(cause),
        })
    }

    /// The hints that have come since the last call. `None` if some were lost, or the connection was.
    pub fn take_hints(&self) -> Option<Vec<Hint>> {
        let mut hints = Vec::new();
        loop {
            let received = match &*self.link.borrow() {
                Link::Open { connection, .. } => connection.receive(Duration::ZERO),
                Link::Untried | Link::Failed { .. } => return Some(hints),
            };
            match received {
                Ok(Received::Event(event)) => hints.push(Hint::of(&event)),
                Ok(Received::Nothing) => return Some(hints),
                Ok(Received::Gap) => {
                    self.stretch.set(self.stretch.get() + 1);
                    return None;
                }
                // The events that came before the end are handed over first.
                Err(_) if !hints.is_empty() => {
                    self.wake.borrow().iter().for_each(|wake| wake());
                    return Some(hints);
                }
                Err(cause) => {
                    self.lose(cause);
                    return None;
                }
            }
        }
    }

    /// Notes that an agent has a session. Returns whether that is news.
    pub fn note_agent(&self, id: &str) -> bool {
        self.agents_seen.borrow_mut().insert(id.to_owned())
    }

    /// The agents in its configuration, and the others that have been seen to have sessions.
    pub fn agents(self: &Rc<Self>) -> Result<Vec<RemoteAgent>> {
        self.connect()?;
        let answer: Value = self.call("agents.list", &json!({}))?;
        let mut agents = Vec::new();
        for listed in answer["agents"].as_array().into_iter().flatten() {
            let Some(id) = listed["id"].as_str() else {
                continue;
            };
            agents.push(RemoteAgent {
                gateway: self.clone(),
                id: id.to_owned(),
                name: listed["identity"]["name"].as_str().map(str::to_owned),
                is_configured: true,
            });
        }
        for id in self.agents_seen.borrow().iter() {
            if !agents.iter().any(|agent| agent.id == *id) {
                agents.push(RemoteAgent {
                    gateway: self.clone(),
                    id: id.clone(),
                    name: None,
                    is_configured: false,
                });
            }
        }
        Ok(agents)
    }
}

/// Whether the gateway turned a call down, as it does a method or a parameter that it does not know.
pub(super) fn is_refusal(error: &Error) -> bool {
    let cause = error.downcast_ref::<Unreadable>().map(|error| &error.cause);
    matches!(cause, Some(GatewayError::CallRefused { code, .. }) if code != "UNAVAILABLE")
}
