//! What to do with a message that the service has refused: send it anew, split it, drop its markup,
//! set it aside, or stop.

use anyhow::Result;

use super::{Sender, message_receipt};
use crate::ledger::outbox::{Row, RowState};
use crate::ledger::slots;
use crate::markup::format_of;
use crate::outbox::blame::Blame;
use crate::outbox::sink::{Ability, Content, ErrorCause, Failure, Gone, Permanent, Sink};
use crate::wire::{Markup, Receipt};
use crate::{text, warn};

/// If a text of this size is called too long, its length is not the trouble.
const TOO_SHORT_TO_SPLIT: usize = 200;
/// How much of a row's key a warning quotes.
const KEY_UNITS_SHOWN: usize = 60;
/// This many UTF-16 units hold any one character.
const ONE_CHARACTER: usize = 2;

impl<S: Sink> Sender<'_, S> {
    /// Changes a refused row so that its next turn may succeed, or else sets it aside and returns a receipt.
    pub(super) fn handle_refusal(
        &mut self,
        row: &Row,
        refused: Content,
        failure: Failure,
    ) -> Result<Option<Receipt>> {
        let plain = format_of(refused.markup).to_plain(refused.text);
        match failure {
            // An owner who has blocked the bot must not stop the feed.
            Failure::NeedsOperator { advice, cause }
                if row.recipient.is_some() && cause != ErrorCause::Credentials =>
            {
                return self.set_aside(row, advice).map(Some);
            }
            Failure::NeedsOperator { advice, cause } => return self.stop(advice, cause),
            Failure::Gone(Gone::Message) if row.message_id.is_some() => {
                self.store().forget_message(row, row.topic)?;
            }
            Failure::Gone(Gone::Topic(_)) if row.recipient.is_some() && row.topic.is_some() => {
                self.store().forget_message(row, None)?;
            }
            Failure::Gone(Gone::Topic(why)) if row.recipient.is_none() => {
                self.leave_lost_topic(row, &why)?
            }
            Failure::Permanent(Permanent::TooLong) if S::size_of(&plain) > TOO_SHORT_TO_SPLIT => {
                self.split_row(row, &plain)?;
            }
            _ if refused.markup != Markup::Plain => {
                warn!(
                    "{} refused {} with its markup: sending it as plain text",
                    S::NAMES.service,
                    text::cut(&row.key, KEY_UNITS_SHOWN)
                );
                self.row_to_try_plain = Some(row.id());
            }
            failure => return self.give_up(row, failure.to_string()).map(Some),
        }
        Ok(None)
    }

    fn split_row(&mut self, row: &Row, plain: &str) -> Result<()> {
        let pieces = split::<S>(plain, self.caller.sink().limits().message_size);
        if self.can(Ability::Edit) {
            self.store().split_in_place(row, &pieces, self.now())
        } else {
            // If the row has changed meanwhile it is not split, so only the ledger knows what went out.
            self.sent_lines.forget(row.id());
            self.store().split_into_new_rows(row, &pieces, self.now())
        }
    }

    /// Sets a refused row aside, unless the refusal turns out to be the chat's fault.
    fn give_up(&mut self, row: &Row, why: String) -> Result<Receipt> {
        let waiting = self.store().count(RowState::Waiting)?;
        let blame = self.refusals.add(row.id(), &why, waiting);
        self.store().save(&slots::chat::REFUSALS, &self.refusals)?;
        match blame {
            Blame::Message => self.set_aside(row, why),
            Blame::Chat => {
                self.store().queue_again(self.refusals.rows())?;
                let advice = format!(
                    "chat {} refuses every message ({why}): \
                     check the bot's rights there, and {}; the outbox keeps the messages",
                    self.caller.chat(),
                    S::NAMES.chat_setting
                );
                self.stop(advice, ErrorCause::Other)
            }
        }
    }

    pub(super) fn set_aside(&mut self, row: &Row, why: String) -> Result<Receipt> {
        let program = S::NAMES.program;
        warn!(
            "set aside {} ({why}): see `{program} --status`, then `{program} --retry`",
            text::cut(&row.key, KEY_UNITS_SHOWN)
        );
        self.store().set_aside(row.revision, &why, self.now())?;
        self.unanswered.forget(row.id());
        self.row_to_try_plain = None;
        self.rows_finished_since_pruning += 1;
        Ok(Receipt {
            error: Some(why),
            ..message_receipt(row, None)
        })
    }
}

/// Cuts a text that was too long into at least two pieces, even if it seems to be within the limit.
fn split<S: Sink>(plain: &str, message_size: usize) -> Vec<&str> {
    let room = message_size.min(S::size_of(plain) * 2 / 3);
    let mut pieces = Vec::new();
    let mut rest = plain;
    while !rest.is_empty() {
        let piece = start_that_fits::<S>(rest, room);
        pieces.push(piece);
        rest = &rest[piece.len()..];
    }
    pieces
}

/// [`text::fitting`] counts UTF-16 units. Where the sink counts more, the cut is made earlier.
fn start_that_fits<S: Sink>(plain: &str, room: usize) -> &str {
    let mut units = room;
    loop {
        let start = text::fitting(plain, units.max(ONE_CHARACTER));
        let size = S::size_of(start);
        if size <= room || units <= ONE_CHARACTER {
            return start;
        }
        units = units * room / size;
    }
}
