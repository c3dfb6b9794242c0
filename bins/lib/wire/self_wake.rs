//! Keeping a watcher from waking itself.
//!
//! A turn that a watcher starts is written to a transcript, where the same watcher may find it.

use std::num::NonZeroUsize;

use lru::LruCache;

use super::{Event, Kind, SessionKind, SessionRef, key};

/// In every prompt that `oc-wake` sends.
pub const WAKE_MARK: &str = "[oc-wake]";
/// In every line of `oc-gate --output text`.
pub const GATE_MARK: &str = "[oc-gate";

/// How many woken sessions are remembered. The one that was seen longest ago is forgotten first.
const MOST_WOKEN: NonZeroUsize = NonZeroUsize::new(1000).unwrap();

/// Whether a text comes from a watcher, or quotes one.
pub fn is_marked(text: &str) -> bool {
    text.contains(WAKE_MARK) || text.contains(GATE_MARK)
}

/// Knows the sessions that are, or descend from, a watcher's turn.
pub struct SelfWakeGuard {
    /// The handles of those sessions.
    woken: LruCache<String, ()>,
    /// Take a webhook's session for somebody else's until it shows our mark.
    pub trust_hooks: bool,
}

impl Default for SelfWakeGuard {
    fn default() -> SelfWakeGuard {
        SelfWakeGuard {
            woken: LruCache::sparse(MOST_WOKEN),
            trust_hooks: false,
        }
    }
}

impl SelfWakeGuard {
    /// Whether a watcher may have started the session, or the session's parent.
    pub fn is_ours(&mut self, session: &SessionRef) -> bool {
        let parent = session.parent.as_deref();
        let is_ours = self.may_be_woken(session.handle())
            || session.kind.is_some_and(|kind| self.suspects(kind))
            || parent.is_some_and(|parent| self.may_be_woken(parent));
        if is_ours {
            self.remember(session);
        }
        is_ours
    }

    /// Whether the event is part of a watcher's turn, or quotes a watcher.
    pub fn is_self_caused(&mut self, event: &Event) -> bool {
        let has_mark = is_marked(event.text());
        let Some(session) = &event.session else {
            return has_mark;
        };
        if event.kind == Kind::System && has_mark {
            self.remember(session);
        } else if event.kind == Kind::User {
            // A job can run in a session that people use too, and a person's turn is not ours.
            self.woken.pop(session.handle());
        }
        self.is_ours(session) || has_mark
    }

    fn may_be_woken(&self, handle: &str) -> bool {
        self.woken.contains(handle) || self.suspects(key::parse(handle).kind)
    }

    /// `oc-wake` starts its turns through a webhook, and its mark may have gone by before a restart.
    fn suspects(&self, kind: SessionKind) -> bool {
        kind == SessionKind::Hook && !self.trust_hooks
    }

    fn remember(&mut self, session: &SessionRef) {
        self.woken.get_or_insert_ref(session.handle(), || ());
    }
}
