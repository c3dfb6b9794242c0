//! This host's name in records.
//!
//! Topics and raised alerts are filed under the name, so it must outlast a change of the machine's own,
//! as on a laptop that joins another network or in a new container. The first name that the ledger saw
//! is kept in a plain file beside it, which a program can read without opening the ledger.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::settings::Settings;
use crate::sys::files::private_file;

/// `OC_HOST`, or else the first name that the ledger saw, or else the machine's.
pub fn name(settings: &Settings) -> String {
    settings
        .get("OC_HOST")
        .or_else(|| first_name(&settings.state_dir()))
        .unwrap_or_else(machine_name)
}

/// What the machine calls itself at present.
pub fn machine_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

fn path(state_dir: &Path) -> PathBuf {
    state_dir.join("host")
}

fn first_name(state_dir: &Path) -> Option<String> {
    let text = fs::read_to_string(path(state_dir)).ok()?;
    text.split_whitespace().next().map(str::to_owned)
}

/// Saves the machine's name, unless one is saved.
pub(crate) fn keep_first_name(state_dir: &Path) -> io::Result<()> {
    if first_name(state_dir).is_some() {
        return Ok(());
    }
    let line = format!("{}\n", machine_name());
    let mut file = private_file().open(path(state_dir))?;
    file.write_all(line.as_bytes())
}
