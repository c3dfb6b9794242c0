//! What a stage does about records that it cannot use.
//!
//! An ack covers all that came before it. So once a stage has refused a record, any later ack would
//! tell the source that the refused text is safe, and that text would never be read again. The stage
//! must stop at that ack: it finishes what it took before, and fails with [`Undelivered`].

use std::collections::HashSet;

use serde::Deserialize;

use super::{Mark, Record};
use crate::{text, warn};

/// How many types get a warning of their own.
const WARNED_TYPES: usize = 100;
/// How much of a type's name a warning shows.
const LONGEST_TYPE: usize = 40;

/// Going on would acknowledge a record that was refused.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error(
    "stopped, so that no ack covers line {line}, which was refused: \
     correct the pipeline and run it again, and its source resumes there"
)]
pub struct Undelivered {
    line: u64,
}

/// Every record of a stage's input goes through one of this type's methods.
#[derive(Default)]
pub struct Refusals {
    warned_types: HashSet<String>,
    /// The first refused record that a later ack may cover.
    first: Option<Undelivered>,
}

impl Refusals {
    /// Reads a record of a type that the stage takes. A malformed one gets a warning, and is refused.
    pub fn read<'a, T: Deserialize<'a>>(
        &mut self,
        record: &'a Record,
    ) -> Result<Option<T>, Undelivered> {
        let parsed = record.parse();
        match parsed {
            Some(_) => self.check(record)?,
            None => self.note_refused(record)?,
        }
        Ok(parsed)
    }

    /// Refuses a record of a type that the stage cannot deliver, with one warning for each type.
    ///
    /// `missing` gives the stages that would have made the type deliverable.
    pub fn refuse(
        &mut self,
        record: &Record,
        missing: impl Fn(&str) -> Option<&'static str>,
    ) -> Result<(), Undelivered> {
        let kind = record.kind();
        let is_record = record.acks().is_some();
        let may_warn = self.warned_types.len() < WARNED_TYPES;
        if is_record && may_warn && self.warned_types.insert(kind.to_string()) {
            let advice = match missing(&kind) {
                Some(stages) => format!("put {stages} before it"),
                None => "put a stage before it that converts them".to_owned(),
            };
            warn!(
                "cannot deliver {:?} records: {advice}",
                text::cut(&kind, LONGEST_TYPE)
            );
        }
        self.note_refused(record)
    }

    fn note_refused(&mut self, refused: &Record) -> Result<(), Undelivered> {
        if self.first.is_none() && (has_acks(refused) || may_be_covered(refused)) {
            self.first = Some(Undelivered {
                line: refused.number,
            });
        }
        self.check(refused)
    }

    /// Fails if the record has an ack that would cover a refused one.
    fn check(&self, record: &Record) -> Result<(), Undelivered> {
        match self.first {
            Some(undelivered) if has_acks(record) => Err(undelivered),
            _ => Ok(()),
        }
    }
}

fn has_acks(record: &Record) -> bool {
    serde_json::from_str::<Mark>(&record.line).is_ok_and(|mark| !mark.ack.is_empty())
}

/// Whether a line without acks may be an early piece of something whose ack comes later.
///
/// A script's stray words are not, and nor is a type that stands outside the feed, such as a receipt.
fn may_be_covered(record: &Record) -> bool {
    match &*record.kind() {
        "event" | "session" | "alert" | "notice" | "block" | "op" => true,
        "" => record.is_overlong || record.line.starts_with('{'),
        _ => false,
    }
}
