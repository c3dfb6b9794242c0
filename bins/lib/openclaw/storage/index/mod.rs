//! `sessions.json`, which until 2026.7 holds an [`IndexEntry`] for each session key.
//!
//! The file has about 10 KB a session, and OpenClaw replaces it at every turn. So an [`Index`] parses
//! it in pieces and keeps only the fields that we use. When the file is large, the entry of a session
//! that is active is read again by looking near where it last was.

mod cursor;
mod entry;
mod nearby;

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Error, Result, anyhow, ensure};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{files, footprint};
use crate::openclaw::decode::entry::LINE_LIMIT;
use crate::sys::json;
use crate::wire::key::job_key;
use cursor::Cursor;
pub use entry::{CurrentTranscript, IndexEntry};

/// Up to this size, the whole file is parsed at each change.
const SMALL_FILE: u64 = 1 << 20;
const CHUNK_SIZE: usize = 256 << 10;
/// A transcript may be written before its entry is, or never get one. So its id is worth a whole
/// parse, but only so many times.
const PARSES_PER_UNKNOWN_ID: u8 = 3;

/// How much work a look for changes may take.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// It may miss changes in a large store, which a later thorough look finds.
    Quick,
    Thorough,
}

/// One version of the file, open.
struct IndexFile {
    file: File,
    stamp: u64,
    size: u64,
}

impl IndexFile {
    fn open(path: &Path) -> io::Result<IndexFile> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        Ok(IndexFile {
            file,
            stamp: footprint::stamp(&metadata),
            size: metadata.len(),
        })
    }
}

struct CachedEntry {
    entry: Box<IndexEntry>,
    /// Where its key was in the file.
    offset: u64,
    /// The stamp of the file that it was read from.
    stamp: u64,
}

/// What the last whole parse read.
#[derive(Clone, Copy, PartialEq)]
enum Parsed {
    Never,
    NoFile,
    File { stamp: u64 },
}

pub struct Index {
    path: PathBuf,
    parsed: Parsed,
    /// By key.
    entries: HashMap<Rc<str>, CachedEntry>,
    /// The key of each session id, and of the stem of each `sessionFile`.
    keys: HashMap<String, Rc<str>>,
    /// How often each id that is not in the index has been asked for.
    misses: HashMap<String, u8>,
    /// The ids of the sessions whose entry has changed since [`Index::take_changes`].
    changed: Vec<String>,
    /// Why entries had to be left out.
    pub problems: Vec<Error>,
}

impl Index {
    pub fn new(path: PathBuf) -> Index {
        Index {
            path,
            parsed: Parsed::Never,
            entries: HashMap::new(),
            keys: HashMap::new(),
            misses: HashMap::new(),
            changed: Vec::new(),
            problems: Vec::new(),
        }
    }

    /// `None` if there is no such file.
    fn open(&self) -> Result<Option<IndexFile>> {
        match IndexFile::open(&self.path) {
            Ok(file) => Ok(Some(file)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => {
                Err(error).with_context(|| format!("cannot read {}", self.path.display()))
            }
        }
    }

    fn has_parsed(&self, file: &IndexFile) -> bool {
        self.parsed == Parsed::File { stamp: file.stamp }
    }

    /// Brings every entry up to date. A quick look leaves a large file alone.
    pub fn refresh(&mut self, effort: Effort) -> Result<()> {
        let Some(file) = self.open()? else {
            if self.parsed == Parsed::Never {
                self.parsed = Parsed::NoFile;
            }
            return Ok(());
        };
        let is_too_costly = effort == Effort::Quick && file.size > SMALL_FILE;
        if self.has_parsed(&file) || is_too_costly {
            return Ok(());
        }
        let parsed = self.parse(&file);
        if self.parsed == Parsed::Never {
            // What is there at the first look has not changed.
            self.changed.clear();
        }
        // A failure is noted too, so that each version of a damaged file is reported once.
        self.parsed = Parsed::File { stamp: file.stamp };
        parsed.with_context(|| format!("{} is not an index of sessions", self.path.display()))?;

        let removed = self
            .entries
            .extract_if(|_, cached| cached.stamp != file.stamp);
        self.changed
            .extend(removed.filter_map(|(_, cached)| cached.entry.session_id));
        Ok(())
    }

    fn parse(&mut self, file: &IndexFile) -> Result<()> {
        let mut cursor = Cursor::new(&file.file, 0, CHUNK_SIZE);
        ensure!(cursor.take_byte()? == b'{', "expected an object");
        while cursor.peek()? != b'}' {
            self.parse_member(&mut cursor, file.stamp)?;
            if cursor.take_byte()? != b',' {
                break;
            }
        }
        Ok(())
    }

    /// Reads one `"key": {…}`.
    fn parse_member(&mut self, cursor: &mut Cursor, stamp: u64) -> Result<()> {
        let offset = cursor.offset();
        let key: Box<RawValue> = cursor.take_value()?.context("a key is too long")?;
        let key: String = serde_json::from_str(&json::mend(key.get().as_bytes()))?;
        let _colon = cursor.take_byte()?;
        if cursor.peek()? != b'{' {
            cursor.take_value::<IgnoredAny>()?;
            return Ok(());
        }
        match cursor.take_value()? {
            Some(entry) => self.insert(
                &key,
                CachedEntry {
                    entry,
                    offset,
                    stamp,
                },
            ),
            None => self.problems.push(anyhow!(
                "{}: the entry of {key:?} is over {} MiB: skipped",
                self.path.display(),
                LINE_LIMIT >> 20
            )),
        }
        Ok(())
    }

    fn insert(&mut self, key: &str, cached: CachedEntry) {
        let (key, has_changed) = match self.entries.get_key_value(key) {
            Some((key, old)) => (key.clone(), old.entry != cached.entry),
            None => (Rc::from(key), true),
        };
        if has_changed {
            self.learn_transcripts(&key, &cached.entry);
            self.changed.extend(cached.entry.session_id.clone());
        }
        self.entries.insert(key, cached);
    }

    /// Notes that the transcripts which an entry names belong to its key.
    fn learn_transcripts(&mut self, key: &Rc<str>, entry: &IndexEntry) {
        let earlier_ids = entry
            .usage_family_session_ids
            .iter()
            .flatten()
            .map(String::as_str);
        let file_name = entry
            .session_file
            .as_deref()
            .and_then(|path| path.rsplit(['/', '\\']).next());
        for id in earlier_ids.chain(file_name.map(files::stem)) {
            self.keys
                .entry(id.to_owned())
                .or_insert_with(|| key.clone());
        }
        if let Some(id) = &entry.session_id {
            // A job and its last run share a transcript, and the job's key is the one that lasts.
            let owner = self.keys.entry(id.clone()).or_insert_with(|| key.clone());
            if job_key(key) != &**owner {
                *owner = key.clone();
            }
        }
    }

    /// The ids of the sessions whose entry has changed since the last call.
    pub fn take_changes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.changed)
    }

    /// Forgets the keys of transcripts that are gone.
    pub fn retain(&mut self, exists: impl Fn(&str) -> bool) {
        self.keys
            .retain(|id, key| exists(id) || self.entries.contains_key(key));
        self.misses.retain(|id, _| exists(id));
    }

    /// The key of a transcript. It also brings that key's entry up to date.
    pub fn key_of(&mut self, id: &str) -> Result<Option<Rc<str>>> {
        let effort = match self.parsed {
            Parsed::Never => Effort::Thorough,
            Parsed::NoFile | Parsed::File { .. } => Effort::Quick,
        };
        self.refresh(effort)?;
        if let Some(file) = self.open()?
            && !self.has_parsed(&file)
        {
            match self.keys.get(id).cloned() {
                Some(key) => self.refresh_entry(&file, &key)?,
                None => self.search_for_unknown(id)?,
            }
        }
        Ok(self.keys.get(id).cloned())
    }

    /// Reads one entry again, by parsing the whole file only if the entry has moved far.
    fn refresh_entry(&mut self, file: &IndexFile, key: &str) -> Result<()> {
        let Some(stale) = self
            .entries
            .get(key)
            .filter(|cached| cached.stamp != file.stamp)
        else {
            return Ok(());
        };
        match nearby::find::<Box<IndexEntry>>(&file.file, key, stale.offset) {
            Some(nearby::Found { entry, offset }) if entry.session_id.is_some() => {
                self.insert(
                    key,
                    CachedEntry {
                        entry,
                        offset,
                        stamp: file.stamp,
                    },
                );
                Ok(())
            }
            _ => self.refresh(Effort::Thorough),
        }
    }

    fn search_for_unknown(&mut self, id: &str) -> Result<()> {
        let misses = self.misses.entry(id.to_owned()).or_default();
        *misses = misses.saturating_add(1);
        if *misses <= PARSES_PER_UNKNOWN_ID {
            self.refresh(Effort::Thorough)?;
        }
        Ok(())
    }

    pub fn entry(&self, key: &str) -> Option<&IndexEntry> {
        self.entries.get(key).map(|cached| &*cached.entry)
    }

    /// The whole of an entry, as stored.
    pub fn raw_entry(&mut self, key: &str) -> Result<Option<Box<RawValue>>> {
        self.refresh(Effort::Thorough)?;
        let Some(file) = self.open()? else {
            return Ok(None);
        };
        let Some(cached) = self.entries.get(key) else {
            return Ok(None);
        };
        Ok(nearby::find(&file.file, key, cached.offset).map(|found| found.entry))
    }

    pub fn current_transcripts(&self) -> Vec<CurrentTranscript> {
        let mut transcripts = Vec::new();
        for (key, cached) in &self.entries {
            if let Some(id) = &cached.entry.session_id {
                transcripts.push(CurrentTranscript {
                    key: key.to_string(),
                    id: id.clone(),
                });
            }
        }
        transcripts
    }
}
