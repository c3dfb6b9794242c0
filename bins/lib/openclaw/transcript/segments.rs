//! One transcript, as the files and rows that hold it, oldest first.
//!
//! Usually there is one link. A cut leaves the old file beside the new one, a reset or a deletion
//! leaves an archive, and cold storage moves rows into one. Links may overlap.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::deduplicator::{identity, with_entry};
use super::originals::Originals;
use crate::openclaw::storage::archive::{self, Layout, Refusals, Refused};
use crate::openclaw::storage::database::{Database, DbArchive};
use crate::openclaw::storage::files::{self, Role};
use crate::openclaw::storage::source::Source;
use crate::sys::time::Time;

/// How many links are open at once. Each takes a descriptor, and an archive takes disk space too.
const OPEN_LIMIT: usize = 3;

pub(crate) enum SegmentStorage {
    File(PathBuf),
    Rows(Rc<Database>),
    /// With the `sessions` directory, where the archive is when the database does not hold it.
    DbArchive(Rc<Database>, DbArchive, PathBuf),
}

pub(crate) struct Segment {
    pub holder: SegmentStorage,
    pub role: Role,
    /// When it was put aside.
    pub time: Option<Time>,
    /// It is a `.bak` file that the next link is known to have been cut from.
    vetted: bool,
}

impl Segment {
    pub fn new(holder: SegmentStorage, role: Role, time: Option<Time>) -> Segment {
        Segment {
            holder,
            role,
            time,
            vetted: false,
        }
    }
}

pub struct Transcript {
    pub(crate) id: String,
    pub(crate) links: Vec<Segment>,
    /// When it last changed, as far as the store can tell without reading it.
    pub(crate) modified: Option<Time>,
    /// Take a last line that lacks its newline, since nobody will wait for that.
    pub last_look: bool,
    /// The store's stamp of the transcript.
    pub(crate) stamp: Option<u64>,
    /// An archive that a read has had to leave out.
    pub(crate) refused: Option<Refused>,
    /// Other files, whose entries are no news in this one.
    pub(crate) originals: Option<Rc<RefCell<Originals>>>,
    /// The file's name, if it is a second file with its session's header.
    pub(crate) twin: Option<String>,
    refusals: Rc<Refusals>,
    /// The open links, the last used first.
    open: VecDeque<Opened>,
}

struct Opened {
    link: usize,
    source: Source,
}

impl Transcript {
    pub(crate) fn new(id: &str, refusals: Rc<Refusals>) -> Transcript {
        Transcript {
            id: id.to_owned(),
            links: Vec::new(),
            modified: None,
            last_look: true,
            stamp: None,
            refused: None,
            originals: None,
            twin: None,
            refusals,
            open: VecDeque::new(),
        }
    }

    /// Opens a link when it is needed, since an archive has to be unpacked.
    pub(crate) fn source(&mut self, link: usize) -> Result<&mut Source> {
        let known = self.open.iter().position(|opened| opened.link == link);
        let opened = match known.and_then(|at| self.open.remove(at)) {
            Some(opened) => opened,
            None => {
                self.open.truncate(OPEN_LIMIT - 1);
                Opened {
                    link,
                    source: self.open_link(self.links.get(link).context("no transcript")?)?,
                }
            }
        };
        self.open.push_front(opened);
        Ok(&mut self.open[0].source)
    }

    fn open_link(&self, link: &Segment) -> Result<Source> {
        match &link.holder {
            SegmentStorage::Rows(database) => Ok(Source::rows(database.clone(), &self.id)),
            SegmentStorage::File(path) => {
                let file = self.refusals.unless_refused(path, || files::open(path))?;
                Ok(Source::file(
                    file,
                    path.display().to_string(),
                    self.last_look || link.role != Role::Live,
                ))
            }
            SegmentStorage::DbArchive(database, shelved, dir) => {
                let path = if shelved.cold {
                    dir.join("cold")
                } else {
                    dir.clone()
                }
                .join(&shelved.name);
                let layout = if shelved.cold {
                    Layout::Rows
                } else {
                    Layout::Lines
                };
                let unpack = || match database.blob(shelved)? {
                    Some(blob) => archive::unpack_blob(&path, &blob, layout),
                    // The database names this file, so it has not merely moved.
                    None if !path.exists() => {
                        Err(Refused::new(&path, "there is no such file").into())
                    }
                    None => archive::unpack_file(&path, layout),
                };
                Ok(Source::file(
                    self.refusals.unless_refused(&path, unpack)?,
                    path.display().to_string(),
                    true,
                ))
            }
        }
    }

    /// A link's source, or `None` for an archive that is refused, which is noted in `refused`.
    pub(crate) fn readable(&mut self, link: usize) -> Result<Option<&mut Source>> {
        if let Err(error) = self.source(link) {
            self.refused = Some(error.downcast()?);
            return Ok(None);
        }
        self.source(link).map(Some)
    }

    /// Puts the links that `is_early` picks before the others.
    pub(crate) fn move_to_front(&mut self, is_early: impl Fn(&Segment) -> bool) {
        if !self.links.is_sorted_by_key(|link| !is_early(link)) {
            self.links.sort_by_key(|link| !is_early(link));
            self.open.clear();
        }
    }

    /// The newest link, which is where the session's present state is.
    pub(crate) fn last(&mut self) -> Result<Option<&mut Source>> {
        self.links
            .len()
            .checked_sub(1)
            .map(|last| self.source(last))
            .transpose()
    }

    /// Drops each `.bak` file that the link after it was not cut from.
    pub(crate) fn drop_strays(&mut self) -> Result<()> {
        for at in (0..self.links.len()).rev() {
            if self.links[at].role != Role::Trimmed || self.links[at].vetted {
                continue;
            }
            if at + 1 < self.links.len() && self.leads_to_next(at)? {
                self.links[at].vetted = true;
                continue;
            }
            self.links.remove(at);
            self.open.retain(|opened| opened.link != at);
            for opened in self.open.iter_mut().filter(|opened| opened.link > at) {
                opened.link -= 1;
            }
        }
        Ok(())
    }

    /// Whether a link holds the first entry of the link after it.
    fn leads_to_next(&mut self, link: usize) -> Result<bool> {
        let mut first = None;
        if let Some(next) = self.readable(link + 1)? {
            next.walk(0, |_, line| {
                first = with_entry(line, |entry, line| {
                    (!entry.is_header()).then(|| identity(&entry, line))
                })
                .flatten();
                Ok(first.is_none())
            })?;
        }
        let mut found = false;
        if let Some(source) = self.readable(link)? {
            source.walk_back(u64::MAX, |_, line| {
                found = first.is_none()
                    || with_entry(line, |entry, line| identity(&entry, line)) == first;
                Ok(!found)
            })?;
        }
        Ok(found)
    }

    /// The time of the first entry, to put transcripts in order.
    pub fn started(&mut self) -> Option<Time> {
        let mut time = None;
        let first = |entry: crate::openclaw::Entry, _: &str| entry.time();
        if let Some(Segment {
            holder: SegmentStorage::File(path),
            ..
        }) = self.links.first()
            && !self.refusals.has(path)
        {
            return with_entry(
                Ok(crate::openclaw::storage::first_line::FirstLine::of(path)
                    .ok()?
                    .text
                    .as_bytes()),
                first,
            )
            .flatten()
            .or(self.modified);
        }
        let walked = self.source(0).ok()?.walk(0, |_, line| {
            time = with_entry(line, first).flatten();
            Ok(false)
        });
        walked.ok().and(time).or(self.modified)
    }

    /// Whether an error means only that a file was renamed or removed since the store was scanned.
    pub fn has_moved(error: &anyhow::Error) -> bool {
        error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::NotFound)
    }
}
