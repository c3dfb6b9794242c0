//! The stores that real OpenClaw wrote, held to OpenClaw's own view of them.

use crate::support::*;

#[test]
fn list_agrees_with_openclaw() {
    let world = World::new();
    for name in FIXTURES {
        let (oracle, ours) = (fixture(&world, name), world.records("oc-sessions list"));
        assert_eq!(ours.len(), oracle.len(), "{name}");
        for theirs in oracle {
            let ours = ours
                .iter()
                .find(|ours| ours["session"]["key"] == theirs["key"])
                .unwrap();
            assert_eq!(ours["session"]["id"], theirs["sessionId"]);
            match ours["context"]["used"].is_null() {
                // OpenClaw prints the 0 that a failed first turn leaves, and a total that it marks as stale.
                true => assert!(
                    theirs["totalTokens"].as_u64().unwrap_or(0) == 0
                        || theirs["totalTokensFresh"] == false,
                    "{name} {theirs}"
                ),
                false => assert_eq!(
                    ours["context"],
                    json!({ "used": theirs["totalTokens"], "limit": theirs["contextTokens"] }),
                    "{name} {theirs}"
                ),
            }
        }
        let alerts = parse(&world.run("oc-health --check").ends(2, "").out);
        assert_eq!(
            pluck(&alerts, "alert", "/level"),
            ["emergency", "critical", "warning"]
        );
    }
}

#[test]
fn history_agrees_with_openclaw() {
    let world = World::new();
    for name in FIXTURES {
        for theirs in fixture(&world, name) {
            let key = theirs["key"].as_str().unwrap();
            let mut events = world.records(&format!("oc-sessions history {key} --limit 999"));
            // OpenClaw starts at the last reset, and hides silent replies; we show both.
            events.drain(
                ..events
                    .iter()
                    .rposition(|event| event["kind"] == "reset")
                    .unwrap_or(0),
            );
            let said = |role: &str, text: &Value| {
                format!(
                    "{role}: {}",
                    text.as_str()
                        .unwrap()
                        .chars()
                        .take(40)
                        .collect::<String>()
                        .trim()
                )
            };
            let spoken = events.iter().filter(|event| {
                event["silent"] != true && (event["kind"] == "user" || event["kind"] == "assistant")
            });
            let ours: Vec<_> = spoken
                .map(|event| said(event["kind"].as_str().unwrap(), &event["text"]))
                .collect();
            let mut expected: Vec<_> = theirs["history"]
                .as_array()
                .unwrap()
                .iter()
                .map(|pair| said(pair[0].as_str().unwrap(), &pair[1]))
                .collect();
            // It shows injected prompts, in their wrapping, and failures as speech, where we have `system` and `error` events.
            let injected: Vec<_> = events
                .iter()
                .filter(|event| event["kind"] == "system")
                .map(|event| event["text"].as_str().unwrap())
                .collect();
            let is_speech = |line: &String| {
                let text = line.split_once(": ").unwrap().1;
                !injected
                    .iter()
                    .any(|injected| injected.starts_with(text) || text.starts_with(injected))
                    && ![
                        "[",
                        "Task: ",
                        "Job ID: ",
                        "⚠️",
                        "The agent run failed",
                        "Context overflow",
                    ]
                    .iter()
                    .any(|start| text.starts_with(start))
            };
            expected.retain(|line| is_speech(line) || ours.contains(line));
            // It repeats a prompt for each retry.
            expected.dedup();
            assert_eq!(ours, expected, "{name} {key}");
        }
    }
}

#[test]
fn the_real_upgrade_repeats_nothing() {
    let world = World::new();
    fixture(&world, "2026.7.35");
    let before = pluck(
        &world.records("oc-tail --name n --from start --once"),
        "event",
        "/id",
    );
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
        let alerts = pluck(&records, "alert", "/session/key")
            .into_iter()
            .zip(pluck(&records, "alert", "/text"));
        let alerts: Vec<_> = alerts
            .map(|(key, text)| {
                format!(
                    "{} {}",
                    key.rsplit(':').next().unwrap(),
                    text.split([':', '(']).next().unwrap().trim()
                )
            })
            .collect();
        let expected = [
            "limited Rate limit",
            "overflow Context overflow",
            "research The context is 85% full",
            "42 The context is 72% full",
            "incident The context is 93% full",
        ];
        assert_eq!(alerts, expected, "{name}");
    }
}

#[test]
fn everything_reaches_the_chat_with_no_refusal() {
    for (name, flags) in FIXTURES.into_iter().zip([
        "| oc-merge",
        "--detail full | oc-merge",
        "--markup plain | oc-merge --layout board",
    ]) {
        let world = World::new();
        fixture(&world, name);
        let receipts = world.records(&format!("oc-tail --all | oc-fmt {flags} | oc-tg"));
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
        assert!(
            world.telegram.count("👶∙line-counter∙") > 0
                && world
                    .telegram
                    .count("✈ Release Crew∙topic 42 · standard · 72%")
                    > 0
        );
    }
}

#[test]
fn report_totals_equal_a_sum_of_the_stored_entries() {
    let world = World::new();
    for name in FIXTURES {
        fixture(&world, name);
        let mut entries = std::collections::BTreeMap::new();
        for path in world
            .ok("find .openclaw/agents -name '*.jsonl*' -o -name '*.sqlite'")
            .lines()
            .map(|path| world.path(path))
        {
            let stored = match path.extension().unwrap().to_str().unwrap() {
                "sqlite" => rows(&rusqlite::Connection::open(&path).unwrap(), "*"),
                "zst" => parse(
                    &String::from_utf8(
                        zstd::decode_all(std::fs::File::open(&path).unwrap()).unwrap(),
                    )
                    .unwrap(),
                ),
                _ => parse(&std::fs::read_to_string(&path).unwrap()),
            };
            // A trimmed transcript and its .bak share entries.
            entries.extend(
                stored
                    .into_iter()
                    .map(|entry| (entry["id"].to_string(), entry["message"]["usage"].clone())),
            );
        }
        let sum = |at: &str| {
            entries
                .values()
                .filter_map(|usage| usage.pointer(at)?.as_f64())
                .sum::<f64>()
        };
        let total = world.records("{ oc-tail --all; oc-tail --all; } | oc-report --format json")[0]
            ["total"]
            .clone();
        for (ours, theirs) in [
            ("input", "/input"),
            ("output", "/output"),
            ("cache_read", "/cacheRead"),
            ("cost", "/cost/total"),
        ] {
            assert!(
                sum(theirs) > 0.0 && (total[ours].as_f64().unwrap() - sum(theirs)).abs() < 1e-9,
                "{name} {ours}"
            );
        }
    }
}
