//! Which message each block goes in. Time comes from the blocks, so a replay plans the same messages.

mod message;

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use crate::sys::time::Time;
use crate::wire::{Acks, Block, Op, Output, Topic, Verb};
use message::Message;

/// Past this many open messages the stalest are closed early.
const OPEN: usize = 1024;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Layout {
    #[default]
    Session,
    Board,
}

impl std::str::FromStr for Layout {
    type Err = String;

    fn from_str(text: &str) -> Result<Layout, String> {
        crate::config::choice::parse(text)
    }
}

struct Window {
    number: u64,
    message: Message,
    sent: bool,
    urgent: bool,
    topic: Option<Topic>,
    /// The time of its latest block.
    last: Time,
}

/// A thread in the session layout, and the one window of the board.
type Slot = Option<String>;

pub struct Planner {
    run: String,
    quiet: Duration,
    layout: Layout,
    windows: HashMap<Slot, Window>,
    count: u64,
    /// The window that has changed since its last op, and the tokens that wait for that op.
    ///
    /// Only one is ever held. A token covers all that came before it, so it may not overtake any text.
    held: Option<(Slot, Acks)>,
    swept: Time,
}

impl Planner {
    /// `run` starts every key.
    pub fn new(run: String, quiet: Duration, layout: Layout) -> Planner {
        Planner {
            run,
            quiet,
            layout,
            windows: HashMap::new(),
            count: 0,
            held: None,
            swept: Time(0),
        }
    }

    /// `now` stands in for a time that the block lacks.
    pub fn add(&mut self, mut block: Block, now: Time, out: &mut Output) -> io::Result<()> {
        let time = block.ts.unwrap_or(now);
        let slot = block
            .thread
            .clone()
            .filter(|_| self.layout == Layout::Session);
        let alone = block.urgent || self.quiet.is_zero();
        let (title, lines) = if block.text.trim().is_empty() {
            Default::default()
        } else {
            message::pieces(&mut block)
        };
        for (line, size) in lines {
            if self.held.as_ref().is_some_and(|(held, _)| *held != slot) {
                self.flush(out)?;
            }
            let stale = |window: &Window| {
                time - window.last > self.quiet || window.last - time > self.quiet
            };
            let left = match self
                .windows
                .get_mut(&slot)
                .filter(|window| !alone && !window.urgent && !stale(window))
            {
                Some(window) => window
                    .message
                    .add(&block.thread, &title, line, size)
                    .map(|()| window.last = window.last.max(time))
                    .err(),
                None => Some(line),
            };
            if let Some(line) = left {
                // What follows an alert goes below it, so the alert closes its thread's message too.
                self.flush(out)?;
                self.sweep(time);
                let mut message = Message::default();
                message.add(&block.thread, &title, line, size).ok();
                self.count += 1;
                let topic = block
                    .topic
                    .clone()
                    .filter(|_| self.layout == Layout::Session || block.urgent);
                self.windows.insert(
                    slot.clone(),
                    Window {
                        number: self.count,
                        message,
                        sent: false,
                        urgent: block.urgent,
                        topic,
                        last: time,
                    },
                );
            }
            self.held.get_or_insert_with(|| (slot.clone(), Acks::new()));
        }
        match self.held {
            Some(_) => self.hold(block.ack),
            None => out.mark(block.ack)?,
        }
        if alone { self.flush(out) } else { Ok(()) }
    }

    pub fn is_holding(&self) -> bool {
        self.held.is_some()
    }

    /// Puts tokens on the op that is being held.
    pub fn hold(&mut self, ack: Acks) {
        if let Some((_, held)) = &mut self.held {
            held.extend(ack);
        }
    }

    /// Writes the op that is being held.
    pub fn flush(&mut self, out: &mut Output) -> io::Result<()> {
        let Some((slot, ack)) = self.held.take() else {
            return Ok(());
        };
        let Some(window) = self.windows.get_mut(&slot) else {
            return out.mark(ack);
        };
        let op = if std::mem::replace(&mut window.sent, true) {
            Verb::Edit
        } else {
            Verb::Send
        };
        let ((text, format), key) = (
            window.message.text(),
            format!("{}-{}", self.run, window.number),
        );
        out.put(&Op {
            op,
            key,
            text,
            format,
            thread: slot,
            topic: window.topic.clone(),
            urgent: window.urgent,
            ack,
        })
    }

    /// Forgets the windows that have closed.
    fn sweep(&mut self, time: Time) {
        // Sessions are read one after another, so a thread's blocks can lag the others' a little.
        let grace = self.quiet.saturating_mul(4);
        if time - self.swept > grace || self.swept - time > grace {
            self.swept = time;
            self.windows.retain(|_, window| time - window.last <= grace);
        }
        if self.windows.len() >= OPEN {
            let mut ages: Vec<(Time, u64)> = self
                .windows
                .values()
                .map(|window| (window.last, window.number))
                .collect();
            let middle = *ages.select_nth_unstable(OPEN / 2).1;
            self.windows
                .retain(|_, window| (window.last, window.number) >= middle);
        }
    }
}
