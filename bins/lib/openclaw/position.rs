//! How far a transcript has been read. It is stored in the ledger, so fields are only ever added.

use serde::{Deserialize, Serialize};

use super::events::Echo;
use super::source::Place;
use crate::time::Time;

/// How many of the last entries a position names. A retry removes the last one or two.
const TRAIL: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    /// The last line read: the fast way back.
    pub(super) place: Option<Place>,
    /// The last entries, oldest first, as hashes of id and of content: the sure way back.
    pub(super) trail: Vec<(u64, u64)>,
    /// The latest time of an entry: the last resort.
    pub(super) time: Option<Time>,
    /// The latest time of a message. Only a message that is no later can be a copy.
    pub(super) high: Option<Time>,
    pub(super) echo: Echo,
    /// The last message was a failure or a copy, so a repeated prompt is a retry.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) unsettled: bool,
    /// While copied history may follow: the header's time, and whether it names a parent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) born: Option<(Time, bool)>,
    /// The next entry, and how many of its events are already out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) partial: Option<(u64, usize)>,
    /// The time of the last archive that has been read to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sealed: Option<Time>,
    /// The transcript's stamp when there was nothing more to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<u64>,
}

impl Position {
    /// A position that knows only that what is older than `time` has been read.
    pub fn at(time: Time) -> Position {
        Position { time: Some(time), ..Position::default() }
    }

    /// The time of the latest entry read.
    pub fn time(&self) -> Option<Time> {
        self.time
    }

    pub(super) fn pass(&mut self, id: u64, print: u64, time: Option<Time>) {
        if self.trail.len() >= TRAIL {
            self.trail.remove(0);
        }
        self.trail.push((id, print));
        self.time = self.time.max(time);
    }
}
