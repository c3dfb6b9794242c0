//! The directory of backups.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use oc::cli::Format;
use oc::ledger::private_dir;
use oc::openclaw::Store;
use oc::openclaw::backup::{self, Digest, Header};
use oc::settings::Settings;
use oc::time::{DAY, Time};
use oc::wire::{Output, Session};
use oc::{table, text};

pub struct Backups {
    dir: PathBuf,
    kept_for: Duration,
}

impl Backups {
    pub fn new(settings: &Settings) -> Result<Backups> {
        let days = settings.number::<u16>("OC_BACKUP_DAYS", "days")?.unwrap_or(7).max(1);
        Ok(Backups { dir: settings.state_dir().join("backups"), kept_for: DAY * days.into() })
    }

    /// Writes a backup, makes it durable, and reads it back. It has its name only once that has worked.
    pub fn make(&self, store: &mut Store, session: &Session) -> Result<(PathBuf, Digest)> {
        private_dir(&self.dir)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)
            .with_context(|| format!("cannot write in {}", self.dir.display()))?;
        let digest = backup::export(store, session, file.as_file_mut())?;
        file.as_file().sync_all()?;
        ensure!(digest.lines > 0, "the transcript is empty");
        ensure!(backup::read_back(file.path())? == digest, "it does not read back as it was written");
        let key: String = text::prefix(session.session.handle(), 120)
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' })
            .collect();
        let path = self.dir.join(format!("{key}.{}.jsonl.zst", Time::now().to_string().replace(':', "-")));
        file.persist_noclobber(&path)?;
        File::open(&self.dir)?.sync_all()?;
        Ok((path, digest))
    }

    /// Oldest first. A file that is not a backup of ours is neither listed nor ever removed.
    fn list(&self) -> Vec<(Header, PathBuf)> {
        let files = self.dir.read_dir().into_iter().flatten().flatten().map(|file| file.path());
        let mut found: Vec<_> = files.filter_map(|path| Some((Header::read(&path)?, path))).collect();
        found.sort_by_key(|(header, _)| header.made);
        found
    }

    pub fn prune(&self, now: Time) -> Result<()> {
        for (header, path) in self.list() {
            let modified = path.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
            if (now - header.made).max(modified.unwrap_or_default()) > self.kept_for {
                fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
            }
        }
        Ok(())
    }

    pub fn print(&self, format: Format) -> Result<()> {
        let (found, size) = (self.list(), |path: &PathBuf| path.metadata().map_or(0, |file| file.len()));
        if format == Format::Table {
            let row = |(header, path): &(Header, PathBuf)| {
                [header.made.local("%F %T"), header.key.clone(), text::count(size(path)), path.display().to_string()]
            };
            return Ok(table::print(["MADE", "SESSION", ">BYTES", "FILE"], found.iter().map(row))?);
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
