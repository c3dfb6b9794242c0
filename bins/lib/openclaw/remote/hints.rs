//! What a gateway's events say: which session has changed.
//!
//! An event's message is cleaned for display, and none comes for a tool's result. So the message is
//! only kept in case its session is reset or deleted before it can be read.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Message;
use crate::openclaw::gateway::client::{Event, Topic};
use crate::sys::json;
use crate::wire::key;

const MESSAGE: Topic = Topic("session.message");
pub(super) const TOPICS: [Topic; 3] = [MESSAGE, Topic("sessions.changed"), Topic("session.tool")];

#[derive(Default)]
pub struct Hint {
    /// `None` if any agent may be meant.
    pub agent: Option<String>,
    /// `None` if any session may be meant. For a job it is the key of one run.
    pub key: Option<String>,
    pub session_id: Option<String>,
    pub message: Option<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Payload {
    #[serde(deserialize_with = "json::mended")]
    session_key: Option<String>,
    #[serde(deserialize_with = "json::mended")]
    agent_id: Option<String>,
    #[serde(deserialize_with = "json::mended")]
    session_id: Option<String>,
    message: Option<Box<RawValue>>,
}

impl Hint {
    /// An event that cannot be understood still says that something has changed.
    pub(super) fn of(event: &Event) -> Hint {
        let payload: Payload = event.decode().unwrap_or_default();
        let Some(key) = payload.session_key else {
            return Hint::default();
        };
        // 2026.7 names the id of a job's run only in the run's key.
        let run_id = key.strip_prefix(&key::run_key(key::job_key(&key), ""));
        let message = match payload.message {
            Some(raw) if event.topic == MESSAGE => Message::parse(&raw),
            _ => None,
        };
        Hint {
            agent: key::parse(&key)
                .agent
                .map(str::to_owned)
                .or(payload.agent_id),
            session_id: run_id.map(str::to_owned).or(payload.session_id),
            key: Some(key),
            message,
        }
    }
}
