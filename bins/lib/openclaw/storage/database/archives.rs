//! The archives that the database lists. Each is kept in a blob, or in a file that its row names.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rusqlite::named_params;

use super::Database;
use crate::openclaw::storage::archive::{self, Layout, Refused, SIZE_LIMIT};
use crate::openclaw::storage::errors::may_exist;
use crate::openclaw::storage::files::Role;

#[derive(Clone, Copy, PartialEq)]
pub enum ArchiveKind {
    /// The transcript was deleted or reset.
    Ended,
    /// The transcript was idle for long, and its rows come back when it is used again.
    Cold,
}

impl ArchiveKind {
    fn table(self) -> &'static str {
        match self {
            ArchiveKind::Ended => "session_transcript_archives",
            ArchiveKind::Cold => "session_transcript_cold_archives",
        }
    }

    fn layout(self) -> Layout {
        match self {
            ArchiveKind::Ended => Layout::Lines,
            ArchiveKind::Cold => Layout::Rows,
        }
    }
}

/// A transcript whose rows have been packed away.
#[derive(Clone, PartialEq)]
pub struct DbArchive {
    pub session: String,
    /// The name of its file, whether or not there is one.
    pub name: String,
    pub kind: ArchiveKind,
}

impl DbArchive {
    /// Where its file is, if it has one.
    pub fn path(&self, sessions_dir: &Path) -> PathBuf {
        match self.kind {
            ArchiveKind::Ended => sessions_dir.join(&self.name),
            ArchiveKind::Cold => sessions_dir.join("cold").join(&self.name),
        }
    }

    /// A cold transcript is live, since its session may go on.
    pub fn role(&self) -> Role {
        match self.kind {
            ArchiveKind::Ended => Role::of(&self.name).unwrap_or(Role::Live),
            ArchiveKind::Cold => Role::Live,
        }
    }
}

impl Database {
    pub fn archives(&self) -> Result<Vec<DbArchive>> {
        let mut archives = Vec::new();
        for kind in [ArchiveKind::Ended, ArchiveKind::Cold] {
            let table = kind.table();
            if !self.schema.has(table, "archive_name") {
                continue;
            }
            let sql = format!("SELECT session_id, archive_name FROM {table}");
            let of_this_kind = self.all_rows(&sql, [], |row| {
                Ok(DbArchive {
                    session: row.get("session_id")?,
                    name: row.get("archive_name")?,
                    kind,
                })
            })?;
            archives.extend(of_this_kind);
        }
        Ok(archives)
    }

    /// Unpacks an archive from its blob, or else from its file, which is at `path`.
    pub fn unpack_archive(&self, archive: &DbArchive, path: &Path) -> Result<File> {
        let layout = archive.kind.layout();
        if let Some(blob) = self.blob(archive)? {
            return archive::unpack_blob(path, &blob, layout);
        }
        if !may_exist(path) {
            // The database names this file, so it has not merely been renamed since the last scan.
            bail!(Refused::new(path, "there is no such file"));
        }
        archive::unpack_file(path, layout)
    }

    /// An archive's bytes, unless it is kept only in a file.
    fn blob(&self, archive: &DbArchive) -> Result<Option<Vec<u8>>> {
        let table = archive.kind.table();
        if !self.schema.has(table, "archive_blob") {
            return Ok(None);
        }
        let params = named_params! { ":name": archive.name };
        let sql = format!("SELECT length(archive_blob) FROM {table} WHERE archive_name = :name");
        let size: Option<i64> = self.value(&sql, params)?.flatten();
        if size > Some(SIZE_LIMIT as i64) {
            let reason = format!("it is over {} MiB", SIZE_LIMIT >> 20);
            bail!(Refused::new(Path::new(&archive.name), reason));
        }
        let sql = format!("SELECT archive_blob FROM {table} WHERE archive_name = :name");
        Ok(self.value(&sql, params)?.flatten())
    }
}
