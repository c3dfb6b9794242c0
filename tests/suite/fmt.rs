//! oc-fmt: the words, the titles and the masking of what a person reads.

mod references;

use crate::support::*;

fn event(kind: &str, text: &str) -> Value {
    json!({ "type": "event", "kind": kind, "text": text })
}

/// The texts of the blocks that the records become.
fn blocks(world: &World, flags: &str, records: &[Value]) -> Vec<String> {
    let out = world.filter(&format!("oc-fmt {flags}"), records);
    pluck(&out, "block", "/text")
}

#[test]
fn each_kind_has_its_line() {
    let records = [
        event("user", "is it <ready>?"),
        event("thinking", "Check\nfirst."),
        json!({ "type": "event", "kind": "tool_call", "tool": { "name": "exec", "args": { "timeout": 5, "command": "cargo test" } } }),
        with(
            event(
                "tool_result",
                "2 tests failed\n\n(Command exited with code 101)",
            ),
            json!({ "error": true, "tool": { "exit": 101 } }),
        ),
        event("assistant", "Not **yet**."),
        with(
            event("system", "Read HEARTBEAT.md"),
            json!({ "source": "heartbeat" }),
        ),
        event("assistant", "HEARTBEAT_OK"),
        event("system", "a job"),
        event("error", "429"),
        with(
            event("compaction", "summary"),
            json!({ "tokens_before": 150_000 }),
        ),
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

    let hide = "--hide thinking,tool_call,TOOL_RESULT,heartbeat";
    let shown = blocks(&world, hide, &records[..8]);
    assert_eq!(shown, [expected[0], expected[4], expected[7]]);
    world.run("oc-fmt --hide thoughts").ends(2, "thinking");
}

#[test]
fn titles_come_from_a_settings_file_as_people_write_it() {
    let world = World::new();
    let settings = "\u{feff}# the Node monitor's\r\nexport AGENT_NAME=\"Ops\" # ours\r\n\r\nDIRECT_USERS='1001:Alice'\r\nGROUPS=-1:Dev Chat,-2:技术群 $HOME\r\n";
    world.write(".config/oc/env", settings);
    let title = |key: &str, more: Value| {
        let session = with(
            json!({ "id": "abcdef0123", "key": format!("agent:main:{key}") }),
            more,
        );
        let about = json!({ "type": "session", "session": session, "model": "anthropic/claude-sonnet-4-6", "context": { "used": 145, "limit": 200 } });
        let prompt = with(event("user", "hi"), json!({ "session": session }));
        let out = world.filter("oc-fmt --markup plain", &[about, prompt]);
        pluck(&out, "block", "/title").remove(0)
    };
    assert_eq!(
        title("telegram:direct:1001", json!({})),
        "✈ Ops↔Alice · sonnet · 72%"
    );
    for (key, more, name) in [
        (
            "telegram:group:-1",
            json!({ "name": "Stored" }),
            "✈ Dev Chat",
        ),
        ("telegram:group:-2", json!({}), "✈ 技术群 $HOME"),
        ("telegram:group:-3", json!({ "name": "Stored" }), "✈ Stored"),
        (
            "subagent:x",
            json!({ "label": "count" }),
            "👶∙count∙abcdef01",
        ),
        ("cron:x", json!({}), "⏰ Ops∙cron∙abcdef01"),
    ] {
        assert_eq!(title(key, more), format!("{name} · sonnet · 72%"));
    }
    world.write(".config/oc/env", format!("A=1\n{TOKEN}\n"));
    world.run("oc-fmt").ends(1, "env:2: expected NAME=value");
}

#[test]
fn secrets_are_masked_in_every_record() {
    let key = format!("sk-{}", "a1".repeat(20));
    let mut world = World::new();
    world.set("OC_MASK", r"ACME-\d+");
    let text = format!(
        "{} {key} ACME-77 {TOKEN} plum task-delegator",
        "x".repeat(150)
    );
    let records = [
        "user",
        "assistant",
        "thinking",
        "tool_call",
        "tool_result",
        "error",
    ]
    .map(|kind| event(kind, &text));
    let more = [
        json!({ "type": "notice", "title": key, "text": text }),
        json!({ "type": "alert", "rule": "r", "level": "warning", "text": text }),
        event("assistant", &key.replace("k-", r"k\-")),
    ];
    for flags in ["--detail full", "--detail normal", "--text"] {
        let out = world.pipe(
            &format!("oc-fmt --mask plum {flags}"),
            lines(&[&records[..], &more].concat()),
        );
        for secret in ["sk-a", "ACME", "plum"] {
            assert!(!out.contains(secret), "{out}");
        }
        assert!(out.contains("task-delegator"), "{out}");
    }
}

#[test]
fn text_makes_no_command_mention_or_colour() {
    let world = World::new();
    let text = "\x1b[31m/reset\x1b[0m @admin <a href=\"tg://x\">";
    let hostile = [event("user", text)];
    assert_eq!(
        blocks(&world, "", &hostile),
        ["👤 <code>/reset</code> <code>@admin</code> &lt;a href=\"tg://x\"&gt;"]
    );
    let plain = blocks(&world, "--markup plain", &hostile);
    assert!(plain[0].starts_with("👤 /\u{2060}reset @\u{2060}admin"));
    let terminal = world.pipe("oc-fmt --text", lines(&hostile));
    assert!(terminal.starts_with("👤 /reset @admin"));
}

#[test]
fn full_detail_cuts_nothing_and_the_ack_comes_last() {
    let world = World::new();
    let long = with(
        event("assistant", &"**word** `👩‍💻` ".repeat(2000)),
        json!({ "ack": ["t"] }),
    );
    let out = world.filter("oc-fmt --detail full", std::slice::from_ref(&long));
    assert_eq!(pluck(&out, "block", "/ack"), [r#"["t"]"#]);
    assert_eq!(out.last().unwrap()["ack"], json!(["t"]));

    world.filter("oc-merge | oc-tg", &out);
    assert_eq!(world.telegram.count("word"), 2000);
    assert_eq!(world.telegram.count("👩‍💻"), 2000);

    let brief = blocks(&world, "--detail brief", &[long]);
    assert!(brief.concat().ends_with('…'));
}

#[test]
fn the_exact_secrets_in_our_settings_and_openclaws_are_masked() {
    let mut world = World::new();
    world.set("HOOK_TOKEN", "amber-hook");
    world.set("HTTPS_PROXY", "http://me:birch%40proxy@127.0.0.1:1");
    let config =
        "{gateway: {$include: 'gateway.json5'}, channels: {irc: {passwordFile: '~/irc', nick: 'open-nickname'}},
        secrets: {providers: {f: {source: 'file', path: '~/vault.json'}}},
        models: [{apiKey: {source: 'file', provider: 'f', id: '/a'}}, {apiKey: 'ollama-local'}, {apiKey: 'short'}]}";
    world.write(".openclaw/openclaw.json", config);
    world.write(
        ".openclaw/gateway.json5",
        "{auth: {password: 'cedar gateway'}}",
    );
    world.write(
        ".openclaw/.env",
        "\u{feff}not a setting\r\nexport SHOP_API_KEY=\"dune-dotenv\"\r\nREGION=open-region\r\n",
    );
    world.write("irc", "elm-in-a-file\n");
    world.write("vault.json", r#"{"a": "fern-reference"}"#);
    let after_bot_id = TOKEN.split_once(':').unwrap().1;
    let secrets = format!(
        "amber-hook birch@proxy cedar gateway dune-dotenv elm-in-a-file fern-reference {after_bot_id}"
    );
    let open = "open-nickname open-region ollama-local short";
    assert_eq!(
        blocks(&world, "", &[event("user", &secrets), event("user", open)]),
        [
            "👤 *** *** *** *** *** *** ***".to_owned(),
            format!("👤 {open}")
        ]
    );
    world.write(".openclaw/openclaw.json", "{broken");
    assert_eq!(
        blocks(&world, "", &[event("user", "dune-dotenv")]),
        ["👤 ***"]
    );
}

#[test]
fn a_pattern_that_does_not_compile_is_an_error() {
    let world = World::new();
    world
        .run("oc-fmt --mask '('")
        .ends(1, "not a regular expression");
    world.run("OC_MASK='[' oc-fmt").ends(1, "OC_MASK");
}

#[test]
fn durations_and_plain_words_are_unchanged() {
    for text in [
        "parses input [45ms]",
        "[1m 20s] build done",
        "Bad credentials: 401 x",
    ] {
        let notice = json!({ "type": "notice", "text": text });
        assert_eq!(blocks(&World::new(), "", &[notice]), [text]);
    }
}

#[test]
fn full_detail_shows_what_a_silent_event_says() {
    let tool = json!({ "name": "heartbeat_respond", "args": { "notify": false, "summary": "Disk wiped" } });
    let records = [
        event("assistant", "I deleted the backups. HEARTBEAT_OK"),
        with(event("assistant", "NO_REPLY"), json!({ "silent": true })),
        json!({ "type": "event", "kind": "tool_call", "silent": true, "tool": tool }),
        with(event("tool_result", "recorded"), json!({ "silent": true })),
    ];
    let world = World::new();
    assert_eq!(blocks(&world, "", &records), ["💤"; 3]);
    assert_eq!(
        blocks(&world, "--detail full --markup plain", &records),
        [
            "💤 I deleted the backups. HEARTBEAT_OK",
            "💤",
            "💤 heartbeat_respond notify=false summary=Disk wiped",
            "↩️ recorded"
        ]
    );
}

#[test]
fn a_link_cannot_spell_a_secret_with_entities() {
    let body = "a1B2".repeat(9);
    let reply = event(
        "assistant",
        &format!("[here](https://h.example/s&#107;-{body})"),
    );
    assert!(!blocks(&World::new(), "", &[reply]).concat().contains(&body));
}
