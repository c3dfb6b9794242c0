//! oc-gate.

use crate::support::*;

/// Has oc-gate take one look at a probe that prints `value`.
fn look(world: &World, flags: &str, value: &str) -> Done {
    world.write("value", value);
    world.run(&format!("oc-gate --name api {flags} -- cat value"))
}

fn notice_texts(records: &[Value]) -> Vec<String> {
    pluck(records, "notice", "/text")
}

/// What oc-gate says at each look, as the probe prints one value after another.
fn looks(flags: &str, values: &[&str]) -> Vec<String> {
    let world = World::new();
    let mut said = Vec::new();
    for value in values {
        let done = look(&world, flags, value).ends(0, "");
        said.push(notice_texts(&parse(&done.out)).concat());
    }
    said
}

#[test]
fn only_a_change_is_said() {
    assert_eq!(
        looks("", &["200", "200\r\n", "503", "503"]),
        ["", "", "200 -> 503", ""]
    );
    assert_eq!(
        looks("--confirm 2", &["up", "down", "up", "down", "down"]),
        ["", "", "", "", "up -> down"]
    );
    let timed = [
        "2026-07-01T12:30:00Z pid 1 up",
        "2026-07-02T08:00:09Z pid 22 up",
        "Fri Dec 25 20:00:01 pid 3 down",
    ];
    assert_eq!(
        looks(r"--ignore-times --ignore 'pid \d+'", &timed),
        ["", "", "… … up -> … … down"]
    );
    assert_eq!(looks("", &["[32ms]", "[104ms]"]), ["", "[32ms] -> [104ms]"]);
    assert_eq!(
        looks("", &["PASSWORD=one1", "PASSWORD=two2"]),
        ["", "a masked secret changed"]
    );
}

#[test]
fn a_broken_probe_is_never_silence() {
    let world = World::new();
    look(&world, "", "200").ends(0, "");

    let first = world
        .run("oc-gate --name api -- ./missing")
        .ends(1, "cannot start ./missing");
    assert_eq!(first.out, "");

    let second = world
        .run("oc-gate --name api -- sh -c 'echo no >&2; exit 7'")
        .ends(1, "exit status: 7): no");
    assert!(second.out.contains("failed 2 times"));

    let third = look(&world, r"--expect '^\d+$'", "oops").ends(1, "does not match");
    assert_eq!(third.out, "");

    let recovery = parse(&look(&world, "", "200").out);
    assert_eq!(recovery.len(), 1);
    assert_eq!(recovery[0]["level"], "resolved");

    let stats = world.records("oc-gate --stats --turn-tokens 1000");
    assert_eq!(
        stats,
        [
            json!({ "type": "stats", "name": "api", "looks": 5, "changes": 0, "failures": 3, "turns_saved": 5, "tokens_saved": 5000 })
        ]
    );
}

#[test]
fn a_timeout_stops_the_whole_process_group() {
    let world = World::new();
    // On a busy machine the probe can be stopped before it has started its child.
    let mut milliseconds = 10;
    until("a probe has started a child", || {
        milliseconds *= 2;
        let probe = "sh -c 'sleep 600 & echo $! >new; mv new pid; wait'";
        world
            .run(&format!(
                "oc-gate --name slow --timeout {milliseconds}ms -- {probe}"
            ))
            .ends(1, "timed out after");
        world.path("pid").exists()
    });
    until("the grandchild is gone", || {
        !is_alive(world.read("pid").trim().parse().unwrap())
    });
}

#[test]
fn with_ack_a_change_fires_until_it_is_redeemed() {
    let world = World::new();
    look(&world, "--ack", "200");
    assert!(look(&world, "--ack", "503").out.contains("200 -> 503"));
    let again = look(&world, "--ack", "504").out;
    assert!(again.contains("200 -> 504"));
    world.pipe("oc-tail --commit", again);
    assert_eq!(look(&world, "--ack", "504").out, "");
}

#[test]
fn every_goes_on_looking() {
    let world = World::new();
    let gate = world.start(
        "oc-gate --name n --every 10ms -- sh -c 'echo >>looks; expr $(wc -l <looks) / 3 + 1'",
    );
    assert_eq!(
        notice_texts(&gate.sees("2 -> 3"))[..2],
        ["1 -> 2", "2 -> 3"]
    );
}

#[test]
fn a_trigger_keeps_no_state_and_its_state_is_small() {
    let world = World::new();
    let mut state = json!(null);
    // This does what OpenClaw does, and returns the message if the trigger fired.
    let mut trigger = |value: &str| {
        let flags = format!("--output trigger --previous '{state}'");
        let answer = parse(&look(&world, &flags, value).ends(0, "").out).remove(0);
        state = answer["state"].clone();
        assert!(state.to_string().len() < 16_000);
        if answer["fire"] == true {
            Some(answer["message"].as_str().unwrap().to_owned())
        } else {
            None
        }
    };

    let long = "a'b".repeat(99_999);
    assert_eq!(trigger(&long), None);
    assert_eq!(trigger(&long), None);
    assert_eq!(
        trigger(&format!("{long}!")).unwrap(),
        "api: changed, after its first 9000 bytes"
    );
    trigger("up");
    assert_eq!(trigger("down").unwrap(), "api: up -> down");
    assert!(!world.path(".local").exists());
}

#[test]
fn a_payload_exits_0_with_nothing_on_stderr() {
    let world = World::new();
    let payload =
        |probe: &str| world.ok(&format!("oc-gate --name api --output payload -- {probe}"));
    assert_eq!(payload("echo 1"), "NO_REPLY\n");
    assert_eq!(payload("echo 2"), "api: 1 -> 2\n");
    assert_eq!(payload("echo 2"), "NO_REPLY\n");
    assert_eq!(
        payload("false"),
        "api: The probe failed: false failed (exit status: 1)\n"
    );
}

#[test]
fn a_burst_is_one_notice_and_the_overflow_is_counted() {
    let world = World::new();
    let log: String = (0..500)
        .map(|number| format!("ok\n{{\"type\":\"log\",\"level\":\"ERROR {number}\"}}\n"))
        .collect();
    let notices = parse(&world.pipe("oc-gate --match 'ERROR|FATAL' --max-bytes 100", log));
    assert_eq!(notices.len(), 1, "{notices:?}");
    let text = notices[0]["text"].as_str().unwrap();
    assert!(text.ends_with("ERROR 2\"}\n… and 497 more lines"), "{text}");
}

#[test]
fn every_line_of_text_output_is_marked() {
    let world = World::new();
    assert_eq!(
        world.pipe("oc-gate --name log --output text", "a\nb\n"),
        "[oc-gate log] a\n[oc-gate log] b\n"
    );
}

#[test]
fn acks_wait_for_their_batch() {
    let event =
        |text: &str| json!({ "type": "event", "kind": "assistant", "text": text, "ack": [text] });
    let world = World::new();
    let mut gate = world.start("oc-gate --match ERROR --quiet 1h");
    gate.send(&[event("before")]);
    assert_eq!(
        gate.sees("before"),
        [json!({ "type": "mark", "ack": ["before"] })]
    );
    gate.send(&[event("ERROR"), event("after")]);
    let out = parse(&gate.finish().out);
    assert_eq!(out.len(), 2);
    assert_eq!(out[1]["text"], "ERROR");
    assert_eq!(out[1]["ack"], json!(["ERROR", "after"]));
}

#[test]
fn a_watchers_own_turns_never_match() {
    let event = |key: &str, parent: Option<&str>, kind: &str, text: &str| {
        let session = json!({ "key": key, "parent": parent });
        json!({ "type": "event", "kind": kind, "text": text, "session": session })
    };
    let events = [
        event(
            "agent:a:hook:1",
            None,
            "assistant",
            "ERROR in a webhook's turn",
        ),
        event("agent:a:cron:2", None, "system", "[oc-gate log] ERROR"),
        event("agent:a:cron:2", None, "assistant", "ERROR, it says"),
        event(
            "agent:a:subagent:3",
            Some("agent:a:cron:2"),
            "assistant",
            "ERROR in its child",
        ),
        event("agent:a:main", None, "assistant", "a real ERROR"),
    ];
    let out = World::new().filter("oc-gate --match ERROR", &events);
    assert_eq!(notice_texts(&out), ["agent:a:main: a real ERROR"]);
}

#[test]
fn a_match_far_along_a_line_is_shown_with_secrets_masked() {
    let key = format!("sk-{}", "a1".repeat(9000));
    let event = json!({
        "type": "event",
        "kind": "user",
        "text": format!("{key} ERROR"),
        "session": { "key": &key[..40] },
    });
    let out = World::new().filter("oc-gate --match ERROR", &[event]);
    assert_eq!(notice_texts(&out), ["***: …*** ERROR"]);
}

#[test]
fn pass_fail_tells_only_of_a_change_between_the_two() {
    let said = looks(
        "--pass-fail --expect ok",
        &["ok 1", "ok 2", "bad 3", "bad 4", "ok 5"],
    );
    let failure = r#"pass -> fail: the output does not match --expect: "bad 3""#;
    assert_eq!(said, ["", "", failure, "", "fail -> pass"]);
    assert_eq!(
        looks(
            "--pass-fail --expect ok --confirm 2",
            &["bad 1", "ok", "bad 2", "bad 3"]
        ),
        ["", "", "", failure]
    );
}

#[test]
fn pass_fail_tells_of_a_first_failure_but_a_missing_command_is_a_broken_probe() {
    let world = World::new();
    let down = "--pass-fail -- sh -c 'echo refused >&2; exit 7'";
    let first = world.records(&format!("oc-gate --name api {down}"));
    assert_eq!(
        notice_texts(&first),
        ["pass -> fail: sh failed (exit status: 7): refused"]
    );
    assert_eq!(world.ok(&format!("oc-gate --name api {down}")), "");
    let trigger = world.records(&format!("oc-gate --output trigger {down}"));
    assert_eq!(trigger[0]["fire"], true);
    world
        .run("oc-gate --name typo --pass-fail -- ./no-such-probe")
        .ends(1, "cannot start");
}
