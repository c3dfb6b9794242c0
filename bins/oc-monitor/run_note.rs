//! `monitor.json`: what the supervisor notes for `status`, for `start` and for its own next run.
//!
//! It is a file of its own, so that it can tell of a ledger that does not open.

use std::path::Path;
use std::{fs, io};

use oc::sys::files::private_file;
use oc::sys::time::Time;
use serde::{Deserialize, Serialize};

const FILE: &str = "monitor.json";
const DRAFT: &str = "monitor.json.new";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunNote {
    pub started: Option<Time>,
    pub restarts: u64,
    pub error: Option<LastError>,
    /// After a ledger is lost, where the feed begins. It stays until the new ledger has positions.
    pub resume_from: Option<Time>,
    /// What the chat has yet to be told.
    pub warning: Option<Warning>,
}

/// Why the feed last ended. It is stored as an array of the time and the text.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "(Time, String)", into = "(Time, String)")]
pub struct LastError {
    pub at: Time,
    pub text: String,
}

impl From<(Time, String)> for LastError {
    fn from((at, text): (Time, String)) -> LastError {
        LastError { at, text }
    }
}

impl From<LastError> for (Time, String) {
    fn from(error: LastError) -> (Time, String) {
        (error.at, error.text)
    }
}

/// Something that the monitor itself has to tell the chat.
#[derive(Serialize, Deserialize)]
pub struct Warning {
    pub at: Time,
    pub text: String,
}

impl RunNote {
    /// A file that is missing or damaged reads as an empty note.
    pub fn load(state_dir: &Path) -> RunNote {
        let json = fs::read(state_dir.join(FILE)).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    /// A note that cannot be written must not stop the feed, so no failure is reported.
    pub fn save(&self, state_dir: &Path) {
        let _ = self.write(state_dir);
    }

    pub fn save_error(&mut self, state_dir: &Path, error: &str) {
        self.error = Some(LastError {
            at: Time::now(),
            text: error.to_owned(),
        });
        self.save(state_dir);
    }

    fn write(&self, state_dir: &Path) -> io::Result<()> {
        let draft = state_dir.join(DRAFT);
        let file = private_file().truncate(true).open(&draft)?;
        serde_json::to_writer(file, self)?;
        fs::rename(draft, state_dir.join(FILE))
    }
}
