//! Taking one order to its one answer.

use std::sync::Arc;

use anyhow::{Error, Result};
use oc::openclaw::gateway::control::LaterRun;
use oc::sys::time::Time;
use oc::warn;
use oc::wire::{Action, Command, Notice};

use crate::audit::{self, Outcome};
use crate::claims::{Claim, History};
use crate::context::Context;
use crate::order::{self, Content, Order};
use crate::rules::{self, Refusal};
use crate::{actions, choice};

/// The most characters in the answer to a change, which is kept in the ledger.
const LONGEST_RESULT: usize = 2000;

struct Answer {
    notice: Notice,
    outcome: Outcome,
}

/// Carries the order out if it should be, and says what came of it.
pub fn answer(context: &Context, order: &Order) -> Notice {
    let answer = match &order.content {
        Content::Command(command) => answer_command(context, command, order.received),
        Content::Malformed { reason, .. } => malformed(context, reason),
    };
    conclude(context, order, answer)
}

/// Refuses the order without a look at it.
pub fn turn_away(context: &Context, order: &Order, reason: String) -> Notice {
    let answer = match &order.content {
        Content::Command(command) => failure(context, command, &Refusal(reason).into()),
        Content::Malformed { reason, .. } => malformed(context, reason),
    };
    conclude(context, order, answer)
}

fn conclude(context: &Context, order: &Order, mut answer: Answer) -> Notice {
    answer.notice.answers = order.id().map(str::to_owned);
    if answer.notice.session.is_none() {
        answer.notice.session = order.command().and_then(|command| command.session.clone());
    }
    let host = order.command().and_then(Command::host_meant);
    answer.notice.host = context.names.host(host.map(|host| &**host)).map(Arc::from);
    if answer.notice.failed {
        // The notice goes down a pipe, where whoever sees the exit status would not see the reason.
        warn!("{}", answer.notice.text);
    }
    if let Err(error) = audit::log(context, order, answer.outcome, &answer.notice) {
        warn!("{error:#}");
    }
    answer.notice
}

fn answer_command(context: &Context, command: &Command, received: Time) -> Answer {
    let is_change = command.action.changes_something() && !choice::is_question(command);
    match &command.id {
        Some(id) if is_change => answer_once(context, command, id, received),
        _ => attempt(context, command, received),
    }
}

fn answer_once(context: &Context, command: &Command, id: &str, received: Time) -> Answer {
    let claim = match Claim::take(&context.settings.state_dir(), id, Time::now()) {
        Ok(claim) => claim,
        // A runaway agent may be what has filled the disk, and stopping twice does little harm.
        Err(error) if command.action == Action::Stop => {
            warn!("{error:#}");
            return attempt(context, command, received);
        }
        Err(error) => return failure(context, command, &error),
    };
    let answer = match claim.history() {
        History::New => attempt(context, command, received),
        History::Interrupted { began } => {
            judge(context, command, actions::recover(context, command, began))
        }
        History::Answered(notice) => Answer {
            notice: *notice,
            outcome: Outcome::Repeated,
        },
    };
    if let Err(error) = claim.settle(&answer.notice, Time::now()) {
        warn!("{error:#}");
    }
    answer
}

fn attempt(context: &Context, command: &Command, received: Time) -> Answer {
    let result = match rules::check(command, received) {
        Err(refusal) => Err(refusal.into()),
        Ok(()) if choice::is_question(command) => choice::ask(context, command),
        Ok(()) => actions::carry_out(context, command),
    };
    judge(context, command, result)
}

fn judge(context: &Context, command: &Command, result: Result<Notice>) -> Answer {
    let mut notice = match result {
        Ok(notice) => notice,
        Err(error) => return failure(context, command, &error),
    };
    if command.action.changes_something() {
        notice.text = context.masked(&notice.text, LONGEST_RESULT);
    }
    let outcome = if notice.failed {
        Outcome::Failed
    } else if choice::is_question(command) {
        Outcome::Asked
    } else {
        Outcome::Done
    };
    Answer { notice, outcome }
}

fn failure(context: &Context, command: &Command, error: &Error) -> Answer {
    let (outcome, verb) = if error.is::<Refusal>() || error.is::<LaterRun>() {
        (Outcome::Refused, "was refused")
    } else {
        (Outcome::Failed, "failed")
    };
    let heading = order::heading(command.action);
    let reason = format!("{error:#}");
    let by = order::by_whom(command);
    let text = format!("{heading}{by} {verb}: {}.", reason.trim_end_matches('.'));
    let text = context.masked(&text, LONGEST_RESULT);
    let mut notice = context.notice_for(command, text);
    notice.failed = true;
    // An approval has no command to type, so its answer would otherwise have no second chance.
    let is_decision = matches!(command.action, Action::Approve | Action::Deny);
    if is_decision && matches!(outcome, Outcome::Failed) {
        notice.actions.push(choice::another_try(command));
    }
    Answer { notice, outcome }
}

fn malformed(context: &Context, reason: &str) -> Answer {
    let text = format!("A command could not be read: {reason}.");
    let notice = Notice {
        failed: true,
        ..Notice::new("Command", context.masked(&text, LONGEST_RESULT))
    };
    Answer {
        notice,
        outcome: Outcome::Refused,
    }
}
