//! Staying in touch with the gateway: finding it, logging in, and trying again.
//!
//! The settings and OpenClaw's configuration are read anew for each try, so a corrected secret or
//! port needs no restart. While we cannot log in, we still ask whether the gateway is there.

mod visit;

use std::collections::HashSet;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use oc::config::policy::Policy;
use oc::config::settings::Settings;
use oc::openclaw::gateway::client::{self, Backoff, Connection, Endpoint, GatewayError, Scope};
use oc::openclaw::gateway::status::NEWS_TOPICS;
use oc::warn;

use self::visit::Visit;
use crate::observation::Observation;
use crate::rules;

pub const NO_GATEWAY: &str = "there is no gateway to watch: OpenClaw has no openclaw.json here, and OPENCLAW_GATEWAY_URL is not set";
/// A connection that lasts this long has worked, and the backoff starts over.
pub const STEADY_AFTER: Duration = Duration::from_secs(10);
const MOST_COMPLAINTS: usize = 100;

/// Where observations and complaints go, from any thread.
#[derive(Clone)]
struct Outlet {
    observations: SyncSender<Observation>,
    complaints: Arc<Mutex<HashSet<String>>>,
}

impl Outlet {
    fn tell(&self, observation: Observation) {
        // The judge goes away only when nobody reads the output, and the program is ending.
        self.observations.send(observation).ok();
    }

    /// Prints a line on stderr, unless it has been printed before.
    fn complain_once(&self, complaint: String) {
        let mut earlier = self
            .complaints
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if earlier.len() < MOST_COMPLAINTS && !earlier.contains(&complaint) {
            warn!("{complaint}");
            earlier.insert(complaint);
        }
    }
}

/// What is asked of the gateway, and when. It outlasts a connection.
struct Agenda {
    grace: Duration,
    /// The time between two looks while all is well.
    interval: Duration,
    /// `None` if the rule is off, so that no provider is ever called.
    quota_due: Option<Instant>,
}

pub struct Observer {
    outlet: Outlet,
    agenda: Agenda,
    endpoint: Option<Endpoint>,
    backoff: Backoff,
    next_login: Instant,
}

impl Observer {
    pub fn new(policy: &Policy, observations: SyncSender<Observation>) -> Observer {
        let grace = policy.gateway_grace();
        Observer {
            outlet: Outlet {
                observations,
                complaints: Arc::default(),
            },
            agenda: Agenda {
                grace,
                interval: rules::look_interval(grace),
                quota_due: rules::watches_quota(policy).then(Instant::now),
            },
            endpoint: None,
            backoff: Backoff::default(),
            next_login: Instant::now(),
        }
    }

    pub fn run(mut self) {
        loop {
            match Settings::load().and_then(|settings| Endpoint::find(&settings)) {
                Ok(Some(endpoint)) => self.approach(&endpoint),
                Ok(None) => {
                    self.outlet.complain_once(NO_GATEWAY.to_owned());
                    self.outlet.tell(Observation::NoGateway);
                    self.endpoint = None;
                }
                Err(error) => {
                    self.outlet.complain_once(format!("{error:#}"));
                    let reason = format!("{error:#}");
                    self.outlet.tell(Observation::Misconfigured(reason));
                }
            }
            sleep(self.pause());
        }
    }

    /// The wait until the next login, or until the next look if that comes sooner.
    fn pause(&self) -> Duration {
        match self.next_login.checked_duration_since(Instant::now()) {
            Some(until_login) => until_login.min(self.agenda.interval),
            None => self.agenda.interval,
        }
    }

    fn approach(&mut self, endpoint: &Endpoint) {
        if self.endpoint.as_ref() != Some(endpoint) {
            self.endpoint = Some(endpoint.clone());
            self.next_login = Instant::now();
            let address = endpoint.address.to_string();
            self.outlet.tell(Observation::Found(address));
        }
        if Instant::now() < self.next_login {
            if !self.backoff.is_waiting_for_an_absent_gateway() {
                self.probe(endpoint);
            }
            return;
        }
        let error = self.stay_connected(endpoint);
        if error == GatewayError::NoCredentials {
            self.outlet.complain_once(format!(
                "the gateway at {} is watched only for whether it is up, because {error}",
                endpoint.address
            ));
            self.probe(endpoint);
            return;
        }
        if error.fault() != client::Fault::Absent {
            let complaint = format!("the gateway at {}: {error}", endpoint.address);
            self.outlet.complain_once(complaint);
        }
        self.next_login = Instant::now() + self.backoff.after(error.fault());
        self.outlet.tell(Observation::Failed(error));
    }

    /// Returns why the connection ended, or could not be made.
    fn stay_connected(&mut self, endpoint: &Endpoint) -> GatewayError {
        let connection = match Connection::open(endpoint, Scope::Read, &NEWS_TOPICS) {
            Ok(connection) => connection,
            Err(error) => return error,
        };
        let began = Instant::now();
        let error = Visit::new(connection, &self.outlet, &mut self.agenda).run();
        if began.elapsed() >= STEADY_AFTER {
            self.backoff.reset();
        }
        error
    }

    fn probe(&mut self, endpoint: &Endpoint) {
        let Err(error) = client::probe(endpoint) else {
            self.outlet.tell(Observation::Heard);
            return;
        };
        if error == GatewayError::NotListening {
            // The gateway that comes back may have been told our secret.
            self.next_login = Instant::now();
        }
        self.outlet.tell(Observation::Failed(error));
    }
}
