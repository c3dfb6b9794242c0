//! Reading what is stored.

use crate::generate;
use crate::measure::{family, megabytes, millis, percentile};
use crate::support::*;

const PLAN: &str = "oc-tail --all | oc-fmt | oc-merge >/dev/null";

/// The stages' peak memory, summed: the last reading before they end.
fn peak(world: &World) -> f64 {
    let running = world.start(PLAN);
    until("the stages start", || children(running.pid()).len() == 3);
    let stages = &family(running.pid())[1..];
    std::iter::repeat_with(|| megabytes(stages, "status", "VmHWM:"))
        .take_while(|sum| *sum > 0.0)
        .fold(0.0, f64::max)
}

fn stored(era: Era, megabytes: usize) -> World {
    let world = World::new();
    generate::store(&world, era, 1, megabytes * 1_000_000);
    world.ok("sync");
    world
}

pub fn throughput() {
    let jsonl = stored(Era::Jsonl, 100);
    let sqlite = stored(Era::Sqlite, 100);
    let tenfold = stored(Era::Jsonl, 1000);
    let runs = [
        ("JSONL, 100 MB", &jsonl, PLAN),
        ("SQLite, 100 MB", &sqlite, PLAN),
        ("JSONL, 1000 MB", &tenfold, PLAN),
        (
            "jq -c ., 100 MB",
            &jsonl,
            "jq -c . .openclaw/agents/main/sessions/s0.jsonl >/dev/null",
        ),
    ];
    // They take turns, so that a slow spell of the machine falls on all alike.
    let rounds: Vec<_> = (0..9)
        .map(|_| runs.map(|(_, world, line)| millis(world, 1, line)))
        .collect();
    let median = |run: usize| percentile(rounds.iter().map(|round| round[run]).collect(), 50);
    for (run, (name, world, line)) in runs.into_iter().enumerate() {
        print!(
            "{name}: {:.0} ms, {:.2} times the first",
            median(run),
            median(run) / median(0)
        );
        if line == PLAN {
            print!(", peak {:.1} MB", peak(world));
        }
        println!();
    }
    println!(
        "the last page of 1000 MB of history: {:.1} ms",
        millis(&tenfold, 7, "oc-sessions history s0 >/dev/null")
    );
}

/// `make e2e` times `openclaw sessions` beside it, since OpenClaw runs only in the rig.
pub fn listing() {
    let world = World::new();
    fixture(&world, "2026.9.6");
    println!(
        "oc-sessions list on the 2026.9.6 fixture: {:.1} ms",
        millis(&world, 21, "oc-sessions list >/dev/null")
    );
}
