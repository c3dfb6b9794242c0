//! A hash of what a result says, without the times, ids and counters that change by themselves.
//!
//! A bare number may be such a counter, or may be progress. In a failure it is taken for a counter,
//! unless it is a tally such as `3 failed` or `40%`. In a success it is taken for progress, unless a
//! word such as `attempt` or `pid` stands before it. The order of the lines does not count, since
//! tests that run in parallel print theirs in any.

use oc::sys::time::{DAY, Time};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A number after one of these changes by itself.
const COUNTERS: &[&str] = &[
    "#",
    "attempt",
    "attempts",
    "retry",
    "retries",
    "try",
    "poll",
    "check",
    "run",
    "request",
    "seq",
    "id",
    "pid",
    "port",
    "seed",
    "nonce",
    "ts",
    "time",
    "timestamp",
    "elapsed",
    "took",
    "duration",
    "uptime",
    "latency",
    "after",
    "age",
    "ms",
];
/// The same, as the end of a name such as `requestId`.
const COUNTER_ENDINGS: &[&str] = &["Id", "ID", "Ms", "At", "Time", "Seconds"];
/// Before `id`, these make it the place that a job has reached.
const CURSORS: &[&str] = &["last", "next", "max", "latest"];
/// A number beside one of these says how far the work has come.
const TALLIES: &[&str] = &[
    "%",
    "passed",
    "passing",
    "pass",
    "failed",
    "failing",
    "fail",
    "failures",
    "errors",
    "problems",
    "warnings",
    "pending",
    "remaining",
    "left",
    "done",
    "completed",
    "ready",
];
/// A time on a line with one of these is counting down.
const FORECASTS: &[&str] = &["eta", "remaining", "left"];
const TIME_UNITS: &[&str] = &[
    "ns", "us", "µs", "ms", "s", "sec", "secs", "second", "seconds", "m", "min", "mins", "minute",
    "minutes", "h", "hour", "hours", "毫秒", "秒",
];
/// curl prints a line with this and its speeds for a transfer that takes under a second.
const CURL_METER: &str = "--:--:-- --:--:-- --:--:--";
/// A shorter number in brackets is more likely an index than a process's id.
const FEWEST_DIGITS_IN_PID: usize = 3;
/// In a shape, `x` stands for a hexadecimal digit.
const UUID_SHAPE: &[u8] = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
const DATE_SHAPE: &[u8] = b"xxxx-xx-xx";
/// As long as a short hash of git's.
const SHORTEST_ID: usize = 7;
/// A word this long with any digit in it is an id.
const LONG_ID: usize = 16;
/// A time since 1970 has this many digits in seconds.
const DIGITS_IN_EPOCH: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Success,
    Failure,
}

/// What a word is, if it is no ordinary one.
#[derive(PartialEq)]
enum Figure {
    Id,
    Time,
    Number,
}

/// `at` is when the call was made.
pub fn of(result: &str, outcome: Outcome, at: Time) -> u64 {
    let mut words = Vec::new();
    let mut sum = 0u64;
    for line in result.lines().filter(|line| !line.contains(CURL_METER)) {
        words.clear();
        split(line, outcome, &mut words);
        sum = sum.wrapping_add(of_line(&words, outcome, at));
    }
    sum
}

fn of_line(words: &[&str], outcome: Outcome, at: Time) -> u64 {
    let mut hash = 0;
    let mut is_forecast = None;
    let mut index = 0;
    while let Some(word) = words.get(index) {
        let before = index.checked_sub(1).map_or("", |before| words[before]);
        let after = words.get(index + 1).copied().unwrap_or_default();
        let figure = figure(word, after, at);
        let counts = match figure {
            None => true,
            Some(Figure::Id) => false,
            Some(Figure::Time) => *is_forecast.get_or_insert_with(|| {
                outcome == Outcome::Success && words.iter().any(|word| is_one_of(word, FORECASTS))
            }),
            Some(Figure::Number) => {
                is_cursor(&words[..index]) || is_progress(before, after, outcome)
            }
        };
        if counts {
            hash = xxh3_64_with_seed(word.as_bytes(), hash);
        }
        let has_unit_apart = figure == Some(Figure::Time) && is_one_of(after, TIME_UNITS);
        index += if has_unit_apart { 2 } else { 1 };
    }
    hash
}

fn is_one_of(word: &str, list: &[&str]) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

fn is_cursor(words_before: &[&str]) -> bool {
    matches!(words_before, [.., which, id] if is_one_of(id, &["id"]) && is_one_of(which, CURSORS))
}

fn is_progress(before: &str, after: &str, outcome: Outcome) -> bool {
    let is_counter = is_one_of(before, COUNTERS)
        || COUNTER_ENDINGS
            .iter()
            .any(|ending| before.ends_with(ending));
    if is_counter && after != "%" {
        return false;
    }
    let is_share = matches!(after, "/" | "of") && before != "-";
    let is_tally = || is_one_of(after, TALLIES) || is_one_of(before, TALLIES);
    outcome == Outcome::Success || is_share || is_tally()
}

fn figure(word: &str, after: &str, at: Time) -> Option<Figure> {
    let is_temporary_name = word.len() > SHORTEST_ID && word.starts_with("tmp");
    if is_temporary_name {
        Some(Figure::Id)
    } else if !word.bytes().any(|byte| byte.is_ascii_digit()) {
        None
    } else if is_time(word, after) || is_epoch_near(word, at) {
        Some(Figure::Time)
    } else if is_id(word.as_bytes()) {
        Some(Figure::Id)
    } else {
        Some(Figure::Number)
    }
}

fn is_time(word: &str, after: &str) -> bool {
    if !word.starts_with(|sign: char| sign.is_ascii_digit()) {
        return false;
    }
    let is_minutes = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count() == 2;
    let has_clock = word.split(':').nth(1).is_some_and(is_minutes);
    let is_date = word.len() == DATE_SHAPE.len() && has_shape(word.as_bytes(), DATE_SHAPE);
    let letters = word.split(|sign: char| !sign.is_ascii_alphabetic());
    let mut units = letters.filter(|unit| !unit.is_empty()).peekable();
    let is_duration = match units.peek() {
        Some(_) => units.all(|unit| TIME_UNITS.contains(&unit)),
        None => TIME_UNITS.contains(&after),
    };
    has_clock || is_date || is_duration
}

/// Whether a number is a time since 1970, in any unit, within a day of `at`.
fn is_epoch_near(word: &str, at: Time) -> bool {
    let seconds = word
        .get(..DIGITS_IN_EPOCH)
        .and_then(|start| start.parse::<i64>().ok());
    seconds.is_some_and(|seconds| seconds.abs_diff(at.0 / 1000) < DAY.as_secs())
}

fn is_id(word: &[u8]) -> bool {
    if !word.iter().any(u8::is_ascii_alphabetic) {
        return has_shape(word, UUID_SHAPE);
    }
    let is_change = |pair: &&[u8]| pair[0].is_ascii_digit() != pair[1].is_ascii_digit();
    let is_jumble = word.windows(2).filter(is_change).count() > 2;
    let is_hex = word.iter().all(u8::is_ascii_hexdigit) || word.starts_with(b"0x");
    word.len() >= LONG_ID || word.len() >= SHORTEST_ID && (is_hex || is_jumble)
}

/// Whether a text begins with this shape.
fn has_shape(text: &[u8], shape: &[u8]) -> bool {
    let fits = |(byte, wanted): (&u8, &u8)| match wanted {
        b'x' => byte.is_ascii_hexdigit(),
        _ => byte == wanted,
    };
    text.len() >= shape.len() && text.iter().zip(shape).all(fits)
}

/// Splits a line into words and signs. Signs that only set words apart are left out.
fn split<'a>(line: &'a str, outcome: Outcome, words: &mut Vec<&'a str>) {
    let bytes = line.as_bytes();
    let mut start = 0;
    while let Some(&first) = bytes.get(start) {
        let rest = &bytes[start..];
        // A failure may repeat its command, whose options are what a variant changes.
        let is_option = outcome == Outcome::Failure
            && matches!(rest, [b'-', b'-' | b'a'..=b'z' | b'A'..=b'Z', ..])
            && bytes[..start].ends_with(b" ");
        if is_option {
            start += rest.iter().take_while(|byte| **byte != b' ').count();
            continue;
        }
        if let Some(length) = logged_pid_length(rest) {
            start += length;
            continue;
        }
        let length = word_length(rest);
        let is_padding = first.is_ascii_whitespace() || b"()[]{},:=_\"'\\".contains(&first);
        if !is_padding {
            words.push(&line[start..start + length]);
        }
        start += length;
    }
}

/// The length of the `[4242]:` that follows a program's name in the system's log.
fn logged_pid_length(text: &[u8]) -> Option<usize> {
    let inside = text.strip_prefix(b"[")?;
    let digits = inside
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let is_pid = digits >= FEWEST_DIGITS_IN_PID && inside[digits..].starts_with(b"]:");
    is_pid.then_some(digits + "[]:".len())
}

/// A word is a UUID, a run of letters and digits with any `.,:-` between digits, a run of other
/// scripts' characters, or else one sign.
fn word_length(text: &[u8]) -> usize {
    const MICROSECONDS: &[u8] = "µs".as_bytes();
    if text.starts_with(MICROSECONDS) {
        return MICROSECONDS.len();
    }
    if !text[0].is_ascii() {
        return text.iter().take_while(|byte| !byte.is_ascii()).count();
    }
    if has_shape(text, UUID_SHAPE) {
        return UUID_SHAPE.len();
    }
    let joins_digits = |at: usize| {
        at > 0
            && matches!(
                text[at - 1..],
                [b'0'..=b'9', b'.' | b',' | b':' | b'-', b'0'..=b'9', ..]
            )
    };
    let is_in_word = |&at: &usize| text[at].is_ascii_alphanumeric() || joins_digits(at);
    (0..text.len()).take_while(is_in_word).count().max(1)
}

#[cfg(test)]
mod tests {
    use super::Outcome::{Failure, Success};
    use super::*;
    use crate::story::NOON;

    #[test]
    fn what_changes_by_itself_is_left_out() {
        for (one, other, outcome) in [
            ("1 failed in 0.52s", "1 failed in 1m3s", Failure),
            (
                "✕ adds (5 ms)\nTime: 1.2 s",
                "✕ adds\nTime: 980 ms",
                Failure,
            ),
            ("a ... ok\nb ... FAILED", "b ... FAILED\na ... ok", Failure),
            (
                "attempt 3 failed on :4001",
                "attempt 12 failed on :512",
                Failure,
            ),
            (
                "/tmp/tmpqwhzkxab/pytest-7/a",
                "/tmp/tmp0a9zzzzy/pytest-8/a",
                Failure,
            ),
            ("vm web[4242]: no port", "vm web[977]: no port", Success),
            (
                "100 21 0 0 512 --:--:-- --:--:-- --:--:-- 525\nnot found",
                "100 21 0 0 730 --:--:-- --:--:-- --:--:-- 750\nnot found",
                Success,
            ),
            ("> jest --ci", "> jest -i --verbose", Failure),
            (
                "2026-07-01T12:00:00.5Z idle",
                "2026-07-02T09:10:59Z idle",
                Success,
            ),
            (
                "messageId=41 1782907200",
                "messageId=420 1782907299",
                Success,
            ),
            (
                "0e1f2a3b-0000-4c4d-8e8f-a0b1c2d3e4f5",
                "ffffffff-1111-4c4d-8e8f-000000000000",
                Success,
            ),
            (
                "req_011CSHoE9q 耗时3.2秒",
                "req_9a8Bc7dEfg 耗时11秒",
                Success,
            ),
        ] {
            assert_eq!(of(one, outcome, NOON), of(other, outcome, NOON), "{one}");
        }
    }

    #[test]
    fn progress_is_kept() {
        for (one, other, outcome) in [
            ("5 failed, 7 passed", "4 failed, 8 passed", Failure),
            ("replicas: 2/9", "replicas: 3/9", Failure),
            ("no such file: a.txt", "no such file: b.txt", Failure),
            ("12:00:01 has 120 rows", "12:00:02 has 240 rows", Success),
            ("time 40%", "time 45%", Success),
            ("[##   ]", "[###  ]", Success),
            ("last id 500", "last id 1000", Success),
            ("1700000000 a.iso", "1709000000 a.iso", Success),
            ("ETA 5m", "ETA 4m", Success),
            ("part12 of the upload", "part13 of the upload", Success),
        ] {
            assert_ne!(of(one, outcome, NOON), of(other, outcome, NOON), "{one}");
        }
    }
}
