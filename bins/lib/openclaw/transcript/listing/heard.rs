//! The messages that events have brought, kept until their session has been read.
//!
//! A session can be reset, trimmed or deleted between a message's event and our reading it. Then the
//! event's copy, which is cleaned for display, is all that is left.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::{Duration, Instant};

use lru::LruCache;

use crate::openclaw::hashing::hash;
use crate::openclaw::remote::Message;

/// An event's message has at most 8,000 characters in each part.
const MOST_IN_A_SESSION: usize = 256;
/// How long after a message is stored its event may come.
const EVENT_DELAY: Duration = Duration::from_secs(2);
const REMEMBERED_IDS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

pub(super) struct Heard {
    /// By session id.
    unread: HashMap<Rc<str>, Unread>,
    /// Hashes of the ids of the last entries read, since an event can come after the read.
    read: LruCache<u64, ()>,
    /// When each placeholder was first met, by the hash of its entry's id.
    placeholders: LruCache<u64, Instant>,
}

struct Unread {
    key: String,
    messages: Vec<Message>,
    last_heard_at: Instant,
}

impl Default for Heard {
    fn default() -> Heard {
        Heard {
            unread: HashMap::new(),
            read: LruCache::sparse(REMEMBERED_IDS),
            placeholders: LruCache::sparse(REMEMBERED_IDS),
        }
    }
}

impl Heard {
    /// A message without an id is not kept, since it could not be told from its stored self.
    pub fn add(&mut self, session_id: &Rc<str>, key: &str, message: &Message) {
        if message.id.is_none() || self.is_read(message) {
            return;
        }
        let unread = self.unread.entry(session_id.clone()).or_insert(Unread {
            key: key.to_owned(),
            messages: Vec::new(),
            last_heard_at: Instant::now(),
        });
        unread.last_heard_at = Instant::now();
        let is_repeat = unread.messages.iter().any(|kept| kept.id == message.id);
        if !is_repeat && unread.messages.len() < MOST_IN_A_SESSION {
            unread.messages.push(message.clone());
        }
    }

    fn is_read(&self, message: &Message) -> bool {
        let id = message.id.as_ref();
        id.is_some_and(|id| self.read.contains(&hash(id)))
    }

    /// The id and the key of each session that has unread messages, and no new one for this long.
    pub fn sessions_quiet_for(&self, pause: Duration) -> Vec<(Rc<str>, String)> {
        let sessions = self.unread.iter();
        sessions
            .filter(|(_, unread)| unread.last_heard_at.elapsed() >= pause)
            .map(|(id, unread)| (id.clone(), unread.key.clone()))
            .collect()
    }

    /// Takes every message that was heard of a session that has ended.
    pub fn take_all(&mut self, session_id: &str) -> Vec<Message> {
        let unread = self.unread.remove(session_id);
        let messages = unread.map(|unread| unread.messages).unwrap_or_default();
        self.note_read(&messages);
        messages
    }

    /// Puts its event's copy in the place of each message that the gateway found too long to give.
    ///
    /// Returns the index of the first one whose event may still come.
    pub fn replace_placeholders(
        &mut self,
        session_id: &str,
        news: &mut [Message],
    ) -> Option<usize> {
        let unread = self.unread.get(session_id);
        let heard = unread.map_or(&[][..], |unread| &unread.messages);
        for (index, message) in news.iter_mut().enumerate() {
            let (true, Some(id)) = (message.is_cut, &message.id) else {
                continue;
            };
            let first_met_at = *self.placeholders.get_or_insert(hash(id), Instant::now);
            match heard.iter().find(|copy| copy.id == message.id) {
                Some(copy) => *message = copy.clone(),
                None if first_met_at.elapsed() < EVENT_DELAY => return Some(index),
                None => {}
            }
        }
        None
    }

    /// Puts the heard messages that a page lacks among its news, which begins at `first_news`.
    ///
    /// One that is newer than the whole page is kept, since it may not be stored yet.
    pub fn fill_in(&mut self, session_id: &str, page: &mut Vec<Message>, first_news: usize) {
        if let Some((id, mut unread)) = self.unread.remove_entry(session_id) {
            let mut kept = Vec::new();
            for message in unread.messages {
                if self.is_read(&message) || page.iter().any(|stored| stored.id == message.id) {
                    continue;
                }
                match page.iter().position(|stored| stored.time > message.time) {
                    Some(place) => page.insert(place.max(first_news), message),
                    None => kept.push(message),
                }
            }
            unread.messages = kept;
            if !unread.messages.is_empty() {
                self.unread.insert(id, unread);
            }
        }
        self.note_read(page);
    }

    fn note_read(&mut self, messages: &[Message]) {
        for id in messages.iter().filter_map(|message| message.id.as_ref()) {
            self.read.put(hash(id), ());
        }
    }

    pub fn forget(&mut self, session_id: &str) {
        self.unread.remove(session_id);
    }
}
