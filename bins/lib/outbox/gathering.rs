//! Fewer and fuller messages, for a service that cannot edit or has a small quota.
//!
//! Rows that make no sound go out in [`Rounds`], so that the lines added meanwhile share a message.
//! [`SentLines`] keeps a message that changes near its end from being repeated.

use std::num::NonZeroUsize;
use std::time::Duration;

use lru::LruCache;

use super::catch_up::Period;
use crate::sys::time::Time;

/// The wait before a round is as long as this many calls take.
const CALLS_IN_WAIT: u32 = 16;
const MOST_REMEMBERED: NonZeroUsize = NonZeroUsize::new(256).unwrap();

/// A round sends the rows that were queued by the time it began.
#[derive(Default)]
pub struct Rounds {
    last_turn_in_round: i64,
    /// It starts when a row is found that is too late for the last round.
    wait: Option<Period>,
}

impl Rounds {
    pub fn includes(&self, turn: i64) -> bool {
        turn <= self.last_turn_in_round
    }

    /// When the next round begins, unless that is now. `gap` is the time between calls.
    pub fn next_start(&mut self, gap: Duration, now: Time) -> Option<Time> {
        let wait = *self.wait.get_or_insert(Period {
            start: now,
            length: gap.saturating_mul(CALLS_IN_WAIT),
        });
        if wait.contains(now) {
            Some(wait.start + wait.length)
        } else {
            None
        }
    }

    pub fn begin(&mut self, last_turn: i64) {
        self.last_turn_in_round = last_turn;
        self.wait = None;
    }
}

/// The text that each of the latest rows had when it last went out.
///
/// The ledger knows only whether a text has grown. This need not outlast a restart, since the next
/// run of the planner edits none of this one's messages.
pub struct SentLines(LruCache<i64, String>);

impl SentLines {
    pub fn new() -> SentLines {
        SentLines(LruCache::sparse(MOST_REMEMBERED))
    }

    pub fn note(&mut self, row: i64, text: &str) {
        self.0.put(row, text.to_owned());
    }

    pub fn forget(&mut self, row: i64) {
        self.0.pop(&row);
    }

    pub fn of(&self, row: i64) -> Option<&str> {
        self.0.peek(&row).map(String::as_str)
    }
}

/// The title of `text`, and its lines from the first that differs from `sent`. `None` if none does.
pub fn changed_lines(sent: &str, text: &str) -> Option<String> {
    if sent == text {
        return None;
    }
    let Some((title, body)) = text.split_once('\n') else {
        return Some(text.to_owned());
    };
    let mut sent_lines = sent.split('\n').skip(1);
    let is_sent = |line: &&str| sent_lines.next() == Some(line);
    let changed: Vec<&str> = body.split('\n').skip_while(is_sent).collect();
    if changed.is_empty() {
        return None;
    }
    Some(format!("{title}\n{}", changed.join("\n")))
}
