//! Keeping a watcher from waking itself.
//!
//! A turn that a watcher starts is written to a transcript, where the same watcher may find it.

use std::collections::VecDeque;

use super::{Event, Kind, SessionKind, SessionRef};

/// In every prompt that `oc-wake` sends, and every line of `oc-gate --output text`.
pub const WAKE_MARK: &str = "[oc-wake]";
pub const GATE_MARK: &str = "[oc-gate";

const REMEMBERED: usize = 1000;

/// The sessions that are, or descend from, a watcher's turn.
#[derive(Default)]
pub struct SelfWakeGuard {
    woken: VecDeque<String>,
    /// Take a webhook's session for somebody else's until it shows our mark.
    pub trust_hooks: bool,
}

pub fn is_marked(text: &str) -> bool {
    text.contains(WAKE_MARK) || text.contains(GATE_MARK)
}

impl SelfWakeGuard {
    fn has(&self, handle: &str) -> bool {
        // The mark may have gone by before a restart, so every webhook is suspect.
        self.woken.iter().any(|woken| woken == handle)
            || !self.trust_hooks && super::key::parse(handle).kind == SessionKind::Hook
    }

    fn add(&mut self, session: &SessionRef) {
        if !self.woken.iter().any(|woken| woken == session.handle()) {
            self.woken.truncate(REMEMBERED);
            self.woken.push_front(session.handle().to_owned());
        }
    }

    pub fn is_ours(&mut self, session: &SessionRef) -> bool {
        let ours = self.has(session.handle())
            || !self.trust_hooks && session.kind() == SessionKind::Hook
            || session
                .parent
                .as_deref()
                .is_some_and(|parent| self.has(parent));
        if ours {
            self.add(session);
        }
        ours
    }

    /// Whether the event is part of a watcher's turn, or quotes a watcher.
    pub fn is_echo(&mut self, event: &Event) -> bool {
        let marked = is_marked(event.text());
        let Some(session) = &event.session else {
            return marked;
        };
        match event.kind {
            Kind::System if marked => self.add(session),
            // A job can run in a session that people use too.
            Kind::User => self.woken.retain(|woken| woken != session.handle()),
            _ => {}
        }
        self.is_ours(session) || marked
    }
}
