//! What the board shows that no record tells: the gateway, the hosts, the alerts that stand, and the mutes.

use std::cmp::Reverse;

use anyhow::Result;
use oc::ledger::fleet::KnownHosts;
use oc::ledger::{Ledger, Lock, LockName, LockState, StandingAlert};
use oc::openclaw::gateway::client::{self, Endpoint};
use oc::sys::time::Time;

use crate::context::Context;
use crate::mute::{self, Mute};

#[derive(Clone, Copy, PartialEq)]
pub enum Gateway {
    Up,
    Down,
    Unknown,
}

pub struct Surroundings {
    pub gateway: Gateway,
    /// `None` if the ledger cannot be read.
    pub remembered: Option<Remembered>,
}

#[derive(Default)]
pub struct Remembered {
    /// The worst first.
    pub alerts: Vec<AlertOnHost>,
    pub mutes: Vec<Mute>,
    pub hosts: KnownHosts,
}

pub struct AlertOnHost {
    /// `None` for an alert of this machine's.
    pub host: Option<String>,
    pub alert: StandingAlert,
}

impl Surroundings {
    pub fn look(context: &Context, now: Time) -> Surroundings {
        let gateway = match Endpoint::find(&context.settings) {
            _ if !context.has_openclaw => Gateway::Unknown,
            Ok(Some(endpoint)) if client::probe(&endpoint).is_ok() => Gateway::Up,
            Ok(Some(_)) => Gateway::Down,
            Ok(None) | Err(_) => Gateway::Unknown,
        };
        Surroundings {
            gateway,
            remembered: recall(context, now).ok(),
        }
    }

    /// Whether it will stay as it is until some record says otherwise.
    pub fn is_calm(&self) -> bool {
        // A host's heartbeat tells of its alerts some time after their records have passed.
        let is_settled = |it: &Remembered| it.mutes.is_empty() && it.hosts.is_empty();
        self.gateway != Gateway::Down && self.remembered.as_ref().is_some_and(is_settled)
    }

    /// Whether a run on this host can be going on. An unfinished one has ended with its gateway.
    pub fn may_run_on(&self, other_host: Option<&str>) -> bool {
        let Some(name) = other_host else {
            return self.gateway != Gateway::Down;
        };
        let host = self.remembered.as_ref().and_then(|it| it.hosts.get(name));
        host.is_none_or(|host| !host.is_quiet)
    }
}

fn recall(context: &Context, now: Time) -> Result<Remembered> {
    let Some(ledger) = Ledger::existing(&context.settings.state_dir())? else {
        return Ok(Remembered::default());
    };
    let name = feed_name(context);
    let own = ledger.standing_alerts(name)?.into_iter();
    let mut alerts: Vec<_> = own.map(|alert| AlertOnHost { host: None, alert }).collect();
    let hosts = ledger.known_hosts(name)?;
    for (name, host) in hosts.iter().filter(|(_, host)| !host.is_quiet) {
        let reported = host.heartbeat.as_ref().and_then(|it| it.alerts.clone());
        for alert in reported.unwrap_or_default() {
            let host = Some(name.clone());
            alerts.push(AlertOnHost { host, alert });
        }
    }
    alerts.sort_by_key(|standing| Reverse(standing.alert.level));
    Ok(Remembered {
        alerts,
        mutes: mute::in_force(&ledger, now)?,
        hosts,
    })
}

/// Whose alerts count: our own feed's, or else the running monitor's, or else an unnamed feed's.
fn feed_name(context: &Context) -> &str {
    if let Some(name) = &context.feed_name {
        return name;
    }
    match Lock::state(&context.settings.state_dir(), &LockName::Monitor) {
        LockState::Free => "default",
        LockState::TakenBy(_) | LockState::TakenUnsigned => "monitor",
    }
}
