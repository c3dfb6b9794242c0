//! The index: OpenClaw's entry for each session key, and `sessions.json`, which holds them until 2026.7.
//!
//! That file has about 10 KB a session and is rewritten at every turn. So it is parsed in pieces,
//! and when it is large an entry is read again by looking near where it last was.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Error, Result, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::cursor::Cursor;
use super::{footprint, source};
use crate::openclaw::decode::entry::LINE_LIMIT;
use crate::sys::json;
use crate::sys::time::Time;

/// Up to this size, the whole file is parsed at each change.
const SMALL: u64 = 1 << 20;

macro_rules! indexed {
    ($name:ident { $($string:ident),*; $($other:ident: $type:ty),* }) => {
        #[derive(Clone, Debug, Default, PartialEq, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {
            $(#[serde(deserialize_with = "json::mended")] pub $string: Option<String>,)*
            $(#[serde(deserialize_with = "json::lenient")] pub $other: Option<$type>,)*
        }
    };
}

indexed!(IndexEntry {
    session_id, session_file, status, label, subject, display_name, channel, last_channel, spawned_by, model, model_override,
    model_override_source, hook_external_content_source;
    updated_at: Time, started_at: Time, ended_at: Time, archived_at: Time, total_tokens: u64, total_tokens_fresh: bool,
    total_tokens_version: u8, context_tokens: u64, system_sent: bool, origin: Box<Route>, delivery: Box<Delivery>,
    usage_family_session_ids: Vec<String>
});

indexed!(Delivery { ; origin: Box<Route> });

indexed!(Route { label, provider; });

impl IndexEntry {
    pub fn origin(&self) -> Option<&Route> {
        self.delivery
            .as_ref()
            .and_then(|delivery| delivery.origin.as_deref())
            .or(self.origin.as_deref())
    }
}

struct Known {
    entry: Box<IndexEntry>,
    /// Where its key was in the file.
    offset: u64,
    /// The version of the file that it was read from.
    version: u64,
}

pub struct Index {
    path: PathBuf,
    /// The version of the file at the last whole parse.
    parsed: Option<u64>,
    entries: HashMap<Rc<str>, Known>,
    /// From a session id, or the stem of a `sessionFile`.
    keys: HashMap<String, Rc<str>>,
    /// How often each id that is not in the index has cost a whole parse.
    misses: HashMap<String, u8>,
    /// Sessions whose entry has changed since [`Index::changes`] was last called.
    changed: Vec<String>,
    /// The entries that had to be left out.
    pub problems: Vec<Error>,
}

impl Index {
    pub fn new(path: PathBuf) -> Index {
        Index {
            path,
            parsed: None,
            entries: HashMap::new(),
            keys: HashMap::new(),
            misses: HashMap::new(),
            changed: Vec::new(),
            problems: Vec::new(),
        }
    }

    /// The file, its version and its size, if there is one.
    fn open(&self) -> Result<Option<(File, u64, u64)>> {
        let open = || {
            let file = File::open(&self.path)?;
            let about = file.metadata()?;
            Ok((file, footprint::stamp(&about), about.len()))
        };
        match open() {
            Err::<_, io::Error>(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            result => result
                .map(Some)
                .with_context(|| format!("cannot read {}", self.path.display())),
        }
    }

    /// Brings every entry up to date; if not `thorough`, only when that is cheap.
    pub fn refresh(&mut self, thorough: bool) -> Result<()> {
        let Some((file, version, size)) = self.open()? else {
            self.parsed.get_or_insert(0);
            return Ok(());
        };
        if self.parsed == Some(version) || !thorough && size > SMALL {
            return Ok(());
        }
        // Set first, so that a damaged file is reported once for each version of it.
        let first = self.parsed.replace(version).is_none();
        let mut cursor = Cursor::new(&file, 0, 256 << 10);
        let mut parse = || {
            let mut more = true;
            anyhow::ensure!(cursor.punctuation()? == b'{', "expected an object");
            while more && cursor.peek()? != b'}' {
                let offset = cursor.offset();
                let key: Box<RawValue> = cursor.value()?.context("a key is too long")?;
                let key: String = serde_json::from_str(&json::mend(key.get().as_bytes()))?;
                cursor.punctuation()?;
                if cursor.peek()? == b'{' {
                    match cursor.value()? {
                        Some(entry) => self.set(
                            &key,
                            Known {
                                entry,
                                offset,
                                version,
                            },
                            first,
                        ),
                        None => self.problems.push(anyhow!(
                            "{}: the entry of {key:?} is over {} MiB: skipped",
                            self.path.display(),
                            LINE_LIMIT >> 20
                        )),
                    }
                } else {
                    cursor.value::<serde::de::IgnoredAny>()?;
                }
                more = cursor.punctuation()? == b',';
            }
            Ok(())
        };
        parse().with_context(|| format!("{} is not an index of sessions", self.path.display()))?;
        self.changed.extend(
            self.entries
                .extract_if(|_, known| known.version != version)
                .filter_map(|(_, gone)| gone.entry.session_id),
        );
        Ok(())
    }

    fn set(&mut self, key: &str, known: Known, first: bool) {
        let key = self
            .entries
            .get_key_value(key)
            .map_or_else(|| Rc::from(key), |(key, _)| key.clone());
        let entry = &known.entry;
        if self.entries.get(&key).is_none_or(|old| old.entry != *entry) {
            let file = entry
                .session_file
                .as_deref()
                .and_then(|path| path.rsplit(['/', '\\']).next())
                .map(super::files::stem);
            for id in entry
                .usage_family_session_ids
                .iter()
                .flatten()
                .map(String::as_str)
                .chain(file)
            {
                self.keys
                    .entry(id.to_owned())
                    .or_insert_with(|| key.clone());
            }
            if let Some(id) = &entry.session_id {
                // A job and its last run share a transcript, and the job's key is the one that lasts.
                let owner = self.keys.entry(id.clone()).or_insert_with(|| key.clone());
                if crate::wire::key::job_key(&key) != &**owner {
                    *owner = key.clone();
                }
                self.changed.extend((!first).then(|| id.clone()));
            }
        }
        self.entries.insert(key, known);
    }

    pub fn changes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.changed)
    }

    /// Forgets the keys of transcripts that are gone.
    pub fn retain(&mut self, exists: impl Fn(&str) -> bool) {
        self.keys
            .retain(|id, key| exists(id) || self.entries.contains_key(key));
        self.misses.retain(|id, _| exists(id));
    }

    /// The key of a transcript, with a fresh look at its entry.
    pub fn key_of(&mut self, id: &str) -> Result<Option<Rc<str>>> {
        self.refresh(self.parsed.is_none())?;
        let Some((file, version, _)) = self.open()? else {
            return Ok(self.keys.get(id).cloned());
        };
        match self.keys.get(id).cloned() {
            _ if self.parsed == Some(version) => {}
            Some(key) => {
                if let Some(known) = self
                    .entries
                    .get(&key)
                    .filter(|known| known.version != version)
                {
                    match find_near::<Box<IndexEntry>>(&file, &key, known.offset)
                        .filter(|(_, entry)| entry.session_id.is_some())
                    {
                        Some((offset, entry)) => self.set(
                            &key,
                            Known {
                                entry,
                                offset,
                                version,
                            },
                            false,
                        ),
                        None => self.refresh(true)?,
                    }
                }
            }
            None => {
                let misses = self.misses.entry(id.to_owned()).or_default();
                *misses = misses.saturating_add(1);
                if *misses <= 3 {
                    self.refresh(true)?;
                }
            }
        }
        Ok(self.keys.get(id).cloned())
    }

    pub fn entry(&self, key: &str) -> Option<&IndexEntry> {
        self.entries.get(key).map(|known| &*known.entry)
    }

    /// The whole of an entry, as stored.
    pub fn raw(&mut self, key: &str) -> Result<Option<Box<RawValue>>> {
        self.refresh(true)?;
        let (Some((file, ..)), Some(known)) = (self.open()?, self.entries.get(key)) else {
            return Ok(None);
        };
        Ok(find_near(&file, key, known.offset).map(|(_, raw)| raw))
    }

    /// Every key, with its current transcript.
    pub fn keys(&self) -> Vec<(String, String)> {
        self.entries
            .iter()
            .filter_map(|(key, known)| Some((key.to_string(), known.entry.session_id.clone()?)))
            .collect()
    }
}

/// The entry for `key`, if it is within a few megabytes of `offset`, and where it is now.
fn find_near<T: DeserializeOwned>(file: &File, key: &str, offset: u64) -> Option<(u64, T)> {
    let quoted = serde_json::to_vec(key).ok()?;
    [4 << 10, 64 << 10, 2 << 20]
        .into_iter()
        .find_map(|reach: u64| {
            let from = offset.saturating_sub(reach);
            let bytes = source::read(file, from, 2 * reach as usize).ok()?;
            memchr::memmem::find_iter(&bytes, &quoted).find_map(|at| {
                let mut cursor = Cursor::new(file, from + (at + quoted.len()) as u64, 16 << 10);
                let is_key = cursor.punctuation().ok()? == b':' && cursor.peek().ok()? == b'{';
                Some((
                    from + at as u64,
                    is_key.then(|| cursor.value().ok().flatten())??,
                ))
            })
        })
}
