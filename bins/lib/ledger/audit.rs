//! The audit log: a line of JSON for each thing that was done to OpenClaw, or refused.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use fs2::FileExt;
use serde::Serialize;

use crate::sys::files::{private_dir, private_file};

/// A log of this size becomes `audit.log.1`, in place of the one before.
const FULL_SIZE: u64 = 16 << 20;

/// Adds a line. Several programs may do so at once.
pub fn append(state_dir: &Path, line: &impl Serialize) -> Result<()> {
    private_dir(state_dir)?;
    let path = state_dir.join("audit.log");
    let line = serde_json::to_string(line)? + "\n";
    write(&path, &line).with_context(|| format!("cannot write {}", path.display()))
}

fn write(path: &Path, line: &str) -> io::Result<()> {
    let mut file = private_file().append(true).open(path)?;
    file.write_all(line.as_bytes())?;
    if file.metadata()?.len() >= FULL_SIZE {
        set_aside(&file, path)?;
    }
    Ok(())
}

fn set_aside(full: &File, path: &Path) -> io::Result<()> {
    full.lock_exclusive()?;
    // Another writer may have done it meanwhile, and then the name belongs to a new file.
    if fs::metadata(path).is_ok_and(|named| named.len() >= FULL_SIZE) {
        fs::rename(path, path.with_extension("log.1"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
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
