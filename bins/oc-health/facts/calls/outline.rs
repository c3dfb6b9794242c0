//! Enough of a call's main argument to tell whether another is nearly the same, and whether it sleeps.

use std::collections::BTreeSet;
use std::ops::Not;
use std::time::Duration;

use oc::sys::time;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Of a longer argument, the words with the lowest hashes stand for all. Two arguments keep the same ones.
const WORDS_KEPT: usize = 16;
/// How much of an argument is read.
const LONGEST_READ: usize = 4096;
/// Any two URLs have these in common.
const COMMON_WORDS: [&str; 5] = ["http", "https", "www", "com", "org"];
/// A shorter sleep is a pause between retries, and no wait for something slow.
const SHORTEST_WAIT: Duration = Duration::from_secs(20);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outline {
    /// Short hashes of its words, apart from numbers and options.
    words: BTreeSet<u16>,
    #[serde(skip_serializing_if = "Not::not")]
    pub sleeps: bool,
}

impl Outline {
    pub fn of(argument: &str) -> Outline {
        let start = &argument[..argument.floor_char_boundary(LONGEST_READ)];
        let operands = start
            .split_whitespace()
            .filter(|word| !word.starts_with('-'));
        let mut words = BTreeSet::new();
        for word in operands.flat_map(|operand| operand.split(|sign: char| !sign.is_alphabetic())) {
            if !word.is_empty() && !COMMON_WORDS.contains(&word) {
                words.insert(xxh3_64(word.as_bytes()) as u16);
            }
            if words.len() > WORDS_KEPT {
                words.pop_last();
            }
        }
        Outline {
            words,
            sleeps: sleeps(start),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty() && !self.sleeps
    }

    /// Whether more than half of the shorter one's words are in the other.
    pub fn is_like(&self, other: &Outline) -> bool {
        let shared = self.words.intersection(&other.words).count();
        let fewest = self.words.len().min(other.words.len());
        2 * shared > fewest || self.words == other.words
    }
}

fn sleeps(command: &str) -> bool {
    command.split("sleep ").skip(1).any(|after| {
        let amount = after
            .split(|sign: char| !sign.is_ascii_alphanumeric())
            .next();
        let amount = amount.unwrap_or_default();
        let seconds = amount.parse().map(Duration::from_secs);
        let length = seconds.or_else(|_| time::duration(amount));
        length.is_ok_and(|length| length >= SHORTEST_WAIT)
    })
}
