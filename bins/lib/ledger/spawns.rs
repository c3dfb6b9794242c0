//! Notes on the sessions that our programs have made.
//!
//! OpenClaw does not always record the parent of such a session, and never knows on whose behalf it
//! was made.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Ledger, StateOwner, slots};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SpawnNote {
    /// The parent's key.
    pub parent: Option<String>,
    /// The agent of `oc-sessions --as`.
    #[serde(rename = "by")]
    pub spawner: Option<String>,
}

impl SpawnNote {
    pub fn save(self, ledger: &Ledger, key: &str) -> Result<()> {
        let slot = slots::sessions::SPAWNED.about(key);
        ledger.amend(&StateOwner::Sessions, &slot, |note| *note = self)
    }
}
