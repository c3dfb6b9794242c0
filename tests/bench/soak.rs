//! A million events through the monitor, with faults on and sessions coming and going.

use std::collections::HashSet;

use crate::generate;
use crate::measure::{descriptors, monitor, pss};
use crate::support::*;

const EVENTS: usize = 1_000_000;
const EVENTS_A_ROUND: usize = 10_000;
const SESSIONS: usize = 10;
/// After so many rounds each session's transcript is archived, and it gets a new one.
const ROUNDS_A_TRANSCRIPT: usize = 10;
const ROUNDS_A_REPORT: usize = 20;

pub fn run() {
    let mut world = World::new();
    let mut random = fastrand::Rng::with_seed(1);
    let mut stores = [
        generate::store(&world, Era::Jsonl, 0, 0),
        Store::at(world.path(".openclaw/agents/ops"), Era::Sqlite),
    ];
    let monitor = monitor(&mut world);
    let faults = [
        Fault::Page,
        Fault::HangUp,
        Fault::LoseAnswer,
        Fault::Limit(0),
    ];
    let mut seen = HashSet::new();
    for round in 0..EVENTS / EVENTS_A_ROUND {
        let good_calls = std::iter::repeat_n(Fault::None, random.usize(..20));
        let fault = faults[round % faults.len()].clone();
        world.telegram.fail(good_calls.chain([fault]));
        for session in 0..SESSIONS {
            write_round(&mut stores[session % 2], session, round);
        }
        until("the round is in the chat", || {
            take_numbers(&world, &mut seen);
            seen.len() == (round + 1) * EVENTS_A_ROUND
        });
        if (round + 1) % ROUNDS_A_REPORT == 0 {
            println!(
                "{} events, none lost: {:.1} MB, {} descriptors, ledger {:.1} MB",
                seen.len(),
                pss(&monitor.pids),
                descriptors(&monitor.pids),
                ledger_megabytes(&world)
            );
        }
    }
}

/// Writes one session's share of a round.
fn write_round(store: &mut Store, session: usize, round: usize) {
    let id = |round: usize| format!("s{session}-{}", round / ROUNDS_A_TRANSCRIPT);
    if round.is_multiple_of(ROUNDS_A_TRANSCRIPT) {
        if round > 0 {
            store.archive(&id(round - 1), "deleted");
        }
        store.open(&generate::key(session), &id(round), &[]);
    }
    let share = EVENTS_A_ROUND / SESSIONS;
    let first = round * EVENTS_A_ROUND + session * share;
    let entries: Vec<_> = (first..first + share).map(numbered_message).collect();
    store.append(&id(round), &entries);
}

fn numbered_message(number: usize) -> Value {
    let role = ["user", "assistant"][number % 2];
    message(json!({ "role": role, "content": format!("n{number} is one of a million") }))
}

/// Adds the numbers in the chat to `seen`, and empties the messages, so that each is read once.
pub fn take_numbers(world: &World, seen: &mut HashSet<usize>) {
    let mut chats = world.telegram.chats();
    chats.calls.clear();
    for message in &mut chats.messages {
        message.html = String::new();
        let text = std::mem::take(&mut message.text);
        let numbers = text
            .split_whitespace()
            .filter_map(|word| word.strip_prefix('n'));
        seen.extend(numbers.filter_map(|digits| digits.parse::<usize>().ok()));
    }
}

fn ledger_megabytes(world: &World) -> f64 {
    let mut bytes = 0;
    for file in ["ledger.sqlite", "ledger.sqlite-wal"] {
        let path = world.path(".local/state/oc").join(file);
        bytes += path.metadata().unwrap().len();
    }
    bytes as f64 / 1e6
}
