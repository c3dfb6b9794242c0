//! Sending a row's file, with the row's text as its caption where that will do.

use anyhow::Result;

use super::Sender;
use super::file::file_receipt;
use crate::ledger::outbox::{LaterText, Row};
use crate::markup::format_of;
use crate::outbox::blame::Verdict;
use crate::outbox::caller::Attempt;
use crate::outbox::sink::{Ability, File, ServiceId, Sink};
use crate::warn;
use crate::wire::{Attachment, Receipt};

/// It ends a message that goes without its file, and reads the same in every markup.
const WITHOUT_FILE: &str = "\n📎 The file could not be sent.";

impl<S: Sink> Sender<'_, S> {
    /// Returns a receipt if the text went too. Otherwise the row gets another turn.
    pub(super) fn send_attachment(
        &mut self,
        row: &Row,
        attachment: &Attachment,
        topic: Option<i64>,
    ) -> Result<Option<Receipt>> {
        if !self.can(Ability::Upload) {
            return self.do_without_file(row, "the service takes no files");
        }
        let caption = self.caption(row);
        let file = File {
            name: &attachment.name,
            text: &attachment.text,
            caption: caption.as_deref().unwrap_or_default(),
            topic: topic.map(ServiceId::from),
            reply_to: row.reply_to.map(ServiceId::from),
        };
        match self.call_for(row, |sink, chat| sink.upload(chat, &file))? {
            Attempt::Accepted(accepted) if caption.is_some() => {
                // A caption cannot be edited as a message's text can.
                self.finish(row, None, LaterText::SentAnew)?;
                Ok(Some(file_receipt(row, accepted.id.as_ref())))
            }
            Attempt::Accepted(_) => {
                self.store().drop_file(row, "")?;
                Ok(None)
            }
            // If the fault is the chat's, the text finds it too.
            Attempt::Refused(failure) => self.do_without_file(row, &failure.to_string()),
            Attempt::Unanswered(why) => match self.unanswered.strike(row.id()) {
                Verdict::GiveUp => self.do_without_file(row, &why),
                Verdict::TryAgain | Verdict::TryOthersFirst => Ok(None),
            },
            Attempt::Postponed | Attempt::Outage => Ok(None),
        }
    }

    /// A caption is short and plain, has no buttons and makes no sound.
    fn caption(&self, row: &Row) -> Option<String> {
        let plain = format_of(row.markup).to_plain(&row.text).into_owned();
        let is_too_long = S::size_of(&plain) > self.caller.sink().limits().caption_size;
        if is_too_long || row.priority.rings() || !row.buttons.is_empty() {
            return None;
        }
        Some(plain)
    }

    fn do_without_file(&mut self, row: &Row, why: &str) -> Result<Option<Receipt>> {
        warn!("cannot send a file ({why}): sending its message without it");
        self.unanswered.forget(row.id());
        self.store().drop_file(row, WITHOUT_FILE)?;
        Ok(None)
    }
}
