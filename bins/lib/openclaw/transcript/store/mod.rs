//! One agent's sessions, in either era: which transcripts there are, and which have changed.
//!
//! A [`Store`] keeps the [`TranscriptParts`] of each transcript, and reads no more than a header to do
//! so. The [`directory`] supplies the files, and the database's [`commits`] the rows and archives.
//! From those parts it can [`assemble`] a transcript to read, or describe its [`sessions`]. Files that
//! claim the same session are told apart in [`twins`]. A store that is read through a gateway has a
//! [`Listing`] instead of all that.

mod assemble;
mod commits;
mod directory;
mod reach;
mod sessions;
mod twins;
mod windows;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::SystemTime;

use anyhow::{Error, Result};

use super::gauge::Era;
use super::listing::Listing;
use crate::openclaw::discover::location::Location;
use crate::openclaw::hashing::{hash, hash_on};
use crate::openclaw::storage::archive::Refusals;
use crate::openclaw::storage::database::{Database, DbArchive, SchemaNumber, Window};
use crate::openclaw::storage::files::Role;
use crate::openclaw::storage::footprint::FileState;
use crate::openclaw::storage::index::{Effort, Index};
pub use reach::Reach;

/// Where the lines of one transcript are.
#[derive(Default)]
struct TranscriptParts {
    /// Names in the `sessions` directory.
    files: Vec<Rc<str>>,
    /// Its rows in the database.
    window: Option<Window>,
    /// The archives that the database lists.
    archives: Vec<DbArchive>,
}

impl TranscriptParts {
    fn is_in_database(&self) -> bool {
        self.window.is_some() || !self.archives.is_empty()
    }
}

/// A file of the `sessions` directory, as it was at the last look.
struct KnownFile {
    /// The id of the transcript that it is part of.
    transcript: Rc<str>,
    state: FileState,
    /// A fork's parent, if the header is dated in the future.
    undated_parent: Option<Box<str>>,
    /// What it holds if it is a twin, once that has been found out.
    twin_content: Option<TwinContent>,
}

#[derive(Clone, Copy, PartialEq)]
enum TwinContent {
    MereCopy,
    HasOwnEntries,
}

pub struct Store {
    pub location: Location,
    /// It is to be set before the first scan.
    pub reach: Reach,
    /// What went wrong with single files. The rest of the store can still be read.
    pub problems: Vec<Error>,
    /// By id.
    transcripts: HashMap<Rc<str>, TranscriptParts>,
    /// The ids that the next call of [`Store::changes`] will give.
    changed: BTreeSet<Rc<str>>,
    refusals: Rc<Refusals>,
    /// How each transcript that ends in an archive ends, so that it is unpacked for that only once.
    endings: HashMap<String, sessions::Ending>,
    windows: windows::RecordedWindows,

    /// By name.
    files: HashMap<Rc<str>, KnownFile>,
    /// The names of the files whose header is not yet whole, or that could not be opened.
    unready_files: BTreeSet<String>,
    /// The directory's time at its last listing, if that was long enough ago to trust.
    listed_at: Option<SystemTime>,
    /// How many quick scans there have been.
    quick_scans: usize,
    /// The names of the files that are [`twins`], by session id.
    twins: HashMap<String, BTreeSet<Rc<str>>>,
    /// A file that has a twin has gone, and may be there under a name that has not been seen yet.
    original_has_gone: bool,
    index: Index,

    /// Only a database that holds sessions is kept.
    database: Option<Rc<Database>>,
    progress: commits::Progress,

    listing: Option<Listing>,
}

impl Store {
    pub fn new(location: Location) -> Store {
        Store {
            index: Index::new(location.index.clone()),
            listing: location.remote.clone().map(Listing::new),
            location,
            reach: Reach::All,
            problems: Vec::new(),
            transcripts: HashMap::new(),
            changed: BTreeSet::new(),
            refusals: Rc::default(),
            endings: HashMap::new(),
            windows: windows::RecordedWindows::default(),
            files: HashMap::new(),
            unready_files: BTreeSet::new(),
            listed_at: None,
            quick_scans: 0,
            twins: HashMap::new(),
            original_has_gone: false,
            database: None,
            progress: commits::Progress::default(),
        }
    }

    pub fn is_sqlite(&self) -> bool {
        self.database.is_some()
    }

    /// Whether its OpenClaw is 2026.8 or later, even if that is known only through the gateway.
    pub fn is_of_sqlite_release(&self) -> bool {
        match &self.listing {
            Some(listing) => !listing.agent().gateway.is_jsonl_release(),
            None => self.is_sqlite(),
        }
    }

    /// `None` unless it is read through a gateway.
    pub(in crate::openclaw) fn listing(&self) -> Option<&Listing> {
        self.listing.as_ref()
    }

    pub(in crate::openclaw) fn listing_mut(&mut self) -> Option<&mut Listing> {
        self.listing.as_mut()
    }

    /// `None` unless the sessions are in a database.
    pub fn schema_number(&self) -> Option<SchemaNumber> {
        Some(self.database.as_ref()?.schema_number())
    }

    fn era(&self) -> Era {
        if self.is_sqlite() {
            Era::Sqlite
        } else {
            Era::Jsonl
        }
    }

    /// Whether the store is one file that was asked for by name.
    fn is_single_file(&self) -> bool {
        self.location.only.is_some()
    }

    /// What a file of the `sessions` directory is. `None` if it is no part of this store.
    fn role_of(&self, name: &str) -> Option<Role> {
        let role = Role::of(name);
        match &self.location.only {
            None => role,
            Some(only) if only != name => None,
            // A file that was asked for by name is read whatever its name is.
            Some(_) => Some(role.filter(|role| !role.is_trimmed()).unwrap_or(Role::Live)),
        }
    }

    /// Looks at everything but `sessions.json`.
    pub fn scan(&mut self) -> Result<()> {
        self.scan_with(Effort::Thorough)
    }

    /// A quick scan of a large directory that has not changed looks at only some of its files.
    pub fn scan_with(&mut self, effort: Effort) -> Result<()> {
        if let Some(listing) = &mut self.listing {
            return listing.scan();
        }
        self.look_for_commits(Effort::Thorough)?;
        self.look_at_directory(effort)?;
        self.find_renamed_originals()?;
        self.index.retain(|id| self.transcripts.contains_key(id));
        Ok(())
    }

    /// Looks for changes in `sessions.json`. A quick look reads it only when that is cheap.
    pub fn look_at_index(&mut self, effort: Effort) {
        if self.is_sqlite() || self.is_single_file() || self.listing.is_some() {
            return;
        }
        if let Err(error) = self.index.refresh(effort) {
            self.problems.push(error);
        }
        self.problems.append(&mut self.index.problems);
    }

    /// The transcripts whose lines or index entry have changed since the last call.
    pub fn changes(&mut self) -> BTreeSet<Rc<str>> {
        self.changed
            .extend(self.index.take_changes().into_iter().map(Rc::from));
        if let Some(listing) = &mut self.listing {
            self.changed.append(&mut listing.take_changes());
        }
        std::mem::take(&mut self.changed)
    }

    /// Says that the changes have been read, but for those that were put back.
    pub(in crate::openclaw) fn settle(&mut self) {
        if let Some(listing) = &mut self.listing {
            listing.settle(&self.changed);
            self.endings.clear();
        }
    }

    /// Has [`changes`](Self::changes) name a transcript again.
    pub fn put_back(&mut self, id: Rc<str>) {
        self.changed.insert(id);
    }

    /// Changes a transcript's parts. A transcript exists for as long as it has any.
    fn update(&mut self, id: &str, change: impl FnOnce(&mut TranscriptParts)) {
        let id = match self.transcripts.get_key_value(id) {
            Some((shared_id, _)) => shared_id.clone(),
            None => Rc::from(id),
        };
        let parts = self.transcripts.entry(id.clone()).or_default();
        change(parts);
        if parts.files.is_empty() && !parts.is_in_database() {
            self.transcripts.remove(&id);
            self.endings.remove(&*id);
        }
        self.changed.insert(id);
    }

    /// Every transcript, archives too.
    pub fn ids(&self) -> Vec<Rc<str>> {
        let mut ids: Vec<_> = match &self.listing {
            Some(listing) => listing.ids().cloned().collect(),
            None => self.transcripts.keys().cloned().collect(),
        };
        ids.sort();
        ids
    }

    pub fn count(&self) -> usize {
        match &self.listing {
            Some(listing) => listing.ids().count(),
            None => self.transcripts.len(),
        }
    }

    /// Whether any file is a transcript that is not an archive.
    pub fn has_live_files(&self) -> bool {
        self.files
            .keys()
            .any(|name| self.role_of(name) == Some(Role::Live))
    }

    /// A number that changes when the transcript does. `None` if there is no such transcript.
    pub fn stamp(&self, id: &str) -> Option<u64> {
        if let Some(listing) = &self.listing {
            return listing.stamp(id);
        }
        let parts = self.transcripts.get(id)?;
        // With XOR, the order in which the parts were found does not matter.
        let mut stamp = parts.window.map_or(0, |window| window.stamp);
        for name in &parts.files {
            if let Some(file) = self.files.get(name) {
                stamp ^= hash_on(file.state.stamp, &**name);
            }
        }
        for archive in &parts.archives {
            stamp ^= hash(&archive.name);
        }
        Some(stamp)
    }

    /// Whether this is only a file that the move to SQLite left behind.
    pub fn is_leftover(&self, id: &str) -> bool {
        let Some(parts) = self.transcripts.get(id) else {
            return false;
        };
        let is_live = |name: &Rc<str>| Role::of(name) == Some(Role::Live);
        self.is_sqlite() && !parts.is_in_database() && parts.files.iter().all(is_live)
    }
}
