//! Which transcripts hold each entry id, for finding the one that a fork was copied from.
//!
//! OpenClaw indexes entry ids only within a transcript, so SQLite has to try every older transcript
//! in turn. That is cheap for one new session, and quadratic for thousands. A [`Lineage`] is built
//! once those searches have cost as much as building it does.

use std::collections::HashMap;

use crate::openclaw::{hash, hash_on};

struct Transcript {
    id: String,
    key: String,
}

#[derive(Default)]
pub struct Lineage {
    /// Oldest first. A transcript's place here is its rank.
    transcripts: Vec<Transcript>,
    ranks: HashMap<String, u32>,
    /// Sorted. Each entry is here twice: by its id, and by its key and id.
    holdings: Vec<Holding>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Holding {
    hash: u32,
    rank: u32,
}

/// Which older transcripts to search.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    SameKey,
    AnyKey,
}

impl Lineage {
    /// Adds the next transcript in order of age.
    pub fn add_transcript(&mut self, id: String, key: String) {
        self.ranks.insert(id.clone(), self.transcripts.len() as u32);
        self.transcripts.push(Transcript { id, key });
    }

    pub fn add_entry(&mut self, transcript: &str, entry: &str) {
        if let Some(&rank) = self.ranks.get(transcript) {
            for scope in [Scope::SameKey, Scope::AnyKey] {
                self.holdings.push(self.holding(rank, entry, scope));
            }
        }
    }

    /// Ends the adding.
    pub fn sort(&mut self) {
        self.holdings.sort_unstable();
    }

    fn holding(&self, rank: u32, entry: &str, scope: Scope) -> Holding {
        let hash = match scope {
            Scope::SameKey => hash_on(hash(&self.transcripts[rank as usize].key), entry),
            Scope::AnyKey => hash(entry),
        };
        Holding {
            hash: hash as u32,
            rank,
        }
    }

    /// The older transcripts that probably hold this entry too, oldest first.
    /// `None` if the entry was written after the lineage was built.
    pub fn older(
        &self,
        transcript: &str,
        entry: &str,
        scope: Scope,
    ) -> Option<impl Iterator<Item = &str>> {
        let own = self.holding(*self.ranks.get(transcript)?, entry, scope);
        let end = self.holdings.binary_search(&own).ok()?;
        let start = self.holdings.partition_point(|other| other.hash < own.hash);
        let older = self.holdings[start..end]
            .iter()
            .filter(move |other| other.rank < own.rank);
        Some(older.map(|other| &*self.transcripts[other.rank as usize].id))
    }
}
