//! Sessions in which nothing has happened for long.
//!
//! The source writes a `session` record whenever a transcript or its index entry is written, even by
//! `touch`, a restore or a migration. Such a record may show a full context or a failed run, but that
//! is no news, so a dormant session raises no alert. Its open alerts can still be resolved.
//!
//! The same holds for a transcript that OpenClaw has left behind; see [`ListedSessions`].

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use oc::sys::time::{DAY, HOUR, Time};

use crate::facts::Facts;
use crate::rules::Outlook;
use crate::schedule::RecordAge;

/// For a session that went quiet before the watch began.
const DORMANT_IF_UNWATCHED: Duration = HOUR;
/// For one that was active since. An input of `session` records alone may tell of that days later.
const DORMANT_IF_WATCHED: Duration = Duration::from_hours(7 * 24);

/// When the watch began.
#[derive(Clone, Copy)]
pub enum Watch {
    /// No earlier run is remembered.
    FirstRun(Time),
    Since(Time),
}

impl Watch {
    pub fn finds_dormant(self, facts: &Facts, outlook: Outlook) -> bool {
        let began = match self {
            // Somebody asks how things stand, as with `oc-sessions list | oc-health`.
            Watch::FirstRun(_) if outlook == Outlook::InputEnded => return false,
            Watch::FirstRun(began) | Watch::Since(began) => began,
        };
        let Some(active_at) = facts.last_active_at() else {
            return false;
        };
        let limit = if active_at < began {
            DORMANT_IF_UNWATCHED
        } else {
            DORMANT_IF_WATCHED
        };
        // Old events come only to a reader that has asked for them or has missed them.
        let news_at = active_at.max(facts.event_read_at.unwrap_or_default());
        facts.last_record_at - news_at > limit
    }
}

/// When each agent was last active in a session that has a key.
///
/// OpenClaw may give a key a new transcript and leave the old file as it is. No entry of the index
/// names that file, so it is read without a key, and nothing can follow in it to mend its trouble.
#[derive(Default)]
pub struct ListedSessions(BTreeMap<AgentOnHost, Time>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct AgentOnHost {
    host: Option<Arc<str>>,
    agent: Option<Arc<str>>,
}

impl ListedSessions {
    pub fn note(&mut self, facts: &Facts) {
        let (Some(_), Some(active_at)) = (&facts.session().key, facts.last_known_at()) else {
            return;
        };
        let agent = AgentOnHost {
            host: facts.owner.host.clone(),
            agent: facts.owner.agent.clone(),
        };
        let latest = self.0.entry(agent).or_default();
        *latest = active_at.max(*latest);
    }

    /// Whether this is an old transcript without a key, whose agent has since gone on in one with a key.
    pub fn have_replaced(&self, facts: &Facts) -> bool {
        let (None, Some(active_at)) = (&facts.session().key, facts.last_known_at()) else {
            return false;
        };
        let read_at = facts.event_read_at.unwrap_or(facts.last_record_at);
        let is_old = if facts.is_run_without_key() {
            // A job's failed run may never get a key, and other sessions do not take its place.
            read_at - active_at > DAY
        } else {
            RecordAge::of(Some(active_at), read_at) == RecordAge::History
        };
        let owner = &facts.owner;
        // In a plain directory only a key names the agent.
        let may_be_its_agent = |listed: &AgentOnHost| {
            listed.host == owner.host && (owner.agent.is_none() || listed.agent == owner.agent)
        };
        let mut listed = self.0.iter();
        is_old && listed.any(|(agent, &latest)| may_be_its_agent(agent) && latest > active_at)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::story::{MAIN, NOON, Story};

    /// A record of a full session that was last active at `updated`, and is read at `now`.
    fn touch(story: &mut Story, updated: Time, now: Time) {
        let context = json!({ "used": 75, "limit": 100 });
        story.session_record(now, json!({ "updated": updated, "context": context }));
    }

    #[test]
    fn a_touched_session_raises_nothing_until_it_wakes() {
        let mut story = Story::new();
        touch(&mut story, NOON - 2 * HOUR, NOON);
        story.raises(NOON, &[]);
        story.event(NOON, "user", "hi");
        story.raises(NOON, &["context warning"]);
    }

    #[test]
    fn a_subagent_that_failed_long_ago_is_no_news() {
        let mut story = Story::new();
        story.session = json!({ "id": "c", "parent": MAIN });
        let then = NOON - 40 * DAY;
        story.session_record(
            NOON,
            json!({ "updated": then, "ended": then, "status": "failed" }),
        );
        story.raises(NOON, &[]);
    }

    #[test]
    fn what_happened_under_the_watch_is_news_for_a_week() {
        let mut story = Story::new();
        touch(&mut story, NOON + HOUR, NOON + 6 * DAY);
        story.raises(NOON + 6 * DAY, &["context warning"]);

        let mut story = Story::new();
        touch(&mut story, NOON + HOUR, NOON + 8 * DAY);
        story.raises(NOON + 8 * DAY, &[]);
    }
}
