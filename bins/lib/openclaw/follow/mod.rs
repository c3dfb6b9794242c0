//! Following OpenClaw's stores: finding them, looking for changes, and printing what is new.
//!
//! A [`Follower`] works in two steps. A *look* notes which transcripts have changed:
//! [`Follower::scan`] looks at everything, and the `look_at` methods only where a file notification
//! points. Then [`Follower::drain`] prints the news in those transcripts, and moves their
//! [`positions`]. The caller decides when to do either. A store may be read through a gateway,
//! whose events take the place of file notifications.

mod alerts;
pub mod announce;
mod complaints;
mod drain;
mod faults;
mod followed;
mod gateways;
mod options;
pub mod positions;
mod roots;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use anyhow::Result;

use crate::config::settings::Settings;
use crate::ledger::slots;
use crate::openclaw::discover::root::Root;
use crate::openclaw::remote::Wake;
use crate::openclaw::storage::index::Effort;
use crate::openclaw::transcript::reader::Threads;
use crate::sys::time::{DAY, Time};
use crate::wire::Output;
use announce::Announcer;
use complaints::Complaints;
use faults::Faults;
use followed::{Access, Followed};
use positions::{Positions, Present};
use roots::FollowedRoot;

pub use options::Options;

/// What a changed file turned out to be.
#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    /// A database or its log. [`Follower::look_at_databases`] finds what has changed in it.
    Database,
    Other,
}

/// What a look at the databases or the gateways leaves to do.
#[derive(Clone, Copy, PartialEq)]
pub enum NextStep {
    Drain,
    /// A database can be read again, or a connection was lost or is due. That takes a [`Follower::scan`].
    Scan,
}

pub struct Follower {
    settings: Settings,
    roots: Vec<FollowedRoot>,
    stores: Vec<Followed>,
    options: Options,
    positions: Positions,
    announcer: Announcer,
    out: Output,
    threads: Threads,
    complaints: Complaints,
    faults: Faults,
    /// What the ledger says cannot be read. `None` until this run has written that.
    noted_faults: Option<Vec<String>>,
    /// When a long read last saved its position.
    saved_at: Instant,
    pruned_at: Option<Instant>,
    /// Set once gateways are followed, and not only read.
    wake: Option<Wake>,
    /// Another thread sets this to end a drain at the end of a page.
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
        Follower {
            settings,
            roots: roots.into_iter().map(FollowedRoot::new).collect(),
            stores: Vec::new(),
            options,
            positions,
            announcer: Announcer::default(),
            out,
            threads: Threads::for_printing(),
            complaints: Complaints::default(),
            faults: Faults::default(),
            noted_faults: None,
            saved_at: Instant::now(),
            pruned_at: None,
            wake: None,
            stop: Arc::default(),
        }
    }

    /// Whether something could not be read.
    pub fn has_failed(&self) -> bool {
        !self.complaints.is_empty()
    }

    /// Looks at everything.
    pub fn scan(&mut self) -> Result<()> {
        self.scan_with(Effort::Thorough)
    }

    /// A quick scan is for when notifications are likely to have told of everything.
    pub fn scan_with(&mut self, effort: Effort) -> Result<()> {
        self.positions.check_in_place()?;
        self.replace_roots();
        let count_before = self.stores.len();
        self.find_stores()?;
        for followed in &mut self.stores {
            if let Err(error) = followed.scan(effort) {
                self.complaints.report(&error);
            }
        }
        self.recognise_moved_stores()?;
        for followed in &mut self.stores {
            followed.after_scan(&mut self.positions)?;
        }
        if self.stores.len() > count_before {
            self.note_stores()?;
        }
        self.positions.save()?;
        self.positions.check_redemption()
    }

    /// Lists the stores in the ledger, where `oc-monitor status` finds them.
    fn note_stores(&mut self) -> Result<()> {
        let paths = self.stores.iter().map(Followed::path);
        let paths: Vec<_> = paths.map(Path::to_string_lossy).collect();
        self.positions.note(slots::tail::STORES, &paths)
    }

    /// Prints a mark whose ack saves the present time. That time moves in the ledger only while
    /// records get all the way to the sink.
    pub fn print_keepalive(&mut self) -> Result<()> {
        let ack = self.positions.ack(&slots::tail::ALIVE, &Time::now())?;
        self.out.mark(ack)?;
        Ok(self.out.flush()?)
    }

    /// Does what can wait until the news is out.
    pub fn tidy(&mut self) -> Result<()> {
        for followed in &mut self.stores {
            if followed.is_readable() {
                followed.store.look_at_index(Effort::Thorough);
            }
        }
        if self.pruned_at.is_none_or(|last| last.elapsed() > DAY) {
            self.pruned_at = Some(Instant::now());
            self.prune_positions()?;
            // A problem that lasts is reported again each day.
            self.complaints.clear();
        }
        Ok(())
    }

    fn prune_positions(&mut self) -> Result<()> {
        let mut present = Present::default();
        for followed in &self.roots {
            present.roots.push(self.root_name(&followed.root));
        }
        for followed in &self.stores {
            match followed.access {
                Access::Readable => present.readable_stores.push(&followed.store),
                Access::Unreadable => present.unreadable_stores.push(&followed.store),
            }
        }
        self.positions.prune(&present, Time::now())
    }

    /// The directories in which something may happen. Some may not exist yet.
    pub fn directories(&self) -> Vec<PathBuf> {
        let mut directories = Vec::new();
        for followed in &self.roots {
            directories.extend(followed.root.watch_dirs());
        }
        for followed in &self.stores {
            let location = &followed.store.location;
            if location.is_remote() {
                continue;
            }
            directories.push(location.sessions.clone());
            if let Some(dir) = location.database.as_deref().and_then(Path::parent) {
                directories.push(dir.to_owned());
            }
        }
        directories
    }

    /// Looks at a file that has changed, unless it is part of a database.
    pub fn look_at(&mut self, path: &Path) -> FileKind {
        let mut kind = FileKind::Other;
        for followed in &mut self.stores {
            let location = &followed.store.location;
            if location.is_remote() {
                continue;
            }
            if location.is_of_database(path) {
                kind = FileKind::Database;
            } else if path == location.index {
                followed.store.look_at_index(Effort::Quick);
                followed.recheck_recent();
            } else if path.parent() == Some(&location.sessions) {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                followed.store.look_at_file(&name);
            }
        }
        kind
    }

    /// Looks for commits in each database.
    pub fn look_at_databases(&mut self) -> NextStep {
        let mut next_step = NextStep::Drain;
        for followed in &mut self.stores {
            if followed.store.location.is_remote() {
                continue;
            }
            let looked = followed.store.look_for_commits(Effort::Quick);
            match (followed.access, looked) {
                (Access::Readable, Ok(may_have_commits)) => {
                    if may_have_commits {
                        followed.recheck_recent();
                    }
                }
                (Access::Readable, Err(error)) => {
                    followed.become_unreadable(&error);
                    self.complaints.report(&error);
                }
                (Access::Unreadable, Ok(_)) if followed.store.is_sqlite() => {
                    next_step = NextStep::Scan;
                }
                (Access::Unreadable, _) => {}
            }
        }
        next_step
    }

    /// Lets go of every database until it is next read.
    pub fn close_databases(&mut self) {
        for followed in &mut self.stores {
            followed.store.close_database();
        }
    }
}
