//! Whose a record is, and the name under which a stage keeps what it knows of them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Alert, Event, Session, SessionRef, key};
use crate::sys::time::Time;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Owner {
    pub host: Option<Arc<str>>,
    pub agent: Option<Arc<str>>,
    pub agent_name: Option<Arc<str>>,
    pub session: Option<Arc<SessionRef>>,
}

impl Owner {
    pub fn of_session(of: &Session) -> Owner {
        let Session {
            host,
            agent,
            agent_name,
            session,
            ..
        } = of;
        Owner {
            host: host.clone(),
            agent: agent.clone(),
            agent_name: agent_name.clone(),
            session: Some(session.clone()),
        }
    }

    pub fn of_event(of: &Event) -> Owner {
        let Event {
            host,
            agent,
            agent_name,
            session,
            ..
        } = of;
        Owner {
            host: host.clone(),
            agent: agent.clone(),
            agent_name: agent_name.clone(),
            session: session.clone(),
        }
    }

    /// Names a session on the same host, across resets and a job's runs.
    pub fn thread_of(&self, handle: &str) -> String {
        let agent = self
            .agent
            .as_deref()
            .filter(|_| !handle.starts_with("agent:"));
        let mut thread = String::with_capacity(64);
        [self.host.as_deref(), agent]
            .into_iter()
            .flatten()
            .for_each(|part| thread.extend([part, "/"]));
        thread + key::job_key(handle)
    }

    pub fn thread(&self) -> String {
        self.thread_of(
            self.session
                .as_ref()
                .map_or("-", |session| session.handle()),
        )
    }

    /// An alert about them, still without its level and text.
    pub fn alert(&self, rule: crate::config::policy::Rule, now: Time) -> Alert {
        let Owner {
            host,
            agent,
            agent_name,
            session,
        } = self.clone();
        Alert {
            rule: rule.name().into(),
            ts: Some(now),
            host,
            agent,
            agent_name,
            session,
            ..Alert::default()
        }
    }
}
