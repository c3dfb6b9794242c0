//! Failures to read a store that callers treat in a way of their own.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

/// SQLite could not open or query an agent's database.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
struct UnreadableDatabase {
    path: PathBuf,
    cause: rusqlite::Error,
}

pub(super) fn unreadable_database(path: &Path, cause: rusqlite::Error) -> anyhow::Error {
    let path = path.to_owned();
    UnreadableDatabase { path, cause }.into()
}

/// Whether a store could not be opened for lack of permission.
pub fn is_access_denied(error: &anyhow::Error) -> bool {
    error.chain().any(|link| {
        if let Some(error) = link.downcast_ref::<io::Error>() {
            return error.kind() == io::ErrorKind::PermissionDenied;
        }
        // SQLite does not say why it cannot open a file, but we ask only for files that exist.
        link.downcast_ref::<UnreadableDatabase>()
            .is_some_and(|error| error.cause.sqlite_error_code() == Some(ErrorCode::CannotOpen))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn database_error(code: i32) -> anyhow::Error {
        let cause = rusqlite::Error::SqliteFailure(rusqlite::ffi::Error::new(code), None);
        unreadable_database(Path::new("agent.sqlite"), cause)
    }

    fn file_error(kind: io::ErrorKind) -> anyhow::Error {
        anyhow::Error::from(io::Error::from(kind)).context("cannot read sessions")
    }

    #[test]
    fn a_lack_of_permission_is_told_from_other_failures() {
        assert!(is_access_denied(&file_error(
            io::ErrorKind::PermissionDenied
        )));
        assert!(is_access_denied(&database_error(
            rusqlite::ffi::SQLITE_CANTOPEN
        )));
        assert!(!is_access_denied(&file_error(io::ErrorKind::NotFound)));
        assert!(!is_access_denied(&database_error(
            rusqlite::ffi::SQLITE_BUSY
        )));
    }
}
