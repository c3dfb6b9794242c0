//! The stages, with queues in the place of pipes.

use std::collections::VecDeque;
use std::io::{BufRead, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use oc::config::settings::Settings;
use oc::ledger::{StateOwner, StateStore};
use oc::openclaw::Root;
use oc::openclaw::follow::positions::{Begin, Positions, Saved, Use};
use oc::openclaw::follow::{Follower, Options};
use oc::outbox::planner::{Layout, Planner};
use oc::outbox::{Outbox, intake};
use oc::sys::time::Time;
use oc::wire::{Block, Event, Mark, Op, Output, Record, Refusals};

#[derive(Clone, Default)]
struct Pipe(Arc<Mutex<VecDeque<u8>>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Pipe {
    /// Reads up to `most` lines.
    fn take(&self, most: usize) -> Vec<String> {
        let mut bytes = self.0.lock().unwrap();
        let lines = (&mut *bytes).lines();
        lines.take(most).map(Result::unwrap).collect()
    }
}

/// One run of `oc-tail --ack | … | oc-merge`.
pub struct Feed {
    follower: Follower,
    events: Pipe,
    planner: Planner,
    ops: Pipe,
}

impl Feed {
    /// `run` starts the key of each message, so it has to differ from one start to the next.
    pub fn start(state_dir: &Path, root: &Path, run: u32, merge_window: Duration) -> Feed {
        let state = StateStore::claim(state_dir, StateOwner::Tail("n".into())).unwrap();
        let saved = Saved::as_owner(state, Use::Acknowledged).unwrap();
        let positions = Positions::new(Some(saved)).unwrap();
        let options = Options {
            begin: Begin::Start,
            once: false,
            raw: false,
            agents: Default::default(),
            sessions: Default::default(),
            kinds: Vec::new(),
            name: None,
        };
        let roots = Root::all(&[root.to_owned()], &Settings::default()).unwrap();
        let events = Pipe::default();
        let out = Output::to(events.clone());
        Feed {
            follower: Follower::new(Settings::default(), roots, options, positions, out),
            events,
            planner: Planner::new(run.to_string(), merge_window, Layout::Session),
            ops: Pipe::default(),
        }
    }

    pub fn read(&mut self) {
        self.follower.scan().unwrap();
        self.follower.drain().unwrap();
        assert!(!self.follower.has_failed());
    }

    fn blocks(&self, most: usize) -> Vec<Block> {
        self.events
            .take(most)
            .iter()
            .map(|line| to_block(line))
            .collect()
    }

    pub fn plan(&mut self, most: usize) {
        let mut out = Output::to(self.ops.clone());
        for block in self.blocks(most) {
            self.planner.add(block, Time(0), &mut out).unwrap();
        }
        self.planner.flush(&mut out).unwrap();
        out.flush().unwrap();
    }

    /// All that there is to read goes to the outbox as blocks and marks.
    pub fn run_without_planner(mut self, outbox: &Outbox, now: Time) {
        self.read();
        let lines: Vec<String> = self.blocks(usize::MAX).into_iter().map(to_line).collect();
        take_in(outbox, &lines, now);
    }

    pub fn ops(&self, most: usize) -> Vec<String> {
        self.ops.take(most)
    }
}

/// The ops that one block makes.
pub fn plan(planner: &mut Planner, block: Block) -> Vec<Op> {
    let ops = Pipe::default();
    let mut out = Output::to(ops.clone());
    planner.add(block, Time(0), &mut out).unwrap();
    planner.flush(&mut out).unwrap();
    out.flush().unwrap();
    let parse = |line: &String| serde_json::from_str(line).unwrap();
    ops.take(usize::MAX).iter().map(parse).collect()
}

/// Takes lines in as oc-tg does, up to where it would stop.
pub fn take_in(outbox: &Outbox, lines: &[String], now: Time) {
    let mut refusals = Refusals::default();
    let mut batch = Vec::new();
    for line in lines {
        match intake::accept(&Record::new(line, 1), &mut refusals) {
            Ok(accepted) => batch.extend(accepted),
            Err(_) => break,
        }
    }
    outbox.take_in(&batch, now).unwrap();
}

/// Words an event as plainly as can be. A mark becomes a block without text.
fn to_block(line: &str) -> Block {
    let Ok(event) = serde_json::from_str::<Event>(line) else {
        let mark: Mark = serde_json::from_str(line).unwrap();
        return Block {
            ack: mark.ack,
            ..Block::default()
        };
    };
    Block {
        text: event.text().into(),
        title: Some("title".into()),
        // A transcript that began and ended between two looks at the index has no key, so the
        // thread comes from the text, which starts with the key's number.
        thread: event.text().split('.').next().map(str::to_owned),
        ack: event.ack,
        ..Block::default()
    }
}

/// The line that oc-fmt would print for a block.
fn to_line(block: Block) -> String {
    if block.text.is_empty() {
        serde_json::to_string(&Mark { ack: block.ack }).unwrap()
    } else {
        serde_json::to_string(&block).unwrap()
    }
}
