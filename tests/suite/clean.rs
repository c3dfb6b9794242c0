//! oc-clean, with a script in the place of `openclaw`. `make e2e` has the real one.

use oc::ledger::{Family, Ledger, StateOwner, StateStore};
use oc::sys::time::{DAY, HOUR, MINUTE, Time};

use crate::support::*;

const CHAT_KEY: &str = "agent:main:telegram:direct:1";
const FILE: &str = ".openclaw/agents/main/sessions/s.jsonl";

/// A session at 80%, with one old turn and two of today.
fn world(key: &str) -> World {
    let world = World::new();
    let turns = [
        aged(3000, user("old")),
        aged(3000, sized("a", 9000)),
        aged(60, user("today")),
        aged(60, sized("b", 150_000)),
        user("now"),
        sized("c", 160_000),
    ];
    Store::new(&world, Era::Jsonl).open(key, "s", &turns);
    world.write(
        "compaction",
        lines(&[entry(
            "compaction",
            json!({ "summary": "s", "tokensAfter": 900 }),
        )]),
    );
    lists(&world, &[row(key, "s")]);
    openclaw(&world, "");
    world
}

/// `cases` come before those of a gateway that does as it is told.
fn openclaw(world: &World, cases: &str) {
    let script = format!(
        r#"echo "$*" >>calls
        case "$*" in
        {cases}
        *sessions.list*) cat listed;;
        *--max-lines*) sed -i.old 2,3d {FILE}; echo '{{"ok":true,"compacted":true}}';;
        *compact*) cat compaction >>{FILE}; echo 'a plugin says hello'; echo '{{"ok":true,"compacted":true}}';;
        esac"#
    );
    world.script("bin/openclaw", &script);
}

/// An idle session, as `sessions.list` shows it.
fn row(key: &str, id: &str) -> Value {
    json!({ "key": key, "sessionId": id, "hasActiveRun": false })
}

/// Sets the gateway's answer to `sessions.list`.
fn lists(world: &World, rows: &[Value]) {
    world.write("listed", json!({ "sessions": rows }).to_string());
}

/// The parameters of each call of a method.
fn params(world: &World, method: &str) -> Vec<Value> {
    let of_call = |call: &str| {
        let (_, rest) = call.split_once(&format!("{method} --params "))?;
        serde_json::from_str(rest.split_once(" --timeout")?.0).ok()
    };
    world.read("calls").lines().filter_map(of_call).collect()
}

/// Stores a time in one of oc-clean's slots.
fn store_time(world: &World, slot: &str, at: Time) {
    let ledger = Ledger::open(&world.path(".local/state/oc")).unwrap();
    ledger
        .amend(
            &StateOwner::Clean,
            &Family::ALL.about(slot),
            |stored: &mut Time| *stored = at,
        )
        .unwrap();
}

/// Every call of `openclaw` that does more than list sessions.
fn changes(world: &World) -> Vec<String> {
    world
        .read("calls")
        .lines()
        .filter(|call| !call.contains("sessions.list"))
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_plan_changes_nothing() {
    let world = world(CHAT_KEY);
    let plan = world.ok("oc-clean");
    let expected =
        format!("Would trim {CHAT_KEY} at 80%: keeps the whole turns of the last 24h: 5 lines");
    assert!(plan.contains(&expected), "{plan}");
    assert!(!world.path("calls").exists());
    assert!(!world.path(".local").exists());
}

#[test]
fn a_trim_is_backed_up_logged_and_cools_down() {
    let world = world(CHAT_KEY);
    let first_run = world.ok("oc-clean --apply");
    assert!(first_run.contains("Trimmed agent:main:telegram:direct:1 from 7 lines to 5"));
    let second_run = world.ok("oc-clean --apply");
    assert!(second_run.contains("cooling down"));
    let trim = format!("sessions compact {CHAT_KEY} --json --agent main --max-lines 5");
    assert_eq!(changes(&world), [trim]);

    // The backup is private, and the other programs can read it.
    let backup = pluck(&world.records("oc-clean --backups"), "backup", "/path").remove(0);
    let listing = world.ok(&format!("ls -l {backup}"));
    assert!(listing.starts_with("-rw-------"));
    let events = world.records(&format!("oc-tail --all {backup}"));
    assert_eq!(texts(&events), ["old", "a", "today", "b", "now", "c"]);
    let page = world.records(&format!(
        "oc-sessions --store {backup} history {CHAT_KEY} --limit 1"
    ));
    assert_eq!(texts(&page), ["c"]);

    let audit_log = parse(&world.read(".local/state/oc/audit.log"));
    let outcomes: Vec<_> = audit_log.iter().map(|line| &line["outcome"]).collect();
    assert_eq!(outcomes, ["started", "done", "skipped"]);

    // Once it is old, the next run removes it.
    world.ok(&format!("touch -t 202001010000 {backup}; oc-clean --apply"));
    assert_eq!(world.ok("oc-clean --backups"), "");
}

#[test]
fn a_trim_that_would_keep_too_much_becomes_a_compaction() {
    let world = world(CHAT_KEY);
    world.policy("[[clean]]\nmax_tokens = 10000\naction = 'trim'\nnotify = false");
    assert_eq!(world.ok("oc-clean --apply"), "");
    assert!(
        world
            .read(".local/state/oc/audit.log")
            .contains("Compacted agent:main:telegram:direct:1 from 160k tokens (80%) to 900")
    );
}

#[test]
fn the_main_session_is_only_reported_unless_a_rule_names_it() {
    let world = world(MAIN);
    assert!(
        world
            .ok("oc-clean --apply")
            .contains("where direct chats live by default, is never cleaned automatically")
    );
    assert_eq!(world.ok("oc-clean --apply"), "");
    world.policy("[[clean]]\nmatch = '*'\nthreshold = 50\naction = 'reset'");
    assert_eq!(world.ok("oc-clean"), "");
    world
        .run("oc-clean main --action delete --apply")
        .ends(1, "does not delete the main session");
    assert!(changes(&world).is_empty());
    world.policy("[[clean]]\nkind = 'main'\nthreshold = 50\naction = 'compact'");
    assert!(world.ok("oc-clean --apply").contains("Compacted"));
}

#[test]
fn nothing_is_changed_when_it_is_not_safe() {
    let busy = format!(
        r#"*sessions.list*) echo '{{"sessions":[{{"key":"{CHAT_KEY}","sessionId":"s","hasActiveRun":true}}]}}';;"#
    );
    let writing = format!(
        r#"*sessions.list*) [ -d .local/state/oc/backups ] && cat compaction >>{FILE}; cat listed;;"#
    );
    for (cases, said) in [
        (&*busy, "it is busy"),
        (&writing, "changed since the backup"),
        (
            "*) echo 'connect ECONNREFUSED' >&2; exit 1;;",
            "the gateway is not running",
        ),
    ] {
        let world = world(CHAT_KEY);
        openclaw(&world, cases);
        let done = world.run("oc-clean s --action reset --apply").ends(1, "");
        assert!(done.out.contains(said), "{}", done.out);
        assert!(changes(&world).is_empty());
    }
}

#[test]
fn nothing_is_changed_without_a_backup() {
    let world = world(CHAT_KEY);
    world.write(".local/state/oc/backups", "in the way");
    world
        .run("oc-clean --apply")
        .ends(1, "no backup, so nothing was changed");
    assert!(changes(&world).is_empty());
}

#[test]
fn a_yes_that_changed_nothing_is_a_failure() {
    for (answer, said) in [
        (
            r#"{"ok":true,"compacted":false,"reason":"too short"}"#,
            "declined (too short)",
        ),
        (r#"{"ok":true,"compacted":true}"#, "did not fall"),
    ] {
        let world = world(CHAT_KEY);
        openclaw(&world, &format!("*compact*) echo '{answer}';;"));
        world
            .run("oc-clean s --action compact --apply")
            .ends(1, said);
    }
}

#[test]
fn a_backup_from_a_database_has_only_its_session() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    store.open(CHAT_KEY, "s", &[user("mine"), reply(&"long ".repeat(999))]);
    store.open(MAIN, "t", &[user("another's")]);
    lists(&world, &[row(CHAT_KEY, "s")]);
    openclaw(&world, "*sessions.reset*) exit 1;;");
    world
        .run("oc-clean s --action reset --apply")
        .ends(1, "Could not reset");
    assert_eq!(
        texts(&world.records("oc-tail --all .local/state/oc/backups/*")),
        ["mine", &"long ".repeat(999)]
    );
}

#[test]
fn only_the_session_that_the_gateway_lists_is_changed() {
    let elsewhere = world(CHAT_KEY);
    let other_index = elsewhere.path(".openclaw/agents/main/sessions/sessions.json");
    for (listed, said) in [
        (json!({ "sessions": [] }), "does not list"),
        (
            json!({ "sessions": [{ "key": CHAT_KEY, "hasActiveRun": false }] }),
            "does not list",
        ),
        (
            json!({ "sessions": [row(CHAT_KEY, "another")] }),
            "does not list",
        ),
        (
            json!({ "sessions": [with(row(CHAT_KEY, "s"), json!({ "updatedAt": 5 }))] }),
            "this store is a copy",
        ),
        (
            json!({ "sessions": [row(CHAT_KEY, "s")], "path": other_index }),
            "keeps its sessions in",
        ),
    ] {
        let world = world(CHAT_KEY);
        world.write("listed", listed.to_string());
        for action in ["compact", "trim", "reset", "delete"] {
            world
                .run(&format!("oc-clean s --action {action} --apply"))
                .ends(1, said);
        }
        world.run("oc-clean --apply").ends(1, said);
        world.write(".openclaw/openclaw.json", "{gateway: {mode: 'remote'}}");
        for line in [
            "send s hi",
            "spawn --label L task",
            "spawn --label L --parent s task",
        ] {
            world.run(&format!("oc-sessions {line}")).ends(1, said);
        }
        assert!(changes(&world).is_empty());
        assert_eq!(world.ok("oc-clean --backups"), "");
    }
}

#[test]
fn a_gateway_may_have_another_name_for_the_store() {
    for path in [
        "link/agents/main/sessions/sessions.json",
        "only/in/a/container/sessions.json",
    ] {
        let world = world(CHAT_KEY);
        world.ok("ln -s .openclaw link");
        world.write(
            "listed",
            json!({ "sessions": [row(CHAT_KEY, "s")], "path": world.path(path) }).to_string(),
        );
        assert!(world.ok("oc-clean --apply").contains("Trimmed"));
    }
}

#[test]
fn a_key_that_moves_to_another_transcript_after_the_backup_is_left_alone() {
    let world = world(CHAT_KEY);
    let index = ".openclaw/agents/main/sessions/sessions.json";
    let moves =
        format!(r#"[ -d .local/state/oc/backups ] && sed -i.old 's/"s"/"new"/' {index} listed"#);
    openclaw(&world, &format!("*sessions.list*) {moves}; cat listed;;"));
    world
        .run("oc-clean s --action reset --apply")
        .ends(1, "replaced or removed");
    assert!(changes(&world).is_empty());
}

/// Two agents, each with a full session under the key `global`.
fn two_globals(era: Era) -> World {
    let world = World::new();
    for agent in ["main", "ops"] {
        let mut store = Store::at(world.path(&format!(".openclaw/agents/{agent}")), era);
        store.open(
            "global",
            &format!("{agent}-id"),
            &[user("hi"), sized(agent, 190_000)],
        );
        store.index("global", json!({ "updatedAt": 1234 }));
        let row = with(
            row("global", &format!("{agent}-id")),
            json!({ "updatedAt": 1234 }),
        );
        world.write(
            &format!("listed-{agent}"),
            json!({ "sessions": [row] }).to_string(),
        );
    }
    let cases = r#"*sessions.list*'"includeGlobal":true'*'"agentId":"ops"'*) cat listed-ops;;
        *sessions.list*'"includeGlobal":true'*) cat listed-main;;
        *sessions.list*) echo '{"sessions":[]}';;
        *) echo '{"ok":true,"compacted":true}';;"#;
    openclaw(&world, cases);
    world
}

#[test]
fn a_change_names_its_agent_and_carries_the_guards_that_the_release_takes() {
    for era in ERAS {
        let world = two_globals(era);
        world.run("oc-clean ops-id --action reset --apply");
        let mut reset = json!({ "key": "global", "agentId": "ops", "reason": "reset" });
        if era == Era::Sqlite {
            reset["expectedSessionId"] = json!("ops-id");
        }
        assert_eq!(params(&world, "sessions.reset"), [reset]);
    }
}

#[test]
fn only_a_field_that_the_gateway_does_not_know_is_dropped() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    store.open(CHAT_KEY, "s", &[user("hi")]);
    store.index(CHAT_KEY, json!({ "updatedAt": 1234, "archivedAt": 1234 }));
    lists(&world, &[row(CHAT_KEY, "s")]);
    let cases = r#"*expectedSessionUpdatedAt*) echo "at root: unexpected property 'expectedSessionUpdatedAt'" >&2; exit 1;;
        *sessions.delete*agentId*) echo 'Unknown agent id "main"' >&2; exit 1;;
        *sessions.delete*) echo 'expectedSessionId: the session changed' >&2; exit 1;;"#;
    openclaw(&world, cases);
    world
        .run("oc-clean s --action delete --apply")
        .ends(1, "the session changed");
    let guarded = json!({ "key": CHAT_KEY, "expectedSessionId": "s" });
    let named = with(guarded.clone(), json!({ "agentId": "main" }));
    let whole = with(named.clone(), json!({ "expectedSessionUpdatedAt": 1234 }));
    assert_eq!(params(&world, "sessions.delete"), [whole, named, guarded]);
    assert_eq!(params(&world, "sessions.list")[0]["archived"], true);
}

#[test]
fn equal_keys_cool_down_apart() {
    let world = two_globals(Era::Jsonl);
    let reports = world.ok("oc-clean --apply");
    assert!(reports.contains("oc-clean main-id --action"), "{reports}");
    assert!(reports.contains("oc-clean ops-id --action"), "{reports}");
    assert_eq!(world.ok("oc-clean --apply"), "");
    world.policy("[[clean]]\nkind = 'main'\nthreshold = 50\naction = 'compact'");
    world.run("oc-clean --apply; oc-clean --apply");
    assert_eq!(
        changes(&world),
        ["main", "ops"].map(|agent| format!("sessions compact global --json --agent {agent}"))
    );
}

#[test]
fn a_message_to_global_goes_to_its_own_agent() {
    let world = two_globals(Era::Jsonl);
    world.ok("oc-sessions send ops-id hi --wait");
    assert_eq!(params(&world, "sessions.send")[0]["agentId"], "ops");
    world
        .run("oc-sessions spawn --label L --parent ops-id --agent main task")
        .ends(1, "leave out --agent");
}

/// A second OpenClaw, in `.openclaw-work`. `reaches_it` is a shell test on the command's environment.
fn second_openclaw(reaches_it: &str) -> World {
    let mut world = world(CHAT_KEY);
    let key = "agent:ops:chat";
    Store::at(world.path(".openclaw-work/agents/ops"), Era::Jsonl).open(key, "w", &[user("hi")]);
    world.write(
        "listed-work",
        json!({ "sessions": [row(key, "w")] }).to_string(),
    );
    let script = format!(
        r#"gateway=home; list=listed
        if {reaches_it}; then gateway=work; list=listed-work; fi
        if [ "$3" = sessions.list ]; then cat $list; exit; fi
        echo "$gateway $3" >>calls; echo '{{"ok":true,"key":"k"}}'"#
    );
    world.script("bin/openclaw", &script);
    world.set("OPENCLAW_CONFIG_PATH", "~/.openclaw/openclaw.json");
    world.set("OPENCLAW_PROFILE", "home");
    for name in ["GATEWAY_PORT", "GATEWAY_URL", "GATEWAY_TOKEN", "CONTAINER"] {
        world.set(&format!("OPENCLAW_{name}"), "inherited");
    }
    world
}

#[test]
fn another_state_directory_is_reached_by_the_route_that_lists_its_sessions() {
    let by_its_own_settings = r#"[ "$OPENCLAW_STATE_DIR $OPENCLAW_PROFILE" = "$HOME/.openclaw-work work" ] &&
        [ -z "$OPENCLAW_CONFIG_PATH" ] && ! env | grep -q =inherited"#;
    let by_the_callers = r#"[ "$OPENCLAW_CONTAINER" = inherited ]"#;
    for reaches_it in [by_its_own_settings, by_the_callers] {
        let world = second_openclaw(reaches_it);
        world.run("oc-clean --store .openclaw-work w --action reset --apply");
        world.ok("oc-sessions --store .openclaw-work/agents/ops/sessions/w.jsonl send w hi");
        world.ok(
            "oc-sessions --store .openclaw --store .openclaw-work spawn --agent ops --label L task",
        );
        assert_eq!(
            changes(&world),
            [
                "work sessions.reset",
                "work sessions.send",
                "work sessions.create"
            ]
        );
    }
}

#[test]
fn a_cool_down_under_the_bare_key_holds_unless_it_began_in_the_future() {
    for (began, is_cooling) in [
        (Time::now() - MINUTE, true),
        (Time::now() + 400 * DAY, false),
    ] {
        let world = world(CHAT_KEY);
        store_time(&world, &format!("cleaned/{CHAT_KEY}"), began);
        assert_eq!(world.ok("oc-clean").contains("cooling down"), is_cooling);
        assert_eq!(
            world.ok("oc-clean --apply").contains("Trimmed"),
            !is_cooling
        );
    }
}

#[test]
fn a_clock_that_is_ahead_for_a_moment_prunes_no_backup() {
    let world = World::new();
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[user("hi")]);
    // To a clock that is a month ahead, yesterday's backups look like these.
    for (name, age) in [("older", 31 * DAY), ("newer", 30 * DAY)] {
        let made = Time::now() - age;
        let header = json!({ "type": "oc.backup", "version": 1, "id": name, "key": MAIN, "made": made, "entry": {} });
        let packed = zstd::bulk::compress(lines(&[header]).as_bytes(), 1).unwrap();
        world.write(&format!(".local/state/oc/backups/{name}.jsonl.zst"), packed);
    }
    let left_after_a_run = || world.records("oc-clean --apply; oc-clean --backups").len();
    assert_eq!(left_after_a_run(), 2);
    assert_eq!(left_after_a_run(), 2);
    store_time(&world, "backups/overdue", Time::now() + 400 * DAY);
    assert_eq!(left_after_a_run(), 2);
    store_time(&world, "backups/overdue", Time::now() - 25 * HOUR);
    assert_eq!(left_after_a_run(), 0);
}

#[test]
fn a_second_cleaner_is_told_to_wait() {
    let world = World::new();
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[user("hello")]);
    let _first = StateStore::claim(&world.path(".local/state/oc"), StateOwner::Clean).unwrap();
    let done = world
        .run("oc-clean --apply")
        .ends(1, "wait until it has finished");
    assert!(!done.err.contains("name"), "{}", done.err);
}
