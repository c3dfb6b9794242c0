//! Taking one look: running the command, and making its output fit to compare.

use std::process::Command;
use std::time::Duration;

use oc::sys::process;
use oc::text;
use oc::text::mask::Masker;
use regex::Regex;
use xxhash_rust::xxh3::xxh3_128;

const OUTPUT_LIMIT: usize = 16 << 20;
/// More than is ever remembered, so that a change's description can tell that the output was cut.
const MASKED_LIMIT: usize = 2 * crate::watch::KEPT;

pub const TIMES: &str = r"(?-u)\b(?:\d{4}-\d\d-\d\d[T ]?|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:\d+ \w{3}|\w{3} +\d+)(?: \d{4})? )?\d?\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?\b|\b\d{4}-\d\d-\d\d\b";

pub struct Probe {
    pub command: Vec<String>,
    pub timeout: Duration,
    pub expect: Option<Regex>,
    pub ignore: Vec<Regex>,
    pub masker: Masker,
    pub confirm: u32,
}

pub struct Look {
    /// Of the text before masking, so that a changed secret is a change.
    pub hash: String,
    pub text: String,
}

impl Probe {
    /// The error says what is broken.
    pub fn look(&self) -> Result<Look, String> {
        let glimpse = |text: &str| text::one_line(&self.masker.start(text, 200));
        let (program, args) = self.command.split_first().ok_or("no command")?;
        let done = process::run(Command::new(program).args(args), self.timeout, OUTPUT_LIMIT)
            .map_err(|error| glimpse(&format!("{error:#}")))?;
        if !done.status.success() {
            let said = [&done.stderr, &done.stdout]
                .into_iter()
                .find(|said| !said.trim().is_empty());
            return Err(format!(
                "{program} failed ({}){}",
                done.status,
                said.map(|said| format!(": {}", glimpse(said)))
                    .unwrap_or_default()
            ));
        }
        let mut output =
            text::clean(done.stdout.trim_start_matches('\u{feff}').trim_end()).into_owned();
        if self
            .expect
            .as_ref()
            .is_some_and(|expect| !expect.is_match(&output))
        {
            return Err(format!(
                "the output does not match --expect: {:?}",
                glimpse(&output)
            ));
        }
        for ignored in &self.ignore {
            output = ignored
                .replace_all(
                    &output,
                    |found: &regex::Captures| if found[0].is_empty() { "" } else { "…" },
                )
                .into_owned();
        }
        let text = self.masker.excerpt(&output, 0, MASKED_LIMIT);
        Ok(Look {
            hash: format!("{:032x}", xxh3_128(output.as_bytes())),
            text,
        })
    }
}
