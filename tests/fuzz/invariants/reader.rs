//! A transcript gives the same events, each once, wherever the reading stops and resumes.
//!
//! The input is the transcript. Each resumption has only the position as the ledger would store it.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::bail;

use super::{Deduplicator, Entry, Event, Position, Reader, Settings, mend, open_stores};

/// A run of `oc-tail`: it reads on from a stored position, for at most so many events.
type Run = fn(transcript: &Path, position: &mut String, most: usize) -> Vec<String>;

/// The stored position of a reader that has read nothing.
const START: &str = "{}";

pub fn check(input: &[u8]) {
    check_with(&entries(input), run);
}

/// The lines that are entries. OpenClaw never uses an id twice in a transcript, so repeats are left out.
fn entries(input: &[u8]) -> Vec<String> {
    let mut ids = HashSet::new();
    let mut lines = Vec::new();
    for line in input.split(|&byte| byte == b'\n').map(mend) {
        let Ok(entry) = Entry::parse(&line) else {
            continue;
        };
        if entry.id.is_empty() || ids.insert(entry.id.to_string()) {
            lines.push(format!("{line}\n"));
        }
    }
    lines
}

fn check_with(lines: &[String], run: Run) {
    let dir = tempfile::tempdir().unwrap();
    let transcript = dir.path().join("s.jsonl");
    fs::write(&transcript, lines.concat()).unwrap();
    let at_once = run(&transcript, &mut START.to_owned(), usize::MAX);

    let mut ids = HashSet::new();
    for record in &at_once {
        assert!(!record.contains('\n'), "a record has two lines: {record}");
        let event: Event =
            serde_json::from_str(record).expect("the next stage cannot read a record");
        assert!(
            ids.insert(event.id.expect("an event has no id")),
            "an id came twice: {record}"
        );
    }

    for most in [1, 3] {
        let mut position = START.to_owned();
        // One run more than is needed shows whether anything comes again at the end.
        let runs = at_once.len().div_ceil(most) + 1;
        let resumed: Vec<String> = (0..runs)
            .flat_map(|_| run(&transcript, &mut position, most))
            .collect();
        assert_eq!(
            resumed, at_once,
            "stopping after every {most} changed the events"
        );
    }

    let mut position = START.to_owned();
    let mut as_written = Vec::new();
    for written in 1..=lines.len() {
        fs::write(&transcript, lines[..written].concat()).unwrap();
        as_written.extend(run(&transcript, &mut position, usize::MAX));
    }
    assert_eq!(
        as_written, at_once,
        "reading each line as it was written changed the events"
    );
}

fn run(transcript: &Path, stored: &mut String, most: usize) -> Vec<String> {
    let stores = open_stores(&[transcript.to_owned()], &Settings::default())
        .unwrap()
        .stores;
    let Some(id) = stores[0].ids().pop() else {
        return Vec::new();
    };
    let mut segments = stores[0].transcript(&id);
    let mut deduplicator =
        Deduplicator::new(serde_json::from_str(stored).expect("a stored position cannot be read"));
    deduplicator.raw = true;
    let mut reader = Reader::new(&mut segments, &mut deduplicator);
    let mut records = Vec::new();
    loop {
        let outcome = reader.read(&mut |event: Event, position: &Position| {
            records.push(serde_json::to_string(&event).unwrap());
            *stored = serde_json::to_string(position).unwrap();
            if records.len() == most {
                bail!("stopped");
            }
            Ok(())
        });
        if records.len() == most {
            return records;
        }
        let has_more = outcome.unwrap();
        if !has_more {
            *stored = serde_json::to_string(&deduplicator.position).unwrap();
            return records;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<String> {
        entries(include_bytes!("../seeds/reader/turn"))
    }

    #[test]
    #[should_panic(expected = "stopping after every")]
    fn forgetting_the_place_within_an_entry_is_caught() {
        check_with(&sample(), |transcript, position, most| {
            *position = position.replace("\"partial\"", "\"forgotten\"");
            run(transcript, position, most)
        });
    }

    #[test]
    #[should_panic(expected = "an id came twice")]
    fn giving_two_parts_one_id_is_caught() {
        check_with(&sample(), |transcript, position, most| {
            run(transcript, position, most)
                .iter()
                .map(|record| record.replace(":1\"", ":0\""))
                .collect()
        });
    }
}
