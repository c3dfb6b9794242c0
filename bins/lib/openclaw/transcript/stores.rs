//! Opening every store at once, for a program that looks one time.

use std::path::PathBuf;

use anyhow::Result;

use super::store::{Reach, Store};
use crate::config::settings::Settings;
use crate::openclaw::discover::root::Root;
use crate::openclaw::storage::errors::explain;
use crate::warn;

/// Whether all that was asked for could be read. What could not has had its warning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coverage {
    Whole,
    Partial,
}

pub struct OpenedStores {
    pub stores: Vec<Store>,
    pub coverage: Coverage,
}

/// Scans every store under `paths`. One that fails is left out, with a warning.
pub fn open_stores(paths: &[PathBuf], settings: &Settings) -> Result<OpenedStores> {
    open_stores_within(Reach::All, paths, settings)
}

/// The same, but what is out of reach may be missing from the stores.
pub fn open_stores_within(
    reach: Reach,
    paths: &[PathBuf],
    settings: &Settings,
) -> Result<OpenedStores> {
    let mut stores: Vec<Store> = Vec::new();
    let mut coverage = Coverage::Whole;
    for root in Root::all(paths, settings)? {
        root.must_exist()?;
        for location in root.locations(settings)? {
            if stores
                .iter()
                .any(|store| store.location.path == location.path)
            {
                continue;
            }
            let mut store = Store::new(location);
            store.reach = reach;
            let scanned = store.scan();
            let mut problems = std::mem::take(&mut store.problems);
            match scanned {
                Ok(()) => stores.push(store),
                Err(error) => problems.push(error),
            }
            for problem in problems {
                warn!("{}", explain(&problem));
                coverage = Coverage::Partial;
            }
        }
    }
    Ok(OpenedStores { stores, coverage })
}
