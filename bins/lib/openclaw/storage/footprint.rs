//! Telling that a database has not changed, without opening it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::openclaw::hash;

/// A commit becomes visible some time after its write to the log, when the writer has synced it.
const SETTLING: Duration = Duration::from_secs(5);

/// What the file system says of a database's file and its write-ahead log.
#[derive(Clone, Copy, PartialEq)]
pub struct Footprint {
    /// Changes at a checkpoint or a restore, and at each commit of a database that has no log.
    pub file: u64,
    log: Option<u64>,
    written: SystemTime,
}

impl Footprint {
    /// `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Footprint> {
        // SQLite keeps the log beside the target of a symbolic link.
        let path = path.canonicalize().ok()?;
        let file = path.metadata().ok()?;
        let mut log_path = path.into_os_string();
        log_path.push("-wal");
        // A reader leaves an empty log where there was none.
        let log = Path::new(&log_path)
            .metadata()
            .ok()
            .filter(|log| log.len() > 0);
        let written = log
            .iter()
            .chain([&file])
            .filter_map(|about| about.modified().ok())
            .max()?;
        // A copy can keep a file's size and its time of modification, but not its time of change.
        let changed = [file.ctime(), file.ctime_nsec()].map(i64::to_le_bytes);
        Some(Footprint {
            file: stamp(&file) ^ hash(changed.as_flattened()),
            log: log.as_ref().map(stamp),
            written,
        })
    }

    /// Whether the last write is so old that a look sees all of it, and that another would show.
    pub fn is_settled(&self) -> bool {
        self.written.elapsed().is_ok_and(|age| age > SETTLING)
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
