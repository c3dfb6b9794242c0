//! The first line of a file, which may be packed, without unpacking the rest.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::archive::is_packed;
use crate::openclaw::decode::entry::LINE_LIMIT;
use crate::sys::json;

/// Enough for a transcript's header. A scan reads the header of every file.
const BUFFER_SIZE: usize = 1024;

/// The first line that is not blank.
#[derive(Default)]
pub struct FirstLine {
    pub text: String,
    /// It has its newline, or is as long as a line may be, so waiting would not add to it.
    pub is_whole: bool,
}

impl FirstLine {
    pub fn of(path: &Path) -> io::Result<FirstLine> {
        let mut contents = open(path)?;
        let mut line = Vec::new();
        while contents.read_until(b'\n', &mut line)? > 0 && json::mend(&line).is_empty() {
            line.clear();
        }
        Ok(FirstLine {
            text: json::mend(&line).into_owned(),
            is_whole: line.ends_with(b"\n") || line.len() >= LINE_LIMIT,
        })
    }
}

/// The start of a file, unpacked.
fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let mut file = BufReader::with_capacity(BUFFER_SIZE, File::open(path)?);
    if is_packed(file.fill_buf()?) {
        let unpacked = BufReader::new(zstd::Decoder::with_buffer(file)?);
        Ok(Box::new(unpacked.take(LINE_LIMIT as u64)))
    } else {
        Ok(Box::new(file.take(LINE_LIMIT as u64)))
    }
}
