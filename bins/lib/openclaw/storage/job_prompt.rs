//! Which scheduled job a transcript belongs to, by its first prompt.
//!
//! While a job runs, 2026.7 names its transcript neither in the index nor in a trajectory file. The
//! prompt, which starts with `[cron:<id> <name>]`, is then the only link.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::openclaw::decode::entry::Entry;

/// The prompt follows the header and a few short entries about the model.
const LINES_SEARCHED: usize = 8;
const BYTES_SEARCHED: u64 = 1 << 20;

/// The id of the job whose prompt is the file's first message.
pub fn job_of(transcript: &Path) -> Option<String> {
    let start = BufReader::new(File::open(transcript).ok()?).take(BYTES_SEARCHED);
    for line in start.lines().take(LINES_SEARCHED) {
        let line = line.ok()?;
        let Some(message) = Entry::parse(&line).ok()?.message else {
            continue;
        };
        if message.role != "user" {
            return None;
        }
        let prompt = message.content.into_text();
        let (id, _name) = prompt.strip_prefix("[cron:")?.split_once(' ')?;
        return Some(id.to_owned());
    }
    None
}
