//! Finding a call, or a short cycle of calls, that keeps giving the same result.

use serde::{Deserialize, Serialize};

const LONGEST_CYCLE: usize = 4;

/// The calls of one turn, each as a hash of its tool, arguments and result.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Calls {
    last: Vec<u64>,
    /// For each length of cycle, how many calls in a row were the same as the one that far back.
    runs: [usize; LONGEST_CYCLE],
    tool: String,
    /// How many calls in a row have been like none just before them.
    fresh: usize,
}

impl Calls {
    pub fn push(&mut self, tool: &str, call: u64) {
        for (back, run) in self.runs.iter_mut().enumerate() {
            *run = if self.last.get(back) == Some(&call) {
                *run + 1
            } else {
                0
            };
        }
        self.fresh = if self.runs == [0; LONGEST_CYCLE] {
            self.fresh + 1
        } else {
            0
        };
        self.last.insert(0, call);
        self.last.truncate(LONGEST_CYCLE);
        tool.clone_into(&mut self.tool);
    }

    /// The last tool, the cycle's length and its rounds, if that is a loop when `repeats` of one call are.
    pub fn cycle(&self, repeats: usize) -> Option<(&str, usize, usize)> {
        (1..).zip(self.runs).find_map(|(length, run)| {
            let (rounds, needed) = (
                run / length + 1,
                if length == 1 {
                    repeats
                } else {
                    (repeats * 3).div_ceil(5)
                },
            );
            (rounds >= needed.max(2)).then_some((&*self.tool, length, rounds))
        })
    }

    /// The turn has ended or moved on. One different call between two bouts is not enough.
    pub fn is_calm(&self) -> bool {
        self.last.is_empty() || self.fresh >= 3
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(calls: &[u64]) -> Option<(usize, usize)> {
        let mut seen = Calls::default();
        calls.iter().for_each(|call| seen.push("exec", *call));
        seen.cycle(5).map(|(_, length, rounds)| (length, rounds))
    }

    #[test]
    fn five_of_one_or_three_of_a_cycle() {
        assert_eq!(after(&[7, 1, 1, 1, 1]), None);
        assert_eq!(after(&[7, 1, 1, 1, 1, 1]), Some((1, 5)));
        assert_eq!(after(&[1, 2, 1, 2, 1]), None);
        assert_eq!(after(&[1, 2, 3, 1, 2, 3, 1, 2, 3]), Some((3, 3)));
        assert_eq!(after(&[1, 2, 1, 3, 1, 4, 1, 5, 1, 6]), None);
    }
}
