//! Putting a new backup in the directory of backups.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::openclaw::Store;
use crate::openclaw::transcript::backup::{self, Digest};
use crate::sys::files::private_dir;
use crate::sys::time::Time;
use crate::text;
use crate::wire::Session;

/// The most characters of a key in a file's name, which may have 255 bytes in all.
const MAX_KEY_IN_NAME: usize = 120;

/// A backup that has just been written and read back.
pub(super) struct NewBackup {
    pub(super) path: PathBuf,
    pub(super) digest: Digest,
}

/// Writes a backup, makes it durable, and reads it back. It has its name only once that has worked.
pub(super) fn save(dir: &Path, store: &mut Store, session: &Session) -> Result<NewBackup> {
    private_dir(dir)?;
    let mut file =
        NamedTempFile::new_in(dir).with_context(|| format!("cannot write in {}", dir.display()))?;
    let digest = backup::export(store, session, file.as_file_mut())?;
    file.as_file().sync_all()?;
    ensure!(digest.lines > 0, "the transcript is empty");
    ensure!(
        backup::read_back(file.path())? == digest,
        "it does not read back as it was written"
    );

    let path = dir.join(file_name(session.session.handle(), Time::now()));
    file.persist_noclobber(&path)?;
    // The new name survives a power cut only once the directory has been synced.
    File::open(dir)?.sync_all()?;
    Ok(NewBackup { path, digest })
}

/// A key is untrusted, so only its letters, digits and hyphens reach the name.
fn file_name(key: &str, made: Time) -> String {
    let is_unsafe = |c: char| !c.is_ascii_alphanumeric() && c != '-';
    let key = text::prefix(key, MAX_KEY_IN_NAME).replace(is_unsafe, "_");
    let made = made.to_string().replace(':', "-");
    format!("{key}.{made}.jsonl.zst")
}
