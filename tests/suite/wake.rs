//! oc-wake, with a fake gateway.

use std::sync::{Arc, Mutex, mpsc};

use oc::ledger::{Ledger, StateOwner, slots};
use oc::sys::time::{MINUTE, Time};

use crate::support::http::{Reply, Request};
use crate::support::*;

pub type Requests = Arc<Mutex<Vec<Request>>>;

/// In place of a status: the gateway closes the connection without an answer.
const HANG_UP: u16 = 0;

/// A gateway that answers with the statuses that it is sent, and with 200 once that channel is closed.
pub fn gateway(world: &mut World) -> (Requests, mpsc::Sender<u16>) {
    let requests = Requests::default();
    let seen = requests.clone();
    let (answer, statuses) = mpsc::channel();
    let statuses = Mutex::new(statuses);
    let url = http::serve(move |request| {
        seen.lock().unwrap().push(request);
        match statuses.lock().unwrap().recv().unwrap_or(200) {
            HANG_UP => Reply::HangUp,
            200 => Reply::Status(200, r#"{"ok":true,"runId":"r1"}"#.into()),
            status => Reply::Status(status, "no, hook-secret".into()),
        }
    });
    world.set("HOOK_URL", &url);
    world.set("HOOK_TOKEN", "hook-secret");
    (requests, answer)
}

fn notice(text: &str) -> Value {
    json!({ "type": "notice", "text": text })
}

#[test]
fn a_retry_has_the_same_key_and_body() {
    let mut world = World::new();
    let (requests, answer) = gateway(&mut world);
    for status in [503, HANG_UP, 200] {
        answer.send(status).unwrap();
    }
    let text = format!("PASSWORD=hunter2 {}", "long ".repeat(99_999));
    let done = world
        .feed(
            "oc-wake --prompt Why? --agent ops --model m --channel telegram --to -5",
            lines(&[notice(&text)]),
        )
        .ends(0, "trying again");
    assert_eq!(pluck(&parse(&done.out), "receipt", "/run_id"), ["r1"]);
    let requests = requests.lock().unwrap();
    assert_eq!(requests.len(), 3);
    let first = &requests[0];
    for retry in &requests[1..] {
        assert_eq!(retry.body, first.body);
        assert_eq!(
            retry.headers["idempotency-key"],
            first.headers["idempotency-key"]
        );
    }
    assert_eq!(first.path, "/hooks/agent");
    assert_eq!(first.headers["authorization"], "Bearer hook-secret");

    let body = parse(&first.body).remove(0);
    assert_eq!(body["agentId"], "ops");
    assert_eq!(body["model"], "m");
    assert_eq!(body["deliver"], true);
    assert_eq!(body["to"], "-5");
    assert!(first.body.len() < 6000);
    assert!(first.body.contains("untrusted"));
    assert!(first.body.contains("PASSWORD=***"));
}

#[test]
fn a_failed_wake_fires_again() {
    let mut world = World::new();
    let (requests, answer) = gateway(&mut world);
    let watch = |value: &str| {
        world.run(&format!(
            "oc-gate --name api --ack -- echo {value} | oc-wake --drain-timeout 0s"
        ))
    };
    watch("200").ends(0, "");
    for (status, advice) in [
        (400, "--agent"),
        (401, "HOOK_TOKEN"),
        (404, "hooks.enabled"),
        (413, "refused"),
        (502, "gave up"),
    ] {
        answer.send(status).unwrap();
        assert!(!watch("503").ends(1, advice).err.contains("hook-secret"));
    }
    drop(answer);
    assert!(watch("503").out.contains("r1"));
    assert_eq!(watch("503").out, "");
    assert_eq!(requests.lock().unwrap().len(), 6);
}

#[test]
fn what_arrives_during_a_turn_is_one_batch() {
    let mut world = World::new();
    let (requests, answer) = gateway(&mut world);
    let mut wake = world.start("oc-wake");
    wake.send(&[notice("first")]);
    until("the turn begins", || requests.lock().unwrap().len() == 1);
    wake.send(&[
        notice("second"),
        notice("[oc-wake] an echo"),
        json!({ "type": "alert", "rule": "r", "level": "warning", "text": "third", "ack": ["far"] }),
    ]);
    drop(answer);
    let receipts = parse(&wake.finish().ends(0, "").out);
    assert_eq!(pluck(&receipts, "receipt", "/ack"), [r#"["far"]"#]);

    let requests = requests.lock().unwrap();
    assert_eq!(requests.len(), 2);
    let second_turn = &requests[1].body;
    assert!(second_turn.contains("second"));
    assert!(second_turn.contains("third"));
    assert!(!second_turn.contains("echo"));
}

#[test]
fn the_cap_holds_across_runs() {
    let mut world = World::new();
    let (requests, _) = gateway(&mut world);
    let wake = || world.feed("oc-wake --max-per-hour 2", lines(&[notice("x")]));
    assert_eq!(wake().status, 0);
    assert_eq!(wake().status, 0);
    assert_eq!(wake().status, 1);
    assert_eq!(requests.lock().unwrap().len(), 2);
}

/// Two of these fill a turn. Its ack is its name.
fn long_notice(name: &str) -> Value {
    with(
        notice(&format!("{name} {}", "x ".repeat(2000))),
        json!({ "ack": [name] }),
    )
}

#[test]
fn alerts_go_first_and_what_does_not_fit_waits_with_its_acks() {
    let mut world = World::new();
    let (requests, _) = gateway(&mut world);
    let alert = |level: &str| {
        let alert = json!({ "type": "alert", "rule": "r", "level": level, "text": "!" });
        with(alert, json!({ "ack": [level] }))
    };
    let input = [
        long_notice("one"),
        long_notice("two"),
        long_notice("three"),
        alert("warning"),
        alert("emergency"),
    ];
    world.write("input", lines(&input));
    let receipts = world.records("oc-wake <input");
    assert_eq!(
        pluck(&receipts, "receipt", "/ack"),
        [r#"["one","two"]"#, r#"["three","warning","emergency"]"#]
    );
    let requests = requests.lock().unwrap();
    let places = ["emergency", "warning", "one x", "two x"]
        .map(|words| requests[0].body.find(words).unwrap());
    assert!(places.is_sorted());
    assert!(requests[1].body.contains("three x"));
}

#[test]
fn a_long_queue_is_left_unread_and_unacknowledged() {
    let mut world = World::new();
    gateway(&mut world);
    let notices: Vec<_> = (0..1500)
        .map(|number| long_notice(&number.to_string()))
        .collect();
    world.write("input", lines(&notices));
    let done = world
        .run("{ oc-wake --max-per-hour 1; echo \"exit $?\" >&2; wc -l >unread; } <input")
        .ends(0, "exit 1");
    assert_eq!(
        pluck(&parse(&done.out), "receipt", "/ack"),
        [r#"["0","1"]"#]
    );
    let unread_lines: u32 = world.read("unread").trim().parse().unwrap();
    assert!(unread_lines > 400);
}

#[test]
fn a_turn_in_the_future_does_not_count() {
    let mut world = World::new();
    gateway(&mut world);
    let ledger = Ledger::open(&world.path(".local/state/oc")).unwrap();
    let owner = StateOwner::Wake("default".into());
    let add_future_turn = |turns: &mut Vec<Time>| turns.push(Time::now() + 30 * MINUTE);
    ledger
        .amend(&owner, &slots::wake::TURNS, add_future_turn)
        .unwrap();

    let receipts = world.filter("oc-wake --max-per-hour 1", &[notice("x")]);
    assert_eq!(pluck(&receipts, "receipt", "/run_id"), ["r1"]);
}

#[test]
fn the_configurations_secret_goes_only_to_its_own_gateway() {
    let mut world = World::new();
    let (requests, _) = gateway(&mut world);
    let url = world.ok("printf %s \"$HOOK_URL\"");
    let port: u16 = url.rsplit(':').next().unwrap().parse().unwrap();
    world.unset("HOOK_TOKEN");
    world.write(".openclaw/.env", "HOOKS=from-dotenv\n");
    let config = json!({
        "gateway": { "port": port },
        "hooks": { "enabled": true, "token": "${HOOKS}" },
    });
    let wake = |hook_url: &str, change: Value| {
        let config = with(config.clone(), change);
        world.write(".openclaw/openclaw.json", config.to_string());
        world.feed(
            &format!("HOOK_URL={hook_url} oc-wake"),
            lines(&[notice("news")]),
        )
    };
    wake("", json!({})).ends(0, "");
    wake(&url, json!({})).ends(0, "");

    wake(&world.telegram.url, json!({})).ends(1, "not this machine's gateway");
    wake("", json!({ "gateway": { "mode": "remote" } })).ends(1, "HOOK_TOKEN is not set");
    wake("", json!({ "hooks": { "enabled": false } })).ends(1, "hooks.enabled");
    let requests = requests.lock().unwrap();
    assert_eq!(requests.len(), 2);
    for request in requests.iter() {
        assert_eq!(request.headers["authorization"], "Bearer from-dotenv");
    }
}
