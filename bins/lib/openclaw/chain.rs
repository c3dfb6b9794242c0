//! One transcript, as the files and rows that hold it, oldest first.
//!
//! Usually there is one link. A cut leaves the old file beside the new one, a reset or a deletion
//! leaves an archive, and cold storage moves rows into one. Links may overlap.

use std::io::{self, BufReader};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, bail};

use super::database::{Database, Shelved};
use super::files::{self, Role};
use super::sieve::{identity, with_entry};
use super::source::Source;
use crate::time::Time;

pub(super) enum Holder {
    File(PathBuf),
    Rows(Rc<Database>),
    /// With the `sessions` directory, where the archive is when the database does not hold it.
    Shelved(Rc<Database>, Shelved, PathBuf),
}

pub(super) struct Link {
    pub holder: Holder,
    pub role: Role,
    /// When it was put aside.
    pub time: Option<Time>,
    source: Option<Source>,
}

impl Link {
    pub fn new(holder: Holder, role: Role, time: Option<Time>) -> Link {
        Link { holder, role, time, source: None }
    }
}

pub struct Chain {
    pub(super) id: String,
    pub(super) links: Vec<Link>,
    /// When it last changed, as far as the store can tell without reading it.
    pub(super) modified: Option<Time>,
    /// Take a last line that lacks its newline, since nobody will wait for that.
    pub last_look: bool,
}

impl Chain {
    /// Opens a link when it is first needed, since an archive has to be unpacked.
    pub(super) fn source(&mut self, at: usize) -> Result<&mut Source> {
        let link = self.links.get_mut(at).context("no transcript")?;
        let source = match (link.source.take(), &link.holder) {
            (Some(source), _) => source,
            (_, Holder::Rows(database)) => Source::rows(database.clone(), &self.id),
            (_, Holder::File(path)) => {
                let file = files::open(path).with_context(|| format!("cannot read {}", path.display()))?;
                Source::file(file, path.display().to_string(), self.last_look || link.role != Role::Live)
            }
            (_, Holder::Shelved(database, shelved, dir)) => {
                let path = if shelved.cold { dir.join("cold") } else { dir.clone() }.join(&shelved.name);
                let file = match database.blob(shelved)? {
                    Some(blob) => files::unpack(&blob[..], shelved.cold),
                    None => {
                        std::fs::File::open(&path).and_then(|file| files::unpack(BufReader::new(file), shelved.cold))
                    }
                };
                match file {
                    Ok(file) => Source::file(file, path.display().to_string(), true),
                    Err(error) => bail!("cannot read the archive {}: {error}", path.display()),
                }
            }
        };
        Ok(link.source.insert(source))
    }

    /// The newest link, which is where the session's present state is.
    pub(super) fn last(&mut self) -> Result<Option<&mut Source>> {
        self.links.len().checked_sub(1).map(|last| self.source(last)).transpose()
    }

    /// Drops each `.bak` file that the link after it was not cut from.
    pub(super) fn drop_strays(&mut self) -> Result<()> {
        for at in (0..self.links.len()).rev() {
            if self.links[at].role != Role::Trimmed || self.links[at].source.is_some() {
                continue;
            }
            let (mut first, mut found) = (None, false);
            if at + 1 < self.links.len() {
                self.source(at + 1)?.walk(0, |_, line| {
                    first =
                        with_entry(line, |entry, line| (!entry.is_header()).then(|| identity(&entry, line))).flatten();
                    Ok(first.is_none())
                })?;
                self.source(at)?.walk_back(u64::MAX, |_, line| {
                    found = first.is_none() || with_entry(line, |entry, line| identity(&entry, line)) == first;
                    Ok(!found)
                })?;
            }
            if !found {
                self.links.remove(at);
            }
        }
        Ok(())
    }

    /// The time of the first entry, to put transcripts in order.
    pub fn started(&mut self) -> Option<Time> {
        let mut time = None;
        let first = |entry: super::Entry, _: &str| entry.time();
        if let Some(Link { holder: Holder::File(path), .. }) = self.links.first() {
            return with_entry(Ok(files::first_line(path).ok()?.0.as_bytes()), first).flatten().or(self.modified);
        }
        let walked = self.source(0).ok()?.walk(0, |_, line| {
            time = with_entry(line, first).flatten();
            Ok(false)
        });
        walked.ok().and(time).or(self.modified)
    }

    /// Whether an error means only that a file was renamed or removed since the store was scanned.
    pub fn has_moved(error: &anyhow::Error) -> bool {
        error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::NotFound)
    }
}
