//! When each session was last cleaned or reported, and so how long it is left alone.

use anyhow::Result;
use oc::ledger::StateStore;
use oc::sys::time::{DAY, MINUTE, Time};

use crate::plan::{Job, Step};

const CLEANED: &str = "cleaned/";
const REPORTED: &str = "reported/";

/// The ledger's slot for a key in any store. Ledgers of format 1 may hold these, so they are read.
fn shared_slot(job: &Job) -> String {
    let prefix = if job.step == Step::Report {
        REPORTED
    } else {
        CLEANED
    };
    format!("{prefix}{}", job.session.session.handle())
}

/// The ledger's slot for a session. Other agents and other OpenClaws have the same keys.
fn slot(job: &Job) -> String {
    format!("{} in {}", shared_slot(job), job.store.display())
}

/// Whether a time was stored by a clock that was ahead, by more than a routine correction.
fn is_ahead(stored: Time, now: Time) -> bool {
    stored > now + MINUTE
}

/// When the job's cool-down ends, if it has not yet. `recall` reads a slot.
pub fn until(
    job: &Job,
    now: Time,
    recall: impl Fn(&str) -> Result<Option<Time>>,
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
    for prefix in [CLEANED, REPORTED] {
        for (name, at) in memory.list::<Time>(prefix)? {
            if now - at > 90 * DAY || is_ahead(at, now) {
                memory.forget(&format!("{prefix}{name}"))?;
            }
        }
    }
    Ok(())
}
