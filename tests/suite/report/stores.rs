//! oc-report reading the stores itself, and the periods that it takes.

use oc::sys::time::{HOUR, Time};

use crate::support::*;

/// A turn three days ago, one 30 hours ago, and one now.
fn three_turns(era: Era) -> World {
    let world = World::new();
    let turn = |hours: i64| [user("go"), reply("done")].map(|entry| aged(60 * hours, entry));
    Store::new(&world, era).open(MAIN, "s", &[turn(72), turn(30), turn(1)].concat());
    world
}

fn figures(world: &World, line: &str) -> Value {
    world.records(&format!("{line} --format json")).remove(0)
}

/// What a line prints when a terminal is its input and output.
fn on_terminal(world: &World, line: &str) -> String {
    let line = format!("stty cols 60 rows 24; {line}");
    let script = if cfg!(target_os = "macos") {
        format!("script -q /dev/null sh -c '{line}'")
    } else {
        format!("script -qec '{line}' /dev/null")
    };
    world.ok(&format!("NO_COLOR=1 {script}")).replace('\r', "")
}

#[test]
fn the_stores_give_the_last_day_or_the_period_asked_for() {
    for era in ERAS {
        let world = three_turns(era);
        let turns = |flags: &str| {
            let report = figures(&world, &format!("oc-report --stores {flags}"));
            report["total"]["turns"].clone()
        };
        assert_eq!(turns(""), 1);
        assert_eq!(turns("--period 2d"), 2);
        assert_eq!(turns(".openclaw/agents/main --from 4d"), 3);
        assert_eq!(turns("--from 4d --until 2h"), 2);
        assert_eq!(turns("--until 2h --period 1h"), 0);
        let report = figures(&world, "oc-report --stores");
        assert_eq!(report["previous"]["turns"], 1);
    }
}

#[test]
fn the_stores_and_the_pipe_agree_on_real_sessions() {
    for version in ["2026.7.35", "2026.9.6"] {
        let world = World::new();
        fixture(&world, version);
        let period = "--from 2020-01-01 --until 2100-01-01";
        let direct = figures(&world, &format!("oc-report --stores {period}"));
        let piped = figures(&world, &format!("oc-tail --all | oc-report {period}"));
        assert_eq!(direct["sessions"], piped["sessions"], "{version}");
        for list in ["failed", "jobs", "files"] {
            assert_eq!(direct[list], piped[list], "{version}");
        }
        assert_eq!(direct["files"][0]["path"], "notes.md");
        assert_eq!(direct["files"][0]["writes"], 2);
        assert_eq!(direct["jobs"][0]["name"], "⏰ ops∙cron∙nightly-report");
        assert_eq!(direct["failed"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn a_terminal_gets_text_that_fits_it_and_a_pipe_gets_a_notice() {
    let world = three_turns(Era::Jsonl);
    let failure =
        [user("go"), model_error(&"A long reason. ".repeat(20))].map(|entry| aged(1, entry));
    Store::at(world.path(".openclaw/agents/ops"), Era::Jsonl).open("agent:ops:x", "x", &failure);

    let text = on_terminal(&world, "oc-report");
    assert!(text.contains("\n1 turn · 1k tokens · $0.010\n"), "{text}");
    assert!(text.contains("\nFailures\n  🗂 ops∙x"), "{text}");
    assert!(
        text.contains("\n    A long reason. A long reason. A long reason. A long rea…\n"),
        "{text}"
    );
    for line in ["oc-report | cat", "oc-tail --all | oc-report"] {
        assert!(on_terminal(&world, line).contains(r#"{"type":"notice""#));
    }
}

#[test]
fn a_store_that_cannot_be_read_is_an_error_and_the_others_still_count() {
    let world = World::new();
    world.run("oc-report --stores").ends(1, ".openclaw");
    let world = three_turns(Era::Jsonl);
    let damaged = ".openclaw/agents/ops/agent/openclaw-agent.sqlite";
    world.write(damaged, "not a database ".repeat(100));
    let done = world.run("oc-report --stores --format text");
    assert!(done.ends(1, "agents/ops").out.contains("1 turn"));
}

#[test]
fn every_program_takes_days_and_times_of_day() {
    let mut world = three_turns(Era::Sqlite);
    // In this zone it is noon, so the turn of 30 hours ago was yesterday.
    let hour = Time::now().0 / HOUR.as_millis() as i64 % 24;
    world.set("TZ", &format!("NOON{}", hour - 12));
    for (time, turns) in [("today", 1), ("yesterday", 2), ("9:30", 1), ("22:00", 1)] {
        let events = world.records(&format!("oc-tail --all --from {time}"));
        assert_eq!(texts(&events).len(), 2 * turns, "{time}");
        let found = world.records(&format!("oc-sessions search done --from {time}"));
        assert_eq!(found.len(), turns, "{time}");
        let report = figures(&world, &format!("oc-report --stores --from {time}"));
        assert_eq!(report["total"]["turns"], turns, "{time}");
    }
    world.run("oc-tail --from lately").ends(2, "yesterday");
    world.run("oc-report --from 1h --until 2h").ends(2, "after");
    world.run("oc-report --until 2h").ends(2, "--period");
}
