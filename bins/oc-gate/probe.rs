//! Taking one look: running the command, and making its output fit to compare.

use std::process::Command;
use std::time::Duration;

use oc::sys::process::{self, Unfinished};
use oc::text;
use oc::text::mask::Masker;
use regex::{Captures, Regex};
use xxhash_rust::xxh3::xxh3_128;

use crate::change;
use crate::judge::Gate;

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

/// What stand for the hashes of the two looks of [`Compared::Success`].
const PASSING: &str = "pass";
const FAILING: &str = "fail";

/// What must differ between two looks to make a change.
#[derive(Clone, Copy, PartialEq)]
pub enum Compared {
    Output,
    /// A command that fails has given an answer too.
    Success,
}

/// Why a run has no output to compare. The texts are masked.
enum NoOutput {
    /// The command did not start, or printed too much, so nothing is known of what it checks.
    Broken(String),
    Failed(String),
}

pub struct Probe {
    pub compared: Compared,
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
    /// The masked text. With [`Compared::Success`], the words for a change to this look.
    pub text: String,
}

impl Probe {
    /// Runs the command once. The error says what is broken, and is already masked.
    pub fn look(&self) -> Result<Look, String> {
        match (self.compared, self.expected_output()) {
            (Compared::Output, Ok(output)) => Ok(self.look_of_output(output)),
            (Compared::Success, Ok(_)) => Ok(Look {
                hash: PASSING.to_owned(),
                text: "fail -> pass".to_owned(),
            }),
            (Compared::Success, Err(NoOutput::Failed(reason))) => Ok(Look {
                hash: FAILING.to_owned(),
                text: format!("pass -> fail: {reason}"),
            }),
            (_, Err(NoOutput::Broken(reason) | NoOutput::Failed(reason))) => Err(reason),
        }
    }

    /// Success is taken for granted at the start, so that a first look which fails is news.
    pub fn prime(&self, gate: &mut Gate) {
        if self.compared == Compared::Success && gate.believed.is_none() {
            gate.believed = Some(PASSING.to_owned());
        }
    }

    /// Words the change to `look`. The other arguments are those of [`change::describe`].
    pub fn describe(&self, old: Option<&str>, look: &Look, kept_bytes: usize) -> String {
        match self.compared {
            Compared::Output => change::describe(old, &look.text, kept_bytes),
            Compared::Success => look.text.clone(),
        }
    }

    fn expected_output(&self) -> Result<String, NoOutput> {
        let output = self.run()?;
        if let Some(expect) = &self.expect
            && !expect.is_match(&output)
        {
            return Err(NoOutput::Failed(format!(
                "the output does not match --expect: {:?}",
                self.quote(&output)
            )));
        }
        Ok(output)
    }

    fn look_of_output(&self, mut output: String) -> Look {
        for pattern in &self.ignore {
            output = pattern.replace_all(&output, placeholder).into_owned();
        }
        Look {
            hash: format!("{:032x}", xxh3_128(output.as_bytes())),
            text: self.masker.excerpt(&output, 0, MASKED_LIMIT),
        }
    }

    /// Returns what the command printed, without a byte order mark or control characters.
    fn run(&self) -> Result<String, NoOutput> {
        let Some((program, args)) = self.command.split_first() else {
            return Err(NoOutput::Broken("no command".to_owned()));
        };
        let finished = process::run(Command::new(program).args(args), self.timeout, OUTPUT_LIMIT)
            .map_err(|error| self.unfinished(&error))?;
        if finished.status.success() {
            let output = finished.stdout.trim_start_matches('\u{feff}').trim_end();
            return Ok(text::clean(output).into_owned());
        }
        let failure = format!("{program} failed ({})", finished.status);
        let outputs = [&finished.stderr, &finished.stdout];
        let reason = match outputs.iter().find(|output| !output.trim().is_empty()) {
            Some(output) => format!("{failure}: {}", self.quote(output)),
            None => failure,
        };
        Err(NoOutput::Failed(reason))
    }

    fn unfinished(&self, error: &anyhow::Error) -> NoOutput {
        let reason = self.quote(&format!("{error:#}"));
        match error.downcast_ref() {
            Some(Unfinished::TimedOut { .. }) => NoOutput::Failed(reason),
            _ => NoOutput::Broken(reason),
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
