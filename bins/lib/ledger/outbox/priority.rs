//! Which rows go first, and which make a sound.

use crate::wire::{Level, Op};

/// The `urgent` column. Ledgers hold these numbers, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::FromRepr)]
#[repr(i64)]
pub enum Priority {
    /// A new text for an alert's message, or a pinned one, that has gone out. It gets a share of the calls, and never
    /// goes in a catch-up file, which would leave the message out of date.
    Update = -1,
    Ordinary = 0,
    /// An urgent op that names no level.
    Urgent = 1,
    Warning = 2,
    Critical = 3,
    Emergency = 4,
    /// The answer to an order. Whoever gave that is waiting for it, so it needs no sound.
    Answer = 5,
}

impl Priority {
    /// `urgent` decides whether an op rings, so that a stage which knows no levels can change that.
    pub(super) fn of(op: &Op) -> Priority {
        match op.level {
            _ if !op.urgent && op.answers.is_some() => Priority::Answer,
            _ if !op.urgent => Priority::Ordinary,
            None | Some(Level::Resolved) => Priority::Urgent,
            Some(Level::Warning) => Priority::Warning,
            Some(Level::Critical) => Priority::Critical,
            Some(Level::Emergency) => Priority::Emergency,
        }
    }

    pub(super) fn read(stored: &rusqlite::Row) -> rusqlite::Result<Priority> {
        Ok(Priority::from_repr(stored.get("urgent")?).unwrap_or(Priority::Urgent))
    }

    pub(super) fn number(self) -> i64 {
        self as i64
    }

    pub fn rings(self) -> bool {
        (Priority::Urgent..=Priority::Emergency).contains(&self)
    }
}
