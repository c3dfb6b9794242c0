//! Sending a backlog as one catch-up file.

use anyhow::Result;

use super::Sender;
use crate::ledger::outbox::{LaterText, Priority, Row};
use crate::outbox::caller::Attempt;
use crate::outbox::catch_up::Backlog;
use crate::outbox::sink::{Ability, File, ServiceId, Sink};
use crate::sys::time::Time;
use crate::text::plural;
use crate::warn;
use crate::wire::{Markup, Receipt};

impl<S: Sink> Sender<'_, S> {
    /// The backlog, if it is to go in a file now. `next` is the row whose turn it is.
    pub(super) fn backlog_for_file(&self, next: &Row, now: Time) -> Result<Option<Backlog>> {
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

    pub(super) fn send_file(
        &mut self,
        topic: Option<i64>,
        backlog: Backlog,
    ) -> Result<Vec<Receipt>> {
        let file_bytes = self.caller.sink().limits().file_bytes;
        let rows = self.store().oldest_in_backlog(topic, file_bytes)?;
        let file = File {
            name: &self.now().local("catch-up-%Y%m%d-%H%M%S.txt"),
            text: &file_text::<S>(&rows),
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
                let message_id = accepted.id.and_then(|id| id.as_number());
                return Ok(rows
                    .iter()
                    .map(|row| file_receipt(row, message_id))
                    .collect());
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
fn file_text<S: Sink>(rows: &[Row]) -> String {
    let mut file = String::new();
    for row in rows {
        let Some(unseen) = row.shown.rest(&row.text) else {
            continue;
        };
        match row.markup {
            Markup::Html => file.push_str(&S::plain_text(&unseen)),
            Markup::Plain => file.push_str(&unseen),
        }
        file.push_str("\n\n");
    }
    file
}

fn file_receipt(row: &Row, message_id: Option<i64>) -> Receipt {
    Receipt {
        key: Some(row.key.clone()),
        op: Some("file".to_owned()),
        message_id,
        ..Receipt::default()
    }
}
