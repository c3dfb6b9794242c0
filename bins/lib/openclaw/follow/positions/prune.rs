//! Forgetting the positions of transcripts, stores and roots that are gone.

use anyhow::Result;

use super::{Positions, store_slot};
use crate::ledger::{Slot, slots};
use crate::openclaw::transcript::store::Store;
use crate::sys::time::Time;

/// Everything that a run follows.
#[derive(Default)]
pub struct Present<'a> {
    pub roots: Vec<String>,
    pub readable_stores: Vec<&'a Store>,
    /// Any transcript may still be in one of these, so all their positions stay.
    pub unreadable_stores: Vec<&'a Store>,
}

impl Present<'_> {
    /// Whether the thing that a slot is about still exists.
    fn includes(&self, slot: &Slot) -> bool {
        if let Some(root) = slots::tail::ROOT_VISITS.subject_of(slot) {
            return self.roots.iter().any(|known| known == root);
        }
        if slots::tail::STORE_VISITS.subject_of(slot).is_some() {
            let mut stores = self.readable_stores.iter().chain(&self.unreadable_stores);
            return stores.any(|store| *slot == store_slot(store));
        }
        if slots::tail::POSITIONS.subject_of(slot).is_some() {
            return self.includes_transcript(slot);
        }
        true
    }

    fn includes_transcript(&self, slot: &Slot) -> bool {
        let id_in =
            |store: &Store| slots::tail::positions_in(&store.location.path).subject_of(slot);
        let has_it = |store: &&Store| id_in(store).is_some_and(|id| store.stamp(id).is_some());
        let may_have_it = |store: &&Store| id_in(store).is_some();
        self.readable_stores.iter().any(has_it) || self.unreadable_stores.iter().any(may_have_it)
    }
}

impl Positions {
    /// Forgets what is not present. The ledger does so only once it has been missing for a while.
    pub fn prune(&mut self, present: &Present, now: Time) -> Result<()> {
        self.printed.retain(|slot, _| present.includes(slot));
        match &self.saved {
            Some(saved) => saved.prune(now, |slot| present.includes(slot)),
            None => Ok(()),
        }
    }
}
