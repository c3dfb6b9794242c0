//! What every stage has in common.

use std::collections::BTreeSet;

use crate::support::*;

const FILTERS: [&str; 4] = ["oc-health", "oc-fmt", "oc-merge", "oc-report"];

#[test]
fn a_filter_passes_on_what_it_does_not_read_and_warns_of_junk() {
    let world = World::new();
    let odd = r#"{"b": 1.50,  "type": "future"}"#;
    for filter in FILTERS {
        let done = world
            .feed(filter, format!("\u{feff}{odd}\r\n\nnot json\n[1]\n{odd}"))
            .ends(0, "line 3 is not a record");
        assert!(
            done.out.starts_with(&format!("{odd}\n{odd}\n")),
            "{filter}: {}",
            done.out
        );
        assert_eq!(done.err.lines().count(), 2, "{filter}: {}", done.err);
    }
}

#[test]
fn a_sink_names_the_missing_stage_once() {
    let block = json!({ "type": "block", "text": "x" });
    let done = World::new()
        .feed("oc-tg", lines(&[block.clone(), block]))
        .ends(0, "put oc-merge before it");
    assert_eq!(done.out, "");
    assert_eq!(done.err.lines().count(), 1);
}

#[test]
fn a_missing_stage_loses_nothing() {
    const TAIL: &str = "oc-tail --ack --from start --once";
    for wrong in [
        "oc-tg",
        "oc-fmt | oc-tg",
        "oc-merge | oc-tg",
        "oc-wake",
        "oc-health | oc-wake",
        "oc-fmt | oc-wake",
    ] {
        let mut world = World::new();
        crate::wake::gateway(&mut world);
        Store::new(&world, Era::Sqlite).open(MAIN, "s", &[user("one"), reply("two")]);
        world
            .run(&format!("{TAIL} | {wrong}"))
            .ends(1, "cannot deliver");
        world.run(&format!("{TAIL} | {FEED}")).ends(0, "");
        assert_eq!(world.telegram.count("one"), 1, "{wrong}");
        assert_eq!(world.telegram.count("two"), 1, "{wrong}");
    }
}

fn mark(ack: &str) -> String {
    lines(&[json!({ "type": "mark", "ack": [ack] })])
}

#[test]
fn no_ack_passes_a_record_that_was_refused() {
    let mut world = World::new();
    crate::wake::gateway(&mut world);
    for (stage, refused) in [
        ("oc-tg", r#"{"type":"block","text":"an early piece"}"#),
        ("oc-tg", r#"{"type":"future","ack":["late"]}"#),
        ("oc-tg", r#"{"type":"op","op":"send","text":"no key"}"#),
        ("oc-tg", r#"{"type":"op","op":"se"#),
        ("oc-tg", r#"{"text":"no type"}"#),
        ("oc-wake", r#"{"type":"event","kind":"user"}"#),
        ("oc-wake", r#"{"type":"alert","text":"no rule"}"#),
        ("oc-merge", r#"{"type":"block","text":7}"#),
    ] {
        let input = format!("{}{refused}\n{}", mark("early"), mark("late"));
        let passed = parse(&world.feed(stage, input).ends(1, "line 2").out);
        let acks: Vec<_> = passed.iter().map(|record| &record["ack"]).collect();
        assert_eq!(acks, [&json!(["early"])]);
    }
    for (stage, refused) in [("oc-report", "event"), ("oc-report --format json", "block")] {
        let done = world
            .feed(stage, lines(&[json!({ "type": refused })]) + &mark("late"))
            .ends(1, "line 1");
        assert_eq!(done.out, "");
    }
}

#[test]
fn no_ack_passes_an_overlong_line() {
    let done = World::new().feed(
        "{ head -c 270000000 /dev/zero; echo; cat; } | oc-tg",
        mark("late"),
    );
    assert_eq!(done.ends(1, "is over 256 MiB").out, "");
}

#[test]
fn what_no_ack_covers_blocks_nothing() {
    let input = format!(
        "a script's words\n\n{}\n{}",
        json!({ "type": "command", "action": "stop" }),
        mark("far")
    );
    let done = World::new().feed("oc-tg", input).ends(0, "cannot deliver");
    assert_eq!(pluck(&parse(&done.out), "receipt", "/ack/0"), ["far"]);
}

#[test]
fn a_sink_that_refuses_an_ack_ends_although_its_input_does_not() {
    let mut world = World::new();
    let (requests, _) = crate::wake::gateway(&mut world);
    let op = json!({ "type": "op", "op": "send", "key": "k", "text": "before" });
    for (sink, taken) in [
        ("oc-tg", op),
        ("oc-wake", json!({ "type": "notice", "text": "before" })),
    ] {
        let mut running = world.start(&format!("{sink}; echo \"exit $?\" >&2"));
        running.send(&[
            taken,
            json!({ "type": "block", "text": "x", "ack": ["far"] }),
        ]);
        until(sink, || running.err().ends_with("exit 1\n"));
    }
    assert_eq!(world.telegram.count("before"), 1);
    assert_eq!(requests.lock().unwrap().len(), 1);
}

#[test]
fn a_report_holds_the_acks_of_what_it_passes_on() {
    let event = json!({ "type": "event", "kind": "user", "ack": ["first"] });
    let alert = json!({ "type": "alert", "rule": "r", "level": "warning", "text": "x" });
    let out = World::new().filter(
        "oc-report",
        &[event, with(alert.clone(), json!({ "ack": ["second"] }))],
    );
    assert_eq!(out[0], alert);
    assert_eq!(out[1]["ack"], json!(["first", "second"]));
}

#[test]
fn a_closed_pipe_ends_an_idle_program_quietly() {
    let world = World::new();
    Store::new(&world, Era::Jsonl);
    for program in ["oc-tail", "oc-tg", "oc-gate"].iter().chain(&FILTERS) {
        let running = world.start(&format!("{{ {program}; echo \"exit $?\" >&2; }} | true"));
        until(program, || running.err() == "exit 0\n");
    }
}

#[test]
fn each_stage_can_be_a_script() {
    let scripts = [
        r#"echo '{"type":"event","kind":"user","text":"hello"}'"#,
        r#"sed -n 's/.*"kind":"user","text":\("[^"]*"\).*/{"type":"block","text":\1}/p'"#,
        r#"sed -n 's/^{"type":"block",/{"type":"op","op":"send","key":"k",/p'"#,
        r#"grep '"op"' >sent"#,
    ];
    for (at, script) in scripts.into_iter().enumerate() {
        let world = World::new();
        let mut stages = ["oc-tail --all", "oc-fmt", "oc-merge", "oc-tg"];
        Store::new(&world, Era::Sqlite).open(MAIN, "s", &[user("hello")]);
        stages[at] = script;
        world.ok(&stages.join(" | "));
        let in_chat = world.telegram.count("hello");
        let in_file = world.read("sent").matches("hello").count();
        assert_eq!(in_chat + in_file, 1, "{script}");
    }
}

#[test]
fn real_output_meets_the_schema() {
    let schema: Value = serde_json::from_str(include_str!("../../share/wire.schema.json")).unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let world = World::new();
    let mut seen = BTreeSet::new();
    for name in FIXTURES {
        fixture(&world, name);
        let feed = format!(
            "oc-tail --ack --name {name} --from start --once --raw | oc-health | tee a | oc-fmt | tee b | oc-merge | tee c | oc-tg"
        );
        for record in world.records(&format!(
            "{feed}; cat a b c; oc-report <a; oc-clean; oc-sessions tree"
        )) {
            assert!(
                validator.is_valid(&record),
                "{record}: {}",
                validator.validate(&record).unwrap_err()
            );
            // The schema allows new fields, but ours must all be in it.
            let kind = record["type"].as_str().unwrap().to_owned();
            let known = |field: &String| {
                [&schema["$defs"][&kind], &schema]
                    .iter()
                    .any(|part| part["properties"].get(field).is_some())
            };
            assert!(record.as_object().unwrap().keys().all(known), "{record}");
            seen.insert(kind);
        }
    }
    assert_eq!(
        seen.into_iter().collect::<Vec<_>>(),
        [
            "alert", "block", "event", "mark", "notice", "op", "receipt", "session"
        ]
    );
    assert!(!validator.is_valid(&json!({ "type": "op", "op": "send", "text": "no key" })));
}

#[test]
fn no_filter_passes_an_ack_over_a_record_that_it_could_not_read() {
    let sound = json!({ "type": "event", "kind": "user", "text": "sound", "ack": ["first"] });
    let malformed = json!({ "type": "event", "kind": "user", "text": ["not", "text"] });
    let input = lines(&[
        sound,
        malformed,
        json!({ "type": "mark", "ack": ["second"] }),
    ]);
    for filter in ["oc-health --no-state", "oc-fmt"] {
        let done = World::new()
            .feed(filter, input.clone())
            .ends(1, "no ack covers line 2");
        assert!(
            done.out.contains("first") && !done.out.contains("second"),
            "{filter}: {}",
            done.out
        );
    }
}
