//! Sending one row: as a new message, or as an edit of the message that it has.

use std::slice;

use anyhow::Result;

use super::{Sender, message_receipt};
use crate::ledger::outbox::{LaterText, Pin, Priority, Row, SentPrefix};
use crate::markup::{format_of, visible_text};
use crate::outbox::blame::Verdict;
use crate::outbox::caller::Attempt;
use crate::outbox::gathering;
use crate::outbox::sink::{
    Ability, Answer, Content, Failure, Gone, NewMessage, Notification, Permanent, ServiceId, Sink,
};
use crate::wire::{Markup, Receipt};

impl<S: Sink> Sender<'_, S> {
    /// Returns a receipt if the row was delivered or set aside. Otherwise it gets another turn.
    pub(super) fn send_row(&mut self, mut row: Row) -> Result<Option<Receipt>> {
        if row.pin == Pin::Wanted
            && self.can(Ability::Pin)
            && let Some(message_id) = &row.message_id
        {
            return self.pin(&row, message_id);
        }
        let Some(mut text) = self.unsent_text(&row) else {
            // The revision adds nothing to what has gone out.
            let rows = slice::from_ref(&row);
            let message_id = row.message_id.as_ref();
            self.store()
                .mark_sent(rows, message_id, LaterText::Edited, self.now())?;
            return Ok(None);
        };
        if row.markup != Markup::Plain && self.row_to_try_plain == Some(row.id()) {
            text = format_of(row.markup).to_plain(&text).into_owned();
            row.markup = Markup::Plain;
        }
        if !self.can(Ability::Edit) {
            row.message_id = None;
        }
        let content = Content {
            text: &text,
            markup: row.markup,
            buttons: &row.buttons,
        };
        if !S::fits(content.text, content.markup) {
            return self.handle_refusal(&row, content, Permanent::TooLong.into());
        }

        let attempt = match &row.message_id {
            Some(id) => self.call_for(&row, |sink, chat| sink.edit(chat, id, content))?,
            None => {
                let mut topic = row.topic;
                if let Some(own_topic) = &row.own_topic {
                    match self.store().topic_id(&own_topic.key)? {
                        Some(id) => topic = Some(id),
                        None if self.may_make_topic() => {
                            self.make_topic(row.id(), own_topic)?;
                            return Ok(None);
                        }
                        None => row.own_topic = None,
                    }
                }
                if let Some(file) = &row.file {
                    return self.send_attachment(&row, file, topic);
                }
                self.send_new(&row, content, topic)?
            }
        };
        self.conclude(&row, content, attempt)
    }

    /// What the row's message is to say. `None` if all of that has gone out in another form.
    fn unsent_text(&self, row: &Row) -> Option<String> {
        match self.sent_lines.of(row.id()) {
            Some(sent) => gathering::changed_lines(sent, &row.text),
            None => row.fixed.rest(&row.text),
        }
    }

    fn send_new(&mut self, row: &Row, content: Content, topic: Option<i64>) -> Result<Attempt> {
        let message = NewMessage {
            content,
            topic: topic.map(ServiceId::from),
            reply_to: row.reply_to.map(ServiceId::from),
            notification: self.notification(row.priority),
            idempotency_key: &self.store().unique_name(row.revision),
        };
        self.call_for(row, |sink, chat| sink.send(chat, &message))
    }

    fn notification(&self, priority: Priority) -> Notification {
        let is_quiet = self
            .quiet_hours
            .is_some_and(|hours| hours.contain(self.now()));
        if priority == Priority::Emergency {
            Notification::Alarm
        } else if priority.rings() && !is_quiet {
            Notification::WithSound
        } else {
            Notification::Silent
        }
    }

    /// Makes a call in the chat that the row is for.
    pub(super) fn call_for(
        &mut self,
        row: &Row,
        request: impl FnOnce(&mut S, &str) -> Answer,
    ) -> Result<Attempt> {
        self.caller
            .call(|sink, chat| request(sink, row.recipient.as_deref().unwrap_or(chat)))
    }

    /// Acts on the outcome of a send or an edit.
    fn conclude(
        &mut self,
        row: &Row,
        content: Content,
        attempt: Attempt,
    ) -> Result<Option<Receipt>> {
        match attempt {
            Attempt::Accepted(accepted) => {
                let message_id = row.message_id.as_ref().or(accepted.id.as_ref());
                if !self.can(Ability::Edit) {
                    self.sent_lines.note(row.id(), &row.text);
                }
                if row.pin == Pin::Wanted
                    && self.can(Ability::Pin)
                    && let Some(message_id) = message_id
                {
                    self.store().keep_for_pinning(row, message_id)?;
                    return Ok(None);
                }
                let later_text = if self.can(Ability::Edit) && message_id.is_some() {
                    LaterText::Edited
                } else {
                    LaterText::SentAnew
                };
                self.finish(row, message_id, later_text).map(Some)
            }
            Attempt::Refused(Failure::Permanent(Permanent::Empty)) if may_be_blank(content) => {
                // There is nothing to lose, so the row is not set aside.
                let mut receipt = self.finish(row, row.message_id.as_ref(), LaterText::Edited)?;
                receipt.error = Some("the text is empty".to_owned());
                Ok(Some(receipt))
            }
            Attempt::Refused(Failure::Gone(Gone::Message)) if only_loses_buttons(row) => {
                // A deleted message has no buttons either.
                self.finish(row, None, LaterText::SentAnew).map(Some)
            }
            Attempt::Refused(failure) => self.handle_refusal(row, content, failure),
            Attempt::Unanswered(why) => match self.unanswered.strike(row.id()) {
                Verdict::GiveUp => self.set_aside(row, why).map(Some),
                Verdict::TryAgain | Verdict::TryOthersFirst => Ok(None),
            },
            Attempt::Postponed | Attempt::Outage => Ok(None),
        }
    }

    pub(super) fn finish(
        &mut self,
        row: &Row,
        message_id: Option<&ServiceId>,
        later_text: LaterText,
    ) -> Result<Receipt> {
        let rows = slice::from_ref(row);
        self.store()
            .mark_sent(rows, message_id, later_text, self.now())?;
        self.catch_up.message_delivered();
        self.topics_lost_since_delivery = 0;
        self.note_delivery(rows)?;
        Ok(message_receipt(row, message_id))
    }
}

/// Whether the row is the edit of a message that already says all that it does.
fn only_loses_buttons(row: &Row) -> bool {
    let says_the_same = row.shown == SentPrefix::of(&row.text);
    row.priority == Priority::Update && says_the_same && row.is_plain_feed()
}

/// Whether to believe a service that calls this content empty. Markup can hide text that plain text
/// would show, such as the address of a link without a label.
fn may_be_blank(content: Content) -> bool {
    match content.markup {
        Markup::Plain => true,
        markup => visible_text(content.text, markup).trim().is_empty(),
    }
}
