//! The monitor's sense of time. Every wait by which it judges the feed is a count of keepalives.

use std::time::Duration;

use anyhow::Result;
use oc::config::settings::{Settings, USUAL_KEEPALIVE};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    /// How often oc-tail sends a keepalive down the feed.
    pub keepalive: Duration,
}

impl Default for Pace {
    fn default() -> Pace {
        Pace {
            keepalive: USUAL_KEEPALIVE,
        }
    }
}

impl Pace {
    pub fn load(settings: &Settings) -> Result<Pace> {
        let keepalive = settings.keepalive()?;
        Ok(Pace { keepalive })
    }

    /// A pipeline that has run this long is sound, so its next death counts as a first one.
    pub fn sound_after(self) -> Duration {
        self.keepalive.saturating_mul(3)
    }

    /// A feed that has passed no keepalive for this long is stuck.
    pub fn stuck_after(self) -> Duration {
        self.keepalive.saturating_mul(9)
    }

    /// Every third keepalive makes a ping, even if it comes a little early.
    pub fn least_between_pings(self) -> Duration {
        self.keepalive.saturating_mul(5) / 2
    }
}
