//! Finding the line that says why a stage gave up, among the last that it wrote on standard error.
//!
//! An error of several lines seldom ends with its point: it may end with a usage line or a stack.
//! The line that is found is only shown to a person. Nothing is decided by it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const LINES_KEPT: usize = 40;
/// Lines further apart than this are about different things.
const LONGEST_GAP: Duration = Duration::from_secs(1);
/// The run note and the alert must have room for it.
const LONGEST_LINE: usize = 500;
/// Each of our programs starts a complaint with its name.
pub const OUR_PREFIX: &str = "oc-";

#[derive(Default)]
pub struct Complaints {
    lines: VecDeque<String>,
    last_at: Option<Instant>,
}

impl Complaints {
    pub fn push(&mut self, line: &str, now: Instant) {
        if line.trim().is_empty() {
            return;
        }
        if self.last_at.is_some_and(|last| now - last > LONGEST_GAP) {
            self.lines.clear();
        }
        self.last_at = Some(now);
        if self.lines.len() == LINES_KEPT {
            self.lines.pop_front();
        }
        self.lines.push_back(line.trim_end().to_owned());
    }

    /// It is empty if the stage said nothing.
    pub fn reason(&self) -> String {
        let lines: Vec<&str> = self.lines.iter().map(String::as_str).collect();
        let Some(ours) = lines.iter().rposition(|line| line.starts_with(OUR_PREFIX)) else {
            let line = first_error(&lines).or(lines.last().copied());
            return line.unwrap_or_default().trim().to_owned();
        };
        match first_error(&lines[ours + 1..]) {
            Some(error) => format!("{} {error}", lines[ours]),
            None => lines[ours].to_owned(),
        }
    }
}

/// Indented lines quote the source or the stack.
fn first_error<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let names_an_error = |line: &&str| {
        !line.starts_with(char::is_whitespace) && line.to_lowercase().contains("error:")
    };
    lines.iter().copied().find(names_an_error)
}

/// Cuts a line that has been masked already, since half of a secret would not be recognised.
pub fn shorten(masked: &str) -> String {
    masked.chars().take(LONGEST_LINE).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reason(stderr: &str) -> String {
        let mut complaints = Complaints::default();
        let now = Instant::now();
        for line in stderr.lines() {
            complaints.push(line, now);
        }
        complaints.reason()
    }

    #[test]
    fn the_point_is_found_wherever_it_is() {
        for (stderr, point) in [
            ("", ""),
            ("starting\nno such host\n\n", "no such host"),
            (
                "error: no --x\n\nUsage: oc-tg\n\nTry --help",
                "error: no --x",
            ),
            (
                "Traceback:\n  raise Error: x\nKeyError: 'ts'",
                "KeyError: 'ts'",
            ),
            (
                "oc-tg: slow\noc-tg: no chat\n  see the manual",
                "oc-tg: no chat",
            ),
            (
                "oc-fmt: bad mask:\n    (\n    ^\nerror: unclosed group",
                "oc-fmt: bad mask: error: unclosed group",
            ),
        ] {
            assert_eq!(reason(stderr), point);
        }
    }

    #[test]
    fn an_old_error_is_not_blamed() {
        let mut complaints = Complaints::default();
        let now = Instant::now();
        complaints.push("error: passing", now);
        complaints.push("out of memory", now + 2 * LONGEST_GAP);
        assert_eq!(complaints.reason(), "out of memory");
    }
}
