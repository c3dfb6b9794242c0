//! The log: every stage's complaints, with their times, in two files of bounded size.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::openclaw;
use oc::sys::files::private_file;
use oc::sys::time::Time;
use oc::text::mask::Masker;

const LIMIT: u64 = 1 << 20;

fn paths(state_dir: &Path) -> [PathBuf; 2] {
    ["monitor.log", "monitor.log.1"].map(|name| state_dir.join(name))
}

pub struct Log {
    paths: Mutex<[PathBuf; 2]>,
    /// A stage of the user's may print anything.
    masker: Masker,
}

impl Log {
    pub fn new(settings: &Settings) -> Result<Log> {
        Ok(Log {
            paths: Mutex::new(paths(&settings.state_dir())),
            masker: openclaw::masker(settings, &[])?,
        })
    }

    pub fn mask(&self, text: &str) -> String {
        self.masker.all(text)
    }

    /// Logs a line, and shows it on standard error.
    pub fn line(&self, line: &str) {
        let line = self.mask(line);
        let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
        self.quietly(&line);
    }

    /// A log that cannot be written must not stop the feed.
    pub fn quietly(&self, line: &str) {
        let Ok(paths) = self.paths.lock() else { return };
        if paths[0].metadata().is_ok_and(|file| file.len() > LIMIT) {
            let _ = fs::rename(&paths[0], &paths[1]);
        }
        let stamped = format!("{} {line}\n", Time::now().local("%F %T"));
        let _ = private_file()
            .append(true)
            .open(&paths[0])
            .and_then(|mut file| file.write_all(stamped.as_bytes()));
    }
}

pub fn print(state_dir: &Path, lines: usize, follow: bool) -> Result<()> {
    let ([current, older], mut out) = (paths(state_dir), io::stdout());
    let (mut file, mut bytes) = (
        File::open(&current).ok(),
        fs::read(older).unwrap_or_default(),
    );
    file.as_mut()
        .map(|file| io::copy(file, &mut bytes))
        .transpose()?;
    let start = memchr::memrchr_iter(b'\n', &bytes)
        .nth(lines)
        .map_or(0, |at| at + 1);
    out.write_all(&bytes[start..])?;
    oc::sys::cli::exit_when_unread();
    loop {
        if !follow {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(250));
        let rotated = current.metadata().ok().map(|file| file.ino())
            != file
                .as_ref()
                .and_then(|file| file.metadata().ok())
                .map(|file| file.ino());
        file.as_mut()
            .map(|file| io::copy(file, &mut out))
            .transpose()?;
        if rotated {
            file = File::open(&current).ok();
        }
    }
}
