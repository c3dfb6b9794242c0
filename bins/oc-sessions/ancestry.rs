//! Which session was spawned under which, and by whom.
//!
//! Where OpenClaw has no record, the notes that `spawn` leaves in the ledger fill the gaps.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use oc::ledger::spawns::SpawnNote;
use oc::ledger::{Ledger, StateOwner, slots};
use oc::wire::Session;

/// Parents can form a cycle, so a walk up from a session ends after this many.
const MAX_ANCESTORS: usize = 31;

/// Both maps are by the session's key.
#[derive(Default)]
pub struct Ancestry {
    notes: HashMap<String, SpawnNote>,
    parents: HashMap<String, String>,
}

impl Ancestry {
    pub fn load(state_dir: &Path) -> Result<Ancestry> {
        let mut ancestry = Ancestry::default();
        if let Some(ledger) = Ledger::existing(state_dir)? {
            let notes = ledger.recall_all(&StateOwner::Sessions, &slots::sessions::SPAWNED)?;
            ancestry.notes.extend(notes);
        }
        Ok(ancestry)
    }

    /// Gives each session that lacks a parent the one noted for it, and learns the parents of all.
    pub fn link<'a>(&mut self, sessions: impl Iterator<Item = &'a mut Session>) {
        self.parents.clear();
        for Session { session, .. } in sessions {
            if session.parent.is_none()
                && let Some(note) = self.notes.get(session.handle())
            {
                Arc::make_mut(session).parent = note.parent.clone();
            }
            if let Some(parent) = &session.parent {
                self.parents
                    .insert(session.handle().to_owned(), parent.clone());
            }
        }
    }

    pub fn spawner_of(&self, key: &str) -> Option<&str> {
        self.notes.get(key)?.spawner.as_deref()
    }

    /// The keys of a session's parent, that one's parent, and so on.
    pub fn ancestors_of(&self, key: &str) -> impl Iterator<Item = &str> {
        let parent_of = |key: &str| self.parents.get(key).map(String::as_str);
        std::iter::successors(parent_of(key), move |key| parent_of(key)).take(MAX_ANCESTORS)
    }
}
