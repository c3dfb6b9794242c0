//! Records on standard input and output.
//!
//! A filter is two loops, so that it flushes whenever its input runs dry:
//! `while input.fill()? { while let Some(record) = input.take() { … } output.flush()? }`

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Stdin, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use serde::{Deserialize, Serialize};

use super::{Acks, Mark};
use crate::sys::json;
use crate::sys::lines::Lines;
use crate::warn;

/// Room for the largest transcript entry, twice over with `--raw`.
const LINE_LIMIT: usize = 256 << 20;
/// macOS refuses a longer wait.
const LONGEST_POLL: Duration = Duration::from_millis(i32::MAX as u64);
const OUTPUT_BUFFER: usize = 64 << 10;

/// One line of input, which is usually a record.
pub struct Record<'a> {
    pub line: Cow<'a, str>,
    pub(super) number: u64,
    pub(super) is_overlong: bool,
}

impl Record<'_> {
    /// Line `number` of some input other than standard input.
    pub fn new(line: &str, number: u64) -> Record<'_> {
        Record {
            line: json::mend(line.as_bytes()),
            number,
            is_overlong: false,
        }
    }

    fn type_name(&self) -> Option<Cow<'_, str>> {
        #[derive(Deserialize)]
        struct Typed<'a> {
            #[serde(borrow)]
            r#type: Cow<'a, str>,
        }
        // Our programs write the type first, which saves a pass over the line.
        if let Some(rest) = self.line.strip_prefix(r#"{"type":""#)
            && let Some(end) = rest.bytes().position(|byte| matches!(byte, b'"' | b'\\'))
            && rest[end..].starts_with('"')
        {
            return Some(rest[..end].into());
        }
        // Serde would also read a list as a struct.
        if !self.line.starts_with('{') {
            return None;
        }
        let typed: Typed = serde_json::from_str(&self.line).ok()?;
        Some(typed.r#type)
    }

    /// The record's type, or an empty string if the line is not a record.
    pub fn kind(&self) -> Cow<'_, str> {
        self.type_name().unwrap_or_default()
    }

    /// Whether the line is one of the wire's own records, as opposed to some log's JSON.
    pub fn is_known(&self) -> bool {
        let known = matches!(
            &*self.kind(),
            "event"
                | "session"
                | "alert"
                | "notice"
                | "command"
                | "approval"
                | "block"
                | "op"
                | "receipt"
                | "mark"
        );
        known && serde_json::from_str::<Mark>(&self.line).is_ok()
    }

    /// The record, or a warning.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        let reason = match self.type_name() {
            Some(_) => match serde_json::from_str(&self.line) {
                Ok(record) => return Some(record),
                Err(error) => json::reason(&error),
            },
            None if self.line.is_empty() => return None,
            None => "expected a JSON object with a type".to_owned(),
        };
        warn!("line {} is not a record: {reason}", self.number);
        None
    }

    /// The acks of a record of any type, or a warning.
    pub fn acks(&self) -> Option<Acks> {
        self.parse::<Mark>().map(|mark| mark.ack)
    }
}

/// Standard input, line by line.
pub struct Input {
    lines: Lines<Stdin>,
    number: u64,
}

impl Input {
    pub fn stdin() -> Input {
        Input {
            lines: Lines::new(io::stdin(), LINE_LIMIT),
            number: 0,
        }
    }

    /// Waits for input. Returns false at its end.
    pub fn fill(&mut self) -> io::Result<bool> {
        self.lines.fill()
    }

    /// Whether [`fill`](Self::fill) can go ahead within `timeout`.
    ///
    /// macOS cannot poll a device such as `/dev/tty`. One counts as ready there, and `fill` waits.
    pub fn ready(&self, timeout: Duration) -> bool {
        let stdin = io::stdin();
        let mut polled = [PollFd::new(&stdin, PollFlags::IN)];
        let timeout = Timespec::try_from(timeout.min(LONGEST_POLL)).ok();
        poll(&mut polled, timeout.as_ref()).is_ok_and(|ready| ready > 0)
    }

    /// Whether nothing will be added to what is still unread: it is a file, or its writer has gone.
    pub fn is_complete(&self) -> bool {
        let stdin = io::stdin();
        let is_file = fstat(&stdin)
            .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile);
        let mut polled = [PollFd::new(&stdin, PollFlags::IN)];
        let was_polled = poll(&mut polled, Some(&Timespec::default())).is_ok();
        let writer_has_gone = was_polled && polled[0].revents().contains(PollFlags::HUP);
        is_file || writer_has_gone
    }

    /// The next line of what has been read. A blank or overlong one comes as an empty line.
    pub fn take(&mut self) -> Option<Record<'_>> {
        let line = self.lines.take()?;
        self.number += 1;
        let is_overlong = line.bytes.is_none();
        if is_overlong {
            warn!(
                "line {} is over {} MiB: skipped",
                self.number,
                LINE_LIMIT >> 20
            );
        }
        Some(Record {
            line: json::mend(line.bytes.unwrap_or_default()),
            number: self.number,
            is_overlong,
        })
    }
}

/// Prints the records of a listing.
pub fn print_all<T: Serialize>(records: impl IntoIterator<Item = T>) -> anyhow::Result<()> {
    let mut out = Output::stdout()?;
    for record in records {
        out.put(&record)?;
    }
    Ok(out.flush()?)
}

/// Buffered records. Nothing is sure to be written until [`flush`](Self::flush).
pub struct Output(BufWriter<Box<dyn Write + Send>>);

impl Output {
    pub fn stdout() -> io::Result<Output> {
        // Rust's own stdout would search every write for a newline.
        let stdout = io::stdout().as_fd().try_clone_to_owned()?;
        Ok(Output::to(File::from(stdout)))
    }

    pub fn to(writer: impl Write + Send + 'static) -> Output {
        Output(BufWriter::with_capacity(OUTPUT_BUFFER, Box::new(writer)))
    }

    pub fn put(&mut self, record: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, record)?;
        self.0.write_all(b"\n")
    }

    /// Writes a line that need not be a record.
    pub fn line(&mut self, line: &str) -> io::Result<()> {
        self.0.write_all(line.as_bytes())?;
        self.0.write_all(b"\n")
    }

    /// Passes on a record unchanged. A line that is not one gets a warning instead.
    pub fn pass(&mut self, record: &Record) -> io::Result<()> {
        if record.acks().is_some() {
            self.line(&record.line)
        } else {
            Ok(())
        }
    }

    /// Passes on the acks of input that made no record.
    pub fn mark(&mut self, ack: Acks) -> io::Result<()> {
        if ack.is_empty() {
            Ok(())
        } else {
            self.put(&Mark { ack })
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
