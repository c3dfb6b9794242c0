//! One agent's sessions, in either era: which transcripts there are, and which have changed.

mod commits;
mod sessions;
mod twins;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io;
use std::rc::Rc;

use anyhow::{Context, Error, Result};
use rustix::fs::{AtFlags, FileType};

use super::segments::{Segment, SegmentStorage};
use crate::openclaw::storage::archive::Refusals;
use crate::openclaw::storage::database::{Database, DbArchive, Window};
use crate::openclaw::storage::files::{self, Role};
use crate::openclaw::storage::index::Index;
use crate::openclaw::{Location, Transcript, hash, hash_on, is_future};
use crate::sys::time::Time;

#[derive(Default)]
struct TranscriptParts {
    files: Vec<Rc<str>>,
    window: Option<Window>,
    shelved: Vec<DbArchive>,
}

struct Seen {
    id: Rc<str>,
    stamp: u64,
    modified: Time,
    undated_parent: Option<Box<str>>,
    /// Whether it is a twin that adds nothing, once that has been found out.
    mere_copy: Option<bool>,
}

pub struct Store {
    pub location: Location,
    transcripts: HashMap<Rc<str>, TranscriptParts>,
    files: HashMap<Rc<str>, Seen>,
    /// The names of the files that are [`twins`], by session id.
    twins: HashMap<String, BTreeSet<Rc<str>>>,
    /// A file that has a twin has gone, and may be there under a name that has not been seen yet.
    original_has_gone: bool,
    /// Transcripts whose header is not yet whole, or that could not be opened.
    unready: BTreeSet<String>,
    /// The directory's time at its last listing, if that was long enough ago to trust.
    listed: Option<std::time::SystemTime>,
    index: Index,
    /// Only a database that holds sessions is kept.
    database: Option<Rc<Database>>,
    sqlite: bool,
    progress: commits::Progress,
    changed: BTreeSet<Rc<str>>,
    refusals: Rc<Refusals>,
    /// How each transcript that ends in an archive ends, so that it is unpacked for that only once.
    endings: HashMap<String, sessions::Ending>,
    /// What went wrong with single files. The rest of the store can still be read.
    pub problems: Vec<Error>,
}

impl Store {
    pub fn new(location: Location) -> Store {
        Store {
            index: Index::new(location.index.clone()),
            location,
            transcripts: HashMap::new(),
            files: HashMap::new(),
            twins: HashMap::new(),
            original_has_gone: false,
            unready: BTreeSet::new(),
            listed: None,
            database: None,
            sqlite: false,
            progress: commits::Progress::default(),
            changed: BTreeSet::new(),
            refusals: Rc::default(),
            endings: HashMap::new(),
            problems: Vec::new(),
        }
    }

    pub fn is_sqlite(&self) -> bool {
        self.sqlite
    }

    /// Looks at everything but `sessions.json`.
    pub fn scan(&mut self) -> Result<()> {
        self.look_at_database(true)?;
        self.list_files()?;
        self.find_renamed_originals()?;
        self.index.retain(|id| self.transcripts.contains_key(id));
        Ok(())
    }

    /// Looks for changes in `sessions.json`: always if `thorough`, otherwise when that is cheap.
    pub fn look_at_index(&mut self, thorough: bool) {
        if !self.sqlite && self.location.only.is_none() {
            self.problems.extend(self.index.refresh(thorough).err());
            self.problems.append(&mut self.index.problems);
        }
    }

    /// Looks at one file of the `sessions` directory.
    pub fn look_at_file(&mut self, name: &str) {
        if self.role(name).is_some()
            && let Ok(dir) = File::open(&self.location.sessions)
        {
            self.look(&dir, [name]);
            let found = self.find_renamed_originals();
            self.problems.extend(found.err());
        }
    }

    /// Until an original is found under its new name, all of its twin would pass for news.
    fn find_renamed_originals(&mut self) -> Result<()> {
        if std::mem::take(&mut self.original_has_gone) {
            self.list_files()?;
        }
        Ok(())
    }

    /// The transcripts whose lines or index entry have changed since the last call.
    pub fn changes(&mut self) -> BTreeSet<Rc<str>> {
        self.changed
            .extend(self.index.changes().into_iter().map(Rc::from));
        std::mem::take(&mut self.changed)
    }

    /// Has [`changes`](Self::changes) name a transcript again.
    pub fn put_back(&mut self, id: Rc<str>) {
        self.changed.insert(id);
    }

    fn role(&self, name: &str) -> Option<(Role, Option<Time>)> {
        match &self.location.only {
            // A file that was asked for by name is read whatever its name is.
            Some(only) => (only == name).then(|| {
                files::role(name)
                    .filter(|(role, _)| *role != Role::Trimmed)
                    .unwrap_or((Role::Live, None))
            }),
            None => files::role(name),
        }
    }

    fn list_files(&mut self) -> Result<()> {
        let path = self.location.sessions.clone();
        let unreadable = || format!("cannot read {}", path.display());
        let dir = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                for name in self.files.keys().cloned().collect::<Vec<_>>() {
                    self.forget(&name);
                }
                return Ok(());
            }
            dir => dir.with_context(unreadable)?,
        };
        let modified = dir.metadata().and_then(|dir| dir.modified()).ok();
        let mut new: Vec<String> = std::mem::take(&mut self.unready)
            .into_iter()
            .chain(self.location.only.clone())
            .collect();
        if self.location.only.is_none() && (modified.is_none() || modified != self.listed) {
            for file in path.read_dir().with_context(unreadable)? {
                let name = file
                    .with_context(unreadable)?
                    .file_name()
                    .into_string()
                    .unwrap_or_default();
                if !self.files.contains_key(&*name) && files::role(&name).is_some() {
                    new.push(name);
                }
            }
            // A file made in the same tick of the file system's clock would not change it.
            self.listed = modified.filter(|time| time.elapsed().is_ok_and(|age| age.as_secs() > 2));
        }
        let moved = |(name, seen): &(&Rc<str>, &Seen)| {
            stat(&dir, name).is_none_or(|(stamp, _)| stamp != seen.stamp)
        };
        new.extend(
            self.files
                .iter()
                .filter(moved)
                .map(|(name, _)| name.to_string()),
        );
        new.sort();
        new.dedup();
        self.look(&dir, new.iter().map(String::as_str));
        Ok(())
    }

    fn look<'a>(&mut self, dir: &File, names: impl IntoIterator<Item = &'a str>) {
        let mut changed = Vec::new();
        for name in names {
            if let Some(seen) = self.read_header(dir, name) {
                changed.push((name, seen));
            }
        }
        changed.sort_by_cached_key(|(name, seen)| twins::Claim::of(name, &seen.id));
        for (name, mut seen) in changed {
            seen.id = self.transcript_for(dir, name, &seen.id);
            match self.files.get_mut(name).filter(|known| known.id == seen.id) {
                Some(known) => {
                    self.changed.insert(seen.id.clone());
                    *known = seen;
                }
                None => {
                    self.forget(name);
                    self.remember(name.into(), seen);
                }
            }
        }
    }

    /// What a file is now, if it has changed and can be read.
    fn read_header(&mut self, dir: &File, name: &str) -> Option<Seen> {
        let Some((stamp, modified)) = stat(dir, name) else {
            if let Some(gone) = self.forget(name) {
                self.original_has_gone |= self.twins.contains_key(&*gone.id);
            }
            return None;
        };
        if self.files.get(name).is_some_and(|seen| seen.stamp == stamp) {
            return None;
        }
        let path = self.location.sessions.join(name);
        match files::header(&path, name) {
            Ok(Some(header)) => {
                return Some(Seen {
                    id: header.id.into(),
                    stamp,
                    modified,
                    undated_parent: header.undated_parent,
                    mere_copy: None,
                });
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                self.problems
                    .push(Error::from(error).context(format!("cannot read {}", path.display())));
            }
            _ => {}
        }
        self.unready.insert(name.to_owned());
        None
    }

    fn remember(&mut self, name: Rc<str>, seen: Seen) {
        if let Some((session, _)) = seen.id.split_once('#') {
            self.twins
                .entry(session.to_owned())
                .or_default()
                .insert(name.clone());
        }
        self.transcripts
            .entry(seen.id.clone())
            .or_default()
            .files
            .push(name.clone());
        self.changed.insert(seen.id.clone());
        self.files.insert(name, seen);
    }

    fn forget(&mut self, name: &str) -> Option<Seen> {
        let seen = self.files.remove(name)?;
        if let Some((session, _)) = seen.id.split_once('#')
            && let Some(twins) = self.twins.get_mut(session)
        {
            twins.remove(name);
        }
        self.update(&seen.id, |transcript| {
            transcript.files.retain(|file| **file != *name)
        });
        Some(seen)
    }

    fn update(&mut self, id: &str, change: impl FnOnce(&mut TranscriptParts)) {
        let id = self
            .transcripts
            .get_key_value(id)
            .map_or_else(|| Rc::from(id), |(id, _)| id.clone());
        let transcript = self.transcripts.entry(id.clone()).or_default();
        change(transcript);
        if transcript.files.is_empty()
            && transcript.window.is_none()
            && transcript.shelved.is_empty()
        {
            self.transcripts.remove(&id);
            self.endings.remove(&*id);
        }
        self.changed.insert(id);
    }

    /// Every transcript, archives too.
    pub fn ids(&self) -> Vec<Rc<str>> {
        let mut ids: Vec<_> = self.transcripts.keys().cloned().collect();
        ids.sort();
        ids
    }

    pub fn count(&self) -> usize {
        self.transcripts.len()
    }

    /// A number that changes when the transcript does. `None` if there is no such transcript.
    pub fn stamp(&self, id: &str) -> Option<u64> {
        let transcript = self.transcripts.get(id)?;
        let files = transcript
            .files
            .iter()
            .filter_map(|name| Some(hash_on(self.files.get(name)?.stamp, &**name)));
        let archives = transcript.shelved.iter().map(|shelved| hash(&shelved.name));
        Some(files.chain(archives).fold(
            transcript.window.map_or(0, |window| window.stamp),
            |all, one| all ^ one,
        ))
    }

    /// Whether this is only a file that the move to SQLite left behind.
    pub fn is_leftover(&self, id: &str) -> bool {
        let live = |name: &Rc<str>| files::role(name).is_some_and(|(role, _)| role == Role::Live);
        self.sqlite
            && self.transcripts.get(id).is_some_and(|found| {
                found.window.is_none() && found.shelved.is_empty() && found.files.iter().all(live)
            })
    }

    pub fn transcript(&self, id: &str) -> Transcript {
        let mut chain = self.own_chain(id);
        chain.twin = id.split_once('#').map(|(_, name)| name.to_owned());
        chain.originals = self
            .originals(id)
            .map(|originals| Rc::new(RefCell::new(originals)));
        chain
    }

    fn own_chain(&self, id: &str) -> Transcript {
        let mut chain = Transcript::new(id.split('#').next().unwrap_or(id), self.refusals.clone());
        chain.stamp = self.stamp(id);
        let Some(transcript) = self.transcripts.get(id) else {
            return chain;
        };
        let database = self.database.as_ref();
        let superseded =
            database.is_some() && (transcript.window.is_some() || !transcript.shelved.is_empty());
        for name in &transcript.files {
            if let Some((role, time)) = self
                .role(name)
                .filter(|(role, _)| *role != Role::Live || !superseded)
            {
                chain.modified = chain
                    .modified
                    .max(time.or(self.files.get(name).map(|seen| seen.modified)));
                chain.links.push(Segment::new(
                    SegmentStorage::File(self.location.sessions.join(&**name)),
                    role,
                    time,
                ));
            }
        }
        if let Some(database) = database {
            let exported: HashSet<&str> = transcript.files.iter().map(|name| &**name).collect();
            for shelved in transcript
                .shelved
                .iter()
                .filter(|shelved| !exported.contains(&*shelved.name))
            {
                let (role, time) = files::role(&shelved.name)
                    .filter(|_| !shelved.cold)
                    .unwrap_or((Role::Live, None));
                chain.links.push(Segment::new(
                    SegmentStorage::DbArchive(
                        database.clone(),
                        shelved.clone(),
                        self.location.sessions.clone(),
                    ),
                    role,
                    time,
                ));
            }
            if let Some(window) = transcript.window.filter(|_| {
                !transcript.shelved.iter().any(|shelved| shelved.cold) || has_rows(database, id)
            }) {
                chain.modified = window
                    .updated
                    .map(|updated| updated.max(chain.modified.unwrap_or(updated)));
                chain.links.push(Segment::new(
                    SegmentStorage::Rows(database.clone()),
                    Role::Live,
                    None,
                ));
            }
        }
        let now = Time::now();
        chain
            .links
            .sort_by_cached_key(|link| (link.time.is_none(), self.put_aside_at(link, now)));
        chain
    }

    /// The time in an archive's name or, if that is in the future, the time of its last write.
    fn put_aside_at(&self, link: &Segment, now: Time) -> Option<Time> {
        let named = link.time?;
        match &link.holder {
            SegmentStorage::File(path) if is_future(named, now) => {
                Some(self.files.get(path.file_name()?.to_str()?)?.modified)
            }
            _ => Some(named),
        }
    }
}

/// True in doubt, so that a locked database fails the read and does not pass for empty.
fn has_rows(database: &Database, id: &str) -> bool {
    !database
        .page(id, 0..u64::MAX, false, 1)
        .is_ok_and(|page| page.lines.is_empty())
}

/// A regular file's stamp and time.
fn stat(dir: &File, name: &str) -> Option<(u64, Time)> {
    let file = rustix::fs::statat(dir, name, AtFlags::empty()).ok()?;
    let [inode, size, seconds, nanos] = [
        file.st_ino as i128,
        file.st_size as i128,
        file.st_mtime as i128,
        file.st_mtime_nsec as i128,
    ]
    .map(|n| n as i64);
    let stamp = hash(
        [inode, size, seconds, nanos]
            .map(i64::to_le_bytes)
            .as_flattened(),
    );
    FileType::from_raw_mode(file.st_mode).is_file().then_some((
        stamp,
        Time(
            seconds
                .saturating_mul(1000)
                .saturating_add(nanos / 1_000_000),
        ),
    ))
}
