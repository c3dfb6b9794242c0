//! Seeded schedules of writes, crashes and faults. After each, the chat must hold all that was said.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use oc::outbox::{Sender, Step, Topics};
use oc::sys::time::{MINUTE, Time};
use oc::telegram::Telegram;

use super::network::{Network, TelegramSender, open_outbox};
use super::stages::{Feed, take_in};
use super::writer::{KEYS, Writer, key_of};
use crate::support::{Chats, Fault};

/// At the slowest pace even three messages are a backlog, and go in a file.
const INTERVAL_SECONDS: [u64; 3] = [0, 3, 50];
/// With the first, the planner merges nothing.
const MERGE_WINDOWS: [Duration; 2] = [Duration::ZERO, MINUTE];
const PASSING_FAULTS: [Fault; 5] = [
    Fault::Page,
    Fault::HangUp,
    Fault::LoseAnswer,
    Fault::Limit(40),
    Fault::Error(500, ""),
];
const UPLOAD_FAULTS: [Fault; 4] = [
    Fault::Page,
    Fault::PageWith(413),
    Fault::HangUp,
    Fault::Error(400, "odd"),
];
const THREADS: u64 = 2;

#[derive(Clone, Copy)]
enum Action {
    Write,
    Read,
    Plan,
    TakeIn,
    Send,
    FailOneCall,
    RestartSender,
    /// Somebody runs the pipeline without oc-merge, and then the right one.
    RunWithoutPlanner,
    MoveStore,
    /// What was in the old pipe is lost, or reaches the outbox after the new run has begun.
    CrashFeed,
}

impl Action {
    fn pick(random: &mut Rng) -> Action {
        match random.u8(..22) {
            0..6 => Action::Write,
            6..9 => Action::Read,
            9..12 => Action::Plan,
            12..15 => Action::TakeIn,
            15..17 => Action::Send,
            17 => Action::FailOneCall,
            18 => Action::RestartSender,
            19 => Action::RunWithoutPlanner,
            20 => Action::MoveStore,
            _ => Action::CrashFeed,
        }
    }
}

/// Takes one step, and moves the clock on if the sender waits.
fn send(sender: &mut TelegramSender, now: &Cell<Time>) -> Step {
    let step = sender.step().unwrap();
    if let Step::WaitUntil(due) = step {
        now.set(due);
    }
    step
}

fn simulate(seed: u64) {
    let dir = tempfile::tempdir().unwrap();
    let state_dir = dir.path().join("state");
    let mut random = Rng::with_seed(seed);
    let mut writer = Writer::new(dir.path(), random.fork());
    let outbox = open_outbox(&state_dir, Topics::Shared);
    let now = Cell::new(Time(1 << 40));
    let clock = || now.get();
    let interval = Duration::from_secs(random.choice(INTERVAL_SECONDS).unwrap());

    let chats = RefCell::new(Chats::default());
    let no_upload_works = random.u8(..4) == 0;
    if no_upload_works {
        let fault = random.choice(UPLOAD_FAULTS).unwrap();
        chats.borrow_mut().always.push(("sendDocument", fault));
    }

    let start_sender = |random: &mut Rng| {
        let sink = Telegram::new(Network(&chats));
        Sender::new(sink, &outbox, &clock, interval, random.fork()).unwrap()
    };
    let start_feed = |writer: &Writer, run: u32, random: &mut Rng| {
        let merge_window = random.choice(MERGE_WINDOWS).unwrap();
        Feed::start(&state_dir, &writer.root, run, merge_window)
    };
    let mut sender = start_sender(&mut random);
    let mut feed = start_feed(&writer, 0, &mut random);
    let mut ops_in_old_pipe = Vec::new();

    for step in 1..random.u32(20..90) {
        match Action::pick(&mut random) {
            Action::Write => writer.act(),
            Action::Read => feed.read(),
            Action::Plan => feed.plan(random.usize(1..9)),
            Action::TakeIn => take_in(&outbox, &feed.ops(random.usize(1..5)), now.get()),
            Action::Send => {
                send(&mut sender, &now);
            }
            Action::FailOneCall => {
                let fault = random.choice(PASSING_FAULTS).unwrap();
                chats.borrow_mut().faults.push_back(fault);
            }
            Action::RestartSender => sender = start_sender(&mut random),
            Action::RunWithoutPlanner => {
                drop(feed);
                let mistake = Feed::start(&state_dir, &writer.root, step, Duration::ZERO);
                mistake.run_without_planner(&outbox, now.get());
                feed = start_feed(&writer, step, &mut random);
            }
            Action::MoveStore => {
                drop(feed);
                writer.move_store();
                writer.act();
                feed = start_feed(&writer, step, &mut random);
            }
            Action::CrashFeed => {
                take_in(&outbox, &ops_in_old_pipe, now.get());
                ops_in_old_pipe = feed.ops(random.usize(..3));
                drop(feed);
                feed = start_feed(&writer, step, &mut random);
            }
        }
    }

    feed.read();
    feed.plan(usize::MAX);
    let last_ops = [ops_in_old_pipe, feed.ops(usize::MAX)].concat();
    take_in(&outbox, &last_ops, now.get());
    let came_to_rest = (0..10_000).any(|_| matches!(send(&mut sender, &now), Step::Idle));
    assert!(came_to_rest, "seed {seed}: the sending never ends");

    // The chat is exactly what was said under each key, in order across its resets.
    assert_eq!(shown_by_key(&chats.borrow()), writer.said, "seed {seed}");
}

/// The lines in the chat, without the sends and edits whose answer was lost: those may repeat.
fn shown_by_key(chats: &Chats) -> Vec<Vec<String>> {
    let mut shown = vec![Vec::new(); KEYS];
    for message in chats.messages.iter().filter(|message| !message.orphan) {
        let text = message.believed.as_ref().unwrap_or(&message.text);
        for line in text.lines().filter(|line| line.starts_with('#')) {
            shown[key_of(line)].push(line.to_owned());
        }
    }
    shown
}

fn seeds() -> Range<u64> {
    let seeds = std::env::var("SEEDS").unwrap_or("0..1000".into());
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn nothing_is_lost_repeated_or_out_of_order() {
    std::thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || {
                for seed in seeds().filter(|seed| seed % THREADS == thread) {
                    simulate(seed);
                }
            });
        }
    });
}
