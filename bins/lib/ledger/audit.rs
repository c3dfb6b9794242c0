//! The audit log: a line of JSON for each thing that was done to OpenClaw, or refused.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::journal::Journal;
use crate::sys::files::private_dir;

/// A log of this size becomes `audit.log.1`, in place of the one before.
const FULL_SIZE: u64 = 16 << 20;

/// Adds a line. Several programs may do so at once.
pub fn append(state_dir: &Path, line: &impl Serialize) -> Result<()> {
    private_dir(state_dir)?;
    let journal = Journal {
        path: state_dir.join("audit.log"),
        full_size: FULL_SIZE,
    };
    journal.append(line)
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};

    use super::*;

    #[test]
    fn a_full_log_is_set_aside_with_its_last_line() {
        let dir = tempfile::tempdir().unwrap();
        let log = dir.path().join("audit.log");
        File::create(&log).unwrap().set_len(FULL_SIZE - 1).unwrap();
        append(dir.path(), &"last").unwrap();
        append(dir.path(), &"first").unwrap();
        let older = fs::read(dir.path().join("audit.log.1")).unwrap();
        assert!(older.ends_with(b"\"last\"\n"));
        assert_eq!(fs::read_to_string(log).unwrap(), "\"first\"\n");
    }
}
