//! Locks in the state directory. The kernel frees one when its holder dies, however it dies.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use fs2::FileExt;

use super::files::FileId;
use super::{Displaced, LockName};
use crate::sys::files::{private_dir, private_file};

/// How often [`Lock::take`] tries. [`Lock::state`] has a free lock for an instant, and so may a
/// process that is just ending.
const TRIES: u32 = 15;
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// A lock that we have, until this is dropped.
pub struct Lock {
    file: File,
    path: PathBuf,
}

/// Whether anybody has a lock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LockState {
    Free,
    /// The process with this id has it.
    TakenBy(i32),
    /// Its holder has not written its id, or could not.
    TakenUnsigned,
}

fn path_of(state_dir: &Path, name: &LockName) -> PathBuf {
    // A `--name` may hold a slash.
    let escaped = name.to_string().replace('%', "%25").replace('/', "%2F");
    state_dir.join("locks").join(escaped + ".lock")
}

fn open(state_dir: &Path, path: &Path) -> Result<File> {
    private_dir(&state_dir.join("locks"))?;
    private_file()
        .open(path)
        .with_context(|| format!("cannot open {}", path.display()))
}

impl Lock {
    /// Takes the lock if it is free, and signs it with our process id.
    pub fn try_take(state_dir: &Path, name: &LockName) -> Result<Option<Lock>> {
        let path = path_of(state_dir, name);
        let mut file = open(state_dir, &path)?;
        match file.try_lock_exclusive() {
            Err(error) if error.kind() == fs2::lock_contended_error().kind() => return Ok(None),
            result => result.with_context(|| format!("cannot lock {}", path.display()))?,
        }
        // On a full disk the signature cannot be written, and the lock works without it.
        let _ = file
            .set_len(0)
            .and_then(|()| writeln!(file, "{}", std::process::id()));
        Ok(Some(Lock { file, path }))
    }

    /// Takes the lock, or says who has it. `what` names the thing that it guards.
    pub fn take(state_dir: &Path, name: &LockName, what: &str, advice: &str) -> Result<Lock> {
        for _ in 0..TRIES {
            if let Some(lock) = Lock::try_take(state_dir, name)? {
                return Ok(lock);
            }
            sleep(RETRY_INTERVAL);
        }
        match Lock::state(state_dir, name) {
            LockState::TakenBy(pid) => bail!("{what} is locked by process {pid}: {advice}"),
            _ => bail!("{what} is locked by another process: {advice}"),
        }
    }

    /// Takes the lock, however long that takes.
    pub fn wait(state_dir: &Path, name: &LockName) -> Result<Lock> {
        let path = path_of(state_dir, name);
        let file = open(state_dir, &path)?;
        file.lock_exclusive()
            .with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Lock { file, path })
    }

    /// Frees the lock and deletes its file. A process that is already waiting and one that comes later
    /// may then both get it, so this is for a lock that has nothing left to guard.
    pub fn remove(self) {
        fs::remove_file(&self.path).ok();
    }

    /// Fails if the lock's file has been deleted, moved or replaced, so that it keeps nobody out.
    pub fn check_in_place(&self) -> Result<(), Displaced> {
        if FileId::at(&self.path) == FileId::of(&self.file) {
            return Ok(());
        }
        Err(Displaced {
            path: self.path.clone(),
            held_data: false,
        })
    }

    /// Who has the lock. The kernel is asked first, because the file outlasts the process that signed it.
    pub fn state(state_dir: &Path, name: &LockName) -> LockState {
        let path = path_of(state_dir, name);
        let is_taken = File::open(&path).is_ok_and(|file| FileExt::try_lock_shared(&file).is_err());
        if !is_taken {
            return LockState::Free;
        }
        let signature = fs::read_to_string(path).unwrap_or_default();
        match signature.trim().parse() {
            Ok(pid) => LockState::TakenBy(pid),
            Err(_) => LockState::TakenUnsigned,
        }
    }
}
