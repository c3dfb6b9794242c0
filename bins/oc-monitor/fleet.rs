//! What the monitor knows of a fleet. It asks oc-nats or the ledger, and never talks to the broker.

use anyhow::Result;
use oc::config::fleet::{self, Role};
use oc::config::settings::Settings;
use oc::ledger::Ledger;
use oc::sys::time::Time;
use serde::Serialize;

use crate::sink::{self, Values};
use crate::stages::{self, Stage};

/// A host, as `status` shows it.
#[derive(Serialize)]
pub struct HostStatus {
    pub name: String,
    pub heard: Time,
    pub quiet: bool,
    /// `None` if it has not said.
    pub takes_orders: Option<bool>,
}

/// The hosts that a collector's feed has heard from.
pub fn hosts(settings: &Settings, ledger: &Ledger) -> Result<Vec<HostStatus>> {
    let mut hosts = Vec::new();
    if fleet::is_collector(settings) {
        for (name, host) in ledger.known_hosts(stages::NAME)? {
            hosts.push(HostStatus {
                name,
                heard: host.heard,
                quiet: host.is_quiet,
                takes_orders: host.heartbeat.map(|it| it.takes_orders),
            });
        }
    }
    Ok(hosts)
}

/// Why the feed cannot use the broker now.
pub fn outage(settings: &Settings, ledger: &Ledger) -> Option<String> {
    match Role::load(settings).ok()? {
        Role::Host | Role::Collector => ledger.broker_outage(stages::NAME).ok()?,
        Role::Off => None,
    }
}

/// Tries a role with the broker, with `overrides` in the environment, and says what was found.
pub fn check(role: Role, overrides: &Values) -> Result<String> {
    let end = match role {
        Role::Host => "pub",
        Role::Collector => "sub",
        Role::Off => return Ok("in no fleet".to_owned()),
    };
    sink::run_stage(&Stage::ours("oc-nats", &[end, "--check"]), overrides, "")
}
