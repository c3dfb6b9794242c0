//! Gathering a burst of lines into one notice. Time is an argument.

use std::time::Duration;

use oc::sys::time::Time;
use oc::text;

pub struct Batcher {
    quiet: Duration,
    gap: Duration,
    pub room: usize,
    text: String,
    left_out: u64,
    /// When the burst's first and last lines came.
    span: Option<(Time, Time)>,
    sent: Option<Time>,
}

impl Batcher {
    pub fn new(quiet: Duration, gap: Duration, room: usize) -> Batcher {
        Batcher {
            quiet,
            gap,
            room,
            text: String::new(),
            left_out: 0,
            span: None,
            sent: None,
        }
    }

    /// `line` is asked for only if there may be room for it.
    pub fn add(&mut self, now: Time, line: impl FnOnce() -> String) {
        self.span = Some((self.span.map_or(now, |(first, _)| first), now));
        match (self.left_out == 0).then(line) {
            Some(line) if self.text.is_empty() => {
                self.text = line[..line.floor_char_boundary(self.room)].to_owned()
            }
            Some(line) if self.text.len() + line.len() < self.room => {
                self.text.extend(["\n", &line])
            }
            _ => self.left_out += 1,
        }
    }

    /// When the burst should go out, if there is one.
    pub fn due(&self) -> Option<Time> {
        let (first, last) = self.span?;
        // A trickle that never pauses must not hold its first line for ever.
        let closed = if self.left_out > 0 {
            first + self.quiet
        } else {
            (last + self.quiet).min(first + self.gap.max(self.quiet.saturating_mul(10)))
        };
        Some(
            self.sent
                .map_or(closed, |sent| closed.max(sent.min(last) + self.gap)),
        )
    }

    pub fn take(&mut self, now: Time) -> Option<String> {
        self.span.take()?;
        self.sent = Some(now);
        Some(match std::mem::take(&mut self.left_out) {
            0 => std::mem::take(&mut self.text),
            more => std::mem::take(&mut self.text) + "\n… and " + &text::plural(more, "more line"),
        })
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
        (0..5).for_each(|_| batcher.add(Time(2000), || "three".into()));
        assert_eq!(batcher.due(), Some(Time(31_500)));
        assert_eq!(
            batcher.take(Time(31_500)).unwrap(),
            "three\n… and 4 more lines"
        );
        assert_eq!(batcher.due(), None);
    }
}
