//! What rows and events say of the sessions in a [`Listing`]: which begin, change and end.
//!
//! A session ends when its key leaves the list, or goes to another id. It stays in the listing until
//! it has been read once more, so that what was heard of it is shown, and its end.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::{Listed, Listing, UnlistedRun};
use crate::openclaw::remote::{Row, Rows};
use crate::openclaw::storage::files::{Reason, Role};
use crate::openclaw::storage::index::IndexEntry;
use crate::sys::time::{HOUR, Time};
use crate::wire::{SessionKind, key};

/// A run that the gateway never lists is over once nothing has been heard of it for this long.
const UNLISTED_RUN_LASTS: Duration = HOUR;

/// Whether the events about a change could reach us.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hearing {
    Unbroken,
    Broken,
}

impl Listing {
    /// Ends the sessions that events have told of, and that the list has never had.
    pub(super) fn end_unlisted_sessions(&mut self, wait_for_row: Duration) {
        let is_over = |run: &UnlistedRun| run.last_heard_of.elapsed() > UNLISTED_RUN_LASTS;
        for id in self.ids_where(|listed| listed.unlisted_run.as_ref().is_some_and(is_over)) {
            self.end(&id, Reason::Deleted, Hearing::Unbroken);
        }
        // A new session's first event can come just before its row.
        for (id, key) in self.heard.sessions_quiet_for(wait_for_row) {
            if !self.sessions.contains_key(&id) {
                self.sessions.insert(id.clone(), self.unlisted(&id, &key));
                self.end(&id, Reason::Deleted, Hearing::Unbroken);
            }
        }
    }

    /// Takes up a session that an earlier run has read under this key, and that is not listed now.
    pub fn add_vanished(&mut self, id: &str, key: &str) {
        let is_running_job = self.ids_by_key.get(key) == Some(&None);
        if is_running_job || self.sessions.contains_key(id) {
            return;
        }
        let id = Rc::<str>::from(id);
        self.sessions.insert(id.clone(), self.unlisted(&id, key));
        match self.ids_by_key.get(key).cloned().flatten() {
            Some(successor) => self.replace(&id, &successor, Hearing::Broken),
            None => self.end(&id, Reason::Deleted, Hearing::Broken),
        }
    }

    /// A job's run has a key of its own, which 2026.9 can be asked for while the run lasts.
    pub(super) fn note_run(&mut self, id: &Rc<str>, run_key: &str) {
        let job_key = key::job_key(run_key);
        if !self.sessions.contains_key(id) {
            self.end_unlisted_runs(job_key);
            self.sessions.insert(id.clone(), self.unlisted(id, job_key));
        } else if self.sessions[id].unlisted_run.is_none() {
            return;
        }
        if let Some(listed) = self.sessions.get_mut(id) {
            listed.unlisted_run = Some(UnlistedRun {
                key: run_key.to_owned(),
                last_heard_of: Instant::now(),
            });
        }
    }

    /// The runs of one job never overlap, so the start of one is the end of the others.
    fn end_unlisted_runs(&mut self, job_key: &str) {
        let is_its_run =
            |listed: &Listed| listed.unlisted_run.is_some() && listed.row.key == job_key;
        for id in self.ids_where(is_its_run) {
            self.end(&id, Reason::Deleted, Hearing::Unbroken);
        }
    }

    /// A session that has no row. It borrows its names from the key's present session.
    fn unlisted(&self, id: &str, key: &str) -> Listed {
        let present_id = self.ids_by_key.get(key).and_then(Option::as_deref);
        let present = present_id.and_then(|id| self.row(id));
        let mut entry = present.map_or_else(IndexEntry::default, |row| row.entry.names_only());
        entry.session_id = Some(id.to_owned());
        Listed::new(Row {
            key: key.to_owned(),
            entry,
            ..Row::default()
        })
    }

    pub(super) fn note_rows(&mut self, listed: Rows, hearing: Hearing) {
        for row in listed.rows {
            self.note_row(row, hearing);
        }
        self.listed_at = Some((listed.listed_at, Time::now()));
    }

    /// Returns the id of the row's session.
    pub(super) fn note_row(&mut self, row: Row, hearing: Hearing) -> Option<Rc<str>> {
        let Some(id) = row.session_id().map(Rc::<str>::from) else {
            self.ids_by_key.entry(row.key).or_default();
            return None;
        };
        // Some releases list a job's last run under the run's key too.
        if key::job_key(&row.key) != row.key {
            return None;
        }
        let previous_id = self.ids_by_key.insert(row.key.clone(), Some(id.clone()));
        let mut listed = Listed::new(row);
        let mut has_changed = true;
        match self.sessions.remove(&id) {
            Some(known) => {
                if known.role == Role::Live && known.row.stamp == listed.row.stamp {
                    has_changed = false;
                    listed.stamp = known.stamp;
                }
                listed.predecessor = known.predecessor;
                listed.forked_at = known.forked_at;
            }
            // 2026.7 does not say when a session was made, but it was not there at the last list.
            None if listed.row.is_fork => {
                let last_listed_at = self.listed_at.map(|(theirs, _)| theirs);
                listed.forked_at = listed.row.created_at.or(last_listed_at);
            }
            None => {}
        }
        self.sessions.insert(id.clone(), listed);
        if has_changed {
            self.changed.insert(id.clone());
            if hearing == Hearing::Broken {
                self.changed_unheard.insert(id.clone());
            }
        }
        if let Some(Some(previous_id)) = previous_id
            && previous_id != id
        {
            self.replace(&previous_id, &id, hearing);
        }
        Some(id)
    }

    /// Ends a session whose key has gone to another.
    fn replace(&mut self, id: &Rc<str>, successor_id: &str, hearing: Hearing) {
        let Some(successor) = self.sessions.get_mut(successor_id) else {
            return;
        };
        // Each run of a job is a session of its own, and takes nothing over.
        let is_job = key::parse(&successor.row.key).kind == SessionKind::Cron;
        if !is_job {
            successor.predecessor = Some(id.clone());
        }
        let is_reset = !is_job && self.agent.gateway.is_jsonl_release();
        let reason = if is_reset {
            Reason::Reset
        } else {
            Reason::Deleted
        };
        self.end(id, reason, hearing);
    }

    pub(super) fn remove_key(&mut self, key: &str, hearing: Hearing) {
        if let Some(Some(id)) = self.ids_by_key.remove(key) {
            self.end(&id, Reason::Deleted, hearing);
        }
    }

    fn end(&mut self, id: &Rc<str>, reason: Reason, hearing: Hearing) {
        let at = self.gateway_now();
        let Some(listed) = self.sessions.get_mut(id) else {
            return;
        };
        listed.role = Role::Archived { reason, at };
        listed.unlisted_run = None;
        // The rest of the row describes a session that is still there.
        let row = Rc::make_mut(&mut listed.row);
        row.entry = row.entry.names_only();
        row.is_running = false;
        self.mark_changed(id);
        if hearing == Hearing::Broken || self.changed_unheard.contains(id) {
            self.ended_unheard.push(id.clone());
        }
    }

    fn gateway_now(&self) -> Time {
        match self.listed_at {
            Some((theirs, ours)) => theirs + (Time::now() - ours),
            None => Time::now(),
        }
    }

    pub(super) fn mark_changed(&mut self, id: &Rc<str>) {
        if let Some(listed) = self.sessions.get_mut(id) {
            listed.stamp = fastrand::u64(..);
            self.changed.insert(id.clone());
        }
    }

    /// The ids of the sessions that have not ended, and that pass a test.
    pub(super) fn ids_where(&self, test: impl Fn(&Listed) -> bool) -> Vec<Rc<str>> {
        let sessions = self.sessions.iter();
        sessions
            .filter(|(_, listed)| listed.role == Role::Live && test(listed))
            .map(|(id, _)| id.clone())
            .collect()
    }
}

impl Listed {
    fn new(row: Row) -> Listed {
        Listed {
            stamp: row.stamp,
            row: Rc::new(row),
            role: Role::Live,
            unlisted_run: None,
            predecessor: None,
            forked_at: None,
        }
    }
}
