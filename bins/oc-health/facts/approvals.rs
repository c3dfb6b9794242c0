//! The approvals that a session waits for. While a person has yet to answer, quiet is no stall.

use std::time::Duration;

use oc::sys::time::{DAY, Time};
use oc::wire::{Approval, ApprovalState};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// The answer may never be seen, as when `oc-pulse` loses the gateway, so no wait is longer than this.
const LONGEST_WAIT: Duration = DAY;
const MOST_OPEN: usize = 64;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Approvals {
    open: Vec<OpenApproval>,
    /// When one was last answered.
    answered_at: Option<Time>,
}

#[derive(Serialize, Deserialize)]
struct OpenApproval {
    /// A hash of its id.
    id: u64,
    expires: Time,
}

impl Approvals {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.answered_at.is_none()
    }

    pub fn has(&self, id: &str) -> bool {
        let id = xxh3_64(id.as_bytes());
        self.open.iter().any(|open| open.id == id)
    }

    pub fn note(&mut self, approval: &Approval, now: Time) {
        let id = xxh3_64(approval.id.as_bytes());
        self.open.retain(|open| open.id != id);
        let at = approval.ts.unwrap_or(now).min(now);
        if approval.state != ApprovalState::Open {
            self.answered_at = self.answered_at.max(Some(at));
            return;
        }
        self.open.retain(|open| open.expires > now);
        let latest_expiry = at + LONGEST_WAIT;
        let expires = approval.expires.unwrap_or(latest_expiry).min(latest_expiry);
        self.open.insert(0, OpenApproval { id, expires });
        self.open.truncate(MOST_OPEN);
    }

    /// When the last wait ended, or will end if nobody answers.
    pub fn wait_until(&self) -> Option<Time> {
        let last_expiry = self.open.iter().map(|open| open.expires).max();
        last_expiry.max(self.answered_at)
    }

    pub fn is_waiting(&self, now: Time) -> bool {
        self.open.iter().any(|open| open.expires > now)
    }

    /// Brings back the times that a clock which was ahead has set. Returns whether there was one.
    pub(super) fn rewind(&mut self, now: Time) -> bool {
        let before = self.wait_until();
        self.answered_at = self.answered_at.map(|at| at.min(now));
        for open in &mut self.open {
            open.expires = open.expires.min(now + LONGEST_WAIT);
        }
        self.wait_until() != before
    }
}
