//! Positions in the sessions that are read through a gateway.

use std::time::Duration;

use anyhow::Result;

use super::{Positions, slot};
use crate::ledger::slots;
use crate::openclaw::transcript::position::Position;
use crate::openclaw::transcript::store::Store;

const MOMENT: Duration = Duration::from_millis(1);

impl Positions {
    /// Where to read a session that has appeared in a gateway's list: from its top, but for the
    /// history that it has brought along.
    pub(in crate::openclaw::follow) fn of_listed_newcomer(
        &mut self,
        store: &Store,
        id: &str,
    ) -> Result<Position> {
        let Some(listing) = store.listing() else {
            return Ok(Position::default());
        };
        self.forget_future_start()?;
        let began = self.began.map(|began| began - listing.clock_lag());
        // After a rewind a key has a new session, which starts with entries of the old one.
        let mut predecessor_read_until = None;
        if let Some(predecessor) = listing.predecessor(id)
            && let Some(position) = self.get(&slot(store, predecessor))?
        {
            predecessor_read_until = position.last_entry_at().map(|time| time + MOMENT);
        }
        let since = began.max(listing.forked_at(id)).max(predecessor_read_until);
        Ok(since.map_or_else(Position::default, Position::at))
    }

    /// Tells a store of the sessions that the last run was following there, and that are gone.
    pub(in crate::openclaw::follow) fn recall_vanished(&self, store: &mut Store) -> Result<()> {
        let Some(saved) = &self.saved else {
            return Ok(());
        };
        for id in saved.subjects(&slots::tail::positions_in(&store.location.path))? {
            if store.stamp(&id).is_none()
                && let Some(position) = self.get(&slot(store, &id))?
                && let Some(listed_as) = &position.listed_as
                && !self.is_further_elsewhere(&id, &position)?
                && let Some(listing) = store.listing_mut()
            {
                listing.add_vanished(&id, &listed_as.key);
            }
        }
        Ok(())
    }

    /// Whether the session has been read on from this position in another store, such as its files.
    fn is_further_elsewhere(&self, id: &str, position: &Position) -> Result<bool> {
        for path in self.known_stores()? {
            let other = self.get(&slots::tail::position(&path, id))?;
            if other.is_some_and(|other| other.progress() > position.progress()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
