//! Deciding which message each block goes in.
//!
//! A [`Planner`] takes blocks and writes ops: a `send` for a new message, and an `edit` with its
//! whole text each time it grows. A message that can still grow is a [`Window`]. It closes when it
//! is full, or when no block has come for the quiet time. Time comes from the blocks, so a replay
//! plans the same messages.
//!
//! Alerts have messages of their own, which [`Alerts`] keeps: one for all that report the same thing.
//! So has each [`single`] block, such as the answer to a command.
//!
//! An op is held back while more blocks go into the same message, so that a burst makes one op.
//! Only one op is ever held. An ack covers all that came before it, so it must not overtake any text.

mod alerts;
mod folding;
mod message;
mod offers;
mod piece;
mod repeats;
mod report;
mod single;
#[cfg(test)]
mod tests;

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use lru::LruCache;
use xxhash_rust::xxh3::xxh3_64;

use crate::markup::{Size, format_of};
use crate::sys::time::Time;
use crate::wire::{Acks, Block, Op, Output, SessionRef, Topic, Verb};
use alerts::Alerts;
use message::{Addition, Message};
use piece::Content;
use repeats::Line;

/// Past this many open messages, the one that was used longest ago is closed early.
const OPEN_LIMIT: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// How many quiet times a window is remembered for. Sessions are read one after another, so a
/// thread's blocks can arrive after newer blocks of the other threads.
const QUIET_TIMES_KEPT: u32 = 4;

/// Which threads share a message.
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
    /// Each thread has messages of its own.
    #[default]
    Session,
    /// All threads share one message, with a section for each.
    Board,
}

impl std::str::FromStr for Layout {
    type Err = String;

    fn from_str(text: &str) -> Result<Layout, String> {
        crate::config::choice::parse(text)
    }
}

/// The thread that a window is for. It is `None` on the board, and for blocks that have no thread.
type WindowKey = Option<String>;

/// The newest message of a thread, or of the board.
struct Window {
    /// It ends the key of the message's ops.
    number: u64,
    message: Message,
    /// `Send` until the message's first op has been written.
    next_verb: Verb,
    urgent: bool,
    topic: Option<Topic>,
    /// The session that all of its blocks are about.
    session: Option<Arc<SessionRef>>,
    newest_block_at: Time,
}

/// A message that has changed since its last op.
#[derive(PartialEq)]
enum Changed {
    Window(WindowKey),
    /// The report of alerts that has this number.
    Report(u64),
}

/// An op that is due but not yet written.
struct HeldOp {
    message: Changed,
    /// The ids of the alerts that are over.
    ends: Vec<String>,
    acks: Acks,
}

/// A block on its way into messages.
struct Arrival<'a> {
    block: &'a Block,
    time: Time,
    window: WindowKey,
    /// The most that its message may hold.
    limit: Size,
}

pub struct Planner {
    key_prefix: String,
    quiet: Duration,
    layout: Layout,
    windows: LruCache<WindowKey, Window>,
    alerts: Alerts,
    messages_opened: u64,
    held: Option<HeldOp>,
    /// When closed windows were last forgotten.
    swept_at: Time,
}

impl Planner {
    /// `key_prefix` starts every op's key, and keeps the keys of one run apart from another's.
    pub fn new(key_prefix: String, quiet: Duration, layout: Layout) -> Planner {
        Planner {
            key_prefix,
            quiet,
            layout,
            windows: LruCache::sparse(OPEN_LIMIT),
            alerts: Alerts::new(),
            messages_opened: 0,
            held: None,
            swept_at: Time(0),
        }
    }

    /// Plans one block. `now` stands in for a time that the block lacks.
    pub fn add(&mut self, mut block: Block, now: Time, out: &mut Output) -> io::Result<()> {
        if !block.text.trim().is_empty() {
            self.place_text(&mut block, now, out)?;
        } else if block.title.is_some() {
            self.retitle(&mut block, out)?;
        }
        // A report waits for the rest of a burst, so that a storm makes few ops.
        let stands_alone = self.stands_alone(&block) && block.alert.is_none();
        if self.is_holding() {
            self.hold(block.ack);
        } else {
            out.mark(block.ack)?;
        }
        if stands_alone {
            self.flush(out)?;
        }
        Ok(())
    }

    /// Whether there is text that no op has carried yet.
    pub fn is_holding(&self) -> bool {
        self.held.is_some()
    }

    /// Puts acks on the op that is being held. Call it only while [`is_holding`](Self::is_holding).
    pub fn hold(&mut self, acks: Acks) {
        if let Some(held) = &mut self.held {
            held.acks.extend(acks);
        }
    }

    /// Writes the op that is being held.
    pub fn flush(&mut self, out: &mut Output) -> io::Result<()> {
        let Some(held) = self.held.take() else {
            return Ok(());
        };
        let op = match held.message {
            Changed::Window(key) => self.window_op(key),
            Changed::Report(number) => self.report_op(number),
        };
        let Some(mut op) = op else {
            return out.mark(held.acks);
        };
        op.ends = held.ends;
        op.ack = held.acks;
        out.put(&op)
    }

    fn window_op(&mut self, key: WindowKey) -> Option<Op> {
        let window = self.windows.peek_mut(&key)?;
        let markup = window.message.markup();
        let op = Op {
            op: window.next_verb,
            key: format!("{}-{}", self.key_prefix, window.number),
            text: window.message.text(markup),
            format: markup,
            thread: key,
            topic: window.topic.clone(),
            urgent: window.urgent,
            session: window.session.clone(),
            ..Op::default()
        };
        window.next_verb = Verb::Edit;
        Some(op)
    }

    fn report_op(&mut self, number: u64) -> Option<Op> {
        let mut op = self.alerts.report(number)?.next_op();
        op.key = format!("{}-{number}", self.key_prefix);
        Some(op)
    }

    /// Writes the op that is being held, unless it is for `message`.
    fn flush_other_than(&mut self, message: &Changed, out: &mut Output) -> io::Result<()> {
        match &self.held {
            Some(held) if held.message != *message => self.flush(out),
            _ => Ok(()),
        }
    }

    /// Holds an op for `message`, after writing that of any other.
    fn hold_op_for(&mut self, message: Changed, out: &mut Output) -> io::Result<()> {
        self.flush_other_than(&message, out)?;
        self.held.get_or_insert_with(|| HeldOp {
            message,
            ends: Vec::new(),
            acks: Acks::new(),
        });
        Ok(())
    }

    /// Whether a block shares no message, and so has nothing to wait for.
    fn stands_alone(&self, block: &Block) -> bool {
        block.urgent || self.quiet.is_zero()
    }

    fn window_of(&self, block: &Block) -> WindowKey {
        match self.layout {
            Layout::Session => block.thread.clone(),
            Layout::Board => None,
        }
    }

    /// A block with only a title brings that of its thread's open message up to date.
    fn retitle(&mut self, block: &mut Block, out: &mut Output) -> io::Result<()> {
        let content = Content::take_from(block);
        let key = self.window_of(block);
        let Some(window) = self.windows.peek_mut(&key) else {
            return Ok(());
        };
        if window
            .message
            .retitle(block.thread.as_deref(), content.title, content.limit)
        {
            self.hold_op_for(Changed::Window(key), out)?;
        }
        Ok(())
    }

    fn place_text(&mut self, block: &mut Block, now: Time, out: &mut Output) -> io::Result<()> {
        let content = Content::take_from(block);
        let arrival = Arrival {
            block,
            time: block.ts.unwrap_or(now),
            window: self.window_of(block),
            limit: content.limit,
        };
        match &block.alert {
            Some(tag) => self.place_alert(tag, &arrival, content, out),
            None if single::is_single(block) => {
                self.place_single(&arrival, content, block.actions.clone(), out)
            }
            None => self.place_lines(&arrival, content, out),
        }
    }

    fn place_lines(
        &mut self,
        arrival: &Arrival,
        content: Content,
        out: &mut Output,
    ) -> io::Result<()> {
        let block = arrival.block;
        // The parts of one long text are no repeats, however alike they are.
        let may_fold = content.texts.len() == 1 && format_of(block.format).is_edited();
        let likeness = match &block.likeness {
            Some(likeness) if may_fold => Some(xxh3_64(likeness.as_bytes())),
            _ => None,
        };
        for piece in content.texts {
            let addition = Addition {
                thread: block.thread.as_deref(),
                title: &content.title,
                line: Line { piece, likeness },
            };
            self.place(arrival, addition, out)?;
        }
        Ok(())
    }

    /// Puts one text into its window's message or into a new one, and holds that message's op.
    fn place(&mut self, arrival: &Arrival, addition: Addition, out: &mut Output) -> io::Result<()> {
        let message = Changed::Window(arrival.window.clone());
        self.flush_other_than(&message, out)?;
        match self.joinable_window(arrival) {
            Some(window) if window.message.has_room_for(&addition, arrival.limit) => {
                window.message.add(addition);
                let session = arrival.block.session.as_deref();
                if window.session.as_deref() != session {
                    window.session = None;
                }
                window.newest_block_at = window.newest_block_at.max(arrival.time);
            }
            _ => {
                self.flush(out)?;
                self.forget_closed_windows(arrival.time);
                self.open_window(arrival, addition);
            }
        }
        self.hold_op_for(message, out)
    }

    /// The window that a block may join, if there is room in it.
    fn joinable_window(&mut self, arrival: &Arrival) -> Option<&mut Window> {
        if self.stands_alone(arrival.block) {
            return None;
        }
        let window = self.windows.get_mut(&arrival.window)?;
        let has_been_quiet = distance(arrival.time, window.newest_block_at) > self.quiet;
        if window.urgent || has_been_quiet {
            return None;
        }
        Some(window)
    }

    /// Starts a message, which closes the one before it. So what follows an alert goes below it.
    fn open_window(&mut self, arrival: &Arrival, addition: Addition) {
        let block = arrival.block;
        let is_for_one_thread = self.layout == Layout::Session || block.urgent;
        let topic = if is_for_one_thread {
            block.topic.clone()
        } else {
            None
        };
        let mut message = Message::default();
        message.add(addition);
        self.messages_opened += 1;
        let window = Window {
            number: self.messages_opened,
            message,
            next_verb: Verb::Send,
            urgent: block.urgent,
            topic,
            session: block.session.clone(),
            newest_block_at: arrival.time,
        };
        self.windows.put(arrival.window.clone(), window);
    }

    /// Frees the text of windows that have long been quiet. It looks only now and then.
    fn forget_closed_windows(&mut self, time: Time) {
        let kept_for = self.quiet.saturating_mul(QUIET_TIMES_KEPT);
        if distance(time, self.swept_at) > kept_for {
            self.swept_at = time;
            self.windows
                .retain(|_, window| time - window.newest_block_at <= kept_for);
        }
    }
}

/// How far apart two times are. Blocks' times go backwards when an older transcript is read.
fn distance(a: Time, b: Time) -> Duration {
    a.max(b) - a.min(b)
}
