//! oc-monitor watching itself: `status`, its own alerts, the ping, and the policy's pipelines.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use oc::sys::time::{DAY, HOUR};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::gateway::{GATEWAY_TOKEN, Gateway, RELEASES};
use crate::support::http::{self, Reply};
use crate::support::*;

const STATE: &str = ".local/state/oc";
/// A stage that works only while there is no file named `broken`.
const FRAGILE: &str = "if test -e broken; then echo out of order >&2; exit 1; fi; exec cat";

fn quick_world() -> (World, Store) {
    let mut world = World::new();
    world.set("OC_KEEPALIVE", "500ms");
    let mut store = Store::new(&world, Era::Sqlite);
    store.open(MAIN, "s", &[user("history")]);
    (world, store)
}

fn status(world: &World) -> Value {
    parse(&world.run("oc-monitor status --json").out).remove(0)
}

/// Waits until `status` fails with a problem of this kind, and returns its record.
#[track_caller]
fn unwell(world: &World, kind: &str) -> Value {
    let mut record = Value::Null;
    until(&format!("status says {kind}"), || {
        let done = world.run("oc-monitor status --json");
        record = parse(&done.out).remove(0);
        done.status == 1 && record["problems"][0]["kind"] == kind
    });
    record
}

#[track_caller]
fn well(world: &World) {
    until("status succeeds and the store is followed", || {
        world.run("oc-monitor status").status == 0 && status(world)["stores"] != json!([])
    });
}

fn rang(world: &World, words: &str) -> bool {
    let chats = world.telegram.chats();
    let mut messages = chats.messages.iter();
    messages.any(|message| message.text.contains(words) && !message.silent)
}

/// Gives the world a ping server, and returns its count of requests.
fn count_pings(world: &mut World, reply: fn() -> Reply) -> impl Fn() -> usize + use<> {
    let pings = Arc::new(AtomicUsize::new(0));
    let counter = pings.clone();
    let url = http::serve(move |request| {
        assert_eq!(request.path, "/private-check");
        counter.fetch_add(1, Ordering::Relaxed);
        reply()
    });
    world.set("OC_PING_URL", &format!("{url}/private-check"));
    move || pings.load(Ordering::Relaxed)
}

fn ok() -> Reply {
    Reply::Status(200, "OK".into())
}

fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

#[test]
fn a_stage_that_keeps_dying_rings_once_and_its_recovery_is_told() {
    for stage in ["OC_STAGE_FILTER", "OC_STAGE_MERGE", "OC_STAGE_TG"] {
        let (mut world, _store) = quick_world();
        world.script("bin/fragile", FRAGILE);
        world.set(stage, "fragile");
        world.write("broken", "");
        // The note must do without a second file, as on a full disk.
        world.write(&format!("{STATE}/monitor.json.new/in-the-way"), "");
        world
            .run("oc-monitor start")
            .ends(1, "fragile failed: out of order");
        let record = unwell(&world, "looping");
        assert!(record["last_error"].to_string().contains("out of order"));
        until("it dies again", || {
            status(&world)["restarts"].as_u64() > Some(4)
        });
        world.telegram.sees("keeps dying");
        assert!(rang(&world, "keeps dying: fragile failed: out of order"));
        assert_eq!(world.telegram.count("keeps dying"), 1, "{stage}");

        // The end of the trouble is told even by a later run.
        world.unset(stage);
        world.ok("oc-monitor restart");
        world.telegram.sees("The feed is running again");
        well(&world);
    }
}

#[test]
fn a_stop_that_needs_a_person_is_told_once_by_its_telling_line() {
    let (world, _store) = quick_world();
    for _ in 0..2 {
        world
            .run(r#"OC_STAGE_FMT='oc-fmt --mask "("' oc-monitor start"#)
            .ends(1, "it stopped at once: oc-fmt: ")
            .ends(1, "unclosed group");
    }
    assert!(rang(&world, "The monitor has stopped: oc-fmt: "));
    assert_eq!(world.telegram.texts().len(), 1);
    world.ok("oc-monitor start");
    world.telegram.sees("It had stopped on this error: oc-fmt");
}

#[test]
fn only_a_stop_that_was_not_asked_for_is_told() {
    let (world, _store) = quick_world();
    let now = SystemTime::now();
    for (last_seen, words) in [
        (now - 3 * HOUR, "away for 3h"),
        (now + DAY, "away for an unknown time"),
    ] {
        let monitor = world.start("exec oc-monitor run");
        well(&world);
        monitor.signal(Signal::KILL);
        monitor.finish();
        let file = std::fs::File::open(world.path(&format!("{STATE}/monitor.alive")));
        file.unwrap().set_modified(last_seen).unwrap();
        world.ok("oc-monitor restart");
        world.telegram.sees(words);
        assert!(rang(&world, words));
        world.ok("oc-monitor stop");
    }
    world.ok("oc-monitor start && oc-monitor restart");
    until("it is past the time for telling", || {
        status(&world)["uptime_seconds"].as_u64() > Some(4)
    });
    assert_eq!(world.telegram.count("It was away"), 2);
}

#[test]
fn a_frozen_sink_is_stuck_and_stops_the_pings() {
    let (mut world, _store) = quick_world();
    let pings = count_pings(&mut world, ok);
    let monitor = world.start("exec oc-monitor run");
    until("it pings twice", || pings() >= 2);
    let mut stages = children(monitor.pid()).into_iter();
    let (sink, _) = stages.find(|(_, name)| name == "oc-tg").unwrap();

    signal(sink, Signal::STOP);
    unwell(&world, "stuck");
    let before = pings();
    world.telegram.sees("The feed is stuck");
    assert_eq!(pings(), before);

    signal(sink, Signal::CONT);
    world.telegram.sees("The feed flows again");
    until("it pings again", || pings() > before);
}

#[test]
fn an_outbox_that_cannot_deliver_is_stuck() {
    let (world, store) = quick_world();
    world.ok("oc-monitor start");
    well(&world);
    let outage = (0..1000).map(|_| Fault::Error(502, "Bad Gateway"));
    world.telegram.fail(outage);
    store.append("s", &[reply("held up")]);
    let record = unwell(&world, "stuck");
    assert!(record["last_error"].to_string().contains("cannot deliver"));
    world.telegram.chats().faults.clear();
    well(&world);
}

#[test]
fn a_filter_that_drops_marks_is_not_stuck_and_earns_no_ping() {
    let (mut world, _store) = quick_world();
    let pings = count_pings(&mut world, ok);
    world.script("bin/deaf", "cat >seen; true");
    world.set("OC_STAGE_FILTER", "deaf");
    world.ok("oc-monitor start");
    until("many keepalives are dropped", || {
        world.read("seen").matches("\"mark\"").count() > 14
    });
    world.ok("oc-monitor status");
    assert_eq!(pings(), 0);
}

#[test]
fn a_bad_ping_server_holds_nothing_up_and_its_url_stays_secret() {
    for reply_to_ping in [|| Reply::Silence, || Reply::Status(404, String::new())] {
        let (mut world, store) = quick_world();
        let pings = count_pings(&mut world, reply_to_ping);
        world.set("OC_STAGE_FILTER", "echo fetching $OC_PING_URL >&2; cat");
        world.ok("oc-monitor start");
        until("it pings", || pings() > 0);
        well(&world);
        store.append("s", &[reply("still here")]);
        world.telegram.sees("still here");
        let log = world.ok("oc-monitor stop; oc-monitor logs");
        assert!(log.contains("fetching"), "{log}");
        assert!(!log.contains("private-check"), "{log}");
    }
}

#[test]
fn start_refuses_bad_settings_and_restart_keeps_the_monitor_that_works() {
    let (world, _store) = quick_world();
    world
        .run("OC_REPORT_TIME=8:00 oc-monitor start")
        .ends(1, "OC_REPORT_AT");
    world.ok("oc-monitor start");
    for setting in ["OC_PING_URL", "OC_KEEPALIVE"] {
        world
            .run(&format!("{setting}=soon oc-monitor restart"))
            .ends(1, setting);
    }
    assert_eq!(status(&world)["running"], true);
}

#[test]
fn a_pipeline_is_kept_running_whichever_stage_dies() {
    let (world, store) = quick_world();
    world.script("bin/fragile", FRAGILE);
    world.script("bin/idle", "echo $$ >idle.pid; exec sleep 1000");
    world.write("broken", "");
    world.policy("[[pipeline]]\nname = 'inbox'\nrun = 'idle | fragile'");
    let monitor = world.start("exec oc-monitor run");
    unwell(&world, "pipeline");
    world.telegram.sees("pipeline inbox keeps dying");
    assert!(rang(&world, "🔴 A pipeline keeps dying"));
    assert!(monitor.err().contains("pipeline inbox: out of order"));
    store.append("s", &[reply("the feed goes on")]);
    world.telegram.sees("the feed goes on");

    world.ok("rm broken");
    world.telegram.sees("Pipeline inbox is running again");
    well(&world);
    assert!(world.ok("oc-monitor status").contains("inbox: running"));
    assert_eq!(status(&world)["restarts"], 0);
    assert_eq!(world.telegram.count("inbox keeps dying"), 1);

    let idle = world.read("idle.pid").trim().parse().unwrap();
    assert!(is_alive(idle));
    monitor.signal(Signal::KILL);
    until("it dies with the monitor", || !is_alive(idle));
}

#[test]
fn a_pipeline_needs_a_command_and_a_name_of_its_own() {
    let world = World::new();
    for (second, complaint) in [
        ("name = ' '\nrun = 'b'", ":4: this pipeline's name is blank"),
        ("name = 'b'\nrun = ''", ":4: pipeline \"b\" has nothing to"),
        ("name = 'a '\nrun = 'b'", ":4: two pipelines are named"),
    ] {
        let first = "name = 'a'\nrun = 'a'";
        world.policy(&format!("[[pipeline]]\n{first}\n[[pipeline]]\n{second}"));
        world.run("oc-health").ends(1, complaint);
    }
}

#[test]
fn oc_pulse_is_in_the_feed_only_if_there_is_a_gateway() {
    let mut world = World::new();
    world.unset("OC_STAGE_PULSE");
    let printed = |settings: &str| world.ok(&format!("{settings} oc-monitor run --print"));
    let pulse = "| oc-pulse --ack --name monitor | oc-health";
    assert!(!printed("").contains("oc-pulse"));
    assert!(printed("OPENCLAW_GATEWAY_URL=ws://127.0.0.1:1").contains(pulse));
    world.write(".openclaw/openclaw.json", "{}");
    assert!(printed("").contains(pulse));
    assert!(!printed("OC_STAGE_PULSE=off").contains("oc-pulse"));
    assert!(printed("OC_STAGE_PULSE=mine").contains("| mine | oc-health"));
}

#[test]
fn a_gateway_that_is_configured_after_the_start_is_watched() {
    let (mut world, store) = quick_world();
    let gateway = Gateway::start(RELEASES[0]);
    world.unset("OC_STAGE_PULSE");
    world.set("OPENCLAW_GATEWAY_PORT", &gateway.port.to_string());
    world.set("OPENCLAW_GATEWAY_TOKEN", GATEWAY_TOKEN);
    let _monitor = world.start("exec oc-monitor run");
    well(&world);
    assert!(!world.ok("oc-monitor logs").contains("oc-pulse"));

    world.write(".openclaw/openclaw.json", "{}");
    until("oc-pulse connects", || !gateway.calls("connect").is_empty());
    store.append("s", &[reply("still here")]);
    world.telegram.sees("still here");
    assert_eq!(status(&world)["restarts"], 0);
}
