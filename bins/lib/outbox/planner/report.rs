//! The message that reports one alert, or several that have the same rule, cause and level.
//!
//! One alert is shown under its own title. Several are shown as a count, the reason and the first
//! names, and the message changes as alerts join it or are resolved.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::offers;
use super::piece::Piece;
use crate::markup::rich::{Rich, Style};
use crate::markup::{Size, format_of};
use crate::sys::time::Time;
use crate::wire::{AlertTag, Button, Level, Markup, Op, SessionRef, Topic, Verb};

/// How many alerts a message names.
const MOST_NAMES: usize = 10;

/// How many sessions' own texts are shown, when they have no cause in common.
const MOST_TEXTS: usize = 3;

/// An op lists no more alerts than this, or a storm's ops would grow with its square.
const MOST_LISTED: usize = 512;

/// The room that is kept for the lines that give the counts.
const COUNTS_SIZE: Size = Size {
    units: 150,
    bytes: 300,
    entities: 2,
    links: 0,
};

/// One alert in a report.
pub(super) struct Entry {
    /// What ops call the alert.
    pub id: String,
    pub title: Piece,
    pub text: Piece,
    pub buttons: Vec<Button>,
}

impl Entry {
    /// Whether a message has room for this text together with the counts.
    pub fn leaves_room_for_counts(text: &Piece) -> bool {
        (text.size + COUNTS_SIZE).within(format_of(text.markup).limits().message)
    }
}

/// Where the message goes while it reports only its first alert.
pub(super) struct Home {
    pub thread: Option<String>,
    pub topic: Option<Topic>,
    pub session: Option<Arc<SessionRef>>,
}

pub(super) struct Report {
    tag: AlertTag,
    home: Home,
    markup: Markup,
    next_verb: Verb,
    pub opened_at: Time,
    pub joined_at: Time,
    /// How many reports of the same tag came just before it.
    pub reports_before: usize,
    /// How many alerts have joined, whether or not they still stand.
    total: usize,
    /// By the order in which they joined.
    standing: BTreeMap<usize, Entry>,
    /// The first few to be resolved. They are named once all is over.
    resolved: Vec<Entry>,
    /// The words of the last `resolved`.
    ending: Option<Piece>,
}

impl Report {
    pub fn new(tag: AlertTag, home: Home, markup: Markup, time: Time) -> Report {
        Report {
            tag,
            home,
            markup,
            next_verb: Verb::Send,
            opened_at: time,
            joined_at: time,
            reports_before: 0,
            total: 0,
            standing: BTreeMap::new(),
            resolved: Vec::new(),
            ending: None,
        }
    }

    pub fn is_lone(&self) -> bool {
        self.total == 1
    }

    pub fn is_over(&self) -> bool {
        self.standing.is_empty()
    }

    /// Returns the entry's position, by which it is resolved.
    pub fn add(&mut self, entry: Entry, time: Time) -> usize {
        let position = self.total;
        self.total += 1;
        self.joined_at = self.joined_at.max(time);
        self.standing.insert(position, entry);
        position
    }

    pub fn replace(&mut self, position: usize, entry: Entry) {
        self.standing.insert(position, entry);
    }

    pub fn resolve(&mut self, position: usize, ending: &Piece) {
        if let Some(entry) = self.standing.remove(&position)
            && self.resolved.len() < MOST_NAMES
        {
            self.resolved.push(entry);
        }
        self.ending = Some(ending.clone());
    }

    /// The op that brings the message up to date, still without its key and acks.
    pub fn next_op(&mut self) -> Op {
        let level = if self.is_over() {
            Level::Resolved
        } else {
            self.tag.level
        };
        let mut op = Op {
            op: self.next_verb,
            text: self.text(),
            format: self.markup,
            urgent: level > Level::Resolved,
            level: Some(level),
            ..Op::default()
        };
        if op.urgent && self.standing.len() <= MOST_LISTED {
            let entries = self.standing.values();
            op.reports = entries.map(|entry| entry.id.clone()).collect();
        }
        if self.is_lone() {
            op.thread = self.home.thread.clone();
            op.topic = self.home.topic.clone();
            op.session = self.home.session.clone();
            if let Some(entry) = self.standing.values().next() {
                op.actions = offers::of_alert(&entry.buttons, &entry.id);
            }
        } else {
            op.topic = self.home.topic.clone();
            op.topic.take_if(|topic| *topic != Topic::for_alerts());
            op.actions = offers::of_many(self.standing.values());
        }
        self.next_verb = Verb::Edit;
        op
    }

    fn text(&self) -> String {
        let mut page = Page::new(self.markup);
        let standing: Vec<&Entry> = self.standing.values().take(MOST_NAMES).collect();
        let noun = if self.tag.of_session {
            "sessions"
        } else {
            "alerts"
        };
        let total = self.total;
        let count = self.standing.len();
        if self.is_lone()
            && let Some(entry) = standing.first()
        {
            page.write(&entry.title);
            page.write(&entry.text);
        } else if count == total {
            page.say(Style::Bold, &format!("{total} {noun}"));
            self.list(&standing, count, &mut page);
        } else if count > 0 {
            page.say(Style::Bold, &format!("{count} of {total} {noun}"));
            self.list(&standing, count, &mut page);
            page.say(Style::Plain, &format!("✅ {} resolved", total - count));
        } else {
            page.say(Style::Bold, &format!("{total} {noun} · all over"));
            if let Some(ending) = &self.ending {
                page.write_if_room(&[ending]);
            }
            page.say(Style::Italic, "It was:");
            self.list(&Vec::from_iter(&self.resolved), total, &mut page);
        }
        page.finish()
    }

    /// Writes the reason and the names of `entries`, which are the first of `count`.
    fn list(&self, entries: &[&Entry], count: usize, page: &mut Page) {
        let Some(first) = entries.first() else {
            return;
        };
        let have_same_text = entries.iter().all(|entry| entry.text == first.text);
        let have_one_reason = have_same_text || self.tag.of_session && self.tag.cause.is_some();
        let own_texts = if have_one_reason {
            page.write_if_room(&[&first.text]);
            0
        } else if self.tag.of_session {
            MOST_TEXTS
        } else {
            // With no session to name, only an alert's text says what it is about.
            MOST_NAMES
        };
        let mut shown = 0;
        for (index, entry) in entries.iter().enumerate() {
            if index <= own_texts {
                page.say(Style::Plain, "");
            }
            let written = if index < own_texts {
                page.write_if_room(&[&entry.title, &entry.text])
                    || page.write_if_room(&[&entry.text])
            } else {
                page.write_if_room(&[&entry.title])
            };
            if !written {
                break;
            }
            shown += 1;
        }
        if shown < count {
            page.say(Style::Plain, &format!("and {} more", count - shown));
        }
    }
}

/// A message's text as it is written, line by line.
struct Page {
    markup: Markup,
    text: String,
    /// The room that is taken, or kept for the counts.
    size: Size,
}

impl Page {
    fn new(markup: Markup) -> Page {
        Page {
            markup,
            text: String::new(),
            size: COUNTS_SIZE,
        }
    }

    /// Writes a line of our own, in the room that is kept for the counts.
    fn say(&mut self, style: Style, words: &str) {
        let mut rich = Rich::default();
        rich.push(style, words);
        let line = format_of(self.markup).write(&rich, rich.whole());
        self.text.push_str(&line);
        self.text.push('\n');
    }

    fn write(&mut self, piece: &Piece) {
        if !piece.is_empty() {
            piece.write_line(self.markup, &mut self.text);
            self.size += piece.size;
        }
    }

    /// Writes all of the pieces or none. Returns whether there was room.
    fn write_if_room(&mut self, pieces: &[&Piece]) -> bool {
        let mut size = self.size;
        for piece in pieces {
            size += piece.size;
        }
        if !size.within(format_of(self.markup).limits().message) {
            return false;
        }
        for piece in pieces {
            self.write(piece);
        }
        true
    }

    fn finish(mut self) -> String {
        let without_last_newlines = self.text.trim_end_matches('\n').len();
        self.text.truncate(without_last_newlines);
        self.text
    }
}
