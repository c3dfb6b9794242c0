//! A file of JSON lines beside the ledger, which several programs may add to at once.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use fs2::FileExt;
use serde::Serialize;

use crate::sys::files::private_file;

pub(super) struct Journal {
    /// It ends in `.log`.
    pub path: PathBuf,
    /// A file of this size becomes the older one, in place of the one before.
    pub full_size: u64,
}

impl Journal {
    pub fn older_path(&self) -> PathBuf {
        self.path.with_extension("log.1")
    }

    pub fn append(&self, line: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(line)? + "\n";
        self.write(&line)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn write(&self, line: &str) -> io::Result<()> {
        let mut file = private_file().append(true).open(&self.path)?;
        file.write_all(line.as_bytes())?;
        if file.metadata()?.len() >= self.full_size {
            self.set_aside(&file)?;
        }
        Ok(())
    }

    fn set_aside(&self, full: &File) -> io::Result<()> {
        full.lock_exclusive()?;
        // Another writer may have done it meanwhile, and then the name belongs to a new file.
        if fs::metadata(&self.path).is_ok_and(|named| named.len() >= self.full_size) {
            fs::rename(&self.path, self.older_path())?;
        }
        Ok(())
    }
}
