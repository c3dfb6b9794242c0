//! The flags with which `oc-health` and `oc-pulse` are told how to remember their alerts.
//!
//! Both have a `--check`, which remembers nothing.

use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::Result;

use super::{StateOwner, StateStore};
use crate::wire::verdict::Remember;

#[derive(clap::Args)]
pub struct AlertFlags {
    /// The name under which alerts are remembered [default: default]
    #[arg(long, conflicts_with = "check")]
    name: Option<String>,
    /// Remember nothing, and take no lock
    #[arg(long, conflicts_with_all = ["name", "ack"])]
    no_state: bool,
    /// Remember an alert only when its ack comes back [default: once the input has acks]
    #[arg(long, conflicts_with = "check")]
    ack: bool,
}

impl AlertFlags {
    pub fn remember(&self) -> Remember {
        if self.ack {
            Remember::OnceAcknowledged
        } else if self.name.is_some() {
            Remember::OnceWritten
        } else {
            Remember::AsTheNameIsUsed
        }
    }

    /// The store of the name's `owner`, or `None` if nothing is to be remembered.
    pub fn claim_store(
        &self,
        state_dir: &Path,
        owner: fn(String) -> StateOwner,
    ) -> Result<Option<StateStore>> {
        let asks_for_state = self.name.is_some() || self.ack;
        let is_casual_look = io::stdout().is_terminal() && !asks_for_state;
        if self.no_state || is_casual_look {
            return Ok(None);
        }
        let name = self.name.as_deref().unwrap_or("default");
        StateStore::claim(state_dir, owner(name.to_owned())).map(Some)
    }
}
