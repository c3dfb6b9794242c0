//! Telling of the roots and stores that cannot be read: down the pipe, and in the ledger.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Follower;
use super::faults::{Fault, Faults, Finding};
use crate::ledger::slots;
use crate::openclaw::transcript::summary::HOST;
use crate::sys::time::Time;
use crate::wire::Alert;

impl Follower {
    /// Takes up the alerts that the last run left open, so that they are not raised again.
    pub fn resume_alerts(&mut self) -> Result<()> {
        let levels = self.positions.recall(&slots::tail::RAISED)?;
        self.faults = Faults::resume(levels.unwrap_or_default());
        Ok(())
    }

    /// How soon to scan again because something cannot be read. `None` if all is well.
    pub fn pause_before_retry(&self) -> Option<Duration> {
        let faults = self.present_faults();
        let pauses = faults
            .iter()
            .map(|(path, fault)| self.faults.pause(path, fault));
        pauses.min()
    }

    /// Raises and resolves `store` alerts. Call it after a scan and its drain.
    pub fn print_alerts(&mut self) -> Result<()> {
        // A drain that was cut short has not tried everything.
        if self.stop.load(Ordering::Relaxed) {
            return Ok(());
        }
        let mut present = self.present_faults();
        let mut paths = self.faults.paths();
        paths.extend(present.keys().cloned());
        for path in paths {
            let finding = match present.remove(&path) {
                Some(fault) => Finding::Unreadable(fault),
                None if self.is_under_faulty_root(&path) => Finding::Hidden,
                None if self.follows(&path) => Finding::Readable,
                None => Finding::NotFollowed,
            };
            if let Some(alert) = self.faults.update(&path, finding, Instant::now()) {
                self.print_alert(&path, alert)?;
            }
        }
        self.out.flush()?;

        let lines = self.faults.lines();
        if self.noted_faults.as_ref() != Some(&lines) {
            self.positions.note(slots::tail::BLIND, &lines)?;
            self.noted_faults = Some(lines);
        }
        self.positions.save()
    }

    fn print_alert(&mut self, path: &Path, mut alert: Alert) -> Result<()> {
        if let Some(followed) = self.stores.iter().find(|followed| followed.path() == path) {
            alert.agent = followed.store.location.agent.clone();
            alert.agent_name = followed.store.location.name.clone();
        }
        alert.ts = Some(Time::now());
        alert.host = Some(HOST.clone());
        // Two stores in trouble are two alerts, each with its own end.
        alert.cause = Some(path.display().to_string());
        let levels = self.faults.levels();
        alert.ack = self.positions.ack(&slots::tail::RAISED, levels)?;
        self.out.put(&alert)?;
        self.positions.note_printed(slots::tail::RAISED, levels)
    }

    fn present_faults(&self) -> BTreeMap<PathBuf, Fault> {
        let mut faults = BTreeMap::new();
        for followed in &self.roots {
            if let Some(fault) = &followed.fault {
                faults.insert(followed.root.path.clone(), fault.clone());
            }
        }
        for followed in &self.stores {
            let root = &self.roots[followed.root];
            // A link that leads elsewhere by now has left its old stores behind.
            let is_left_behind = root.root.path != followed.root_path;
            if root.fault.is_none()
                && !is_left_behind
                && let Some(fault) = followed.fault()
            {
                faults.insert(followed.path().to_owned(), fault);
            }
        }
        faults
    }

    fn is_under_faulty_root(&self, path: &Path) -> bool {
        let mut faulty = self
            .roots
            .iter()
            .filter(|followed| followed.fault.is_some());
        // A root may also be a part of its store, as a `sessions` directory is.
        faulty.any(|followed| {
            path.starts_with(&followed.root.path) || followed.root.path.starts_with(path)
        })
    }

    fn follows(&self, path: &Path) -> bool {
        self.roots.iter().any(|followed| followed.root.path == path)
            || self.stores.iter().any(|followed| followed.path() == path)
    }
}
