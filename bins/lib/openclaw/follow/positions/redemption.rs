//! Noticing that acks go out and none comes back.
//!
//! With `--ack`, a position is saved only when a later stage redeems its ack. In a pipeline that
//! drops them, every start would repeat the same events, and nothing would say why.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::ledger::{StateStore, slots};
use crate::warn;

/// How long a sink may take to redeem its first ack.
const PATIENCE: Duration = Duration::from_secs(30);

pub enum Redemption {
    NoAckIssued,
    Awaited { since: Instant },
    Checked,
}

impl Redemption {
    /// The ledger notes the first ack, so that the next run can warn if this one ends too soon to.
    pub fn note_ack(&mut self, state: &mut StateStore) -> Result<()> {
        if let Redemption::NoAckIssued = self {
            *self = Redemption::Awaited {
                since: Instant::now(),
            };
            state.save(&slots::tail::ISSUED_ACKS, &true)?;
        }
        Ok(())
    }

    /// Warns, once, if the first ack has been out for too long.
    pub fn check(&mut self, state: &StateStore) -> Result<()> {
        if let Redemption::Awaited { since } = self
            && since.elapsed() > PATIENCE
        {
            *self = Redemption::Checked;
            if !state.is_acknowledged()? {
                warn_unredeemed();
            }
        }
        Ok(())
    }
}

/// Whether the last run issued acks and none came back. Asking clears that run's note.
pub fn last_run_went_unredeemed(state: &StateStore) -> Result<bool> {
    if state.get::<bool>(&slots::tail::ISSUED_ACKS)?.is_none() {
        return Ok(false);
    }
    state.forget(&slots::tail::ISSUED_ACKS)?;
    Ok(!state.was_acknowledged)
}

pub fn warn_unredeemed() {
    warn!(
        "no ack has come back, so every start will repeat these events: \
         end the pipe in oc-tg or `oc-tail --commit`, and keep each record's ack"
    );
}
