//! Following a store's database: when to open it, and which transcripts its commits have changed.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use anyhow::{Result, bail};

use super::Store;
use crate::openclaw::storage::database::{Database, DbArchive, NewestEntries, Window};
use crate::openclaw::storage::footprint::Footprint;

/// Up to this many transcripts, every commit gets a whole listing of the database.
const SMALL: usize = 32;

/// How much of the database's history the store has seen.
#[derive(Default)]
pub(crate) struct Progress {
    /// [`Footprint::file`] at the last whole listing. In another file the newest rows are no guide.
    file: Option<u64>,
    /// `data_version` at the last look. It means something only on the connection that gave it.
    looked: Option<i64>,
    /// `data_version` at the last whole listing.
    listed: Option<i64>,
    /// While the database has this footprint, the last whole listing is still right.
    settled: Option<Footprint>,
    newest_row: i64,
    newest_entry: Option<NewestEntries>,
}

impl Store {
    /// Lets go of the database, so that OpenClaw can lock it, as it does to roll back an update.
    /// A read opens it again, and so does a look that finds it changed.
    pub fn close_database(&mut self) {
        if let Some(database) = &self.database {
            database.close();
        }
        self.progress.looked = None;
        self.progress.listed = None;
    }

    /// Looks for commits, and says whether there may have been any. A large database gets a whole
    /// listing only if `thorough`; otherwise the newest rows say where to look.
    pub fn look_at_database(&mut self, thorough: bool) -> Result<bool> {
        let footprint = self.location.database.as_deref().and_then(Footprint::of);
        if footprint.is_some() && footprint == self.progress.settled {
            return Ok(false);
        }
        self.progress.settled = None;
        let settled = footprint.filter(Footprint::is_settled);
        let file = footprint.map(|footprint| footprint.file);
        let replaced = file != self.progress.file;
        if replaced
            || !self
                .database
                .as_ref()
                .is_some_and(|database| database.is_current())
        {
            self.open_database(file.is_some())?;
        }
        let whole = thorough || replaced || self.transcripts.len() <= SMALL;
        let news = match self.database.clone() {
            Some(database) => self.look_at_commits(&database, whole)?,
            None => false,
        };
        if whole || !self.sqlite {
            self.progress.file = file;
            self.progress.settled = settled;
        }
        Ok(news)
    }

    fn open_database(&mut self, exists: bool) -> Result<()> {
        self.close_database();
        let database = match &self.location.database {
            Some(path) if exists => Some(Database::open(path)?),
            _ => None,
        };
        let sqlite = database
            .as_ref()
            .map_or(Ok(false), Database::holds_sessions)?;
        if let Some(database) = &database
            && !sqlite
            && self.location.is_database
        {
            bail!(
                "{} holds no sessions: until 2026.7 they are in the sessions directory",
                database.path.display()
            );
        }
        if self.sqlite && !sqlite {
            // As in the middle of a restore. Rows that cannot be read must not pass for read.
            self.sweep(&[], Vec::new());
        }
        self.sqlite = sqlite;
        self.database = if sqlite { database.map(Rc::new) } else { None };
        Ok(())
    }

    fn look_at_commits(&mut self, database: &Database, whole: bool) -> Result<bool> {
        let version = Some(database.data_version()?);
        let seen = if whole {
            self.progress.listed
        } else {
            self.progress.looked
        };
        if version == seen {
            return Ok(false);
        }
        // Progress is noted last, so that a look that meets a lock is made again in full.
        let mut newest_row = self.progress.newest_row;
        let written = database.lately_written(&mut newest_row)?;
        let mut windows = Vec::new();
        if whole {
            windows = database.windows(None)?;
            self.sweep(&windows, database.shelved()?);
        } else {
            for id in written {
                windows.extend(database.windows(Some(&id))?);
            }
        }
        for (id, window) in windows {
            if self
                .transcripts
                .get(&*id)
                .and_then(|transcript| transcript.window)
                != Some(window)
            {
                self.update(&id, |transcript| transcript.window = Some(window));
            }
        }
        let mut newest_entry = self.progress.newest_entry;
        self.changed.extend(
            database
                .lately_indexed(&mut newest_entry)?
                .into_iter()
                .map(Rc::from),
        );
        self.progress.newest_row = newest_row;
        self.progress.newest_entry = newest_entry;
        self.progress.looked = version;
        if whole {
            self.progress.listed = version;
        }
        Ok(true)
    }

    /// Notes the rows that are gone, and the archives that there are now.
    fn sweep(&mut self, windows: &[(String, Window)], shelved: Vec<(String, DbArchive)>) {
        let present: HashSet<&str> = windows.iter().map(|(id, _)| &**id).collect();
        let mut archives: HashMap<Rc<str>, Vec<DbArchive>> = HashMap::new();
        for (id, transcript) in &self.transcripts {
            if !transcript.shelved.is_empty()
                || transcript.window.is_some() && !present.contains(&**id)
            {
                archives.insert(id.clone(), Vec::new());
            }
        }
        shelved
            .into_iter()
            .for_each(|(id, archive)| archives.entry(id.into()).or_default().push(archive));
        for (id, shelved) in archives {
            let has_rows = present.contains(&*id);
            if self
                .transcripts
                .get(&id)
                .is_none_or(|old| old.shelved != shelved || old.window.is_some() && !has_rows)
            {
                self.update(&id, |transcript| {
                    transcript.shelved = shelved;
                    if !has_rows {
                        transcript.window = None;
                    }
                });
            }
        }
    }
}
