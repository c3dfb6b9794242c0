//! Reading what is stored.

use crate::generate;
use crate::measure::{family, megabytes, millis};
use crate::support::*;

const PLAN: &str = "oc-tail --all | oc-fmt | oc-merge >/dev/null";

/// The stages' peak memory, summed: the last reading before they end.
fn peak(world: &World) -> f64 {
    let running = world.start(PLAN);
    until("the stages start", || children(running.pid()).len() == 3);
    let stages = &family(running.pid())[1..];
    std::iter::repeat_with(|| megabytes(stages, "status", "VmHWM:")).take_while(|sum| *sum > 0.0).fold(0.0, f64::max)
}

pub fn throughput() {
    let mut jsonl = 0.0;
    for (era, size) in [(Era::Jsonl, 100), (Era::Sqlite, 100), (Era::Jsonl, 1000)] {
        let world = World::new();
        generate::store(&world, era, 1, size * 1_000_000);
        world.ok("sync");
        let time = millis(&world, 7, PLAN);
        print!("{era:?}, {size} MB: {time:.0} ms, peak {:.1} MB", peak(&world));
        if jsonl > 0.0 {
            println!(", {:.2} times the first", time / jsonl);
        } else {
            let jq = millis(&world, 3, "jq -c . .openclaw/agents/main/sessions/s0.jsonl >/dev/null");
            println!("; jq -c . takes {jq:.0} ms, {:.1} times as long", jq / time);
            jsonl = time;
        }
        if size == 1000 {
            println!("the last page of its history: {:.1} ms", millis(&world, 7, "oc-sessions history s0 >/dev/null"));
        }
    }
}

/// `make e2e` times `openclaw sessions` beside it, since OpenClaw runs only in the rig.
pub fn listing() {
    let world = World::new();
    fixture(&world, "2026.9.6");
    println!("oc-sessions list on the 2026.9.6 fixture: {:.1} ms", millis(&world, 21, "oc-sessions list >/dev/null"));
}
