//! Acks and the ledger: what makes the pipe lose nothing.

use oc::ledger::{StateOwner, StateStore};
use oc::sys::time::{DAY, Time};

use crate::support::*;

const TAIL: &str = "oc-tail --ack --from start --once";
const LEDGER: &str = ".local/state/oc/ledger.sqlite";

/// A world with one session that has these entries.
fn world_with(entries: &[Value]) -> (World, Store) {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    store.open(MAIN, "s", entries);
    (world, store)
}

#[test]
fn what_is_not_redeemed_is_read_again() {
    let (world, _) = world_with(&[user("one"), reply("two")]);
    assert_eq!(texts(&world.records(TAIL)), ["one", "two"]);
    world
        .run(&format!("{TAIL} | {FEED}"))
        .ends(0, "no ack has come back");
    assert_eq!(world.ok(TAIL), "");
    assert_eq!(world.telegram.count("two"), 1);
}

#[test]
fn an_ack_can_stop_in_the_middle_of_an_entry() {
    let thinking = json!({ "type": "thinking", "thinking": "one" });
    let text = json!({ "type": "text", "text": "two" });
    let entry = message(json!({ "role": "assistant", "content": [thinking, text] }));
    let (world, _) = world_with(&[entry]);
    world.ok(&format!("{TAIL} >all; grep one all | oc-tail --commit"));
    assert_eq!(texts(&world.records(TAIL)), ["two"]);
}

#[test]
fn positions_only_advance() {
    let (world, _) = world_with(&[user("one"), user("two"), user("three")]);
    world.ok(&format!(
        "{TAIL} >all; grep two all | oc-tail --commit; grep one all | oc-tail --commit"
    ));
    assert_eq!(texts(&world.records(TAIL)), ["three"]);
}

#[test]
fn an_op_from_a_superseded_run_is_dropped() {
    let (world, _) = world_with(&[user("one")]);
    world
        .run(&format!(
            "{TAIL} | oc-fmt | oc-merge >old; {TAIL} | oc-fmt | oc-merge >new; cat old new | oc-tg"
        ))
        .ends(0, "");
    assert_eq!(world.telegram.count("one"), 1);
}

#[test]
fn rows_and_acks_are_stored_together() {
    let (world, _) = world_with(&[user("one")]);
    world
        .telegram
        .fail([Fault::Error(403, "Forbidden: bot was kicked")]);
    world.run(&format!("{TAIL} | {FEED}")).ends(1, "kicked");
    world.ok(&format!("{TAIL} | {FEED}"));
    assert_eq!(world.telegram.count("one"), 1);
}

#[test]
#[ignore = "needs jq: make test-tools"]
fn a_jq_filter_resumes() {
    let (world, store) = world_with(&[user("drop"), reply("keep 1")]);
    let line = format!(
        "{TAIL} | jq -c --unbuffered 'select(.kind != \"user\") | .text |= (. // empty | ascii_upcase)' | {FEED}"
    );
    world.ok(&line);
    store.append("s", &[user("drop"), reply("keep 2")]);
    world.ok(&line);
    assert_eq!(
        ["KEEP 1", "KEEP 2", "DROP"].map(|text| world.telegram.count(text)),
        [1, 1, 0]
    );
}

#[test]
fn a_shell_sink_resumes() {
    let (world, _) = world_with(&[user("one"), user("two"), user("three")]);
    let sink = |stop: &str| {
        format!(
            r#"{TAIL} | while read -r line; do case $line in *{stop}*) exit;; esac; printf '%s\n' "$line" | tee -a kept; done | oc-tail --commit"#
        )
    };
    world.ok(&sink("three"));
    world.ok(&sink("never"));
    assert_eq!(texts(&parse(&world.read("kept"))), ["one", "two", "three"]);
}

#[test]
fn another_ledgers_acks_go_home_on_the_receipts() {
    let (world, _) = world_with(&[user("one")]);
    world.ok(&format!(
        "OC_STATE_DIR=far {TAIL} | {FEED} | OC_STATE_DIR=far oc-tail --commit"
    ));
    assert_eq!(world.ok(&format!("OC_STATE_DIR=far {TAIL}")), "");
    assert_eq!(world.telegram.count("one"), 1);
}

#[test]
fn a_newer_or_damaged_ledger_is_refused_and_left_alone() {
    let (world, _) = world_with(&[]);
    world.ok("oc-tail --once");
    assert!(world.ok("ls -ld .local/state/oc").starts_with("drwx------"));
    rusqlite::Connection::open(world.path(LEDGER))
        .unwrap()
        .execute_batch("PRAGMA user_version = 99")
        .unwrap();
    world
        .run("oc-tail --once")
        .ends(1, "from a newer oc: upgrade oc");
    world.write(LEDGER, "garbage ".repeat(999));
    world.run("oc-tg").ends(1, "is damaged");
    assert_eq!(world.read(LEDGER), "garbage ".repeat(999));
}

#[test]
fn a_full_disk_loses_nothing() {
    let entries: Vec<Value> = (0..400)
        .map(|number| user(&format!("m{number}. {}", "word ".repeat(250))))
        .collect();
    let (world, _) = world_with(&entries);
    world.ok("oc-tg");
    // A limit on the size of files stands in for the disk.
    world
        .run(&format!(
            "{TAIL} | oc-fmt | oc-merge | (trap '' XFSZ; ulimit -f 500; exec oc-tg)"
        ))
        .ends(1, "the disk is full");
    world.run(&format!("{TAIL} | {FEED}")).ends(0, "");
    assert!((0..400).all(|number| world.telegram.count(&format!("m{number}. ")) >= 1));
}

#[test]
fn the_position_of_a_session_that_is_gone_is_pruned_in_a_month() {
    let world = World::new();
    let owner = StateOwner::Tail("n".into());
    let mut state = StateStore::claim(&world.path("state"), owner).unwrap();
    let now = Time::now();
    let positions = oc::ledger::slots::tail::POSITIONS;
    for id in ["gone", "away", "here"] {
        state.save(&positions.about(id), &1).unwrap();
    }
    let here = positions.about("here");
    let gone = positions.about("gone");
    state.prune(&positions, now, |slot| *slot == here).unwrap();
    state
        .prune(&positions, now + 29 * DAY, |slot| *slot != gone)
        .unwrap();
    state
        .prune(&positions, now + 31 * DAY, |slot| *slot == here)
        .unwrap();
    assert_eq!(
        state.list::<u8>(&positions).unwrap(),
        [("away".into(), 1), ("here".into(), 1)].into()
    );
}

/// A stored format is never edited: these files are as version 0.1 wrote them.
#[test]
fn a_format_1_ledger_and_backup_open_whole() {
    let world = World::new();
    fixture(&world, "migrated");
    let script = include_str!("../fixtures/format-1/ledger.sql").replace(
        "/home/claw",
        world.path("").to_str().unwrap().trim_end_matches('/'),
    );
    let script = script.replace("example-host", &oc::config::host::machine_name());
    world.write(LEDGER, "");
    rusqlite::Connection::open(world.path(LEDGER))
        .unwrap()
        .execute_batch(&script)
        .unwrap();
    assert_eq!(
        texts(&world.records("oc-tail --once")),
        [
            "Are you still there after the upgrade?",
            "Yes, with the same history."
        ]
    );
    assert_eq!(
        world.ok("oc-tail --all | oc-health | grep -c '\"alert\"' || true"),
        "0\n"
    );
    assert_eq!(
        pluck(
            &world.records("oc-gate --name api -- echo 503"),
            "notice",
            "/text"
        ),
        ["200 -> 503"]
    );
    world.ok("oc-tg");
    assert_eq!(world.telegram.texts(), ["waiting"]);
    let backup = world.records(&format!(
        "oc-tail --all {PROJECT}/tests/fixtures/format-1/backup.jsonl.zst"
    ));
    assert_eq!(
        texts(&backup),
        ["rig/standard", "Keep reading the papers.", "Still reading."]
    );
    assert_eq!(backup[0]["session"]["label"], "Paper research");
}
