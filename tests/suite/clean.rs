//! oc-clean, with a script in the place of `openclaw`. `make e2e` has the real one.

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
    world.write("compaction", lines(&[entry("compaction", json!({ "summary": "s", "tokensAfter": 900 }))]));
    openclaw(&world, "");
    world
}

/// `cases` come before those of a gateway that does as it is told.
fn openclaw(world: &World, cases: &str) {
    let script = format!(
        r#"echo "$*" >>calls
        case "$*" in
        {cases}
        *sessions.list*) echo '{{"sessions":[]}}';;
        *--max-lines*) sed -i.old 2,3d {FILE}; echo '{{"ok":true,"compacted":true}}';;
        *compact*) cat compaction >>{FILE}; echo 'a plugin says hello'; echo '{{"ok":true,"compacted":true}}';;
        esac"#
    );
    world.script("bin/openclaw", &script);
}

fn changes(world: &World) -> Vec<String> {
    world.read("calls").lines().filter(|call| !call.contains("sessions.list")).map(str::to_owned).collect()
}

#[test]
fn the_plan_changes_nothing() {
    let world = world(CHAT_KEY);
    assert!(
        world
            .ok("oc-clean")
            .contains("Would trim agent:main:telegram:direct:1 at 80%: keeps the whole turns of the last 24h: 5 lines")
    );
    assert!(!world.path("calls").exists() && !world.path(".local").exists());
}

#[test]
fn a_trim_is_backed_up_logged_and_cools_down() {
    let world = world(CHAT_KEY);
    assert!(world.ok("oc-clean --apply").contains("Trimmed agent:main:telegram:direct:1 from 7 lines to 5"));
    assert!(world.ok("oc-clean --apply").contains("cooling down"));
    assert_eq!(changes(&world), [format!("sessions compact {CHAT_KEY} --json --agent main --max-lines 5")]);
    let backup = pluck(&world.records("oc-clean --backups"), "backup", "/path").remove(0);
    assert!(world.ok(&format!("ls -l {backup}")).starts_with("-rw-------"));
    assert_eq!(texts(&world.records(&format!("oc-tail --all {backup}"))), ["old", "a", "today", "b", "now", "c"]);
    assert_eq!(texts(&world.records(&format!("oc-sessions --store {backup} history {CHAT_KEY} --limit 1"))), ["c"]);
    assert_eq!(
        parse(&world.read(".local/state/oc/audit.log")).iter().map(|line| &line["outcome"]).collect::<Vec<_>>(),
        ["started", "done", "skipped"]
    );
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
        world.ok("oc-clean --apply").contains("where direct chats live by default, is never cleaned automatically")
    );
    assert_eq!(world.ok("oc-clean --apply"), "");
    world.policy("[[clean]]\nmatch = '*'\nthreshold = 50\naction = 'reset'");
    assert_eq!(world.ok("oc-clean"), "");
    world.run("oc-clean main --action delete --apply").ends(1, "does not delete the main session");
    assert!(changes(&world).is_empty());
    world.policy("[[clean]]\nkind = 'main'\nthreshold = 50\naction = 'compact'");
    assert!(world.ok("oc-clean --apply").contains("Compacted"));
}

#[test]
fn nothing_is_changed_when_it_is_not_safe() {
    let busy = format!(r#"*sessions.list*) echo '{{"sessions":[{{"key":"{CHAT_KEY}","hasActiveRun":true}}]}}';;"#);
    let writing =
        format!(r#"*sessions.list*) [ -d .local/state/oc/backups ] && cat compaction >>{FILE}; echo '{{}}';;"#);
    for (cases, said) in [
        (&*busy, "it is busy"),
        (&writing, "changed since the backup"),
        ("*) echo 'connect ECONNREFUSED' >&2; exit 1;;", "the gateway is not running"),
    ] {
        let world = world(CHAT_KEY);
        openclaw(&world, cases);
        let done = world.run("oc-clean s --action reset --apply").ends(1, "");
        assert!(done.out.contains(said) && changes(&world).is_empty(), "{}", done.out);
    }
    let world = world(CHAT_KEY);
    world.write(".local/state/oc/backups", "in the way");
    world.run("oc-clean --apply").ends(1, "no backup, so nothing was changed");
    assert!(changes(&world).is_empty());
}

#[test]
fn a_yes_that_changed_nothing_is_a_failure() {
    for (answer, said) in [
        (r#"{"ok":true,"compacted":false,"reason":"too short"}"#, "declined (too short)"),
        (r#"{"ok":true,"compacted":true}"#, "did not fall"),
    ] {
        let world = world(CHAT_KEY);
        openclaw(&world, &format!("*compact*) echo '{answer}';;"));
        world.run("oc-clean s --action compact --apply").ends(1, said);
    }
}

#[test]
fn a_backup_from_a_database_has_only_its_session() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    store.open(CHAT_KEY, "s", &[user("mine"), reply(&"long ".repeat(999))]);
    store.open(MAIN, "t", &[user("another's")]);
    openclaw(&world, "*sessions.reset*) exit 1;;");
    world.run("oc-clean s --action reset --apply").ends(1, "Could not reset");
    assert_eq!(texts(&world.records("oc-tail --all .local/state/oc/backups/*")), ["mine", &"long ".repeat(999)]);
}
