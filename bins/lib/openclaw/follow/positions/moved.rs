//! Knowing a store by what it holds, so that one which was moved or copied keeps its positions.
//!
//! Positions are saved under a store's path. When a store turns up whose transcripts were read under
//! another path, the positions are copied to the new one. The old ones are pruned in time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Positions, slot};
use crate::ledger::{Slot, slots};
use crate::openclaw::{Position, Store, resolved};
use anyhow::Result;

/// The length of a UUID. OpenClaw's session ids are UUIDs, and those of other tools may be `1` or `chat`.
const UNIQUE_ID_LENGTH: usize = 36;

/// A transcript of the store that has a position under another path.
struct Namesake {
    id: Rc<str>,
    old_slot: Slot,
    position: Position,
}

impl Positions {
    /// The path of every store that this name has read.
    pub fn known_stores(&self) -> Result<BTreeSet<PathBuf>> {
        let Some(saved) = &self.saved else {
            return Ok(BTreeSet::new());
        };
        Ok(saved
            .names(&slots::tail::STORE_VISITS)?
            .into_iter()
            .map(PathBuf::from)
            .collect())
    }

    /// Takes over the positions under `old_path`, if that was this store. Returns whether it was.
    pub fn inherit(&mut self, store: &Store, old_path: &Path) -> Result<bool> {
        let namesakes = self.namesakes(store, old_path)?;
        let is_linked = resolved(old_path) == resolved(&store.location.path);
        let proves_it =
            |namesake: &Namesake| namesake.id.len() >= UNIQUE_ID_LENGTH || namesake.is_in(store);
        if !is_linked && !namesakes.iter().any(proves_it) {
            return Ok(false);
        }
        for namesake in &namesakes {
            let new_slot = slot(store, &namesake.id);
            let is_better = match self.get(&new_slot)? {
                None => true,
                // The store is back at an earlier path. Two copies may also have grown apart.
                Some(own) => own.time() < namesake.position.time() && namesake.is_in(store),
            };
            if is_better {
                self.copy(&namesake.old_slot, new_slot)?;
            }
        }
        Ok(true)
    }

    fn namesakes(&self, store: &Store, old_path: &Path) -> Result<Vec<Namesake>> {
        let mut namesakes = Vec::new();
        for id in store.ids() {
            let old_slot = slots::tail::position(old_path, &id);
            if let Some(position) = self.get(&old_slot)? {
                namesakes.push(Namesake {
                    id,
                    old_slot,
                    position,
                });
            }
        }
        Ok(namesakes)
    }

    /// What was printed and what was saved are copied apart, since the first may still lack its ack.
    fn copy(&mut self, old_slot: &Slot, new_slot: Slot) -> Result<()> {
        let Some(printed) = self.get(old_slot)? else {
            return Ok(());
        };
        if let Some(saved) = &self.saved
            && let Some(position) = saved.position(old_slot)?
        {
            self.note(new_slot.clone(), &position)?;
        }
        self.ahead.insert(new_slot, printed);
        Ok(())
    }
}

impl Namesake {
    /// A transcript that cannot be read proves nothing, and is reported when its turn comes.
    fn is_in(&self, store: &Store) -> bool {
        self.position
            .is_in(&mut store.transcript(&self.id))
            .unwrap_or(false)
    }
}
