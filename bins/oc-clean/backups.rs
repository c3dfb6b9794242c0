//! The directory of backups: listing them, and removing the old ones.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use oc::config::settings::Settings;
use oc::ledger::{StateStore, slots};
use oc::openclaw::transcript::backup::Header;
use oc::openclaw::{self, clean};
use oc::sys::cli::Format;
use oc::sys::time::{DAY, Time};
use oc::text::{self, table};
use oc::wire::print_all;
use serde_json::{Value, json};

const DEFAULT_DAYS_KEPT: u16 = 7;

pub struct Backups {
    dir: PathBuf,
    kept_for: Duration,
}

/// A backup that was found in the directory.
struct BackupFile {
    path: PathBuf,
    header: Header,
}

impl Backups {
    pub fn new(settings: &Settings) -> Result<Backups> {
        let days = settings
            .number("OC_BACKUP_DAYS", "days")?
            .unwrap_or(DEFAULT_DAYS_KEPT);
        Ok(Backups {
            dir: clean::backups_dir(settings),
            kept_for: DAY * days.max(1).into(),
        })
    }

    /// Removes the backups that are too old.
    ///
    /// The clock may be ahead for a moment, so its word is not enough. A backup must also be too old by
    /// what the clock said a day ago or more, or by the time of its session's newest backup.
    pub fn prune(&self, state: &mut StateStore, now: Time) -> Result<()> {
        let stored: Option<Time> = state.get(&slots::clean::OVERDUE_SINCE)?;
        let overdue_since = stored.filter(|since| *since <= now);
        let day_old_reading = overdue_since.filter(|since| now - *since >= DAY);

        let backups = self.list();
        let mut newest_by_session = HashMap::new();
        for BackupFile { header, .. } in &backups {
            if header.made <= now {
                newest_by_session.insert((&header.agent, &header.key), header.made);
            }
        }

        let mut any_overdue = false;
        for backup in &backups {
            let made = backup.earliest_time();
            let newest = newest_by_session.get(&(&backup.header.agent, &backup.header.key));
            let trusted_time = day_old_reading.max(newest.copied());
            if trusted_time.is_some_and(|trusted| trusted - made > self.kept_for) {
                fs::remove_file(&backup.path)
                    .with_context(|| format!("cannot remove {}", backup.path.display()))?;
            } else if now - made > self.kept_for {
                any_overdue = true;
            }
        }

        let is_waiting_a_day = overdue_since.is_some() && day_old_reading.is_none();
        if !any_overdue {
            state.forget(&slots::clean::OVERDUE_SINCE)?;
        } else if !is_waiting_a_day {
            state.save(&slots::clean::OVERDUE_SINCE, &now)?;
        }
        Ok(())
    }

    pub fn print(&self, settings: &Settings, format: Format) -> Result<()> {
        let backups = self.list();
        if format == Format::Json {
            return print_all(backups.iter().map(BackupFile::record));
        }
        let masker = openclaw::masker(settings, &[])?;
        let header = ["MADE", "SESSION", ">BYTES", "FILE"];
        table::print(&masker, header, backups.iter().map(BackupFile::row))?;
        Ok(())
    }

    /// Oldest first. A file that is not a backup of ours is neither listed nor ever removed.
    fn list(&self) -> Vec<BackupFile> {
        let Ok(entries) = self.dir.read_dir() else {
            return Vec::new();
        };
        let mut backups = Vec::new();
        for entry in entries.flatten() {
            let path = entry.path();
            if let Some(header) = Header::read(&path) {
                backups.push(BackupFile { path, header });
            }
        }
        backups.sort_by_key(|backup| backup.header.made);
        backups
    }
}

impl BackupFile {
    /// The earlier of the time in the header and the file's own.
    fn earliest_time(&self) -> Time {
        match self.modified() {
            Some(modified) => modified.min(self.header.made),
            None => self.header.made,
        }
    }

    fn modified(&self) -> Option<Time> {
        let modified = self.path.metadata().ok()?.modified().ok()?;
        let since_epoch = modified.duration_since(UNIX_EPOCH).ok()?;
        Some(Time(0) + since_epoch)
    }

    fn bytes(&self) -> u64 {
        self.path.metadata().map_or(0, |metadata| metadata.len())
    }

    fn row(&self) -> [String; 4] {
        [
            self.header.made.local("%F %T"),
            self.header.key.clone(),
            text::count(self.bytes()),
            self.path.display().to_string(),
        ]
    }

    fn record(&self) -> Value {
        let mut record = json!({
            "type": "backup",
            "path": self.path.to_string_lossy(),
            "ts": self.header.made,
            "agent": self.header.agent,
            "session": { "id": self.header.id, "key": self.header.key },
            "bytes": self.bytes(),
        });
        if let Some(lacks) = &self.header.lacks {
            record["lacks"] = lacks.as_str().into();
        }
        record
    }
}
