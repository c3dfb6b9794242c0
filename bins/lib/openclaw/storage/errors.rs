//! Failures to read a store that callers treat in a way of their own.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;
use rustix::fs::Access;
use rustix::io::Errno;

/// What follows the news that sessions are in PostgreSQL.
pub const POSTGRESQL_ADVICE: &str =
    "which oc reads only through the gateway: give its ws:// URL, or set OC_SOURCE=gateway";

/// SQLite could not open or query an agent's database.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
struct UnreadableDatabase {
    path: PathBuf,
    cause: rusqlite::Error,
}

/// A database cannot be read, because nothing can be made in its directory.
#[derive(Debug, thiserror::Error)]
#[error(
    "cannot read {}, since SQLite must make its -wal and -shm files beside it",
    database.display()
)]
struct ReadOnlyDirectory {
    database: PathBuf,
    directory: PathBuf,
}

impl ReadOnlyDirectory {
    fn is_ours(&self) -> bool {
        let user = rustix::process::geteuid().as_raw();
        let metadata = self.directory.metadata();
        metadata.is_ok_and(|metadata| metadata.uid() == user)
    }
}

pub(super) fn unreadable_database(path: &Path, cause: rusqlite::Error) -> anyhow::Error {
    let may_be_denied = matches!(
        cause.sqlite_error_code(),
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly)
    );
    if may_be_denied && let Some(denial) = find_denial(path) {
        return denial;
    }
    let path = path.to_owned();
    UnreadableDatabase { path, cause }.into()
}

/// SQLite does not say why it cannot open a database, so this asks the system, without opening it.
fn find_denial(database: &Path) -> Option<anyhow::Error> {
    for suffix in ["", "-wal", "-shm"] {
        let mut file = database.as_os_str().to_owned();
        file.push(suffix);
        if let Err(denied @ Errno::ACCESS) = rustix::fs::access(&file, Access::READ_OK) {
            let what = format!("cannot read {}", file.display());
            return Some(anyhow::Error::from(io::Error::from(denied)).context(what));
        }
    }
    let directory = database.parent()?;
    let denied = rustix::fs::access(directory, Access::WRITE_OK).err()?;
    if !matches!(denied, Errno::ACCESS | Errno::ROFS) {
        return None;
    }
    let what = ReadOnlyDirectory {
        database: database.to_owned(),
        directory: directory.to_owned(),
    };
    Some(anyhow::Error::from(io::Error::from(denied)).context(what))
}

fn database_code(error: &anyhow::Error) -> Option<ErrorCode> {
    let error = error.downcast_ref::<UnreadableDatabase>()?;
    error.cause.sqlite_error_code()
}

fn system_error(error: &anyhow::Error) -> Option<&io::Error> {
    error.chain().find_map(|link| link.downcast_ref())
}

/// Whether a store could not be opened for lack of permission.
fn is_access_denied(error: &anyhow::Error) -> bool {
    // We ask SQLite only for files that exist.
    database_code(error) == Some(ErrorCode::CannotOpen)
        || system_error(error).is_some_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

/// Whether a writer has the database locked.
pub fn is_locked(error: &anyhow::Error) -> bool {
    matches!(
        database_code(error),
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked)
    )
}

/// Whether the system or SQLite refused, as opposed to our refusing some line or archive.
pub fn is_failure_to_read(error: &anyhow::Error) -> bool {
    database_code(error).is_some()
        || is_access_denied(error)
        || system_error(error).is_some_and(|error| error.raw_os_error().is_some())
}

/// An error's text, with the way out if the system or SQLite gave none.
pub fn explain(error: &anyhow::Error) -> String {
    let is_damaged = matches!(
        database_code(error),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
    );
    let kind = system_error(error).map(io::Error::kind);
    let way_out = if let Some(read_only) = error.downcast_ref::<ReadOnlyDirectory>()
        && kind == Some(io::ErrorKind::PermissionDenied)
        && read_only.is_ours()
    {
        &format!("run `chmod u+w {}`", read_only.directory.display())
    } else if is_access_denied(error) {
        "run oc as the user that runs OpenClaw"
    } else if is_damaged {
        "run `openclaw doctor`, or restore it from a backup"
    } else if is_locked(error) {
        "let the program that has it locked finish, or stop it"
    } else if kind == Some(io::ErrorKind::ReadOnlyFilesystem) {
        "mount its directory for writing"
    } else {
        return format!("{error:#}");
    };
    format!("{error:#}: {way_out}")
}

/// Whether an error says only that there is nothing at a path.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}

/// Unlike [`Path::exists`], this is true where we may not look, so that a read reports the cause.
pub fn may_exist(path: &Path) -> bool {
    !path.metadata().is_err_and(|error| is_absent(&error))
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
