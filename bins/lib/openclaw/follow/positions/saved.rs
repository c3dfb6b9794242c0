//! The part of the ledger that a run reads and writes, and how a casual run is kept off a feed's.
//!
//! A feed and a glance at a terminal can both run under the default name. If the glance moved the
//! feed's positions, the feed would never deliver what the glance showed. So a run that is less of a
//! feed than the name has seen is an onlooker: it reads the name's slots, and writes its own.

use crate::ledger::{StateStore, StateWrite};
use crate::openclaw::Position;
use crate::sys::time::Time;
use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Stands before each slot that an onlooker writes.
const ONLOOKER: &str = "onlooker/";
const STRONGEST_USE: &str = "used_as";

/// How a run uses its name, from the most casual way to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Use {
    /// It stops at the end.
    Once,
    /// It waits for more.
    Following,
    /// It has `--ack`.
    Acknowledged,
}

pub struct Saved {
    pub memory: StateStore,
    /// Empty, or [`ONLOOKER`].
    prefix: &'static str,
}

impl Saved {
    /// For a run that was given its name, and so owns the name's positions.
    pub fn as_owner(mut memory: StateStore, this_use: Use) -> Result<Saved> {
        record_use(&mut memory, this_use)?;
        Ok(Saved { memory, prefix: "" })
    }

    /// For a run that was given no name.
    pub fn as_owner_or_onlooker(mut memory: StateStore, this_use: Use) -> Result<Saved> {
        let strongest = record_use(&mut memory, this_use)?;
        let prefix = if this_use < strongest { ONLOOKER } else { "" };
        Ok(Saved { memory, prefix })
    }

    fn is_onlooker(&self) -> bool {
        !self.prefix.is_empty()
    }

    fn own<T: DeserializeOwned>(&self, slot: &str) -> Result<Option<T>> {
        self.memory.get(&format!("{}{slot}", self.prefix))
    }

    pub fn get<T: DeserializeOwned>(&self, slot: &str) -> Result<Option<T>> {
        match self.own(slot)? {
            None if self.is_onlooker() => self.memory.get(slot),
            own => Ok(own),
        }
    }

    /// An onlooker goes on from its own position or the feed's, whichever is further.
    pub fn position(&self, slot: &str) -> Result<Option<Position>> {
        let own: Option<Position> = self.own(slot)?;
        if !self.is_onlooker() {
            return Ok(own);
        }
        let feed: Option<Position> = self.memory.get(slot)?;
        Ok(feed.into_iter().chain(own).max_by_key(Position::time))
    }

    /// The names of the slots that start with `prefix`, without it.
    pub fn names(&self, prefix: &str) -> Result<Vec<String>> {
        let mut slots = self.memory.list::<serde::de::IgnoredAny>(prefix)?;
        if self.is_onlooker() {
            slots.extend(self.memory.list(&format!("{ONLOOKER}{prefix}"))?);
        }
        Ok(slots.into_iter().map(|(name, _)| name).collect())
    }

    /// A write that is still to be carried out.
    pub fn write(&mut self, slot: &str, value: &impl Serialize) -> Result<StateWrite> {
        if self.is_onlooker() {
            return self.memory.prepare(&format!("{ONLOOKER}{slot}"), value);
        }
        self.memory.prepare(slot, value)
    }

    /// Forgets, in time, the slots about things that no longer exist. An onlooker forgets only its own.
    pub fn prune(&self, now: Time, exists: impl Fn(&str) -> bool) -> Result<()> {
        self.memory.prune(self.prefix, now, |slot| {
            exists(slot.strip_prefix(ONLOOKER).unwrap_or(slot))
        })
    }
}

/// Returns the strongest use that the name has had, this one included.
fn record_use(memory: &mut StateStore, this_use: Use) -> Result<Use> {
    let recorded: Option<Use> = memory.get(STRONGEST_USE)?;
    // A ledger from oc 0.1 has no record, but shows whether acks came back.
    let implied = if memory.was_acknowledged {
        Use::Acknowledged
    } else {
        Use::Once
    };
    let strongest = recorded.unwrap_or(implied).max(this_use);
    if recorded != Some(strongest) {
        memory.save(STRONGEST_USE, &strongest)?;
    }
    Ok(strongest)
}
