//! The sessions of an agent that is read through its gateway: which there are, and which have changed.
//!
//! A [`Listing`] is to such a [`Store`](super::store::Store) what the directory and the database are
//! to the others. It is brought up to date by [`looks`] at the gateway's list, whose rows begin and
//! end its [`sessions`]. A follower has it fetch the [`news`] after a position, and fill in what is
//! gone by then from the messages that were [`heard`] in events.

mod heard;
mod looks;
mod news;
mod resume;
mod sessions;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::position::{ListedAs, Position};
use super::segments::{Fetch, Segment, SegmentStorage};
use crate::openclaw::remote::{Depth, Form, RemoteAgent, Row};
use crate::openclaw::storage::files::Role;
use crate::openclaw::storage::source::Source;
use crate::sys::time::Time;
use crate::text;
use heard::Heard;
pub use news::Gap;

/// A session that the gateway lists, or did until the last look.
struct Listed {
    row: Rc<Row>,
    /// The row's stamp, or a random one once the session may have changed while its row has not.
    stamp: u64,
    /// It is archived once the gateway has deleted the session, or given its key to another.
    role: Role,
    /// Set for a job's run that is known only from events.
    unlisted_run: Option<UnlistedRun>,
    /// The id of the session that had its key before.
    predecessor: Option<Rc<str>>,
    /// The earliest time that its own entries can have, if it began as a copy of another session.
    forked_at: Option<Time>,
}

struct UnlistedRun {
    key: String,
    last_heard_of: Instant,
}

pub struct Listing {
    agent: RemoteAgent,
    /// By session id.
    sessions: HashMap<Rc<str>, Listed>,
    /// The id of the session that each key has. A job that is running may have none.
    ids_by_key: HashMap<String, Option<Rc<str>>>,
    /// The ids of the sessions that have changed since [`Listing::take_changes`].
    changed: BTreeSet<Rc<str>>,
    /// Those that changed while no event could reach us, and that have not been read since.
    changed_unheard: BTreeSet<Rc<str>>,
    /// Those that ended while no event could reach us.
    ended_unheard: Vec<Rc<str>>,
    schedule: looks::Schedule,
    /// The time of the last list by the gateway's clock, and by ours.
    listed_at: Option<(Time, Time)>,
    heard: Heard,
}

impl Listing {
    pub fn new(agent: RemoteAgent) -> Listing {
        Listing {
            agent,
            sessions: HashMap::new(),
            ids_by_key: HashMap::new(),
            changed: BTreeSet::new(),
            changed_unheard: BTreeSet::new(),
            ended_unheard: Vec::new(),
            schedule: looks::Schedule::default(),
            listed_at: None,
            heard: Heard::default(),
        }
    }

    pub fn agent(&self) -> &RemoteAgent {
        &self.agent
    }

    pub fn ids(&self) -> impl Iterator<Item = &Rc<str>> {
        self.sessions.keys()
    }

    /// The ids of the sessions that have a key at present, by that key.
    pub fn current_ids(&self) -> BTreeMap<&str, Rc<str>> {
        let with_id = self.ids_by_key.iter();
        with_id
            .filter_map(|(key, id)| Some((key.as_str(), id.clone()?)))
            .collect()
    }

    pub fn row(&self, id: &str) -> Option<&Row> {
        Some(&self.sessions.get(id)?.row)
    }

    pub fn stamp(&self, id: &str) -> Option<u64> {
        Some(self.sessions.get(id)?.stamp)
    }

    pub fn take_changes(&mut self) -> BTreeSet<Rc<str>> {
        std::mem::take(&mut self.changed)
    }

    /// The ids of the sessions that have ended while no event could reach us, each once.
    pub fn take_unheard_endings(&mut self) -> Vec<Rc<str>> {
        std::mem::take(&mut self.ended_unheard)
    }

    /// Forgets what has been dealt with. The sessions in `unread` are still to be read.
    pub fn settle(&mut self, unread: &BTreeSet<Rc<str>>) {
        let is_due = |id: &Rc<str>| unread.contains(id) || self.changed.contains(id);
        self.changed_unheard.retain(is_due);
        self.sessions
            .retain(|id, listed| listed.role == Role::Live || is_due(id));
    }

    /// The session's messages, which are fetched only when the segment is opened.
    pub(super) fn segment(&self, id: &str) -> Option<Segment> {
        let storage = SegmentStorage::Gateway(self.fetch(id)?);
        Some(Segment::new(storage, self.sessions.get(id)?.role))
    }

    fn fetch(&self, id: &str) -> Option<Fetch> {
        let listed = self.sessions.get(id)?;
        let key = match &listed.unlisted_run {
            Some(run) => &run.key,
            None => &listed.row.key,
        };
        Some(Fetch {
            agent: self.agent.clone(),
            id: id.to_owned(),
            key: key.clone(),
            row: listed.row.clone(),
            forked_at: listed.forked_at,
            // The key of a session that has ended leads to another session's messages, or to none.
            depth: match listed.role {
                Role::Live => Depth::Whole,
                Role::Archived { .. } => Depth::Nothing,
            },
        })
    }

    /// All of a session's messages since its start or last reset, as they are stored, or an error.
    pub(super) fn whole_source(&self, id: &str) -> Result<Source> {
        let fetch = self.fetch(id).context("the gateway does not list it")?;
        let page = self.agent.page(&fetch.key, fetch.depth)?;
        let way_out = "run oc-clean on the gateway's host, where it reads the store";
        ensure!(!page.messages.is_empty(), "the transcript is empty");
        ensure!(
            !page.has_older,
            "the gateway gives only its last {}, or 8 MiB: {way_out}",
            text::plural(page.messages.len(), "message")
        );
        ensure!(
            page.form == Form::Stored,
            "the gateway gives its messages only as they are displayed: {way_out}"
        );
        ensure!(
            !page.messages.iter().any(|message| message.is_cut),
            "the gateway leaves out a message of over 256 KiB: {way_out}"
        );
        fetch.source_of(&page.messages)
    }

    /// The position before the session's entries from `since` on, or else at its end.
    ///
    /// No message is fetched, since reading an idle session makes OpenClaw unpack its cold archive.
    pub fn first_position(&self, id: &str, since: Option<Time>) -> Position {
        let mut position = Position::at(since.unwrap_or_else(|| self.last_listed_at()));
        if let Some(listed) = self.sessions.get(id) {
            position.listed_as = Some(ListedAs::new(&listed.row.key));
            if since.is_none_or(|since| listed.row.is_idle_since(since)) {
                position.stamp = Some(listed.stamp);
            }
        }
        position
    }

    /// The id of the session whose key this one has taken over.
    pub fn predecessor(&self, id: &str) -> Option<&str> {
        self.sessions.get(id)?.predecessor.as_deref()
    }

    pub fn forked_at(&self, id: &str) -> Option<Time> {
        self.sessions.get(id)?.forked_at
    }

    /// By the gateway's clock.
    fn last_listed_at(&self) -> Time {
        self.listed_at.map_or_else(Time::now, |(theirs, _)| theirs)
    }

    /// How far the gateway's clock is behind ours.
    pub fn clock_lag(&self) -> Duration {
        match self.listed_at {
            Some((theirs, ours)) if theirs < ours => ours - theirs,
            _ => Duration::ZERO,
        }
    }
}
