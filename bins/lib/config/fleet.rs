//! This machine's part in a fleet: many hosts that publish to NATS, and a collector that reads it.

use std::str::FromStr;

use anyhow::Result;
use strum::{IntoStaticStr, VariantArray};

use super::choice;
use super::settings::Settings;
use crate::text::percent_decoded;

/// What `OC_FLEET` makes of the monitor.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// It publishes its feed, and has no chat of its own.
    Host,
    /// It takes the hosts' records to its chat.
    Collector,
    /// It is in no fleet.
    Off,
}

impl Role {
    pub fn load(settings: &Settings) -> Result<Role> {
        Ok(settings.choice("OC_FLEET")?.unwrap_or(Role::Off))
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(text: &str) -> Result<Role, String> {
        choice::parse(text)
    }
}

/// The monitor reports a role that is wrong, and a filter must work beside one.
pub fn is_host(settings: &Settings) -> bool {
    matches!(Role::load(settings), Ok(Role::Host))
}

pub fn is_collector(settings: &Settings) -> bool {
    matches!(Role::load(settings), Ok(Role::Collector))
}

/// Whether this host has opted in to the collector's orders. A value that is wrong is a no.
pub fn accepts_orders(settings: &Settings) -> bool {
    settings.is_on("OC_FLEET_ORDERS").unwrap_or(false)
}

/// The passwords and tokens in `NATS_URL`, as they are written there and decoded.
pub fn secrets(settings: &Settings) -> Vec<String> {
    let urls = settings.get("NATS_URL").unwrap_or_default();
    let mut secrets = Vec::new();
    for url in urls.split(',') {
        let address = url.split_once("://").map_or(url, |(_scheme, rest)| rest);
        if let Some((login, _server)) = address.rsplit_once('@') {
            let secret = login.split_once(':').map_or(login, |(_user, rest)| rest);
            secrets.extend([secret.to_owned(), percent_decoded(secret)]);
        }
    }
    secrets
}
