//! A store that cannot be read never passes for a quiet one.

use std::fs;

use oc::ledger::{Ledger, StateOwner, slots};
use oc::sys::time::Time;
use rustix::process::Signal;

use crate::support::*;

const DATABASE: &str = ".openclaw/agents/main/agent/openclaw-agent.sqlite";
const READERS: [&str; 3] = ["oc-tail --all", "oc-health --check", "oc-sessions list"];

fn store_with_a_session(world: &World, era: Era) -> Store {
    let mut store = Store::new(world, era);
    store.open(MAIN, "s1", &[user("hello")]);
    store
}

fn recall<T: serde::de::DeserializeOwned>(world: &World, slot: &oc::ledger::Slot) -> Option<T> {
    let ledger = Ledger::open(&world.path(".local/state/oc")).unwrap();
    ledger
        .recall(&StateOwner::Tail("default".into()), slot)
        .unwrap()
}

fn blind(world: &World) -> Option<Vec<String>> {
    recall(world, &slots::tail::BLIND)
}

fn levels(records: &[Value]) -> Vec<String> {
    pluck(records, "alert", "/level")
}

/// Root may read anything, so on Linux it runs the line without that privilege.
fn unprivileged(line: &str) -> String {
    if rustix::process::getuid().is_root() {
        format!("exec setpriv --bounding-set=-dac_override,-dac_read_search {line}")
    } else {
        format!("exec {line}")
    }
}

#[test]
fn a_keepalive_is_saved_only_when_its_ack_comes_back() {
    let world = World::new();
    store_with_a_session(&world, Era::Jsonl);
    world.run("oc-tail --keepalive 1s").ends(2, "--ack");
    let tail = world.start("exec oc-tail --ack --keepalive 20ms");
    until("two marks", || tail.out().matches("mark").count() >= 2);
    assert_eq!(recall::<Time>(&world, &slots::tail::ALIVE), None);
    world.pipe("oc-tail --commit", tail.out());
    assert!(recall::<Time>(&world, &slots::tail::ALIVE).is_some());
}

#[test]
fn an_unknown_schema_is_raised_once_across_a_restart_and_resolved() {
    let world = World::new();
    let store = store_with_a_session(&world, Era::Sqlite);
    let tail = world.start("exec oc-tail --ack --from start");
    tail.sees("hello");
    store.sql("ALTER TABLE transcript_events RENAME TO transcript_events_v2");
    assert_eq!(levels(&tail.sees("unknown schema")), ["critical"]);
    until("the ledger says so", || {
        blind(&world).is_some_and(|lines| lines.len() == 1)
    });
    tail.signal(Signal::TERM);
    world.pipe("oc-tail --commit", tail.finish().out);

    let tail = world.start("exec oc-tail --ack");
    until("it has looked", || tail.err().contains("unknown schema"));
    store.sql("ALTER TABLE transcript_events_v2 RENAME TO transcript_events");
    assert_eq!(levels(&tail.sees("can be read again")), ["resolved"]);
    until("the ledger is clear", || blind(&world) == Some(Vec::new()));
}

#[test]
fn what_vanishes_is_one_alert_until_it_is_back() {
    let cases = [
        (Era::Sqlite, ".openclaw", "no OpenClaw"),
        (Era::Sqlite, ".openclaw/agents/main/agent", "have vanished"),
        (
            Era::Jsonl,
            ".openclaw/agents/main/sessions",
            "have vanished",
        ),
    ];
    std::thread::scope(|scope| {
        for (era, path, cause) in cases {
            scope.spawn(move || {
                let world = World::new();
                store_with_a_session(&world, era);
                let tail = world.start("POLL=600000 exec oc-tail --from start");
                tail.sees("hello");
                fs::rename(world.path(path), world.path("away")).unwrap();
                tail.sees(cause);
                fs::rename(world.path("away"), world.path(path)).unwrap();
                let records = tail.sees("can be read again");
                assert_eq!(levels(&records), ["critical", "resolved"], "{path}");
                assert_eq!(texts(&records), ["hello"], "{path}");
            });
        }
    });
}

#[test]
fn a_root_that_never_appears_reaches_the_chat() {
    let world = World::new();
    let _feed = world.start(&format!("oc-tail --ack nowhere | {FEED}"));
    world.telegram.sees("correct the path");
}

#[test]
fn a_session_file_that_cannot_be_read_is_a_warning_and_loses_nothing() {
    let world = World::new();
    let store = store_with_a_session(&world, Era::Jsonl);
    let chmod = |mode| world.ok(&format!("chmod {mode} {}", store.file("s1").display()));
    chmod("000");
    let tail = world.start(&unprivileged("oc-tail --from start"));
    tail.sees("Permission denied");
    chmod("600");
    let records = tail.sees("can be read again");
    assert_eq!(levels(&records), ["warning", "resolved"]);
    assert_eq!(texts(&records), ["hello"]);
}

#[test]
fn every_program_says_that_permission_is_denied() {
    for (era, mode, path) in [
        (Era::Sqlite, "000", ".openclaw"),
        (Era::Sqlite, "400", ".openclaw/agents"),
        (Era::Sqlite, "000", ".openclaw/agents/main"),
        (Era::Sqlite, "000", ".openclaw/agents/main/agent"),
        (Era::Sqlite, "000", DATABASE),
        (Era::Jsonl, "400", ".openclaw/agents/main/sessions"),
        (Era::Jsonl, "000", ".openclaw/agents/main/sessions/s1.jsonl"),
    ] {
        let world = World::new();
        store_with_a_session(&world, era);
        world.ok(&format!("chmod {mode} {path}"));
        for line in READERS.into_iter().chain(["oc-monitor doctor"]) {
            let done = world.run(&unprivileged(line));
            let said = format!("{}{}", done.out, done.err);
            assert_ne!(done.status, 0, "{line}, {path}: {said}");
            assert!(said.contains("Permission denied"), "{line}, {path}: {said}");
        }
        world.ok(&format!("chmod 700 {path}"));
    }
}

#[test]
fn postgresql_is_named() {
    let world = World::new();
    world.write(DATABASE, "");
    let database = rusqlite::Connection::open(world.path(DATABASE)).unwrap();
    let anchor = "CREATE TABLE openclaw_engine_anchor (store_id TEXT, engine TEXT, schema TEXT)";
    database.execute_batch(anchor).unwrap();
    for line in READERS {
        let done = world.run(line);
        assert_ne!(done.status, 0, "{line}");
        assert!(done.err.contains("PostgreSQL"), "{line}: {}", done.err);
    }
}

#[test]
fn postgresql_is_named_by_the_configuration_alone() {
    let world = World::new();
    world.write(
        ".openclaw/openclaw.json",
        "{ database: { engine: 'postgres' } }",
    );
    for line in READERS {
        let done = world.run(line);
        assert_ne!(done.status, 0, "{line}");
        assert!(done.err.contains("PostgreSQL"), "{line}: {}", done.err);
    }
    let doctor = world.run("oc-monitor doctor").ends(1, "");
    assert!(doctor.out.contains("PostgreSQL"), "{}", doctor.out);
}

#[test]
fn a_damaged_database_comes_with_its_cure() {
    let world = World::new();
    world.write(DATABASE, "not a database ".repeat(100));
    world
        .run("oc-tail --all")
        .ends(1, "restore it from a backup");
}

#[test]
fn doctor_has_the_cure_for_a_read_only_directory() {
    let world = World::new();
    drop(store_with_a_session(&world, Era::Sqlite));
    let directory = world.path(".openclaw/agents/main/agent");
    let cure = format!("chmod u+w {}", directory.display());
    world.ok(&format!("chmod 555 {}", directory.display()));
    let done = world.run(&unprivileged("oc-monitor doctor")).ends(1, "");
    assert!(done.out.contains(&cure), "{}", done.out);
    world.ok(&cure);
    world.run(&unprivileged("oc-monitor doctor")).ends(0, "");
}
