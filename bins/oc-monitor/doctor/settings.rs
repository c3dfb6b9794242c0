//! Whether the settings can be used, and are private.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use oc::config::policy::Policy;
use oc::config::service::{SECRET_URLS, Service};
use oc::config::settings::Settings;
use oc::config::view::View;
use oc::openclaw::discover::config::Config;
use oc::openclaw::discover::home;
use oc::openclaw::{self, Root};
use oc::telegram::owners::Owners;
use oc::wire::names::Names;

use super::Doctor;
use crate::chores::Chores;
use crate::pace::Pace;
use crate::ping::Ping;
use crate::service::GATEWAY_SECRETS;
use crate::{setting_names, stages};

/// The permission bits of a file's group and of everybody else.
const NOT_THE_OWNER: u32 = 0o077;
const SECRETS: [&str; 5] = [
    "BOT_TOKEN",
    "SLACK_BOT_TOKEN",
    "NATS_URL",
    "HOOK_TOKEN",
    "OC_PING_URL",
];

impl Doctor {
    pub(super) fn check_settings(&mut self, settings: &Settings) -> Result<()> {
        self.report("settings", examine_settings(settings))?;
        if let Err(error) = setting_names::check(settings) {
            self.fail("settings", format!("{error:#}"))?;
        }
        let path = Settings::path();
        let mut secrets = SECRETS.iter().chain(&SECRET_URLS).chain(&GATEWAY_SECRETS);
        if secrets.any(|name| settings.is_saved(name)) && is_open_to_others(&path) {
            let note = format!("others can read the token: chmod 600 {}", path.display());
            self.note("settings", note)?;
        }
        if let Err(error) = Config::load(settings, &home::state_dir(settings)) {
            let note = format!("{error:#}: agents' names and session.store are not known");
            self.note("openclaw", note)?;
        }
        Ok(())
    }
}

fn is_open_to_others(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.permissions().mode() & NOT_THE_OWNER != 0)
}

/// Reads each setting as the stages would, and says where the settings are.
fn examine_settings(settings: &Settings) -> Result<String> {
    settings.number::<f64>("MERGE_WINDOW", "minutes")?;
    settings.number::<f64>("TELEGRAM_RATE", "writes a minute")?;
    settings.number::<u32>("POLL", "milliseconds")?;
    settings.is_on("OC_TOPICS")?;
    settings.quiet_hours()?;
    View::load(settings)?;
    Service::of_feed(settings)?;
    Root::all(&[], settings)?;
    Owners::load(settings)?;
    Names::new(settings)?;
    openclaw::masker(settings, &[])?;
    Policy::load(settings)?;
    stages::check(settings)?;
    Chores::new(settings)?;
    Pace::load(settings)?;
    Ping::load(settings)?;

    let path = Settings::path();
    let mut found = path.display().to_string();
    if !path.exists() {
        found.push_str(" (no such file; the environment is used)");
    }
    Ok(found)
}
