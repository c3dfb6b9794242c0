//! The period's alerts, with those about one thing joined.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use oc::config::policy::Rule;
use oc::sys::time::Time;
use oc::text::mask::Masker;
use oc::wire::names::Names;
use oc::wire::{Alert, Level, Owner};
use serde::Serialize;

use super::{label, sentence};

#[derive(Serialize)]
pub struct AlertFigures {
    pub rule: String,
    /// The name of the session, if it is about one, or else the rule on another machine.
    pub name: Option<String>,
    /// The highest that it reached.
    pub level: Level,
    /// How often it was raised or got worse.
    pub times: u64,
    /// The time and the text of the last of those.
    pub last: Option<Time>,
    pub text: String,
    pub resolved: bool,
}

/// A session has one trouble for each rule. Only the cause tells two apart that have no session, or
/// that are risky actions.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Subject<'a> {
    rule: &'a str,
    thread: String,
    cause: Option<&'a str>,
}

impl Subject<'_> {
    fn of(alert: &Alert) -> Subject<'_> {
        let is_one_per_session = alert.session.is_some() && alert.rule != Rule::Risk.name();
        Subject {
            rule: &alert.rule,
            thread: Owner::of_alert(alert).thread(),
            cause: if is_one_per_session {
                None
            } else {
                alert.cause.as_deref()
            },
        }
    }
}

/// The alerts about one subject so far.
#[derive(Default)]
struct Trouble<'a> {
    /// The last that was no `resolved`.
    last: Option<&'a Alert>,
    highest: Level,
    times: u64,
    /// How many `resolved` it takes to end it. Alerts with no session can be about several things,
    /// such as two channels.
    open: u64,
}

impl<'a> Trouble<'a> {
    fn add(&mut self, alert: &'a Alert) {
        if alert.level == Level::Resolved {
            self.open = self.open.saturating_sub(1);
            return;
        }
        match self.last {
            Some(last) if self.open > 0 && is_repeat(last, alert) => return,
            Some(last) if self.open > 0 && is_same_thing(last, alert) => {}
            _ => self.open += 1,
        }
        self.last = Some(alert);
        self.highest = self.highest.max(alert.level);
        self.times += 1;
    }

    /// `None` if it was only resolved in the period.
    fn figures(&self, names: &Names, masker: &Masker) -> Option<AlertFigures> {
        let last = self.last?;
        let host = names.host(last.host.as_deref());
        let title = if last.session.is_some() {
            Some(names.of_owner(&Owner::of_alert(last)))
        } else {
            host.map(|host| names.on_host(Some(host), &last.rule))
        };
        Some(AlertFigures {
            rule: label(masker, &last.rule),
            name: title.map(|title| label(masker, &title)),
            level: self.highest,
            times: self.times,
            last: last.ts,
            text: sentence(masker, &last.text),
            resolved: self.open == 0,
        })
    }
}

/// An alert is raised again after a crash, and by each feed that watches the same sessions.
fn is_repeat(last: &Alert, alert: &Alert) -> bool {
    alert.level == last.level && (alert.session.is_some() || alert.text == last.text)
}

fn is_same_thing(last: &Alert, alert: &Alert) -> bool {
    alert.session.is_some() || alert.level > last.level
}

/// `alerts` has the oldest first.
pub(super) fn group(alerts: &[Alert], names: &Names, masker: &Masker) -> Vec<AlertFigures> {
    let mut troubles = BTreeMap::<Subject, Trouble>::new();
    for alert in alerts {
        troubles.entry(Subject::of(alert)).or_default().add(alert);
    }
    let mut all: Vec<_> = troubles
        .values()
        .filter_map(|trouble| trouble.figures(names, masker))
        .collect();
    all.sort_by_key(|alert| (alert.resolved, Reverse((alert.level, alert.last))));
    all
}
