//! A million events through the monitor, with faults on and sessions coming and going.

use crate::generate;
use crate::measure::{descriptors, monitor, pss};
use crate::support::*;

const EVENTS: usize = 1_000_000;
const ROUND: usize = 10_000;

pub fn run() {
    let (world, mut random) = (World::new(), fastrand::Rng::with_seed(1));
    let mut stores = [
        generate::store(&world, Era::Jsonl, 0, 0),
        Store::at(world.path(".openclaw/agents/ops"), Era::Sqlite),
    ];
    let (_monitor, pids) = monitor(&world);
    let (mut seen, mut count) = (vec![false; EVENTS], 0);
    for round in 0..EVENTS / ROUND {
        let fault = [
            Fault::Page,
            Fault::HangUp,
            Fault::LoseAnswer,
            Fault::Limit(0),
        ][round % 4]
            .clone();
        world
            .telegram
            .fail(std::iter::repeat_n(Fault::None, random.usize(..20)).chain([fault]));
        for (session, first) in (round * ROUND..(round + 1) * ROUND)
            .step_by(ROUND / 10)
            .enumerate()
        {
            // Each key gets a new transcript every tenth round.
            let (store, id) = (&mut stores[session % 2], |round: usize| {
                format!("s{session}-{}", round / 10)
            });
            if round % 10 == 0 {
                round
                    .checked_sub(1)
                    .iter()
                    .for_each(|last| store.archive(&id(*last), "deleted"));
                store.open(&generate::key(session), &id(round), &[]);
            }
            let event = |number: usize| {
                message(
                    json!({ "role": (["user", "assistant"][number % 2]), "content": format!("n{number} is one of a million") }),
                )
            };
            store.append(
                &id(round),
                &(first..first + ROUND / 10).map(event).collect::<Vec<_>>(),
            );
        }
        until("the round is in the chat", || {
            let mut chats = world.telegram.chats();
            chats.calls.clear();
            for text in chats.messages.iter_mut().map(|message| {
                (
                    std::mem::take(&mut message.text),
                    std::mem::take(&mut message.html),
                )
                    .0
            }) {
                let numbers = text
                    .split_whitespace()
                    .filter_map(|word| word.strip_prefix('n')?.parse::<usize>().ok());
                count += numbers
                    .filter(|number| !std::mem::replace(&mut seen[*number], true))
                    .count();
            }
            count == (round + 1) * ROUND
        });
        if (round + 1) % 20 == 0 {
            let ledger: u64 = ["", "-wal"]
                .iter()
                .map(|end| {
                    world
                        .path(&format!(".local/state/oc/ledger.sqlite{end}"))
                        .metadata()
                        .unwrap()
                        .len()
                })
                .sum();
            println!(
                "{count} events, none lost: {:.1} MB, {} descriptors, ledger {:.1} MB",
                pss(&pids),
                descriptors(&pids),
                ledger as f64 / 1e6
            );
        }
    }
}
