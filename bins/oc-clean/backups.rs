//! The directory of backups.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use oc::config::settings::Settings;
use oc::ledger::{StateStore, slots};
use oc::openclaw::transcript::backup::{self, Digest, Header};
use oc::openclaw::{self, Store};
use oc::sys::cli::Format;
use oc::sys::files::private_dir;
use oc::sys::time::{DAY, Time};
use oc::text::{self, table};
use oc::wire::{Output, Session};

pub struct Backups {
    dir: PathBuf,
    kept_for: Duration,
}

fn modified(file: &Path) -> Option<Time> {
    let since_epoch = file
        .metadata()
        .ok()?
        .modified()
        .ok()?
        .duration_since(UNIX_EPOCH)
        .ok()?;
    Some(Time(0) + since_epoch)
}

impl Backups {
    pub fn new(settings: &Settings) -> Result<Backups> {
        let days = settings
            .number::<u16>("OC_BACKUP_DAYS", "days")?
            .unwrap_or(7)
            .max(1);
        Ok(Backups {
            dir: settings.state_dir().join("backups"),
            kept_for: DAY * days.into(),
        })
    }

    /// Writes a backup, makes it durable, and reads it back. It has its name only once that has worked.
    pub fn make(&self, store: &mut Store, session: &Session) -> Result<(PathBuf, Digest)> {
        private_dir(&self.dir)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)
            .with_context(|| format!("cannot write in {}", self.dir.display()))?;
        let digest = backup::export(store, session, file.as_file_mut())?;
        file.as_file().sync_all()?;
        ensure!(digest.lines > 0, "the transcript is empty");
        ensure!(
            backup::read_back(file.path())? == digest,
            "it does not read back as it was written"
        );
        let key: String = text::prefix(session.session.handle(), 120)
            .chars()
            .map(|c| {
                if c.is_ascii_alphanumeric() || c == '-' {
                    c
                } else {
                    '_'
                }
            })
            .collect();
        let path = self.dir.join(format!(
            "{key}.{}.jsonl.zst",
            Time::now().to_string().replace(':', "-")
        ));
        file.persist_noclobber(&path)?;
        File::open(&self.dir)?.sync_all()?;
        Ok((path, digest))
    }

    /// Oldest first. A file that is not a backup of ours is neither listed nor ever removed.
    fn list(&self) -> Vec<(Header, PathBuf)> {
        let files = self
            .dir
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|file| file.path());
        let mut found: Vec<_> = files
            .filter_map(|path| Some((Header::read(&path)?, path)))
            .collect();
        found.sort_by_key(|(header, _)| header.made);
        found
    }

    /// Removes the backups that are too old.
    ///
    /// The clock may be ahead for a moment, so its word is not enough. A backup must also be too old by
    /// what the clock said a day ago or more, or by the time of its session's newest backup.
    pub fn prune(&self, memory: &mut StateStore, now: Time) -> Result<()> {
        let overdue_since = memory
            .get::<Time>(&slots::clean::OVERDUE_SINCE)?
            .filter(|since| *since <= now);
        let confirmed = overdue_since.filter(|since| now - *since >= DAY);
        let backups = self.list();
        let mut newest = HashMap::new();
        for (header, _) in backups.iter().filter(|(header, _)| header.made <= now) {
            newest.insert((&header.agent, &header.key), header.made);
        }
        let mut any_overdue = false;
        for (header, path) in &backups {
            let made = modified(path).map_or(header.made, |modified| modified.min(header.made));
            let trusted = confirmed.max(newest.get(&(&header.agent, &header.key)).copied());
            if trusted.is_some_and(|trusted| trusted - made > self.kept_for) {
                fs::remove_file(path)
                    .with_context(|| format!("cannot remove {}", path.display()))?;
            } else if now - made > self.kept_for {
                any_overdue = true;
            }
        }
        let is_waiting = overdue_since.is_some() && confirmed.is_none();
        if !any_overdue {
            memory.forget(&slots::clean::OVERDUE_SINCE)?;
        } else if !is_waiting {
            memory.save(&slots::clean::OVERDUE_SINCE, &now)?;
        }
        Ok(())
    }

    pub fn print(&self, format: Format) -> Result<()> {
        let (found, size) = (self.list(), |path: &PathBuf| {
            path.metadata().map_or(0, |file| file.len())
        });
        if format == Format::Table {
            let row = |(header, path): &(Header, PathBuf)| {
                [
                    header.made.local("%F %T"),
                    header.key.clone(),
                    text::count(size(path)),
                    path.display().to_string(),
                ]
            };
            return Ok(table::print(
                &openclaw::masker(&Settings::load()?, &[])?,
                ["MADE", "SESSION", ">BYTES", "FILE"],
                found.iter().map(row),
            )?);
        }
        let mut out = Output::stdout()?;
        for (header, path) in &found {
            let session = serde_json::json!({ "id": header.id, "key": header.key });
            out.put(&serde_json::json!({
                "type": "backup", "path": path.to_string_lossy(), "ts": header.made, "agent": header.agent,
                "session": session, "bytes": size(path),
            }))?;
        }
        Ok(out.flush()?)
    }
}
