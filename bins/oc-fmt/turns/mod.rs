//! The `turns` view: one message for each turn, which is rewritten while the turn goes on.
//!
//! [`Turns`] gathers each thread's events into a [`Turn`], and hands back a [`Draft`] whenever there
//! is something to say. Every ack goes through it, so that [`held_acks`] can keep the guarantee.

mod held_acks;
mod steps;
mod turn;

use std::collections::HashMap;
use std::time::Duration;

use oc::markup::rich::Rich;
use oc::sys::time::{HOUR, MINUTE, Time};
use oc::wire::{Acks, Block, Event, Kind};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::describe::Describer;
use held_acks::{HeldAcks, TurnNumber};
pub use steps::Step;
use turn::Turn;

/// Past this many, the oldest turn is shown as it stands.
const MOST_OPEN: usize = 1024;
/// A gateway that is killed leaves its turns unfinished. One that is this quiet is taken for such.
const LONGEST_QUIET: Duration = HOUR;
/// An old turn that is being read must not be given up between two of its batches.
const TIME_TO_READ_ON: Duration = MINUTE;

/// A turn's message as it should be now.
pub struct Draft {
    pub thread: String,
    /// `None` if nothing is to be shown, so that only the acks go on.
    pub words: Option<Rich>,
    pub block: Block,
}

struct Open {
    turn: Turn,
    number: TurnNumber,
    /// The name of its message.
    name: String,
    /// If we are restarted, its source will send it again.
    has_acks: bool,
    /// When its last event reached us.
    heard_at: Time,
    /// The live text that was last printed.
    shown: Option<String>,
    has_news: bool,
}

#[derive(Default)]
pub struct Turns {
    started: Time,
    /// By thread.
    open: HashMap<String, Open>,
    /// The thread whose turn has just had its last reply. The reply's usage may follow.
    ending: Option<String>,
    acks: HeldAcks,
}

impl Turns {
    pub fn new(started: Time) -> Turns {
        Turns {
            started,
            ..Turns::default()
        }
    }

    /// Closes the turns that must be shown before this event.
    pub fn close_before(&mut self, thread: &str, event: &Event) -> Vec<Draft> {
        let mut drafts = Vec::new();
        if self.ending.as_deref() != Some(thread) {
            drafts.extend(self.close_ended());
        }
        if self
            .open
            .get(thread)
            .is_some_and(|open| !open.turn.takes(event))
        {
            drafts.extend(self.close(thread));
        }
        if self.open.len() >= MOST_OPEN
            && let Some(oldest) = self.threads_in_order(|_| true).first()
        {
            drafts.extend(self.close(oldest));
        }
        drafts
    }

    /// Whether the event belongs in a turn. A reset or a compaction between two is a line of its own.
    pub fn takes(&self, thread: &str, event: &Event) -> bool {
        let can_begin_one = event.is_prompt()
            || matches!(
                event.kind,
                Kind::Assistant | Kind::Thinking | Kind::ToolCall | Kind::Error
            );
        can_begin_one || self.open.contains_key(thread)
    }

    pub fn add(
        &mut self,
        thread: &str,
        event: &Event,
        words: Option<Rich>,
        acks: Acks,
        describer: &Describer,
    ) {
        let open = self.open.entry(thread.to_owned()).or_insert_with(|| Open {
            turn: Turn::default(),
            number: self.acks.begin_turn(),
            name: message_name(thread, event, &acks),
            has_acks: !acks.is_empty() && event.id.is_some(),
            heard_at: Time(0),
            shown: None,
            has_news: false,
        });
        open.turn.add(event, words, describer);
        open.heard_at = Time::now();
        open.has_news = true;
        self.acks.hold(open.number, acks);
        if open.turn.has_ended() {
            self.ending = Some(thread.to_owned());
        }
    }

    /// Returns those acks of any other record that may go on now.
    pub fn hold_or_release(&mut self, acks: Acks) -> Acks {
        self.acks.hold_or_release(acks)
    }

    fn close_ended(&mut self) -> Option<Draft> {
        let thread = self.ending.take()?;
        self.close(&thread)
    }

    fn close(&mut self, thread: &str) -> Option<Draft> {
        let open = self.open.remove(thread)?;
        self.ending.take_if(|ending| ending == thread);
        let block = Block {
            ts: open.turn.began,
            replaces: Some(open.name),
            ack: self.acks.end_turn(open.number),
            ..Block::default()
        };
        // An earlier run may have shown a turn that we are reading again, and left its live line.
        let began_before_us = open.turn.began.is_some_and(|began| began < self.started);
        let may_be_left_live = open.has_acks && began_before_us && open.turn.is_worth_watching();
        let may_be_shown = open.shown.is_some() || may_be_left_live && open.turn.has_steps();
        let words = if may_be_shown || open.turn.is_worth_keeping() {
            Some(open.turn.last_words())
        } else {
            None
        };
        Some(Draft {
            thread: thread.to_owned(),
            words,
            block,
        })
    }

    /// What to print when the input has run dry: the turns that are over, and the others' news.
    pub fn pause(&mut self, now: Time) -> Vec<Draft> {
        let is_abandoned =
            |open: &Open| open.is_quiet(now) && now - open.heard_at > TIME_TO_READ_ON;
        let mut drafts = self.close_all(is_abandoned);
        drafts.extend(self.news());
        drafts
    }

    /// What to print at the end of the input. A turn that will be read again is left to the next run.
    pub fn end(&mut self, now: Time) -> Vec<Draft> {
        let mut drafts = self.close_all(|open| !open.has_acks || open.is_quiet(now));
        drafts.extend(self.news());
        drafts
    }

    fn close_all(&mut self, is_due: impl Fn(&Open) -> bool) -> Vec<Draft> {
        let due = self.threads_in_order(|open| open.turn.has_ended() || is_due(open));
        due.iter().filter_map(|thread| self.close(thread)).collect()
    }

    fn news(&mut self) -> Vec<Draft> {
        let mut drafts = Vec::new();
        for thread in self.threads_in_order(|open| open.has_news && open.turn.is_worth_watching()) {
            let Some(open) = self.open.get_mut(&thread) else {
                continue;
            };
            open.has_news = false;
            let words = open.turn.live_words();
            if open.shown.as_ref() == Some(&words.text) {
                continue;
            }
            open.shown = Some(words.text.clone());
            let block = Block {
                ts: open.turn.began,
                replaces: Some(open.name.clone()),
                interim: true,
                ..Block::default()
            };
            drafts.push(Draft {
                thread,
                words: Some(words),
                block,
            });
        }
        drafts
    }

    /// The threads of the open turns that are `wanted`, the oldest first.
    fn threads_in_order(&self, wanted: impl Fn(&Open) -> bool) -> Vec<String> {
        let mut open: Vec<_> = self.open.iter().filter(|(_, open)| wanted(open)).collect();
        open.sort_by_key(|(_, open)| open.number);
        open.into_iter().map(|(thread, _)| thread.clone()).collect()
    }
}

impl Open {
    fn is_quiet(&self, now: Time) -> bool {
        now - self.turn.latest.unwrap_or(self.heard_at) > LONGEST_QUIET
    }
}

/// A turn that is read again gets the same name, so that its message is edited and not repeated.
/// Without acks, whoever reads it again wants to see it again.
fn message_name(thread: &str, first: &Event, acks: &Acks) -> String {
    let number = match &first.id {
        Some(id) if !acks.is_empty() => {
            xxh3_64_with_seed(id.as_bytes(), xxh3_64(thread.as_bytes()))
        }
        _ => fastrand::u64(..),
    };
    format!("turn-{number:016x}")
}
