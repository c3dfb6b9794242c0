//! Knowing that the files which a program has open are still the ones at their paths.
//!
//! An open file outlives its name, so writes to a deleted ledger succeed and are lost. SQLite also
//! pairs a database with its `-wal` and `-shm` files by name alone, and a wrong pair damages it.
//!
//! Before SQLite opens the ledger, [`Paths::prepare`] clears away side files that belong to another
//! database. [`OpenFiles`] then notes which files were opened, and reports [`Displaced`] if one changes.

use std::fmt;
use std::fs::{self, File, Metadata};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use fs2::FileExt;
use serde::{Deserialize, Serialize};

use crate::sys::files::private_file;

/// How long the programs that have lost a `-wal` or `-shm` file get to notice that and leave.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(25);

/// The error of a program whose ledger or lock is not where it was opened.
#[derive(Debug)]
pub struct Displaced {
    pub path: PathBuf,
    /// Whether data may have been lost with it. A lock's file holds none.
    pub held_data: bool,
}

impl fmt::Display for Displaced {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} was deleted, moved or replaced while in use",
            self.path.display()
        )?;
        if self.held_data {
            f.write_str(", so positions and unsent messages may have been lost")?;
        }
        f.write_str(": start again")
    }
}

impl std::error::Error for Displaced {}

/// No other file can have these numbers for as long as this one is open.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    fn from_metadata(metadata: Metadata) -> FileId {
        FileId {
            device: metadata.dev(),
            inode: metadata.ino(),
        }
    }

    pub(super) fn at(path: &Path) -> Option<FileId> {
        path.metadata().ok().map(FileId::from_metadata)
    }

    pub(super) fn of(file: &File) -> Option<FileId> {
        file.metadata().ok().map(FileId::from_metadata)
    }
}

/// A database and its side files. One that is not in WAL mode has none.
#[derive(PartialEq, Serialize, Deserialize)]
struct FileIds {
    database: Option<FileId>,
    side_files: [Option<FileId>; 2],
}

pub(super) struct Paths {
    database: PathBuf,
    side_files: [PathBuf; 2],
    /// Each program that has the ledger open shares a lock on this file, which holds their [`FileIds`].
    users: PathBuf,
}

impl Paths {
    /// Makes the database's file if there is none, and sees to it that SQLite can safely open it.
    ///
    /// The caller has the lock that lets one program at a time open the ledger.
    pub(super) fn prepare(state_dir: &Path, database: &Path) -> Result<Paths> {
        if !database.exists() {
            private_file()
                .open(database)
                .with_context(|| format!("cannot make {}", database.display()))?;
        }
        // SQLite follows a symbolic link, and keeps the side files beside its target.
        let target = database
            .canonicalize()
            .with_context(|| format!("cannot find {}", database.display()))?;
        let side_files = ["-wal", "-shm"].map(|suffix| {
            let mut name = target.clone().into_os_string();
            name.push(suffix);
            PathBuf::from(name)
        });
        let paths = Paths {
            database: database.to_owned(),
            side_files,
            users: state_dir.join("locks/ledger.users"),
        };
        let is_new = database.metadata().is_ok_and(|file| file.len() == 0);
        if is_new {
            paths.remove_leftovers()?;
        }
        paths.wait_for_other_users()?;
        Ok(paths)
    }

    fn ids(&self) -> FileIds {
        let side_files = self.side_files.each_ref().map(|path| FileId::at(path));
        FileIds {
            database: FileId::at(&self.database),
            side_files,
        }
    }

    /// The files that running programs have open, if any program does.
    fn ids_in_use(&self) -> Option<FileIds> {
        let users = File::open(&self.users).ok()?;
        if users.try_lock_exclusive().is_ok() {
            // A child that another thread is just starting would keep the lock past our close.
            FileExt::unlock(&users).ok();
            return None;
        }
        serde_json::from_slice(&fs::read(&self.users).ok()?).ok()
    }

    /// Returns once no running program has our database open with other side files than ours.
    fn wait_for_other_users(&self) -> Result<()> {
        let began = Instant::now();
        while let Some(in_use) = self.ids_in_use() {
            let present = self.ids();
            if present == in_use {
                break;
            }
            if present.database != in_use.database {
                self.remove_side_files_in_use(&present, &in_use)?;
                return remove(&self.users);
            }
            // Two sets of side files on one database would overwrite each other's pages.
            if began.elapsed() > PATIENCE {
                bail!(
                    "the -wal or -shm file of {} was deleted while in use: stop the oc programs that are running",
                    self.database.display()
                );
            }
            sleep(RETRY_INTERVAL);
        }
        Ok(())
    }

    /// Removes the side files of a database that has been replaced while a program has it open.
    fn remove_side_files_in_use(&self, present: &FileIds, in_use: &FileIds) -> Result<()> {
        for (side, path) in self.side_files.iter().enumerate() {
            if present.side_files[side] == in_use.side_files[side] {
                remove(path)?;
            }
        }
        Ok(())
    }

    /// Removes what a deleted database has left behind.
    fn remove_leftovers(&self) -> Result<()> {
        for path in &self.side_files {
            remove(path)?;
        }
        remove(&self.users)
    }
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// The files of an open ledger.
pub(super) struct OpenFiles {
    paths: Paths,
    ids: FileIds,
    users_id: Option<FileId>,
    /// Kept open for its shared lock.
    _users: File,
}

impl OpenFiles {
    /// Notes which files SQLite has just opened, for us and for the programs that come later.
    pub(super) fn register(paths: Paths) -> Result<OpenFiles> {
        let cannot_lock = || format!("cannot lock {}", paths.users.display());
        let mut users = private_file()
            .read(true)
            .open(&paths.users)
            .with_context(cannot_lock)?;
        FileExt::lock_shared(&users).with_context(cannot_lock)?;
        let ids = paths.ids();
        let note = serde_json::to_vec(&ids)?;
        // A full disk must not keep the ledger from being read.
        let _ = users
            .write_all(&note)
            .and_then(|()| users.set_len(note.len() as u64));
        Ok(OpenFiles {
            paths,
            ids,
            users_id: FileId::of(&users),
            _users: users,
        })
    }

    /// Fails if any of the files is not the one at its path.
    pub(super) fn check(&self) -> Result<(), Displaced> {
        let present = self.paths.ids();
        if present.database != self.ids.database {
            return Err(Displaced {
                path: self.paths.database.clone(),
                held_data: true,
            });
        }
        for (side, path) in self.paths.side_files.iter().enumerate() {
            if present.side_files[side] != self.ids.side_files[side] {
                return Err(Displaced {
                    path: path.clone(),
                    held_data: true,
                });
            }
        }
        if FileId::at(&self.paths.users) != self.users_id {
            return Err(Displaced {
                path: self.paths.users.clone(),
                held_data: false,
            });
        }
        Ok(())
    }
}
