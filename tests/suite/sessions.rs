//! oc-sessions. `real` holds it to OpenClaw's own listings, and `make e2e` to the gateway.

use crate::support::*;

/// A direct chat, the main session with a child and a grandchild, and a deleted session.
fn family(era: Era) -> World {
    let world = World::new();
    let mut store = Store::new(&world, era);
    store.open(
        "agent:main:telegram:direct:1",
        "aa11",
        &[aged(300, user("Hello, Боб"))],
    );
    store.open(MAIN, "aa22", &[user("start"), reply("spawning")]);
    for (key, id, parent) in [
        ("agent:main:subagent:1", "bb11", MAIN),
        ("agent:main:subagent:2", "cc11", "agent:main:subagent:1"),
    ] {
        store.open(key, id, &[user("task"), reply("done")]);
        store.index(
            key,
            json!({ "spawnedBy": parent, "label": format!("Child {id}"), "status": "done" }),
        );
    }
    store.open("agent:main:gone", "dd11", &[user("hello from the past")]);
    store.archive("dd11", "deleted");
    world.script(
        "bin/openclaw",
        r#"printf '%s\n' "$3 $5" >>calls; echo '{"ok":true,"runId":"r1","key":"agent:main:telegram:direct:1"}'"#,
    );
    world
}

/// The ids of the sessions that a subcommand prints.
fn ids(world: &World, line: &str) -> Vec<String> {
    pluck(
        &world.records(&format!("oc-sessions {line}")),
        "session",
        "/session/id",
    )
}

#[test]
fn sessions_are_listed_and_named() {
    let world = family(Era::Sqlite);
    assert_eq!(ids(&world, "list"), ["cc11", "bb11", "aa22", "aa11"]);
    assert_eq!(
        ids(&world, "list --kind direct,main --active 2h --agent 'ma*'"),
        ["aa22"]
    );
    for name in ["'child BB11'", "bb", "agent:main:subagent:1"] {
        assert_eq!(ids(&world, &format!("info {name}")), ["bb11"]);
    }
    world
        .run("oc-sessions info aa")
        .ends(1, "ambiguous")
        .ends(1, "aa11  agent:main:telegram:direct:1")
        .ends(1, "aa22");
    world
        .run("oc-sessions info zz")
        .ends(1, "no session \"zz\"");
    let tree = world.ok("oc-sessions tree --format table");
    assert!(tree.contains("\n└─ 👶∙Child bb11"), "{tree}");
    assert!(tree.contains("\n   └─ 👶∙Child cc11"), "{tree}");
    assert!(tree.contains("$0.010"), "{tree}");
}

#[test]
fn search_reaches_archives() {
    for era in ERAS {
        let world = family(era);
        assert_eq!(
            texts(&world.records("oc-sessions search hello")),
            ["Hello, Боб", "hello from the past"]
        );
        assert!(
            world
                .ok("oc-sessions search боб --format table")
                .ends_with("agent:main:telegram:direct:1  user: Hello, Боб\n")
        );
        assert_eq!(
            texts(&world.records("oc-sessions history dd11")),
            ["hello from the past"]
        );
    }
}

#[test]
fn history_follows_the_branch_and_pages_without_gap_or_overlap() {
    const TURNS: usize = 40;
    let expected: Vec<_> = (0..TURNS)
        .flat_map(|turn| [format!("t{turn}"), format!("a{turn}")])
        .collect();
    for era in ERAS {
        let world = World::new();
        Store::new(&world, era).open(MAIN, "s", &branching_turns(TURNS));

        let mut all = Vec::new();
        let mut before = String::new();
        loop {
            let page = world.records(&format!("oc-sessions history main --limit 7 {before}"));
            let Some(first) = page.first() else { break };
            before = format!("--before {}", first["id"]);
            all = [texts(&page), all].concat();
        }
        assert_eq!(all, expected);

        let table = world.ok("oc-sessions history main --limit 99 --format table");
        assert!(table.contains("🤖 a39"));
    }
}

/// Each turn has the thought `tN`, the answer `aN`, OpenClaw's copy of the delivered answer, and a
/// message on a branch that was abandoned.
fn branching_turns(count: usize) -> Vec<Value> {
    let mut entries = Vec::new();
    let mut parent = json!(null);
    for turn in 0..count {
        let parts = json!([
            { "type": "thinking", "thinking": format!("t{turn}") },
            { "type": "text", "text": format!("a{turn}") },
        ]);
        let answer = with(
            message(json!({ "role": "assistant", "content": parts })),
            json!({ "parentId": parent }),
        );
        let mirror = with(
            reply(&format!("a{turn}")),
            json!({ "parentId": answer["id"], "message": { "model": "delivery-mirror" } }),
        );
        let abandoned = with(user("abandoned"), json!({ "parentId": mirror["id"] }));
        parent = mirror["id"].clone();
        entries.extend([answer, mirror, abandoned]);
    }
    entries.push(entry("leaf", json!({ "targetId": parent })));
    entries
}

#[test]
fn the_last_page_does_not_read_the_start() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[]);
    // A terabyte of hole, which no test could read through.
    std::fs::OpenOptions::new()
        .write(true)
        .open(store.file("s"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    store.append_bytes("s", "\n");
    let replies: Vec<_> = (0..900).map(|number| reply(&number.to_string())).collect();
    store.append("s", &replies);
    assert_eq!(
        texts(&world.records("oc-sessions history main --limit 2")),
        ["898", "899"]
    );
}

#[test]
fn send_and_spawn_go_through_openclaw() {
    let world = family(Era::Jsonl);
    let receipt = world.pipe(
        "oc-sessions send main - --meta a=b --idempotency-key k",
        "$(date) \"hi\"\r\n",
    );
    assert!(receipt.contains(r#""run_id":"r1""#));
    world.ok("oc-sessions spawn --label L --parent main --idempotency-key j 'do it'");
    let expected = [
        r#"sessions.send {"key":"agent:main:main","message":"$(date) \"hi\"\n\nMetadata: {\"a\":\"b\"}","idempotencyKey":"k"}"#,
        r#"sessions.create {"agentId":"main","parentSessionKey":"agent:main:main","label":"L","task":"do it","idempotencyKey":"j"}"#,
    ];
    assert_eq!(world.read("calls").lines().collect::<Vec<_>>(), expected);
    world.script("bin/openclaw", "echo 'not today' >&2; exit 1");
    world.run("oc-sessions send main hi").ends(1, "not today");
    world
        .run("OPENCLAW_BIN=./none oc-sessions send main hi")
        .ends(1, "set OPENCLAW_BIN");
}

#[test]
fn as_applies_an_agents_permissions() {
    let world = family(Era::Sqlite);
    world.policy(
        "[agents.main]
        sandboxed = true
        can_send = ['subagent']
        [agents.ops]
        sandboxed = true
        allow_list = ['*:main']
        can_spawn = true",
    );
    assert_eq!(ids(&world, "--as main list"), ["cc11", "bb11"]);
    assert_eq!(ids(&world, "--as ops list"), ["aa22"]);
    assert_eq!(world.ok("oc-sessions --as main search hello"), "");
    world
        .run("oc-sessions --as main history aa11")
        .ends(1, "no session");
    world
        .run("oc-sessions --as main spawn --label L task")
        .ends(1, "may not spawn");
    world
        .run("oc-sessions --as ops send main hi")
        .ends(1, "may not send to a main session");
    world
        .run("oc-sessions --as nobody list")
        .ends(1, "[agents.nobody]");
    world.ok("oc-sessions --as main send bb11 hi; oc-sessions --as ops spawn --label L task");
    assert_eq!(ids(&world, "--as ops list"), ["aa22", "aa11"]);
}

#[test]
fn every_listing_masks_and_cuts_labels_and_keys() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    let secret = format!("sk-{}", "Zq8v".repeat(9));
    let long = "L".repeat(100_000);
    store.open(MAIN, "a", &[user("hi")]);
    for (id, word) in [("b", &secret), ("c", &long)] {
        let key = format!("agent:main:subagent:{word}");
        store.open(&key, id, &[user("hi")]);
        store.index(
            &key,
            json!({ "spawnedBy": MAIN, "label": format!("please use the key {word}") }),
        );
    }
    for listing in [
        "oc-sessions list",
        "oc-sessions tree",
        "oc-sessions info b",
        "oc-sessions info c",
        "oc-sessions search hi",
        "oc-health --check",
    ] {
        let out = world.run(&format!("{listing} --format table")).out;
        assert!(!out.is_empty(), "{listing}");
        assert!(!out.contains("sk-Z"), "{listing}: {out}");
        assert!(
            out.lines().all(|line| line.chars().count() < 400),
            "{listing}"
        );
    }
}

#[test]
fn tree_shows_a_cycle_of_parents() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    for (id, parent) in [("a", "b"), ("b", "a"), ("c", "c"), ("d", "a")] {
        let key = format!("agent:main:subagent:{id}");
        store.open(&key, id, &[user("hi")]);
        store.index(
            &key,
            json!({ "spawnedBy": format!("agent:main:subagent:{parent}") }),
        );
    }
    let mut shown = ids(&world, "tree");
    shown.sort();
    assert_eq!(shown, ["a", "b", "c", "d"]);
    let tree = world.ok("oc-sessions tree --format table");
    assert!(
        tree.contains("└─ 👶∙d") || tree.contains("├─ 👶∙d"),
        "{tree}"
    );
}
