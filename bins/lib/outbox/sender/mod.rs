//! Taking rows from the outbox to a sink, one call a step.
//!
//! The [`Sender`] never sleeps and is given its clock. This file chooses what the next call is; the
//! others make it: a [`message`], its [`attachment`] or its [`pin`], a catch-up [`file`] or a
//! [`topic`]. [`refusal`] deals with a message that the service would not take.

mod attachment;
mod file;
mod message;
mod pin;
mod refusal;
mod topic;

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::blame::{RefusalStreak, Unanswered};
use super::caller::Caller;
use super::catch_up::{CatchUp, Period};
use super::gathering::{Rounds, SentLines};
use super::sink::{Ability, ErrorCause, ServiceId};
use super::{Outbox, Sink};
use crate::config::policy::Hours;
use crate::ledger::outbox::{ChatStore, Priority, Row};
use crate::ledger::slots;
use crate::sys::time::Time;
use crate::wire::Receipt;

/// How many rows are sent or set aside between prunings.
const PRUNE_EVERY: usize = 256;

/// While the feed is busy, it gets this many turns for each edit of an alert's message.
const TURNS_BETWEEN_UPDATES: u32 = 3;

/// JavaScript and jq round a larger number.
const LARGEST_EXACT_NUMBER: u64 = 1 << 53;

pub enum Step {
    /// Nothing waits.
    Idle,
    WaitUntil(Time),
    /// Some work was done. There is a receipt for each row that it finished.
    Worked(Vec<Receipt>),
}

pub struct Sender<'a, S> {
    /// In these, only an emergency makes a sound.
    pub quiet_hours: Option<Hours>,
    outbox: &'a Outbox,
    clock: &'a dyn Fn() -> Time,
    caller: Caller<'a, S>,
    catch_up: CatchUp,
    /// `None` if each row goes out as soon as it can.
    rounds: Option<Rounds>,
    /// It is used only where nothing can be edited.
    sent_lines: SentLines,
    unanswered: Unanswered,
    refusals: RefusalStreak,
    /// The row whose next try is as plain text. The outbox keeps its markup, which may not be at fault.
    row_to_try_plain: Option<i64>,
    /// While this lasts, no topic is made.
    topic_pause: Period,
    topics_lost_since_delivery: u32,
    rows_finished_since_pruning: usize,
    turns_since_update: u32,
}

impl<'a, S: Sink> Sender<'a, S> {
    /// `interval` is the time between calls, and `random` varies the waits after failures.
    pub fn new(
        sink: S,
        outbox: &'a Outbox,
        clock: &'a dyn Fn() -> Time,
        interval: Duration,
        random: fastrand::Rng,
    ) -> Result<Self> {
        let store = outbox.store();
        let refusals: RefusalStreak = store.recall(&slots::chat::REFUSALS)?.unwrap_or_default();
        if refusals.blames_chat() {
            // The last run may have been killed before it could do this.
            store.queue_again(refusals.rows())?;
        }
        outbox.prune(clock())?;
        let can = |ability| sink.abilities().contains(&ability);
        let rounds = if can(Ability::Edit) && can(Ability::CallFreely) {
            None
        } else {
            Some(Rounds::default())
        };
        Ok(Sender {
            quiet_hours: None,
            outbox,
            clock,
            caller: Caller::new(sink, store, clock, interval, random)?,
            catch_up: CatchUp::default(),
            rounds,
            sent_lines: SentLines::new(),
            unanswered: Unanswered::default(),
            refusals,
            row_to_try_plain: None,
            topic_pause: Period::default(),
            topics_lost_since_delivery: 0,
            rows_finished_since_pruning: 0,
            turns_since_update: 0,
        })
    }

    /// Makes one call at most. It fails if the ledger does, or if the chat needs an operator.
    pub fn step(&mut self) -> Result<Step> {
        let now = self.now();
        let due = self.caller.next_call(now)?;
        if now < due {
            return Ok(Step::WaitUntil(due));
        }
        let Some(row) = self.next_row()? else {
            return Ok(Step::Idle);
        };
        if let Some(round) = self.later_round_for(&row, now)? {
            return Ok(Step::WaitUntil(round));
        }
        if self.rows_finished_since_pruning >= PRUNE_EVERY {
            self.rows_finished_since_pruning = 0;
            self.outbox.prune(now)?;
        }

        let receipts = if self.caller.needs_probe() {
            self.caller.probe()?;
            Vec::new()
        } else if let Some(filing) = self.plan_file(&row, now)? {
            self.send_file(filing)?
        } else {
            Vec::from_iter(self.send_row(row)?)
        };
        Ok(Step::Worked(receipts))
    }

    /// Says that no further lines will come, so that none is waited for.
    pub fn stop_gathering(&mut self) {
        self.rounds = None;
    }

    /// When the round begins that a row has to wait for.
    fn later_round_for(&mut self, row: &Row, now: Time) -> Result<Option<Time>> {
        let Some(rounds) = &mut self.rounds else {
            return Ok(None);
        };
        if row.priority > Priority::Ordinary || rounds.includes(row.turn) {
            return Ok(None);
        }
        let start = rounds.next_start(self.caller.gap(), now);
        if start.is_none() {
            rounds.begin(self.outbox.store().last_turn()?);
        }
        Ok(start)
    }

    /// Edits of alerts' messages are last in the queue, and are brought forward now and then.
    fn next_row(&mut self) -> Result<Option<Row>> {
        let Some(mut row) = self.outbox.next_row(&self.unanswered.passed_over())? else {
            return Ok(None);
        };
        let update_is_due = self.turns_since_update >= TURNS_BETWEEN_UPDATES;
        if row.priority == Priority::Ordinary
            && update_is_due
            && let Some(update) = self.store().oldest_update()?
        {
            row = update;
        }
        self.turns_since_update = match row.priority {
            Priority::Update => 0,
            _ => self.turns_since_update.saturating_add(1),
        };
        Ok(Some(row))
    }

    fn now(&self) -> Time {
        (self.clock)()
    }

    fn store(&self) -> &'a ChatStore {
        self.outbox.store()
    }

    fn can(&self, ability: Ability) -> bool {
        self.caller.sink().abilities().contains(&ability)
    }

    /// A delivery shows that the chat works, which clears it of blame.
    fn note_delivery(&mut self, rows: &[Row]) -> Result<()> {
        self.rows_finished_since_pruning += rows.len();
        self.row_to_try_plain = None;
        for row in rows {
            self.unanswered.delivered(row.id());
        }
        if !self.refusals.rows().is_empty() {
            self.refusals = RefusalStreak::default();
            self.store().save(&slots::chat::REFUSALS, &self.refusals)?;
        }
        Ok(())
    }

    /// Ends the sending with this advice, which `--status` shows too. The rows stay in the outbox.
    fn stop<T>(&self, advice: String, cause: ErrorCause) -> Result<T> {
        self.store().save_error(&advice, cause)?;
        Err(anyhow!(advice))
    }
}

/// The receipt for a row that went out in a message, or was to.
fn message_receipt(row: &Row, message_id: Option<&ServiceId>) -> Receipt {
    let op = match row.message_id {
        Some(_) => "edit",
        None => "send",
    };
    Receipt {
        key: Some(row.key.clone()),
        op: Some(op.to_owned()),
        ..receipt_with_id(message_id)
    }
}

/// A receipt that says nothing but which message it is about.
pub(super) fn receipt_with_id(id: Option<&ServiceId>) -> Receipt {
    let mut receipt = Receipt::default();
    match id.and_then(ServiceId::as_number) {
        Some(number) if number.unsigned_abs() <= LARGEST_EXACT_NUMBER => {
            receipt.message_id = Some(number);
        }
        _ => receipt.message = id.map(|id| id.0.clone()),
    }
    receipt
}
