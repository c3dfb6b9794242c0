//! The files in a `sessions` directory: which are transcripts, and whose.

use std::fs::File;
use std::io::{self};
use std::path::Path;

use anyhow::Context;
use serde::Deserialize;

use super::archive::{self, Layout, is_packed};
use super::first_line::FirstLine;
use crate::openclaw::decode::entry::Entry;
use crate::sys::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// What a transcript held before it was cut.
    Trimmed,
    Reset,
    Deleted,
    Live,
}

/// What a file is, by its name, and when it was put aside. `None` for a side file.
pub fn role(name: &str) -> Option<(Role, Option<Time>)> {
    let (stem, suffix) = name.split_once(".jsonl")?;
    if stem.ends_with(".trajectory")
        || stem.contains(".checkpoint.")
        || stem.ends_with(".acp-stream")
    {
        return None;
    }
    if suffix.is_empty() {
        return Some((Role::Live, None));
    }
    let roles = [
        (".bak.", Role::Trimmed),
        (".reset.", Role::Reset),
        (".deleted.", Role::Deleted),
    ];
    let (role, time) = roles
        .iter()
        .find_map(|(mark, role)| Some((*role, suffix.strip_prefix(mark)?)))?;
    let (date, clock) = time.split_once('Z')?.0.split_once('T')?;
    let time = format!("{date}T{}Z", clock.replace('-', ":"))
        .parse::<jiff::Timestamp>()
        .ok()?;
    (!name.ends_with(".tmp")).then_some((role, Some(Time(time.as_millisecond()))))
}

pub fn stem(name: &str) -> &str {
    name.split_once(".jsonl").map_or(name, |(stem, _)| stem)
}

pub struct Header {
    /// The session id, or else the file's stem.
    pub id: String,
    /// A fork's parent, if the header is dated in the future and so cannot say what was copied from it.
    pub undated_parent: Option<Box<str>>,
}

/// `None` while the header is being written.
pub fn header(path: &Path, name: &str) -> io::Result<Option<Header>> {
    let archived = role(name).is_some_and(|(role, _)| role != Role::Live);
    let (line, whole) = match FirstLine::of(path).map(|line| (line.text, line.is_whole)) {
        // Nothing is added to an archive. One that is damaged is refused when it is read.
        Ok((line, _)) if archived => (line, true),
        Err(error) if archived && error.raw_os_error().is_none() => (String::new(), true),
        other => other?,
    };
    Ok(match Entry::parse(&line) {
        Ok(entry)
            if (entry.is_header() || entry.r#type == super::backup_header::TYPE)
                && !entry.id.is_empty() =>
        {
            let undated = entry
                .timestamp
                .is_some_and(|time| crate::openclaw::is_future(time, Time::now()));
            let undated_parent =
                (undated && !entry.parent_session.is_empty()).then(|| entry.parent_session.into());
            Some(Header {
                id: entry.id.into_owned(),
                undated_parent,
            })
        }
        Err(_) if line.contains("}\r{") => {
            return Err(io::Error::other(
                "its lines end in CR alone: convert them to LF",
            ));
        }
        Err(_) if !whole => None,
        _ => Some(Header {
            id: stem(name).to_owned(),
            undated_parent: None,
        }),
    })
}

/// The key of a transcript that has left the index. Its trajectory file still knows.
pub fn key_from_trajectory(transcript: &Path) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Trace {
        session_key: String,
    }
    let name = format!(
        "{}.trajectory.jsonl",
        stem(transcript.file_name()?.to_str()?)
    );
    let line = FirstLine::of(&transcript.with_file_name(name)).ok()?.text;
    serde_json::from_str::<Trace>(&line)
        .ok()
        .map(|trace| trace.session_key)
}

/// A file that can be read at any offset: this one, or an unnamed copy of what it packs.
pub fn open(path: &Path) -> anyhow::Result<File> {
    let unreadable = || format!("cannot read {}", path.display());
    let file = File::open(path).with_context(unreadable)?;
    match is_packed(&super::source::read(&file, 0, 4).with_context(unreadable)?) {
        true => archive::unpack_file(path, Layout::Lines),
        false => Ok(file),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn side_files_are_not_transcripts() {
        let role = |name| role(name).map(|(role, _)| role);
        assert_eq!(role("a-topic-4.jsonl"), Some(Role::Live));
        assert_eq!(
            role("a.jsonl.deleted.2026-07-01T12-30-00.000Z.f802.zst"),
            Some(Role::Deleted)
        );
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
            assert_eq!(role(name), None, "{name}");
        }
    }
}
