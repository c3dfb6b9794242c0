//! When each session was last cleaned or reported, and so how long it is left alone.

use anyhow::Result;
use oc::ledger::{Family, Slot, StateStore, slots};
use oc::sys::time::{DAY, MINUTE, Time};

use crate::plan::{Job, Step};

fn family(job: &Job) -> Family {
    if job.step == Step::Report {
        slots::clean::REPORTED
    } else {
        slots::clean::CLEANED
    }
}

/// The ledger's slot for a key in any store. Ledgers of format 1 may hold these, so they are read.
fn shared_slot(job: &Job) -> Slot {
    family(job).about(job.session.session.handle())
}

/// The ledger's slot for a session. Other agents and other OpenClaws have the same keys.
fn slot(job: &Job) -> Slot {
    family(job).about(format_args!(
        "{} in {}",
        job.session.session.handle(),
        job.store.display()
    ))
}

/// Whether a time was stored by a clock that was ahead, by more than a routine correction.
fn is_ahead(stored: Time, now: Time) -> bool {
    stored > now + MINUTE
}

/// When the job's cool-down ends, if it has not yet. `recall` reads a slot.
pub fn until(
    job: &Job,
    now: Time,
    recall: impl Fn(&Slot) -> Result<Option<Time>>,
) -> Result<Option<Time>> {
    let Some(cool_down) = job.cool_down else {
        return Ok(None);
    };
    let stored = [recall(&slot(job))?, recall(&shared_slot(job))?];
    let last = stored
        .into_iter()
        .flatten()
        .filter(|at| !is_ahead(*at, now))
        .max();
    Ok(last
        .map(|last| last + cool_down)
        .filter(|until| *until > now))
}

pub fn start(memory: &mut StateStore, job: &Job) -> Result<()> {
    memory.save(&slot(job), &Time::now())
}

/// Forgets the times that are long past, and those that have not come.
pub fn prune(memory: &StateStore, now: Time) -> Result<()> {
    for family in [slots::clean::CLEANED, slots::clean::REPORTED] {
        for (name, at) in memory.list::<Time>(&family)? {
            if now - at > 90 * DAY || is_ahead(at, now) {
                memory.forget(&family.about(name))?;
            }
        }
    }
    Ok(())
}
