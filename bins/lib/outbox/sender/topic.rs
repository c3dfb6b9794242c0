//! Making a thread's own topic, and doing without one that has gone.

use std::time::Duration;

use anyhow::Result;

use super::Sender;
use crate::ledger::outbox::{OwnTopic, Row};
use crate::outbox::blame::Verdict;
use crate::outbox::caller::Attempt;
use crate::outbox::catch_up::Period;
use crate::outbox::sink::{Ability, ErrorCause, Failure, Sink};
use crate::sys::time::{self, MINUTE};
use crate::warn;

/// How long messages do without new topics once making one has kept failing.
const TOPIC_PAUSE: Duration = MINUTE.saturating_mul(10);
/// If more topics than this are lost with no delivery between them, making another will not help.
const MOST_LOST_TOPICS: u32 = 3;

impl<S: Sink> Sender<'_, S> {
    pub(super) fn may_make_topic(&self) -> bool {
        self.can(Ability::MakeTopics) && !self.topic_pause.contains(self.now())
    }

    /// Tries to make the topic that `row` waits for. The row itself goes in a later step.
    pub(super) fn make_topic(&mut self, row: i64, topic: &OwnTopic) -> Result<()> {
        let attempt = self
            .caller
            .call(|sink, chat| sink.make_topic(chat, &topic.name))?;
        let problem = match attempt {
            Attempt::Accepted(accepted) => match accepted.id.and_then(|id| id.as_number()) {
                Some(id) => return self.store().save_topic(&topic.key, id),
                None => "the answer names none".to_owned(),
            },
            Attempt::Refused(Failure::NeedsOperator { advice, cause }) => {
                return self.stop(advice, cause);
            }
            Attempt::Refused(failure) => failure.to_string(),
            Attempt::Unanswered(why) => {
                if self.unanswered.strike(row) != Verdict::TryAgain {
                    self.pause_topics(&why);
                    self.unanswered.forget(row);
                }
                return Ok(());
            }
            Attempt::Outage | Attempt::Postponed => return Ok(()),
        };
        let advice = format!(
            "chat {}: cannot make a topic ({problem}): do without --topics",
            self.caller.chat()
        );
        self.stop(advice, ErrorCause::Other)
    }

    fn pause_topics(&mut self, why: &str) {
        warn!(
            "cannot make a topic ({why}): doing without new ones for {}",
            time::brief(TOPIC_PAUSE)
        );
        self.topic_pause = Period {
            start: self.now(),
            length: TOPIC_PAUSE,
        };
    }

    /// Has the row sent anew: in a new topic of its own, or else in the one that the user has set.
    pub(super) fn leave_lost_topic(&mut self, row: &Row, why: &str) -> Result<()> {
        self.topics_lost_since_delivery += 1;
        let default_topic = self.store().default_topic();
        let was_sent_to_default_topic = row.topic == default_topic && row.message_id.is_none();
        match &row.own_topic {
            Some(topic) if self.topics_lost_since_delivery <= MOST_LOST_TOPICS => {
                self.store().forget_topic(&topic.key)?;
            }
            None if !was_sent_to_default_topic => {}
            _ => {
                let advice = format!(
                    "chat {}: {why}: reopen the topic, or correct it in {}",
                    self.caller.chat(),
                    S::NAMES.chat_setting
                );
                return self.stop(advice, ErrorCause::Other);
            }
        }
        self.store().forget_message(row, default_topic)
    }
}
