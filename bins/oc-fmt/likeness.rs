//! Which lines count as repeats, so that oc-merge may fold them.

use oc::wire::{Event, Kind};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// What follows the digits of a duration.
const UNITS: [&str; 7] = ["s", "ms", "µs", "ns", "sec", "secs", "seconds"];

/// A name that the repeats of an event's words share. What a person says, or is told, has none.
pub fn of(event: &Event, words: &str) -> Option<String> {
    let hash = match event.kind {
        Kind::User => return None,
        Kind::Assistant if event.ends_turn && !event.silent => return None,
        // Two calls that are cut to the same words may differ in the rest.
        Kind::ToolCall => {
            let args = event.tool.as_ref().and_then(|tool| tool.args.as_ref());
            let whole = args.map_or(event.text(), |args| args.0.get());
            xxh3_64_with_seed(whole.as_bytes(), xxh3_64(words.as_bytes()))
        }
        Kind::ToolResult => xxh3_64(without_timing(words).as_bytes()),
        _ => xxh3_64(words.as_bytes()),
    };
    Some(format!("{hash:016x}"))
}

/// The text without its durations and times of day.
fn without_timing(text: &str) -> String {
    let is_in_number = |c: char| c.is_ascii_digit() || matches!(c, '.' | ':');
    let mut steady = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.bytes().position(|byte| byte.is_ascii_digit()) {
        let after = rest[start..].trim_start_matches(is_in_number);
        let end = rest.len() - after.len();
        let unit = after
            .trim_start_matches(' ')
            .split(|c: char| !c.is_alphanumeric())
            .next();
        let is_duration = unit.is_some_and(|unit| UNITS.contains(&unit));
        let is_time_of_day = is_clock(&rest[start..end]);
        let kept = if is_duration || is_time_of_day {
            start
        } else {
            end
        };
        steady.push_str(&rest[..kept]);
        rest = after;
    }
    steady + rest
}

/// `12:30:05`, perhaps with a fraction. A line and a column in a file have one colon.
fn is_clock(number: &str) -> bool {
    let whole = number.split('.').next().unwrap_or_default();
    let digits = whole.trim_end_matches(':').split(':').map(str::len);
    digits.eq([2, 2, 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_durations_and_times_of_day_are_ignored() {
        let first = without_timing("12:30:05 1 failed in 0.31s (20 ms) at a.rs:10:5");
        assert_eq!(
            first,
            without_timing("12:31:59 1 failed in 12.4s (3 ms) at a.rs:10:5")
        );
        assert_ne!(
            first,
            without_timing("12:30:05 2 failed in 0.31s (20 ms) at a.rs:10:5")
        );
        assert_eq!(without_timing("45% of 3 steps"), "45% of 3 steps");
    }
}
