//! Knowing a store by what it holds, so that one which was moved or copied keeps its positions.
//!
//! Positions are saved under a store's path. When a store turns up whose transcripts were read under
//! another path, the positions are copied to the new one. The old ones are pruned in time.
//! A store's files and its gateway count as two paths to it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;

use super::{Positions, slot};
use crate::ledger::{Slot, slots};
use crate::openclaw::discover::location::resolved;
use crate::openclaw::discover::source::is_gateway;
use crate::openclaw::transcript::position::Position;
use crate::openclaw::transcript::store::Store;
use crate::sys::time::DAY;

/// The length of a UUID. OpenClaw's session ids are UUIDs, and those of other tools may be `1` or `chat`.
const UNIQUE_ID_LENGTH: usize = 36;

/// The ledger keeps the position in a session that is gone for longer than this.
const SURELY_KEPT: Duration = DAY.saturating_mul(27);

/// A transcript of the store that has a position under another path.
struct SharedTranscript {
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
        let paths = saved.subjects(&slots::tail::STORE_VISITS)?;
        Ok(paths.into_iter().map(PathBuf::from).collect())
    }

    /// Takes over the positions under `old_path`, if that was this store. Returns whether it was.
    pub fn inherit(&mut self, store: &Store, old_path: &Path) -> Result<bool> {
        let transcripts = self.shared_transcripts(store, old_path)?;
        let is_linked = resolved(old_path) == resolved(&store.location.path);
        // A short id may be in two stores by chance, so then the entries must match too.
        let proves_it =
            |shared: &SharedTranscript| shared.id.len() >= UNIQUE_ID_LENGTH || shared.is_in(store);
        if !is_linked && !transcripts.iter().any(proves_it) {
            return Ok(false);
        }
        // A gateway shows only some of the entries, so a position's own may not be found there.
        let has_gateway = store.location.is_remote() || is_gateway(old_path);
        for shared in &transcripts {
            let new_slot = slot(store, &shared.id);
            let is_better = match self.get(&new_slot)? {
                None => true,
                // The store is back at an earlier path. Two copies may also have grown apart.
                Some(own) => {
                    own.progress() < shared.position.progress()
                        && (has_gateway || shared.is_in(store))
                }
            };
            if is_better {
                self.copy(&shared.old_slot, new_slot)?;
            }
        }
        if is_gateway(old_path) && !store.location.is_remote() {
            self.pass_forgotten_sessions(store, &transcripts)?;
        }
        Ok(true)
    }

    /// The files still have the sessions that ended long ago, while the gateway was read. Their
    /// positions have been pruned, and without one they would be news.
    fn pass_forgotten_sessions(
        &mut self,
        store: &Store,
        shared: &[SharedTranscript],
    ) -> Result<()> {
        let times = shared.iter().filter_map(|shared| shared.position.time());
        let remembered_since = times.max().map(|last_read| last_read - SURELY_KEPT);
        if remembered_since > self.began {
            self.begin(store, remembered_since)?;
        }
        Ok(())
    }

    fn shared_transcripts(&self, store: &Store, old_path: &Path) -> Result<Vec<SharedTranscript>> {
        let mut transcripts = Vec::new();
        for id in store.ids() {
            let old_slot = slots::tail::position(old_path, &id);
            if let Some(position) = self.get(&old_slot)? {
                transcripts.push(SharedTranscript {
                    id,
                    old_slot,
                    position,
                });
            }
        }
        Ok(transcripts)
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
        self.printed.insert(new_slot, printed);
        Ok(())
    }
}

impl SharedTranscript {
    /// A transcript that cannot be read proves nothing, and is reported when its turn comes.
    fn is_in(&self, store: &Store) -> bool {
        self.position
            .is_in(&mut store.transcript(&self.id))
            .unwrap_or(false)
    }
}
