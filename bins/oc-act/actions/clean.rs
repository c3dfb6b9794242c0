//! `compact` and `reset`, with the backup and the checks that oc-clean makes.

use anyhow::{Error, Result};
use oc::config::policy::Policy;
use oc::openclaw::clean::{BackedUp, Change, Obstacle};
use oc::openclaw::transcript::history;
use oc::wire::{Command, Notice, SessionRef, key};

use crate::context::Context;
use crate::order;
use crate::rules::{Refusal, refuse};
use crate::target::{self, Stored};

pub fn clean(context: &Context, command: &Command, change: Change) -> Result<Notice> {
    let wanted = order::session(command)?;
    let policy = Policy::load(&context.settings)?;
    let Stored { mut store, session } = target::in_store(context, wanted)?;
    let id = &session.session.id;
    let stamp = store.stamp(id);

    if is_earlier_run(wanted, id) {
        return refuse("that run of the job is over, and the job has run again since");
    }
    if let Some(as_of) = command.as_of
        && history::is_renewed_since(&mut store.transcript(id), as_of)?
    {
        return refuse("the session has been reset or compacted since");
    }

    let backed_up =
        BackedUp::make(&context.settings, &mut store, &session, stamp).map_err(advise)?;
    let backup = backed_up.describe();
    let cleaned = backed_up
        .change(change, &policy, || Ok(()))
        .map_err(advise)?;
    let sentence = cleaned.sentence(&order::by_whom(command));
    Ok(context.notice_under(&session, format!("{sentence}\n{backup}")))
}

fn is_earlier_run(wanted: &SessionRef, present_id: &str) -> bool {
    let given = wanted.key.as_deref();
    given.is_some_and(|given| key::is_other_run(given, present_id))
}

fn advise(error: Error) -> Error {
    let reason = match error.downcast_ref() {
        Some(Obstacle::Busy) => "it is busy. Stop it first, or wait for its turn to end",
        Some(Obstacle::BeingCleaned) => "another program is cleaning it",
        Some(Obstacle::ChangedSincePlan | Obstacle::ChangedSinceBackup) => {
            "it was written to just now. Try again"
        }
        None => return error,
    };
    Refusal(reason.to_owned()).into()
}
