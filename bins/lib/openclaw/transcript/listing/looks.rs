//! Keeping a [`Listing`] up to date, with as few rows as will do.
//!
//! After an outage every row is listed. While events come, a hint has one key looked up, and the
//! newest rows are listed now and then for what no event tells of, such as a tool's result.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::sessions::Hearing;
use super::{Listed, Listing};
use crate::openclaw::remote::{Hint, Row, Rows};
use crate::sys::time::{HOUR, MINUTE};
use crate::wire::key;

/// How often the newest rows are listed while a run goes on, and for how long after the last event.
const BUSY_POLL: Duration = Duration::from_secs(3);
const BUSY_AFTER_HINT: Duration = MINUTE;
/// How often every row is listed, since 2026.7 can drop an event without a trace.
const WHOLE_LIST_EVERY: Duration = MINUTE.saturating_mul(10);
/// A message can be added without a change of the row. So after an outage a session is read if it
/// was written to this lately.
const LATELY: Duration = HOUR;

#[derive(Default)]
pub(super) struct Schedule {
    /// The gateway's stretch of events at the last whole list, and the time of that list.
    last_whole_list: Option<(u64, Instant)>,
    next_poll: Option<Instant>,
    last_hint_at: Option<Instant>,
    /// The keys that hints have named since the last look.
    hinted_keys: BTreeSet<String>,
    /// The sessions that hints have named since the last poll, which reads each once more.
    hinted_ids: BTreeSet<Rc<str>>,
}

impl Listing {
    /// Lists every row, or only the newest if events have told of the others.
    pub fn scan(&mut self) -> Result<()> {
        let gateway = self.agent.gateway.clone();
        gateway.connect()?;
        match self.schedule.last_whole_list {
            Some((stretch, at)) if stretch == gateway.stretch() => {
                if gateway.is_followed() && at.elapsed() < WHOLE_LIST_EVERY {
                    self.list_newest()?;
                } else {
                    self.list_all(Hearing::Unbroken)?;
                }
            }
            _ => self.list_all(Hearing::Broken)?,
        }
        self.poll_working_sessions();
        Ok(())
    }

    /// Takes note of an event. The next [`look`](Self::look) acts on it.
    pub fn hear(&mut self, hint: &Hint) {
        let is_for_us = hint.agent.as_ref().is_none_or(|id| *id == self.agent.id);
        let Some(key) = &hint.key else {
            self.schedule.next_poll = Some(Instant::now());
            return;
        };
        if !is_for_us || !self.agent.shows(key) {
            return;
        }
        let job_key = key::job_key(key);
        self.schedule.hinted_keys.insert(job_key.to_owned());
        self.schedule.last_hint_at = Some(Instant::now());
        self.schedule
            .next_poll
            .get_or_insert(Instant::now() + BUSY_POLL);

        let present_id = self.ids_by_key.get(job_key).cloned().flatten();
        let Some(id) = hint.session_id.as_deref().map(Rc::from).or(present_id) else {
            return;
        };
        if let Some(message) = &hint.message {
            self.heard.add(&id, job_key, message);
            if job_key != key {
                self.note_run(&id, key);
            }
        }
        self.mark_changed(&id);
        self.schedule.hinted_ids.insert(id);
    }

    /// Has the next poll read a session again.
    pub(super) fn read_again_soon(&mut self, id: &str) {
        self.schedule.hinted_ids.insert(id.into());
        self.schedule
            .next_poll
            .get_or_insert(Instant::now() + BUSY_POLL);
    }

    /// When [`look`](Self::look) is due even if no event comes.
    pub fn next_look(&self) -> Option<Instant> {
        self.schedule.next_poll
    }

    /// Looks up the keys that hints have named, and polls if that is due.
    pub fn look(&mut self) -> Result<()> {
        while let Some(key) = self.schedule.hinted_keys.pop_first() {
            self.look_up(&key)?;
        }
        if self.next_look().is_some_and(|due| due <= Instant::now()) {
            self.scan()?;
        }
        Ok(())
    }

    pub(super) fn look_up(&mut self, key: &str) -> Result<()> {
        match self.agent.row(key)? {
            Some(row) => {
                if let Some(id) = self.note_row(row, Hearing::Unbroken) {
                    self.mark_changed(&id);
                }
            }
            None => self.remove_key(key, Hearing::Unbroken),
        }
        Ok(())
    }

    fn list_newest(&mut self) -> Result<()> {
        let newest = self.agent.newest_rows()?;
        let is_known = |row: &Row| {
            let known = row.session_id().and_then(|id| self.row(id));
            known.is_some_and(|known| known.stamp == row.stamp)
        };
        if newest.has_more && !newest.rows.last().is_some_and(is_known) {
            return self.list_all(Hearing::Unbroken);
        }
        self.note_rows(newest, Hearing::Unbroken);
        Ok(())
    }

    fn list_all(&mut self, hearing: Hearing) -> Result<()> {
        let stretch = self.agent.gateway.stretch();
        let mut all = self.agent.all_rows()?;
        let mut missing: BTreeSet<String> = self.ids_by_key.keys().cloned().collect();
        missing = without_keys_of(missing, &all);
        // A row that moves while the pages are read can be on none of them.
        if !missing.is_empty() {
            all = self.agent.all_rows()?;
            missing = without_keys_of(missing, &all);
        }
        let lately = all.listed_at - LATELY;
        self.note_rows(all, hearing);
        for key in missing {
            self.remove_key(&key, hearing);
        }
        if hearing == Hearing::Broken && self.agent.gateway.is_followed() {
            for id in self.ids_where(|listed| !listed.row.is_idle_since(lately)) {
                self.mark_changed(&id);
                self.changed_unheard.insert(id);
            }
        }
        self.schedule.last_whole_list = Some((stretch, Instant::now()));
        Ok(())
    }

    /// Has the sessions read that may have grown without an event, and plans the next poll.
    fn poll_working_sessions(&mut self) {
        let is_working = |listed: &Listed| listed.row.is_running || listed.unlisted_run.is_some();
        let hinted = std::mem::take(&mut self.schedule.hinted_ids);
        for id in self.ids_where(is_working).iter().chain(&hinted) {
            self.mark_changed(id);
        }
        self.end_unlisted_sessions(BUSY_POLL / 2);

        let last_hint_at = self.schedule.last_hint_at;
        let is_busy = last_hint_at.is_some_and(|at| at.elapsed() < BUSY_AFTER_HINT)
            || !self.ids_where(|listed| listed.row.is_running).is_empty();
        self.schedule.next_poll = is_busy.then(|| Instant::now() + BUSY_POLL);
    }
}

fn without_keys_of(mut keys: BTreeSet<String>, listed: &Rows) -> BTreeSet<String> {
    for row in &listed.rows {
        keys.remove(&row.key);
    }
    keys
}
