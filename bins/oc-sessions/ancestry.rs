//! Which session was spawned under which, and by whom.
//!
//! OpenClaw does not always record the parent of a session that `spawn` makes, and never knows of
//! `--as`. So `spawn` notes both in the ledger, and here the notes fill the gaps.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use oc::ledger::{Ledger, StateOwner, slots};
use oc::wire::Session;
use serde::{Deserialize, Serialize};

/// Parents can form a cycle, so a walk up from a session ends after this many.
const MAX_ANCESTORS: usize = 31;

/// What the ledger holds about a session that `spawn` has made.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SpawnNote {
    /// The parent's key.
    pub parent: Option<String>,
    /// The agent of `--as`.
    #[serde(rename = "by")]
    pub spawner: Option<String>,
}

impl SpawnNote {
    pub fn save(self, ledger: &Ledger, key: &str) -> Result<()> {
        let slot = slots::sessions::SPAWNED.about(key);
        ledger.amend(&StateOwner::Sessions, &slot, |note| *note = self)
    }
}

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
