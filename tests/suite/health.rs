//! oc-health.

use oc::ledger::{Family, Ledger, StateOwner, slots};
use oc::sys::time::Time;

use crate::support::*;

/// An event in the main session, so many minutes ago.
fn event(minutes: i64, kind: &str, text: &str) -> Value {
    let at = tick();
    json!({ "type": "event", "kind": kind, "text": text, "id": at.to_string(), "ts": Time(at - minutes * 60_000), "session": { "id": "s", "key": MAIN } })
}

fn usage(minutes: i64, model: &str, tokens: u64) -> Value {
    with(
        event(minutes, "usage", ""),
        json!({ "model": model, "usage": { "input": tokens, "cost": 1.0 } }),
    )
}

fn context(percent: u64) -> Value {
    json!({ "type": "session", "session": { "id": "s", "key": MAIN }, "context": { "used": percent * 2000, "limit": 200_000 } })
}

fn call(minutes: i64, tool: &str, command: &str, result: &str) -> [Value; 2] {
    let tool = json!({ "tool": { "name": tool, "id": tick().to_string(), "args": { "command": command } } });
    [
        with(event(minutes, "tool_call", command), tool.clone()),
        with(event(minutes, "tool_result", result), tool),
    ]
}

fn names(records: &[Value]) -> Vec<String> {
    pluck(records, "alert", "/rule")
        .iter()
        .zip(pluck(records, "alert", "/level"))
        .map(|(rule, level)| format!("{rule} {level}"))
        .collect()
}

#[track_caller]
fn raises(policy: &str, records: &[Value], expected: &[&str]) -> String {
    let world = World::new();
    world.policy(policy);
    let out = world.filter("oc-health", records);
    assert_eq!(names(&out), expected);
    assert_eq!(
        out.iter()
            .filter(|record| record["type"] != "alert")
            .cloned()
            .collect::<Vec<_>>(),
        records
    );
    pluck(&out, "alert", "/text").join("\n")
}

#[test]
fn context_is_said_once_for_each_worsening_without_flapping() {
    let readings = [50, 72, 69, 72, 85, 86, 93, 74, 91, 10].map(context);
    let said = raises(
        "",
        &readings,
        &[
            "context warning",
            "context critical",
            "context emergency",
            "context emergency",
            "context resolved",
        ],
    );
    assert!(
        said.starts_with("The context is 72% full (144k of 200k), about 1 turn left")
            && said.contains("oc-clean agent:main:main --action compact"),
        "{said}"
    );
    raises(
        "[[health]]\nwarning = 40\n[[health]]\nmatch = '*:cron:*'\nwarning = 99",
        &readings[..1],
        &["context warning"],
    );
    raises(
        "[[health]]\nmatch = 'agent:main:*'\noff = ['context']",
        &readings,
        &[],
    );
    raises(
        "",
        &[
            context(95),
            with(context(0), json!({ "context": { "used": null } })),
        ],
        &["context emergency"],
    );
}

#[test]
fn an_alert_precedes_its_record_and_a_restart_does_not_repeat_it() {
    let world = World::new();
    assert_eq!(
        world.filter("oc-health", &[context(72)])[0]["type"],
        "alert"
    );
    assert_eq!(
        names(&world.filter("oc-health", &[context(73), context(5)])),
        ["context resolved"]
    );
}

#[test]
fn an_alert_that_never_arrived_is_raised_again() {
    let world = World::new();
    world.filter("oc-health --ack", &[context(72)]);
    world.ok(&format!("oc-health --ack | {FEED}"));
    assert_eq!(
        (
            world.telegram.count("context warning"),
            world.ok("oc-health --ack")
        ),
        (1, String::new())
    );
}

#[test]
fn history_raises_only_what_is_still_true() {
    let old = |percent, minutes: i64| {
        with(
            context(percent),
            json!({ "updated": Time(tick() - minutes * 60_000) }),
        )
    };
    let looping = (0..6).flat_map(|_| call(80, "exec", "ls", "same"));
    let history: Vec<_> = [
        old(95, 90),
        event(90, "user", "hi"),
        event(89, "error", "401 bad api key"),
    ]
    .into_iter()
    .chain(looping)
    .collect();
    raises(
        "",
        &[
            history,
            vec![
                with(event(70, "assistant", "done"), json!({ "ends_turn": true })),
                old(75, 70),
            ],
        ]
        .concat(),
        &["context warning"],
    );
}

#[test]
fn failure_waits_for_retries() {
    raises(
        "",
        &[
            event(0, "user", "hi"),
            event(0, "error", "429 slow down"),
            event(0, "assistant", "hello"),
        ],
        &[],
    );
    raises(
        "",
        &[
            event(0, "user", "hi"),
            with(event(0, "error", "stopped"), json!({ "source": "aborted" })),
        ],
        &[],
    );
    for (error, name) in [
        ("429 slow down", "Rate limit"),
        ("prompt is too long", "Context overflow"),
        ("401 invalid x-api-key", "Bad credentials"),
    ] {
        let records = [
            event(0, "user", "hi"),
            event(0, "error", error),
            event(0, "user", "hello?"),
            event(0, "assistant", "back"),
        ];
        assert!(raises("", &records, &["failure critical", "failure resolved"]).starts_with(name));
    }
    let job = with(
        event(0, "assistant", "AUTOMATION_FAILED: no disk"),
        json!({ "session": { "key": "agent:main:cron:1" } }),
    );
    raises(
        "",
        &[job, event(0, "assistant", "AUTOMATION_FAILED is a token")],
        &["failure critical"],
    );
}

#[test]
fn a_loop_is_the_same_result_and_polling_is_none() {
    let rounds = |tool: &str, result: fn(usize) -> String| {
        (0..6)
            .flat_map(|round| call(0, tool, "make", &result(round)))
            .collect::<Vec<_>>()
    };
    raises(
        "",
        &[
            rounds("exec", |_| "same".into()),
            vec![event(0, "user", "/stop")],
        ]
        .concat(),
        &["loop warning", "loop resolved"],
    );
    raises("", &rounds("exec", |round| round.to_string()), &[]);
    raises("", &rounds("process", |_| "still running".into()), &[]);
    assert!(
        raises(
            "",
            &rounds("exec", |round| (round % 2).to_string()),
            &["loop warning"]
        )
        .contains("cycle of 2")
    );
}

#[test]
fn a_stall_is_noticed_with_no_further_input() {
    raises("", &[event(4, "user", "hi")], &[]);
    raises(
        "",
        &[event(60, "user", "/compact"), event(60, "system", "a note")],
        &[],
    );
    raises(
        "",
        &[
            with(context(1), json!({ "status": "killed" })),
            event(60, "user", "hi"),
        ],
        &[],
    );
    assert!(
        raises("", &call(20, "exec", "sleep", "")[..1], &["stall warning"])
            .contains("exec has had no answer for")
    );
    let world = World::new();
    world.policy("[[health]]\nstall_reply = '200ms'");
    let mut health = world.start("oc-health");
    health.send(&[event(0, "user", "hi")]);
    health.sees("no answer");
    health.send(&[event(0, "assistant", "sorry")]);
    assert_eq!(
        names(&health.sees("sorry")),
        ["stall warning", "stall resolved"]
    );
}

#[test]
fn a_child_that_fails_or_is_ignored() {
    let child = |minutes, kind| {
        with(
            event(minutes, kind, "500"),
            json!({ "session": { "id": "c", "key": "agent:main:subagent:c", "label": "count", "parent": MAIN } }),
        )
    };
    assert!(
        raises("", &[child(9, "error")], &["subagent warning"])
            .starts_with("Subagent count failed")
    );
    raises(
        "",
        &[event(10, "assistant", "spawned"), child(9, "assistant")],
        &["subagent warning"],
    );
    raises(
        "",
        &[
            event(10, "assistant", "spawned"),
            event(8, "assistant", "it says 500"),
            child(9, "assistant"),
        ],
        &[],
    );
}

#[test]
fn heartbeats_are_missed_only_if_they_were_regular() {
    let beats = |minutes: &[i64]| {
        minutes
            .iter()
            .map(|&ago| {
                with(
                    event(ago, "system", "poll"),
                    json!({ "source": "heartbeat" }),
                )
            })
            .collect::<Vec<_>>()
    };
    assert!(raises("", &beats(&[180, 150, 120, 90]), &["heartbeat warning"]).contains("every 30m"));
    raises("", &beats(&[130, 100, 70, 40]), &[]);
    raises("", &beats(&[900, 700, 690, 620]), &[]);
    let night = format!(
        "[[health]]\nheartbeat_hours = '{}-{}'",
        Time(tick() + 3_600_000).to_string().get(11..16).unwrap(),
        Time(tick() + 7_200_000).to_string().get(11..16).unwrap()
    );
    raises(&night, &beats(&[180, 150, 120, 90]), &[]);
}

#[test]
fn a_fallback_is_a_change_that_nobody_asked_for() {
    let [opus, haiku] = ["anthropic/opus", "haiku"].map(|model| move || usage(0, model, 1));
    raises(
        "",
        &[opus(), haiku(), haiku(), usage(0, "opus-20260101", 1)],
        &["fallback warning", "fallback resolved"],
    );
    raises(
        "",
        &[opus(), event(0, "model_change", "haiku"), haiku()],
        &[],
    );
    raises(
        "",
        &[
            opus(),
            with(context(1), json!({ "chosen_model": "haiku" })),
            haiku(),
        ],
        &[],
    );
    raises(
        "",
        &[
            opus(),
            with(event(0, "system", "poll"), json!({ "source": "heartbeat" })),
            haiku(),
        ],
        &[],
    );
    raises(
        "[[health]]\nfallback_allow = 'hai*'",
        &[opus(), haiku()],
        &[],
    );
}

#[test]
fn spend_counts_its_period_and_nothing_twice() {
    let (world, calls) = (
        World::new(),
        [
            usage(3000, "m", 900),
            usage(200, "m", 900),
            usage(0, "m", 600),
            usage(0, "m", 600),
        ],
    );
    assert_eq!(
        raises("[[health]]\ncost_per_day = 2.5", &calls, &["spend warning"]),
        "$3.00 spent in the last 24 hours; the budget is $2.50."
    );
    world.policy("[[health]]\ntokens_per_hour = 1000");
    assert_eq!(
        [3, 3, 4].map(|count| names(&world.filter("oc-health", &calls[..count])).len()),
        [0, 0, 1]
    );
}

/// For [`event`]: a day ahead of the clock.
const TOMORROW: i64 = -24 * 60;

fn out_of_credit() -> Value {
    event(0, "error", "402 Your credit balance is too low")
}

fn beat(minutes: i64) -> Value {
    with(
        event(minutes, "system", "poll"),
        json!({ "source": "heartbeat" }),
    )
}

#[test]
fn an_entry_from_the_future_hides_nothing_after_a_restart() {
    let world = World::new();
    world.filter(
        "oc-health",
        &[
            event(60, "user", "hi"),
            event(TOMORROW, "assistant", "hello"),
        ],
    );
    assert_eq!(
        names(&world.filter("oc-health", &[event(30, "user", "there?")])),
        ["stall warning"]
    );
}

#[test]
fn a_record_from_the_future_does_not_hide_the_next_session() {
    let next_session = with(out_of_credit(), json!({ "session": { "id": "next" } }));
    raises(
        "",
        &[event(TOMORROW, "assistant", "hello"), next_session.clone()],
        &["failure critical"],
    );
    let updated = with(
        context(1),
        json!({ "updated": event(TOMORROW, "", "")["ts"] }),
    );
    raises("", &[updated, next_session], &["failure critical"]);
}

#[test]
fn a_wait_that_begins_in_the_future_is_counted_from_now() {
    for (kind, rule) in [("user", "stall"), ("error", "failure")] {
        let world = World::new();
        world.policy("[[health]]\nstall_reply = '200ms'\nfailure_grace = '200ms'");
        let mut health = world.start("oc-health");
        health.send(&[event(TOMORROW, kind, "500")]);
        assert_eq!(pluck(&health.sees("\"alert\""), "alert", "/rule"), [rule]);
    }
}

#[test]
fn a_heartbeat_from_the_future_does_not_stand_for_the_missed_ones() {
    raises(
        "",
        &[180, 150, 120, TOMORROW, 90].map(beat),
        &["heartbeat warning"],
    );
}

#[test]
fn an_entry_from_the_future_that_is_read_again_counts_once() {
    let world = World::new();
    world.policy("[[health]]\ntokens_per_hour = 1000");
    let calls = [usage(TOMORROW, "m", 600), usage(0, "m", 600)];
    assert_eq!(
        [1, 1, 2].map(|count| names(&world.filter("oc-health", &calls[..count])).len()),
        [0, 0, 1]
    );
}

#[test]
fn times_in_the_ledger_that_were_ahead_hide_nothing() {
    let minutes_ago = |minutes| event(minutes, "", "")["ts"].clone();
    // Our clock was ahead too; only the entry was; the entry was, and the clock has passed it since.
    for (latest, touched) in [(TOMORROW, TOMORROW), (TOMORROW, 60), (10, 60)] {
        let world = World::new();
        world.filter("oc-health", &[180, 150, 120, 90].map(beat));
        let ledger = Ledger::open(&world.path(".local/state/oc")).unwrap();
        let change = |family: Family, fields: Value| {
            let (subject, stored) = ledger
                .recall_all::<Value>(&StateOwner::Health("default".into()), &family)
                .unwrap()
                .remove(0);
            let slot = family.about(subject);
            ledger
                .amend(&StateOwner::Health("default".into()), &slot, |value| {
                    *value = with(stored, fields)
                })
                .unwrap();
        };
        change(
            slots::health::FACTS,
            json!({ "latest": minutes_ago(latest), "touched": minutes_ago(touched) }),
        );
        change(
            slots::health::HEARTBEATS,
            json!({ "times": ([180, 150, 120, 90, TOMORROW].map(minutes_ago)) }),
        );
        assert_eq!(
            names(&world.filter("oc-health", &[event(30, "user", "there?")])),
            ["stall warning"]
        );
    }
}

#[test]
fn check_exits_as_a_monitoring_plugin() {
    let world = World::new();
    world.run("oc-health --check").ends(3, "no OpenClaw");
    for (used, status) in [(139_999, 0), (145_000, 1), (160_000, 2), (180_000, 2)] {
        world.write("s/sessions.json", json!({ MAIN: { "sessionId": "s", "totalTokens": used, "contextTokens": 200_000 }, "other": { "sessionId": "t" } }).to_string());
        let table = world
            .run("oc-health --check s --format table")
            .ends(status, "")
            .out;
        assert!(
            table.contains("unknown")
                && table.contains("total: 2 sessions")
                && (used != 145_000 || table.contains("72.5%")),
            "{table}"
        );
    }
    world.write("s/sessions.json", "{\"cut");
    world.run("oc-health --check s").ends(3, "sessions.json");
}

#[test]
fn check_believes_the_last_call_over_the_index() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        let used = || world.records("oc-sessions list")[0]["context"]["used"].clone();
        store.open(MAIN, "s", &[sized("big", 181_000)]);
        store.index(
            MAIN,
            json!({ "totalTokens": 181_000, "totalTokensFresh": true, "totalTokensVersion": 1 }),
        );
        store.append("s", &[entry("compaction", json!({ "summary": "short" }))]);
        assert_eq!(
            (used(), world.ok("oc-health --check")),
            (json!(null), String::new())
        );
        store.append("s", &[sized("small", 10_000)]);
        assert!(
            used() == 10_000
                && world
                    .ok("oc-health --check --format table")
                    .contains(" 5% ")
        );
    }
}

#[test]
fn a_mistyped_policy_is_an_error_with_its_line() {
    let world = World::new();
    for (policy, complaint) in [
        (
            "\u{feff}[[health]]\r\n\r\nwarnng = 70",
            "policy.toml:3: unknown field `warnng`",
        ),
        (
            "[[health]]\nwarning = 0.7",
            "policy.toml:2: expected a percentage",
        ),
        (
            "[[health]]\nwarning =\u{a0}70",
            "policy.toml:2: a space is not an ordinary one",
        ),
        (
            "[[health]]\noff = [“loop”]",
            "policy.toml:2: the quotes are curly",
        ),
        (
            "# one\n[[clean]]\naction = 'Trim'",
            "policy.toml:2: this rule needs a threshold",
        ),
        (
            "[[clean]]\nthreshold = 75\naction = 'wipe'",
            "policy.toml:3: \"wipe\" is not one of",
        ),
    ] {
        world.policy(policy);
        world.run("oc-health").ends(1, complaint);
    }
}
