//! Pinning a message once it has gone out. Where that is not allowed, it stays an ordinary message.

use anyhow::Result;

use super::Sender;
use crate::ledger::outbox::{LaterText, Row, SentPrefix};
use crate::outbox::blame::Verdict;
use crate::outbox::caller::Attempt;
use crate::outbox::sink::{ServiceId, Sink};
use crate::warn;
use crate::wire::Receipt;

impl<S: Sink> Sender<'_, S> {
    /// Returns a receipt unless the row has changed meanwhile, or the pin is to be tried again.
    pub(super) fn pin(&mut self, row: &Row, message_id: &ServiceId) -> Result<Option<Receipt>> {
        let problem = match self.call_for(row, |sink, chat| sink.pin(chat, message_id))? {
            Attempt::Accepted(_) => None,
            Attempt::Refused(failure) => Some(failure.to_string()),
            Attempt::Unanswered(why) => match self.unanswered.strike(row.id()) {
                Verdict::TryAgain => return Ok(None),
                Verdict::TryOthersFirst | Verdict::GiveUp => Some(why),
            },
            Attempt::Postponed | Attempt::Outage => return Ok(None),
        };
        if let Some(problem) = problem {
            warn!(
                "cannot pin {}, so it is an ordinary message: {problem}",
                row.key
            );
        }
        self.store().mark_pin_tried(row)?;
        if row.shown != SentPrefix::of(&row.text) {
            return Ok(None);
        }
        let mut receipt = self.finish(row, Some(message_id), LaterText::Edited)?;
        receipt.op = Some("send".to_owned());
        Ok(Some(receipt))
    }
}
