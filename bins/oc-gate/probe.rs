//! Taking one look: running the command, and making its output fit to compare.

use std::process::Command;
use std::time::Duration;

use oc::sys::process;
use oc::text;
use oc::text::mask::Masker;
use regex::{Captures, Regex};
use xxhash_rust::xxh3::xxh3_128;

/// The most bytes that a probe may print.
const OUTPUT_LIMIT: usize = 16 << 20;
/// The most bytes of an output that are stored to describe the next change.
pub const MAX_KEPT_BYTES: usize = 1 << 20;
/// This is more than is ever stored, so that a change's description can tell that the output was cut.
const MASKED_LIMIT: usize = 2 * MAX_KEPT_BYTES;
/// The most characters of a probe's own words in the reason for a failure.
const QUOTE_LIMIT: usize = 200;

/// What `--ignore-times` ignores: a time of day, with or without an ISO 8601 or `date`-style date
/// before it, or an ISO 8601 date alone.
pub const TIMES: &str = r"(?-u)\b(?:\d{4}-\d\d-\d\d[T ]?|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:\d+ \w{3}|\w{3} +\d+)(?: \d{4})? )?\d?\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?\b|\b\d{4}-\d\d-\d\d\b";

pub struct Probe {
    pub command: Vec<String>,
    pub timeout: Duration,
    pub expect: Option<Regex>,
    pub ignore: Vec<Regex>,
    pub masker: Masker,
    /// How many equal looks it takes to believe a change.
    pub confirm: u32,
}

/// The output of a look that worked.
pub struct Look {
    /// The hash of the text before masking, so that a changed secret is a change.
    pub hash: String,
    /// The masked text.
    pub text: String,
}

impl Probe {
    /// Runs the command once. The error says what is broken, and is already masked.
    pub fn look(&self) -> Result<Look, String> {
        let mut output = self.run()?;
        if let Some(expect) = &self.expect
            && !expect.is_match(&output)
        {
            return Err(format!(
                "the output does not match --expect: {:?}",
                self.quote(&output)
            ));
        }
        for pattern in &self.ignore {
            output = pattern.replace_all(&output, placeholder).into_owned();
        }
        Ok(Look {
            hash: format!("{:032x}", xxh3_128(output.as_bytes())),
            text: self.masker.excerpt(&output, 0, MASKED_LIMIT),
        })
    }

    /// Returns what the command printed, without a byte order mark or control characters.
    fn run(&self) -> Result<String, String> {
        let (program, args) = self.command.split_first().ok_or("no command")?;
        let finished = process::run(Command::new(program).args(args), self.timeout, OUTPUT_LIMIT)
            .map_err(|error| self.quote(&format!("{error:#}")))?;
        if finished.status.success() {
            let output = finished.stdout.trim_start_matches('\u{feff}').trim_end();
            return Ok(text::clean(output).into_owned());
        }
        let failure = format!("{program} failed ({})", finished.status);
        let outputs = [&finished.stderr, &finished.stdout];
        match outputs.iter().find(|output| !output.trim().is_empty()) {
            Some(output) => Err(format!("{failure}: {}", self.quote(output))),
            None => Err(failure),
        }
    }

    fn quote(&self, text: &str) -> String {
        text::one_line(&self.masker.start(text, QUOTE_LIMIT))
    }
}

/// What stands in for ignored text. A pattern such as `\d*` also matches between any two
/// characters, and those matches must leave no trace.
fn placeholder(found: &Captures) -> &'static str {
    if found[0].is_empty() { "" } else { "…" }
}
