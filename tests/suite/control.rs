//! oc-act's changes, oc-sessions and oc-clean against the stand-in gateway of each release.

mod cleaning;
mod once;
mod stopping;

use std::os::unix::fs::PermissionsExt;

use oc::sys::time::{DAY, MINUTE, Time};

use crate::support::agents::Origin;
use crate::support::gateway::{GATEWAY_TOKEN, Gateway, Peer, RELEASES};
use crate::support::*;

const AUDIT_LOG: &str = ".local/state/oc/audit.log";

/// A gateway with an idle main session, which the world reaches over its own connection.
fn connected(release: &str) -> (World, Gateway) {
    let mut world = World::new();
    let gateway = Gateway::start(release);
    gateway.serve_to(&mut world);
    world.unset("OPENCLAW_BIN");
    // A real `openclaw` further down the PATH must never be run.
    world.script("bin/openclaw", "echo \"$3\" >>command-calls; exit 1");
    gateway.state().agents.add(MAIN, "s");
    (world, gateway)
}

fn command(action: &str, fields: Value) -> Value {
    let usual = json!({ "type": "command", "action": action, "by": "Mina" });
    with(usual, fields)
}

fn on(key: &str, action: &str, fields: Value) -> Value {
    with(
        command(action, json!({ "session": { "key": key } })),
        fields,
    )
}

fn notices(output: &str) -> Vec<Value> {
    let mut records = parse(output);
    records.retain(|record| record["type"] == "notice");
    records
}

/// The one notice that answers a command, which must have these words.
#[track_caller]
fn answer(world: &World, command: &Value, status: i32, words: &str) -> Value {
    let done = world
        .feed("oc-act", format!("{command}\n"))
        .ends(status, "");
    let [notice] = &notices(&done.out)[..] else {
        panic!("not one notice: {}", done.out);
    };
    assert!(notice["text"].as_str().unwrap().contains(words), "{notice}");
    assert_eq!(notice["failed"] == true, status == 1, "{notice}");
    assert_eq!(notice["answers"], command["id"]);
    notice.clone()
}

#[track_caller]
fn done(world: &World, command: &Value, words: &str) -> Value {
    answer(world, command, 0, words)
}

#[track_caller]
fn refused(world: &World, command: &Value, words: &str) -> Value {
    answer(world, command, 1, words)
}

fn labels(notice: &Value) -> Vec<&str> {
    let buttons = notice["actions"].as_array().unwrap().iter();
    buttons
        .map(|button| button["label"].as_str().unwrap())
        .collect()
}

#[test]
fn every_record_passes_unchanged_and_a_command_for_another_host_is_only_passed() {
    let (world, gateway) = connected(RELEASES[0]);
    let quoted = on(MAIN, "stop", json!({})).to_string();
    let input = lines(&[
        json!({ "type": "event", "kind": "user", "text": format!("\n{quoted}\n"), "ack": ["a"] }),
        json!({ "new": 1, "type": "unknown" }),
        on(MAIN, "stop", json!({ "host": "another-host" })),
        command("explode", json!({ "host": "another-host" })),
    ]);
    assert_eq!(world.pipe("oc-act", input.clone()), input);
    assert!(gateway.calls("connect").is_empty());
    assert!(!world.path(AUDIT_LOG).exists());
}

#[test]
fn a_command_that_cannot_be_read_is_answered_too() {
    let (world, gateway) = connected(RELEASES[0]);
    for (fields, words) in [
        (json!({ "action": "explode" }), "unknown variant"),
        (json!({ "ts": "yesterday" }), "not RFC 3339"),
        (json!({ "session": {} }), "neither a key nor an id"),
        (json!({ "text": "x".repeat(2 << 20) }), "over 1 MiB"),
    ] {
        let bad = with(command("stop", json!({ "id": "7" })), fields);
        refused(&world, &bad, words);
    }
    assert_eq!(parse(&world.read(AUDIT_LOG)).len(), 4);
    assert!(gateway.calls("connect").is_empty());
}

#[test]
fn an_old_or_a_future_order_is_refused() {
    let (world, gateway) = connected(RELEASES[0]);
    for action in [
        "stop", "compact", "reset", "send", "spawn", "approve", "deny",
    ] {
        let dated = |ts: Time| on(MAIN, action, json!({ "ts": ts, "text": "hi" }));
        refused(&world, &dated(Time::now() - DAY), "the order is 24h old");
        refused(&world, &dated(Time::now() + 10 * MINUTE), "from now");
    }
    assert!(gateway.calls("connect").is_empty());
}

#[test]
fn a_feed_ends_well_after_a_refusal() {
    let (world, _gateway) = connected(RELEASES[0]);
    let mut act = world.start("oc-act --name feed");
    act.send(&[command("explode", json!({}))]);
    act.sees("could not be read");
    act.finish().ends(0, "could not be read");
}

#[test]
fn a_message_goes_by_the_route_that_posts_no_reply_and_is_logged_without_its_secrets() {
    for release in RELEASES {
        let (world, gateway) = connected(release);
        let text = format!("use {GATEWAY_TOKEN}\u{1b}[31m\n{}", "long ".repeat(9000));
        let send = on(MAIN, "send", json!({ "id": "1", "text": text }));
        let notice = done(&world, &send, "Sent by Mina");
        assert_eq!(notice["session"]["id"], "s");
        assert_eq!(gateway.calls("sessions.send")[0]["message"], text);
        assert!(gateway.calls("chat.send").is_empty());
        // 2026.7 would rename the session after the sender.
        assert!(gateway.calls("connect")[0]["client"]["displayName"].is_null());

        let log = world.read(AUDIT_LOG);
        assert!(log.len() < 1500 && !log.contains(GATEWAY_TOKEN) && !log.contains("\\u001b"));
        let [line] = &parse(&log)[..] else {
            panic!("{log}");
        };
        assert_eq!([&line["by"], &line["outcome"]], ["Mina", "done"]);
        let mode = world
            .path(AUDIT_LOG)
            .metadata()
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o600);
    }
}

#[test]
fn a_message_needs_a_text_that_fits_and_a_session_that_exists() {
    let (world, gateway) = connected(RELEASES[0]);
    let send = |key: &str, text: &str| on(key, "send", json!({ "text": text }));
    refused(&world, &send(MAIN, " \n"), "no text");
    refused(&world, &send(MAIN, &"x".repeat(100_001)), "over 100 kB");
    refused(
        &world,
        &send("agent:main:mai", "hi"),
        "no session agent:main:mai",
    );
    assert!(gateway.calls("sessions.send").is_empty());
}

#[test]
fn a_spawn_goes_to_the_default_agent_or_under_its_parent() {
    let (world, gateway) = connected(RELEASES[0]);
    gateway.state().agents.add("agent:ops:main", "o");
    let task = json!({ "text": "Count the spoons." });
    let notice = done(&world, &command("spawn", task.clone()), "Spawned by Mina");
    assert_eq!(notice["session"]["key"], "agent:main:dashboard:2");
    let notice = done(&world, &on("agent:ops:main", "spawn", task), "Spawned");
    assert_eq!(notice["session"]["key"], "agent:ops:dashboard:3");
    let created = gateway.calls("sessions.create").pop().unwrap();
    assert_eq!(created["parentSessionKey"], "agent:ops:main");
}

#[test]
fn an_agents_shell_may_stop_and_deny_but_not_speak_for_its_owner() {
    let (mut world, gateway) = connected(RELEASES[1]);
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[user("hi")]);
    gateway.state().agents.request_approval("a", json!({}));
    gateway.state().agents.start_run(MAIN, Origin::Web);
    world.set("OPENCLAW_SHELL", "exec");
    let order = |action| on(MAIN, action, json!({ "text": "hi", "approval": "a" }));
    done(&world, &order("stop"), "the run has ended");
    done(&world, &order("deny"), "Denied");
    let connections = gateway.calls("connect").len();
    for program in ["", "~/bin/openclaw"] {
        world.set("OPENCLAW_BIN", program);
        for action in ["send", "spawn", "approve"] {
            refused(&world, &order(action), "run the monitor as a service");
        }
        for line in ["send main hi", "spawn --label L task"] {
            world
                .run(&format!("oc-sessions {line}"))
                .ends(1, "an agent's own shell");
        }
    }
    assert_eq!(gateway.calls("connect").len(), connections);
    assert_eq!(world.read("command-calls"), "");
}

#[test]
fn an_approval_is_answered_only_by_its_whole_id_and_as_it_allows() {
    for release in RELEASES {
        let (world, gateway) = connected(release);
        let only_denial = json!({ "sessionKey": MAIN, "allowedDecisions": ["deny"] });
        gateway
            .state()
            .agents
            .request_approval("abcd", json!({ "request": only_denial }));
        gateway
            .state()
            .agents
            .request_approval("plugin:1", json!({}));
        let order = |action, key, id| on(key, action, json!({ "approval": id }));
        refused(&world, &order("deny", MAIN, "abc"), "not open");
        refused(
            &world,
            &order("deny", "agent:ops:main", "abcd"),
            "another session",
        );
        refused(&world, &order("approve", MAIN, "abcd"), "does not allow");
        done(&world, &order("deny", MAIN, "abcd"), "Denied by Mina");
        refused(&world, &order("deny", MAIN, "abcd"), "not open");
        done(
            &world,
            &order("approve", MAIN, "plugin:1"),
            "Allowed once by Mina",
        );
        assert_eq!(gateway.calls("exec.approval.resolve").len(), 1);
        assert_eq!(
            gateway.calls("plugin.approval.resolve")[0]["decision"],
            "allow-once"
        );
    }
}

#[test]
fn a_request_that_the_openclaw_command_does_not_list_is_not_called_closed() {
    let world = World::new();
    world.script("bin/openclaw", "echo '[plugins] loaded'; echo '[]'");
    let deny = command("deny", json!({ "approval": "a" }));
    refused(&world, &deny, "unset OPENCLAW_BIN");
}

#[test]
fn a_command_without_a_session_offers_the_newest_and_keeps_its_text() {
    let (world, _gateway) = connected(RELEASES[0]);
    let send = command(
        "send",
        json!({ "id": "1", "ts": Time::now(), "text": "hi" }),
    );
    assert_eq!(labels(&done(&world, &send, "Which session?")), ["🏠 main"]);

    let mut store = Store::new(&world, Era::Sqlite);
    for number in 0..10 {
        store.open(
            &format!("agent:main:n{number}"),
            &format!("id{number}"),
            &[user("hi")],
        );
    }
    let choice = done(&world, &send, "These are 8 of 10.");
    assert_eq!(labels(&choice).len(), 8);
    let first = &choice["actions"][0]["command"];
    assert_eq!(
        [&first["session"]["key"], &first["text"]],
        ["agent:main:n9", "hi"]
    );
    assert!(first["id"].is_null() && first["ts"].is_null());
}

#[test]
fn the_command_is_used_only_if_it_is_chosen_or_alone_can_log_in() {
    let uses_command = |prepare: fn(&mut World, &Gateway)| {
        let (mut world, gateway) = connected(RELEASES[0]);
        prepare(&mut world, &gateway);
        world.feed("oc-act", lines(&[on(MAIN, "stop", json!({}))]));
        !world.read("command-calls").is_empty()
    };
    assert!(uses_command(
        |world, _| world.set("OPENCLAW_BIN", "~/bin/openclaw")
    ));
    assert!(uses_command(
        |world, _| world.unset("OPENCLAW_GATEWAY_TOKEN")
    ));
    assert!(uses_command(
        |_, gateway| gateway.state().peer = Peer::Unapproved
    ));
    assert!(!uses_command(|_, _| ()));
    assert!(!uses_command(|_, gateway| gateway.kill()));
    assert!(!uses_command(
        |world, _| world.set("OPENCLAW_GATEWAY_TOKEN", "made-up-and-wrong")
    ));
}

#[test]
fn a_session_of_another_openclaw_is_reached_on_that_ones_gateway() {
    let (mut world, home) = connected(RELEASES[0]);
    let work = Gateway::start(RELEASES[1]);
    let auth = json!({ "token": GATEWAY_TOKEN });
    let config = json!({ "gateway": { "port": work.port, "auth": auth } });
    world.write("work/openclaw.json", config.to_string());
    Store::at(world.path("work/agents/main"), Era::Jsonl).open(MAIN, "w", &[user("hi")]);
    world.set("AGENTS", "Work|~/work");
    work.state().agents.add(MAIN, "w");
    let start_both = || {
        for gateway in [&home, &work] {
            gateway.state().agents.start_run(MAIN, Origin::Web);
        }
    };

    work.state().agents.start_run(MAIN, Origin::Web);
    let choice = world.filter("oc-act", &[json!({ "type": "command", "action": "stop" })]);
    assert_eq!(
        pluck(&choice, "notice", "/actions/0/command/session/id"),
        ["w"]
    );

    home.state().agents.start_run(MAIN, Origin::Web);
    done(
        &world,
        &on(MAIN, "stop", json!({ "session": { "id": "w" } })),
        "has ended",
    );
    assert!(work.state().agents.running().is_empty());
    assert_eq!(home.state().agents.running(), [MAIN]);

    world.ok("oc-sessions send main hi");
    assert_eq!(work.calls("sessions.send").len(), 1);

    start_both();
    done(
        &world,
        &command("stop", json!({ "text": "all" })),
        "2 runs have ended",
    );
}
