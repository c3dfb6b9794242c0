//! Joining a store's transcripts to its index: whose each is, and in what state.
//!
//! A transcript has an id, and the index is by session key. A key has one current transcript, and may
//! have had others before.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use serde_json::value::RawValue;

use super::Store;
use crate::openclaw::decode::runtime::Runtime;
use crate::openclaw::remote::Depth;
use crate::openclaw::storage::archive::Refused;
use crate::openclaw::storage::index::{CurrentTranscript, Effort, IndexEntry};
use crate::openclaw::storage::job_prompt;
use crate::openclaw::storage::{backup_header, files};
use crate::openclaw::transcript::gauge::Latest;
use crate::openclaw::transcript::pace;
use crate::openclaw::transcript::segments::{Segment, Transcript};
use crate::openclaw::transcript::summary::{self, EntrySubject, Facts, Lifecycle};
use crate::sys::json;
use crate::sys::time::{DAY, Time};
use crate::wire::{Forecast, Session, SessionKind, key};

/// How many of its last messages a gateway is asked for, to describe a session and to forecast it.
const MESSAGES_TO_DESCRIBE: usize = 16;
const MESSAGES_TO_FORECAST: usize = 400;

/// What the end of a transcript said when it had this stamp.
pub struct Ending {
    stamp: Option<u64>,
    latest: Latest,
}

/// The key that a transcript belongs to, and that key's entry, as far as they are known.
#[derive(Default)]
struct Owner {
    key: Option<String>,
    entry: IndexEntry,
}

impl Store {
    /// The sessions that OpenClaw lists: one for each key. Where there is no index, one for each file.
    pub fn sessions(&mut self) -> Result<Vec<Session>> {
        if let Some(listing) = &self.listing {
            let ids: Vec<_> = listing.current_ids().into_values().collect();
            return self.sessions_of(ids);
        }
        let indexed = self.current_transcripts()?;
        if indexed.is_empty() && !self.is_sqlite() {
            let mut sessions = self.sessions_of(self.ids())?;
            if !self.is_single_file() {
                sessions.retain(|session| !session.archived);
            }
            return Ok(sessions);
        }
        let mut ids = BTreeSet::new();
        for current in indexed {
            let is_one_run_of_a_job = key::job_key(&current.key) != current.key;
            if !key::is_internal(&current.key) && !is_one_run_of_a_job {
                ids.insert(self.transcript_id(current));
            }
        }
        self.sessions_of(ids)
    }

    fn sessions_of(&mut self, ids: impl IntoIterator<Item = Rc<str>>) -> Result<Vec<Session>> {
        let mut sessions = Vec::new();
        for id in ids {
            sessions.push(self.session(&mut self.transcript(&id))?);
        }
        Ok(sessions)
    }

    fn current_transcripts(&mut self) -> Result<Vec<CurrentTranscript>> {
        if let Some(database) = &self.database {
            return database.current_transcripts();
        }
        if self.is_single_file() {
            return Ok(Vec::new());
        }
        self.index.refresh(Effort::Thorough)?;
        self.problems.append(&mut self.index.problems);
        Ok(self.index.current_transcripts())
    }

    /// `sessionFile` overrides the id in naming a key's transcript.
    fn transcript_id(&self, current: CurrentTranscript) -> Rc<str> {
        let file_name = self
            .index
            .entry(&current.key)
            .and_then(IndexEntry::session_file_name);
        match file_name.and_then(|name| self.files.get(name)) {
            Some(file) => file.transcript.clone(),
            None => current.id.into(),
        }
    }

    /// The present state of the session that this is the transcript of.
    pub fn session(&mut self, transcript: &mut Transcript) -> Result<Session> {
        let id = transcript.id.clone();
        // A mere copy shows the session as it was, and must not speak for it.
        if self.transcripts.contains_key(&*id) && self.is_mere_copy(transcript)? {
            return self.session(&mut self.transcript(&id));
        }
        transcript.limit_fetch(self.reach_unless_dormant(&id, MESSAGES_TO_DESCRIBE));
        let Owner { key, entry } = self.owner_of(transcript)?;
        self.problems.append(&mut self.index.problems);
        let entry_is_about = self.subject_of(&entry, transcript);
        let has_ended = match transcript.segments.last() {
            // In the middle of a trim there is only the `.bak` file, and the session goes on.
            Some(last) => last.role.ended_at().is_some(),
            // A new session is in the index before it has a transcript.
            None => entry_is_about == EntrySubject::Other,
        };
        self.windows.note(&entry);
        let facts = Facts {
            id: &id,
            key,
            entry,
            entry_is_about,
            lifecycle: if has_ended {
                Lifecycle::Ended
            } else {
                Lifecycle::Open
            },
            era: self.era(),
            latest: self.latest(transcript)?,
        };
        let provider = facts.latest.provider.clone();
        let mut session = summary::session(&self.location, facts);
        let lacks_only_window = session.context.used.is_some() && session.context.limit.is_none();
        if lacks_only_window && !session.archived {
            session.context.limit = self.find_window(&session, provider)?;
        }
        if !Runtime::of(session.runtime.as_deref()).can_hold(session.context) {
            session.context.used = None;
        }
        Ok(session)
    }

    /// A session as far as its row in a gateway's list tells. No message is fetched.
    pub(in crate::openclaw) fn session_by_row(&mut self, id: &str) -> Result<Session> {
        let mut transcript = self.transcript(id);
        transcript.limit_fetch(Depth::Nothing);
        let session = self.session(&mut transcript);
        self.endings.remove(id);
        session
    }

    /// Reading a session that has long been idle makes its gateway unpack it, so its row has to do.
    fn reach_unless_dormant(&self, id: &str, messages: usize) -> Depth {
        let row = self.listing.as_ref().and_then(|listing| listing.row(id));
        if row.is_some_and(|row| row.is_idle_since(Time::now() - DAY)) {
            Depth::Nothing
        } else {
            Depth::Last(messages)
        }
    }

    /// When one of this store's sessions will be full. `None` if there is no telling.
    pub fn forecast(&self, session: &Session, now: Time) -> Result<Option<Forecast>> {
        if session.archived || session.context.percent().is_none() {
            return Ok(None);
        }
        let id = &session.session.id;
        let mut transcript = self.transcript(id);
        transcript.limit_fetch(self.reach_unless_dormant(id, MESSAGES_TO_FORECAST));
        match pace::forecast(&mut transcript, session, now) {
            // Describing the session has made that a problem already.
            Err(error) if error.is::<Refused>() => Ok(None),
            outcome => outcome,
        }
    }

    fn subject_of(&self, entry: &IndexEntry, transcript: &Transcript) -> EntrySubject {
        let names_its_id = entry.session_id.as_ref() == Some(&transcript.id);
        let mut paths = transcript.segments.iter().filter_map(Segment::file);
        let names_its_file = !self.is_sqlite()
            && entry
                .session_file_name()
                .is_some_and(|name| paths.any(|path| path.ends_with(name)));
        if names_its_id || names_its_file {
            EntrySubject::ThisTranscript
        } else {
            EntrySubject::Other
        }
    }

    fn owner_of(&mut self, transcript: &Transcript) -> Result<Owner> {
        let id = &*transcript.id;
        if let Some(listing) = &self.listing {
            return Ok(listing.row(id).map_or_else(Owner::default, |row| Owner {
                key: Some(row.key.clone()),
                entry: row.entry.clone(),
            }));
        }
        let file = transcript.segments.iter().find_map(Segment::file);
        if self.is_single_file()
            && let Some(backup) = file.and_then(backup_header::Header::read)
        {
            let entry = serde_json::from_str(backup.entry.get()).unwrap_or_default();
            return Ok(Owner {
                key: Some(backup.key),
                entry,
            });
        }
        let Some(key) = self.key_of(id, file)? else {
            return Ok(Owner::default());
        };
        // Each run of a job has a key of its own. The last run shares its transcript with the job's
        // key, which is the one that lasts.
        let own_entry = self.entry(&key)?;
        let job_key = key::job_key(&key);
        match self.entry(job_key)? {
            Some(entry) if entry.session_id.as_deref() == Some(id) => Ok(Owner {
                key: Some(job_key.to_owned()),
                entry: self.with_status_of_run(entry, job_key, id)?,
            }),
            job_entry => Ok(Owner {
                key: Some(key),
                entry: own_entry.or(job_entry).unwrap_or_default(),
            }),
        }
    }

    /// OpenClaw writes how a job's run is going under the run's key, and not under the job's.
    fn with_status_of_run(&self, mut entry: IndexEntry, key: &str, id: &str) -> Result<IndexEntry> {
        if entry.status.is_none()
            && key::parse(key).kind == SessionKind::Cron
            && let Some(run) = self.entry(&key::run_key(key, id))?
        {
            entry.status = run.status;
            entry.started_at = run.started_at;
            entry.ended_at = run.ended_at;
        }
        Ok(entry)
    }

    fn key_of(&mut self, id: &str, file: Option<&Path>) -> Result<Option<String>> {
        let indexed = match &self.database {
            Some(database) => database.key_of(id)?,
            None => self
                .key_in_index(id)
                .or_else(|| self.key_by_file_name(id, file?)),
        };
        Ok(indexed
            .or_else(|| files::key_from_trajectory(file?))
            .or_else(|| self.key_by_job_prompt(id, file?)))
    }

    /// Anybody can write such a prompt, so it counts only if the index has that job.
    fn key_by_job_prompt(&self, id: &str, file: &Path) -> Option<String> {
        let agent = self.location.agent.as_deref()?;
        let job = format!("agent:{agent}:cron:{}", job_prompt::job_of(file)?);
        self.index.entry(&job)?;
        Some(key::run_key(&job, id))
    }

    /// An entry's `sessionFile` may name a file whose header has another id.
    fn key_by_file_name(&mut self, id: &str, file: &Path) -> Option<String> {
        let stem = files::stem(file.file_name()?.to_str()?);
        if stem == id {
            None
        } else {
            self.key_in_index(stem)
        }
    }

    /// A damaged `sessions.json` is a problem to report, but the transcript can be read without a key.
    fn key_in_index(&mut self, id: &str) -> Option<String> {
        match self.index.key_of(id) {
            Ok(key) => key.map(|key| key.to_string()),
            Err(error) => {
                self.problems.push(error);
                None
            }
        }
    }

    pub(super) fn entry(&self, key: &str) -> Result<Option<IndexEntry>> {
        match &self.database {
            Some(database) => Ok(database.node(key)?.and_then(|node| node.into_entry())),
            None => Ok(self.index.entry(key).cloned()),
        }
    }

    /// A key's index entry, whole.
    pub(in crate::openclaw) fn raw_entry(&mut self, key: &str) -> Result<Option<Box<RawValue>>> {
        if let Some(listing) = &self.listing {
            return listing.agent().raw_row(key);
        }
        let Some(database) = &self.database else {
            return self.index.raw_entry(key);
        };
        let Some(node) = database.node(key)? else {
            return Ok(None);
        };
        let text = json::mend(&node.entry_json).into_owned();
        Ok(Some(RawValue::from_string(text)?))
    }

    fn latest(&mut self, transcript: &mut Transcript) -> Result<Latest> {
        if let Some(ending) = self.endings.get(&transcript.id)
            && ending.stamp == transcript.stamp
        {
            return Ok(ending.latest.clone());
        }
        let latest = match Latest::of(transcript) {
            Ok(latest) => latest,
            // The index still knows the session, and its other segments can still be read.
            Err(error) if error.is::<Refused>() => {
                self.problems.push(error);
                return Ok(Latest::default());
            }
            Err(error) => return Err(error),
        };
        if transcript.segments.last().is_some_and(Segment::is_archive) {
            let ending = Ending {
                stamp: transcript.stamp,
                latest: latest.clone(),
            };
            self.endings.insert(transcript.id.clone(), ending);
        }
        Ok(latest)
    }
}
