//! Following a store's database: when to open it, and which transcripts its commits have changed.
//!
//! Each step is taken only if the cheaper one before it shows a change: the file's footprint, then
//! SQLite's `data_version`, and then a listing of the transcripts, either all or the lately written.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use anyhow::{Context, Result, bail};

use super::Store;
use crate::openclaw::storage::database::{Database, DbArchive, ListedWindow, NewestEntries};
use crate::openclaw::storage::footprint::Footprint;
use crate::openclaw::storage::index::Effort;

/// Up to this many transcripts, every commit gets a whole listing of the database.
const SMALL_STORE: usize = 32;

/// How much of the database's history the store has seen.
#[derive(Default)]
pub struct Progress {
    /// The file's stamp at the last whole listing. In another file the newest rows are no guide.
    file_stamp: Option<u64>,
    /// `data_version` at the last look. It means something only on the connection that gave it.
    version_looked_at: Option<i64>,
    /// `data_version` at the last whole listing.
    version_listed: Option<i64>,
    /// While the database has this footprint, the last whole listing is still right.
    settled_footprint: Option<Footprint>,
    newest_rowid: i64,
    newest_entries: Option<NewestEntries>,
}

impl Store {
    /// Lets go of the database, so that OpenClaw can lock it, as it does to roll back an update.
    /// A read opens it again, and so does a look that finds it changed.
    pub fn close_database(&mut self) {
        if let Some(database) = &self.database {
            database.close();
        }
        self.progress.version_looked_at = None;
        self.progress.version_listed = None;
    }

    /// Notes the transcripts that commits have changed, and says whether there may have been any.
    pub fn look_for_commits(&mut self, mut effort: Effort) -> Result<bool> {
        let footprint = self.footprint()?;
        if footprint.is_some() && footprint == self.progress.settled_footprint {
            return Ok(false);
        }
        self.progress.settled_footprint = None;
        // This is judged before the queries, which must see all that the footprint stands for.
        let settled_footprint = footprint.filter(Footprint::is_settled);

        let file_stamp = footprint.map(|footprint| footprint.file_stamp);
        let may_be_replaced = file_stamp != self.progress.file_stamp;
        if may_be_replaced || !self.database.as_deref().is_some_and(Database::is_current) {
            self.reopen_database(footprint)?;
        }
        if may_be_replaced || self.transcripts.len() <= SMALL_STORE {
            effort = Effort::Thorough;
        }
        let has_commits = match self.database.clone() {
            Some(database) => self.note_commits(&database, effort)?,
            None => false,
        };
        if effort == Effort::Thorough || !self.is_sqlite() {
            self.progress.file_stamp = file_stamp;
            self.progress.settled_footprint = settled_footprint;
        }
        Ok(has_commits)
    }

    fn footprint(&self) -> Result<Option<Footprint>> {
        let Some(path) = &self.location.database else {
            return Ok(None);
        };
        Footprint::of(path).with_context(|| format!("cannot read {}", path.display()))
    }

    /// `footprint` is `None` if there is no file.
    fn reopen_database(&mut self, footprint: Option<Footprint>) -> Result<()> {
        self.close_database();
        let database = match footprint {
            Some(_) => self.open_if_it_holds_sessions()?,
            None => None,
        };
        if self.is_sqlite() && database.is_none() {
            // As in the middle of a restore. Rows that cannot be read must not pass for read.
            self.note_listing(&[], Vec::new());
        }
        self.database = database.map(Rc::new);
        Ok(())
    }

    fn open_if_it_holds_sessions(&self) -> Result<Option<Database>> {
        let Some(path) = &self.location.database else {
            return Ok(None);
        };
        let database = Database::open(path)?;
        if database.holds_sessions()? {
            return Ok(Some(database));
        }
        if self.location.is_database {
            bail!(
                "{} holds no sessions: until 2026.7 they are in the sessions directory",
                path.display()
            );
        }
        Ok(None)
    }

    /// Returns false if nothing has been committed since the last look that was as thorough.
    fn note_commits(&mut self, database: &Database, effort: Effort) -> Result<bool> {
        let version = Some(database.data_version()?);
        let version_seen = match effort {
            Effort::Thorough => self.progress.version_listed,
            Effort::Quick => self.progress.version_looked_at,
        };
        if version == version_seen {
            return Ok(false);
        }

        let mut newest_rowid = self.progress.newest_rowid;
        let lately_written = database.lately_written(&mut newest_rowid)?;
        let mut windows = Vec::new();
        match effort {
            Effort::Thorough => {
                windows = database.windows(self.reach.windows())?;
                self.note_listing(&windows, database.archives()?);
            }
            Effort::Quick => {
                for session in lately_written {
                    windows.extend(database.window(&session)?);
                }
            }
        }
        for ListedWindow { session, window } in windows {
            let known = self
                .transcripts
                .get(&*session)
                .and_then(|parts| parts.window);
            if known != Some(window) {
                self.update(&session, |parts| parts.window = Some(window));
            }
        }
        let mut newest_entries = self.progress.newest_entries;
        let lately_indexed = database.lately_indexed(&mut newest_entries)?;
        self.changed
            .extend(lately_indexed.into_iter().map(Rc::from));

        // Progress is noted last, so that a look that meets a lock is made again in full.
        self.progress.newest_rowid = newest_rowid;
        self.progress.newest_entries = newest_entries;
        self.progress.version_looked_at = version;
        if effort == Effort::Thorough {
            self.progress.version_listed = version;
        }
        Ok(true)
    }

    /// Takes from a whole listing which rows are gone, and which archives there are.
    fn note_listing(&mut self, windows: &[ListedWindow], archives: Vec<DbArchive>) {
        let with_rows: HashSet<&str> = windows.iter().map(|listed| &*listed.session).collect();
        // Each transcript that may have changed, with the archives that it has now.
        let mut candidates: HashMap<Rc<str>, Vec<DbArchive>> = HashMap::new();
        for (id, parts) in &self.transcripts {
            let has_lost_rows = parts.window.is_some() && !with_rows.contains(&**id);
            if has_lost_rows || !parts.archives.is_empty() {
                candidates.insert(id.clone(), Vec::new());
            }
        }
        for archive in archives {
            let has_window = with_rows.contains(&*archive.session);
            if self.reach.excludes_archive(&archive, has_window) {
                continue;
            }
            candidates
                .entry(Rc::from(&*archive.session))
                .or_default()
                .push(archive);
        }
        for (id, archives) in candidates {
            let has_rows = with_rows.contains(&*id);
            let is_unchanged = self.transcripts.get(&id).is_some_and(|parts| {
                let has_lost_rows = parts.window.is_some() && !has_rows;
                parts.archives == archives && !has_lost_rows
            });
            if is_unchanged {
                continue;
            }
            self.update(&id, |parts| {
                parts.archives = archives;
                if !has_rows {
                    parts.window = None;
                }
            });
        }
    }
}
