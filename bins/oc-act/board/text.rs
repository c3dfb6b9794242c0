//! The board's words. They fit one screen of a phone, and the first line is what a pin's preview shows.

use std::time::Duration;

use oc::ledger::StandingAlert;
use oc::sys::time::{self, MINUTE, Time};
use oc::text::{self, plural};
use oc::wire::Owner;

use super::picture::{Known, Picture};
use super::surroundings::{Gateway, Remembered, Surroundings};
use crate::context::Context;

const MOST_WORKING: usize = 5;
const MOST_CONTEXTS: usize = 3;
const MOST_ALERTS: usize = 5;
const ACTIVITY_UNITS: usize = 48;
const SUBJECT_UNITS: usize = 40;
/// A run that has said nothing for this long is shown as quiet.
const QUIET: Duration = MINUTE.saturating_mul(5);

pub fn title(context: &Context) -> String {
    format!("📌 {}", context.host)
}

pub fn body(context: &Context, picture: &Picture, around: &Surroundings, now: Time) -> String {
    // A run that the transcript leaves unfinished has ended with its gateway.
    let working = match around.gateway {
        Gateway::Down => Vec::new(),
        Gateway::Up | Gateway::Unknown => picture.working(now),
    };
    let alerts = around
        .remembered
        .as_ref()
        .map_or(&[][..], |remembered| &remembered.alerts);
    let fullest = picture.fullest(now);
    let paragraphs = [
        summary(around, working.len()),
        list("Alerts", alerts, MOST_ALERTS, |alert| {
            alert_line(context, picture, alert)
        }),
        list("Working", &working, MOST_WORKING, |known| {
            work_lines(context, known, now)
        }),
        list(
            "Fullest",
            &fullest[..fullest.len().min(MOST_CONTEXTS)],
            MOST_CONTEXTS,
            |known| {
                let percent = known.percent.unwrap_or_default().floor();
                format!("{percent}% {}", context.title_of(&known.owner))
            },
        ),
        footer(picture, around.remembered.as_ref(), now),
    ];
    let filled: Vec<String> = paragraphs
        .into_iter()
        .filter(|text| !text.is_empty())
        .collect();
    filled.join("\n\n")
}

fn summary(around: &Surroundings, working: usize) -> String {
    let gateway = match around.gateway {
        Gateway::Up => "🟢 Gateway up",
        Gateway::Down => "🔴 Gateway down",
        Gateway::Unknown => "⚪ No gateway known",
    };
    let alerts = match around.remembered.as_ref().map(|it| it.alerts.len()) {
        Some(0) => "no alerts".to_owned(),
        Some(count) => plural(count, "alert"),
        None => "alerts unknown".to_owned(),
    };
    match working {
        0 => format!("{gateway} · idle · {alerts}"),
        _ => format!("{gateway} · {working} working · {alerts}"),
    }
}

/// The first few items under a heading, or nothing if there is none.
fn list<T>(heading: &str, items: &[T], most: usize, line: impl Fn(&T) -> String) -> String {
    if items.is_empty() {
        return String::new();
    }
    let mut lines = vec![heading.to_owned()];
    lines.extend(items.iter().take(most).map(line));
    if items.len() > most {
        lines.push(format!("and {} more", items.len() - most));
    }
    lines.join("\n")
}

fn alert_line(context: &Context, picture: &Picture, alert: &StandingAlert) -> String {
    let subject = if let Some(known) = picture.find(&alert.subject) {
        context.title_of(&known.owner)
    } else if let Some(session) = Owner::session_of_thread(&alert.subject) {
        context.names.title(None, None, &session)
    } else {
        text::one_line(&context.masked(&alert.subject, SUBJECT_UNITS))
    };
    let line = format!("{} {} {subject}", alert.level.icon(), alert.rule);
    line.trim_end().to_owned()
}

fn work_lines(context: &Context, known: &Known, now: Time) -> String {
    let icon = match known.approval {
        Some(_) => "🔐",
        None => "⏳",
    };
    let title = context.title_of(&known.owner);
    let mut lines = format!("{icon} {title} · {}", minutes(now - known.began));
    if known.approval.is_some() {
        lines.push_str(", waits for approval");
    } else if now - known.updated >= QUIET {
        lines.push_str(&format!(", quiet for {}", minutes(now - known.updated)));
    }
    let activity = text::one_line(&context.masked(&known.activity, ACTIVITY_UNITS));
    if !activity.is_empty() {
        lines.push_str(&format!("\n     {activity}"));
    }
    lines
}

/// Seconds would be wrong for most of the time that the board shows them.
fn minutes(length: Duration) -> String {
    if length < MINUTE {
        return "under 1m".to_owned();
    }
    time::brief(length)
}

fn footer(picture: &Picture, remembered: Option<&Remembered>, now: Time) -> String {
    let spend = picture.spend_today(now);
    let tokens = text::count(spend.tokens);
    let mut footer = match spend.money.text() {
        Some(money) => format!("Today {money} · {tokens} tokens"),
        None if spend.tokens == 0 => "Nothing spent today".to_owned(),
        None => format!("Today {tokens} tokens, with no known price"),
    };
    let mutes = remembered.map_or(&[][..], |remembered| &remembered.mutes);
    if let Some(last) = mutes.iter().max_by_key(|mute| mute.until) {
        let is_total = last.rule.is_none() && last.session.is_none();
        let which = if is_total { "All" } else { "Some" };
        let until = last.until.clock_from(now);
        footer.push_str(&format!("\n🔕 {which} alerts are muted until {until}"));
    }
    footer
}
