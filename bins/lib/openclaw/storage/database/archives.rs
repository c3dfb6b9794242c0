//! The archives that the database lists. Each is kept in a blob, or in a file that its row names.
//!
//! From schema 37 a large cold archive is in chunks. Each chunk is kept in the same two ways, and the
//! archive's own name and blob then stand for nothing.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rusqlite::named_params;

use super::Database;
use crate::openclaw::storage::archive::{Layout, Refused, SIZE_LIMIT, Unpacking};
use crate::openclaw::storage::errors::may_exist;
use crate::openclaw::storage::files::Role;

const CHUNKS: &str = "session_transcript_cold_archive_chunks";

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

    /// Unpacks an archive. `path` is where its file is, if it has one.
    pub fn unpack_archive(&self, archive: &DbArchive, path: &Path) -> Result<File> {
        let mut unpacking = Unpacking::new(path, archive.kind.layout())?;
        let chunks = self.chunk_names(archive)?;
        if chunks.is_empty() {
            self.unpack_piece(archive.kind.table(), &archive.name, path, &mut unpacking)?;
        }
        for name in chunks {
            self.unpack_piece(CHUNKS, &name, &path.with_file_name(&name), &mut unpacking)?;
        }
        Ok(unpacking.into_file())
    }

    /// In order. There are none if the archive is in one piece.
    fn chunk_names(&self, archive: &DbArchive) -> Result<Vec<String>> {
        if archive.kind != ArchiveKind::Cold || !self.schema.has(CHUNKS, "chunk_index") {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT archive_name FROM {CHUNKS} WHERE session_id = :session ORDER BY chunk_index"
        );
        self.all_rows(&sql, named_params! { ":session": archive.session }, |row| {
            row.get(0)
        })
    }

    /// Unpacks an archive or a chunk from its blob, or else from its file.
    fn unpack_piece(
        &self,
        table: &str,
        name: &str,
        path: &Path,
        unpacking: &mut Unpacking,
    ) -> Result<()> {
        if let Some(blob) = self.blob(table, name)? {
            return unpacking.add_blob(path, &blob);
        }
        if !may_exist(path) {
            // The database names this file, so it has not merely been renamed since the last scan.
            bail!(Refused::new(path, "there is no such file"));
        }
        unpacking.add_file(path)
    }

    /// The bytes of an archive or a chunk, unless it is kept only in a file.
    fn blob(&self, table: &str, name: &str) -> Result<Option<Vec<u8>>> {
        if !self.schema.has(table, "archive_blob") {
            return Ok(None);
        }
        let params = named_params! { ":name": name };
        let sql = format!("SELECT length(archive_blob) FROM {table} WHERE archive_name = :name");
        let size: Option<i64> = self.value(&sql, params)?.flatten();
        if size > Some(SIZE_LIMIT as i64) {
            let reason = format!("it is over {} MiB", SIZE_LIMIT >> 20);
            bail!(Refused::new(Path::new(name), reason));
        }
        let sql = format!("SELECT archive_blob FROM {table} WHERE archive_name = :name");
        Ok(self.value(&sql, params)?.flatten())
    }
}
