//! What each command does.
//!
//! An action runs on a worker thread, and returns its notice. The handler adds `answers`, and turns
//! an error into a failed notice.

mod approval;
mod clean;
mod stop;
mod turn;

use anyhow::{Result, bail};
use oc::openclaw::clean::Change;
use oc::openclaw::gateway::approvals::Decision;
use oc::sys::time::Time;
use oc::wire::{Action, Command, Notice};

use crate::context::Context;
use crate::{answers, board, fleet, mute, order};

const INTERRUPTED: &str = "it was interrupted";

pub fn carry_out(context: &Context, command: &Command) -> Result<Notice> {
    if !context.has_openclaw
        && let Some(answer) = fleet::answer_without_openclaw(command)
    {
        return answer;
    }
    match command.action {
        Action::Cancel => Ok(cancel(context, command)),
        Action::Lift => Ok(lift(command)),

        Action::Stop => stop::stop(context, command),
        Action::Compact => clean::clean(context, command, Change::Compact),
        Action::Reset => clean::clean(context, command, Change::Reset),
        Action::Send => turn::send(context, command),
        Action::Spawn => turn::spawn(context, command),
        Action::Approve => approval::decide(context, command, Decision::AllowOnce),
        Action::Deny => approval::decide(context, command, Decision::Deny),

        Action::Status => board::status(context),
        Action::Sessions => answers::list(context, command),
        Action::History => answers::history(context, command),
        Action::Cost => answers::cost(context, command),
        Action::Report => answers::report(context, command),
        Action::Mute => mute::mute(context, command),
        Action::Unmute => mute::unmute(context, command),
    }
}

/// Finds out what became of a command that began at `began` and has no answer.
pub fn recover(context: &Context, command: &Command, began: Time) -> Result<Notice> {
    match command.action {
        Action::Stop => stop::recover(context, command, began),
        Action::Send => turn::find_message(context, command),
        Action::Spawn => turn::find_spawned(context, command),
        Action::Approve | Action::Deny => approval::recover(context, command),
        _ => bail!("{INTERRUPTED}, and may or may not have taken effect"),
    }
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
    context.notice_for(command, text)
}
