//! Whether the settings or the policy have changed since the monitor read them at its start.

use std::fs;
use std::path::Path;

use oc::config::policy::Policy;
use oc::config::settings::Settings;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// A file as the monitor found it. A service's paths may differ from a shell's, so the path is kept.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ConfigFile {
    path: String,
    /// `None` if it could not be read, as when there is no such file.
    fingerprint: Option<u64>,
}

impl ConfigFile {
    fn read(path: &Path) -> ConfigFile {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let path = path.to_string_lossy().into_owned();
        ConfigFile {
            fingerprint: fingerprint(&path),
            path,
        }
    }
}

fn fingerprint(path: &str) -> Option<u64> {
    // Reading a pipe would wait for a writer.
    if !Path::new(path).is_file() {
        return None;
    }
    Some(xxh3_64(&fs::read(path).ok()?))
}

/// The settings file and the policy, as they are now.
pub fn read(settings: &Settings) -> Vec<ConfigFile> {
    vec![
        ConfigFile::read(&Settings::path()),
        ConfigFile::read(&Policy::path(settings)),
    ]
}

/// The paths of the files that are no longer as they were.
pub fn changed(files: &[ConfigFile]) -> Vec<String> {
    files
        .iter()
        .filter(|file| fingerprint(&file.path) != file.fingerprint)
        .map(|file| file.path.clone())
        .collect()
}

/// What to tell the user about the `changed` files, if there are any.
pub fn advice(changed: &[String]) -> Option<String> {
    let verb = match changed.len() {
        0 => return None,
        1 => "has",
        _ => "have",
    };
    let paths = changed.join(" and ");
    Some(format!(
        "{paths} {verb} changed since the monitor started: run `oc-monitor restart`"
    ))
}
