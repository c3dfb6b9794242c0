//! One transcript, as the files and rows that hold it.
//!
//! A [`Transcript`] is a list of [`Segment`]s, oldest first, and usually there is just one. A trim
//! leaves the old file beside the new one, a reset or a deletion leaves an archive, and cold storage
//! moves rows into one. Segments may overlap. Each is opened only when it is needed, since an archive
//! has to be unpacked.

mod fetch;
mod originals;
mod segment;

use std::cell::RefCell;
use std::io;
use std::num::NonZeroUsize;
use std::rc::Rc;

use anyhow::{Context, Result};
use lru::LruCache;

use super::identity::id_hash;
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::remote::Depth;
use crate::openclaw::storage::archive::{Refusals, Refused};
use crate::openclaw::storage::first_line::FirstLine;
use crate::openclaw::storage::source::{Source, UnendedLine};
use crate::sys::time::Time;
pub(super) use fetch::Fetch;
pub(super) use originals::Originals;
pub(super) use segment::{Segment, SegmentStorage};

/// How many segments are open at once. Each takes a descriptor, and an archive takes disk space too.
const OPEN_LIMIT: NonZeroUsize = NonZeroUsize::new(3).unwrap();

pub struct Transcript {
    /// The session's id.
    pub(super) id: String,
    pub(super) segments: Vec<Segment>,
    /// When it last changed, as far as the store can tell without reading it.
    pub(super) modified: Option<Time>,
    /// What to do with a last line that lacks its newline.
    pub(crate) unended_line: UnendedLine,
    /// The store's stamp of the transcript.
    pub(super) stamp: Option<u64>,
    /// An archive that a read has had to leave out.
    pub(super) refused: Option<Refused>,
    /// Other files, whose entries are no news in this one.
    pub(super) originals: Option<Rc<RefCell<Originals>>>,
    /// The file's name, if it is a second file with its session's header.
    pub(super) twin_name: Option<String>,
    refusals: Rc<Refusals>,
    /// The open segments, by their index.
    open: LruCache<usize, Source>,
}

impl Transcript {
    pub(super) fn new(id: &str, segments: Vec<Segment>, refusals: Rc<Refusals>) -> Transcript {
        Transcript {
            id: id.to_owned(),
            segments,
            modified: None,
            unended_line: UnendedLine::TakeIfWhole,
            stamp: None,
            refused: None,
            originals: None,
            twin_name: None,
            refusals,
            open: LruCache::new(OPEN_LIMIT),
        }
    }

    /// The lines of the segment with this index.
    pub(super) fn source(&mut self, index: usize) -> Result<&mut Source> {
        // Room is made first, so that the limit also holds while an archive is being unpacked.
        if !self.open.contains(&index) && self.open.len() == OPEN_LIMIT.get() {
            self.open.pop_lru();
        }
        let unended = self.unended_line;
        self.open.try_get_or_insert_mut(index, || {
            let segment = self.segments.get(index).context("no transcript")?;
            segment.open(&self.id, &self.refusals, unended)
        })
    }

    /// Asks a gateway for no more than this, unless a limit is set already. Files need no limit.
    pub(super) fn limit_fetch(&mut self, depth: Depth) {
        if let Some(SegmentStorage::Gateway(fetch)) =
            self.segments.first_mut().map(|only| &mut only.storage)
            && fetch.depth == Depth::Whole
        {
            fetch.depth = depth;
        }
    }

    /// Gives the only segment the lines that have been fetched for it.
    pub(super) fn put_source(&mut self, source: Source) {
        self.open.put(0, source);
    }

    /// The same as [`source`](Self::source), but `None` for an archive that is refused, which is noted in `refused`.
    pub(super) fn source_unless_refused(&mut self, index: usize) -> Result<Option<&mut Source>> {
        if let Err(error) = self.source(index) {
            self.refused = Some(error.downcast()?);
            return Ok(None);
        }
        self.source(index).map(Some)
    }

    /// The newest segment, which is where the session's present state is.
    pub(super) fn last_source(&mut self) -> Result<Option<&mut Source>> {
        match self.segments.len().checked_sub(1) {
            Some(last) => self.source(last).map(Some),
            None => Ok(None),
        }
    }

    /// Puts the segments that `is_early` picks before the others.
    pub(super) fn move_to_front(&mut self, is_early: impl Fn(&Segment) -> bool) {
        let is_late = |segment: &Segment| !is_early(segment);
        if !self.segments.is_sorted_by_key(is_late) {
            self.segments.sort_by_key(is_late);
            self.open.clear();
        }
    }

    /// Drops each `.bak` file that the segment after it was not cut from. Such a file is no part of
    /// the history that leads to the present transcript.
    pub(super) fn drop_stray_backups(&mut self) -> Result<()> {
        for index in (0..self.segments.len()).rev() {
            let segment = &self.segments[index];
            if !segment.role.is_trimmed() || segment.leads_to_next {
                continue;
            }
            let has_next = index + 1 < self.segments.len();
            if has_next && self.leads_to_next(index)? {
                self.segments[index].leads_to_next = true;
            } else {
                self.remove(index);
            }
        }
        Ok(())
    }

    fn remove(&mut self, removed: usize) {
        self.segments.remove(removed);
        self.open.pop(&removed);
        // The later segments stay open under their new indexes, so that none is unpacked twice.
        let mut renumbered = LruCache::new(OPEN_LIMIT);
        while let Some((index, source)) = self.open.pop_lru() {
            let index = if index > removed { index - 1 } else { index };
            renumbered.put(index, source);
        }
        self.open = renumbered;
    }

    /// Whether a segment has the first entry of the segment after it, if that one has any.
    fn leads_to_next(&mut self, index: usize) -> Result<bool> {
        let first_of_next = self.first_entry(index + 1)?;
        let Some(source) = self.source_unless_refused(index)? else {
            return Ok(false);
        };
        let mut walk = source.walk_back();
        while let Some(line) = walk.next_line()? {
            let Some(wanted) = first_of_next else {
                return Ok(true);
            };
            let text = line.text();
            if Entry::parse(&text).is_ok_and(|entry| id_hash(&entry, &text) == wanted) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The hash of the id of a segment's first entry after its header.
    fn first_entry(&mut self, index: usize) -> Result<Option<u64>> {
        let Some(source) = self.source_unless_refused(index)? else {
            return Ok(None);
        };
        let mut walk = source.walk_from(0);
        while let Some(line) = walk.next_line()? {
            let text = line.text();
            if let Ok(entry) = Entry::parse(&text)
                && !entry.is_header()
            {
                return Ok(Some(id_hash(&entry, &text)));
            }
        }
        Ok(None)
    }

    /// The time of the first entry, to put transcripts in order.
    pub fn started(&mut self) -> Option<Time> {
        if let Some(SegmentStorage::Gateway(fetch)) =
            self.segments.first().map(|only| &only.storage)
        {
            return fetch.row.created_at.or(fetch.row.entry.updated_at);
        }
        let first_line = match self.segments.first().and_then(Segment::file) {
            // This does not unpack the whole of an archive.
            Some(path) if !self.refusals.has(path) => FirstLine::of(path).ok()?.text,
            _ => match self.source(0).ok()?.walk_from(0).next_line() {
                Ok(Some(line)) => line.text().into_owned(),
                Ok(None) | Err(_) => String::new(),
            },
        };
        let time = Entry::parse(&first_line)
            .ok()
            .and_then(|entry| entry.time());
        time.or(self.modified)
    }

    /// Whether an error means only that a file was renamed or removed since the store was scanned.
    pub fn has_moved(error: &anyhow::Error) -> bool {
        error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::NotFound)
    }
}
