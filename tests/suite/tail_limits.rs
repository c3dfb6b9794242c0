//! oc-tail: what is too large is refused by name, and everything else is read.

use std::fs;

use crate::support::*;

/// An assistant's entry with this JSON as its content.
fn with_content(content: &str) -> String {
    let entry = message(json!({ "role": "assistant", "content": "HERE" }));
    lines(&[entry]).replace("\"HERE\"", content)
}

#[test]
fn a_line_of_too_many_parts_costs_only_itself() {
    let nested = format!("{}{{}}{},", r#"{"function":"#.repeat(100), "}".repeat(100));
    for parts in [
        "{},".repeat(100_001),
        r#"{"type":"text","text":"x"},"#.repeat(100_001),
        nested.repeat(1001),
    ] {
        let world = World::new();
        let mut store = Store::new(&world, Era::Jsonl);
        store.open(MAIN, "s", &[]);
        store.append_bytes("s", with_content(&format!("[{parts}{{}}]")));
        store.append("s", &[user("after")]);
        let done = world
            .run("oc-tail --all")
            .ends(0, "s.jsonl:2: skipped: it has over 100000 parts");
        assert_eq!(texts(&parse(&done.out)), ["after"]);
    }
}

#[test]
fn a_name_that_every_event_would_repeat_is_limited() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    let long = "m".repeat(5000);
    let of_long_model = with(reply("a"), json!({ "message": { "model": long } }));
    store.open(MAIN, "s", &[of_long_model, user("b")]);
    store.index(MAIN, json!({ "label": long }));
    let warning = "s.jsonl:2: skipped: it has an id or a model name of over 4 KiB";
    let done = world.run("oc-tail --all").ends(0, warning);
    let labels = pluck(&parse(&done.out), "event", "/session/label");
    assert_eq!(labels, [&long[..4096]]);
}

#[test]
fn huge_arguments_get_a_summary() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[]);
    let fields: Vec<_> = (0..5000).map(|number| format!("\"k{number}\":0")).collect();
    let many_fields = format!("{{{}}}", fields.join(","));
    let zeros = ",0".repeat(5000);
    let long_list = format!(r#"{{"questions":[{{"question":"why"}}{zeros}]}}"#);
    for arguments in [many_fields, long_list] {
        let call = format!(r#"[{{"type":"toolCall","name":"t","arguments":{arguments}}}]"#);
        store.append_bytes("s", with_content(&call));
    }
    let shown = texts(&world.records("oc-tail --all"));
    assert_eq!(shown[0].split(' ').count(), 1000);
    assert_eq!(shown[1], "why");
}

#[test]
fn raw_does_not_repeat_a_large_entry_for_each_of_many_parts() {
    let world = World::new();
    let parts =
        |count| message(json!({ "role": "assistant", "content": vec!["x".repeat(500); count] }));
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[parts(3), parts(200)]);
    let records = world.records("oc-tail --all --raw");
    assert_eq!(texts(&records).len(), 203);
    let with_raw = records.iter().filter(|record| record["raw"].is_object());
    // All three events of the small entry have it, and only the first of the large one.
    assert_eq!(with_raw.count(), 3 + 1);
}

#[test]
fn a_huge_or_deep_index_entry_costs_only_itself() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[user("a")]);
    let huge = format!(r#"{{"bulk":["\"}}{}"]}}"#, "x".repeat(64 << 20));
    let deep = format!(
        "{}{{}}{}",
        r#"{"origin":"#.repeat(50_000),
        "}".repeat(50_000)
    );
    let index = format!(r#"{{"huge":{huge},"deep":{deep},"{MAIN}":{{"sessionId":"s"}}}}"#);
    fs::write(store.dir.join("sessions/sessions.json"), index).unwrap();
    let done = world
        .run("oc-tail --all")
        .ends(1, "the entry of \"huge\" is over 64 MiB");
    assert_eq!(pluck(&parse(&done.out), "event", "/session/key"), [MAIN]);
}

/// An archive of session `id` that unpacks to 600 MiB.
fn bomb(id: &str) -> Vec<u8> {
    let pack = |bytes: &[u8]| zstd::bulk::compress(bytes, 1).unwrap();
    let header = pack(lines(&[header(id)]).as_bytes());
    let mebibyte_of_zeros = pack(&vec![0; 1 << 20]);
    [header, mebibyte_of_zeros.repeat(600)].concat()
}

const ARCHIVE_NAME: &str = "s.jsonl.reset.2026-01-01T00-00-00.000Z.zst";

/// Checks a store whose session `s` has said "live", and has a [`bomb`] among its archives.
fn assert_bomb_is_refused_and_session_goes_on(world: &World, store: &Store) {
    // No file of over 100 MB or so may be written.
    let tail = "ulimit -f 200000; oc-tail --name n --from start --once";
    let refusal = format!("{ARCHIVE_NAME}: it unpacks to over 512 MiB");
    let done = world.run(tail).ends(1, &refusal);
    assert_eq!(texts(&parse(&done.out)), ["live"]);
    store.append("s", &[user("more")]);
    assert_eq!(texts(&world.records(tail)), ["more"]);
}

#[test]
fn a_file_that_unpacks_too_far_is_refused_and_its_session_goes_on() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[user("live")]);
    fs::write(store.dir.join("sessions").join(ARCHIVE_NAME), bomb("s")).unwrap();
    assert_bomb_is_refused_and_session_goes_on(&world, &store);
}

#[test]
fn a_blob_that_unpacks_too_far_is_refused_and_its_session_goes_on() {
    for insert in [
        "INSERT INTO session_transcript_archives VALUES ('s', 'agent:main:main', :blob, :name)",
        "INSERT INTO session_transcript_cold_archives VALUES ('s', :name, :blob)",
    ] {
        let world = World::new();
        let mut store = Store::new(&world, Era::Sqlite);
        store.open(MAIN, "s", &[user("live")]);
        let params = rusqlite::named_params! { ":blob": bomb("s"), ":name": ARCHIVE_NAME };
        store.database().execute(insert, params).unwrap();
        assert_bomb_is_refused_and_session_goes_on(&world, &store);
    }
}

#[test]
fn many_old_files_of_one_session_are_not_open_at_once() {
    for reason in ["bak", "reset"] {
        let world = World::new();
        let mut store = Store::new(&world, Era::Jsonl);
        let said: Vec<_> = (0..100).map(|number| user(&format!("m{number}"))).collect();
        store.open(MAIN, "s", &said[..1]);
        for pair in said.windows(2) {
            store.archive("s", reason);
            store.replace("s", pair);
        }
        let shown = texts(&world.records("ulimit -n 40; oc-tail --all"));
        let messages = shown.iter().filter(|text| *text != "reset");
        assert_eq!(messages.count(), 100, "{reason}");
    }
}
