//! Gathering a burst of lines into one notice. Time is an argument.

use std::time::Duration;

use oc::sys::time::Time;
use oc::text;

/// A burst that never pauses is closed after this many periods of `quiet`, or after `min_gap` if
/// that is longer.
const LONGEST_BURST_IN_QUIETS: u32 = 10;

pub struct Batcher {
    /// The pause that ends a burst.
    quiet: Duration,
    /// The least time between two notices.
    min_gap: Duration,
    max_bytes: usize,
    burst: Option<Burst>,
    last_notice_at: Option<Time>,
}

struct Burst {
    text: String,
    /// How many lines did not fit in `text`.
    left_out: u64,
    first_line_at: Time,
    last_line_at: Time,
}

impl Batcher {
    pub fn new(quiet: Duration, min_gap: Duration, max_bytes: usize) -> Batcher {
        Batcher {
            quiet,
            min_gap,
            max_bytes,
            burst: None,
            last_notice_at: None,
        }
    }

    pub fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    /// Adds a line to the burst. Masking a line is costly, so `make_line` is called only if there
    /// may be room for it.
    pub fn add(&mut self, now: Time, make_line: impl FnOnce() -> String) {
        let burst = self.burst.get_or_insert(Burst {
            text: String::new(),
            left_out: 0,
            first_line_at: now,
            last_line_at: now,
        });
        burst.last_line_at = now;
        if burst.left_out > 0 {
            burst.left_out += 1;
            return;
        }
        let line = make_line();
        if burst.text.is_empty() {
            burst
                .text
                .push_str(&line[..line.floor_char_boundary(self.max_bytes)]);
        } else if burst.text.len() + line.len() < self.max_bytes {
            burst.text.push('\n');
            burst.text.push_str(&line);
        } else {
            burst.left_out = 1;
        }
    }

    /// When the burst should go out, if there is one.
    pub fn due(&self) -> Option<Time> {
        let burst = self.burst.as_ref()?;
        let closes_at = self.closing_time(burst);
        let Some(last_notice_at) = self.last_notice_at else {
            return Some(closes_at);
        };
        // If the clock was set back, the last notice seems to be later than the last line.
        let gap_ends_at = last_notice_at.min(burst.last_line_at) + self.min_gap;
        Some(closes_at.max(gap_ends_at))
    }

    fn closing_time(&self, burst: &Burst) -> Time {
        let is_full = burst.left_out > 0;
        if is_full {
            return burst.first_line_at + self.quiet;
        }
        let longest = self
            .quiet
            .saturating_mul(LONGEST_BURST_IN_QUIETS)
            .max(self.min_gap);
        let pause_ends_at = burst.last_line_at + self.quiet;
        pause_ends_at.min(burst.first_line_at + longest)
    }

    /// Ends the burst, if there is one, and returns the text of its notice.
    pub fn take(&mut self, now: Time) -> Option<String> {
        let burst = self.burst.take()?;
        self.last_notice_at = Some(now);
        if burst.left_out == 0 {
            return Some(burst.text);
        }
        let more = text::plural(burst.left_out, "more line");
        Some(format!("{}\n… and {more}", burst.text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_waits_for_quiet_and_the_gap_and_counts_what_does_not_fit() {
        let mut batcher = Batcher::new(Duration::from_secs(1), Duration::from_secs(30), 8);
        batcher.add(Time(0), || "one".into());
        batcher.add(Time(500), || "two".into());
        assert_eq!(batcher.due(), Some(Time(1500)));
        assert_eq!(batcher.take(Time(1500)).unwrap(), "one\ntwo");

        for _ in 0..5 {
            batcher.add(Time(2000), || "three".into());
        }
        assert_eq!(batcher.due(), Some(Time(31_500)));
        assert_eq!(
            batcher.take(Time(31_500)).unwrap(),
            "three\n… and 4 more lines"
        );
        assert_eq!(batcher.due(), None);
    }
}
