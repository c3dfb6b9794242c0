//! Why a turn failed.
//!
//! OpenClaw stores a provider's error as text, with no code, and each provider words it differently.
//! So the cause is told from an HTTP status near the start, or from well-known phrases.

/// A job can be told to open its reply with this word when it could not do its work. The run itself
/// then ends well, so the word is the only sign of the failure.
const JOB_FAILED: &str = "AUTOMATION_FAILED";

/// A status counts only among this many first words. Later on, a number may be anything.
const STATUS_WORDS: usize = 3;

/// How many words of an unknown error make its [`key`], and how long that may be.
const KEY_WORDS: usize = 8;
const LONGEST_KEY: usize = 64;
const STATUS_DIGITS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum FailureCause {
    /// The job's own reply says that it failed.
    JobGaveUp,
    ContextOverflow,
    OutOfCredit,
    RateLimit,
    BadCredentials,
    Unknown,
}

/// How an error's text shows one cause.
struct Signs {
    cause: FailureCause,
    statuses: &'static [&'static str],
    phrases: &'static [&'static str],
}

/// The first match wins. A lack of credit may come with status 429, so it precedes the rate limit.
const SIGNS: [Signs; 4] = [
    Signs {
        cause: FailureCause::ContextOverflow,
        statuses: &[],
        phrases: &[
            "context length",
            "context_length",
            "context window",
            "context overflow",
            "prompt is too long",
            "too many tokens",
        ],
    },
    Signs {
        cause: FailureCause::OutOfCredit,
        statuses: &["402"],
        phrases: &["credit balance", "insufficient_quota", "billing"],
    },
    Signs {
        cause: FailureCause::RateLimit,
        statuses: &["429"],
        phrases: &["rate limit", "rate_limit", "too many requests"],
    },
    Signs {
        cause: FailureCause::BadCredentials,
        statuses: &["401", "403"],
        phrases: &[
            "api key",
            "api-key",
            "api_key",
            "unauthorized",
            "authentication",
            "credential",
        ],
    },
];

impl Signs {
    fn are_in(&self, lowercase_error: &str) -> bool {
        let has_status = lowercase_error
            .split(|c: char| !c.is_alphanumeric())
            .take(STATUS_WORDS)
            .any(|word| self.statuses.contains(&word));
        let has_phrase = self
            .phrases
            .iter()
            .any(|phrase| lowercase_error.contains(phrase));
        has_status || has_phrase
    }
}

impl FailureCause {
    /// The cause that a provider's error, or a job's reply, gives.
    pub fn of(error: &str) -> FailureCause {
        let lowercase = error.to_lowercase();
        let opening = lowercase.trim_start_matches(['*', '`']);
        let first_word = opening.get(..JOB_FAILED.len()).unwrap_or_default();
        if first_word.eq_ignore_ascii_case(JOB_FAILED) {
            return FailureCause::JobGaveUp;
        }
        let found = SIGNS.iter().find(|signs| signs.are_in(&lowercase));
        found.map_or(FailureCause::Unknown, |signs| signs.cause)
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
    fn a_cause_is_told_from_a_phrase_or_an_early_status() {
        for (error, cause) in [
            ("400 Prompt is too long", FailureCause::ContextOverflow),
            ("429 insufficient_quota", FailureCause::OutOfCredit),
            ("HTTP 429 slow down", FailureCause::RateLimit),
            ("403 no", FailureCause::BadCredentials),
            ("**AUTOMATION_FAILED** 429", FailureCause::JobGaveUp),
            ("the stream broke at byte 429", FailureCause::Unknown),
        ] {
            assert_eq!(FailureCause::of(error), cause, "{error}");
        }
    }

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
        assert!(!job_gave_up("No AUTOMATION_FAILED today."));
    }
}
