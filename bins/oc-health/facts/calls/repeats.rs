//! Finding a cycle at the end of a series of fingerprints.

use serde::{Deserialize, Serialize};

const LONGEST_CYCLE: usize = 8;
/// Whatever the policy says, one round is no repetition.
const FEWEST_ROUNDS: usize = 2;
/// A loop is over after this many new calls in a row. One between two bouts is not enough.
const NEW_CALLS_TO_MOVE_ON: usize = 3;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Repeats {
    /// The last few, newest first.
    #[serde(rename = "last")]
    fingerprints: Vec<u64>,
    /// For each length of cycle, how many calls in a row were the same as the one that far back.
    #[serde(rename = "runs")]
    matches_in_a_row: Vec<usize>,
    #[serde(rename = "tool")]
    pub last_tool: String,
    /// How many calls in a row have been like none just before them.
    #[serde(rename = "fresh")]
    new_in_a_row: usize,
}

#[derive(Clone, Copy)]
pub struct Rounds {
    /// How many calls make one round.
    pub length: usize,
    pub count: usize,
}

impl Repeats {
    pub fn is_empty(&self) -> bool {
        self.fingerprints.is_empty()
    }

    pub fn push(&mut self, tool: &str, fingerprint: u64) {
        self.matches_in_a_row.resize(LONGEST_CYCLE, 0);
        for (back, matches) in self.matches_in_a_row.iter_mut().enumerate() {
            if self.fingerprints.get(back) == Some(&fingerprint) {
                *matches += 1;
            } else {
                *matches = 0;
            }
        }
        if self.matches_in_a_row == [0; LONGEST_CYCLE] {
            self.new_in_a_row += 1;
        } else {
            self.new_in_a_row = 0;
        }
        self.fingerprints.insert(0, fingerprint);
        self.fingerprints.truncate(LONGEST_CYCLE);
        tool.clone_into(&mut self.last_tool);
    }

    /// The shortest cycle that counts as a loop, given that `repeats` of a single call do.
    pub fn cycle(&self, repeats: usize) -> Option<Rounds> {
        (1..)
            .zip(&self.matches_in_a_row)
            .map(|(length, matches)| Rounds {
                length,
                count: matches / length + 1,
            })
            .find(|rounds| rounds.count >= rounds_needed(rounds.length, repeats))
    }

    pub fn has_moved_on(&self) -> bool {
        self.fingerprints.is_empty() || self.new_in_a_row >= NEW_CALLS_TO_MOVE_ON
    }
}

/// Several calls are less likely to repeat by chance, so they need three rounds where one needs five.
fn rounds_needed(length: usize, repeats: usize) -> usize {
    let rounds = match length {
        1 => repeats,
        _ => (repeats * 3).div_ceil(5),
    };
    rounds.max(FEWEST_ROUNDS)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The length and the rounds of the loop that these calls end in.
    fn after(fingerprints: &[u64]) -> Option<(usize, usize)> {
        let mut calls = Repeats::default();
        for fingerprint in fingerprints {
            calls.push("exec", *fingerprint);
        }
        calls.cycle(5).map(|cycle| (cycle.length, cycle.count))
    }

    #[test]
    fn five_of_one_or_three_of_a_cycle() {
        assert_eq!(after(&[7, 1, 1, 1, 1]), None);
        assert_eq!(after(&[7, 1, 1, 1, 1, 1]), Some((1, 5)));
        assert_eq!(after(&[1, 2, 1, 2, 1]), None);
        assert_eq!(after(&[1, 2, 3, 1, 2, 3, 1, 2, 3]), Some((3, 3)));
        assert_eq!(after(&[1, 2, 3, 4, 5, 6].repeat(3)), Some((6, 3)));
        assert_eq!(after(&[1, 2, 1, 3, 1, 4, 1, 5, 1, 6]), None);
    }
}
