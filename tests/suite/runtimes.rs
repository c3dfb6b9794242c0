//! Sessions that Claude Code or Codex runs: their size, their alerts and their cleanup.

use std::fs;

use crate::support::*;

const KEY: &str = "agent:main:telegram:direct:7";

/// A CLI backend's reply, whose usage may be the sum of its turn.
fn cli_reply(tokens: u64) -> Value {
    let fields = json!({ "api": "cli", "provider": "claude-cli" });
    with(sized("Done.", tokens), json!({ "message": fields }))
}

/// Codex's reply: the sum of its turn, and the size at its last call.
fn codex_reply(sum: u64, size: u64) -> Value {
    let usage = json!({ "contextUsage": { "state": "available", "promptTokens": size } });
    with(
        sized("Done.", sum),
        json!({ "message": { "usage": usage } }),
    )
}

fn fresh(total: u64) -> Value {
    json!({ "totalTokens": total, "totalTokensFresh": true, "totalTokensVersion": 1 })
}

fn on_codex(fields: Value) -> Value {
    with(fields, json!({ "agentHarnessId": "codex" }))
}

/// A world with one session, whose index entry is written after its transcript.
fn world_with(era: Era, entries: &[Value], index: Value) -> (World, Store) {
    let world = World::new();
    let mut store = Store::new(&world, era);
    store.open(KEY, "s", entries);
    store.index(KEY, index);
    (world, store)
}

#[track_caller]
fn has_size(entries: &[Value], index: Value, runtime: &str, size: Option<u64>) {
    for era in ERAS {
        let (world, _store) = world_with(era, entries, index.clone());
        let session = world.records("oc-sessions list").remove(0);
        assert_eq!(session["runtime"], runtime, "{era:?}");
        assert_eq!(session["context"]["used"].as_u64(), size, "{era:?}");
    }
}

fn alerts(world: &World) -> Vec<String> {
    let records = world.records("oc-tail --all | oc-health --no-state");
    pluck(&records, "alert", "/rule")
}

#[test]
fn a_cli_turn_voids_the_sizes_before_it() {
    let reset = entry("reset", json!({}));
    let after_reset = [reset, user("a"), cli_reply(900_000)];
    has_size(&after_reset, fresh(185_000), "claude-cli", Some(185_000));

    let after_api = [user("a"), sized("b", 190_000), user("c"), cli_reply(0)];
    has_size(&after_api, fresh(20_000), "claude-cli", Some(20_000));
    let stale = json!({ "totalTokens": 190_000, "totalTokensFresh": false });
    has_size(&after_api, stale, "claude-cli", None);
    let from_before = with(
        fresh(190_000),
        json!({ "updatedAt": 1_700_000_000_000_i64 }),
    );
    has_size(&after_api, from_before, "claude-cli", None);
}

#[test]
fn an_api_turn_after_a_cli_turn_has_its_own_size() {
    let entries = [user("a"), cli_reply(900_000), user("b"), sized("c", 30_000)];
    let index = with(fresh(170_000), json!({ "agentHarnessId": "pi" }));
    has_size(&entries, index, "openclaw", Some(30_000));
}

#[test]
fn an_old_cli_backend_is_known_by_its_provider() {
    let index = with(fresh(20_000), json!({ "modelProvider": "claude-cli" }));
    let entries = [user("a"), sized("from the API", 190_000)];
    has_size(&entries, index, "claude-cli", Some(20_000));
}

#[test]
fn a_size_that_cannot_be_right_is_unknown_and_harmless() {
    for era in ERAS {
        let summed = [user("a"), cli_reply(230_000)];
        let (world, _store) = world_with(era, &summed, fresh(230_000));
        assert_eq!(world.ok("oc-health --check"), "");
        assert!(!world.ok("oc-clean").contains("Would"));
        assert_eq!(alerts(&world), [""; 0]);
    }
    // One call can overrun a cap, but not sevenfold.
    has_size(&[sized("a", 230_000)], json!({}), "openclaw", Some(230_000));
    has_size(&[sized("a", 1_400_000)], json!({}), "openclaw", None);
}

#[test]
fn codex_has_the_size_that_it_reports() {
    let turn = [user("a"), codex_reply(600_000, 150_000)];
    has_size(&turn, on_codex(fresh(150_000)), "codex", Some(150_000));

    let only_a_sum = [user("a"), sized("b", 180_000)];
    has_size(&only_a_sum, on_codex(fresh(60_000)), "codex", Some(60_000));

    let key = json!({ "idempotencyKey": "codex-app-server:t:1" });
    let first_turn = [with(sized("b", 180_000), json!({ "message": key }))];
    has_size(&first_turn, json!({}), "codex", None);
}

#[test]
fn a_compaction_by_codex_ends_the_old_size() {
    let notice = message(json!({ "role": "custom", "customType": "openclaw.context-compaction" }));
    let entries = [user("a"), codex_reply(600_000, 185_000), notice];
    has_size(&entries, on_codex(fresh(15_000)), "codex", Some(15_000));
    has_size(&entries, on_codex(fresh(185_000)), "codex", None);

    let counted = with(fresh(15_000), json!({ "compactionCount": 1 }));
    has_size(&entries[..2], on_codex(counted), "codex", Some(15_000));
}

#[test]
fn a_live_sum_raises_no_alert() {
    let (world, mut store) = world_with(Era::Sqlite, &[cli_reply(20_000)], fresh(20_000));
    let feed = world.start("oc-tail --from start | oc-health --no-state");
    feed.sees("Done.");
    store.append("s", &[user("again"), cli_reply(190_000)]);
    store.index(KEY, fresh(30_000));
    store.append("s", &[user("the end")]);
    assert_eq!(pluck(&feed.sees("the end"), "alert", "/text"), [""; 0]);
}

#[test]
fn the_report_charts_no_sum() {
    let turns = [aged(9, cli_reply(777_000)), user("a"), cli_reply(888_000)];
    let (world, _store) = world_with(Era::Jsonl, &turns, fresh(123_000));
    let page = world.ok("oc-tail --all | oc-report --html");
    assert!(page.contains("peak 123k"), "{page}");
}

#[test]
fn a_compaction_that_leaves_no_entry_has_worked() {
    let (world, mut store) = world_with(Era::Jsonl, &[cli_reply(160_000)], fresh(160_000));
    let index = store.dir.join("sessions/sessions.json");
    fs::copy(&index, world.path("before")).unwrap();
    store.index(KEY, json!({ "totalTokensFresh": false }));
    fs::rename(&index, world.path("after")).unwrap();
    fs::rename(world.path("before"), &index).unwrap();
    let listing = json!({ "sessions": [{ "key": KEY, "sessionId": "s", "hasActiveRun": false }] });
    let openclaw = format!(
        r#"case "$*" in
        *sessions.list*) echo '{listing}';;
        *compact*) mv after {}; echo '{{"ok":true,"compacted":true}}';;
        esac"#,
        index.display()
    );
    world.script("bin/openclaw", &openclaw);
    let said = world.ok("oc-clean --apply");
    assert!(said.contains(&format!("Compacted {KEY}")), "{said}");
    assert!(!world.ok("oc-clean").contains("Would"));
}

#[test]
fn a_mirror_is_compacted_where_a_transcript_would_be_trimmed() {
    let turns = [
        aged(3000, user("old")),
        aged(3000, codex_reply(9000, 9000)),
        user("now"),
        codex_reply(600_000, 150_000),
    ];
    let (world, _store) = world_with(Era::Sqlite, &turns, on_codex(fresh(150_000)));
    for line in ["oc-clean", &format!("oc-clean {KEY} --action trim")] {
        let plan = world.ok(line);
        assert!(
            plan.contains(&format!("Would compact {KEY} at 75%")),
            "{plan}"
        );
    }
}

#[test]
fn a_backend_that_takes_no_request_to_compact_is_only_reported() {
    let provider = json!({ "message": { "provider": "google-gemini-cli" } });
    let turn = [user("a"), with(cli_reply(160_000), provider)];
    let (world, _store) = world_with(Era::Sqlite, &turn, fresh(160_000));
    let plan = world.ok("oc-clean");
    assert!(plan.contains("compacts only by itself"), "{plan}");
    assert!(!plan.contains("Would compact"), "{plan}");
}

#[test]
fn a_long_cli_turn_is_no_stall_until_it_ends_with_no_reply() {
    let entries = [aged(90, cli_reply(1000)), aged(40, user("rebuild it all"))];
    let started = tick() - 40 * 60_000;
    let running = json!({ "status": "running", "startedAt": started });
    let (world, mut store) = world_with(Era::Sqlite, &entries, running);
    assert_eq!(alerts(&world), [""; 0]);
    store.index(KEY, json!({ "status": "done", "endedAt": started + 1000 }));
    assert_eq!(alerts(&world), ["stall"]);
}

#[test]
fn a_first_turn_has_the_runtime_that_is_configured() {
    let running = json!({ "status": "running" });
    let (world, _store) = world_with(Era::Sqlite, &[aged(40, user("hello"))], running);
    assert_eq!(alerts(&world), ["stall"]);
    let cli = json!({ "agentRuntime": { "id": "claude-cli" } });
    let configurations = [
        json!({ "agents": { "defaults": { "model": "claude-cli/opus" } } }),
        json!({ "agents": { "defaults": { "model": { "primary": "anthropic/opus" }, "models": { "anthropic/opus": cli } } } }),
        json!({ "agents": { "entries": { "main": { "model": "anthropic/opus" } } }, "models": { "providers": { "anthropic": cli } } }),
        json!({ "agents": { "list": [with(cli.clone(), json!({ "id": "main" }))] } }),
    ];
    for configuration in configurations {
        world.write(".openclaw/openclaw.json", configuration.to_string());
        assert_eq!(alerts(&world), [""; 0], "{configuration}");
    }
}

#[test]
fn what_real_openclaw_stored_for_its_cli_backend() {
    let world = World::new();
    fixture(&world, "claude-cli");
    let sizes = [
        ("steady", Some(720_000)),
        ("summed", None),
        ("renewed", Some(150_000)),
        ("switched", Some(20_000)),
        ("cleaned", None),
    ];
    for (name, size) in sizes {
        let session = &world.records(&format!("oc-sessions info agent:main:{name}"))[0];
        assert_eq!(session["runtime"], "claude-cli", "{name}");
        assert_eq!(session["context"]["used"].as_u64(), size, "{name}");
    }
    let alerts = parse(&world.run("oc-health --check").ends(1, "").out);
    assert_eq!(
        pluck(&alerts, "alert", "/session/key"),
        ["agent:main:steady"]
    );
    assert_eq!(alerts[0]["forecast"]["turns_left"], 2);
}
