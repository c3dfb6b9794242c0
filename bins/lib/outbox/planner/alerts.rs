//! Which [`Report`] an alert joins, and which reports a `resolved` changes.
//!
//! Alerts share a report if they have the same rule, cause and level. So a rise in level starts
//! another message, which rings. A [`Trouble`] is what one `resolved` will end: it remembers the
//! reports that its alerts are in.

use std::num::NonZeroUsize;
use std::time::Duration;

use lru::LruCache;
use xxhash_rust::xxh3::xxh3_64;

use super::piece::Piece;
use super::report::{Entry, Home, Report};
use super::{OPEN_LIMIT, distance, offers};
use crate::sys::time::{HOUR, MINUTE, Time};
use crate::wire::{AlertTag, Button, Level};

/// An alert that joins a message makes no sound. So after this long a pause, it starts another.
const LONGEST_PAUSE: Duration = MINUTE.saturating_mul(10);
/// Alerts that name one cause are known to be one thing, and may be further apart.
const LONGEST_PAUSE_WITH_CAUSE: Duration = HOUR;
/// A steady trickle of alerts rings again after this long.
const LONGEST_STORM: Duration = HOUR.saturating_mul(6);

/// An alert with buttons rings in a message of its own, until this many like it have in a row.
const MOST_ALONE: usize = 3;

/// Past this many, the oldest trouble is forgotten, and its `resolved` gets a new message.
const TROUBLE_LIMIT: NonZeroUsize = NonZeroUsize::new(1 << 16).unwrap();
/// A trouble that is raised again and again remembers only this many of its newest alerts.
const MOST_PLACES: usize = 512;

/// An alert's block, measured.
pub(super) struct Arrival<'a> {
    pub tag: &'a AlertTag,
    pub thread: Option<&'a str>,
    pub title: &'a Piece,
    pub text: &'a Piece,
    pub buttons: &'a [Button],
    pub time: Time,
}

impl Arrival<'_> {
    pub fn trouble_id(&self) -> String {
        trouble_id(self.tag, self.thread)
    }

    fn may_share_a_report(&self) -> bool {
        // What is to be allowed must be shown whole, and beside its own buttons.
        let is_approval = self.tag.rule == AlertTag::APPROVAL;
        !is_approval && (self.tag.of_session || self.tag.cause.is_some())
    }
}

/// A session has one trouble for each rule. With no session, only the cause tells two apart.
pub(super) fn trouble_id(tag: &AlertTag, thread: Option<&str>) -> String {
    let cause = if tag.of_session {
        None
    } else {
        tag.cause.as_deref()
    };
    // The end of an approval need not say which session it was for.
    let thread = if tag.rule == AlertTag::APPROVAL {
        None
    } else {
        thread
    };
    let name = [
        &tag.rule,
        thread.unwrap_or_default(),
        cause.unwrap_or_default(),
    ]
    .join("\n");
    format!("{:016x}", xxh3_64(name.as_bytes()))
}

/// Where one alert is reported.
struct Place {
    id: String,
    report: u64,
    position: usize,
}

#[derive(Default)]
struct Trouble {
    /// The level of its last alert.
    level: Level,
    /// How many `resolved` records it takes to end it. Alerts with no session can be about several
    /// things, such as two jobs, and no field says which of them a `resolved` is for.
    things: usize,
    places: Vec<Place>,
}

/// What a `resolved` has changed.
#[derive(Default)]
pub(super) struct Resolution {
    /// The reports of several alerts that have changed.
    pub reports: Vec<u64>,
    /// The ids of the alerts that are over.
    pub ended: Vec<String>,
    /// Whether it is still to be said in its own thread.
    pub needs_own_line: bool,
}

pub(super) struct Alerts {
    /// By the number of their message.
    reports: LruCache<u64, Report>,
    /// The newest report for each rule, cause and level.
    newest: LruCache<AlertTag, u64>,
    troubles: LruCache<String, Trouble>,
}

impl Alerts {
    pub fn new() -> Alerts {
        Alerts {
            reports: LruCache::sparse(OPEN_LIMIT),
            newest: LruCache::sparse(OPEN_LIMIT),
            troubles: LruCache::sparse(TROUBLE_LIMIT),
        }
    }

    pub fn report(&mut self, number: u64) -> Option<&mut Report> {
        self.reports.get_mut(&number)
    }

    pub fn is_lone(&self, number: u64) -> bool {
        self.reports.peek(&number).is_some_and(Report::is_lone)
    }

    /// The report that an alert may join, if there is one.
    pub fn joinable(&self, alert: &Arrival) -> Option<u64> {
        let number = self.recent_report(alert)?;
        let deserves_its_own = offers::can_be_acted_on(alert.buttons)
            && self.reports.peek(&number)?.reports_before < MOST_ALONE;
        if deserves_its_own {
            return None;
        }
        Some(number)
    }

    /// The newest report of alerts like this one, unless it is over or too old.
    fn recent_report(&self, alert: &Arrival) -> Option<u64> {
        if !alert.may_share_a_report() {
            return None;
        }
        let number = *self.newest.peek(alert.tag)?;
        let report = self.reports.peek(&number)?;
        let longest_pause = match alert.tag.cause {
            Some(_) => LONGEST_PAUSE_WITH_CAUSE,
            None => LONGEST_PAUSE,
        };
        let is_recent = distance(alert.time, report.joined_at) <= longest_pause
            && distance(alert.time, report.opened_at) <= LONGEST_STORM;
        let is_raised_again = report.is_lone() && self.position_in(number, alert).is_some();
        if !is_recent || report.is_over() || is_raised_again {
            return None;
        }
        Some(number)
    }

    /// Starts an empty report, for [`join`](Self::join) to fill.
    pub fn open(&mut self, number: u64, alert: &Arrival, home: Home) {
        let mut report = Report::new(alert.tag.clone(), home, alert.text.markup, alert.time);
        if let Some(recent) = self.recent_report(alert)
            && let Some(recent) = self.reports.peek(&recent)
        {
            report.reports_before = recent.reports_before + 1;
        }
        self.reports.put(number, report);
        self.newest.put(alert.tag.clone(), number);
    }

    pub fn join(&mut self, number: u64, alert: &Arrival) {
        let earlier_position = self.position_in(number, alert);
        let Some(report) = self.reports.get_mut(&number) else {
            return;
        };
        let mut entry = Entry {
            id: alert.trouble_id(),
            title: alert.title.clone(),
            text: alert.text.clone(),
            buttons: alert.buttons.to_vec(),
        };
        if let Some(position) = earlier_position {
            return report.replace(position, entry);
        }
        if alert.tag.level == Level::Resolved {
            report.add(entry, alert.time);
            return;
        }

        let trouble = self
            .troubles
            .get_or_insert_mut(entry.id.clone(), Trouble::default);
        // In doubt it counts as another thing, since a needless ring is better than a missed one.
        let is_a_rise = alert.tag.cause.is_some() && alert.tag.level > trouble.level;
        let is_same_approval = alert.tag.rule == AlertTag::APPROVAL;
        let is_another_thing =
            !alert.tag.of_session && !is_same_approval && trouble.things > 0 && !is_a_rise;
        if is_another_thing {
            trouble.things += 1;
            // After a restart one `resolved` ends the plain id, and must not end this one with it.
            entry.id = format!("{}-{}", entry.id, trouble.things);
        }
        trouble.things = trouble.things.max(1);
        trouble.level = alert.tag.level;
        if trouble.places.len() == MOST_PLACES {
            trouble.places.remove(0);
        }
        trouble.places.push(Place {
            id: entry.id.clone(),
            report: number,
            position: report.add(entry, alert.time),
        });
    }

    /// Takes a `resolved`. Returns `None` if its alert is not known, as after a restart.
    pub fn resolve(&mut self, resolved: &Arrival) -> Option<Resolution> {
        let id = resolved.trouble_id();
        let trouble = self.troubles.get_mut(&id)?;
        let mut resolution = Resolution {
            needs_own_line: !resolved.tag.of_session,
            ..Resolution::default()
        };
        if trouble.things > 1 {
            trouble.things -= 1;
            return Some(resolution);
        }
        for place in self.troubles.pop(&id)?.places {
            resolution.ended.push(place.id);
            match self.reports.get_mut(&place.report) {
                Some(report) if !report.is_lone() => {
                    report.resolve(place.position, resolved.text);
                    resolution.reports.push(place.report);
                }
                _ => {
                    self.reports.pop(&place.report);
                    resolution.needs_own_line = true;
                }
            }
        }
        resolution.ended.dedup();
        Some(resolution)
    }

    /// Where a report already has an alert of this session.
    fn position_in(&self, report: u64, alert: &Arrival) -> Option<usize> {
        if !alert.tag.of_session {
            return None;
        }
        let trouble = self.troubles.peek(&alert.trouble_id())?;
        let place = trouble.places.iter().find(|place| place.report == report)?;
        Some(place.position)
    }
}
