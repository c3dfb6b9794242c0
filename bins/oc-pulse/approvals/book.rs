//! The requests for approval that are open, and the records that tell of each change. No I/O.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use oc::openclaw::gateway::approvals::{Decision, Ending, Request};
use oc::sys::time::Time;
use oc::wire::{Action, Approval, Button, Command, SessionRef};
use serde::{Deserialize, Serialize};

/// How many closed ids are kept in mind. A listing or an event may tell of one a moment too late.
const CLOSED_IDS_KEPT: usize = 256;

/// How far the telling of a request has got.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It has been printed, but a crash may have lost it on its way to the chat.
    Seen,
    Announced,
    Closed,
}

/// What the ledger holds of a request. Its text may have secrets, so that is left out.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub stage: Stage,
    pub approval: Approval,
}

impl Entry {
    pub fn to_store(approval: &Approval, stage: Stage) -> Entry {
        let approval = Approval {
            text: None,
            cwd: None,
            actions: Vec::new(),
            ..approval.clone()
        };
        Entry { stage, approval }
    }
}

pub struct Book {
    host: Arc<str>,
    open: BTreeMap<String, Entry>,
    closed: VecDeque<String>,
}

impl Book {
    /// `open` is what an earlier run left open, by id.
    pub fn new(host: &str, open: BTreeMap<String, Entry>) -> Book {
        Book {
            host: host.into(),
            open,
            closed: VecDeque::new(),
        }
    }

    /// The record that announces a request, unless it has been announced.
    pub fn note_open(&mut self, request: Request, now: Time) -> Option<Approval> {
        if self.closed.contains(&request.id) {
            return None;
        }
        let approval = self.record_of(request, now);
        let entry = Entry {
            stage: Stage::Announced,
            approval: approval.clone(),
        };
        match self.open.insert(approval.id.clone(), entry) {
            Some(earlier) if earlier.stage == Stage::Announced => None,
            _ => Some(approval),
        }
    }

    /// The record that closes a request, if it is open.
    pub fn note_end(&mut self, id: &str, ending: Ending, now: Time) -> Option<Approval> {
        self.closed.push_front(id.to_owned());
        self.closed.truncate(CLOSED_IDS_KEPT);
        let approval = self.open.remove(id)?.approval;
        let ending = ending.given_expiry(approval.expires);
        Some(Approval {
            state: ending.state,
            by: ending.by,
            ts: Some(ending.at.unwrap_or(now)),
            actions: Vec::new(),
            ..approval
        })
    }

    pub fn has_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// The open requests that a listing lacks.
    pub fn missing_from(&self, listing: &[Request]) -> Vec<String> {
        let is_listed = |id: &String| listing.iter().any(|request| request.id == *id);
        self.open
            .keys()
            .filter(|id| !is_listed(id))
            .cloned()
            .collect()
    }

    /// The open requests whose time was up at `then`.
    pub fn expired_at(&self, then: Time) -> Vec<String> {
        let approvals = self.open.values().map(|entry| &entry.approval);
        approvals
            .filter(|approval| approval.expires.is_some_and(|expires| expires <= then))
            .map(|approval| approval.id.clone())
            .collect()
    }

    fn record_of(&self, request: Request, now: Time) -> Approval {
        let session = request.session_key.map(|key| {
            Arc::new(SessionRef {
                key: Some(key),
                ..SessionRef::default()
            })
        });
        let button = |decision: &Decision| {
            let (label, action) = match decision {
                Decision::AllowOnce => ("Allow once", Action::Approve),
                Decision::Deny => ("Deny", Action::Deny),
            };
            let command = Command {
                approval: Some(request.id.clone()),
                session: session.clone(),
                host: Some(self.host.clone()),
                ..Command::new(action)
            };
            Button::new(label, command)
        };
        Approval {
            actions: request.decisions.iter().map(button).collect(),
            id: request.id,
            text: Some(request.text),
            cwd: request.cwd,
            expires: request.expires,
            ts: Some(request.created.unwrap_or(now)),
            host: Some(self.host.clone()),
            agent: request.agent.map(Arc::from),
            session,
            ..Approval::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time(1000);

    fn request() -> Request {
        Request {
            id: "a".to_owned(),
            ..Request::default()
        }
    }

    #[test]
    fn a_request_opens_once_and_closes_once_in_whatever_order_it_is_told() {
        let mut book = Book::new("pi", BTreeMap::new());
        assert!(book.note_open(request(), NOW).is_some());
        assert!(book.note_open(request(), NOW).is_none());
        assert!(book.note_end("a", Ending::EXPIRED, NOW).is_some());
        assert!(book.note_end("a", Ending::EXPIRED, NOW).is_none());
        assert!(book.note_open(request(), NOW).is_none());
    }

    #[test]
    fn after_a_restart_only_a_request_that_may_have_been_lost_is_announced_again() {
        for (stage, is_announced) in [(Stage::Seen, true), (Stage::Announced, false)] {
            let entry = Entry::to_store(&Approval::default(), stage);
            let mut book = Book::new("pi", BTreeMap::from([("a".to_owned(), entry)]));
            assert_eq!(book.note_open(request(), NOW).is_some(), is_announced);
        }
    }
}
