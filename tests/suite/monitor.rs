//! oc-monitor.

use rustix::process::Signal;

use crate::support::*;

fn world() -> (World, Store) {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    store.open(MAIN, "s", &[user("history"), reply("more history")]);
    (world, store)
}

fn status(world: &World) -> Value {
    parse(&world.run("oc-monitor status --json").out).remove(0)
}

fn wait_until_following(world: &World) {
    until("it follows the store", || status(world)["stores"] != json!([]));
}

fn stages(pid: u32) -> Vec<(u32, String)> {
    children(pid).into_iter().filter(|(_, name)| name.starts_with("oc-")).collect()
}

#[test]
fn start_status_stop() {
    let (world, store) = world();
    world.run("oc-monitor status").ends(3, "");
    assert!(world.ok("oc-monitor start; oc-monitor start").contains("already running"));
    wait_until_following(&world);
    store.append("s", &[sized("one", 145_000)]);
    world.telegram.sees("context warning");
    until("the delivery is noted", || status(&world)["last_delivery"].is_string());
    let running = status(&world);
    assert!(
        running["running"] == true && running["last_event"].is_string() && running["last_error"].is_null(),
        "{running}"
    );
    world.run("oc-monitor run").ends(1, "running already");
    world.ok("oc-monitor stop");
    store.append("s", &[reply("while stopped")]);
    world.ok("oc-monitor restart");
    world.telegram.sees("while stopped");
    assert_eq!(["history", "🤖 one", "context warning"].map(|text| world.telegram.count(text)), [0, 1, 1]);
    assert!(world.ok("oc-monitor logs").contains("oc-monitor: stopped"));
}

#[test]
fn a_dead_stage_restarts_them_all_and_none_outlives_the_supervisor() {
    let (world, store) = world();
    let monitor = world.start("exec oc-monitor run");
    wait_until_following(&world);
    until("all five run", || stages(monitor.pid()).len() == 5);
    let first = stages(monitor.pid());
    kill(first.iter().find(|(_, name)| name == "oc-merge").unwrap().0);
    store.append("s", &[reply("through the crash")]);
    world.telegram.sees("through the crash");
    assert!(
        first.iter().all(|(pid, _)| !is_alive(*pid))
            && status(&world)["last_error"].as_str().unwrap().contains("oc-merge ended (signal: 9")
    );
    let second = stages(monitor.pid());
    monitor.signal(Signal::KILL);
    until("the stages are gone", || second.iter().all(|(pid, _)| !is_alive(*pid)));
    // The lock's file now names a process that is not the monitor.
    let bystander = world.start("exec cat");
    world.write(".local/state/oc/locks/monitor.lock", bystander.pid().to_string());
    world.run("oc-monitor status").ends(3, "");
    assert!(world.ok("oc-monitor stop") == "not running\n" && is_alive(bystander.pid()));
}

#[test]
fn sigterm_drains() {
    let (mut world, store) = world();
    world.set("OC_STAGE_FILTER", "tee seen | sed -n 'H; $ { x; p; }'");
    let monitor = world.start("exec oc-monitor run");
    wait_until_following(&world);
    store.append("s", &[reply("held to the end")]);
    until("it is in the pipe", || world.read("seen").contains("held to the end"));
    monitor.signal(Signal::TERM);
    monitor.finish().ends(0, "stopped");
    assert_eq!(world.telegram.count("held to the end"), 1);
}

#[test]
fn an_error_that_needs_a_person_stops_it() {
    let (world, _) = world();
    world.run("CHAT_ID= oc-monitor start").ends(1, "CHAT_ID is not set");
    world.run("OC_STAGE_FMT=no-such-program oc-monitor run").ends(1, "no-such-program");
    world.telegram.fail([Fault::Error(403, "Forbidden: bot was kicked")]);
    world
        .run("OC_STAGE_TAIL='oc-tail --ack --from start' oc-monitor run")
        .ends(1, "stopped: oc-tg: chat -1002000000001: bot was kicked");
    assert!(world.run("oc-monitor status").ends(3, "").out.contains("add the bot to the chat"));
}

#[test]
fn print_dry_run_and_demo_touch_nothing() {
    let (world, _) = world();
    let printed = world.ok("OC_STAGE_HEALTH=off OC_STAGE_FMT='oc-fmt --hide thinking' oc-monitor run --print");
    assert_eq!(printed, "oc-tail --ack --name monitor | oc-fmt --hide thinking | oc-merge | oc-tg\n");
    assert!(world.ok("oc-monitor run --dry-run").contains("👤 history\n🤖 more history"));
    let demo = world.run("BOT_TOKEN= OPENCLAW_STATE_DIR=none oc-monitor run --auto").ends(0, "sample").out;
    assert!(
        demo.contains("✈ Ops↔Alice · sonnet · 72%\n👤 is the release ready?")
            && demo.contains("context warning")
            && demo == world.run("oc-monitor demo").out
    );
    assert!(!world.path(".local").exists() && world.telegram.texts().is_empty());
}

#[test]
fn the_digest_goes_once_and_cleaning_runs() {
    let (mut world, store) = world();
    store.append("s", &[aged(1, sized("full", 170_000))]);
    world.set("OC_REPORT_AT", "0:00");
    world.set("OC_CLEAN", "on");
    world.ok("oc-monitor start");
    world.telegram.sees("📊");
    world.telegram.sees("never cleaned automatically");
    world.ok("oc-monitor restart");
    store.append("s", &[reply("later")]);
    world.telegram.sees("later");
    assert_eq!(world.telegram.count("📊"), 1);
    world.run("oc-monitor stop; OC_REPORT_AT=noon oc-monitor start").ends(1, "a time of day");
}

#[test]
fn the_log_rotates() {
    let (world, _) = world();
    world.run("OC_STAGE_TAIL='yes a line of some length in the log | head -n 60000 >&2; exit 127' oc-monitor run 2>/dev/null").ends(1, "");
    let size = |name: &str| world.read(&format!(".local/state/oc/{name}")).len();
    assert!((1..1_100_000).contains(&size("monitor.log")) && (1..1_100_000).contains(&size("monitor.log.1")));
    assert_eq!(world.ok("oc-monitor logs -n 3").lines().count(), 3);
}

fn bare_world() -> World {
    let mut world = World::new();
    world.unset("BOT_TOKEN");
    world.unset("CHAT_ID");
    world.telegram.chats().updates.push(json!({ "message": { "chat": { "id": 1001, "first_name": "Alice" } } }));
    world
}

#[test]
fn setup_tests_and_saves() {
    let world = bare_world();
    world.feed("oc-monitor setup --chat 5", "1:wrong\n").ends(1, "correct BOT_TOKEN");
    world.write(".config/oc/env", "# mine\nPOLL=5\nCHAT_ID=3\n");
    world.pipe("oc-monitor setup --exclusive", format!("{TOKEN}\r\n"));
    assert!(world.read(".config/oc/env").starts_with(&format!("# mine\nPOLL=5\nBOT_TOKEN={TOKEN}\nCHAT_ID=1001\n")));
    assert!(
        world.ok("ls -l .config/oc/env").starts_with("-rw-------") && world.telegram.chats().messages[0].chat == 1001
    );
    world.write(
        "old.env",
        format!("export BOT_TOKEN='{TOKEN}'\r\nCHAT_ID=-7\r\nGROUPS=-7:Team #1,-8:技术群\r\nOTHER_KEY=x\r\n"),
    );
    world.run("oc-monitor setup --import old.env").ends(0, "left out: OTHER_KEY");
    assert!(world.read(".config/oc/env").contains("CHAT_ID=-7\nGROUPS=\"-7:Team #1,-8:技术群\"\n"));
}

#[test]
fn setup_never_polls_a_bot_that_may_be_in_use() {
    let world = bare_world();
    world.feed("oc-monitor setup", TOKEN).ends(1, "--chat");
    world.write("token", TOKEN);
    for config in [
        format!("{{channels: {{telegram: {{accounts: {{a: {{botToken: '{TOKEN}'}}}}}}}}}}"),
        "{channels: {telegram: {tokenFile: '~/token'}}}".into(),
        "{broken".into(),
    ] {
        world.write(".openclaw/openclaw.json", config);
        world.feed("oc-monitor setup --exclusive", TOKEN).ends(1, "OpenClaw may use this bot");
        world.run("BOT_TOKEN=$(cat token) oc-tg --find-chat").ends(1, "OpenClaw uses this bot");
    }
    assert!(world.telegram.chats().calls.iter().all(|call| call.method == "getMe"));
}

#[test]
fn doctor_names_each_cause() {
    let (world, store) = world();
    assert!(world.ok("oc-monitor doctor").contains("main: SQLite, 1 session"));
    let fails = |settings: &str, cure: &str| {
        let said = world.run(&format!("{settings} oc-monitor doctor")).ends(1, "").out;
        assert!(said.lines().any(|line| line.starts_with("FAIL") && line.contains(cure)), "{said}");
    };
    fails("BOT_TOKEN=1:wrong", "correct BOT_TOKEN");
    fails("CHAT_ID=", "CHAT_ID is not set");
    fails("SESSIONS_DIR=/nowhere", "/nowhere");
    fails("MERGE_WINDOW=soon", "a number of minutes");
    let other = world.start("exec oc-tail --name monitor --from start");
    other.sees("history");
    fails("", "stop that oc-tail");
    drop(other);
    store.db.unwrap().execute_batch("DROP TABLE session_windows").unwrap();
    fails("", "unknown schema");
    world.write("damaged/ledger.sqlite", "garbage ".repeat(99));
    fails("OC_STATE_DIR=damaged", "is damaged");
}

#[test]
#[cfg(target_os = "linux")]
fn start_and_stop_use_the_service_when_it_is_there() {
    let (world, _) = world();
    world.script("bin/systemctl", r#"echo "$*" >>calls; [ "$2" != start ] || oc-monitor run --detach >/dev/null 2>&1 & [ "$2" != start ] || until oc-monitor status; do :; done"#);
    world.run("oc-monitor service install").ends(0, "oc-monitor setup");
    let unit = ".config/systemd/user/oc-monitor.service";
    assert!(world.read(unit).contains("oc-monitor\" run") && !world.read(unit).contains(TOKEN));
    if world.has("systemd-analyze") {
        assert_eq!(world.ok(&format!("systemd-analyze verify --man=no {unit}")), "");
    }
    world.ok("oc-monitor start; oc-monitor stop; oc-monitor service remove");
    let verbs: Vec<_> = world.read("calls").lines().map(|call| call.split(' ').nth(1).unwrap().to_owned()).collect();
    assert!(verbs == ["daemon-reload", "enable", "start", "stop", "disable"] && !world.path(unit).exists());
}

#[test]
fn the_skill_names_the_programs_in_full() {
    let world = World::new();
    world.ok("oc-monitor skill install");
    let skill = world.read(".openclaw/skills/session-monitor/SKILL.md");
    assert!(skill.starts_with("---\nname: session-monitor\n") && skill.contains("/oc-monitor start`"));
    assert!(skill.lines().nth(2).unwrap().chars().count() < 160 + "description: ".len());
    world.ok("oc-monitor skill remove; test ! -e .openclaw/skills/session-monitor");
}
