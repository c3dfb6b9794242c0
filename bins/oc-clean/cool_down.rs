//! When each session was last cleaned or reported, and so how long the policy leaves it alone.
//!
//! A time that was stored while the clock was ahead is ignored, or the wait could last for years.

use std::time::Duration;

use anyhow::Result;
use oc::ledger::{Family, Slot, StateStore, slots};
use oc::sys::time::{DAY, Time};

use crate::job::{Job, Origin, Step};

/// How long a time stays in the ledger.
const KEPT_FOR: Duration = DAY.saturating_mul(90);

/// When the job's cool-down ends, if it has not yet. `read` reads a slot of the ledger.
pub fn ends_at(
    job: &Job,
    now: Time,
    read: impl Fn(&Slot) -> Result<Option<Time>>,
) -> Result<Option<Time>> {
    let Origin::Policy { cool_down, .. } = job.origin else {
        return Ok(None);
    };
    let stored = [read(&slot(job))?, read(&slot_without_store(job))?];
    let starts = stored
        .into_iter()
        .flatten()
        .filter(|start| !start.is_ahead_of(now));
    let end = starts.max().map(|start| start + cool_down);
    Ok(end.filter(|end| *end > now))
}

pub fn start(state: &mut StateStore, job: &Job) -> Result<()> {
    state.save(&slot(job), &Time::now())
}

/// Forgets the times that are long past, and those that have not come.
pub fn prune(state: &StateStore, now: Time) -> Result<()> {
    for family in [slots::clean::CLEANED, slots::clean::REPORTED] {
        for (subject, start) in state.list::<Time>(&family)? {
            if now - start > KEPT_FOR || start.is_ahead_of(now) {
                state.forget(&family.about(subject))?;
            }
        }
    }
    Ok(())
}

/// A report has a cool-down of its own, so that it never delays a cleaning.
fn family(job: &Job) -> Family {
    match job.step {
        Step::Report => slots::clean::REPORTED,
        Step::Refuse | Step::Change(_) => slots::clean::CLEANED,
    }
}

/// The store is part of the name, because other agents and other OpenClaws have the same keys.
fn slot(job: &Job) -> Slot {
    family(job).about(format_args!(
        "{} in {}",
        job.key(),
        job.store_path.display()
    ))
}

/// Ledgers of format 1 may name a session by its key alone, so this slot is read too.
fn slot_without_store(job: &Job) -> Slot {
    family(job).about(job.key())
}
