//! Sending a backlog as one catch-up file.

use anyhow::Result;

use super::{Sender, receipt_with_id};
use crate::ledger::outbox::{LaterText, Priority, Row};
use crate::markup;
use crate::outbox::caller::Attempt;
use crate::outbox::catch_up::Backlog;
use crate::outbox::sink::{Ability, Failure, File, Gone, ServiceId, Sink};
use crate::sys::time::Time;
use crate::text::plural;
use crate::warn;
use crate::wire::Receipt;

/// A file for each of more topics than this would take as long as the messages, so they share one.
const MOST_TOPICS: u32 = 10;

/// A catch-up file that is due.
pub(super) struct Filing {
    backlog: Backlog,
    rows: Vec<Row>,
    topic: Option<i64>,
}

impl<S: Sink> Sender<'_, S> {
    /// The file to send now, if any. `next` is the row whose turn it is.
    pub(super) fn plan_file(&self, next: &Row, now: Time) -> Result<Option<Filing>> {
        let Some(backlog) = self.backlog_for_file(next, now)? else {
            return Ok(None);
        };
        let file_bytes = self.caller.sink().limits().file_bytes;
        let is_by_topic = self.store().topics_in_backlog()? <= MOST_TOPICS;
        let mut topic = next.topic;
        if is_by_topic && let Some(own_topic) = &next.own_topic {
            match self.store().topic_id(&own_topic.key)? {
                Some(id) => topic = Some(id),
                None if self.may_make_topic() => return Ok(None),
                None => {}
            }
        }
        let belongs = |row: &Row| !is_by_topic || row.own_topic_key() == next.own_topic_key();
        let rows = self
            .store()
            .oldest_in_backlog(next.topic, file_bytes, belongs)?;
        if rows.len() < 2 {
            return Ok(None);
        }
        Ok(Some(Filing {
            backlog,
            rows,
            topic,
        }))
    }

    fn backlog_for_file(&self, next: &Row, now: Time) -> Result<Option<Backlog>> {
        let gap = self.caller.gap();
        let can_fall_behind = !gap.is_zero();
        let may_upload = self.can(Ability::Upload) && self.catch_up.may_upload(now);
        let may_be_filed = next.priority == Priority::Ordinary && next.is_plain_feed();
        if !may_be_filed || !can_fall_behind || !may_upload {
            return Ok(None);
        }
        let backlog = Backlog::new(self.store().backlog_size()?, gap);
        if !self.catch_up.is_due(backlog, now) {
            return Ok(None);
        }
        Ok(Some(backlog))
    }

    pub(super) fn send_file(&mut self, filing: Filing) -> Result<Vec<Receipt>> {
        let Filing {
            backlog,
            rows,
            topic,
        } = filing;
        let file = File {
            name: &self.now().local("catch-up-%Y%m%d-%H%M%S.txt"),
            text: &file_text(&rows),
            caption: &format!(
                "⏩ The feed fell behind. This file holds {}.",
                plural(rows.len(), "message")
            ),
            topic: topic.map(ServiceId::from),
            reply_to: None,
        };
        let attempt = self.caller.call(|sink, chat| sink.upload(chat, &file))?;

        let now = self.now();
        match attempt {
            Attempt::Accepted(accepted) => {
                self.store()
                    .mark_sent(&rows, None, LaterText::SentAnew, now)?;
                self.catch_up.uploaded(backlog, now);
                self.note_delivery(&rows)?;
                let message_id = accepted.id.as_ref();
                return Ok(rows
                    .iter()
                    .map(|row| file_receipt(row, message_id))
                    .collect());
            }
            Attempt::Refused(Failure::Gone(Gone::Topic(why))) if topic != rows[0].topic => {
                self.leave_lost_topic(&rows[0], &why)?;
            }
            // If the fault is the chat's, the next message finds it too.
            Attempt::Refused(_) => {
                warn!("the chat does not take a catch-up file: sending the messages one by one");
                self.catch_up.upload_refused(now);
            }
            Attempt::Outage | Attempt::Unanswered(_) => self.catch_up.upload_failed(now),
            Attempt::Postponed => {}
        }
        Ok(Vec::new())
    }
}

/// What the chat has not yet seen of each row, as plain text.
fn file_text(rows: &[Row]) -> String {
    let mut file = String::new();
    for row in rows {
        let Some(unseen) = row.shown.rest(&row.text) else {
            continue;
        };
        file.push_str(&markup::visible_text(&unseen, row.markup));
        file.push_str("\n\n");
    }
    file
}

pub(super) fn file_receipt(row: &Row, message_id: Option<&ServiceId>) -> Receipt {
    Receipt {
        key: Some(row.key.clone()),
        op: Some("file".to_owned()),
        ..receipt_with_id(message_id)
    }
}
