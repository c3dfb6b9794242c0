//! The `[[pipeline]]` tables: what `oc-monitor` keeps running beside the feed.

use anyhow::{Result, bail};
use serde::Deserialize;

/// One `[[pipeline]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pipeline {
    pub name: String,
    /// A line for the shell.
    pub run: String,
}

impl Pipeline {
    /// Fails if something is blank, or if one of the `earlier` tables has the same name.
    pub(super) fn check(&self, earlier: &[Pipeline]) -> Result<()> {
        let name = self.name.trim();
        if name.is_empty() {
            bail!("this pipeline's name is blank: give it one, such as \"inbox\"");
        }
        if self.run.trim().is_empty() {
            bail!("pipeline {name:?} has nothing to run: set run to a shell pipeline");
        }
        if earlier.iter().any(|other| other.name.trim() == name) {
            bail!("two pipelines are named {name:?}: rename one");
        }
        Ok(())
    }
}
