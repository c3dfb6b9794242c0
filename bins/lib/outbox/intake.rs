//! Which records of its input a sending program takes.

use crate::ledger::outbox::Incoming;
use crate::wire::{Mark, Op, Record, Refusals, Undelivered};

/// Takes an op or a mark. Any other record goes to `refusals`, which either skips it or ends the input.
pub fn accept(record: &Record, refusals: &mut Refusals) -> Result<Option<Incoming>, Undelivered> {
    match &*record.kind() {
        "op" => Ok(refusals.read::<Op>(record)?.map(from_op)),
        "mark" => Ok(refusals.read::<Mark>(record)?.map(from_mark)),
        _ => {
            refusals.refuse(record, missing_stages)?;
            Ok(None)
        }
    }
}

fn from_op(mut op: Op) -> Incoming {
    let acks = std::mem::take(&mut op.ack);
    Incoming { op: Some(op), acks }
}

fn from_mark(mark: Mark) -> Incoming {
    Incoming {
        op: None,
        acks: mark.ack,
    }
}

/// The stages that would have turned a record of this kind into ops.
fn missing_stages(kind: &str) -> Option<&'static str> {
    match kind {
        "block" => Some("oc-merge"),
        "event" | "session" | "alert" | "notice" | "approval" => Some("oc-fmt | oc-merge"),
        _ => None,
    }
}
