//! What `oc-nats` knows of a fleet, for the board, `status` and `doctor` to read.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Ledger, StandingAlert, StateOwner, slots};
use crate::sys::time::Time;

/// What a host says of itself, once for each keepalive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heartbeat {
    /// The time until the next one.
    pub every: Duration,
    pub takes_orders: bool,
    /// The worst of its alerts that stand. `None` from a publisher that cannot know them.
    pub alerts: Option<Vec<StandingAlert>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KnownHost {
    /// When the collector last heard from it. The ledger's time may be three keepalives behind.
    pub heard: Time,
    pub is_quiet: bool,
    /// Its last one, if it has sent more than records.
    pub heartbeat: Option<Heartbeat>,
}

/// By name.
pub type KnownHosts = BTreeMap<String, KnownHost>;

impl Ledger {
    /// The hosts that `oc-nats sub` has heard from under a `--name`.
    pub fn known_hosts(&self, name: &str) -> Result<KnownHosts> {
        let hosts = self.recall(&StateOwner::Nats(name.into()), &slots::nats::HOSTS)?;
        Ok(hosts.unwrap_or_default())
    }

    /// Why the feed with this name cannot use the broker now.
    pub fn broker_outage(&self, name: &str) -> Result<Option<String>> {
        let outage = self.recall(&StateOwner::Fleet, &slots::fleet::OUTAGES.about(name))?;
        Ok(outage.flatten())
    }

    pub fn set_broker_outage(&self, name: &str, why: Option<String>) -> Result<()> {
        let slot = slots::fleet::OUTAGES.about(name);
        self.amend(&StateOwner::Fleet, &slot, |outage| *outage = why)
    }
}
