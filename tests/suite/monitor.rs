//! oc-monitor: starting and stopping the feed, restarting it, its chores, and setting it up.

use std::collections::BTreeMap;

use oc::ledger::{Family, Ledger, StateOwner};
use oc::sys::time::{DAY, Time};
use rustix::process::Signal;

use crate::support::*;

fn world_with_history() -> (World, Store) {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    store.open(MAIN, "s", &[user("history"), reply("more history")]);
    (world, store)
}

fn status(world: &World) -> Value {
    parse(&world.run("oc-monitor status --json").out).remove(0)
}

fn wait_until_following(world: &World) {
    until("it follows the store", || {
        status(world)["stores"] != json!([])
    });
}

/// The process ids of our programs under a monitor, by name.
fn stages(monitor: &Running) -> BTreeMap<String, u32> {
    let mut stages = BTreeMap::new();
    for (pid, name) in children(monitor.pid()) {
        if name.starts_with("oc-") {
            stages.insert(name, pid);
        }
    }
    stages
}

fn all_ended(stages: &BTreeMap<String, u32>) -> bool {
    stages.values().all(|pid| !is_alive(*pid))
}

const STATE: &str = ".local/state/oc";

/// How many times the log has these words.
fn logged(world: &World, words: &str) -> usize {
    world
        .read(&format!("{STATE}/monitor.log"))
        .matches(words)
        .count()
}

fn set_last_done(world: &World, chore: &str, time: Time) {
    Ledger::open(&world.path(STATE))
        .unwrap()
        .amend(&StateOwner::Monitor, &Family::ALL.about(chore), |last| {
            *last = time
        })
        .unwrap();
}

#[test]
fn start_status_stop() {
    let (world, store) = world_with_history();
    world.run("oc-monitor status").ends(3, "");
    let said = world.ok("oc-monitor start; oc-monitor start");
    assert!(said.contains("already running"));

    wait_until_following(&world);
    store.append("s", &[sized("one", 145_000)]);
    world.telegram.sees("context is filling up");
    until("the delivery is noted", || {
        status(&world)["last_delivery"].is_string()
    });
    let running = status(&world);
    assert_eq!(running["running"], true, "{running}");
    assert!(running["last_event"].is_string(), "{running}");
    assert!(running["last_error"].is_null(), "{running}");
    world.run("oc-monitor run").ends(1, "running already");

    world.ok("oc-monitor stop");
    store.append("s", &[reply("while stopped")]);
    world.ok("oc-monitor restart");
    world.telegram.sees("while stopped");
    assert_eq!(world.telegram.count("history"), 0);
    assert_eq!(world.telegram.count("🤖 one"), 1);
    assert_eq!(world.telegram.count("context is filling up"), 1);
    assert!(world.ok("oc-monitor logs").contains("oc-monitor: stopped"));
}

#[test]
fn a_dead_stage_restarts_them_all_and_none_outlives_the_supervisor() {
    let (world, store) = world_with_history();
    let monitor = world.start("exec oc-monitor run");
    wait_until_following(&world);
    until("all five run", || stages(&monitor).len() == 5);
    let first = stages(&monitor);
    kill(first["oc-merge"]);
    store.append("s", &[reply("through the crash")]);
    world.telegram.sees("through the crash");
    assert!(all_ended(&first));
    let last_error = status(&world)["last_error"].to_string();
    assert!(last_error.contains("oc-merge ended (signal: 9"));

    let second = stages(&monitor);
    monitor.signal(Signal::KILL);
    until("the stages are gone", || all_ended(&second));

    // The lock's file now names a process that is not the monitor.
    let bystander = world.start("exec cat");
    world.write(
        ".local/state/oc/locks/monitor.lock",
        bystander.pid().to_string(),
    );
    world.run("oc-monitor status").ends(3, "");
    assert_eq!(world.ok("oc-monitor stop"), "not running\n");
    assert!(is_alive(bystander.pid()));
}

#[test]
fn sigterm_drains() {
    let (mut world, store) = world_with_history();
    world.set("OC_STAGE_FILTER", "tee seen | sed -n 'H; $ { x; p; }'");
    let monitor = world.start("exec oc-monitor run");
    wait_until_following(&world);
    store.append("s", &[reply("held to the end")]);
    until("it is in the pipe", || {
        world.read("seen").contains("held to the end")
    });
    monitor.signal(Signal::TERM);
    monitor.finish().ends(0, "stopped");
    assert_eq!(world.telegram.count("held to the end"), 1);
}

#[test]
fn an_error_that_needs_a_person_stops_it() {
    let (world, _) = world_with_history();
    world
        .run("CHAT_ID= oc-monitor start")
        .ends(1, "CHAT_ID is not set");
    world
        .run("OC_STAGE_FMT=no-such-program oc-monitor run")
        .ends(1, "no-such-program");
    world
        .telegram
        .fail([Fault::Error(403, "Forbidden: bot was kicked")]);
    world
        .run("OC_STAGE_TAIL='oc-tail --ack --from start' oc-monitor run")
        .ends(1, "stopped: oc-tg: chat -1002000000001: bot was kicked");
    let stopped = world.run("oc-monitor status").ends(3, "");
    assert!(stopped.out.contains("add the bot to the chat"));
}

/// One of our programs, with a pattern that will be just as wrong at the next start.
const BROKEN_FMT: &str = r#"oc-fmt --mask "(""#;

fn wait_for_a_restart(world: &World) {
    until("it restarts the feed", || status(world)["restarts"] != 0);
    assert_eq!(status(world)["running"], true);
}

#[test]
fn a_stage_of_ours_that_needs_a_person_stops_it() {
    let (world, _) = world_with_history();
    world.policy("not a policy");
    world.run("oc-monitor run").ends(1, "stopped: oc-");
    assert_eq!(logged(&world, "needs a person"), 1);
    assert_eq!(status(&world)["restarts"], 0);
}

#[test]
fn a_custom_stage_that_ends_in_one_of_our_programs_stops_it_too() {
    for stage in [BROKEN_FMT.to_owned(), format!("true | TZ=UTC {BROKEN_FMT}")] {
        let (mut world, _) = world_with_history();
        world.set("OC_STAGE_FMT", &stage);
        world.run("oc-monitor run").ends(1, "oc-monitor: stopped: ");
        assert_eq!(logged(&world, "needs a person"), 1, "{stage}");
        assert_eq!(status(&world)["restarts"], 0, "{stage}");
    }
}

#[test]
fn a_script_that_wraps_one_of_our_programs_sees_exit_1_and_is_restarted() {
    let script = format!("{BROKEN_FMT}; echo $? >>statuses; exit 1");
    for stage in ["wrapper", &script] {
        let (mut world, _) = world_with_history();
        world.script("bin/wrapper", &script);
        world.set("OC_STAGE_FMT", stage);
        let _monitor = world.start("exec oc-monitor run");
        wait_for_a_restart(&world);
        assert_eq!(world.read("statuses").lines().next(), Some("1"), "{stage}");
    }
}

#[test]
fn a_stage_of_ours_whose_failure_may_pass_is_restarted() {
    let (world, _) = world_with_history();
    // No file may grow, which to the ledger is a full disk.
    let monitor = world.start("trap '' XFSZ; ulimit -f 0; exec oc-monitor run");
    until("it restarts the feed", || {
        monitor.err().contains("starting again")
    });
    monitor.signal(Signal::TERM);
    monitor.finish().ends(0, "the disk is full");
}

#[test]
fn print_dry_run_and_demo_touch_nothing() {
    let (world, _) = world_with_history();
    let printed = world
        .ok("OC_STAGE_HEALTH=off OC_STAGE_FMT='oc-fmt --hide thinking' oc-monitor run --print");
    assert_eq!(
        printed,
        "oc-tail --ack --name monitor --keepalive 20s | oc-fmt --hide thinking | oc-merge | oc-tg\n"
    );
    let dry_run = world.ok("oc-monitor run --dry-run");
    assert!(dry_run.contains("👤 history\n🤖 more history"));

    let demo = world
        .run("BOT_TOKEN= OPENCLAW_STATE_DIR=none oc-monitor run --auto")
        .ends(0, "sample")
        .out;
    assert!(demo.contains("✈ Ops↔Alice · sonnet · 72%\n👤 is the release ready?"));
    assert!(demo.contains("context is filling up"));
    assert!(demo.ends_with("[Compact] [Reset] [Mute 1h]\n"), "{demo}");
    assert_eq!(demo, world.run("oc-monitor demo").out);

    assert!(!world.path(".local").exists());
    assert!(world.telegram.texts().is_empty());
}

#[test]
fn the_digest_goes_once_and_cleaning_runs() {
    let (mut world, store) = world_with_history();
    store.append("s", &[aged(1, sized("full", 170_000))]);
    world.set("OC_REPORT_AT", "0:00");
    world.set("OC_CLEAN", "on");
    world.ok("oc-monitor start");
    world.telegram.sees("📊");
    world.telegram.sees("never cleaned automatically");
    // Cleaning is due again, and the monitor starts its chores after it has decided on the digest.
    world.ok("oc-monitor stop");
    set_last_done(&world, "cleaned", Time(0));
    world.ok("oc-monitor start");
    until("it cleans again", || {
        logged(&world, "starting the cleaning") == 2
    });
    assert_eq!(logged(&world, "starting the digest"), 1);
    assert_eq!(world.telegram.count("📊"), 1);
    world
        .run("oc-monitor stop; OC_REPORT_AT=noon oc-monitor start")
        .ends(1, "a time of day");
}

/// A monitor with a digest that is due, and that it has not sent yet.
fn world_with_digest() -> (World, Store) {
    let (mut world, store) = world_with_history();
    world.set("OC_REPORT_AT", "0:00");
    (world, store)
}

#[test]
fn a_digest_that_is_cut_short_goes_at_the_next_start() {
    for signal in [Signal::TERM, Signal::KILL] {
        let (world, _) = world_with_digest();
        world.script(
            "bin/hold-digest",
            "if tee -a held | grep -q 📊; then sleep 1000; fi",
        );
        let monitor = world.start("OC_STAGE_FILTER=hold-digest exec oc-monitor run");
        until("the digest is in the pipe", || {
            world.read("held").contains("📊")
        });
        monitor.signal(signal);
        monitor.finish();
        world.ok("oc-monitor start");
        world.telegram.sees("📊");
    }
}

#[test]
fn a_digest_that_is_in_the_outbox_is_not_made_again() {
    let (mut world, _store) = world_with_digest();
    world
        .telegram
        .fail((0..1000).map(|_| Fault::Error(502, "Bad Gateway")));
    let monitor = world.start("exec oc-monitor run");
    until("the digest waits", || status(&world)["waiting"] == 1);
    monitor.signal(Signal::KILL);
    monitor.finish();
    world.telegram.chats().faults.clear();
    world.set("OC_CLEAN", "on");
    world.ok("oc-monitor start");
    world.telegram.sees("📊");
    until("the chores have been looked at", || {
        logged(&world, "starting the cleaning") == 1
    });
    assert_eq!(logged(&world, "starting the digest"), 1);
}

#[test]
fn times_from_a_clock_that_was_ahead_hold_nothing_back() {
    let (world, store) = world_with_digest();
    let ahead = Time::now() + 30 * DAY;
    set_last_done(&world, "reported", ahead);
    world.write(
        &format!("{STATE}/monitor.json"),
        json!({ "error": [ahead, "an old error"] }).to_string(),
    );
    let said = world.ok("oc-monitor start");
    assert!(!said.contains("an old error"), "{said}");
    world.telegram.sees("📊");
    wait_until_following(&world);
    store.append("s", &[aged(-24 * 60, reply("from tomorrow"))]);
    world.telegram.sees("from tomorrow");
    let last_event: Option<Time> =
        serde_json::from_value(status(&world)["last_event"].clone()).unwrap();
    assert!(last_event < Some(Time::now()));
}

/// Runs `damage` in the state directory of a monitor, which must say so and go on.
#[track_caller]
fn goes_on_after(damage: &str, notice: &str) {
    let (world, store) = world_with_history();
    let monitor = world.start("exec oc-monitor run");
    wait_until_following(&world);
    store.append("s", &[reply("before it")]);
    until("the delivery is noted", || {
        status(&world)["last_delivery"].is_string()
    });
    world.ok(&format!("cd {STATE} && {damage}"));
    store.append("s", &[reply("in between")]);
    world.run("oc-monitor run").ends(1, "running already");
    world.telegram.sees(notice);
    world.telegram.sees("in between");
    assert_eq!(status(&world)["pid"], monitor.pid());
    assert!(logged(&world, "was deleted, moved or replaced") > 0);
    world.ok("oc-monitor doctor");
    assert_eq!(world.ok("oc-monitor stop"), "stopped\n");
    monitor.finish().ends(0, "stopped");
    store.append("s", &[reply("while stopped")]);
    world.ok("oc-monitor start");
    world.telegram.sees("while stopped");
    assert_eq!(world.telegram.count("history"), 0);
}

const MAY_BE_LOST: &str = "unsent messages may have been lost";

#[test]
fn the_feed_goes_on_when_the_ledger_is_deleted() {
    goes_on_after("rm ledger.sqlite", MAY_BE_LOST);
}

#[test]
fn the_feed_goes_on_when_the_ledgers_log_is_deleted() {
    goes_on_after("rm ledger.sqlite-wal", MAY_BE_LOST);
}

#[test]
fn the_feed_goes_on_when_the_ledger_is_replaced() {
    goes_on_after(
        "OC_STATE_DIR=other oc-tg && mv other/ledger.sqlite .",
        MAY_BE_LOST,
    );
}

#[test]
fn the_feed_goes_on_when_the_state_directory_goes() {
    goes_on_after("mv ../oc ../old && rm -r ../old", MAY_BE_LOST);
}

#[test]
fn the_feed_goes_on_when_locks_are_deleted() {
    goes_on_after("mv locks old && rm -r old", "was deleted");
    goes_on_after("rm locks/monitor.lock", "was deleted");
}

#[test]
fn stop_finds_a_monitor_whose_directory_has_just_gone_and_nothing_is_skipped() {
    let (world, store) = world_with_history();
    let monitor = world.start("exec oc-monitor run");
    wait_until_following(&world);
    assert_eq!(
        world.ok(&format!("mv {STATE} old; oc-monitor stop")),
        "stopped\n"
    );
    monitor.finish().ends(0, "stopped");
    store.append("s", &[reply("while stopped")]);
    world.ok("oc-monitor start");
    world.telegram.sees("while stopped");
    world.telegram.sees(MAY_BE_LOST);
}

#[test]
fn a_plain_pipeline_fails_when_its_ledger_is_deleted() {
    let (world, store) = world_with_history();
    let tail = world.start("exec oc-tail --name n --from start");
    tail.sees("more history");
    world.ok(&format!("rm {STATE}/ledger.sqlite"));
    store.append("s", &[reply("after it")]);
    tail.finish()
        .ends(1, "ledger.sqlite was deleted, moved or replaced");
}

#[test]
fn the_log_rotates() {
    let (world, _) = world_with_history();
    let noisy = "yes a line of some length in the log | head -n 60000 >&2; exit 127";
    world
        .run(&format!(
            "OC_STAGE_TAIL='{noisy}' oc-monitor run 2>/dev/null"
        ))
        .ends(1, "");
    for name in ["monitor.log", "monitor.log.1"] {
        let size = world.read(&format!("{STATE}/{name}")).len();
        assert!((1..1_100_000).contains(&size), "{name} has {size} bytes");
    }
    assert_eq!(world.ok("oc-monitor logs -n 3").lines().count(), 3);
}

/// A world with no Telegram settings, in which Alice has written to the bot.
fn bare_world() -> World {
    let mut world = World::new();
    world.unset("BOT_TOKEN");
    world.unset("CHAT_ID");
    world
        .telegram
        .chats()
        .updates
        .push(json!({ "message": { "chat": { "id": 1001, "first_name": "Alice" } } }));
    world
}

#[test]
fn a_start_before_setup_names_setup_and_leaves_nothing_to_ring_about() {
    let world = bare_world();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[]);
    for command in ["start", "restart", "run"] {
        for service in ["telegram", "ntfy"] {
            world
                .run(&format!("OC_TO={service} oc-monitor {command}"))
                .ends(1, "run `oc-monitor setup`");
        }
    }
    assert!(!world.path(STATE).exists());

    world.pipe("oc-monitor setup --exclusive", TOKEN);
    world.ok("oc-monitor start");
    wait_until_following(&world);
    store.append("s", &[reply("the first")]);
    world.telegram.sees("the first");
    world.ok("oc-monitor stop");
    assert_eq!(world.telegram.count("The monitor"), 0);
}

#[test]
fn setup_tests_and_saves() {
    let world = bare_world();
    world
        .feed("oc-monitor setup --chat 5", "1:wrong\n")
        .ends(1, "correct BOT_TOKEN");
    world.write(".config/oc/env", "# mine\nPOLL=5\nCHAT_ID=3\n");
    world.pipe("oc-monitor setup --exclusive", format!("{TOKEN}\r\n"));
    assert!(world.read(".config/oc/env").starts_with(&format!(
        "# mine\nPOLL=5\nBOT_TOKEN={TOKEN}\nCHAT_ID=1001\n"
    )));
    assert!(world.ok("ls -l .config/oc/env").starts_with("-rw-------"));
    assert_eq!(world.telegram.chats().messages[0].chat, 1001);

    world.write(
        "old.env",
        format!("export BOT_TOKEN='{TOKEN}'\r\nCHAT_ID=-7\r\nGROUPS=-7:Team #1,-8:技术群\r\nOTHER_KEY=x\r\n"),
    );
    world
        .run("oc-monitor setup --import old.env")
        .ends(0, "left out: OTHER_KEY");
    assert!(
        world
            .read(".config/oc/env")
            .contains("CHAT_ID=-7\nGROUPS=\"-7:Team #1,-8:技术群\"\n")
    );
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
        world
            .feed("oc-monitor setup --exclusive", TOKEN)
            .ends(1, "OpenClaw may use this bot");
        world
            .run("BOT_TOKEN=$(cat token) oc-tg --find-chat")
            .ends(1, "OpenClaw uses this bot");
    }
    let chats = world.telegram.chats();
    assert!(chats.calls.iter().all(|call| call.method == "getMe"));
}

#[test]
fn doctor_names_each_cause() {
    let (world, store) = world_with_history();
    let healthy = world.ok("oc-monitor doctor");
    assert!(healthy.contains("main: SQLite, 1 session"));

    let fails = |settings: &str, cure: &str| {
        let said = world
            .run(&format!("{settings} oc-monitor doctor"))
            .ends(1, "")
            .out;
        assert!(
            said.lines()
                .any(|line| line.starts_with("FAIL") && line.contains(cure)),
            "{said}"
        );
    };
    fails("BOT_TOKEN=1:wrong", "correct BOT_TOKEN");
    fails("CHAT_ID=", "CHAT_ID is not set");
    fails("SESSIONS_DIR=/nowhere", "/nowhere");
    fails("MERGE_WINDOW=soon", "a number of minutes");
    let other = world.start("exec oc-tail --name monitor --from start");
    other.sees("history");
    fails("", "stop that oc-tail");
    drop(other);
    store
        .db
        .unwrap()
        .execute_batch("DROP TABLE session_windows")
        .unwrap();
    fails("", "unknown schema");
    world.write("damaged/ledger.sqlite", "garbage ".repeat(99));
    fails("OC_STATE_DIR=damaged", "is damaged");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs systemd-analyze: make test-tools"]
fn systemd_accepts_the_unit() {
    let (world, _) = world_with_history();
    world.script("bin/systemctl", "");
    world.run("oc-monitor service install").ends(0, "");
    assert_eq!(
        world.ok("systemd-analyze verify --man=no .config/systemd/user/oc-monitor.service"),
        ""
    );
}

#[test]
#[cfg(target_os = "linux")]
fn start_and_stop_use_the_service_when_it_is_there() {
    let (world, _) = world_with_history();
    let systemctl = r#"
        echo "$*" >>calls
        if [ "$2" = start ]; then
            oc-monitor run --detach >/dev/null 2>&1 &
            until oc-monitor status; do :; done
        fi"#;
    world.script("bin/systemctl", systemctl);
    world
        .run("oc-monitor service install")
        .ends(0, "oc-monitor setup");
    let unit = ".config/systemd/user/oc-monitor.service";
    assert!(world.read(unit).contains("oc-monitor\" run"));
    assert!(!world.read(unit).contains(TOKEN));
    world.ok("oc-monitor start; oc-monitor stop; oc-monitor service remove");
    let verbs: Vec<_> = world
        .read("calls")
        .lines()
        .map(|call| call.split(' ').nth(1).unwrap().to_owned())
        .collect();
    assert_eq!(
        verbs,
        ["daemon-reload", "enable", "start", "stop", "disable"]
    );
    assert!(!world.path(unit).exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_service_gets_whole_paths_and_other_values_as_they_are() {
    let world = World::new();
    world.script("bin/systemctl", "");
    let shell = "OC_HOST=alpha OC_TO=ntfy OC_POLICY=p.toml OPENCLAW_STATE_DIR=claw";
    world
        .run(&format!("{shell} oc-monitor service install"))
        .ends(0, "");
    let unit = world.read(".config/systemd/user/oc-monitor.service");
    for words in [
        "OC_HOST=alpha",
        "OC_TO=ntfy",
        "OC_POLICY=/",
        "OPENCLAW_STATE_DIR=/",
    ] {
        assert!(unit.contains(words), "{unit}");
    }
}

#[test]
fn the_skill_names_the_programs_in_full() {
    let world = World::new();
    world.ok("oc-monitor skill install");
    let skill = world.read(".openclaw/skills/session-monitor/SKILL.md");
    assert!(skill.starts_with("---\nname: session-monitor\n"));
    assert!(skill.contains("/oc-monitor start`"));
    let description = skill.lines().nth(2).unwrap();
    assert!(description.chars().count() < 160 + "description: ".len());
    world.ok("oc-monitor skill remove; test ! -e .openclaw/skills/session-monitor");
}
