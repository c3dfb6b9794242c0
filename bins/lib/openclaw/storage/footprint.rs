//! Telling that a file or a database has not changed, without opening it.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, FileType};

use super::errors::is_absent;
use crate::openclaw::hashing::hash;
use crate::sys::time::Time;

/// A commit becomes visible some time after its write to the log, when the writer has synced it.
const SETTLING_TIME: Duration = Duration::from_secs(5);

/// What the file system says of a database's file and its write-ahead log.
#[derive(Clone, Copy, PartialEq)]
pub struct Footprint {
    /// Changes at a checkpoint or a restore, and at each commit of a database that has no log.
    pub file_stamp: u64,
    log_stamp: Option<u64>,
    last_written: SystemTime,
}

impl Footprint {
    /// `None` if there is no such file.
    pub fn of(path: &Path) -> io::Result<Option<Footprint>> {
        match Footprint::read(path) {
            Err(error) if is_absent(&error) => Ok(None),
            footprint => footprint.map(Some),
        }
    }

    fn read(path: &Path) -> io::Result<Footprint> {
        // SQLite keeps the log beside the target of a symbolic link.
        let path = path.canonicalize()?;
        let file = path.metadata()?;
        let mut log_path = path.into_os_string();
        log_path.push("-wal");
        // A reader leaves an empty log where there was none.
        let log = Path::new(&log_path)
            .metadata()
            .ok()
            .filter(|log| log.len() > 0);
        let log_written = log.as_ref().and_then(|log| log.modified().ok());
        // A copy can keep a file's size and its time of modification, but not its time of change.
        let changed = [file.ctime(), file.ctime_nsec()].map(i64::to_le_bytes);
        Ok(Footprint {
            file_stamp: stamp(&file) ^ hash(changed.as_flattened()),
            log_stamp: log.as_ref().map(stamp),
            last_written: file
                .modified()?
                .max(log_written.unwrap_or(SystemTime::UNIX_EPOCH)),
        })
    }

    /// Whether the last write is so old that a query sees all of it, and that another write would
    /// change the footprint.
    pub fn is_settled(&self) -> bool {
        self.last_written
            .elapsed()
            .is_ok_and(|age| age > SETTLING_TIME)
    }
}

/// A number that changes when a file is written or replaced.
pub fn stamp(file: &Metadata) -> u64 {
    let numbers = [
        file.ino(),
        file.len(),
        file.mtime() as u64,
        file.mtime_nsec() as u64,
    ];
    hash(numbers.map(u64::to_le_bytes).as_flattened())
}

/// What the file system says of a transcript's file.
#[derive(Clone, Copy)]
pub struct FileState {
    /// Changes when the file is written or replaced. Positions store it.
    pub stamp: u64,
    pub modified: Time,
}

impl FileState {
    /// `None` unless `dir` has a regular file of this name. Asking by the open directory saves
    /// resolving its path for each of thousands of files.
    pub fn of(dir: &File, name: &str) -> Option<FileState> {
        let file = rustix::fs::statat(dir, name, AtFlags::empty()).ok()?;
        if !FileType::from_raw_mode(file.st_mode).is_file() {
            return None;
        }
        // The types of these fields differ between systems, and `i128` holds them all.
        let numbers = [
            file.st_ino as i128,
            file.st_size as i128,
            file.st_mtime as i128,
            file.st_mtime_nsec as i128,
        ];
        let numbers = numbers.map(|number| number as i64);
        let [_, _, seconds, nanoseconds] = numbers;
        let milliseconds = seconds
            .saturating_mul(1000)
            .saturating_add(nanoseconds / 1_000_000);
        Some(FileState {
            stamp: hash(numbers.map(i64::to_le_bytes).as_flattened()),
            modified: Time(milliseconds),
        })
    }
}
