//! oc-gate.

use crate::support::*;

fn look(world: &World, flags: &str, value: &str) -> Done {
    world.write("value", value);
    world.run(&format!("oc-gate --name api {flags} -- cat value"))
}

fn looks(flags: &str, values: &[&str]) -> Vec<String> {
    let world = World::new();
    values
        .iter()
        .map(|value| {
            pluck(
                &parse(&look(&world, flags, value).ends(0, "").out),
                "notice",
                "/text",
            )
            .concat()
        })
        .collect()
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
    assert_eq!(
        world
            .run("oc-gate --name api -- ./missing")
            .ends(1, "cannot start ./missing")
            .out,
        ""
    );
    assert!(
        world
            .run("oc-gate --name api -- sh -c 'echo no >&2; exit 7'")
            .ends(1, "exit status: 7): no")
            .out
            .contains("failed 2 times")
    );
    assert_eq!(
        look(&world, r"--expect '^\d+$'", "oops")
            .ends(1, "does not match")
            .out,
        ""
    );
    let mended = parse(&look(&world, "", "200").out);
    assert_eq!((mended.len(), &mended[0]["level"]), (1, &json!("resolved")));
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
        pluck(&gate.sees("2 -> 3"), "notice", "/text")[..2],
        ["1 -> 2", "2 -> 3"]
    );
}

#[test]
fn a_trigger_keeps_no_state_and_its_state_is_small() {
    let (world, mut state, mut fired) = (World::new(), json!(null), Vec::new());
    for value in [
        "a'b".repeat(99_999),
        "a'b".repeat(99_999),
        "a'b".repeat(99_999) + "!",
        "up".into(),
        "down".into(),
    ] {
        let verdict = parse(
            &look(
                &world,
                &format!("--output trigger --previous '{state}'"),
                &value,
            )
            .ends(0, "")
            .out,
        )
        .remove(0);
        state = verdict["state"].clone();
        assert!(state.to_string().len() < 16_000);
        fired.push(
            (verdict["fire"] == true).then(|| verdict["message"].as_str().unwrap().to_owned()),
        );
    }
    assert_eq!(
        (&fired[..3], &fired[4]),
        (
            &[
                None,
                None,
                Some("api: changed, after its first 9000 bytes".into())
            ][..],
            &Some("api: up -> down".into())
        )
    );
    assert!(!world.path(".local").exists());
}

#[test]
fn a_payload_exits_0_with_nothing_on_stderr() {
    let world = World::new();
    let said = ["echo 1", "echo 2", "echo 2", "false"]
        .map(|probe| world.ok(&format!("oc-gate --name api --output payload -- {probe}")));
    assert_eq!(
        said,
        [
            "NO_REPLY\n",
            "api: 1 -> 2\n",
            "NO_REPLY\n",
            "api: The probe failed: false failed (exit status: 1)\n"
        ]
    );
}

#[test]
fn a_burst_is_one_notice_and_the_overflow_is_counted() {
    let world = World::new();
    let log: String = (0..500)
        .map(|number| format!("ok\n{{\"type\":\"log\",\"level\":\"ERROR {number}\"}}\n"))
        .collect();
    let notices = parse(&world.pipe("oc-gate --match 'ERROR|FATAL' --max-bytes 100", log));
    assert!(
        notices.len() == 1
            && notices[0]["text"]
                .as_str()
                .unwrap()
                .ends_with("ERROR 2\"}\n… and 497 more lines"),
        "{notices:?}"
    );
    assert_eq!(
        world.pipe("oc-gate --name log --output text", "a\nb\n"),
        "[oc-gate log] a\n[oc-gate log] b\n"
    );
}

#[test]
fn tokens_wait_for_their_batch() {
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
    assert_eq!(
        (out.len(), &out[1]["text"], &out[1]["ack"]),
        (2, &json!("ERROR"), &json!(["ERROR", "after"]))
    );
}

#[test]
fn a_watchers_own_turns_never_match() {
    let event = |key: &str, parent: Option<&str>, kind: &str, text: &str| json!({ "type": "event", "kind": kind, "text": text, "session": { "key": key, "parent": parent } });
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
    assert_eq!(
        pluck(
            &World::new().filter("oc-gate --match ERROR", &events),
            "notice",
            "/text"
        ),
        ["agent:a:main: a real ERROR"]
    );
}

#[test]
fn a_match_far_along_a_line_is_shown_with_secrets_masked() {
    let key = format!("sk-{}", "a1".repeat(9000));
    let event = json!({ "type": "event", "kind": "user", "text": format!("{key} ERROR"), "session": { "key": &key[..40] } });
    assert_eq!(
        pluck(
            &World::new().filter("oc-gate --match ERROR", &[event]),
            "notice",
            "/text"
        ),
        ["***: …*** ERROR"]
    );
}
