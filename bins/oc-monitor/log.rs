//! The log: every stage's complaints, with their times, in two files of bounded size.
//!
//! The supervisor writes through a [`Log`], and `logs` reads through a [`LogReader`].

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

use crate::console::say_on_stderr;

/// Past this many bytes, the current file takes the place of the older one.
const LARGEST_FILE: u64 = 1 << 20;
const FOLLOW_EVERY: Duration = Duration::from_millis(250);

struct Files {
    current: PathBuf,
    older: PathBuf,
}

impl Files {
    fn new(state_dir: &Path) -> Files {
        Files {
            current: state_dir.join("monitor.log"),
            older: state_dir.join("monitor.log.1"),
        }
    }

    fn append(&self, line: &str) -> io::Result<()> {
        let size = self.current.metadata().map_or(0, |file| file.len());
        if size > LARGEST_FILE {
            // A file that is too long is better than a lost line.
            let _ = fs::rename(&self.current, &self.older);
        }
        let stamped = format!("{} {line}\n", Time::now().local("%F %T"));
        let mut file = private_file().append(true).open(&self.current)?;
        file.write_all(stamped.as_bytes())
    }
}

pub struct Log {
    /// Each stage's lines come from a thread of its own.
    files: Mutex<Files>,
    /// A stage of the user's may print anything.
    masker: Masker,
}

impl Log {
    pub fn new(settings: &Settings) -> Result<Log> {
        Ok(Log {
            files: Mutex::new(Files::new(&settings.state_dir())),
            masker: openclaw::masker(settings, &[])?,
        })
    }

    pub fn mask(&self, text: &str) -> String {
        self.masker.all(text)
    }

    /// Masks a line, logs it, and shows it on standard error.
    pub fn line(&self, line: &str) {
        let line = self.mask(line);
        say_on_stderr(&line);
        self.quietly(&line);
    }

    /// Logs a line as it is. A log that cannot be written must not stop the feed.
    pub fn quietly(&self, line: &str) {
        if let Ok(files) = self.files.lock() {
            let _ = files.append(line);
        }
    }
}

/// Prints the last `count` lines, and returns a reader that stands after them.
pub fn print_end(state_dir: &Path, count: usize) -> Result<LogReader> {
    let files = Files::new(state_dir);
    let mut reader = LogReader {
        file: File::open(&files.current).ok(),
        path: files.current,
    };
    let mut bytes = fs::read(files.older).unwrap_or_default();
    reader.copy_rest(&mut bytes)?;
    let newline_before = memchr::memrchr_iter(b'\n', &bytes).nth(count);
    let start = newline_before.map_or(0, |at| at + 1);
    io::stdout().write_all(&bytes[start..])?;
    Ok(reader)
}

pub struct LogReader {
    path: PathBuf,
    /// `None` while there is no log.
    file: Option<File>,
}

impl LogReader {
    /// Prints the log as it grows, until nobody reads our output.
    pub fn follow(mut self) -> Result<()> {
        oc::sys::cli::exit_when_unread();
        loop {
            std::thread::sleep(FOLLOW_EVERY);
            // This is asked before the copy, so that the old file's last lines are not missed.
            let was_rotated = self.was_rotated();
            self.copy_rest(&mut io::stdout())?;
            if was_rotated {
                self.file = File::open(&self.path).ok();
            }
        }
    }

    fn was_rotated(&self) -> bool {
        let named = self.path.metadata().ok();
        let open = self.file.as_ref().and_then(|file| file.metadata().ok());
        named.map(|file| file.ino()) != open.map(|file| file.ino())
    }

    fn copy_rest(&mut self, out: &mut impl Write) -> io::Result<()> {
        if let Some(file) = &mut self.file {
            io::copy(file, out)?;
        }
        Ok(())
    }
}
