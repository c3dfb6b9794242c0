//! The part of the ledger that a run reads and writes, and how a casual run is kept off a feed's.
//!
//! A feed and a glance at a terminal can both run under the default name. If the glance moved the
//! feed's positions, the feed would never deliver what the glance showed. So a run that is less of a
//! feed than the name has seen is an onlooker: it reads the name's slots, and writes its own.

use anyhow::Result;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::ledger::{Family, Slot, StateStore, StateWrite, slots};
use crate::openclaw::transcript::position::Position;
use crate::sys::time::Time;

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

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Owner,
    Onlooker,
}

/// What the ledger has under one name, as this run sees it.
pub struct Saved {
    pub(super) this_use: Use,
    pub(super) state: StateStore,
    role: Role,
}

impl Saved {
    /// For a run that was given its name, and so owns the name's positions.
    pub fn as_owner(mut state: StateStore, this_use: Use) -> Result<Saved> {
        record_use(&mut state, this_use)?;
        Ok(Saved {
            this_use,
            state,
            role: Role::Owner,
        })
    }

    /// For a run that was given no name.
    pub fn as_owner_or_onlooker(mut state: StateStore, this_use: Use) -> Result<Saved> {
        let strongest = record_use(&mut state, this_use)?;
        let role = if this_use < strongest {
            Role::Onlooker
        } else {
            Role::Owner
        };
        Ok(Saved {
            this_use,
            state,
            role,
        })
    }

    fn is_onlooker(&self) -> bool {
        self.role == Role::Onlooker
    }

    fn own<T: DeserializeOwned>(&self, slot: &Slot) -> Result<Option<T>> {
        match self.role {
            Role::Owner => self.state.get(slot),
            Role::Onlooker => self.state.get(&slots::tail::onlookers(slot)),
        }
    }

    pub(super) fn get<T: DeserializeOwned>(&self, slot: &Slot) -> Result<Option<T>> {
        match self.own(slot)? {
            None if self.is_onlooker() => self.state.get(slot),
            own => Ok(own),
        }
    }

    /// An onlooker goes on from its own position or the feed's, whichever is further.
    pub(super) fn position(&self, slot: &Slot) -> Result<Option<Position>> {
        let own: Option<Position> = self.own(slot)?;
        if !self.is_onlooker() {
            return Ok(own);
        }
        let feed: Option<Position> = self.state.get(slot)?;
        Ok(feed.into_iter().chain(own).max_by_key(Position::progress))
    }

    /// What each slot of a family is about.
    pub(super) fn subjects(&self, family: &Family) -> Result<Vec<String>> {
        let mut members = self.state.list::<IgnoredAny>(family)?;
        if self.is_onlooker() {
            members.extend(self.state.list(&slots::tail::onlookers_family(family))?);
        }
        Ok(members.into_keys().collect())
    }

    /// A write that is still to be carried out.
    pub(super) fn prepare(&mut self, slot: &Slot, value: &impl Serialize) -> Result<StateWrite> {
        if self.is_onlooker() {
            return self.state.prepare(&slots::tail::onlookers(slot), value);
        }
        self.state.prepare(slot, value)
    }

    /// Forgets, in time, the slots about things that no longer exist. An onlooker forgets only its own.
    pub(super) fn prune(&self, now: Time, exists: impl Fn(&Slot) -> bool) -> Result<()> {
        let own = match self.role {
            Role::Owner => Family::ALL,
            Role::Onlooker => slots::tail::ONLOOKER,
        };
        self.state.prune(&own, now, |slot| {
            exists(&slots::tail::without_onlooker(slot))
        })
    }
}

/// Returns the strongest use that the name has had, this one included.
fn record_use(state: &mut StateStore, this_use: Use) -> Result<Use> {
    let recorded: Option<Use> = state.get(&slots::tail::STRONGEST_USE)?;
    // A ledger from oc 0.1 has no record, but shows whether acks came back.
    let implied = if state.was_acknowledged {
        Use::Acknowledged
    } else {
        Use::Once
    };
    let strongest = recorded.unwrap_or(implied).max(this_use);
    if recorded != Some(strongest) {
        state.save(&slots::tail::STRONGEST_USE, &strongest)?;
    }
    Ok(strongest)
}
