//! The board's words. They fit one screen of a phone, and the first line is what a pin's preview shows.

use std::time::Duration;

use oc::sys::time::{self, MINUTE, Time};
use oc::text::{self, plural};
use oc::wire::Owner;

use super::picture::{Known, Picture};
use super::surroundings::{AlertOnHost, Gateway, Remembered, Surroundings};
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
    let mut working = picture.working(now);
    working.retain(|known| {
        let host = context.other_host(known.owner.host.as_ref());
        around.may_run_on(host.as_deref())
    });
    let alerts = around
        .remembered
        .as_ref()
        .map_or(&[][..], |remembered| &remembered.alerts);
    let fullest = picture.fullest(now);
    let paragraphs = [
        summary(context, around, working.len()),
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

fn summary(context: &Context, around: &Surroundings, working: usize) -> String {
    let gateway = match around.gateway {
        Gateway::Up => "🟢 Gateway up",
        Gateway::Down => "🔴 Gateway down",
        Gateway::Unknown => "⚪ No gateway known",
    };
    let mut state = Vec::new();
    if context.is_collector {
        state.push(hosts_in_brief(around));
    }
    if context.has_openclaw {
        state.push(gateway.to_owned());
    }
    let state = state.join(" · ");
    let alerts = match around.remembered.as_ref().map(|it| it.alerts.len()) {
        Some(0) => "no alerts".to_owned(),
        Some(count) => plural(count, "alert"),
        None => "alerts unknown".to_owned(),
    };
    match working {
        0 => format!("{state} · idle · {alerts}"),
        _ => format!("{state} · {working} working · {alerts}"),
    }
}

fn hosts_in_brief(around: &Surroundings) -> String {
    let Some(Remembered { hosts, alerts, .. }) = &around.remembered else {
        return "⚪ Hosts unknown".to_owned();
    };
    let all = plural(hosts.len(), "host");
    let is_of_broker = |it: &AlertOnHost| it.host.is_none() && it.alert.rule == "broker";
    match hosts.values().filter(|host| host.is_quiet).count() {
        _ if alerts.iter().any(is_of_broker) => format!("🔴 {all} out of reach"),
        0 if hosts.is_empty() => "⚪ No host yet".to_owned(),
        0 => format!("🟢 {all}"),
        quiet => format!("🔴 {quiet} of {all} quiet"),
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

fn alert_line(context: &Context, picture: &Picture, standing: &AlertOnHost) -> String {
    let AlertOnHost { host, alert } = standing;
    let host = host.as_deref();
    let is_on_its_host = |owner: &Owner| context.other_host(owner.host.as_ref()).as_deref() == host;
    let subject = if let Some(known) = picture.find(&alert.subject, is_on_its_host) {
        context.title_of(&known.owner)
    } else if let Some(mut owner) = Owner::of_thread(&alert.subject) {
        owner.host = Some(host.unwrap_or(&context.host).into());
        context.title_of(&owner)
    } else {
        let subject = context.masked(&alert.subject, SUBJECT_UNITS);
        context.names.on_host(host, &subject)
    };
    let rule = text::cut(&alert.rule, SUBJECT_UNITS);
    text::one_line(&format!("{} {rule} {subject}", alert.level.icon()))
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
        let is_total = last.rule.is_none() && last.session.is_none() && last.host.is_none();
        let which = if is_total { "All" } else { "Some" };
        let until = last.until.clock_from(now);
        footer.push_str(&format!("\n🔕 {which} alerts are muted until {until}"));
    }
    footer
}
