use std::fs;
use std::rc::Rc;

use serde_json::Value;

use super::*;
use crate::openclaw::storage::source::UnendedLine;
use crate::openclaw::transcript::segments::{Segment, SegmentStorage};
use crate::openclaw::transcript::testing::{copy, header, user};
use crate::wire::Event;

const LIVE: &str = "s.jsonl";
const TRIMMED: &str = "s.jsonl.bak.2024-01-01T00-00-00.000Z";
const RESET: &str = "s.jsonl.reset.2024-01-02T00-00-00.000Z";
const NOTHING: [&str; 0] = [];

/// One session's files, and all that a follower keeps between two runs.
struct Session {
    dir: tempfile::TempDir,
    position: Position,
    /// What the last run's reader said.
    was_complete: bool,
}

fn lines(entries: &[Value]) -> String {
    let mut text = format!("{}\n", header(0));
    for entry in entries {
        text += &format!("{entry}\n");
    }
    text
}

impl Session {
    /// A session of these entries, all of which have been read.
    fn read_up_to(entries: &[Value]) -> Session {
        let mut session = Session {
            dir: tempfile::tempdir().unwrap(),
            position: Position::default(),
            was_complete: false,
        };
        session.write(LIVE, lines(entries));
        assert_eq!(session.news().len(), entries.len());
        session
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.dir.path().join(name), contents).unwrap();
    }

    fn transcript(&self) -> Transcript {
        let mut segments = Vec::new();
        for name in [TRIMMED, RESET, LIVE] {
            let path = self.dir.path().join(name);
            if path.exists() {
                segments.push(Segment::new(
                    SegmentStorage::File(path),
                    Role::of(name).unwrap(),
                ));
            }
        }
        let mut transcript = Transcript::new("s", segments, Rc::default());
        transcript.unended_line = UnendedLine::Wait;
        transcript
    }

    /// The texts that a new run finds.
    fn news(&mut self) -> Vec<String> {
        let mut transcript = self.transcript();
        let mut deduplicator = Deduplicator::new(self.position.clone());
        let mut reader = Reader::new(&mut transcript, &mut deduplicator);
        let mut texts = Vec::new();
        let mut keep = |event: Event, _: &Position| {
            texts.extend(event.text.map(String::from));
            Ok(())
        };
        while reader.read(&mut keep).unwrap() {}
        self.was_complete = reader.complete;
        self.position = reader.position().clone();
        texts
    }
}

#[test]
fn a_later_run_goes_on_after_the_last_entry() {
    let mut session = Session::read_up_to(&[user("a", 1)]);
    assert_eq!(session.news(), NOTHING);
    session.write(LIVE, lines(&[user("a", 1), user("b", 2)]));
    assert_eq!(session.news(), ["b"]);
}

#[test]
fn a_trim_that_keeps_the_last_entry_repeats_nothing() {
    let mut session = Session::read_up_to(&[user("long ago", 1), user("b", 2)]);
    session.write(LIVE, lines(&[user("b", 2), user("c", 3)]));
    assert_eq!(session.news(), ["c"]);
}

#[test]
fn unread_entries_that_a_trim_cut_off_come_from_its_backup() {
    let mut session = Session::read_up_to(&[user("a", 1)]);
    session.write(TRIMMED, lines(&[user("a", 1), user("b", 2), user("c", 3)]));
    session.write(LIVE, lines(&[user("c", 3), user("d", 4)]));
    assert_eq!(session.news(), ["b", "c", "d"]);
}

#[test]
fn a_backup_that_the_transcript_was_not_cut_from_is_left_out() {
    let mut session = Session::read_up_to(&[]);
    session.write(TRIMMED, lines(&[user("stray", 1)]));
    session.write(LIVE, lines(&[user("a", 2)]));
    assert_eq!(session.news(), ["a"]);
}

#[test]
fn a_rewrite_that_removes_the_last_entry_goes_on_after_the_one_before() {
    let mut session = Session::read_up_to(&[user("a", 1), user("removed", 3)]);
    session.write(LIVE, lines(&[user("a", 1), user("b", 2)]));
    assert_eq!(session.news(), ["b"]);
}

#[test]
fn a_rewrite_that_keeps_no_recent_entry_goes_by_time() {
    let mut session = Session::read_up_to(&[user("a", 5)]);
    session.write(LIVE, lines(&[user("older", 1), user("newer", 6)]));
    assert_eq!(session.news(), ["newer"]);
}

#[test]
fn a_copy_of_a_message_from_an_earlier_run_is_known() {
    let mut entries: Vec<Value> = (1..10)
        .map(|second| user(&format!("m{second}"), second))
        .collect();
    let mut session = Session::read_up_to(&entries);
    entries.push(copy(&entries[0], 20));
    entries.push(user("new", 21));
    session.write(LIVE, lines(&entries));
    assert_eq!(session.news(), ["new"]);
}

#[test]
fn a_packed_archive_is_read_to_its_end_and_its_reset_is_told_once() {
    let mut session = Session::read_up_to(&[user("a", 1)]);
    let archive = lines(&[user("a", 1), user("b", 2)]);
    session.write(RESET, zstd::bulk::compress(archive.as_bytes(), 1).unwrap());
    fs::remove_file(session.dir.path().join(LIVE)).unwrap();
    assert_eq!(session.news(), ["b", "reset"]);
    assert_eq!(session.news(), NOTHING);
}

#[test]
fn a_half_written_line_waits_for_its_newline() {
    let mut session = Session::read_up_to(&[user("a", 1)]);
    let whole = lines(&[user("a", 1), user("b", 2)]);
    for missing in [20, 1] {
        session.write(LIVE, &whole[..whole.len() - missing]);
        assert_eq!(session.news(), NOTHING);
        assert!(!session.was_complete);
    }
    session.write(LIVE, &whole);
    assert_eq!(session.news(), ["b"]);
    assert!(session.was_complete);
}
