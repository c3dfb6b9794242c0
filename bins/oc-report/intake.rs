//! Reading the input: events, sessions and alerts are counted. A digest passes on the alerts too,
//! and all other records.
//!
//! An ack covers all that came before it. One that was passed on early would cover events that are
//! not yet in any report, so once anything is counted the acks wait for the report itself.

use anyhow::Result;
use oc::ledger::PendingAcks;
use oc::wire::{Acks, Event, Input, Mark, Output, Record, Refusals, Session};

use crate::args::Product;
use crate::tally::Tally;

struct Intake<'a> {
    tally: &'a mut Tally,
    product: Product,
    out: &'a mut Output,
    refusals: Refusals,
    pending_acks: PendingAcks,
}

/// Reads standard input to its end. Returns the acks that the report must carry.
pub fn read_all(tally: &mut Tally, product: Product, out: &mut Output) -> Result<Acks> {
    let mut intake = Intake {
        tally,
        product,
        out,
        refusals: Refusals::default(),
        pending_acks: PendingAcks::default(),
    };
    let mut input = Input::stdin();
    while input.fill()? {
        while let Some(record) = input.take() {
            intake.take(&record)?;
        }
        intake.out.flush()?;
    }
    Ok(intake.pending_acks.take())
}

impl Intake<'_> {
    fn take(&mut self, record: &Record) -> Result<()> {
        match &*record.kind() {
            "event" => {
                if let Some(event) = self.refusals.read::<Event>(record)? {
                    self.tally.add_event(&event);
                    self.pending_acks.add(event.ack);
                }
            }
            "session" => {
                if let Some(mut session) = self.refusals.read::<Session>(record)? {
                    self.pending_acks.add(std::mem::take(&mut session.ack));
                    self.tally.add_session(session);
                }
            }
            "mark" => {
                if let Some(mark) = self.refusals.read::<Mark>(record)? {
                    self.pending_acks.add(mark.ack);
                }
            }
            "alert" => {
                // One that we cannot read, as with a level that a later release adds, is only passed on.
                if let Ok(alert) = serde_json::from_str(&record.line) {
                    self.tally.add_alert(alert);
                }
                self.take_other(record)?;
            }
            // These were events once, and the figures would acknowledge them uncounted.
            "block" | "op" if self.product == Product::Figures => {
                self.refusals.refuse(record, |_| None)?
            }
            _ => self.take_other(record)?,
        }
        Ok(())
    }

    fn take_other(&mut self, record: &Record) -> Result<()> {
        let Some(Mark { ack }) = self.refusals.read(record)? else {
            return Ok(());
        };
        if self.product != Product::Digest {
            return Ok(());
        }
        if ack.is_empty() || self.tally.is_empty() {
            self.out.line(&record.line)?;
        } else {
            self.out.put(&without_acks(record)?)?;
            self.pending_acks.add(ack);
        }
        Ok(())
    }
}

fn without_acks(record: &Record) -> Result<serde_json::Map<String, serde_json::Value>> {
    let mut fields: serde_json::Map<_, _> = serde_json::from_str(&record.line)?;
    fields.shift_remove("ack");
    Ok(fields)
}
