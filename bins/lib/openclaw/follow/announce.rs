//! `session` records: one before a session's first event, and one after each change.
//!
//! The [`Announcer`] lasts for the run, and knows what was last printed about each session. An
//! [`EventSource`] lasts for one read of a transcript, and saves asking it again for every event.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use lru::LruCache;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::options::Options;
use crate::openclaw::{Location, Pricer};
use crate::wire::{Context, Event, Output, Session};

/// Forgetting a session costs only a repeated record.
const REMEMBERED_SESSIONS: NonZeroUsize = NonZeroUsize::new(20_000).unwrap();

/// The session whose transcript is being read.
pub struct EventSource {
    session: Session,
    record: RecordState,
    /// Where its store is, if it has one.
    sessions_dir: Option<PathBuf>,
}

#[derive(PartialEq)]
enum RecordState {
    Due,
    Announced,
}

impl EventSource {
    pub fn new(session: Session) -> EventSource {
        EventSource {
            session,
            record: RecordState::Due,
            sessions_dir: None,
        }
    }

    pub(super) fn in_store(session: Session, location: &Location) -> EventSource {
        EventSource {
            sessions_dir: Some(location.sessions.clone()),
            ..EventSource::new(session)
        }
    }

    pub fn session(&self) -> &Session {
        &self.session
    }
}

pub struct Announcer {
    /// A hash of each session's last record, under a hash of its agent and id.
    last_records: LruCache<u64, u64>,
    pricer: Pricer,
}

impl Default for Announcer {
    fn default() -> Announcer {
        Announcer {
            last_records: LruCache::sparse(REMEMBERED_SESSIONS),
            pricer: Pricer::default(),
        }
    }
}

impl Announcer {
    /// Prints the record, unless that is what was last printed about the session.
    pub(super) fn announce(&mut self, session: &Session, out: &mut Output) -> Result<()> {
        let line = serde_json::to_string(session)?;
        let agent = xxh3_64(session.agent.as_deref().unwrap_or_default().as_bytes());
        let key = xxh3_64_with_seed(session.session.id.as_bytes(), agent);
        let record = xxh3_64(line.as_bytes());
        let last_record = self.last_records.put(key, record);
        if last_record != Some(record) {
            out.line(&line)?;
        }
        Ok(())
    }

    /// Fills in whose the event is and its estimate, and announces its session. `None` if it is unwanted.
    pub fn introduce(
        &mut self,
        mut event: Event,
        source: &mut EventSource,
        options: &Options,
        out: &mut Output,
    ) -> Result<Option<Event>> {
        let is_wanted = options.wants_kind(event.kind);
        if is_wanted {
            self.pricer
                .add_estimate(&mut event, source.sessions_dir.as_deref());
        }
        // In a file of flat lines each line names its own session, which need not be the file's.
        if let Some(named) = event.session.take()
            && named.id != source.session.session.id
        {
            let session = Session {
                session: named,
                context: Context::default(),
                model: None,
                updated: None,
                ..source.session.clone()
            };
            if !options.wants(&session) {
                return Ok(None);
            }
            self.announce(&session, out)?;
            return Ok(is_wanted.then(|| event.of(&session)));
        }
        if source.record == RecordState::Due {
            if !options.wants(&source.session) {
                return Ok(None);
            }
            source.record = RecordState::Announced;
            self.announce(&source.session, out)?;
        }
        Ok(is_wanted.then(|| event.of(&source.session)))
    }
}
