//! oc-tail: what is too large is refused by name, and everything else is read.

use std::fs;

use crate::support::*;

/// An assistant's entry with this JSON as its content.
fn with_content(content: &str) -> String {
    format!("{}\n", message(json!({ "role": "assistant", "content": "HERE" }))).replace("\"HERE\"", content)
}

#[test]
fn a_line_of_too_many_parts_costs_only_itself() {
    let nested = format!("{}{{}}{},", r#"{"function":"#.repeat(100), "}".repeat(100));
    for parts in ["{},".repeat(100_001), r#"{"type":"text","text":"x"},"#.repeat(100_001), nested.repeat(1001)] {
        let world = World::new();
        let mut store = Store::new(&world, Era::Jsonl);
        store.open(MAIN, "s", &[]);
        store.append_bytes("s", with_content(&format!("[{parts}{{}}]")));
        store.append("s", &[user("after")]);
        let done = world.run("oc-tail --all").ends(0, "s.jsonl:2: skipped: it has over 100000 parts");
        assert_eq!(texts(&parse(&done.out)), ["after"]);
    }
}

#[test]
fn a_name_that_every_event_would_repeat_is_limited() {
    let world = World::new();
    let long = "m".repeat(5000);
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[with(reply("a"), json!({ "message": { "model": long } })), user("b")]);
    store.index(MAIN, json!({ "label": long }));
    let done = world.run("oc-tail --all").ends(0, "s.jsonl:2: skipped: it has an id or a model name of over 4 KiB");
    assert_eq!(pluck(&parse(&done.out), "event", "/session/label"), [&long[..4096]]);
}

#[test]
fn huge_arguments_get_a_summary() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[]);
    let call = |args: String| with_content(&format!(r#"[{{"type":"toolCall","name":"t","arguments":{args}}}]"#));
    let fields: Vec<_> = (0..5000).map(|number| format!("\"k{number}\":0")).collect();
    store.append_bytes("s", call(format!("{{{}}}", fields.join(","))));
    store.append_bytes("s", call(format!(r#"{{"questions":[{{"question":"why"}}{}]}}"#, ",0".repeat(5000))));
    let shown = texts(&world.records("oc-tail --all"));
    assert_eq!(shown[0].split(' ').count(), 1000);
    assert_eq!(shown[1], "why");
}

#[test]
fn raw_does_not_repeat_a_large_entry_for_each_of_many_parts() {
    let world = World::new();
    let parts = |count| message(json!({ "role": "assistant", "content": vec!["x".repeat(500); count] }));
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[parts(3), parts(200)]);
    let records = world.records("oc-tail --all --raw");
    assert_eq!(texts(&records).len(), 203);
    assert_eq!(records.iter().filter(|record| record["raw"].is_object()).count(), 3 + 1);
}

#[test]
fn a_huge_or_deep_index_entry_costs_only_itself() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[user("a")]);
    let huge = format!(r#"{{"bulk":["\"}}{}"]}}"#, "x".repeat(64 << 20));
    let deep = format!("{}{{}}{}", r#"{"origin":"#.repeat(50_000), "}".repeat(50_000));
    let index = format!(r#"{{"huge":{huge},"deep":{deep},"{MAIN}":{{"sessionId":"s"}}}}"#);
    fs::write(store.dir.join("sessions/sessions.json"), index).unwrap();
    let done = world.run("oc-tail --all").ends(1, "the entry of \"huge\" is over 64 MiB");
    assert_eq!(pluck(&parse(&done.out), "event", "/session/key"), [MAIN]);
}
