//! Adding up events as they come.
//!
//! The [`Tally`] has a [`SessionTally`] for each transcript, sums by model, by time and by tool, and the
//! period's alerts.

mod context;
mod outcomes;
mod session;
mod tools;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use oc::sys::time::Time;
use oc::wire::{Alert, Event, Session};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::period::{self, Period};
use crate::sum::Sum;
pub use context::{ContextHistory, ContextSize};
pub use session::SessionTally;
pub use tools::ToolUse;
use tools::Tools;

/// Stands for the name of an agent or a model that the records do not give.
pub const UNKNOWN: &str = "unknown";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TranscriptKey {
    host: Option<Arc<str>>,
    agent: Option<Arc<str>>,
    id: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct AgentQuarterHour {
    pub start: Time,
    pub host: Option<Arc<str>>,
    pub agent: Option<Arc<str>>,
}

#[derive(Default)]
pub struct Tally {
    /// With no period, all the input counts.
    pub period: Option<Period>,
    sessions: BTreeMap<TranscriptKey, SessionTally>,
    pub models: BTreeMap<String, Sum>,
    pub spend: BTreeMap<AgentQuarterHour, Sum>,
    pub tools: Tools,
    /// Oldest first, once the tally is finished.
    pub alerts: Vec<Alert>,
    /// The total of the period before.
    pub previous: Sum,
    /// The time of the oldest event, in any period.
    pub earliest: Option<Time>,
    /// A hash for each event so far. The same transcript may come from a store and from its backup.
    seen: HashSet<u64>,
}

impl Tally {
    pub fn new(period: Option<Period>) -> Tally {
        Tally {
            period,
            ..Tally::default()
        }
    }

    /// Whether no event and no session has been added.
    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty()
    }

    /// The sessions in which anything happened during the period.
    pub fn active_sessions(&self) -> impl Iterator<Item = &SessionTally> {
        self.sessions
            .values()
            .filter(|session| session.was_active())
    }

    pub fn add_session(&mut self, record: Session) {
        let key = TranscriptKey {
            host: record.host.clone(),
            agent: record.agent.clone(),
            id: record.session.id.clone(),
        };
        self.sessions.entry(key).or_default().record = record;
    }

    pub fn add_alert(&mut self, alert: Alert) {
        let is_in_period = match (self.period, alert.ts) {
            (Some(period), Some(at)) => period.contains(at),
            _ => true,
        };
        if is_in_period {
            self.alerts.push(alert);
        }
    }

    /// Call this when all has been added.
    pub fn finish(&mut self) {
        self.alerts.sort_by_key(|alert| alert.ts);
        for session in self.sessions.values_mut() {
            session.finish(self.period);
        }
    }

    pub fn add_event(&mut self, event: &Event) {
        if let Some(fingerprint) = fingerprint(event)
            && !self.seen.insert(fingerprint)
        {
            return;
        }
        if let Some(at) = event.ts {
            self.earliest = Some(self.earliest.map_or(at, |earliest| earliest.min(at)));
        }
        let session = session_of(&mut self.sessions, event);
        // Turns are followed outside the period too, so that one which crosses its start counts once.
        let call = session.follow_turn(event);

        if let (Some(period), Some(at)) = (self.period, event.ts)
            && !period.contains(at)
        {
            if at <= period.start() {
                session.context.add_earlier_event(event, &session.record);
            }
            if let Some(call) = call
                && period.previous().contains(at)
            {
                self.previous.add(call);
            }
            return;
        }
        session.add_event(event);
        self.tools.add_event(event, &mut session.open_calls);
        if let Some(call) = call {
            session.add_call(event, call);
            self.add_call(event, call);
        }
    }

    fn add_call(&mut self, event: &Event, call: Sum) {
        let model = event.model.as_deref().unwrap_or(UNKNOWN);
        self.models.entry(model.to_owned()).or_default().add(call);
        if let Some(at) = event.ts {
            let key = AgentQuarterHour {
                start: period::start_of_quarter_hour(at),
                host: event.host.clone(),
                agent: event.agent.clone(),
            };
            self.spend.entry(key).or_default().add(call);
        }
    }
}

/// An id is unique only within its transcript. An event with no id cannot be known again.
fn fingerprint(event: &Event) -> Option<u64> {
    let id = event.id.as_ref()?;
    let transcript = event.session.as_ref().map(|session| &*session.id);
    let scope = [event.host.as_deref(), event.agent.as_deref(), transcript];
    let parts = scope.into_iter().map(Option::unwrap_or_default);
    let add = |before, part: &str| xxh3_64_with_seed(part.as_bytes(), before);
    Some(parts.fold(add(0, id), add))
}

fn session_of<'a>(
    sessions: &'a mut BTreeMap<TranscriptKey, SessionTally>,
    event: &Event,
) -> &'a mut SessionTally {
    let session = event.session.clone().unwrap_or_default();
    let key = TranscriptKey {
        host: event.host.clone(),
        agent: event.agent.clone(),
        id: session.id.clone(),
    };
    sessions.entry(key).or_insert_with(|| {
        SessionTally::new(Session {
            session,
            host: event.host.clone(),
            agent: event.agent.clone(),
            agent_name: event.agent_name.clone(),
            ..Session::default()
        })
    })
}
