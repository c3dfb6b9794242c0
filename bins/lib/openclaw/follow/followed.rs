//! One store that is being followed, and how far the follower has got with it.

use std::num::NonZeroUsize;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use lru::LruCache;

use super::positions::{Begin, Positions};
use crate::openclaw::storage::index::Effort;
use crate::openclaw::transcript::deduplicator::Deduplicator;
use crate::openclaw::transcript::store::Store;
use crate::sys::time::Time;

const RECENT_SESSIONS: NonZeroUsize = NonZeroUsize::new(6).unwrap();

pub struct Followed {
    pub store: Store,
    /// The index of the root that it was found under.
    pub root: usize,
    pub phase: Phase,
    pub access: Access,
    /// The sessions that were active last, by id. Each keeps its deduplicator, so that it can go on
    /// at once, and each is looked at again when the index changes.
    recent: LruCache<Rc<str>, Deduplicator>,
}

/// A store goes from `Found`, through `Positioned` or `CatchingUp`, to `Following`.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// No scan has been able to read it yet.
    Found {
        acquaintance: Acquaintance,
        /// Where its transcripts with no position are to begin.
        begin: Begin,
    },
    /// Its transcripts have just been given their first positions. The first drain prints what
    /// comes after those, and does not announce the sessions that have nothing.
    Positioned,
    /// The first drain is still to come. It skips each transcript that is as an earlier run left it.
    CatchingUp,
    /// Every change is news, even one that is only in the index.
    Following,
}

/// What the name knows of a store under its present path.
#[derive(Clone, Copy, PartialEq)]
pub enum Acquaintance {
    /// The name has not read it yet. It may be any other store, moved or copied.
    New,
    /// An earlier run has read it. It may have been at another path in between.
    Known,
}

/// How the last look at a store went. Only a whole scan makes a store readable.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Readable,
    Unreadable,
}

impl Followed {
    pub fn new(store: Store, root: usize, acquaintance: Acquaintance, begin: Begin) -> Followed {
        Followed {
            store,
            root,
            phase: Phase::Found {
                acquaintance,
                begin,
            },
            access: Access::Unreadable,
            recent: LruCache::new(RECENT_SESSIONS),
        }
    }

    pub fn path(&self) -> &Path {
        &self.store.location.path
    }

    pub fn is_readable(&self) -> bool {
        self.access == Access::Readable
    }

    /// Whether the scan that has just been made is the first that could read it.
    pub fn has_become_readable(&self) -> bool {
        self.is_readable() && matches!(self.phase, Phase::Found { .. })
    }

    pub fn scan(&mut self) -> Result<()> {
        self.access = Access::Unreadable;
        self.store.scan()?;
        self.access = Access::Readable;
        Ok(())
    }

    pub fn after_scan(&mut self, positions: &mut Positions) -> Result<()> {
        match (&mut self.phase, self.access) {
            (Phase::Found { begin, .. }, Access::Readable) => {
                let begin = *begin;
                self.phase = self.choose_positions(begin, positions)?;
            }
            // What is written before the store can be read is news, so "now" must not move on.
            (Phase::Found { begin, .. }, Access::Unreadable) if *begin == Begin::Now => {
                *begin = Begin::At(Time::now());
            }
            (Phase::Following, Access::Readable) => self.store.look_at_index(Effort::Thorough),
            _ => {}
        }
        Ok(())
    }

    fn choose_positions(&self, begin: Begin, positions: &mut Positions) -> Result<Phase> {
        let since = match begin {
            Begin::Start => return Ok(Phase::CatchingUp),
            Begin::Now => None,
            Begin::At(time) => Some(time),
        };
        positions.begin(&self.store, since)?;
        Ok(Phase::Positioned)
    }

    pub fn after_drain(&mut self) {
        if self.is_readable() {
            self.phase = Phase::Following;
        } else if self.phase == Phase::Positioned {
            self.phase = Phase::CatchingUp;
        }
    }

    /// Has the next drain look at the recent sessions, whose entries in the index may have changed.
    pub fn recheck_recent(&mut self) {
        for (id, _) in &self.recent {
            self.store.put_back(id.clone());
        }
    }

    pub fn take_recent(&mut self, id: &Rc<str>) -> Option<Deduplicator> {
        self.recent.pop(id)
    }

    /// Keeps a session that has just had events, in place of the one that has been quiet longest.
    pub fn keep_active(&mut self, id: &Rc<str>, deduplicator: Deduplicator) {
        self.recent.put(id.clone(), deduplicator);
    }

    /// Keeps a session that was only looked at, if that pushes out no other. It is the first to go.
    pub fn keep_if_room(&mut self, id: &Rc<str>, deduplicator: Deduplicator) {
        if self.recent.len() < RECENT_SESSIONS.get() {
            self.recent.put(id.clone(), deduplicator);
            self.recent.demote(id);
        }
    }
}
