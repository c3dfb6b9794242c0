//! Live files that have the same session id in their headers, as after `cp s.jsonl s-backup.jsonl`.
//!
//! One of them is the transcript `ID`, together with the archives. Each other is a twin: the
//! transcript `ID#NAME`, with a position of its own, of which only what the others lack is news.

use std::fs::File;
use std::rc::Rc;

use anyhow::Result;

use super::{Store, stat};
use crate::openclaw::Transcript;
use crate::openclaw::storage::files::{self, Role};
use crate::openclaw::transcript::originals::Originals;
use crate::openclaw::transcript::segments::{Segment, SegmentStorage};

/// How many other twins a twin is compared with.
const COMPARED: usize = 16;

/// A file's claim to be the session's own transcript. The least is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Claim {
    /// OpenClaw gives such names to this session's files.
    Named,
    /// The length of another name. A copy's name is usually the longer.
    Other(usize),
}

impl Claim {
    pub fn of(name: &str, id: &str) -> Claim {
        let stem = files::stem(name);
        let topic = stem
            .strip_prefix(id)
            .and_then(|rest| rest.strip_prefix("-topic-"));
        let is_topic =
            topic.is_some_and(|topic| topic.chars().all(|c| c.is_ascii_digit() || c == '.'));
        let is_dated = stem
            .strip_suffix(id)
            .is_some_and(|time| time.ends_with("Z_"));
        if stem == id || is_topic || is_dated {
            Claim::Named
        } else {
            Claim::Other(stem.len())
        }
    }
}

fn twin_id(id: &str, name: &str) -> Rc<str> {
    format!("{id}#{name}").into()
}

impl Store {
    fn is_live(&self, name: &str) -> bool {
        self.role(name).is_some_and(|(role, _)| role == Role::Live)
    }

    /// The transcript that a file with `id` in its header belongs to.
    pub(crate) fn transcript_for(&mut self, dir: &File, name: &str, id: &str) -> Rc<str> {
        let twin = twin_id(id, name);
        // A file keeps its transcript, and so its position, for as long as it keeps its header.
        if let Some(seen) = self
            .files
            .get(name)
            .filter(|seen| *seen.id == *id || seen.id == twin)
        {
            return seen.id.clone();
        }
        let claim = Claim::of(name, id);
        if claim == Claim::Named {
            self.displace_misnamed(id);
        }
        let is_rival = |other: &Rc<str>| {
            let has_claim = self.is_live(other) || Claim::of(other, id) < claim;
            has_claim && stat(dir, other).is_some()
        };
        let has_rival = || {
            self.transcripts
                .get(id)
                .is_some_and(|transcript| transcript.files.iter().any(is_rival))
        };
        if self.is_live(name) && has_rival() {
            twin
        } else {
            id.into()
        }
    }

    /// Makes a twin of a copy that was taken for the transcript while the original was away.
    fn displace_misnamed(&mut self, id: &str) {
        let Some(transcript) = self.transcripts.get(id) else {
            return;
        };
        // Any that came before a well named file was displaced by that one.
        let mut latest = transcript
            .files
            .iter()
            .rev()
            .take_while(|name| Claim::of(name, id) != Claim::Named);
        let misnamed = latest.find(|name| self.is_live(name));
        if let Some(name) = misnamed.cloned()
            && let Some(mut seen) = self.forget(&name)
        {
            seen.id = twin_id(id, &name);
            self.remember(name, seen);
        }
    }

    /// Whether a transcript is a twin that has added nothing of its own.
    pub(crate) fn is_mere_copy(&mut self, chain: &mut Transcript) -> Result<bool> {
        let Some(seen) = chain
            .twin
            .as_deref()
            .and_then(|name| self.files.get_mut(name))
        else {
            return Ok(false);
        };
        if seen.mere_copy.is_none()
            && let Some(originals) = chain.originals.clone()
            && let Some(copy) = chain.last()?
        {
            seen.mere_copy = Some(originals.borrow_mut().hold_end_of(copy)?);
        }
        Ok(seen.mere_copy == Some(true))
    }

    /// What a transcript may have been copied from, where its own times cannot tell.
    pub(crate) fn originals(&self, id: &str) -> Option<Originals> {
        let Some((session, name)) = id.split_once('#') else {
            return self.parent_of(id);
        };
        let mut chain = self.own_chain(session);
        let rank = |name: &str| (Claim::of(name, session), name.to_owned());
        let own_rank = rank(name);
        let earlier = self
            .twins
            .get(session)?
            .iter()
            .filter(|other| rank(other) < own_rank)
            .take(COMPARED);
        let link = |other: &Rc<str>| {
            Segment::new(
                SegmentStorage::File(self.location.sessions.join(&**other)),
                Role::Live,
                None,
            )
        };
        chain.links.splice(..0, earlier.map(link));
        Some(Originals::new(chain))
    }

    /// The transcript that a fork with a header from the future was made from.
    fn parent_of(&self, id: &str) -> Option<Originals> {
        let files = &self.transcripts.get(id)?.files;
        let parent = files
            .iter()
            .find_map(|name| self.files.get(name)?.undated_parent.as_deref())?;
        // The header names it by path or by id.
        let parent = self
            .files
            .get(parent.rsplit('/').next()?)
            .map_or(parent, |seen| &seen.id);
        (parent != id).then(|| Originals::new(self.own_chain(parent)))
    }
}
