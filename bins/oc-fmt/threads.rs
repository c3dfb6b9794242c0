//! What is remembered about each thread: a session, across its resets.

use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::Arc;

use lru::LruCache;
use oc::wire::{Event, Origin, Owner, SessionRef, Topic};

/// How many threads are remembered. One that is forgotten lacks its percentage until its next record.
const THREAD_LIMIT: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// What a thread's blocks are filed under.
#[derive(Default)]
pub struct Heading {
    pub title: Title,
    pub topic: Option<Topic>,
    pub session: Option<Arc<SessionRef>>,
}

#[derive(Default)]
pub struct Title {
    pub bare: String,
    pub marked_up: String,
}

/// What started a turn. OpenClaw runs heartbeats in the main session, between a person's turns.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Turn {
    #[default]
    Ordinary,
    Heartbeat,
}

#[derive(Default)]
pub struct Thread {
    owner: Owner,
    model: Option<String>,
    /// How full the context is.
    percent: Option<f64>,
    turn: Turn,
    /// Its last event was shown under a title that had no percentage.
    pub title_lacks_percent: bool,
    /// Kept until something in it changes, because masking a title for every event is slow.
    heading: Option<Rc<Heading>>,
}

impl Thread {
    pub fn owner(&self) -> &Owner {
        &self.owner
    }

    pub fn session(&self) -> Option<&SessionRef> {
        self.owner.session.as_deref()
    }

    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    pub fn percent(&self) -> Option<f64> {
        self.percent
    }

    pub fn heading(&self) -> Option<Rc<Heading>> {
        self.heading.clone()
    }

    /// Notes a record's model. A record that names none leaves the last one.
    pub fn set_model(&mut self, model: Option<&str>) {
        if model.is_some() && model != self.model() {
            self.model = model.map(str::to_owned);
            self.heading = None;
        }
    }

    pub fn set_percent(&mut self, percent: Option<f64>) {
        self.percent = percent;
        self.heading = None;
    }

    /// Notes whether `event` starts or ends a turn, and returns the turn that it is part of.
    pub fn follow_turn(&mut self, event: &Event) -> Turn {
        if event.is_prompt() {
            self.turn = if event.is_from(Origin::Heartbeat) {
                Turn::Heartbeat
            } else {
                Turn::Ordinary
            };
        }
        let turn = self.turn;
        if event.ends_turn {
            self.turn = Turn::Ordinary;
        }
        turn
    }
}

/// The threads that had a record most recently, by name.
pub struct Threads(LruCache<String, Thread>);

impl Threads {
    pub fn new() -> Threads {
        Threads(LruCache::sparse(THREAD_LIMIT))
    }

    pub fn get(&self, name: &str) -> Option<&Thread> {
        self.0.peek(name)
    }

    /// The thread that a record of `owner` has come for. It is made if it is not known.
    pub fn touch(&mut self, name: &str, owner: Owner) -> &mut Thread {
        let thread = self.0.get_or_insert_mut_ref(name, Thread::default);
        if thread.owner != owner {
            thread.owner = owner;
            thread.heading = None;
        }
        thread
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Thread> {
        self.0.peek_mut(name)
    }

    pub fn keep_heading(&mut self, name: &str, heading: Rc<Heading>) {
        if let Some(thread) = self.0.peek_mut(name) {
            thread.heading = Some(heading);
        }
    }
}
