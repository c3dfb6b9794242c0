//! Answering with a question: which session is meant, or whether the command is.

use std::cmp::Reverse;

use anyhow::Result;
use oc::openclaw::gateway::control::OpenClaw;
use oc::openclaw::open_stores;
use oc::sys::time::Time;
use oc::wire::{Action, Button, Command, Notice, Owner, Session, key};

use crate::context::Context;
use crate::rules::refuse;
use crate::{fleet, order, siblings};

/// The most sessions on offer. More do not fit on a phone.
pub const MOST_CHOICES: usize = 8;

/// Whether the command is to be answered by [`ask`], and not carried out.
pub fn is_question(command: &Command) -> bool {
    lacks_session(command) || (command.ask && command.action.changes_something())
}

fn lacks_session(command: &Command) -> bool {
    use Action::*;
    let needs_one = matches!(command.action, Stop | Compact | Reset | Send | History);
    needs_one && command.session.is_none() && !order::stops_all(command)
}

pub fn ask(context: &Context, command: &Command) -> Result<Notice> {
    if !lacks_session(command) {
        return Ok(whether_meant(context, command, Time::now()));
    }
    if context.is_collector && command.host.is_none() {
        return which_in_fleet(context, command);
    }
    if command.action == Action::Stop {
        return which_run(context, command);
    }
    let sessions = match stored_sessions(context) {
        // A message needs no store, and the gateway may be on another host.
        Err(_) if command.action == Action::Send => listed_sessions(context)?,
        stored => stored?,
    };
    if sessions.is_empty() {
        return refuse("there is no session");
    }
    Ok(which_session(context, command, &sessions))
}

/// The sessions that OpenClaw lists, newest first.
fn stored_sessions(context: &Context) -> Result<Vec<Session>> {
    let mut sessions = Vec::new();
    for mut store in open_stores(&[], &context.settings)?.stores {
        sessions.extend(store.sessions()?);
    }
    sessions.retain(|session| {
        let is_shown = |key: &str| !key::is_internal(key);
        !session.archived && session.session.key.as_deref().is_some_and(is_shown)
    });
    sessions.sort_by_key(|session| Reverse(session.updated));
    Ok(sessions)
}

fn listed_sessions(context: &Context) -> Result<Vec<Session>> {
    let listed = OpenClaw::inherited(&context.settings)?.newest(MOST_CHOICES)?;
    Ok(listed.into_iter().map(|live| live.session).collect())
}

fn which_in_fleet(context: &Context, command: &Command) -> Result<Notice> {
    let (mut sessions, coverage) = fleet::sessions(context)?;
    let mut notice = if command.action == Action::Stop {
        sessions.retain(fleet::is_running);
        offer_to_stop(context, command, &sessions)
    } else {
        which_session(context, command, &sessions)
    };
    if sessions.is_empty() {
        notice.text = fleet::NONE_KNOWN.to_owned();
    }
    notice.text += siblings::caveat(coverage);
    Ok(notice)
}

fn which_run(context: &Context, command: &Command) -> Result<Notice> {
    let runs = OpenClaw::runs_everywhere(&context.settings)?;
    if runs.is_empty() {
        return Ok(context.notice_for(command, "Nothing is running."));
    }
    let sessions: Vec<Session> = runs.into_iter().map(|run| run.session).collect();
    Ok(offer_to_stop(context, command, &sessions))
}

/// Each button is for the run that is going now, and not for a later one.
fn offer_to_stop(context: &Context, command: &Command, sessions: &[Session]) -> Notice {
    let mut notice = which_session(context, command, sessions);
    for (button, session) in notice.actions.iter_mut().zip(sessions) {
        // The gateway's clock may be ahead of ours.
        button.command.as_of = session.started.max(Some(Time::now()));
    }
    let stop_all = Command {
        text: Some(Command::ALL.to_owned()),
        ..offered(command)
    };
    notice.actions.push(Button::new("Stop all", stop_all));
    notice
}

/// The command, to be given anew by whoever presses a button.
fn offered(command: &Command) -> Command {
    Command {
        id: None,
        ts: None,
        by: None,
        ..command.clone()
    }
}

pub fn another_try(command: &Command) -> Button {
    Button::new("Try again", offered(command))
}

/// Offers the command for each of the first few sessions.
pub fn which_session(context: &Context, command: &Command, sessions: &[Session]) -> Notice {
    let mut text = "Which session?".to_owned();
    if sessions.len() > MOST_CHOICES {
        text += &format!(" These are {MOST_CHOICES} of {}.", sessions.len());
    }
    let mut notice = Notice::new(order::heading(command.action), text);
    for session in sessions.iter().take(MOST_CHOICES) {
        let for_session = Command {
            session: Some(session.session.clone()),
            host: context.other_host(session.host.as_ref()),
            ..offered(command)
        };
        let label = context.title_of(&Owner::of_session(session));
        notice.actions.push(Button::new(label, for_session));
    }
    notice
}

/// The yes is dated, so it lapses as any order does.
fn whether_meant(context: &Context, command: &Command, now: Time) -> Notice {
    let heading = order::heading(command.action);
    let text = match command.action {
        Action::Reset => {
            "Reset this session? It forgets the conversation, which is backed up first.".to_owned()
        }
        _ if order::stops_all(command) => "Stop every run?".to_owned(),
        _ => format!("{heading}?"),
    };
    let mut notice = context.notice_for(command, text);
    let yes = Command {
        ask: false,
        ts: Some(now),
        as_of: command.as_of.or(Some(now)),
        ..offered(command)
    };
    let no = Command {
        session: command.session.clone(),
        host: command.host.clone(),
        ..Command::new(Action::Cancel)
    };
    notice.actions = vec![
        Button::new(format!("Yes, {}", command.action.name()), yes),
        Button::new("Cancel", no),
    ];
    notice
}
