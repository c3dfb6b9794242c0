//! The collector's lines in `alerts.log` and `audit.log`. One that cannot be written stops nothing.

use std::path::PathBuf;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::{AlertLog, audit};
use oc::sys::time::Time;
use oc::text::mask::Masker;
use oc::wire::Alert;
use oc::{openclaw, warn};
use serde_json::json;

use super::router::Failure;

const LONGEST_FIELD: usize = 500;

pub struct Logs {
    state_dir: PathBuf,
    masker: Masker,
}

impl Logs {
    pub fn new(settings: &Settings) -> Result<Logs> {
        Ok(Logs {
            state_dir: settings.state_dir(),
            masker: openclaw::masker(settings, &[])?,
        })
    }

    /// For the digest.
    pub fn add_alert(&self, alert: &Alert) {
        if let Err(error) = AlertLog::in_dir(&self.state_dir).add(alert, &self.masker) {
            warn!("{error:#}");
        }
    }

    /// A command that reaches its host is in that host's log.
    pub fn add_failure(&self, failure: &Failure) {
        let tidy = |field: Option<&str>| field.map(|it| self.masker.start(it, LONGEST_FIELD));
        let command = &failure.command;
        let line = json!({
            "ts": Time::now(),
            "action": command.action.name(),
            "outcome": "failed",
            "host": tidy(command.host.as_deref()),
            "key": tidy(command.session.as_ref().map(|session| session.handle())),
            "command": tidy(command.id.as_deref()),
            "by": tidy(command.by.as_deref()),
            "text": tidy(Some(&failure.text)),
        });
        if let Err(error) = audit::append(&self.state_dir, &line) {
            warn!("{error:#}");
        }
    }
}
