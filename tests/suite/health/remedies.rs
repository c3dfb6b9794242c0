//! What alerts offer a person, and what keeps a quiet session or agent from ringing.

use super::*;

fn looping() -> Vec<Value> {
    let calls = (0..5).flat_map(|_| call(1, "exec", "make", "same"));
    let on_alpha = |event| with(event, json!({ "host": "alpha" }));
    calls.map(on_alpha).collect()
}

#[test]
fn with_owners_an_alert_has_buttons_and_no_shell_advice() {
    let mut world = World::new();
    world.set("OWNERS", "1001");
    let records = looping();
    let out = world.filter("oc-health", &records);
    let alert = out.iter().find(|record| record["type"] == "alert").unwrap();
    let stop = json!({
        "type": "command",
        "action": "stop",
        "session": { "id": "s", "key": MAIN },
        "host": "alpha",
        "as_of": records.last().unwrap()["ts"],
    });
    assert_eq!(
        alert["actions"],
        json!([{ "label": "Stop", "command": stop }])
    );
    assert!(!alert["text"].to_string().contains('`'), "{alert}");

    let out = world.filter("oc-health --no-state", &[context(75), context(5)]);
    let buttons = &out[0]["actions"];
    assert_eq!(buttons[0]["label"], "Compact");
    assert_eq!(buttons[0]["command"]["ask"], json!(null));
    assert_eq!(buttons[1]["label"], "Reset");
    assert_eq!(buttons[1]["command"]["ask"], true);
    assert!(!out[0]["text"].to_string().contains("oc-clean"));
    assert_eq!(out[2]["level"], "resolved");
    assert_eq!(out[2]["actions"], json!(null));
}

#[test]
fn without_owners_an_alert_names_a_command_that_any_session_has() {
    let said = raises("", &looping(), &["loop warning"]);
    assert!(
        said.ends_with("`oc-sessions stop agent:main:main`"),
        "{said}"
    );
}

#[test]
fn an_open_approval_is_no_stall_even_after_a_restart() {
    let world = World::new();
    let approval = |state: &str, minutes| {
        json!({
            "type": "approval", "id": "a1", "state": state, "ts": minutes_ago(minutes),
            "expires": minutes_ago(-10), "session": { "key": MAIN },
        })
    };
    let [call_without_result, _] = call(50, "exec", "deploy", "");
    let command = json!({ "type": "command", "action": "a later one" });
    let input = [call_without_result, approval("open", 50), command];
    assert_eq!(world.filter("oc-health", &input), input);
    assert_eq!(world.ok("oc-health"), "");

    let after_answer = world.filter("oc-health", &[approval("allowed", 20)]);
    assert_eq!(alerts(&after_answer), ["stall warning"]);
}

#[test]
fn no_heartbeat_is_missed_when_openclaw_is_set_to_send_none() {
    let stopped = [180, 150, 120, 90].map(heartbeat);
    let raised_with = |heartbeat: Value| {
        let world = World::new();
        let config = json!({ "agents": { "defaults": { "heartbeat": heartbeat } } });
        world.write(".openclaw/openclaw.json", config.to_string());
        alerts(&world.filter("oc-health", &stopped))
    };
    let hours_from_now = |start: i64, end: i64| {
        // Tokyo is nine hours ahead of UTC, in which a time is written.
        let clock = |hours: i64| minutes_ago(-60 * (hours + 9)).to_string()[11..16].to_owned();
        let window = json!({ "start": clock(start), "end": clock(end), "timezone": "Asia/Tokyo" });
        json!({ "activeHours": window })
    };
    assert_eq!(raised_with(hours_from_now(-4, 1)), ["heartbeat warning"]);
    assert!(raised_with(hours_from_now(-4, -1)).is_empty());
    assert!(raised_with(json!({ "every": "0m" })).is_empty());
    assert!(raised_with(json!({ "every": "2h" })).is_empty());
}

#[test]
fn an_old_transcript_that_the_index_has_left_behind_raises_nothing() {
    let without_key = |minutes| {
        let mut failure = event(minutes, "error", "Connection error.");
        failure["session"] = json!({ "id": "old" });
        failure
    };
    let healthy = event(0, "assistant", "None.");
    raises("", &[without_key(30), healthy.clone()], &[]);
    raises("", &[without_key(30)], &["failure critical"]);
    raises("", &[without_key(1), healthy], &["failure critical"]);
}
