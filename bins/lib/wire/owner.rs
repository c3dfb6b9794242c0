//! Whose a record is, and the name under which a stage keeps what it knows of them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Alert, Event, Session, SessionRef, key};
use crate::config::policy::Rule;
use crate::sys::time::Time;

/// Room for most threads' names, so that making one allocates once.
const USUAL_THREAD_SIZE: usize = 64;

/// The fields that say whose a record is.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Owner {
    pub host: Option<Arc<str>>,
    pub agent: Option<Arc<str>>,
    pub agent_name: Option<Arc<str>>,
    pub session: Option<Arc<SessionRef>>,
}

impl Owner {
    pub fn of_session(record: &Session) -> Owner {
        Owner {
            host: record.host.clone(),
            agent: record.agent.clone(),
            agent_name: record.agent_name.clone(),
            session: Some(record.session.clone()),
        }
    }

    pub fn of_event(event: &Event) -> Owner {
        Owner {
            host: event.host.clone(),
            agent: event.agent.clone(),
            agent_name: event.agent_name.clone(),
            session: event.session.clone(),
        }
    }

    pub fn of_alert(alert: &Alert) -> Owner {
        Owner {
            host: alert.host.clone(),
            agent: alert.agent.clone(),
            agent_name: alert.agent_name.clone(),
            session: alert.session.clone(),
        }
    }

    /// Names a session on the same host. The name stays the same across resets and a job's runs.
    pub fn thread_of(&self, handle: &str) -> String {
        let mut thread = String::with_capacity(USUAL_THREAD_SIZE);
        if let Some(host) = &self.host {
            thread.push_str(host);
            thread.push('/');
        }
        let handle_names_agent = handle.starts_with("agent:");
        if !handle_names_agent && let Some(agent) = &self.agent {
            thread.push_str(agent);
            thread.push('/');
        }
        thread + key::job_key(handle)
    }

    /// [`thread_of`](Self::thread_of) the owner's own session.
    pub fn thread(&self) -> String {
        match &self.session {
            Some(session) => self.thread_of(session.handle()),
            None => self.thread_of("-"),
        }
    }

    /// Whose a thread is, if its name shows a session's key.
    pub fn of_thread(thread: &str) -> Option<Owner> {
        let (before_key, key) = thread.split_at(thread.find("agent:")?);
        Some(Owner {
            host: before_key.split_once('/').map(|(host, _)| host.into()),
            session: Some(SessionRef::with_key(key).into()),
            ..Owner::default()
        })
    }

    /// An alert about them, still without its level and text.
    pub fn alert(&self, rule: Rule, now: Time) -> Alert {
        Alert {
            rule: rule.name().into(),
            ts: Some(now),
            host: self.host.clone(),
            agent: self.agent.clone(),
            agent_name: self.agent_name.clone(),
            session: self.session.clone(),
            ..Alert::default()
        }
    }
}
