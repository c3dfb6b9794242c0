//! oc-tail: what is too large is refused by name, and everything else is read.

use std::fs;

use crate::support::*;

/// An assistant's entry with this JSON as its content.
fn with_content(content: &str) -> String {
    format!(
        "{}\n",
        message(json!({ "role": "assistant", "content": "HERE" }))
    )
    .replace("\"HERE\"", content)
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
    let long = "m".repeat(5000);
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(
        MAIN,
        "s",
        &[
            with(reply("a"), json!({ "message": { "model": long } })),
            user("b"),
        ],
    );
    store.index(MAIN, json!({ "label": long }));
    let done = world.run("oc-tail --all").ends(
        0,
        "s.jsonl:2: skipped: it has an id or a model name of over 4 KiB",
    );
    assert_eq!(
        pluck(&parse(&done.out), "event", "/session/label"),
        [&long[..4096]]
    );
}

#[test]
fn huge_arguments_get_a_summary() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[]);
    let call = |args: String| {
        with_content(&format!(
            r#"[{{"type":"toolCall","name":"t","arguments":{args}}}]"#
        ))
    };
    let fields: Vec<_> = (0..5000).map(|number| format!("\"k{number}\":0")).collect();
    store.append_bytes("s", call(format!("{{{}}}", fields.join(","))));
    store.append_bytes(
        "s",
        call(format!(
            r#"{{"questions":[{{"question":"why"}}{}]}}"#,
            ",0".repeat(5000)
        )),
    );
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
    assert_eq!(
        records
            .iter()
            .filter(|record| record["raw"].is_object())
            .count(),
        3 + 1
    );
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
    [
        pack(lines(&[header(id)]).as_bytes()),
        pack(&vec![0; 1 << 20]).repeat(600),
    ]
    .concat()
}

#[test]
fn an_archive_that_unpacks_too_far_is_refused_and_its_session_goes_on() {
    let name = "s.jsonl.reset.2026-01-01T00-00-00.000Z.zst";
    let in_database = [
        "INSERT INTO session_transcript_archives VALUES ('s', 'agent:main:main', ?1, ?2)",
        "INSERT INTO session_transcript_cold_archives VALUES ('s', ?2, ?1)",
    ];
    for insert in in_database.map(Some).into_iter().chain([None]) {
        let world = World::new();
        let mut store = Store::new(
            &world,
            if insert.is_some() {
                Era::Sqlite
            } else {
                Era::Jsonl
            },
        );
        store.open(MAIN, "s", &[user("live")]);
        match store.db.as_ref().zip(insert) {
            Some((db, insert)) => drop(
                db.execute(insert, rusqlite::params![bomb("s"), name])
                    .unwrap(),
            ),
            None => fs::write(store.dir.join("sessions").join(name), bomb("s")).unwrap(),
        }
        // No file of over 100 MB or so may be written.
        let tail = "ulimit -f 200000; oc-tail --name n --from start --once";
        let done = world
            .run(tail)
            .ends(1, &format!("{name}: it unpacks to over 512 MiB"));
        assert_eq!(texts(&parse(&done.out)), ["live"]);
        store.append("s", &[user("more")]);
        assert_eq!(texts(&world.records(tail)), ["more"]);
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
        assert_eq!(
            shown.iter().filter(|text| *text != "reset").count(),
            100,
            "{reason}"
        );
    }
}
