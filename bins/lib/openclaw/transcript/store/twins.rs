//! Live files that have the same session id in their headers, as after `cp s.jsonl s-backup.jsonl`.
//!
//! The one with the best [`Claim`] is the transcript `ID`, together with the archives. Each other is a
//! twin: the transcript `ID#NAME`, with a position of its own, of which only what the others lack is news.

use std::fs::File;
use std::rc::Rc;

use anyhow::Result;

use super::{Store, TwinContent};
use crate::openclaw::storage::files::{self, Role};
use crate::openclaw::storage::footprint::FileState;
use crate::openclaw::transcript::segments::Transcript;

/// How many other twins a twin is compared with.
const COMPARED: usize = 16;

/// A file's claim to be the session's own transcript. The least is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// OpenClaw gives such names to this session's files: `ID`, `ID-topic-N` or `TIME_ID`.
    Named,
    /// A copy's name is usually longer than the original's.
    Other { name_length: usize },
}

impl Claim {
    pub fn of(name: &str, session: &str) -> Claim {
        let stem = files::stem(name);
        let topic = stem
            .strip_prefix(session)
            .and_then(|rest| rest.strip_prefix("-topic-"));
        let is_topic =
            topic.is_some_and(|topic| topic.chars().all(|c| c.is_ascii_digit() || c == '.'));
        let is_dated = stem
            .strip_suffix(session)
            .is_some_and(|time| time.ends_with("Z_"));
        if stem == session || is_topic || is_dated {
            Claim::Named
        } else {
            Claim::Other {
                name_length: stem.len(),
            }
        }
    }
}

/// The two halves of a twin's id.
#[derive(Clone, Copy)]
pub struct Twin<'a> {
    pub session: &'a str,
    pub name: &'a str,
}

pub fn twin_id(session: &str, name: &str) -> Rc<str> {
    format!("{session}#{name}").into()
}

/// `None` for the id of a session's own transcript.
pub fn parse_id(id: &str) -> Option<Twin<'_>> {
    let (session, name) = id.split_once('#')?;
    Some(Twin { session, name })
}

impl Store {
    pub(super) fn is_live(&self, name: &str) -> bool {
        self.role_of(name) == Some(Role::Live)
    }

    /// Whether the session's transcript has a file that keeps this one out: a live file, or an archive
    /// with a better name.
    pub(super) fn has_rival(&self, dir: &File, name: &str, session: &str) -> bool {
        let Some(parts) = self.transcripts.get(session) else {
            return false;
        };
        let claim = Claim::of(name, session);
        parts.files.iter().any(|other| {
            let comes_first = self.is_live(other) || Claim::of(other, session) < claim;
            // The other may be this very file, under the name that it had before.
            comes_first && FileState::of(dir, other).is_some()
        })
    }

    /// The live file of the session's transcript, if it has a name that OpenClaw would not give it.
    pub(super) fn misnamed_file(&self, session: &str) -> Option<Rc<str>> {
        let newest_first = self.transcripts.get(session)?.files.iter().rev();
        // Any that came before a well named file was displaced by that one.
        newest_first
            .take_while(|name| Claim::of(name, session) != Claim::Named)
            .find(|name| self.is_live(name))
            .cloned()
    }

    /// The names of the twins that come before this one. What two twins share is news only in the first.
    pub(super) fn earlier_twins(&self, twin: Twin) -> Option<Vec<&str>> {
        let own_rank = (Claim::of(twin.name, twin.session), twin.name);
        let is_earlier = |name: &&str| (Claim::of(name, twin.session), *name) < own_rank;
        let names = self.twins.get(twin.session)?.iter().map(|name| &**name);
        Some(names.filter(is_earlier).take(COMPARED).collect())
    }

    /// Whether a transcript is a twin that has added nothing of its own.
    pub(super) fn is_mere_copy(&mut self, transcript: &mut Transcript) -> Result<bool> {
        let Some(file) = transcript
            .twin_name
            .as_deref()
            .and_then(|name| self.files.get_mut(name))
        else {
            return Ok(false);
        };
        if file.twin_content.is_none()
            && let Some(originals) = transcript.originals.clone()
            && let Some(copy) = transcript.last_source()?
        {
            file.twin_content = if originals.borrow_mut().contain_end_of(copy)? {
                Some(TwinContent::MereCopy)
            } else {
                Some(TwinContent::HasOwnEntries)
            };
        }
        Ok(file.twin_content == Some(TwinContent::MereCopy))
    }
}
