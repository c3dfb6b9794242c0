//! Telling the cause of a provider's error, in the order in which OpenClaw 2026.9 does.
//!
//! The words give a first answer, and then a leading HTTP status may overrule it. The order matters
//! because errors mention other things: Gemini's limit for the minute speaks of billing, and Groq's
//! says that the request is too large.

use super::FailureCause::{self, BadCredentials, ContextOverflow, OutOfCredit, RateLimit, Unknown};
use super::{STATUS_DIGITS, STATUS_WORDS, phrases};

/// The words after which a number is an HTTP status, wherever they stand.
const STATUS_LABELS: [&str; 4] = ["code", "status", "http", "error"];

/// An error in the spelling of [`phrases`].
struct ErrorText(String);

pub(super) fn cause_of(error: &str) -> FailureCause {
    // An error may be JSON inside a JSON string, so the backslashes go.
    let plain = error
        .to_lowercase()
        .replace('\\', "")
        .replace(['_', '-'], " ");
    let error = ErrorText(plain.replace("\": ", "\":"));
    let by_words = error.cause_by_words();
    match error.leading_status() {
        Some(429) if error.says_credit_is_out() => OutOfCredit,
        Some(429) => RateLimit,
        Some(401 | 403) if by_words == OutOfCredit => OutOfCredit,
        Some(401 | 403) => BadCredentials,
        Some(404 | 410) if by_words == RateLimit => Unknown,
        Some(408 | 499..=599) if by_words != ContextOverflow => Unknown,
        _ => by_words,
    }
}

impl ErrorText {
    fn cause_by_words(&self) -> FailureCause {
        let is_lost_session = self.has(phrases::LOST_SESSION) && !self.0.contains("oauth");
        if is_lost_session || self.has(phrases::NO_SUCH_MODEL) {
            Unknown
        } else if self.is_surely_overflow() {
            ContextOverflow
        } else if self.has(phrases::BAD_HISTORY) {
            Unknown
        } else if self.has_status(402) {
            self.cause_of_status_402()
        } else if self.has(phrases::OUT_OF_CREDIT) || self.0.starts_with("billing") {
            OutOfCredit
        } else if self.has(phrases::RATE_LIMIT) || self.has_status(429) {
            RateLimit
        } else if self.has(phrases::OVERLOADED) {
            Unknown
        } else if self.has(phrases::BAD_CREDENTIALS) || self.has_status(401) || self.has_status(403)
        {
            BadCredentials
        } else if self.has(phrases::PERHAPS_OVERFLOW) || self.leading_status() == Some(413) {
            ContextOverflow
        } else {
            Unknown
        }
    }

    fn is_surely_overflow(&self) -> bool {
        if !self.has(phrases::OVERFLOW) {
            return false;
        }
        if !self.has(phrases::TOKENS_A_MINUTE) {
            return true;
        }
        // A request that is larger than a whole minute's allowance will not pass by waiting.
        match (self.number_after("limit "), self.number_after("requested ")) {
            (Some(limit), Some(requested)) => requested > limit,
            _ => false,
        }
    }

    /// Some subscriptions answer 402 until their allowance is renewed.
    fn cause_of_status_402(&self) -> FailureCause {
        let will_pass = self.has(phrases::PASSING_LIMIT) || self.has(phrases::RATE_LIMIT);
        if will_pass && !self.has(phrases::PAYMENT_NEEDED) {
            RateLimit
        } else {
            OutOfCredit
        }
    }

    /// With status 429, some gateways give "insufficient account balance" for a plain rate limit.
    fn says_credit_is_out(&self) -> bool {
        self.has(phrases::OUT_OF_CREDIT) && !self.0.contains("insufficient account balance")
    }

    fn has(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.has_phrase(phrase))
    }

    fn has_phrase(&self, phrase: &str) -> bool {
        let mut rest = self.0.as_str();
        for words in phrase.split('*') {
            match rest.split_once(words) {
                Some((_, after)) => rest = after,
                None => return false,
            }
        }
        true
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        let words = self.0.split(|c: char| !c.is_alphanumeric());
        words.filter(|word| !word.is_empty())
    }

    fn leading_status(&self) -> Option<u16> {
        let mut statuses = self.words().take(STATUS_WORDS).filter_map(as_status);
        statuses.next()
    }

    fn has_status(&self, status: u16) -> bool {
        let mut pairs = self.words().zip(self.words().skip(1));
        self.leading_status() == Some(status)
            || pairs.any(|(label, word)| {
                STATUS_LABELS.contains(&label) && as_status(word) == Some(status)
            })
    }

    /// The first number, such as `6,000`, that follows `label`.
    fn number_after(&self, label: &str) -> Option<u64> {
        self.0.split(label).skip(1).find_map(|rest| {
            let written = rest.chars().take_while(|&c| c.is_ascii_digit() || c == ',');
            let digits: String = written.filter(char::is_ascii_digit).collect();
            digits.parse().ok()
        })
    }
}

fn as_status(word: &str) -> Option<u16> {
    if word.len() != STATUS_DIGITS {
        return None;
    }
    word.parse()
        .ok()
        .filter(|status| (400..600).contains(status))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn all_are(cause: FailureCause, errors: &[&str]) {
        for error in errors {
            assert_eq!(cause_of(error), cause, "{error}");
        }
    }

    #[test]
    fn a_limit_that_passes_is_a_rate_limit_whatever_else_it_mentions() {
        all_are(
            RateLimit,
            &[
                "HTTP 429 slow down",
                r#"{"error":{"message":"{\"code\": 429, \"message\": \"See your billing page.\"}"}}"#,
                "You exceeded your current quota, please check your plan and billing details.",
                "RESOURCE_EXHAUSTED: input_token_count exceeds what this API key may use",
                "413 Request too large on tokens per minute (TPM): Limit 6,000, Requested 900",
                "ThrottlingException: Too many tokens, please wait",
                "402 Weekly usage limit reached. It resets on Monday.",
                "429 Insufficient account balance",
                "You have hit your ChatGPT usage limit (plus plan).",
                "请求过于频繁",
            ],
        );
    }

    #[test]
    fn a_lack_of_credit_can_come_with_any_status() {
        all_are(
            OutOfCredit,
            &[
                "402 no",
                "400 Your credit balance is too low",
                r#"429 {"message":"You exceeded your current quota","type":"insufficient_quota"}"#,
                "403 Your team has used all available credits",
                "This request requires more credits, or fewer max_tokens.",
                r#"{"code": 402, "message": "Monthly limit reached: top up"}"#,
                "You're out of extra usage.",
                "账户余额不足",
            ],
        );
    }

    #[test]
    fn an_overflow_has_many_wordings() {
        all_are(
            ContextOverflow,
            &[
                "400 Prompt is too long",
                "context_length_exceeded",
                "500 the request exceeds the available context size",
                "413 status code (no body)",
                "413 Request too large on tokens per minute (TPM): Limit 6,000, Requested 9000",
                "The input token count (9) exceeds the maximum number allowed (8).",
                "上下文过长",
            ],
        );
    }

    #[test]
    fn bad_credentials_have_many_wordings() {
        all_are(
            BadCredentials,
            &[
                "403 no",
                "invalid x-api-key",
                "Not logged in · Please run /login",
                "Failed to authenticate: OAuth session expired and could not be refreshed",
                "The request failed with status 401",
                "鉴权失败",
            ],
        );
    }

    #[test]
    fn a_mere_mention_names_no_cause() {
        all_are(
            Unknown,
            &[
                "the stream broke at byte 429",
                "503 The authentication service is down",
                "Overloaded. Your API key is fine.",
                "404 model not found, or your API key cannot use it",
                "400 Invalid signature in thinking block: token expired",
                "could not read billing.csv",
            ],
        );
    }
}
