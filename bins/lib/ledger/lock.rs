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

pub struct Lock {
    file: File,
    path: PathBuf,
}

fn path(state_dir: &Path, name: &LockName) -> PathBuf {
    state_dir
        .join("locks")
        .join(name.to_string().replace('%', "%25").replace('/', "%2F") + ".lock")
}

fn open(state_dir: &Path, name: &LockName) -> Result<File> {
    private_dir(&state_dir.join("locks"))?;
    let path = path(state_dir, name);
    private_file()
        .open(&path)
        .with_context(|| format!("cannot open {}", path.display()))
}

impl Lock {
    /// Takes the lock if it is free, and signs it with our process id.
    pub fn try_take(state_dir: &Path, name: &LockName) -> Result<Option<Lock>> {
        let mut file = open(state_dir, name)?;
        match file.try_lock_exclusive() {
            Err(error) if error.kind() == fs2::lock_contended_error().kind() => return Ok(None),
            result => result
                .with_context(|| format!("cannot lock {}", path(state_dir, name).display()))?,
        }
        // The lock holds on a full disk too, unsigned.
        let _ = file
            .set_len(0)
            .and_then(|()| writeln!(file, "{}", std::process::id()));
        Ok(Some(Lock {
            file,
            path: path(state_dir, name),
        }))
    }

    /// Takes the lock, or says who has it. `what` names the thing that it guards.
    pub fn take(state_dir: &Path, name: &LockName, what: &str, advice: &str) -> Result<Lock> {
        // `holder` has the lock for an instant, and so may a process that is just ending.
        for _ in 0..15 {
            if let Some(lock) = Lock::try_take(state_dir, name)? {
                return Ok(lock);
            }
            sleep(Duration::from_millis(20));
        }
        let holder = Lock::holder(state_dir, name)
            .flatten()
            .map_or("another process".into(), |pid| format!("process {pid}"));
        bail!("{what} is locked by {holder}: {advice}")
    }

    pub(super) fn wait(state_dir: &Path, name: &LockName) -> Result<Lock> {
        let file = open(state_dir, name)?;
        file.lock_exclusive()
            .with_context(|| format!("cannot lock {}", path(state_dir, name).display()))?;
        Ok(Lock {
            file,
            path: path(state_dir, name),
        })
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

    /// `None` if the lock is free, whatever its file says; otherwise the holder's id, once signed.
    pub fn holder(state_dir: &Path, name: &LockName) -> Option<Option<i32>> {
        let path = path(state_dir, name);
        FileExt::try_lock_shared(&File::open(&path).ok()?).err()?;
        Some(
            fs::read_to_string(path)
                .ok()
                .and_then(|pid| pid.trim().parse().ok()),
        )
    }
}
