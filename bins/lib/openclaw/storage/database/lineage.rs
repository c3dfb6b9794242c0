//! An index, in memory, of which transcripts hold each entry id.
//!
//! It keeps only a short hash of each id, so its answers are candidates for the database to confirm.

use std::collections::HashMap;

use crate::openclaw::hashing::{hash, hash_on};

/// Which older transcripts to search.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// Those of the same session key, as after a rewind.
    SameKey,
    /// All of them, as after a fork, which has a key of its own.
    AnyKey,
}

#[derive(Default)]
pub struct Lineage {
    /// Oldest first. A transcript's index here is its rank.
    transcripts: Vec<Transcript>,
    /// By transcript id.
    ranks: HashMap<String, u32>,
    /// Sorted. Each entry is here once for each [`Scope`].
    occurrences: Vec<Occurrence>,
}

struct Transcript {
    id: String,
    key: String,
}

/// An entry in a transcript. The order puts those of one entry together, the oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Occurrence {
    hash: u32,
    rank: u32,
}

impl Lineage {
    /// Adds the next transcript in order of age.
    pub fn add_transcript(&mut self, id: String, key: String) {
        self.ranks.insert(id.clone(), self.transcripts.len() as u32);
        self.transcripts.push(Transcript { id, key });
    }

    pub fn add_entry(&mut self, transcript: &str, entry_id: &str) {
        if let Some(&rank) = self.ranks.get(transcript) {
            for scope in [Scope::SameKey, Scope::AnyKey] {
                self.occurrences
                    .push(self.occurrence(rank, entry_id, scope));
            }
        }
    }

    /// Makes it ready for [`older`](Self::older), once everything has been added.
    pub fn finish(&mut self) {
        self.occurrences.sort_unstable();
    }

    fn occurrence(&self, rank: u32, entry_id: &str, scope: Scope) -> Occurrence {
        let hash = match scope {
            Scope::SameKey => hash_on(hash(&self.transcripts[rank as usize].key), entry_id),
            Scope::AnyKey => hash(entry_id),
        };
        Occurrence {
            hash: hash as u32,
            rank,
        }
    }

    /// The older transcripts that probably hold this entry too, oldest first.
    /// `None` if the entry was written after the lineage was built.
    pub fn older(
        &self,
        transcript: &str,
        entry_id: &str,
        scope: Scope,
    ) -> Option<impl Iterator<Item = &str>> {
        let own = self.occurrence(*self.ranks.get(transcript)?, entry_id, scope);
        let end = self.occurrences.binary_search(&own).ok()?;
        let start = self
            .occurrences
            .partition_point(|other| other.hash < own.hash);
        let older = self.occurrences[start..end]
            .iter()
            .filter(move |other| other.rank < own.rank);
        Some(older.map(|other| &*self.transcripts[other.rank as usize].id))
    }
}
