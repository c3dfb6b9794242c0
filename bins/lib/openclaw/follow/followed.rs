//! One store that is being followed, and how far the follower has got with it.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Error, Result, anyhow};
use lru::LruCache;

use super::faults::Fault;
use super::positions::{Begin, Positions};
use crate::openclaw::remote::Unreadable;
use crate::openclaw::storage::errors::is_failure_to_read;
use crate::openclaw::storage::index::Effort;
use crate::openclaw::transcript::deduplicator::Deduplicator;
use crate::openclaw::transcript::store::Store;
use crate::sys::time::Time;

const RECENT_SESSIONS: NonZeroUsize = NonZeroUsize::new(6).unwrap();

pub struct Followed {
    pub store: Store,
    /// The index of the root that it was found under.
    pub root: usize,
    /// Where that root led at the time.
    pub root_path: PathBuf,
    pub phase: Phase,
    pub access: Access,
    /// What has gone wrong since the last scan began.
    fault: Option<Fault>,
    last_held: Contents,
    /// An earlier run or drain has read it, so what is cut from it now was cut in an outage.
    pub was_read_before: bool,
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

/// Where a store had its sessions when it last had any.
#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Nothing,
    Files,
    Database,
    /// Only the ledger shows that it had some.
    Unknown,
}

impl Followed {
    pub fn new(
        store: Store,
        root: usize,
        root_path: PathBuf,
        acquaintance: Acquaintance,
        begin: Begin,
    ) -> Followed {
        Followed {
            store,
            root,
            root_path,
            fault: None,
            last_held: Contents::Nothing,
            was_read_before: acquaintance == Acquaintance::Known,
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

    pub fn scan(&mut self, effort: Effort) -> Result<()> {
        if let Err(error) = self.store.scan_with(effort) {
            self.become_unreadable(&error);
            return Err(error);
        }
        self.access = Access::Readable;
        self.fault = None;
        Ok(())
    }

    pub fn become_unreadable(&mut self, error: &Error) {
        self.access = Access::Unreadable;
        self.fault = Some(Fault::total(error));
    }

    /// Notes a problem with one file or session. A damaged line or archive hides no news, so it is
    /// no fault.
    pub fn note_problem(&mut self, error: &Error) {
        let hides_news = is_failure_to_read(error) || error.is::<Unreadable>();
        if self.fault.is_none() && hides_news {
            self.fault = Some(Fault::partial(error));
        }
    }

    /// Why the store, or a part of it, cannot be read.
    pub fn fault(&self) -> Option<Fault> {
        if self.is_readable() && !self.store.location.is_remote() && self.has_vanished() {
            return Some(Fault::total(&anyhow!(
                "the sessions in {} have vanished: restore them, or, if the agent was deleted on \
                 purpose, remove that directory and restart oc",
                self.path().display()
            )));
        }
        self.fault.clone()
    }

    /// A store whose sessions were all deleted by OpenClaw still has its database or its index.
    fn has_vanished(&self) -> bool {
        let store = &self.store;
        let location = &store.location;
        let has_no_files = || {
            // A directory of files that belongs to no agent has no index, and may well be emptied.
            let is_plain_directory = || location.agent.is_none() && location.sessions.exists();
            !store.has_live_files() && !is_plain_directory()
        };
        let has_lost_its_contents = match self.last_held {
            Contents::Nothing => false,
            Contents::Database => !store.is_sqlite(),
            Contents::Files | Contents::Unknown => !store.is_sqlite() && has_no_files(),
        };
        has_lost_its_contents && !location.index.exists()
    }

    pub fn has_held_sessions(&self) -> bool {
        self.last_held != Contents::Nothing
    }

    fn note_contents(&mut self) {
        if self.store.is_sqlite() {
            self.last_held = Contents::Database;
        } else if self.last_held != Contents::Database && self.store.has_live_files() {
            self.last_held = Contents::Files;
        }
    }

    pub fn after_scan(&mut self, positions: &mut Positions) -> Result<()> {
        self.note_contents();
        let is_found_empty = self.has_become_readable() && self.last_held == Contents::Nothing;
        if is_found_empty && positions.has_read_in(&self.store)? {
            self.last_held = Contents::Unknown;
        }
        match (&mut self.phase, self.access) {
            (Phase::Found { begin, .. }, Access::Readable) => {
                let begin = *begin;
                if self.store.location.is_remote() {
                    positions.recall_vanished(&mut self.store)?;
                }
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
        self.note_contents();
        if self.is_readable() {
            self.phase = Phase::Following;
            self.was_read_before = true;
            self.store.settle();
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
