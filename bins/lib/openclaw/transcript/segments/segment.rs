//! One piece of a transcript: a file, the rows in a database, an archive that the database lists, or
//! the messages that a gateway gives.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use super::Fetch;
use crate::openclaw::storage::archive::Refusals;
use crate::openclaw::storage::database::{Database, DbArchive};
use crate::openclaw::storage::files::{self, Role};
use crate::openclaw::storage::source::{Source, UnendedLine};

pub enum SegmentStorage {
    File(PathBuf),
    Rows(Rc<Database>),
    DbArchive {
        database: Rc<Database>,
        archive: DbArchive,
        /// Where the archive is if the database does not hold it.
        path: PathBuf,
    },
    Gateway(Fetch),
}

pub struct Segment {
    pub storage: SegmentStorage,
    pub role: Role,
    /// It is what a trim left, and the next segment is known to have been cut from it.
    pub(super) leads_to_next: bool,
}

impl Segment {
    pub fn new(storage: SegmentStorage, role: Role) -> Segment {
        Segment {
            storage,
            role,
            leads_to_next: false,
        }
    }

    /// Its path, if it is a file of the `sessions` directory.
    pub fn file(&self) -> Option<&Path> {
        match &self.storage {
            SegmentStorage::File(path) => Some(path),
            _ => None,
        }
    }

    /// Whether nothing is added to it. Reading it may then mean unpacking it.
    pub fn is_archive(&self) -> bool {
        self.role != Role::Live || matches!(self.storage, SegmentStorage::DbArchive { .. })
    }

    /// `if_live` applies only to a file that may still grow.
    pub(super) fn open(
        &self,
        session: &str,
        refusals: &Refusals,
        if_live: UnendedLine,
    ) -> Result<Source> {
        let unended = if self.is_archive() {
            UnendedLine::TakeIfWhole
        } else {
            if_live
        };
        match &self.storage {
            SegmentStorage::Gateway(fetch) => fetch.open(),
            SegmentStorage::Rows(database) => Ok(Source::from_rows(database.clone(), session)),
            SegmentStorage::File(path) => {
                let file = refusals.unless_refused(path, || files::open(path))?;
                Ok(Source::from_file(file, path.display().to_string(), unended))
            }
            SegmentStorage::DbArchive {
                database,
                archive,
                path,
            } => {
                let file =
                    refusals.unless_refused(path, || database.unpack_archive(archive, path))?;
                Ok(Source::from_file(file, path.display().to_string(), unended))
            }
        }
    }
}
