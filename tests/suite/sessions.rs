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

#[test]
fn search_filters_by_time_and_agent_and_names_the_tool() {
    for era in ERAS {
        let world = family(era);
        let call = tool_use("exec", json!({ "command": "echo hello" }), json!({}));
        Store::at(world.path(".openclaw/agents/ops"), era).open("agent:ops:main", "ee11", &call);
        let found =
            |flags: &str| texts(&world.records(&format!("oc-sessions search hello {flags}")));
        assert_eq!(found("--until 1h"), ["Hello, Боб"]);
        assert_eq!(found("--from 1h --agent main"), ["hello from the past"]);
        assert_eq!(found("--agent 'O*'"), ["echo hello"]);
        let table = world.ok("oc-sessions search echo --format table");
        assert!(table.ends_with("  tool_call exec: echo hello\n"), "{table}");
        world
            .run("oc-sessions search a --from 1h --until 2h")
            .ends(2, "before");
    }
}

#[test]
fn a_job_has_the_status_that_its_transcript_shows() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        run_job(&mut store, "a", "a1", &[model_error("500"), reply("fine")]);
        run_job(&mut store, "b", "b1", &[model_error("401")]);
        run_job(
            &mut store,
            "c",
            "c1",
            &[reply("AUTOMATION_FAILED: no disk")],
        );
        let call = tool_use("exec", json!({ "command": "sleep 9" }), json!({}));
        run_job(&mut store, "d", "d1", &call[..1]);
        run_job(&mut store, "e", "e1", &[reply("late")]);
        store.index("agent:main:cron:e:run:e1", json!({ "status": "timeout" }));
        let jobs = world.records("oc-sessions list --kind cron");
        assert_eq!(
            pluck(&jobs, "session", "/status"),
            ["timeout", "unfinished", "failed", "failed", "done"]
        );
    }
}

#[test]
fn info_lists_the_last_commands_and_the_files() {
    let world = World::new();
    let exec = |command: &str, result| tool_use("exec", json!({ "command": command }), result);
    let mut calls: Vec<_> = (0..200)
        .map(|n| exec(&format!("echo {n}"), json!({})))
        .collect();
    calls.extend([
        exec(
            "TOKEN=hunter2 make\n  all",
            json!({ "details": { "exitCode": 3 } }),
        ),
        exec(
            &"long ".repeat(9999),
            json!({ "details": { "status": "running" } }),
        ),
        tool_use("write", json!({ "path": "./notes.md" }), json!({})),
        tool_use("read", json!({ "path": "notes.md" }), json!({})),
        tool_use("read", json!({ "path": "other.md" }), json!({})),
        tool_use(
            "edit",
            json!({ "path": "missing" }),
            json!({ "isError": true }),
        ),
    ]);
    Store::new(&world, Era::Sqlite).open(MAIN, "s", &calls.concat());

    let info = world.records("oc-sessions info main").remove(0);
    let commands = info["commands"].as_array().unwrap();
    assert_eq!(info["command_count"], 202);
    assert_eq!(commands.len(), 200);
    assert_eq!(commands[0]["command"], "echo 2");
    assert_eq!(commands[198]["command"], "TOKEN=*** make\n  all");
    assert_eq!(commands[198]["exit"], 3);
    assert_eq!(commands[199]["result"], "background");
    assert!(commands[199].to_string().len() < 400);
    assert_eq!(info["file_count"], 2);

    let table = world.ok("oc-sessions info main --format table");
    for words in [
        "202 commands, of which 20",
        "exit 3      TOKEN=*** make all\n",
        "1      1  notes.md\n",
        "0      1  other.md\n",
    ] {
        assert!(table.contains(words), "no {words:?} in {table}");
    }
}
