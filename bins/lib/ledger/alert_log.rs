//! `alerts.log`: the `alert` records of this machine's feeds, so that a digest can tell of them.
//!
//! A line is added before its alert is delivered. So an alert that is raised again after a crash, or
//! by a second feed, is there twice.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::journal::Journal;
use crate::sys::time::Time;
use crate::text::mask::Masker;
use crate::wire::{Acks, Alert};

/// About ten thousand alerts.
const FULL_SIZE: u64 = 4 << 20;
const LONGEST_TEXT: usize = 500;

pub struct AlertLog(Journal);

impl AlertLog {
    pub fn in_dir(state_dir: &Path) -> AlertLog {
        AlertLog(Journal {
            path: state_dir.join("alerts.log"),
            full_size: FULL_SIZE,
        })
    }

    /// Adds an alert, masked, and without its acks and buttons.
    pub fn add(&self, alert: &Alert, masker: &Masker) -> Result<()> {
        let safe = |text: &str| masker.start(text, LONGEST_TEXT);
        let mut logged = Alert {
            text: safe(&alert.text),
            cause: alert.cause.as_deref().map(safe),
            ts: Some(alert.ts.unwrap_or_else(Time::now)),
            actions: Vec::new(),
            ack: Acks::new(),
            ..alert.clone()
        };
        if let Some(session) = logged.session.as_mut().map(Arc::make_mut) {
            session.label = session.label.as_deref().map(safe);
            session.name = session.name.as_deref().map(safe);
        }
        self.0.append(&logged)
    }

    /// The alerts, oldest first. A line that a full disk has cut short is left out.
    pub fn read(&self) -> Result<Vec<Alert>> {
        let mut alerts = Vec::new();
        for path in [&self.0.older_path(), &self.0.path] {
            let bytes = match fs::read(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                read => read.with_context(|| format!("cannot read {}", path.display()))?,
            };
            let lines = bytes.split(|&byte| byte == b'\n');
            alerts.extend(lines.filter_map(|line| serde_json::from_slice(line).ok()));
        }
        Ok(alerts)
    }
}
