//! `sessions` and `history`.

use anyhow::{Context as _, Result};
use oc::openclaw::decode::status::RunStatus;
use oc::sys::time::{self, Time};
use oc::text;
use oc::wire::{Action, Command, Notice, Owner, Session};

use crate::context::Context;
use crate::rules::refuse;
use crate::siblings::{self, Source};
use crate::{choice, fleet};

/// As many as get a button.
const SESSIONS_SHOWN: usize = choice::MOST_CHOICES;
const USUAL_EVENTS: usize = 20;
/// More would take several minutes of the chat's writes.
const MOST_EVENTS: usize = 200;

/// The latest sessions, or those that have the command's text in their name or key.
pub fn list(context: &Context, command: &Command) -> Result<Notice> {
    let wanted = command
        .text
        .as_deref()
        .unwrap_or_default()
        .trim()
        .to_lowercase();
    let fits = |session: &Session| {
        let names = format!(
            "{} {}",
            context.title_of(&Owner::of_session(session)),
            session.session.handle()
        );
        names.to_lowercase().contains(&wanted)
    };
    let mut latest = Vec::new();
    let mut total = 0;
    let mut consider = |session: Session| {
        if !session.archived && fits(&session) {
            total += 1;
            if latest.len() < SESSIONS_SHOWN {
                latest.push(session);
            }
        }
    };
    let coverage = if context.is_collector {
        let (sessions, coverage) = fleet::sessions(context)?;
        sessions.into_iter().for_each(consider);
        coverage
    } else {
        Source::sessions(context)?
            .each(|record| record.parse().into_iter().for_each(&mut consider))?
    };

    let now = Time::now();
    let mut lines: Vec<String> = latest
        .iter()
        .map(|session| line(context, session, now))
        .collect();
    if total > latest.len() {
        let more = total - latest.len();
        lines.push(format!("and {more} more: add a name to find one"));
    }
    lines.push(match total {
        0 if context.is_collector => fleet::NONE_KNOWN.to_owned(),
        0 if wanted.is_empty() => "There is no session yet.".to_owned(),
        0 => "There is no such session.".to_owned(),
        _ => "\nPress one for its last lines.".to_owned(),
    });
    let choice = choice::which_session(context, &Command::new(Action::History), &latest);
    Ok(Notice {
        actions: choice.actions,
        ..Notice::new("Sessions", lines.join("\n") + siblings::caveat(coverage))
    })
}

/// `✈ Ops↔Alice · 72% · running · 3m`, which fits a phone's line.
fn line(context: &Context, session: &Session, now: Time) -> String {
    let mut parts = vec![context.title_of(&Owner::of_session(session))];
    if let Some(percent) = session.context.percent() {
        parts.push(format!("{}%", percent.floor()));
    }
    if let Some(status) = &session.status
        && RunStatus::of(Some(status)) != Some(RunStatus::Done)
    {
        parts.push(text::one_line(status));
    }
    if let Some(updated) = session.updated {
        let age = time::brief(now - updated);
        parts.extend(age.split(' ').next().map(str::to_owned));
    }
    parts.join(" · ")
}

pub fn history(context: &Context, command: &Command) -> Result<Notice> {
    let session = command.session.as_deref().context("no session is named")?;
    let limit = match command.text.as_deref().map(str::trim) {
        None | Some("") => USUAL_EVENTS,
        Some(number) => match number.parse() {
            Ok(limit @ 1..=MOST_EVENTS) => limit,
            _ => return refuse(format!("give a number of lines from 1 to {MOST_EVENTS}")),
        },
    };
    let limit = limit.to_string();
    let args = [
        "history",
        "--format",
        "table",
        "--detail",
        "brief",
        "--limit",
        &limit,
        "--",
        session.handle(),
    ];
    let printed = siblings::output("oc-sessions", &args)?;
    // The first line is the session's title, and a phone has no room for a margin.
    let lines: Vec<&str> = printed.lines().skip(1).map(str::trim_start).collect();
    if lines.is_empty() {
        return Ok(context.notice_about(session, "Nothing has been said there."));
    }
    Ok(context.notice_about(session, lines.join("\n")))
}
