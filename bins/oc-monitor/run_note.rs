//! `monitor.json`: what the supervisor notes for `status`, for `start` and for its own next run.
//!
//! It is a file of its own, so that it can tell of a ledger that does not open.

use std::io::Write;
use std::path::Path;
use std::{fs, io};

use oc::sys::files::private_file;
use oc::sys::time::Time;
use serde::{Deserialize, Serialize};

use crate::absence::Absence;
use crate::alerts::Alerts;
use crate::config_files::ConfigFile;
use crate::pace::Pace;

const FILE: &str = "monitor.json";
const DRAFT: &str = "monitor.json.new";
/// The file is padded with spaces to this size, so that a longer note fits in it on a full disk.
const RESERVED_BYTES: usize = 32 << 10;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunNote {
    pub started: Option<Time>,
    /// The settings and the policy, as they were then.
    pub config_files: Vec<ConfigFile>,
    pub restarts: u64,
    pub error: Option<LastError>,
    /// After a ledger is lost, where the feed begins. It stays until the new ledger has positions.
    pub resume_from: Option<Time>,
    /// What version 0.1 had yet to tell the chat. A new run moves it to `alerts`.
    pub warning: Option<Warning>,
    pub alerts: Alerts,
    /// An absence that the chat has yet to be told of.
    pub absence: Option<Absence>,
    /// The error that stopped the monitor, until a feed runs again.
    pub stopped_by: Option<String>,
    pub pace: Pace,
    /// Why the feed last died, while it keeps dying.
    pub looping: Option<String>,
    /// When the last keepalive came through, while the next is long overdue.
    pub stuck_since: Option<Time>,
    pub pipelines: Vec<PipelineNote>,
}

/// How one `[[pipeline]]` of the policy is doing. `status --json` prints it as it is.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PipelineNote {
    pub name: String,
    pub running: bool,
    pub looping: bool,
    pub restarts: u64,
    pub last_error: Option<String>,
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

#[derive(Clone, PartialEq, Serialize, Deserialize)]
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

    /// The note for a run that begins `now`. `last_seen` is when a run ended without being asked to.
    pub fn for_next_run(mut self, now: Time, pace: Pace, last_seen: Option<Time>) -> RunNote {
        if let Some(warning) = self.warning {
            self.alerts.warn(warning.text, warning.at);
        }
        if let Some(last_seen) = last_seen {
            self.absence = Some(Absence::ending(now, last_seen, self.absence));
        }
        RunNote {
            started: Some(now),
            pace,
            error: self.error,
            resume_from: self.resume_from,
            alerts: self.alerts,
            absence: self.absence,
            stopped_by: self.stopped_by,
            ..RunNote::default()
        }
    }

    pub fn set_error(&mut self, error: &str) {
        self.error = Some(LastError {
            at: Time::now(),
            text: error.to_owned(),
        });
    }

    pub fn save(&self, state_dir: &Path) -> io::Result<()> {
        let mut json = serde_json::to_vec(self)?;
        json.resize(json.len().next_multiple_of(RESERVED_BYTES), b' ');
        replace(state_dir, &json).or_else(|_| overwrite(state_dir, &json))
    }
}

/// Nobody sees half of a note that is written this way, but it needs room for a second file.
fn replace(state_dir: &Path, json: &[u8]) -> io::Result<()> {
    let draft = state_dir.join(DRAFT);
    private_file()
        .truncate(true)
        .open(&draft)?
        .write_all(json)?;
    fs::rename(draft, state_dir.join(FILE))
}

fn overwrite(state_dir: &Path, json: &[u8]) -> io::Result<()> {
    let mut file = private_file().open(state_dir.join(FILE))?;
    file.write_all(json)?;
    file.set_len(json.len() as u64)
}
