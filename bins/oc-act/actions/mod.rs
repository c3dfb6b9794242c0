//! What each command does.
//!
//! An action runs on a worker thread, and returns its notice. The clerk adds `answers`, and turns
//! an error into a failed notice.

use anyhow::{Result, bail};
use oc::sys::time::Time;
use oc::wire::{Action, Command, Notice};

use crate::context::Context;
use crate::rules::refuse;
use crate::{answers, board, mute, order};

pub fn carry_out(context: &Context, command: &Command) -> Result<Notice> {
    match command.action {
        Action::Cancel => Ok(cancel(context, command)),
        Action::Lift => Ok(lift(command)),

        Action::Stop
        | Action::Compact
        | Action::Reset
        | Action::Send
        | Action::Spawn
        | Action::Approve
        | Action::Deny => refuse("this oc-act cannot reach the gateway"),

        Action::Status => board::status(context),
        Action::Sessions => answers::list(context, command),
        Action::History => answers::history(context, command),
        Action::Cost => answers::cost(command),
        Action::Report => answers::report(command),
        Action::Mute => mute::mute(context, command),
        Action::Unmute => mute::unmute(context, command),
    }
}

/// Finds out what became of a command that began at `began` and has no answer.
pub fn recover(_context: &Context, _command: &Command, _began: Time) -> Result<Notice> {
    bail!("it was interrupted, and may or may not have taken effect")
}

/// `oc-health` has obeyed the command on its way here, so only the answer is left to give.
fn lift(command: &Command) -> Notice {
    let text = format!(
        "Lifted{}: a budget that is exceeded now stops no more runs until its alert clears, \
         or for 24 hours at most.",
        order::by_whom(command)
    );
    Notice::new(order::heading(command.action), text)
}

fn cancel(context: &Context, command: &Command) -> Notice {
    let text = format!("Cancelled{}.", order::by_whom(command));
    match &command.session {
        Some(session) => context.notice_about(session, text),
        None => Notice::new(order::heading(command.action), text),
    }
}
