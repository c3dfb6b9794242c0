//! `-`: transcripts on standard input.

use std::io;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use oc::openclaw::follow::Options;
use oc::openclaw::follow::announce::Announcer;
use oc::openclaw::follow::positions::Begin;
use oc::openclaw::{Deduplicator, Entry, HOST, LINE_LIMIT};
use oc::sys::json;
use oc::sys::lines::Lines;
use oc::warn;
use oc::wire::{Output, Session, SessionRef};

fn session(id: &str) -> Session {
    let session = Arc::new(SessionRef {
        id: id.to_owned(),
        ..SessionRef::default()
    });
    Session {
        session,
        host: Some(HOST.clone()),
        ..Session::default()
    }
}

pub fn run(options: &Options, mut out: Output) -> Result<ExitCode> {
    let (mut lines, mut number) = (Lines::new(io::stdin(), LINE_LIMIT), 0);
    let (mut announcer, mut sieve, mut current) = (
        Announcer::default(),
        Deduplicator::default(),
        session("stdin"),
    );
    let mut announced = false;
    while lines.fill()? {
        while let Some(line) = lines.take() {
            number += 1;
            let text = line
                .bytes
                .map(json::mend)
                .ok_or_else(|| format!("it is over {} MiB", LINE_LIMIT >> 20));
            let (entry, text) = match text
                .as_ref()
                .map_err(String::clone)
                .and_then(|text| Ok((Entry::parse(text)?, text)))
            {
                Ok(parsed) => parsed,
                Err(_) if text.as_ref().is_ok_and(|text| text.is_empty()) => continue,
                Err(why) => {
                    warn!("stdin:{number}: skipped: {why}");
                    continue;
                }
            };
            if entry.is_header() && entry.id != current.session.id {
                (sieve, current, announced) = (Deduplicator::default(), session(&entry.id), false);
            }
            sieve.raw = options.raw;
            sieve.push(&current.session.id, entry, text, line.offset, &mut |event, _| {
                let early = matches!((options.begin, event.ts), (Begin::At(since), Some(ts)) if ts < since);
                if !early
                    && let Some(event) = announcer.introduce(event, &current, &mut announced, options, &mut out)?
                {
                    out.put(&event)?;
                }
                Ok(())
            })?;
        }
        out.flush()?;
    }
    Ok(ExitCode::SUCCESS)
}
