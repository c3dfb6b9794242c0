//! `-`: transcripts on standard input, one after another.

use std::io;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use oc::openclaw::follow::Options;
use oc::openclaw::follow::announce::{Announcer, EventSource};
use oc::openclaw::follow::positions::Begin;
use oc::openclaw::{Deduplicator, Entry, HOST, LINE_LIMIT};
use oc::sys::json;
use oc::sys::lines::{Line, Lines};
use oc::warn;
use oc::wire::{Event, Output, Session, SessionRef};

const MIB: usize = 1 << 20;

pub fn run(options: &Options, out: Output) -> Result<ExitCode> {
    let mut stream = Stream {
        options,
        out,
        announcer: Announcer::default(),
        transcript: CurrentTranscript::new("stdin", options),
        line_number: 0,
    };
    let mut lines = Lines::new(io::stdin(), LINE_LIMIT);
    while lines.fill()? {
        while let Some(line) = lines.take() {
            stream.push(line)?;
        }
        stream.out.flush()?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The transcript that the last header began.
struct CurrentTranscript {
    id: String,
    source: EventSource,
    deduplicator: Deduplicator,
}

impl CurrentTranscript {
    fn new(id: &str, options: &Options) -> CurrentTranscript {
        let session = Session {
            session: Arc::new(SessionRef {
                id: id.to_owned(),
                ..SessionRef::default()
            }),
            host: Some(HOST.clone()),
            ..Session::default()
        };
        let mut deduplicator = Deduplicator::default();
        deduplicator.raw = options.raw;
        CurrentTranscript {
            id: id.to_owned(),
            source: EventSource::new(session),
            deduplicator,
        }
    }
}

struct Stream<'a> {
    options: &'a Options,
    out: Output,
    announcer: Announcer,
    transcript: CurrentTranscript,
    line_number: u64,
}

impl Stream<'_> {
    /// Prints the events of one line, or says why it is skipped.
    fn push(&mut self, line: Line) -> Result<()> {
        self.line_number += 1;
        let number = self.line_number;
        let Some(bytes) = line.bytes else {
            warn!(
                "stdin:{number}: skipped: it is over {} MiB",
                LINE_LIMIT / MIB
            );
            return Ok(());
        };
        let text = json::mend(bytes);
        if text.is_empty() {
            return Ok(());
        }
        match Entry::parse(&text) {
            Ok(entry) => self.print_events(entry, &text, line.offset)?,
            Err(why) => warn!("stdin:{number}: skipped: {why}"),
        }
        Ok(())
    }

    fn print_events(&mut self, entry: Entry, text: &str, offset: u64) -> Result<()> {
        if entry.is_header() && entry.id != self.transcript.id {
            self.transcript = CurrentTranscript::new(&entry.id, self.options);
        }
        let CurrentTranscript {
            id,
            source,
            deduplicator,
        } = &mut self.transcript;
        deduplicator.push(id, entry, text, offset, &mut |event, _| {
            if is_before(&event, self.options.begin) {
                return Ok(());
            }
            let introduced =
                self.announcer
                    .introduce(event, source, self.options, &mut self.out)?;
            if let Some(event) = introduced {
                self.out.put(&event)?;
            }
            Ok(())
        })
    }
}

/// A stream has no "now", so only a `--from` with a time leaves events out.
fn is_before(event: &Event, begin: Begin) -> bool {
    match begin {
        Begin::At(since) => event.ts.is_some_and(|time| time < since),
        Begin::Now | Begin::Start => false,
    }
}
