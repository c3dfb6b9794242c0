//! When a session will be full, as the check, the alert, `info` and the cleanup have it.

use oc::sys::time::{MINUTE, Time};

use crate::support::*;

const KEY: &str = "agent:main:research";

/// One turn an hour until now. Each makes two calls, and ends at its size.
fn hourly(sizes: &[u64]) -> Vec<Value> {
    let mut entries = Vec::new();
    for (turn, &size) in sizes.iter().enumerate() {
        let minutes = 60 * (sizes.len() - 1 - turn) as i64;
        let first_call = json!({ "message": { "stopReason": "toolUse" } });
        let turn = [
            user(&format!("step {turn}")),
            with(sized("working", size - 500), first_call),
            sized("done", size),
        ];
        entries.extend(turn.map(|entry| aged(minutes, entry)));
    }
    entries
}

fn world_with(era: Era, entries: &[Value]) -> (World, Store) {
    let world = World::new();
    let mut store = Store::new(&world, era);
    store.open(KEY, "s", entries);
    (world, store)
}

fn forecast(world: &World) -> Value {
    world.records(&format!("oc-sessions info {KEY}"))[0]["forecast"].clone()
}

#[test]
fn every_program_has_the_same_forecast() {
    // The first turn is one too early to count, and the last one raises a warning.
    let entries = hourly(&[1000, 90_000, 100_000, 110_000, 120_000, 130_000, 140_000]);
    let (earlier, last_turn) = entries.split_at(entries.len() - 3);
    let words = "about 6 turns left at this pace, full in about 6h";
    for era in ERAS {
        let (world, store) = world_with(era, earlier);
        let feed = world.start("oc-tail --from start | oc-health --no-state");
        store.append("s", &last_turn[..1]);
        feed.sees("step 6");
        store.append("s", &last_turn[2..]);
        let watched = feed.sees("70% full");

        let of_info = forecast(&world);
        assert_eq!(of_info["turns_left"], 6);
        assert_eq!(of_info["tokens_per_turn"], 10_000);
        let full_at = Time::parse(of_info["full_at"].as_str().unwrap()).unwrap();
        assert!((350 * MINUTE..370 * MINUTE).contains(&(full_at - Time::now())));
        let info = world.ok(&format!("oc-sessions info {KEY} --format table"));
        assert!(info.contains(&format!("forecast {words}")), "{info}");

        let checked = parse(&world.run("oc-health --check").ends(1, "").out);
        assert_eq!(checked[0]["forecast"]["turns_left"], 6);
        let table = world.run("oc-health --check --format table").out;
        assert!(table.contains("6 turns, 6h"), "{table}");

        for alerts in [checked, watched] {
            let text = pluck(&alerts, "alert", "/text").remove(0);
            assert!(text.contains(words), "{text}");
        }
    }
}

#[test]
fn turns_from_before_a_compaction_do_not_count() {
    let compaction = entry("compaction", json!({ "summary": "s", "tokensAfter": 9000 }));
    let (world, store) = world_with(Era::Jsonl, &hourly(&[2000, 100_000, 180_000]));
    store.append("s", &[compaction]);
    assert_eq!(forecast(&world), Value::Null);
    store.append("s", &hourly(&[20_000, 21_000]));
    assert_eq!(forecast(&world)["turns_left"], 179);
}

#[test]
fn sums_of_turns_make_no_forecast() {
    let (world, mut store) = world_with(Era::Jsonl, &hourly(&[50_000, 90_000, 130_000]));
    let index = json!({ "agentHarnessId": "codex", "totalTokens": 100_000 });
    store.index(KEY, index);
    assert_eq!(forecast(&world), Value::Null);
}

#[test]
fn a_rule_compacts_what_would_overflow_within_its_turns() {
    let (world, _store) = world_with(Era::Sqlite, &hourly(&[60_000, 90_000, 120_000]));
    world.policy("[[clean]]\nturns_left = 1\naction = 'compact'");
    assert!(!world.ok("oc-clean").contains("Would"));

    world.policy("[[clean]]\nturns_left = 2\naction = 'compact'");
    let plan = world.ok("oc-clean");
    let expected = format!("Would compact {KEY} at 60%: about 2 turns left at this pace");
    assert!(plan.contains(&expected), "{plan}");
}

#[test]
fn a_rule_by_turns_leaves_a_session_that_has_stopped_growing() {
    let (world, _store) = world_with(Era::Sqlite, &hourly(&[190_000, 190_000]));
    world.policy("[[clean]]\nturns_left = 100\naction = 'compact'");
    assert!(!world.ok("oc-clean").contains("Would"));
}
