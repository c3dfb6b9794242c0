//! Knowing the entries that a file has only because it was copied from another.
//!
//! This is for when the file's own times cannot tell: somebody has copied a transcript with `cp`, or
//! the header of a fork is dated in the future.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::Result;

use super::segment::Segment;
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::hashing::{hash, hash_on};
use crate::openclaw::storage::archive::{Refusals, Refused};
use crate::openclaw::storage::page::Line;
use crate::openclaw::storage::source::{Source, UnendedLine};
use crate::openclaw::transcript::identity::Fingerprint;

/// The segments that a file may have been copied from. Each is read only when it is needed.
pub struct Originals {
    session: String,
    /// Oldest first. They are read from the newest, which is the likeliest to have been copied.
    unread: Vec<Segment>,
    /// The hashes of the entries in the segments that have been read.
    entries: HashSet<u64>,
    refusals: Rc<Refusals>,
}

impl Originals {
    pub fn new(session: &str, segments: Vec<Segment>, refusals: Rc<Refusals>) -> Originals {
        Originals {
            session: session.to_owned(),
            unread: segments,
            entries: HashSet::new(),
            refusals,
        }
    }

    pub fn contain(&mut self, entry: &Entry, line: &str) -> Result<bool> {
        self.contain_hash(hash_of_entry(entry, line))
    }

    /// Where the last entry of `copy` that the originals have ends, if that is after `from`, or else 0.
    /// What is before it was copied too, even if the originals have since lost it to a trim.
    pub fn copied_until(&mut self, copy: &Source, from: u64) -> Result<u64> {
        let mut walk = copy.walk_back();
        while let Some(line) = walk.next_line()? {
            if let Some(hash) = hash_of_line(line)
                && self.contain_hash(hash)?
            {
                return Ok(line.place.next);
            }
            if line.place.at <= from {
                break;
            }
        }
        Ok(0)
    }

    /// Whether they have the last entry of `copy`, which has then added nothing of its own.
    pub fn contain_end_of(&mut self, copy: &Source) -> Result<bool> {
        let mut walk = copy.walk_back();
        while let Some(line) = walk.next_line()? {
            if let Some(hash) = hash_of_line(line) {
                return self.contain_hash(hash);
            }
        }
        Ok(false)
    }

    fn contain_hash(&mut self, hash: u64) -> Result<bool> {
        while !self.entries.contains(&hash) {
            let Some(segment) = self.unread.last() else {
                return Ok(false);
            };
            match segment.open(&self.session, &self.refusals, UnendedLine::TakeIfWhole) {
                Ok(source) => self.read(&source)?,
                // It is reported when its own transcript is read.
                Err(error) if error.is::<Refused>() => {}
                Err(error) => return Err(error),
            }
            self.unread.pop();
        }
        Ok(true)
    }

    fn read(&mut self, source: &Source) -> Result<()> {
        let mut walk = source.walk_from(0);
        while let Some(line) = walk.next_line()? {
            if let Some(hash) = hash_of_line(line) {
                self.entries.insert(hash);
            }
        }
        Ok(())
    }
}

/// `None` if the line is no entry.
fn hash_of_line(line: Line) -> Option<u64> {
    let text = line.text();
    let entry = Entry::parse(&text).ok()?;
    Some(hash_of_entry(&entry, &text))
}

/// A message's hash leaves out what OpenClaw may patch in the original after the copy is made.
fn hash_of_entry(entry: &Entry, line: &str) -> u64 {
    match Fingerprint::of(entry) {
        Some(fingerprint) => hash_on(fingerprint.hash, &*entry.id),
        None => hash(line),
    }
}
