//! Adding a table at the end of the policy, which is otherwise the user's own text.

use std::io::Write;

use anyhow::{Context, Result, anyhow};
use oc::config::policy::Policy;
use oc::config::settings::{self, Settings};
use oc::sys::files::{private_dir, private_file};

/// Writes nothing unless the policy can be read with the table in it.
pub fn append(table: &str, settings: &Settings) -> Result<()> {
    let path = Policy::path(settings);
    let old_text = settings::read_optional(&path)?.unwrap_or_default();
    let addition = addition_to(&old_text, table);
    Policy::parse(&(old_text + &addition))
        .map_err(|error| anyhow!("{}:{error}", path.display()))?;

    if !path.exists()
        && let Some(dir) = std::path::absolute(&path)?.parent()
    {
        private_dir(dir)?;
    }
    let write = || {
        let mut file = private_file().append(true).open(&path)?;
        file.write_all(addition.as_bytes())?;
        file.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The table after a blank line, with the line ends that the file has.
fn addition_to(old_text: &str, table: &str) -> String {
    let gap = match old_text {
        "" => "",
        text if text.ends_with('\n') => "\n",
        _ => "\n\n",
    };
    let addition = [gap, table].concat();
    if old_text.contains("\r\n") {
        addition.replace('\n', "\r\n")
    } else {
        addition
    }
}
