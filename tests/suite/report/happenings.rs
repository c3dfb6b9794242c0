//! What oc-report says has happened: failures, jobs, alerts, files, contexts and days.

use oc::sys::time::{HOUR, Time};
use regex::Regex;

use crate::support::*;

const STORES: &str = "oc-report --stores --until 2100-01-01 --from 2020-01-01";

fn digest(world: &World) -> String {
    pluck(&world.records(STORES), "notice", "/text").remove(0)
}

#[track_caller]
fn assert_has_lines(text: &str, lines: &[&str]) {
    for line in lines {
        let is_there = text.lines().any(|said| said == *line);
        assert!(is_there, "{line} is not in\n{text}");
    }
}

fn alert(rule: &str, level: &str, text: &str) -> Value {
    json!({ "type": "alert", "rule": rule, "level": level, "text": text })
}

#[test]
fn failures_and_jobs_are_named_with_their_reasons() {
    let jobs = Regex::new(r"⏰ 5 job runs, 4 failed: .*mail ×3").unwrap();
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        run_job(&mut store, "mail", "m1", &[model_error("401 no key")]);
        run_job(&mut store, "mail", "m2", &[model_error("500"), reply("ok")]);
        run_job(
            &mut store,
            "mail",
            "m3",
            &[model_error("402 TOKEN=hunter2")],
        );
        run_job(
            &mut store,
            "backup",
            "b1",
            &[reply("AUTOMATION_FAILED: no disk")],
        );
        run_job(&mut store, "slow", "s1", &[]);
        store.index(
            "agent:main:cron:slow:run:s1",
            json!({ "status": "timeout" }),
        );
        assert_has_lines(
            &digest(&world),
            &[
                "4 failures · 0 compactions · 0 subagents",
                "⏰ main∙cron∙mail ×2: 402 TOKEN=***",
                "⏰ main∙cron∙backup: AUTOMATION_FAILED: no disk",
                "⏰ main∙cron∙slow: It ran out of time.",
            ],
        );
        assert!(jobs.is_match(&digest(&world)));
    }
}

#[test]
fn a_jobs_runs_are_one_session_in_the_rankings() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    store.open(MAIN, "s", &[user("go"), reply("one"), reply("two")]);
    for id in ["r1", "r2", "r3"] {
        run_job(&mut store, "mail", id, &[reply("none")]);
    }
    let text = digest(&world);
    let costliest = "Costliest\n$0.030  ⏰ main∙cron∙mail\n$0.020  🏠 main\n";
    assert!(text.contains(costliest), "{text}");
    let page = world.ok(&format!("{STORES} --html"));
    assert_eq!(page.matches("<svg").count(), 2);
}

#[test]
fn only_a_write_that_worked_counts() {
    let world = World::new();
    let patch = "*** Begin Patch\n*** Update File: src/a.rs\n*** Add File: b.rs\n*** End Patch";
    let calls = [
        tool_use("write", json!({ "path": "src/a.rs" }), json!({})),
        tool_use("apply_patch", json!({ "input": patch }), json!({})),
        tool_use(
            "edit",
            json!({ "path": "c.rs" }),
            json!({ "isError": true }),
        ),
        tool_use("read", json!({ "path": "d.rs" }), json!({})),
    ];
    Store::new(&world, Era::Sqlite).open(MAIN, "s", &calls.concat());
    assert_has_lines(&digest(&world), &["📝 2 files written: a.rs ×2, b.rs"]);
    assert!(world.ok(&format!("{STORES} --html")).contains("b.rs"));
}

#[test]
fn alerts_that_pass_oc_health_are_in_the_report_once() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[user("go"), sized("full", 170_000)]);
    store.index(MAIN, json!({ "contextTokens": 200_000 }));
    let old = json!({ "ts": Time::now() - 25 * HOUR });
    let passing = [
        with(alert("quota", "warning", "Too old."), old),
        alert("gateway", "critical", "Down. PASSWORD=hunter2"),
        alert("gateway", "critical", "Down. PASSWORD=hunter2"),
        alert("gateway", "resolved", "Up."),
    ];
    world.pipe("oc-health", lines(&passing));
    world.filter(
        "oc-health --no-state",
        &[alert("mine", "warning", "A trial.")],
    );
    world.ok("oc-tail --all | oc-health --name one");
    world.ok("oc-tail --all | oc-health --name two");
    assert!(!world.read(".local/state/oc/alerts.log").contains("hunter2"));

    let text = pluck(&world.records("oc-report --stores"), "notice", "/text").remove(0);
    assert_has_lines(
        &text,
        &["2 alerts, 1 resolved", "✅ gateway: Down. PASSWORD=***"],
    );
    assert!(text.contains("\n🔴 🏠 main: "), "{text}");
    let piped = "oc-tail --all | oc-report --period 1h";
    assert!(!world.ok(piped).contains("gateway"));
    assert!(
        world
            .ok(&format!("{piped} --alerts --html"))
            .contains("gateway")
    );
}

#[test]
fn an_alert_in_the_input_is_counted_and_passed_on() {
    let world = World::new();
    let channels = [
        alert("channel", "critical", "Slack is down."),
        alert("channel", "critical", "Signal is down."),
        alert("channel", "resolved", "Slack is up."),
    ];
    let records = world.filter("oc-report", &channels);
    assert_eq!(records[..3], channels);
    let text = "No activity.\n\n1 alert\n🔴 channel ×2: Signal is down.";
    assert_eq!(records[3]["text"], text);
}

#[test]
fn each_risky_action_of_a_session_has_a_line() {
    let risks = [
        ("warning", "Reads credentials."),
        ("critical", "Runs a download."),
        ("warning", "Force-pushes."),
    ];
    let alerts = risks.map(|(level, text)| {
        let mut risk = alert("risk", level, text);
        risk["session"] = json!({ "key": "agent:main:main" });
        risk["cause"] = json!(text);
        risk
    });
    let records = World::new().filter("oc-report", &alerts);
    let text = records[3]["text"].as_str().unwrap();
    assert_has_lines(text, &["3 alerts", "🔴 🏠 main: Runs a download."]);
}

#[test]
fn the_monitors_digest_has_the_alerts() {
    let mut world = World::new();
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[user("go"), reply("done")]);
    world.filter("oc-health", &[alert("gateway", "critical", "It was down.")]);
    world.set("OC_REPORT_AT", "0:00");
    world.ok("oc-monitor start");
    world.telegram.sees("🔴 gateway: It was down.");
}

/// A session that grew from 10% to 85% and was then compacted, and one that is at 50%.
fn compacted_and_half_full() -> World {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    let compaction = json!({ "summary": "short", "tokensBefore": 170_000, "tokensAfter": 8000 });
    let entries = [
        aged(30, sized("a", 20_000)),
        aged(20, sized("b", 170_000)),
        aged(10, entry("compaction", compaction)),
    ];
    store.open("agent:main:squeezed", "s1", &entries);
    let size = json!({ "totalTokens": 8000, "totalTokensFresh": true, "totalTokensVersion": 1 });
    let window = json!({ "contextTokens": 200_000 });
    store.index("agent:main:squeezed", with(window.clone(), size));
    let entries = [aged(5, sized("c", 40_000)), aged(4, sized("d", 100_000))];
    store.open("agent:main:half", "s2", &entries);
    store.index("agent:main:half", window);
    world
}

#[test]
fn the_digest_says_how_contexts_moved_up_to_the_periods_end() {
    let world = compacted_and_half_full();
    assert_has_lines(
        &digest(&world),
        &[
            "50%  🗂 main∙half, from 20%",
            "Compacted: 🗂 main∙squeezed, 85% → 4%",
        ],
    );
    let earlier = world.ok("oc-report --stores --from 25m --until 15m");
    assert!(
        earlier.contains("85%  🗂 main∙squeezed, from 10%"),
        "{earlier}"
    );
}

#[test]
fn a_compacted_session_is_drawn_after_a_fuller_one_and_its_line_ends_low() {
    let page = compacted_and_half_full().ok("oc-tail --all | oc-report --html");
    let chart = Regex::new(r#"(?s)Context of 🗂 main∙(\w+).*?"dot" points="100,(\d+)"#).unwrap();
    let ends: Vec<_> = chart
        .captures_iter(&page)
        .map(|found| format!("{} {}", &found[1], &found[2]))
        .collect();
    // A chart's top is 0, and its bottom is 100.
    assert_eq!(ends, ["half 50", "squeezed 96"]);
}

#[test]
fn a_long_period_is_shown_by_local_days() {
    let mut world = World::new();
    world.set("TZ", "IST-5:30");
    let call = |ts: &str, cost: f64| json!({ "type": "event", "kind": "usage", "ts": ts, "usage": { "input": 1, "cost": cost } });
    let calls = lines(&[
        call("2026-07-01T23:50:00+05:30", 1.0),
        call("2026-07-02T00:10:00+05:30", 2.0),
        call("2026-07-02T12:00:00+05:30", 2.0),
        call("2026-07-09T12:00:00+05:30", 3.0),
    ]);
    let page = world.pipe("oc-report --html", calls.clone());
    for words in [
        "By day",
        "Wed Jul 1: $1.00",
        "Thu Jul 2: $4.00",
        "Fri Jul 3: $0.00",
    ] {
        assert!(page.contains(words), "{words}");
    }
    let text = world.pipe("oc-report --format text", calls.clone());
    assert!(
        text.ends_with("$1.00      1       1  Wed Jul 1\n"),
        "{text}"
    );
    let page = world.pipe(
        "oc-report --html --from 2026-07-01 --until 2026-07-03",
        calls,
    );
    assert!(page.contains("Jul 2, 00:00: $2.00"));
}

#[test]
fn the_digest_of_a_terrible_day_stays_short() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    let long = "word ".repeat(500);
    let mut alerts = Vec::new();
    for n in 0..30 {
        let mut run = tool_use("write", json!({ "path": format!("{n} {long}") }), json!({}));
        run.extend([sized("so", 1000 * n + 1), model_error(&long)]);
        run_job(&mut store, &format!("job{n}"), &format!("j{n}"), &run);
        let about = json!({ "session": { "key": format!("agent:main:{n}") } });
        alerts.push(with(alert("failure", "critical", &long), about));
    }
    world.filter("oc-health", &alerts);
    let text = digest(&world);
    assert_eq!(text.matches("… and 27 more").count(), 2, "{text}");
    assert!(text.lines().count() <= 32, "{text}");
    assert!(
        text.lines().all(|line| line.chars().count() <= 80),
        "{text}"
    );
}
