//! Finding a tool call, or a short cycle of calls, that keeps giving the same result.
//!
//! Each call of a turn is given three fingerprints, one for each [`Likeness`], and each series has
//! its own [`repeats`]. The [`gist`] of a result leaves out what changes by itself, and the [`outline`]
//! of a call tells whether two are nearly the same. Only hashes are kept, and no text.

mod gist;
mod outline;
mod repeats;

use oc::openclaw::decode::tools;
use oc::wire::Event;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::OpenCall;
use gist::Outcome;
pub use outline::Outline;
use repeats::{Repeats, Rounds};

/// A call that sleeps is waiting for something, and may repeat this many times as often.
const PATIENCE: usize = 4;
/// Trying a few variants is how anybody debugs, so they may repeat eight times where one call may five.
const VARIANTS_FOR_FIVE_REPEATS: usize = 8;
const FAILURES_KEPT: usize = 4;

/// In what way calls are the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    Exact,
    /// The results differ only in times, ids and counters.
    SameGist,
    /// The arguments differ a little too, but the calls fail in the same way.
    SameFailure,
}

/// Calls that repeat.
pub struct Cycle<'a> {
    pub last_tool: &'a str,
    pub likeness: Likeness,
    pub rounds: Rounds,
    /// How many repeats of a single such call make a loop.
    pub repeats_needed: usize,
}

/// The calls of one turn.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RecentCalls {
    #[serde(flatten)]
    exact: Repeats,
    #[serde(skip_serializing_if = "Repeats::is_empty")]
    same_gist: Repeats,
    #[serde(skip_serializing_if = "Repeats::is_empty")]
    same_failure: Repeats,
    /// The last few, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failures: Vec<FailedCall>,
    /// How many calls have come since one that sleeps.
    #[serde(skip_serializing_if = "Option::is_none")]
    since_sleep: Option<usize>,
    /// The last command that went on in the background. Its result comes from another tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    in_background: Option<OpenCall>,
}

#[derive(Serialize, Deserialize)]
struct FailedCall {
    /// A hash of the tool and the gist of its failure.
    failure: u64,
    outline: Outline,
    /// The fingerprint that it shares with its variants.
    family: u64,
}

/// The calls of one reply are made before the model has seen any of their results, so they are one try.
#[derive(Clone, Copy, PartialEq)]
pub enum Batch {
    Unfinished,
    Finished,
}

impl RecentCalls {
    pub(super) fn note_result(&mut self, call: OpenCall, result: &Event, batch: Batch) {
        let tool = result.tool.as_ref();
        let has_exited = tool.is_some_and(|tool| tool.exit.is_some());
        // Waiting for a command that is still running gives the same result each time, and is no loop.
        if tools::waits(&call.tool) {
            if has_exited && let Some(command) = self.in_background.take() {
                self.push(command, result, batch);
            }
        } else if tool.is_some_and(|tool| tool.running) {
            self.in_background = Some(call);
        } else {
            self.push(call, result, batch);
        }
    }

    fn push(&mut self, call: OpenCall, result: &Event, batch: Batch) {
        self.since_sleep = if call.outline.sleeps {
            Some(0)
        } else {
            self.since_sleep.map(|calls| calls + 1)
        };
        let text = result.text();
        let outcome = if result.failed() {
            Outcome::Failure
        } else {
            Outcome::Success
        };
        let gist = gist::of(text, outcome, call.at);
        let with_text = xxh3_64_with_seed(text.as_bytes(), call.fingerprint);
        let with_gist = xxh3_64_with_seed(&gist.to_le_bytes(), call.fingerprint);
        self.exact.push(&call.tool, with_text);
        self.same_gist.push(&call.tool, with_gist);

        // A search that finds nothing fails too, but with nothing to say.
        if outcome == Outcome::Success || tools::is_without_output(text) {
            self.same_failure.push(&call.tool, with_gist);
        } else if batch == Batch::Finished {
            let failure = xxh3_64_with_seed(call.tool.as_bytes(), gist);
            let family = self.note_failure(failure, call.outline, with_gist);
            self.same_failure.push(&call.tool, family);
        }
    }

    /// Returns the fingerprint of the earlier calls that this is a variant of, or else its own.
    fn note_failure(&mut self, failure: u64, outline: Outline, own_fingerprint: u64) -> u64 {
        let is_variant =
            |earlier: &&FailedCall| earlier.failure == failure && earlier.outline.is_like(&outline);
        let earlier = self.failures.iter().find(is_variant);
        let family = earlier.map_or(own_fingerprint, |earlier| earlier.family);
        let failed_call = FailedCall {
            failure,
            outline,
            family,
        };
        self.failures.insert(0, failed_call);
        self.failures.truncate(FAILURES_KEPT);
        family
    }

    /// The loop that the calls end in, given that `repeats` equal results of one call make one.
    pub fn cycle(&self, repeats: usize) -> Option<Cycle<'_>> {
        let variants = (repeats * VARIANTS_FOR_FIVE_REPEATS).div_ceil(5);
        self.find(Likeness::Exact, repeats)
            .or_else(|| self.find(Likeness::SameGist, repeats))
            .or_else(|| self.find(Likeness::SameFailure, variants))
    }

    fn find(&self, likeness: Likeness, mut repeats_needed: usize) -> Option<Cycle<'_>> {
        let series = match likeness {
            Likeness::Exact => &self.exact,
            Likeness::SameGist => &self.same_gist,
            Likeness::SameFailure => &self.same_failure,
        };
        let mut rounds = series.cycle(repeats_needed)?;
        let sleeps = self.since_sleep.is_some_and(|calls| calls < rounds.length);
        if sleeps && likeness != Likeness::Exact {
            repeats_needed *= PATIENCE;
            rounds = series.cycle(repeats_needed)?;
        }
        Some(Cycle {
            last_tool: &series.last_tool,
            likeness,
            rounds,
            repeats_needed,
        })
    }

    /// Whether the turn has ended, or has gone on to other calls.
    pub fn has_moved_on(&self) -> bool {
        let all_series = [&self.exact, &self.same_gist, &self.same_failure];
        all_series.into_iter().all(Repeats::has_moved_on)
    }
}
