//! How fast a session's context grows, in tokens a turn.

use oc::wire::Context;
use serde::{Deserialize, Serialize};

/// The pace is the mean of this many turns at most.
const TURNS_KEPT: usize = 5;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Growth {
    /// The context's size before each of the last turns, rising.
    #[serde(rename = "sizes")]
    before_turns: Vec<u64>,
    /// Its size at the last call of the model.
    #[serde(rename = "size")]
    at_last_call: Option<u64>,
}

impl Growth {
    pub fn note_call(&mut self, size: u64) {
        self.at_last_call = Some(size);
    }

    pub fn note_turn(&mut self) {
        self.note_turn_at_size(self.at_last_call);
    }

    pub fn note_turn_at_size(&mut self, size: Option<u64>) {
        let Some(size) = size else {
            return;
        };
        if self.before_turns.last() == Some(&size) {
            return;
        }
        // A larger size is from before a compaction, and says nothing of the pace since.
        self.before_turns.retain(|earlier| *earlier < size);
        self.before_turns.push(size);
        let excess = self.before_turns.len().saturating_sub(TURNS_KEPT);
        self.before_turns.drain(..excess);
    }

    /// How many more turns fit, if the context goes on growing as it has.
    pub fn turns_left(&self, context: Context) -> Option<u64> {
        let used = context.used?;
        let room = context.limit?.saturating_sub(used);
        let grown = used.checked_sub(*self.before_turns.first()?)?;
        let turns = self
            .before_turns
            .iter()
            .filter(|size| **size < used)
            .count();
        let per_turn = grown.checked_div(turns as u64)?;
        room.checked_div(per_turn)
    }
}
