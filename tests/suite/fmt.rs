//! oc-fmt.

use crate::support::*;

fn event(kind: &str, text: &str) -> Value {
    json!({ "type": "event", "kind": kind, "text": text })
}

fn blocks(world: &World, flags: &str, records: &[Value]) -> Vec<String> {
    pluck(&world.filter(&format!("oc-fmt {flags}"), records), "block", "/text")
}

#[test]
fn each_kind_has_its_line() {
    let records = [
        event("user", "is it <ready>?"),
        event("thinking", "Check\nfirst."),
        json!({ "type": "event", "kind": "tool_call", "tool": { "name": "exec", "args": { "timeout": 5, "command": "cargo test" } } }),
        with(
            event("tool_result", "2 tests failed\n\n(Command exited with code 101)"),
            json!({ "error": true, "tool": { "exit": 101 } }),
        ),
        event("assistant", "Not **yet**."),
        with(event("system", "Read HEARTBEAT.md"), json!({ "source": "heartbeat" })),
        event("assistant", "HEARTBEAT_OK"),
        event("system", "a job"),
        event("error", "429"),
        with(event("compaction", "summary"), json!({ "tokens_before": 150_000 })),
        event("reset", "daily"),
        event("model_change", "opus"),
        event("usage", ""),
    ];
    let expected = [
        "👤 is it &lt;ready&gt;?",
        "💭 <i>Check first.</i>",
        "🤖 <b>exec</b> <code>cargo test</code>",
        "↩️ ✗ exit 101 · 2 tests failed",
        "🤖 Not <b>yet</b>.",
        "💓",
        "💤",
        "⚡ a job",
        "❌ 429",
        "🗜 compacted from 150k",
        "🔄 reset: daily",
        "🔀 model: opus",
    ];
    let world = World::new();
    assert_eq!(blocks(&world, "", &records), expected);
    assert_eq!(
        blocks(&world, "--hide thinking,tool_call,TOOL_RESULT,heartbeat", &records[..8]),
        [expected[0], expected[4], expected[7]]
    );
    world.run("oc-fmt --hide thoughts").ends(2, "thinking");
}

#[test]
fn titles_come_from_a_settings_file_as_people_write_it() {
    let world = World::new();
    let settings = "\u{feff}# the Node monitor's\r\nexport AGENT_NAME=\"Ops\" # ours\r\n\r\nDIRECT_USERS='1001:Alice'\r\nGROUPS=-1:Dev Chat,-2:技术群 $HOME\r\n";
    world.write(".config/oc/env", settings);
    let title = |key: &str, more: Value| {
        let session = with(json!({ "id": "abcdef0123", "key": format!("agent:main:{key}") }), more);
        let about = json!({ "type": "session", "session": session, "model": "anthropic/claude-sonnet-4-6", "context": { "used": 145, "limit": 200 } });
        pluck(
            &world.filter("oc-fmt --markup plain", &[about, with(event("user", "hi"), json!({ "session": session }))]),
            "block",
            "/title",
        )
        .remove(0)
    };
    assert_eq!(title("telegram:direct:1001", json!({})), "✈ Ops↔Alice · sonnet · 72%");
    for (key, more, name) in [
        ("telegram:group:-1", json!({ "name": "Stored" }), "✈ Dev Chat"),
        ("telegram:group:-2", json!({}), "✈ 技术群 $HOME"),
        ("telegram:group:-3", json!({ "name": "Stored" }), "✈ Stored"),
        ("subagent:x", json!({ "label": "count" }), "👶∙count∙abcdef01"),
        ("cron:x", json!({}), "⏰ Ops∙cron∙abcdef01"),
    ] {
        assert_eq!(title(key, more), format!("{name} · sonnet · 72%"));
    }
    world.write(".config/oc/env", format!("A=1\n{TOKEN}\n"));
    world.run("oc-fmt").ends(1, "env:2: expected NAME=value");
}

#[test]
fn secrets_are_masked_in_every_record() {
    let (mut world, key) = (World::new(), format!("sk-{}", "a1".repeat(20)));
    world.set("OC_MASK", r"ACME-\d+");
    let text = format!("{} {key} ACME-77 {TOKEN} plum task-delegator", "x".repeat(150));
    let records = ["user", "assistant", "thinking", "tool_call", "tool_result", "error"].map(|kind| event(kind, &text));
    let more = [
        json!({ "type": "notice", "title": key, "text": text }),
        json!({ "type": "alert", "rule": "r", "level": "warning", "text": text }),
        event("assistant", &key.replace("k-", r"k\-")),
    ];
    for flags in ["--detail full", "--detail normal", "--text"] {
        let out = world.pipe(&format!("oc-fmt --mask plum {flags}"), lines(&[&records[..], &more].concat()));
        assert!(
            !out.contains("sk-a") && !out.contains("ACME") && !out.contains("plum") && out.contains("task-delegator"),
            "{out}"
        );
    }
}

#[test]
fn text_makes_no_command_mention_or_colour() {
    let (world, hostile) = (World::new(), [event("user", "\x1b[31m/reset\x1b[0m @admin <a href=\"tg://x\">")]);
    assert_eq!(blocks(&world, "", &hostile), ["👤 <code>/reset</code> <code>@admin</code> &lt;a href=\"tg://x\"&gt;"]);
    assert!(blocks(&world, "--markup plain", &hostile)[0].starts_with("👤 /\u{2060}reset @\u{2060}admin"));
    assert!(world.pipe("oc-fmt --text", lines(&hostile)).starts_with("👤 /reset @admin"));
}

#[test]
fn full_detail_cuts_nothing_and_the_token_comes_last() {
    let world = World::new();
    let long = with(event("assistant", &"**word** `👩‍💻` ".repeat(2000)), json!({ "ack": ["t"] }));
    let out = world.filter("oc-fmt --detail full", std::slice::from_ref(&long));
    assert_eq!((pluck(&out, "block", "/ack"), &out.last().unwrap()["ack"]), (vec![r#"["t"]"#.into()], &json!(["t"])));
    world.filter("oc-merge | oc-tg", &out);
    assert_eq!((world.telegram.count("word"), world.telegram.count("👩‍💻")), (2000, 2000));
    assert!(blocks(&world, "--detail brief", &[long]).concat().ends_with('…'));
}
