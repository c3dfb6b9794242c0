//! The files in a `sessions` directory: which are transcripts, and whose.
//!
//! A file's name gives its [`Role`], and its [`Header`] gives its session. The name cannot, because
//! OpenClaw adds a topic or a time to some names, and people rename files.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::Context;
use serde::Deserialize;

use super::archive::{self, Layout, ZSTD_MAGIC};
use super::first_line::FirstLine;
use super::{backup_header, file_pages};
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::values::is_future;
use crate::sys::time::Time;

/// What a file is to its transcript.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// OpenClaw may still append to it.
    Live,
    /// It was renamed at this time, and nothing is added to it.
    Archived { reason: Reason, at: Time },
}

/// Why OpenClaw archived a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// The session goes on in a shorter file, and this is what it held before.
    Trimmed,
    Reset,
    Deleted,
}

impl Role {
    /// What a file is, by its name. `None` for a side file, though some of those end in `.jsonl`.
    pub fn of(name: &str) -> Option<Role> {
        let (stem, suffix) = name.split_once(".jsonl")?;
        let is_side_file = stem.ends_with(".trajectory")
            || stem.contains(".checkpoint.")
            || stem.ends_with(".acp-stream");
        if is_side_file || name.ends_with(".tmp") {
            return None;
        }
        if suffix.is_empty() {
            return Some(Role::Live);
        }
        let (word, rest) = suffix.strip_prefix('.')?.split_once('.')?;
        let reason = match word {
            "bak" => Reason::Trimmed,
            "reset" => Reason::Reset,
            "deleted" => Reason::Deleted,
            _ => return None,
        };
        Some(Role::Archived {
            reason,
            at: leading_time(rest)?,
        })
    }

    pub fn archived_at(self) -> Option<Time> {
        match self {
            Role::Archived { at, .. } => Some(at),
            Role::Live => None,
        }
    }

    pub fn reason(self) -> Option<Reason> {
        match self {
            Role::Archived { reason, .. } => Some(reason),
            Role::Live => None,
        }
    }

    pub fn is_trimmed(self) -> bool {
        self.reason() == Some(Reason::Trimmed)
    }

    /// When the session was reset or deleted, if this is what that left.
    pub fn ended_at(self) -> Option<Time> {
        if self.is_trimmed() {
            None
        } else {
            self.archived_at()
        }
    }
}

/// The time at the start of `text`, as file names spell it: `2026-07-01T12-30-00.000Z`.
fn leading_time(text: &str) -> Option<Time> {
    let (time, _) = text.split_once('Z')?;
    let (date, clock) = time.split_once('T')?;
    let time: jiff::Timestamp = format!("{date}T{}Z", clock.replace('-', ":"))
        .parse()
        .ok()?;
    Some(Time(time.as_millisecond()))
}

/// A file's name up to `.jsonl`.
pub fn stem(name: &str) -> &str {
    name.split_once(".jsonl").map_or(name, |(stem, _)| stem)
}

/// What the first line of a file says about it.
pub struct Header {
    /// The session id, or else the file's stem.
    pub id: String,
    /// A fork's parent, if the header is dated in the future and so cannot say what was copied from it.
    pub undated_parent: Option<Box<str>>,
}

impl Header {
    /// `None` while the header is being written.
    pub fn read(path: &Path, name: &str) -> io::Result<Option<Header>> {
        let is_archive = Role::of(name).is_some_and(|role| role != Role::Live);
        let line = match FirstLine::of(path) {
            Ok(line) => line,
            // A damaged archive is listed all the same, and is refused when it is read.
            Err(error) if is_archive && error.raw_os_error().is_none() => FirstLine::default(),
            Err(error) => return Err(error),
        };
        let may_grow = !is_archive && !line.is_whole;
        match Entry::parse(&line.text) {
            Ok(entry) if names_session(&entry) => Ok(Some(Header::from_entry(entry))),
            Err(_) if line.text.contains("}\r{") => Err(io::Error::other(
                "its lines end in CR alone: convert them to LF",
            )),
            Err(_) if may_grow => Ok(None),
            _ => Ok(Some(Header {
                id: stem(name).to_owned(),
                undated_parent: None,
            })),
        }
    }

    fn from_entry(entry: Entry) -> Header {
        let is_undated = entry
            .timestamp
            .is_some_and(|time| is_future(time, Time::now()));
        let undated_parent = if is_undated && !entry.parent_session.is_empty() {
            Some(entry.parent_session.into())
        } else {
            None
        };
        Header {
            id: entry.id.into_owned(),
            undated_parent,
        }
    }
}

fn names_session(entry: &Entry) -> bool {
    let is_header = entry.is_header() || entry.r#type == backup_header::TYPE;
    is_header && !entry.id.is_empty()
}

/// The key of a transcript that has left the index. The trajectory file beside it still names the key.
pub fn key_from_trajectory(transcript: &Path) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Trace {
        session_key: String,
    }
    let stem = stem(transcript.file_name()?.to_str()?);
    let trajectory = transcript.with_file_name(format!("{stem}.trajectory.jsonl"));
    let line = FirstLine::of(&trajectory).ok()?;
    let trace: Trace = serde_json::from_str(&line.text).ok()?;
    Some(trace.session_key)
}

/// A file that can be read at any offset: this one, or an unnamed copy of what it packs.
pub fn open(path: &Path) -> anyhow::Result<File> {
    let unreadable = || format!("cannot read {}", path.display());
    let file = File::open(path).with_context(unreadable)?;
    let start = file_pages::read_at(&file, 0, ZSTD_MAGIC.len()).with_context(unreadable)?;
    if archive::is_packed(&start) {
        archive::unpack_file(path, Layout::Lines)
    } else {
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn side_files_are_not_transcripts() {
        assert_eq!(Role::of("a-topic-4.jsonl"), Some(Role::Live));
        let archive = Role::of("a.jsonl.deleted.2026-07-01T12-30-00.000Z.f802.zst");
        assert_eq!(archive.and_then(Role::reason), Some(Reason::Deleted));
        for name in [
            "a.trajectory.jsonl",
            "a.trajectory.jsonl.deleted.2026-07-01T12-30-00.000Z",
            "a.checkpoint.1f.jsonl",
            "a.jsonl.corrupt-2026-07-01T12-30-00.000Z-1f.jsonl",
            "a.jsonl.bak-12-34",
            "a.jsonl.lock",
            "a.jsonl.migrated",
            "sessions.json",
        ] {
            assert_eq!(Role::of(name), None, "{name}");
        }
    }
}
