//! 100 hosts and 100,000 events through one collector, on the real nats-server.
//!
//! Each host is a process of its own, and all publish at once while the collector runs. A second
//! collector then reads the same stream as a backlog, which is its own speed with no host competing.
//! `FLEET_EVENTS` sets another count.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::measure::{family, pss};
use crate::support::nats::Broker;
use crate::support::*;

const HOSTS: usize = 100;
const EVENTS: usize = 100_000;
const SESSIONS_PER_HOST: usize = 3;
/// A session's events come in runs, as those of a turn do.
const EVENTS_IN_A_ROW: usize = 10;
const REPORTS: usize = 5;

pub fn run() {
    let events = std::env::var("FLEET_EVENTS").map_or(EVENTS, |count| count.parse().unwrap());
    let share = events / HOSTS;
    let broker = Broker::start("");
    let hosts = broker.machine("hosts");
    for host in 0..HOSTS {
        let numbers = host * share..(host + 1) * share;
        hosts.write(
            &format!("h{host}.jsonl"),
            lines(&Vec::from_iter(numbers.map(event))),
        );
    }

    println!("{HOSTS} hosts publishing at once:");
    let collector = broker.machine("collector");
    collector.ok("oc-nats sub --check");
    let feed = start_collector(&collector);
    let began = Instant::now();
    let publishers =
        hosts.start("for file in h*.jsonl; do OC_HOST=${file%.*} oc-nats pub <$file & done; wait");
    follow(&collector, &feed, share * HOSTS, began);
    publishers.finish().ends(0, "");
    drop(feed);

    println!("the same as a backlog:");
    let collector = broker.machine("latecomer");
    let began = Instant::now();
    follow(
        &collector,
        &start_collector(&collector),
        share * HOSTS,
        began,
    );
}

fn start_collector(collector: &World) -> Running {
    collector.start(&format!("oc-nats sub | {FEED} >/dev/null"))
}

/// Every host has the same keys.
fn event(number: usize) -> Value {
    let session = number / EVENTS_IN_A_ROW % SESSIONS_PER_HOST;
    let kind = ["user", "assistant"][number % 2];
    json!({
        "type": "event",
        "kind": kind,
        "id": format!("e{number}"),
        "ts": oc::sys::time::Time::now(),
        "agent": "main",
        "session": { "id": format!("s{session}"), "key": format!("agent:main:k{session}") },
        "text": format!("n{number} is one line of a conversation, about as long as most are."),
    })
}

/// Waits until every event is in the chat, and prints the rate and the collector's memory on the way.
fn follow(collector: &World, feed: &Running, events: usize, began: Instant) {
    let mut seen = HashSet::new();
    for report in 1..=REPORTS {
        until("more events are in the chat", || {
            // Reading the chat takes time from the programs that are measured.
            std::thread::sleep(Duration::from_millis(50));
            crate::soak::take_numbers(collector, &mut seen);
            seen.len() >= events * report / REPORTS
        });
        let seconds = began.elapsed().as_secs_f64();
        println!(
            "  {} events in the chat after {seconds:.1} s: {:.0} a second, {:.1} MB",
            seen.len(),
            seen.len() as f64 / seconds,
            pss(&family(feed.pid()))
        );
    }
}
