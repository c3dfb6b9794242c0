//! Joining a store's transcripts to its index: whose each is, and in what state.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use serde_json::value::RawValue;

use super::Store;
use crate::openclaw::Transcript;
use crate::openclaw::storage::archive::Refused;
use crate::openclaw::storage::files::{self, Role};
use crate::openclaw::storage::index::IndexEntry;
use crate::openclaw::transcript::backup;
use crate::openclaw::transcript::gauge::Latest;
use crate::openclaw::transcript::segments::SegmentStorage;
use crate::openclaw::transcript::summary::{self, Facts};
use crate::sys::json;
use crate::wire::{Session, key};

pub(crate) struct Ending {
    stamp: Option<u64>,
    latest: Latest,
}

impl Store {
    /// A transcript's key and that key's entry.
    fn entry_of(&mut self, id: &str, chain: &Transcript) -> Result<(Option<String>, IndexEntry)> {
        let file = chain.links.iter().find_map(|link| {
            if let SegmentStorage::File(path) = &link.holder {
                Some(path)
            } else {
                None
            }
        });
        if let Some(header) = file
            .filter(|_| self.location.only.is_some())
            .and_then(|path| backup::Header::read(path))
        {
            return Ok((
                Some(header.key),
                serde_json::from_str(header.entry.get()).unwrap_or_default(),
            ));
        }
        let key = match &self.database {
            Some(database) => database.key_of(id)?,
            None => {
                let stem = file
                    .and_then(|path| path.file_name()?.to_str())
                    .map(files::stem)
                    .filter(|stem| *stem != id);
                let mut key_of = |id| {
                    self.index.key_of(id).unwrap_or_else(|error| {
                        self.problems.push(error);
                        None
                    })
                };
                key_of(id)
                    .or_else(|| key_of(stem?))
                    .map(|key| key.to_string())
            }
        };
        let Some(key) = key.or_else(|| files::key_from_trajectory(file?)) else {
            return Ok((None, IndexEntry::default()));
        };
        let entry = self.entry(&key)?;
        match self
            .entry(key::job_key(&key))?
            .filter(|job| entry.is_none() || job.session_id.as_deref() == Some(id))
        {
            Some(job) if job.session_id.as_deref() == Some(id) => {
                Ok((Some(key::job_key(&key).to_owned()), job))
            }
            job => Ok((Some(key), entry.or(job).unwrap_or_default())),
        }
    }

    fn entry(&self, key: &str) -> Result<Option<IndexEntry>> {
        let Some(database) = &self.database else {
            return Ok(self.index.entry(key).cloned());
        };
        let parse = |(id, json): (String, Vec<u8>)| IndexEntry {
            session_id: Some(id),
            ..serde_json::from_slice(&json).unwrap_or_default()
        };
        Ok(database
            .node(key)?
            .filter(|(_, json)| json.len() > 2)
            .map(parse))
    }

    /// A key's index entry, whole.
    pub(in crate::openclaw) fn raw_entry(&mut self, key: &str) -> Result<Option<Box<RawValue>>> {
        let Some(database) = &self.database else {
            return self.index.raw(key);
        };
        Ok(database
            .node(key)?
            .map(|(_, entry)| RawValue::from_string(json::mend(&entry).into_owned()))
            .transpose()?)
    }

    /// The present state of the session that `chain` is the transcript of.
    pub fn session(&mut self, chain: &mut Transcript) -> Result<Session> {
        let id = chain.id.clone();
        // A mere copy shows the session as it was, and must not speak for it.
        if self.transcripts.contains_key(&*id) && self.is_mere_copy(chain)? {
            return self.session(&mut self.transcript(&id));
        }
        let (key, entry) = self.entry_of(&id, chain)?;
        self.problems.append(&mut self.index.problems);
        let is_file = |path: &str| {
            let name = path.rsplit('/').next().unwrap_or(path);
            chain.links.iter().any(
                |link| matches!(&link.holder, SegmentStorage::File(file) if file.ends_with(name)),
            )
        };
        let current = entry.session_id.as_ref() == Some(&id)
            || !self.sqlite && entry.session_file.as_deref().is_some_and(is_file);
        // In the middle of a trim there is only the `.bak` file, and the session goes on.
        let put_aside = chain.links.last().map_or(!current, |link| {
            matches!(link.role, Role::Reset | Role::Deleted)
        });
        let facts = Facts {
            id: &id,
            key,
            entry,
            current,
            put_aside,
            sqlite: self.sqlite,
        };
        let latest = self.latest(chain)?;
        Ok(summary::session(&self.location, facts, latest))
    }

    fn latest(&mut self, chain: &mut Transcript) -> Result<Latest> {
        if let Some(ending) = self
            .endings
            .get(&chain.id)
            .filter(|ending| ending.stamp == chain.stamp)
        {
            return Ok(ending.latest.clone());
        }
        let latest = match Latest::of(chain) {
            // The index still knows the session, and its other links can still be read.
            Err(error) if error.is::<Refused>() => {
                self.problems.push(error);
                return Ok(Latest::default());
            }
            other => other?,
        };
        let last = chain.links.last();
        if last.is_some_and(|link| {
            link.role != Role::Live || matches!(link.holder, SegmentStorage::DbArchive(..))
        }) {
            self.endings.insert(
                chain.id.clone(),
                Ending {
                    stamp: chain.stamp,
                    latest: latest.clone(),
                },
            );
        }
        Ok(latest)
    }

    /// The sessions that OpenClaw lists: one for each key. Where there is no index, one for each file.
    pub fn sessions(&mut self) -> Result<Vec<Session>> {
        let mut keys = match &self.database {
            Some(database) => database.keys()?,
            None if self.location.only.is_some() => Vec::new(),
            None => {
                self.index.refresh(true)?;
                self.problems.append(&mut self.index.problems);
                self.index.keys()
            }
        };
        let unindexed = keys.is_empty() && !self.sqlite;
        keys.retain(|(key, _)| !key::is_internal(key) && key::job_key(key) == key);
        let ids: BTreeSet<Rc<str>> = if unindexed {
            self.ids().into_iter().collect()
        } else {
            keys.into_iter()
                .map(|(key, id)| self.transcript_of(&key, id))
                .collect()
        };
        let mut sessions = Vec::new();
        for id in ids {
            let session = self.session(&mut self.transcript(&id))?;
            sessions.extend(
                (!unindexed || !session.archived || self.location.only.is_some())
                    .then_some(session),
            );
        }
        Ok(sessions)
    }

    /// `sessionFile` overrides the id in naming a key's transcript.
    fn transcript_of(&self, key: &str, id: String) -> Rc<str> {
        let file = self
            .index
            .entry(key)
            .and_then(|entry| entry.session_file.as_deref()?.rsplit('/').next());
        file.and_then(|name| self.files.get(name))
            .map_or_else(|| id.into(), |seen| seen.id.clone())
    }
}
