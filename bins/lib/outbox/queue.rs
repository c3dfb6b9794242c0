//! One chat's queue: which topic a message gets, whose turn it is, and how long rows are kept.

use std::path::Path;

use anyhow::Result;

use super::blame::PassedOver;
use crate::ledger::Ledger;
use crate::ledger::outbox::{
    ChatAddress, ChatStore, Incoming, OwnTopic, Placement, PressedMessage, Retention, Row, Stored,
};
use crate::markup::format_of;
use crate::sys::time::{DAY, Time};
use crate::text::plural;
use crate::warn;
use crate::wire::Op;

/// Sent rows are kept for later edits. The planner never has this many messages open.
const KEEP_SENT: Retention = Retention {
    rows: 2048,
    age: DAY.saturating_mul(7),
};
const KEEP_ASIDE: Retention = Retention {
    rows: 1000,
    age: DAY.saturating_mul(30),
};

#[derive(Clone, Copy, PartialEq)]
pub enum Topics {
    /// All messages go to the same place.
    Shared,
    /// Each lasting thread gets a topic of its own.
    PerThread,
}

pub struct Outbox {
    store: ChatStore,
    topics: Topics,
}

impl Outbox {
    pub fn open(state_dir: &Path, address: &ChatAddress, topics: Topics) -> Result<Outbox> {
        let store = ChatStore::open(Ledger::open(state_dir)?, address)?;
        Ok(Outbox { store, topics })
    }

    pub fn store(&self) -> &ChatStore {
        &self.store
    }

    /// Queues the ops and redeems the acks, all or none.
    pub fn take_in(&self, records: &[Incoming], now: Time) -> Result<Vec<Stored>> {
        self.store.take_in(records, self, now)
    }

    /// The row whose turn it is. Those that are `passed_over` go only if no other can.
    pub(super) fn next_row(&self, passed_over: &[PassedOver]) -> Result<Option<Row>> {
        let mut blocked_threads: Vec<String> = Vec::new();
        let may_go = |row: i64, thread: Option<String>| match passed_over
            .iter()
            .find(|passed| passed.row == row)
        {
            Some(passed) => {
                if passed.blocks_its_thread() {
                    blocked_threads.extend(thread);
                }
                false
            }
            None => thread.is_none_or(|thread| !blocked_threads.contains(&thread)),
        };
        let row = self.store.first_waiting(may_go)?;
        if row.is_none() && !passed_over.is_empty() {
            return self.store.first_waiting(|_, _| true);
        }
        Ok(row)
    }

    /// Deletes the oldest of the rows that were sent or set aside.
    pub fn prune(&self, now: Time) -> Result<()> {
        let deleted_aside = self.store.prune(KEEP_SENT, KEEP_ASIDE, now)?;
        if deleted_aside > 0 {
            warn!(
                "deleted the oldest {} of those set aside",
                plural(deleted_aside, "message")
            );
        }
        Ok(())
    }
}

impl Placement for Outbox {
    fn own_topic(&self, op: &Op) -> Option<OwnTopic> {
        match self.topics {
            Topics::Shared => None,
            Topics::PerThread => own_topic(op),
        }
    }

    fn outcome(&self, answer: &Op, message: &PressedMessage) -> Option<String> {
        if answer.file.is_some() {
            return None;
        }
        let words = match answer.text.split_once('\n') {
            Some((_title, body)) if message.is_about_same_session => body,
            _ => &answer.text,
        };
        let format = format_of(message.markup);
        let mut outcome = "\n\n".to_owned();
        if answer.format == message.markup {
            outcome.push_str(words);
        } else {
            format.escape_into(&mut outcome, &format_of(answer.format).to_plain(words));
        }
        let size = format.measure(&message.text) + format.measure(&outcome);
        if !size.within(format.limits().message) {
            return None;
        }
        Some(outcome)
    }
}

/// The topic that the op names, or else one for its thread.
fn own_topic(op: &Op) -> Option<OwnTopic> {
    if let Some(topic) = &op.topic {
        let is_unnamed = topic.name.trim().is_empty();
        let name = if is_unnamed { &topic.key } else { &topic.name };
        return Some(OwnTopic {
            key: topic.key.clone(),
            name: name.clone(),
        });
    }
    let thread = op.thread.as_ref()?;
    let is_notice = thread.starts_with("notice/");
    let is_about_no_session = thread.rsplit('/').next() == Some("-");
    if is_notice || is_about_no_session {
        return None;
    }
    Some(OwnTopic {
        key: thread.clone(),
        name: thread.clone(),
    })
}
