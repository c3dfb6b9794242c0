//! Stores in the shapes of the OpenClaw releases after 2026.9.

use std::fs;

use rusqlite::params;

use crate::support::*;

const COLD: &str = "agent:main:cold";
const COLD_DIR: &str = ".openclaw/agents/main/sessions/cold";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Storage {
    Blobs,
    Files,
}

/// A store with the session `s`, and one that can go cold, whose entries are returned.
fn new_store(world: &World) -> (Store, Vec<Value>) {
    let mut store = Store::new(world, Era::Sqlite);
    let entries = [
        header("c"),
        user("a"),
        reply("b"),
        user("c"),
        sized("d", 50_000),
    ];
    store.open(COLD, "c", &entries[1..]);
    store.open(MAIN, "s", &[user("warm")]);
    store.sql(include_str!("../fixtures/schema-45.sql"));
    (store, entries.into())
}

/// A chunk has no newline at its end.
fn pack(entries: &[Value]) -> Vec<u8> {
    let row =
        |entry: &Value| json!({ "kind": "event", "row": { "event_json": entry.to_string() } });
    let rows: Vec<_> = entries.iter().map(row).collect();
    zstd::bulk::compress(lines(&rows).trim_end().as_bytes(), 1).unwrap()
}

/// Returns the blob for the piece's row.
fn keep(world: &World, storage: Storage, name: &str, entries: &[Value]) -> Option<Vec<u8>> {
    if storage == Storage::Blobs {
        return Some(pack(entries));
    }
    world.write(&format!("{COLD_DIR}/{name}"), pack(entries));
    None
}

/// Archives the session in chunks of so many entries, and leaves its rows bare but for the header.
fn freeze(world: &World, store: &Store, entries: &[Value], storage: Storage, chunk_size: usize) {
    store.sql("BEGIN");
    let mut whole = None;
    if chunk_size >= entries.len() {
        whole = keep(world, storage, "whole.jsonl.zst", entries);
    } else {
        for (chunk, index) in entries.chunks(chunk_size).zip(0..) {
            // A chunk is named by its hash, so the names have no order.
            let name = format!("{}.jsonl.zst", 9 - index);
            let blob = keep(world, storage, &name, chunk);
            let insert = "INSERT INTO session_transcript_cold_archive_chunks VALUES ('c', ?, ?, ?)";
            store
                .database()
                .execute(insert, params![index, name, blob])
                .unwrap();
        }
    }
    let insert = "INSERT INTO session_transcript_cold_archives (session_id, archive_name, archive_blob, last_seq)
                  VALUES ('c', 'whole.jsonl.zst', ?, 4)";
    store.database().execute(insert, [whole]).unwrap();
    store.sql("UPDATE transcript_events SET event_json = NULL, event_zstd = NULL WHERE session_id = 'c' AND seq > 0");
    store.sql("COMMIT");
}

#[test]
fn a_cold_session_is_read_from_its_archive_or_its_chunks() {
    for storage in [Storage::Blobs, Storage::Files] {
        for chunk_size in [2, 100] {
            let world = World::new();
            let (store, entries) = new_store(&world);
            freeze(&world, &store, &entries, storage, chunk_size);
            for line in [
                "oc-sessions history cold",
                "oc-tail --all --session '*:cold'",
            ] {
                let done = world.run(line);
                assert_eq!(done.err, "", "{line}: {storage:?} {chunk_size}");
                assert_eq!(
                    texts(&parse(&done.out)),
                    ["a", "b", "c", "d"],
                    "{line}: {storage:?} {chunk_size}"
                );
            }
            let session = &world.records("oc-sessions info cold")[0];
            assert_eq!(session["context"]["used"], 50_000);
        }
    }
}

#[test]
fn nothing_is_lost_or_repeated_on_the_way_to_cold_storage_and_back() {
    let world = World::new();
    let (store, entries) = new_store(&world);
    let news = || texts(&world.records("oc-tail --name n --from start --once --session '*:cold'"));
    assert_eq!(news(), ["a", "b", "c", "d"]);
    freeze(&world, &store, &entries, Storage::Blobs, 2);
    assert_eq!(news(), [""; 0]);
    store.replace("c", &[&entries[1..], &[user("e")]].concat());
    store.sql("DELETE FROM session_transcript_cold_archives; DELETE FROM session_transcript_cold_archive_chunks");
    assert_eq!(news(), ["e"]);
}

#[test]
fn a_lost_or_damaged_chunk_fails_only_its_own_session() {
    let world = World::new();
    let (store, entries) = new_store(&world);
    freeze(&world, &store, &entries, Storage::Files, 2);
    let chunk = world.path(&format!("{COLD_DIR}/8.jsonl.zst"));
    let packed = fs::read(&chunk).unwrap();
    let others_go_on = || {
        let listed = world.run("oc-sessions list");
        assert_eq!(parse(&listed.out).len(), 2, "{}", listed.err);
        let followed = world.run("oc-tail --all").ends(1, "8.jsonl.zst");
        assert_eq!(texts(&parse(&followed.out)), ["warm"]);
        world.run("oc-health --check").ends(0, "8.jsonl.zst");
        world.run("oc-sessions history cold").ends(1, "8.jsonl.zst");
    };
    fs::write(&chunk, &packed[..packed.len() / 2]).unwrap();
    others_go_on();
    fs::remove_file(&chunk).unwrap();
    others_go_on();
}

#[test]
fn a_run_with_a_start_and_no_outcome_is_running() {
    let world = World::new();
    let (mut store, _) = new_store(&world);
    let status = || world.records(&format!("oc-sessions info {MAIN}"))[0]["status"].clone();
    store.index(MAIN, json!({ "startedAt": tick() }));
    assert_eq!(status(), "running");
    store.index(MAIN, json!({ "status": "interrupted", "endedAt": tick() }));
    assert_eq!(status(), "interrupted");
    store.index(MAIN, json!({ "startedAt": tick() }));
    assert_eq!(status(), "running");
}

#[test]
fn an_interrupted_subagent_has_failed_and_is_not_stalled() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    let child = "agent:main:subagent:1";
    let call = json!({ "type": "toolCall", "id": "t", "name": "exec", "arguments": {} });
    let call = message(json!({ "role": "assistant", "content": [call], "stopReason": "toolUse" }));
    store.open(child, "c", &[aged(30, call)]);
    store.index(
        child,
        json!({ "spawnedBy": MAIN, "status": "interrupted", "endedAt": tick() }),
    );
    let records = world.records("oc-tail --all | oc-health --no-state");
    assert_eq!(pluck(&records, "alert", "/cause"), ["interrupted"]);
}

#[test]
fn doctor_says_when_a_schema_is_newer_than_any_that_is_known() {
    let world = World::new();
    let (store, _) = new_store(&world);
    assert!(!world.ok("oc-monitor doctor").contains("newer"));
    store.sql("PRAGMA user_version = 46");
    let found = world.ok("oc-monitor doctor");
    assert!(found.contains("schema 46, which is newer"), "{found}");
    assert_eq!(world.records("oc-sessions list").len(), 2);
}
