//! Reading what is stored.

use crate::generate;
use crate::measure::{family, megabytes, millis, percentile};
use crate::support::*;

const PLAN: &str = "oc-tail --all | oc-fmt | oc-merge";
const TRANSCRIPT: &str = ".openclaw/agents/main/sessions/s0.jsonl";
const ROUNDS: usize = 7;

/// A command line, and the store that it is timed on.
struct Run<'a> {
    store: &'static str,
    world: &'a World,
    line: String,
}

fn run<'a>(store: &'static str, world: &'a World, line: &str) -> Run<'a> {
    let line = line.to_owned();
    Run { store, world, line }
}

/// Prints the time of each run beside that of the first. They take turns, so that a slow spell of
/// the machine falls on all alike.
fn compare(runs: &[Run]) {
    let mut times = vec![Vec::new(); runs.len()];
    for _ in 0..ROUNDS {
        for (run, times) in runs.iter().zip(&mut times) {
            times.push(millis(run.world, 1, &format!("{} >/dev/null", run.line)));
        }
    }
    let medians = Vec::from_iter(times.into_iter().map(|times| percentile(times, 50)));
    for (run, median) in runs.iter().zip(&medians) {
        let ratio = median / medians[0];
        println!(
            "{}, {}: {median:.0} ms, {ratio:.2} times the first, {:.1} times as fast",
            run.store,
            run.line,
            1.0 / ratio
        );
    }
}

/// The stages' peak memory, summed: the last reading before they end.
fn peak(world: &World) -> f64 {
    let running = world.start(&format!("{PLAN} >/dev/null"));
    until("the stages start", || children(running.pid()).len() == 3);
    let stages = &family(running.pid())[1..];
    std::iter::repeat_with(|| megabytes(stages, "status", "VmHWM:"))
        .take_while(|sum| *sum > 0.0)
        .fold(0.0, f64::max)
}

fn stored(era: Era, megabytes: usize) -> World {
    let world = World::new();
    let store = generate::store(&world, era, 1, megabytes * 1_000_000);
    store.append("s0", &[user("a zebra")]);
    world.ok("sync");
    world
}

pub fn throughput() {
    let jsonl = stored(Era::Jsonl, 100);
    let sqlite = stored(Era::Sqlite, 100);
    compare(&[
        run("JSONL", &jsonl, &format!("jq -c . {TRANSCRIPT}")),
        run("JSONL", &jsonl, PLAN),
        run("SQLite", &sqlite, PLAN),
        run("JSONL", &jsonl, "oc-tail --all | oc-report"),
        run("SQLite", &sqlite, "oc-tail --all | oc-report"),
        run("JSONL", &jsonl, "oc-report --stores"),
        run("SQLite", &sqlite, "oc-report --stores"),
    ]);
    compare(&[
        run("JSONL", &jsonl, &format!("rg -i zebra {TRANSCRIPT} | cat")),
        run("JSONL", &jsonl, "oc-sessions search zebra | cat"),
        run("SQLite", &sqlite, "oc-sessions search zebra | cat"),
    ]);
    let tenfold = stored(Era::Jsonl, 1000);
    compare(&[
        run("JSONL", &jsonl, PLAN),
        run("JSONL, 1000 MB", &tenfold, PLAN),
    ]);
    println!(
        "planning's peak memory: JSONL {:.1} MB, SQLite {:.1} MB, 1000 MB of JSONL {:.1} MB",
        peak(&jsonl),
        peak(&sqlite),
        peak(&tenfold)
    );
    println!(
        "the last page of 1000 MB of history: {:.1} ms",
        millis(&tenfold, 7, "oc-sessions history s0 >/dev/null")
    );
}

/// Questions about the present, in a store of a year beside one of its last day alone.
pub fn year() {
    let order = |action| format!(r#"echo '{{"type":"command","action":"{action}"}}' | oc-act"#);
    for era in ERAS {
        let day = World::new();
        generate::days(&day, era, 1);
        let year = World::new();
        generate::days(&year, era, 365);
        year.ok("sync");
        println!("{era:?}");
        for line in [
            "oc-tail --all --from 24h",
            "oc-report --stores",
            &order("status"),
            &order("cost"),
        ] {
            compare(&[run("a day", &day, line), run("a year", &year, line)]);
        }
    }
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
