//! Why a turn failed.
//!
//! OpenClaw stores a provider's error as text, with no code, and each provider words it differently.
//! So the cause is told from an HTTP status near the start, or from well-known phrases.

mod classify;
mod phrases;

use serde::{Deserialize, Serialize};

use crate::text;

/// A job can be told to open its reply with this word when it could not do its work. The run itself
/// then ends well, so the word is the only sign of the failure.
const JOB_FAILED: &str = "AUTOMATION_FAILED";

/// A status counts only among this many first words. Later on, a number may be anything.
const STATUS_WORDS: usize = 3;

/// How much of an error is searched. One that is longer is a web page or a dump of the request.
const ERROR_UNITS: usize = 8000;

/// How many words of an unknown error make its [`key`], and how long that may be.
const KEY_WORDS: usize = 8;
const LONGEST_KEY: usize = 64;
const STATUS_DIGITS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FailureCause {
    /// The job's own reply says that it failed.
    JobGaveUp,
    ContextOverflow,
    OutOfCredit,
    RateLimit,
    BadCredentials,
    #[serde(other)]
    Unknown,
}

impl FailureCause {
    /// The cause that a provider's error, or a job's reply, gives.
    pub fn of(error: &str) -> FailureCause {
        let opening = error.trim_start_matches(['*', '`']);
        let first_word = opening.get(..JOB_FAILED.len()).unwrap_or_default();
        if first_word.eq_ignore_ascii_case(JOB_FAILED) {
            return FailureCause::JobGaveUp;
        }
        classify::cause_of(text::prefix(error, ERROR_UNITS))
    }

    /// Whether no retry can mend it.
    ///
    /// Bad credentials are not permanent, because OpenClaw may have another profile or model to try.
    pub fn is_permanent(self) -> bool {
        matches!(self, FailureCause::JobGaveUp | FailureCause::OutOfCredit)
    }
}

/// A short name that errors with one cause share: the cause itself, or else the error's first words.
pub fn key(error: &str) -> String {
    let cause = FailureCause::of(error);
    if !matches!(cause, FailureCause::Unknown | FailureCause::JobGaveUp) {
        return cause.to_string();
    }
    let lowercase = error.to_lowercase();
    let words: Vec<&str> = lowercase
        .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
        .filter(|word| !word.is_empty())
        .enumerate()
        .filter(|(place, word)| is_the_same_each_time(word, *place))
        .map(|(_, word)| word)
        .take(KEY_WORDS)
        .collect();
    if words.is_empty() {
        return FailureCause::Unknown.to_string();
    }
    words.join("_").chars().take(LONGEST_KEY).collect()
}

/// A word with a digit is a request's id, a time or a count, unless it is the status.
fn is_the_same_each_time(word: &str, place: usize) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_status = place < STATUS_WORDS && digits == STATUS_DIGITS && word.len() == digits;
    digits == 0 || is_status
}

/// Whether a job's reply says that the job failed. A model may set the word in bold or as code.
pub fn job_gave_up(reply: &str) -> bool {
    reply
        .trim_start_matches([' ', '\n', '*', '`'])
        .starts_with(JOB_FAILED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_leaves_out_what_differs_between_requests() {
        assert_eq!(key("429 try again in 7s"), "rate_limit");
        assert_eq!(
            key("529 Overloaded (req_01Ab) after 312 ms"),
            "529_overloaded_after_ms"
        );
        assert_eq!(
            key("AUTOMATION_FAILED: no disk"),
            "automation_failed_no_disk"
        );
        assert_eq!(key("?"), "unknown");
    }

    #[test]
    fn a_job_gives_up_only_at_the_start_of_its_reply() {
        assert!(job_gave_up("\n`AUTOMATION_FAILED`: no disk"));
        assert_eq!(
            FailureCause::of("**AUTOMATION_FAILED** 429"),
            FailureCause::JobGaveUp
        );
        assert!(!job_gave_up("No AUTOMATION_FAILED today."));
    }
}
