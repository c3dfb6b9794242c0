//! What a [`Follower`](super::Follower) is asked to print.

use super::positions::Begin;
use crate::config::policy::Globs;
use crate::wire::{Kind, Session, key};

/// The flags of oc-tail that choose what is printed.
pub struct Options {
    /// Where a name with no position begins.
    pub begin: Begin,
    /// The run stops at the end, so nothing can be left for a later look.
    pub once: bool,
    /// Each event carries its stored entry.
    pub raw: bool,
    /// No pattern means every agent.
    pub agents: Globs,
    /// No pattern means every session.
    pub sessions: Globs,
    /// No kind means every kind of event.
    pub kinds: Vec<Kind>,
    /// The `--name`, which an oc-pulse in the same feed has too.
    pub name: Option<String>,
}

impl Options {
    pub fn wants_kind(&self, kind: Kind) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&kind)
    }

    pub(super) fn wants_agent(&self, id: Option<&str>, name: Option<&str>) -> bool {
        let matches = |word: Option<&str>| word.is_some_and(|word| self.agents.match_word(word));
        self.agents.is_empty() || matches(id) || matches(name)
    }

    pub(super) fn wants(&self, session: &Session) -> bool {
        self.wants_agent(session.agent.as_deref(), session.agent_name.as_deref())
            && !key::is_internal(session.session.handle())
            && (self.sessions.is_empty() || self.sessions.match_session(&session.session))
    }
}
