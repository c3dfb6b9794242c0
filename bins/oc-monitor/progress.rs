//! How far the monitor's oc-tail has read, according to the ledger.

use anyhow::Result;
use oc::ledger::{Ledger, StateOwner, slots};
use oc::openclaw::Position;
use oc::sys::time::Time;

use crate::stages;

/// The owner of the feed's positions.
pub fn owner() -> StateOwner {
    StateOwner::Tail(stages::NAME.into())
}

/// The stores in which the feed has positions.
pub fn stores(ledger: &Ledger) -> Result<Vec<String>> {
    let stores = ledger.recall(&owner(), &slots::tail::STORES)?;
    Ok(stores.unwrap_or_default())
}

/// The time in the last keepalive that got to the sink.
pub fn keepalive(ledger: &Ledger) -> Result<Option<Time>> {
    let of_tail: Option<Time> = ledger.recall(&owner(), &slots::tail::ALIVE)?;
    // A collector that has no OpenClaw has no oc-tail either.
    let of_nats = ledger.recall(&StateOwner::Nats(stages::NAME.into()), &slots::nats::ALIVE)?;
    Ok(of_tail.max(of_nats))
}

/// The time of the newest entry that the feed has passed. One dated in the future does not count.
pub fn last_event(ledger: &Ledger, now: Time) -> Result<Option<Time>> {
    let positions = ledger.recall_all::<Position>(&owner(), &slots::tail::POSITIONS)?;
    let times = positions.values().filter_map(Position::time);
    Ok(times.filter(|time| !time.is_ahead_of(now)).max())
}
