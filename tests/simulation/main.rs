//! The real reader, planner and outbox, through seeded schedules of writes, crashes and faults.
//!
//! The stages are joined by queues that a step moves a few records along, and the clock is a number,
//! so nothing sleeps and a failing seed fails again: `SEEDS=17..18 cargo test --test simulation`.

#![allow(dead_code, reason = "the programs' modules are used in part")]

#[path = "../support/mod.rs"]
mod support;

#[path = "../../bins/oc-tg"]
mod tg {
    pub mod blame;
    pub mod caller;
    pub mod catch_up;
    pub mod courier;
    pub mod intake;
    pub mod outbox;
    pub mod pace;
}

mod faults;
mod stages;
mod writer;

use std::cell::Cell;
use std::collections::HashMap;
use std::time::Duration;

use oc::ledger::Ledger;
use oc::sys::time::Time;
use oc::telegram::config::Chat;

use stages::{Feed, Network};
use support::Fault;
use tg::courier::{Courier, Step};
use tg::outbox::Outbox;
use writer::Writer;

fn simulate(seed: u64) {
    let (dir, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
    let (mut writer, mut network) = (Writer::new(dir.path(), random.fork()), Network::default());
    let outbox = Outbox::open(
        Ledger::open(&dir.path().join("state")).unwrap(),
        "1",
        &Chat {
            id: "1".into(),
            topic: None,
        },
        false,
    )
    .unwrap();
    // At the slow pace even three messages are a backlog, and go in a file.
    let (now, interval) = (
        Cell::new(Time(1 << 40)),
        Duration::from_secs([0, 3, 50][random.usize(..3)]),
    );
    let clock = || now.get();
    let courier = |random: &mut fastrand::Rng| {
        Courier::new(&outbox, &clock, interval, random.fork()).unwrap()
    };
    let (mut feed, mut sender, mut late) = (
        Feed::start(dir.path(), &writer.root, 0, random.bool()),
        courier(&mut random),
        Vec::new(),
    );
    let send = |sender: &mut Courier, network: &mut Network| match sender.step(network).unwrap() {
        Step::WaitUntil(due) => now.replace(due) > Time(0),
        step => !matches!(step, Step::Idle),
    };
    // In some chats no upload ever works.
    if random.u8(..4) == 0 {
        let fault = random.choice([
            Fault::Page,
            Fault::PageWith(413),
            Fault::HangUp,
            Fault::Error(400, "odd"),
        ]);
        network.0.always.push(("sendDocument", fault.unwrap()));
    }
    for step in 1..random.u32(20..90) {
        match random.u8(..22) {
            0..6 => writer.act(),
            6..9 => feed.read(),
            9..12 => feed.plan(random.usize(1..9)),
            12..15 => stages::take(&outbox, feed.ops(random.usize(1..5)), now.get()),
            15..17 => _ = send(&mut sender, &mut network),
            17 => network.0.faults.push_back(
                [
                    Fault::Page,
                    Fault::HangUp,
                    Fault::LoseAnswer,
                    Fault::Limit(40),
                    Fault::Error(500, ""),
                ][random.usize(..5)]
                .clone(),
            ),
            18 => sender = courier(&mut random),
            19 => {
                // A run without oc-merge, and then the right one.
                drop(feed);
                Feed::start(dir.path(), &writer.root, step, false)
                    .run_without_planner(&outbox, now.get());
                feed = Feed::start(dir.path(), &writer.root, step, random.bool());
            }
            20 => {
                drop(feed);
                writer.move_store();
                writer.act();
                feed = Feed::start(dir.path(), &writer.root, step, random.bool());
            }
            _ => {
                // What was in the old pipe is lost, or reaches the outbox after the new run has begun.
                stages::take(
                    &outbox,
                    std::mem::replace(&mut late, feed.ops(random.usize(..3))),
                    now.get(),
                );
                drop(feed);
                feed = Feed::start(dir.path(), &writer.root, step, random.bool());
            }
        }
    }
    feed.read();
    feed.plan(usize::MAX);
    stages::take(&outbox, [late, feed.ops(usize::MAX)].concat(), now.get());
    let came_to_rest = (0..10_000).any(|_| !send(&mut sender, &mut network));
    assert!(came_to_rest, "seed {seed}: the sending never ends");

    let mut shown: HashMap<usize, Vec<String>> = HashMap::new();
    for message in network.0.messages.iter().filter(|message| !message.orphan) {
        let text = message.believed.as_ref().unwrap_or(&message.text);
        for line in text.lines().filter(|line| line.starts_with('#')) {
            shown
                .entry(writer.key_of(line))
                .or_default()
                .push(line.to_owned());
        }
    }
    // With the sends and edits whose answer was lost set apart, the chat is exactly what was said
    // under each key, in order across its resets.
    for (key, said) in writer.said.iter().enumerate() {
        assert_eq!(&shown.remove(&key).unwrap_or_default(), said, "seed {seed}");
    }
}

#[test]
fn nothing_is_lost_repeated_or_out_of_order() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..1000".into());
    let (first, last) = seeds.split_once("..").unwrap();
    std::thread::scope(|scope| {
        for half in 0..2 {
            scope.spawn(move || {
                (first.parse().unwrap()..last.parse().unwrap())
                    .filter(|seed| seed % 2 == half)
                    .for_each(simulate)
            });
        }
    });
}
