//! Which records of its input oc-tg takes.

use oc::wire::{Acks, Mark, Op, Record, Refusals, Undelivered};

/// An op with its acks, or the acks of a mark. Anything else is refused.
pub fn accept(
    record: &Record,
    refusals: &mut Refusals,
) -> Result<Option<(Option<Op>, Acks)>, Undelivered> {
    match &*record.kind() {
        "op" => {
            let Some(mut op) = refusals.read::<Op>(record)? else {
                return Ok(None);
            };
            let ack = std::mem::take(&mut op.ack);
            Ok(Some((Some(op), ack)))
        }
        "mark" => Ok(refusals.read::<Mark>(record)?.map(|mark| (None, mark.ack))),
        _ => {
            refusals.refuse(record, missing_stages)?;
            Ok(None)
        }
    }
}

fn missing_stages(kind: &str) -> Option<&'static str> {
    match kind {
        "block" => Some("oc-merge"),
        "event" | "session" | "alert" | "notice" => Some("oc-fmt | oc-merge"),
        _ => None,
    }
}
