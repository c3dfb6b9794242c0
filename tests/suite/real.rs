//! The stores that real OpenClaw wrote, held to OpenClaw's own view of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::support::*;

#[test]
fn list_agrees_with_openclaw() {
    let world = World::new();
    for name in FIXTURES {
        let their_sessions = fixture(&world, name);
        let our_sessions = world.records("oc-sessions list");
        assert_eq!(our_sessions.len(), their_sessions.len(), "{name}");
        for theirs in their_sessions {
            let has_same_key = |ours: &&Value| ours["session"]["key"] == theirs["key"];
            let ours = our_sessions.iter().find(has_same_key).unwrap();
            assert_eq!(ours["session"]["id"], theirs["sessionId"]);
            if ours["context"]["used"].is_null() {
                // OpenClaw prints the 0 that a failed first turn leaves, and a total that it marks as stale.
                let is_zero = theirs["totalTokens"].as_u64().unwrap_or(0) == 0;
                let is_stale = theirs["totalTokensFresh"] == false;
                assert!(is_zero || is_stale, "{name} {theirs}");
            } else {
                let context =
                    json!({ "used": theirs["totalTokens"], "limit": theirs["contextTokens"] });
                assert_eq!(ours["context"], context, "{name} {theirs}");
            }
        }
        let alerts = parse(&world.run("oc-health --check").ends(2, "").out);
        let levels = pluck(&alerts, "alert", "/level");
        assert_eq!(levels, ["emergency", "critical", "warning"]);
    }
}

/// The start of something that was said, which is as much as the two histories are compared by.
#[derive(Debug, PartialEq)]
struct Said {
    role: String,
    start: String,
}

impl Said {
    fn new(role: &Value, text: &Value) -> Said {
        let start: String = text.as_str().unwrap().chars().take(40).collect();
        Said {
            role: role.as_str().unwrap().to_owned(),
            start: start.trim().to_owned(),
        }
    }

    /// OpenClaw shows injected prompts, in their wrapping, and failures as speech, where we have
    /// `system` and `error` events.
    fn is_speech(&self, our_events: &[Value]) -> bool {
        const NOT_SPEECH: [&str; 6] = [
            "[",
            "Task: ",
            "Job ID: ",
            "⚠️",
            "The agent run failed",
            "Context overflow",
        ];
        let is_injected = our_events
            .iter()
            .filter(|event| event["kind"] == "system")
            .map(|event| event["text"].as_str().unwrap())
            .any(|prompt| prompt.starts_with(&self.start) || self.start.starts_with(prompt));
        let is_marked = NOT_SPEECH.iter().any(|mark| self.start.starts_with(mark));
        !is_injected && !is_marked
    }
}

#[test]
fn history_agrees_with_openclaw() {
    let world = World::new();
    for name in FIXTURES {
        for session in fixture(&world, name) {
            let key = session["key"].as_str().unwrap();
            let events = world.records(&format!("oc-sessions history {key} --limit 999"));
            // OpenClaw starts at the last reset, and hides silent replies; we show both.
            let last_reset = events.iter().rposition(|event| event["kind"] == "reset");
            let events = &events[last_reset.unwrap_or(0)..];
            let ours: Vec<Said> = events
                .iter()
                .filter(|event| event["kind"] == "user" || event["kind"] == "assistant")
                .filter(|event| event["silent"] != true)
                .map(|event| Said::new(&event["kind"], &event["text"]))
                .collect();

            let history = session["history"].as_array().unwrap();
            let mut theirs: Vec<Said> = history
                .iter()
                .map(|pair| Said::new(&pair[0], &pair[1]))
                .filter(|said| said.is_speech(events) || ours.contains(said))
                .collect();
            // It repeats a prompt for each retry.
            theirs.dedup();
            assert_eq!(ours, theirs, "{name} {key}");
        }
    }
}

#[test]
fn the_real_upgrade_repeats_nothing() {
    let world = World::new();
    fixture(&world, "2026.7.35");
    let records = world.records("oc-tail --name n --from start --once");
    let before = pluck(&records, "event", "/id");

    fixture(&world, "migrated");
    assert_eq!(
        texts(&world.records("oc-tail --name n --once")),
        [
            "Are you still there after the upgrade?",
            "Yes, with the same history."
        ]
    );
    let after = pluck(&world.records("oc-tail --all"), "event", "/id");
    assert!(
        before.iter().all(|id| after.contains(id)),
        "ids are not stable across eras"
    );
}

#[test]
fn the_scenario_raises_its_alerts_and_no_others() {
    let world = World::new();
    for name in FIXTURES {
        fixture(&world, name);
        let records = world.records("oc-tail --all | oc-health --no-state");
        let keys = pluck(&records, "alert", "/session/key");
        let texts = pluck(&records, "alert", "/text");
        let mut alerts = Vec::new();
        for (key, text) in keys.iter().zip(&texts) {
            let end_of_key = key.rsplit(':').next().unwrap();
            let headline = text.split([':', '(']).next().unwrap().trim();
            alerts.push(format!("{end_of_key} {headline}"));
        }
        let expected = [
            "limited Rate limit",
            "overflow Context overflow",
            "research The context is 85% full",
            "42 The context is 72% full",
            "incident The context is 93% full",
        ];
        assert_eq!(alerts, expected, "{name}");

        let is_stop = |record: &&Value| record["source"] == "aborted";
        let stops: Vec<_> = records.iter().filter(is_stop).cloned().collect();
        let stopped = pluck(&stops, "event", "/session/key");
        assert_eq!(stopped, ["agent:main:telegram:direct:1002"], "{name}");
    }
}

#[test]
fn everything_reaches_the_chat_with_no_refusal() {
    let layouts = [
        "| oc-merge",
        "--detail full | oc-merge",
        "--markup plain | oc-merge --layout board",
    ];
    for (name, layout) in FIXTURES.into_iter().zip(layouts) {
        let world = World::new();
        fixture(&world, name);
        let receipts = world.records(&format!("oc-tail --all | oc-fmt {layout} | oc-tg"));
        assert!(receipts.iter().all(|receipt| receipt["error"].is_null()));
        for once in [
            "👤 Hi, it's Alice. Any news?",
            "🤖 A good day to ship.",
            "👤 Боб <Builder> & Co: Я опоздаю",
            "🤖 Goodbye, then.",
            "👤 This one is throttled.",
            "⚡ Count the lines in notes.md",
        ] {
            assert_eq!(world.telegram.count(once), 1, "{name}: {once}");
        }
        for heading in [
            "👶∙line-counter∙",
            "✈ Release Crew∙topic 42 · standard · 72%",
        ] {
            assert!(world.telegram.count(heading) > 0, "{name}: {heading}");
        }
    }
}

/// Every entry in a database, an archive or a plain transcript.
fn stored_entries(path: &Path) -> Vec<Value> {
    match path.extension().unwrap().to_str().unwrap() {
        "sqlite" => rows(&rusqlite::Connection::open(path).unwrap(), "*"),
        "zst" => {
            let bytes = zstd::decode_all(fs::File::open(path).unwrap()).unwrap();
            parse(&String::from_utf8(bytes).unwrap())
        }
        _ => parse(&fs::read_to_string(path).unwrap()),
    }
}

#[test]
fn report_totals_equal_a_sum_of_the_stored_entries() {
    let world = World::new();
    for name in FIXTURES {
        fixture(&world, name);
        // By entry id, since a trimmed transcript and its .bak share entries.
        let mut usages = BTreeMap::new();
        let paths = world.ok("find .openclaw/agents -name '*.jsonl*' -o -name '*.sqlite'");
        for path in paths.lines() {
            for entry in stored_entries(&world.path(path)) {
                usages.insert(entry["id"].to_string(), entry["message"]["usage"].clone());
            }
        }
        let report = world.records("{ oc-tail --all; oc-tail --all; } | oc-report --format json");
        for (our_field, their_pointer) in [
            ("input", "/input"),
            ("output", "/output"),
            ("cache_read", "/cacheRead"),
            ("cost", "/cost/total"),
        ] {
            let ours = report[0]["total"][our_field].as_f64().unwrap();
            let theirs: f64 = usages
                .values()
                .filter_map(|usage| usage.pointer(their_pointer)?.as_f64())
                .sum();
            assert!(theirs > 0.0, "{name} {our_field}");
            assert!((ours - theirs).abs() < 1e-9, "{name} {our_field}");
        }
    }
}
