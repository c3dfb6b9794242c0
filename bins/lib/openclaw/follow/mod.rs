//! Finding the stores, and looking for changes in them. When to look is decided in `watch`.

pub mod announce;
mod discover;
mod drain;
pub mod positions;

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use super::follow::announce::Announcer;
use super::follow::positions::{Begin, Positions};
use super::{Deduplicator, Location, Root, Store};
use crate::config::policy::Globs;
use crate::config::settings::Settings;
use crate::ledger::slots;
use crate::sys::time::{DAY, Time};
use crate::warn;
use crate::wire::{Output, Session, key};
use anyhow::{Error, Result};

use discover::{Acquaintance, FollowedRoot};

pub struct Options {
    pub begin: Begin,
    pub once: bool,
    pub raw: bool,
    pub agents: Globs,
    pub sessions: Globs,
}

impl Options {
    fn wants_agent(&self, id: Option<&str>, name: Option<&str>) -> bool {
        self.agents.is_empty()
            || [id, name]
                .into_iter()
                .flatten()
                .any(|agent| self.agents.match_word(agent))
    }

    pub fn wants(&self, of: &Session) -> bool {
        self.wants_agent(of.agent.as_deref(), of.agent_name.as_deref())
            && !key::is_internal(of.session.handle())
            && (self.sessions.is_empty() || self.sessions.match_session(&of.session))
    }
}

struct Followed {
    store: Store,
    /// The index of the root that it was found under.
    root: usize,
    acquaintance: Acquaintance,
    /// `Start` once every transcript that is history has its position.
    begin: Begin,
    readable: bool,
    /// The store has just been found, so its changes are not news in themselves.
    found: bool,
    /// The positions have just been chosen.
    begun: bool,
    recent: VecDeque<(Rc<str>, Deduplicator)>,
}

pub struct Follower {
    settings: Settings,
    roots: Vec<FollowedRoot>,
    stores: Vec<Followed>,
    options: Options,
    positions: Positions,
    announcer: Announcer,
    out: Output,
    /// The complaints made, so that a lasting fault is reported once.
    complaints: HashSet<String>,
    saved: Instant,
    pruned: Option<Instant>,
    pub stop: Arc<AtomicBool>,
}

impl Follower {
    pub fn new(
        settings: Settings,
        roots: Vec<Root>,
        options: Options,
        positions: Positions,
        out: Output,
    ) -> Follower {
        let roots = roots.into_iter().map(FollowedRoot::new).collect();
        let (stores, announcer, complaints, stop) = Default::default();
        Follower {
            settings,
            roots,
            stores,
            options,
            positions,
            announcer,
            out,
            complaints,
            saved: Instant::now(),
            pruned: None,
            stop,
        }
    }

    pub fn has_failed(&self) -> bool {
        !self.complaints.is_empty()
    }

    fn complain(&mut self, error: &Error) {
        let message = format!("{error:#}");
        if self.complaints.len() < 1000 && self.complaints.insert(message.clone()) {
            warn!("{message}");
        }
    }

    /// Looks at everything.
    pub fn scan(&mut self) -> Result<()> {
        self.positions.check_in_place()?;
        let known = self.stores.len();
        self.discover()?;
        for at in 0..self.stores.len() {
            let scanned = self.stores[at].store.scan();
            self.judge(at, scanned);
        }
        self.recognise_moved_stores()?;
        for Followed {
            store,
            begin,
            readable,
            begun,
            found,
            ..
        } in &mut self.stores
        {
            if *readable && *begin != Begin::Start {
                self.positions.begin(
                    store,
                    if let Begin::At(time) = *begin {
                        Some(time)
                    } else {
                        None
                    },
                )?;
                (*begin, *begun) = (Begin::Start, true);
            }
            if *readable && !*found {
                store.look_at_index(true);
            }
            // It had no chance to be read before now.
            *begin = if *begin == Begin::Now {
                Begin::At(Time::now())
            } else {
                *begin
            };
        }
        if self.stores.len() > known {
            let paths: Vec<_> = self
                .stores
                .iter()
                .map(|followed| followed.store.location.path.to_string_lossy())
                .collect();
            self.positions.note(slots::tail::STORES, &paths)?;
        }
        self.positions.save()?;
        self.positions.check_redemption()
    }

    fn judge<T>(&mut self, at: usize, looked: Result<T>) -> Option<T> {
        self.stores[at].readable = looked.is_ok();
        looked.inspect_err(|error| self.complain(error)).ok()
    }

    /// Does what can wait until the news is out.
    pub fn tidy(&mut self) -> Result<()> {
        self.stores
            .iter_mut()
            .filter(|followed| followed.readable)
            .for_each(|followed| followed.store.look_at_index(true));
        if self.pruned.is_none_or(|last| last.elapsed() > DAY) {
            self.pruned = Some(Instant::now());
            let roots: Vec<_> = self
                .roots
                .iter()
                .map(|followed| self.root_name(&followed.root))
                .collect();
            let stores: Vec<_> = self
                .stores
                .iter()
                .map(|followed| (&followed.store, followed.readable))
                .collect();
            self.positions.prune(&roots, &stores, Time::now())?;
            self.complaints.clear();
        }
        Ok(())
    }

    /// The directories in which something may happen. Some may not exist yet.
    pub fn directories(&self) -> Vec<PathBuf> {
        let of_store = |location: &Location| {
            [
                Some(location.sessions.clone()),
                location
                    .database
                    .as_ref()
                    .and_then(|path| path.parent())
                    .map(Path::to_owned),
            ]
        };
        let stores = self
            .stores
            .iter()
            .flat_map(|followed| of_store(&followed.store.location))
            .flatten();
        self.roots
            .iter()
            .flat_map(|followed| followed.root.watch_dirs())
            .chain(stores)
            .collect()
    }

    /// Looks at a file that has changed, unless it is part of a database. Returns whether it is.
    pub fn look_at(&mut self, path: &Path) -> bool {
        let mut of_database = false;
        for followed in &mut self.stores {
            let store = &mut followed.store;
            if store.location.is_of_database(path) {
                of_database = true;
            } else if path == store.location.index {
                store.look_at_index(false);
                followed
                    .recent
                    .iter()
                    .for_each(|(id, _)| store.put_back(id.clone()));
            } else if path.parent() == Some(&store.location.sessions) {
                store.look_at_file(&path.file_name().unwrap_or_default().to_string_lossy());
            }
        }
        of_database
    }

    /// Lets go of every database until it is next read.
    pub fn close_databases(&mut self) {
        for followed in &mut self.stores {
            followed.store.close_database();
        }
    }

    /// Looks for commits. Returns false if a store needs a whole [`scan`](Self::scan) first.
    pub fn look_at_databases(&mut self) -> bool {
        let mut ready = true;
        for at in 0..self.stores.len() {
            let was_readable = self.stores[at].readable;
            let looked = self.stores[at].store.look_at_database(false);
            if !was_readable {
                ready &= looked.is_err() || !self.stores[at].store.is_sqlite();
            } else if self.judge(at, looked) == Some(true) {
                let Followed { store, recent, .. } = &mut self.stores[at];
                recent.iter().for_each(|(id, _)| store.put_back(id.clone()));
            }
        }
        ready
    }
}
