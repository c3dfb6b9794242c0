//! oc-health as a program: each rule from records to alerts, restarts, wrong clocks and `--check`.
//!
//! The exact thresholds and delays are tested beside the rules, where a test can set the time.

use oc::ledger::{Family, Ledger, StateOwner, slots};
use oc::sys::time::Time;

use crate::support::*;

mod remedies;
mod runaway;

/// For [`minutes_ago`]: a day ahead of the clock.
const TOMORROW: i64 = -24 * 60;

fn minutes_ago(minutes: i64) -> Time {
    Time(tick() - minutes * 60_000)
}

/// An event in the main session, so many minutes ago.
fn event(minutes: i64, kind: &str, text: &str) -> Value {
    json!({
        "type": "event",
        "kind": kind,
        "text": text,
        "id": tick().to_string(),
        "ts": minutes_ago(minutes),
        "session": { "id": "s", "key": MAIN },
    })
}

/// A call of a model, which costs a dollar.
fn usage(minutes: i64, model: &str, tokens: u64) -> Value {
    let fields = json!({ "model": model, "usage": { "input": tokens, "cost": 1.0 } });
    with(event(minutes, "usage", ""), fields)
}

fn heartbeat(minutes: i64) -> Value {
    let prompt = event(minutes, "system", "poll");
    with(prompt, json!({ "source": "heartbeat" }))
}

/// The main session's record, with its context so full.
fn context(percent: u64) -> Value {
    json!({
        "type": "session",
        "session": { "id": "s", "key": MAIN },
        "context": { "used": percent * 2000, "limit": 200_000 },
    })
}

/// A tool call and its result.
fn call(minutes: i64, tool: &str, command: &str, result: &str) -> [Value; 2] {
    let id = tick().to_string();
    let tool = json!({ "tool": { "name": tool, "id": id, "args": { "command": command } } });
    [
        with(event(minutes, "tool_call", command), tool.clone()),
        with(event(minutes, "tool_result", result), tool),
    ]
}

/// Each alert as its rule and level, such as `stall warning`.
fn alerts(records: &[Value]) -> Vec<String> {
    let rules = pluck(records, "alert", "/rule");
    let levels = pluck(records, "alert", "/level");
    rules
        .iter()
        .zip(levels)
        .map(|(rule, level)| format!("{rule} {level}"))
        .collect()
}

/// Asserts the alerts of a first run, and that its input passes unchanged. Returns the alerts' texts.
#[track_caller]
fn raises(policy: &str, records: &[Value], expected: &[&str]) -> String {
    let world = World::new();
    world.policy(policy);
    let mut out = world.filter("oc-health", records);
    assert_eq!(alerts(&out), expected);
    let texts = pluck(&out, "alert", "/text").join("\n");
    out.retain(|record| record["type"] != "alert");
    assert_eq!(out, records);
    texts
}

#[test]
fn context_is_said_once_for_each_worsening_without_flapping() {
    let readings = [50, 72, 69, 72, 85, 86, 93, 74, 91, 10].map(context);
    let expected = [
        "context warning",
        "context critical",
        "context emergency",
        "context emergency",
        "context resolved",
    ];
    let said = raises("", &readings, &expected);
    let opening = "The context is 72% full (144k of 200k), about 1 turn left";
    assert!(said.starts_with(opening), "{said}");
    assert!(
        said.contains("oc-clean agent:main:main --action compact"),
        "{said}"
    );

    let lower_except_for_jobs =
        "[[health]]\nwarning = 40\n[[health]]\nmatch = '*:cron:*'\nwarning = 99";
    raises(lower_except_for_jobs, &[context(50)], &["context warning"]);

    let turned_off = "[[health]]\nmatch = 'agent:main:*'\noff = ['context']";
    raises(turned_off, &readings, &[]);

    let unknown_size = with(context(0), json!({ "context": { "used": null } }));
    raises("", &[context(95), unknown_size], &["context emergency"]);
}

#[test]
fn whatever_frees_a_context_resolves_its_alert() {
    let reset_to_a_new_transcript = |store: &mut Store| {
        store.archive("s", "reset");
        store.open(MAIN, "next", &[user("hello")]);
    };
    let reset_in_place = |store: &mut Store| {
        store.index(MAIN, json!({ "contextTokens": null }));
        store.append("s", &[entry("reset", json!({}))]);
    };
    let leave_behind = |store: &mut Store| store.open(MAIN, "next", &[user("hello")]);
    let delete = |store: &mut Store| {
        store.archive("s", "deleted");
        std::fs::write(store.dir.join("sessions/sessions.json"), "{}").unwrap();
    };
    let compact = |store: &mut Store| {
        store.append("s", &[entry("compaction", json!({ "summary": "short" }))]);
    };
    let trim = |store: &mut Store| {
        store.index(MAIN, json!({ "systemSent": true }));
        let kept = match &store.db {
            Some(db) => rows(db, "s"),
            None => parse(&std::fs::read_to_string(store.file("s")).unwrap()),
        };
        store.replace("s", &kept[2..]);
    };
    type Free = fn(&mut Store);
    let ways: [(&str, Free); 6] = [
        ("new transcript", reset_to_a_new_transcript),
        ("reset in place", reset_in_place),
        ("left behind", leave_behind),
        ("delete", delete),
        ("compact", compact),
        ("trim", trim),
    ];
    for era in ERAS {
        for (way, free) in ways {
            let world = World::new();
            let mut store = Store::new(&world, era);
            store.open(MAIN, "s", &[user("hi"), sized("big", 150_000)]);
            let feed = || world.records("oc-tail --once --name a --from start | oc-health");
            assert_eq!(alerts(&feed()), ["context warning"]);
            free(&mut store);
            let after = feed();
            assert_eq!(alerts(&after), ["context resolved"], "{era:?} {way}");
            assert_eq!(pluck(&after, "alert", "/session/key"), [MAIN]);
        }
    }
}

#[test]
fn an_alert_precedes_its_record_and_a_restart_does_not_repeat_it() {
    let world = World::new();
    let first_run = world.filter("oc-health", &[context(72)]);
    assert_eq!(first_run[0]["type"], "alert");
    let second_run = world.filter("oc-health", &[context(73), context(5)]);
    assert_eq!(alerts(&second_run), ["context resolved"]);
}

#[test]
fn the_host_keeps_the_first_name_that_the_ledger_saw() {
    const SAVED_NAME: &str = ".local/state/oc/host";
    let mut world = World::new();
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[user("hi")]);
    let host = |world: &World| pluck(&world.records("oc-tail --all"), "event", "/host").remove(0);
    let machine = host(&world);
    assert!(!world.path(".local/state/oc").exists());

    world.ok("oc-tail --once");
    assert_eq!(world.read(SAVED_NAME).trim(), machine);

    // The ledger began when the machine had another name.
    world.write(SAVED_NAME, "laptop.home\n");
    world.ok("oc-tail --once");
    assert_eq!(host(&world), "laptop.home");

    world.write(".local/state/oc/ledger.sqlite", "damaged");
    assert_eq!(host(&world), "laptop.home");

    world.set("OC_HOST", "alpha");
    assert_eq!(host(&world), "alpha");
}

#[test]
fn an_alert_that_never_arrived_is_raised_again() {
    let world = World::new();
    world.filter("oc-health --ack", &[context(72)]);
    world.ok(&format!("oc-health --ack | {FEED}"));
    assert_eq!(world.telegram.count("context is filling up"), 1);
    assert_eq!(world.ok("oc-health --ack"), "");
}

#[test]
fn history_raises_only_what_is_still_true() {
    let old_context =
        |minutes, percent| with(context(percent), json!({ "updated": minutes_ago(minutes) }));
    let mut history = vec![
        old_context(90, 95),
        event(90, "user", "hi"),
        event(89, "error", "401 bad api key"),
    ];
    for _ in 0..6 {
        history.extend(call(80, "exec", "ls", "same"));
    }
    history.push(with(
        event(70, "assistant", "done"),
        json!({ "ends_turn": true }),
    ));
    history.push(old_context(70, 75));
    raises("", &history, &["context warning"]);
}

#[test]
fn a_dormant_session_is_listed_but_does_not_ring_for_being_written_again() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        let entries = [aged(40 * 24 * 60, sized("long ago", 150_000))];
        store.open(MAIN, "s", &entries);
        let feed = || world.records("oc-tail --once | oc-health");
        feed();
        store.replace("s", &entries);
        let touched = feed();
        assert_eq!(pluck(&touched, "session", "/session/id"), ["s"]);
        assert!(alerts(&touched).is_empty());

        world.run("oc-health --check").ends(1, "");
        for source in ["oc-tail --all", "oc-sessions list"] {
            let asked = world.records(&format!("{source} | oc-health --no-state"));
            assert_eq!(alerts(&asked), ["context warning"]);
        }
    }
}

#[test]
fn failure_waits_for_retries() {
    let mended = [
        event(0, "user", "hi"),
        event(0, "error", "429 slow down"),
        event(0, "assistant", "hello"),
    ];
    raises("", &mended, &[]);

    let stopped = [
        event(0, "user", "hi"),
        with(event(0, "error", "stopped"), json!({ "source": "aborted" })),
    ];
    raises("", &stopped, &[]);
}

#[test]
fn a_failure_is_named_by_its_cause() {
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
        let said = raises("", &records, &["failure critical", "failure resolved"]);
        assert!(said.starts_with(name), "{said}");
    }
}

#[test]
fn alerts_with_one_cause_share_a_key_which_their_resolved_repeats_after_a_restart() {
    let world = World::new();
    let causes = |records: &[Value]| pluck(&world.filter("oc-health", records), "alert", "/cause");
    let elsewhere = json!({ "session": { "id": "t", "key": "agent:main:other" } });
    let outage = [
        event(0, "error", "529 Overloaded, req_01"),
        with(event(0, "error", "529 overloaded, req_02"), elsewhere),
    ];
    assert_eq!(causes(&outage), ["529_overloaded", "529_overloaded"]);
    assert_eq!(causes(&[event(0, "assistant", "back")]), ["529_overloaded"]);

    let there_and_back = ["opus", "haiku", "opus"].map(|model| usage(0, model, 1));
    assert_eq!(causes(&there_and_back), ["haiku", "haiku"]);
}

#[test]
fn only_a_job_can_say_that_it_failed() {
    let in_a_job = with(
        event(0, "assistant", "AUTOMATION_FAILED: no disk"),
        json!({ "session": { "key": "agent:main:cron:1" } }),
    );
    let in_a_chat = event(0, "assistant", "AUTOMATION_FAILED is a word");
    raises("", &[in_a_job, in_a_chat], &["failure critical"]);
}

#[test]
fn a_job_that_has_a_cron_alert_gets_no_second_one_even_after_a_restart() {
    let world = World::new();
    let failure = |job: &str, run: &str| {
        let session = json!({ "id": run, "key": format!("agent:main:cron:{job}:run:{run}") });
        with(
            event(0, "error", "402 pay up"),
            json!({ "session": session }),
        )
    };
    let cron_alert = json!({
        "type": "alert", "rule": "cron", "level": "warning", "text": "It failed.",
        "session": { "key": "agent:main:cron:told" },
    });
    let first_run = world.filter("oc-health", &[failure("told", "a"), cron_alert]);
    assert_eq!(alerts(&first_run), ["cron warning"]);

    let second_run = world.filter(
        "oc-health --ack",
        &[failure("told", "b"), failure("other", "c")],
    );
    let failed = pluck(&second_run, "alert", "/session/key");
    assert_eq!(failed, ["agent:main:cron:other:run:c"]);
}

#[test]
fn a_jobs_status_is_under_the_key_of_its_run() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        let call = json!([{ "type": "toolCall", "id": "c", "name": "exec", "arguments": {} }]);
        let hung =
            message(json!({ "role": "assistant", "content": call, "stopReason": "toolUse" }));
        store.open("agent:main:cron:1", "r", &[aged(20, hung)]);
        let mut with_run = |fields| {
            store.index(
                "agent:main:cron:1:run:r",
                with(json!({ "sessionId": "r" }), fields),
            );
            alerts(&world.records("oc-tail --all | oc-health --no-state"))
        };
        assert_eq!(with_run(json!({ "status": "running" })), ["stall warning"]);
        let timed_out = json!({ "status": "timeout", "endedAt": minutes_ago(19).0 });
        assert_eq!(with_run(timed_out), ["failure critical"]);
    }
}

#[test]
fn a_loop_is_the_same_result_and_polling_is_none() {
    let calls = |tool: &str, results: [&str; 6]| -> Vec<Value> {
        results
            .iter()
            .flat_map(|result| call(0, tool, "make", result))
            .collect()
    };
    let mut stopped_loop = calls("exec", ["same"; 6]);
    stopped_loop.push(event(0, "user", "/stop"));
    raises("", &stopped_loop, &["loop warning", "loop resolved"]);

    raises("", &calls("exec", ["0", "1", "2", "3", "4", "5"]), &[]);
    raises("", &calls("process", ["still running"; 6]), &[]);

    let alternating = calls("exec", ["0", "1", "0", "1", "0", "1"]);
    let said = raises("", &alternating, &["loop warning"]);
    assert!(said.contains("cycle of 2"), "{said}");
}

#[test]
fn a_stall_is_a_long_wait_for_an_answer_that_is_due() {
    raises("", &[event(4, "user", "hi")], &[]);

    let need_no_answer = [event(60, "user", "/compact"), event(60, "system", "a note")];
    raises("", &need_no_answer, &[]);

    let killed = with(context(1), json!({ "status": "killed" }));
    raises("", &[killed, event(60, "user", "hi")], &[]);

    let [call_without_result, _] = call(20, "exec", "sleep", "");
    let said = raises("", &[call_without_result], &["stall warning"]);
    assert!(said.contains("exec has had no answer for"), "{said}");
}

#[test]
fn a_stall_is_noticed_with_no_further_input() {
    let world = World::new();
    world.policy("[[health]]\nstall_reply = '200ms'");
    let mut health = world.start("oc-health");
    health.send(&[event(0, "user", "hi")]);
    health.sees("no answer");
    health.send(&[event(0, "assistant", "sorry")]);
    assert_eq!(
        alerts(&health.sees("sorry")),
        ["stall warning", "stall resolved"]
    );
}

#[test]
fn a_child_that_fails_or_is_ignored() {
    let session =
        json!({ "id": "c", "key": "agent:main:subagent:c", "label": "count", "parent": MAIN });
    let child = |minutes, kind| with(event(minutes, kind, "500"), json!({ "session": session }));

    let said = raises("", &[child(9, "error")], &["subagent warning"]);
    assert!(said.starts_with("Subagent count failed"), "{said}");

    let ignored = [event(10, "assistant", "spawned"), child(9, "assistant")];
    raises("", &ignored, &["subagent warning"]);

    let heard = [
        event(10, "assistant", "spawned"),
        event(8, "assistant", "it says 500"),
        child(9, "assistant"),
    ];
    raises("", &heard, &[]);
}

#[test]
fn heartbeats_are_missed_only_if_they_were_regular() {
    let stopped = [180, 150, 120, 90].map(heartbeat);
    let said = raises("", &stopped, &["heartbeat warning"]);
    assert!(said.contains("every 30m"), "{said}");

    let one_missed = [130, 100, 70, 40].map(heartbeat);
    raises("", &one_missed, &[]);

    let irregular = [900, 700, 690, 620].map(heartbeat);
    raises("", &irregular, &[]);

    // The programs under test run in UTC, as a time is written.
    let clock_in = |minutes: i64| minutes_ago(-minutes).to_string()[11..16].to_owned();
    let active_later = format!(
        "[[health]]\nheartbeat_hours = '{}-{}'",
        clock_in(60),
        clock_in(120)
    );
    raises(&active_later, &stopped, &[]);
}

#[test]
fn a_fallback_is_a_change_that_nobody_asked_for() {
    let opus = || usage(0, "anthropic/opus", 1);
    let haiku = || usage(0, "haiku", 1);

    let there_and_back = [opus(), haiku(), haiku(), usage(0, "opus-20260101", 1)];
    raises(
        "",
        &there_and_back,
        &["fallback warning", "fallback resolved"],
    );

    let changed = [opus(), event(0, "model_change", "haiku"), haiku()];
    raises("", &changed, &[]);

    let choice = with(context(1), json!({ "chosen_model": "haiku" }));
    raises("", &[opus(), choice, haiku()], &[]);

    raises("", &[opus(), heartbeat(0), haiku()], &[]);

    let allowed = "[[health]]\nfallback_allow = 'hai*'";
    raises(allowed, &[opus(), haiku()], &[]);
}

#[test]
fn spend_counts_its_period_and_nothing_twice() {
    let calls = [
        usage(3000, "m", 900),
        usage(200, "m", 900),
        usage(0, "m", 600),
        usage(0, "m", 600),
    ];
    let said = raises("[[health]]\ncost_per_day = 2.5", &calls, &["spend warning"]);
    assert_eq!(
        said,
        "$3.00 spent in the last 24 hours; the budget is $2.50. Most went to agent:main:main ($3.00). \
         The rate of the last 15 minutes is $8.00 an hour. To end the run: `oc-sessions stop agent:main:main`"
    );

    let world = World::new();
    world.policy("[[health]]\ntokens_per_hour = 1000");
    let run_on = |calls: &[Value]| alerts(&world.filter("oc-health", calls));
    assert!(run_on(&calls[..3]).is_empty());
    assert!(run_on(&calls[..3]).is_empty());
    assert_eq!(run_on(&calls), ["spend warning"]);
}

#[test]
fn an_entry_from_the_future_hides_nothing_after_a_restart() {
    let world = World::new();
    let misdated = [
        event(60, "user", "hi"),
        event(TOMORROW, "assistant", "hello"),
    ];
    world.filter("oc-health", &misdated);
    let second_run = world.filter("oc-health", &[event(30, "user", "there?")]);
    assert_eq!(alerts(&second_run), ["stall warning"]);
}

#[test]
fn a_record_from_the_future_does_not_hide_the_next_session() {
    let out_of_credit = event(0, "error", "402 Your credit balance is too low");
    let next_session = with(out_of_credit, json!({ "session": { "id": "next" } }));
    let future_event = event(TOMORROW, "assistant", "hello");
    let future_session = with(context(1), json!({ "updated": minutes_ago(TOMORROW) }));
    for from_the_future in [future_event, future_session] {
        raises(
            "",
            &[from_the_future, next_session.clone()],
            &["failure critical"],
        );
    }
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
    let heartbeats = [180, 150, 120, TOMORROW, 90].map(heartbeat);
    raises("", &heartbeats, &["heartbeat warning"]);
}

#[test]
fn an_entry_from_the_future_that_is_read_again_counts_once() {
    let world = World::new();
    world.policy("[[health]]\ntokens_per_hour = 1000");
    let calls = [usage(TOMORROW, "m", 600), usage(0, "m", 600)];
    let run_on = |calls: &[Value]| alerts(&world.filter("oc-health", calls));
    assert!(run_on(&calls[..1]).is_empty());
    assert!(run_on(&calls[..1]).is_empty());
    assert_eq!(run_on(&calls), ["spend warning"]);
}

/// Changes some fields of the first value that oc-health has stored in a family of slots.
fn change_stored(world: &World, family: Family, fields: Value) {
    let ledger = Ledger::open(&world.path(".local/state/oc")).unwrap();
    let owner = StateOwner::Health("default".into());
    let (subject, stored) = ledger
        .recall_all::<Value>(&owner, &family)
        .unwrap()
        .pop_first()
        .unwrap();
    let change = |value: &mut Value| *value = with(stored, fields);
    ledger
        .amend(&owner, &family.about(subject), change)
        .unwrap();
}

#[test]
fn times_in_the_ledger_that_were_ahead_hide_nothing() {
    let times =
        |latest, saved| json!({ "latest": minutes_ago(latest), "touched": minutes_ago(saved) });
    let our_clock_was_ahead_too = times(TOMORROW, TOMORROW);
    let only_the_entry_was_ahead = times(TOMORROW, 60);
    let the_clock_has_passed_it_since = times(10, 60);
    for facts in [
        our_clock_was_ahead_too,
        only_the_entry_was_ahead,
        the_clock_has_passed_it_since,
    ] {
        let world = World::new();
        world.filter("oc-health", &[180, 150, 120, 90].map(heartbeat));
        change_stored(&world, slots::health::FACTS, facts);
        let heartbeats = [180, 150, 120, 90, TOMORROW].map(minutes_ago);
        change_stored(
            &world,
            slots::health::HEARTBEATS,
            json!({ "times": heartbeats }),
        );

        let second_run = world.filter("oc-health", &[event(30, "user", "there?")]);
        assert_eq!(alerts(&second_run), ["stall warning"]);
    }
}

#[test]
fn check_exits_as_a_monitoring_plugin() {
    let world = World::new();
    world.run("oc-health --check").ends(3, "no OpenClaw");
    for (used, status, share) in [
        (139_999, 0, "69.9%"),
        (145_000, 1, "72.5%"),
        (160_000, 2, "80%"),
        (180_000, 2, "90%"),
    ] {
        let index = json!({
            MAIN: { "sessionId": "s", "totalTokens": used, "contextTokens": 200_000 },
            "other": { "sessionId": "t" },
        });
        world.write("s/sessions.json", index.to_string());
        let check = world.run("oc-health --check s --format table");
        let table = check.ends(status, "").out;
        assert!(table.contains(share), "{table}");
        assert!(table.contains("unknown"), "{table}");
        assert!(table.contains("total: 2 sessions"), "{table}");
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
        let fresh =
            json!({ "totalTokens": 181_000, "totalTokensFresh": true, "totalTokensVersion": 1 });
        store.index(MAIN, fresh);

        store.append("s", &[entry("compaction", json!({ "summary": "short" }))]);
        assert_eq!(used(), json!(null));
        assert_eq!(world.ok("oc-health --check"), "");

        store.append("s", &[sized("small", 10_000)]);
        assert_eq!(used(), 10_000);
        let table = world.ok("oc-health --check --format table");
        assert!(table.contains(" 5% "), "{table}");
    }
}

#[test]
fn a_first_turn_has_the_window_of_the_configuration_or_of_the_models_other_sessions() {
    let grown = || {
        with(
            sized("working", 176_000),
            json!({ "message": { "provider": "cloud" } }),
        )
    };
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        store.index(MAIN, json!({ "sessionId": "s", "status": "running" }));
        store.append("s", &[header("s"), grown()]);
        let limit = |path: &str| {
            let records = world.records(&format!("oc-tail --all --session {MAIN} {path}"));
            records[0]["context"]["limit"].as_u64()
        };
        store.open("agent:main:other", "t", &[]);
        store.index(
            "agent:main:other",
            json!({ "model": "sonnet", "modelProvider": "local" }),
        );
        assert_eq!(limit(""), None);

        store.index("agent:main:other", json!({ "modelProvider": "cloud" }));
        assert_eq!(limit(""), Some(200_000));

        let models = "models: { providers: { cloud: { models: [{ id: 'sonnet', contextWindow: 220000 }] } } }";
        world.write(".openclaw/openclaw.json", format!("{{ {models} }}"));
        assert_eq!(limit(""), Some(220_000));
        assert_eq!(limit(".openclaw/agents/main/sessions"), Some(220_000));

        let cap = "agents: { defaults: { contextTokens: 200000 } }";
        world.write(".openclaw/openclaw.json", format!("{{ {models}, {cap} }}"));
        let live = world.start("oc-tail --from start | oc-health");
        assert_eq!(alerts(&live.sees("88% full")), ["context critical"]);

        store.index(MAIN, json!({ "contextTokens": 400_000 }));
        assert_eq!(limit(""), Some(400_000));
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

#[test]
fn the_old_total_in_the_index_does_not_undo_a_compaction() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        let fresh = json!({ "totalTokensFresh": true, "totalTokensVersion": 1 });
        let total = |tokens: u64| with(fresh.clone(), json!({ "totalTokens": tokens }));
        let feed = || world.records("oc-tail --once --name a --from start | oc-health");
        store.open(MAIN, "s", &[user("hi"), sized("big", 150_000)]);
        assert_eq!(alerts(&feed()), ["context warning"]);

        // OpenClaw may touch the index once before it writes the new total.
        store.append("s", &[entry("compaction", json!({ "summary": "short" }))]);
        store.index(MAIN, total(150_000));
        assert_eq!(alerts(&feed()), ["context resolved"], "{era:?}");

        store.index(MAIN, total(145_000));
        store.append("s", &[user("is that all?")]);
        assert_eq!(alerts(&feed()), ["context warning"], "{era:?}");
    }
}

#[test]
fn the_next_run_does_not_undo_a_trim() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        let feed = || world.records("oc-tail --once --name a --from start | oc-health");
        store.open(MAIN, "s", &[user("hi"), sized("big", 150_000)]);
        assert_eq!(alerts(&feed()), ["context warning"]);
        store.index(MAIN, json!({ "systemSent": true }));
        store.append("s", &[entry("custom", json!({}))]);
        feed();

        store.index(MAIN, json!({ "status": "running", "startedAt": tick() }));
        store.append("s", &[user("still there?")]);
        let during_the_run = feed();
        let sessions = pluck(&during_the_run, "session", "/context/used");
        assert_eq!(sessions, ["null"], "{era:?}");

        store.append("s", &[sized("yes", 9000)]);
        assert_eq!(pluck(&feed(), "session", "/context/used"), ["9000"]);
    }
}
