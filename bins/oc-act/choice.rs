//! Answering with a question: which session is meant, or whether the command is.

use std::cmp::Reverse;

use anyhow::Result;
use oc::openclaw::open_stores;
use oc::sys::time::Time;
use oc::text;
use oc::wire::{Action, Button, Command, Notice, Session, key};

use crate::context::Context;
use crate::order;
use crate::rules::refuse;

/// The most sessions on offer, and the most characters in a label. More does not fit on a phone.
pub const MOST_CHOICES: usize = 8;
const LONGEST_LABEL: usize = 32;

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
    let sessions = stored_sessions(context)?;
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

/// The command, to be given anew by whoever presses a button.
fn offered(command: &Command) -> Command {
    Command {
        id: None,
        ts: None,
        by: None,
        ..command.clone()
    }
}

/// Offers the command for each of the first few sessions.
pub fn which_session(context: &Context, command: &Command, sessions: &[Session]) -> Notice {
    let mut text = "Which session?".to_owned();
    if sessions.len() > MOST_CHOICES {
        text += &format!(" These are {MOST_CHOICES} of {}.", sessions.len());
    }
    let mut notice = Notice::new(order::heading(command.action), text);
    for session in sessions.iter().take(MOST_CHOICES) {
        let agent_name = session.agent_name.as_deref();
        let title = context
            .names
            .title(session.agent.as_deref(), agent_name, &session.session);
        let for_session = Command {
            session: Some(session.session.clone()),
            ..offered(command)
        };
        let label = text::one_line(&context.masked(&title, LONGEST_LABEL));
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
    let mut notice = match &command.session {
        Some(session) => context.notice_about(session, text),
        None => Notice::new(heading, text),
    };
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
