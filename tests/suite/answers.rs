//! What oc-act answers from the stores, its mutes, and its board.

use crate::bot::owned_world;
use crate::support::phone::Phone;
use crate::support::*;

fn command(action: &str, fields: Value) -> Value {
    with(json!({"type": "command", "action": action}), fields)
}

fn notice(world: &World, command: Value) -> Value {
    let mut records = parse(&world.feed("oc-act", lines(&[command])).out);
    assert_eq!(pluck(&records, "notice", "/type").len(), 1);
    records.pop().unwrap()
}

fn text(world: &World, action: &str, fields: Value) -> String {
    let notice = notice(world, command(action, fields));
    notice["text"].as_str().unwrap().to_owned()
}

fn costing(text: &str, tokens: u64, dollars: f64) -> Value {
    with(
        sized(text, tokens),
        json!({"message": {"usage": {"cost": {"total": dollars}}}}),
    )
}

/// A session that has answered, and one that is in a tool call.
fn two_sessions(world: &mut World, era: Era) -> Store {
    // In this zone it is noon, so no test spans a midnight.
    let hour = oc::sys::time::Time::now().0 / 3_600_000 % 24;
    world.set("TZ", &format!("NOON{}", hour - 12));
    let mut store = Store::new(world, era);
    let two_days = 2 * 24 * 60;
    let history = [
        aged(two_days, user("old question")),
        aged(two_days, costing("old answer", 1000, 7.0)),
        aged(2, user("new question")),
        aged(1, costing("new answer", 150_000, 1.25)),
    ];
    store.open(MAIN, "s1", &history);
    store.index(MAIN, json!({"contextTokens": 200_000}));
    let prompt = user("build it");
    let call = json!({"type": "toolCall", "id": "c1", "name": "exec", "arguments": {"command": "cargo test"}});
    let working = message(json!({"role": "assistant", "content": [call], "stopReason": "toolUse"}));
    store.open("agent:main:builder", "s2", &[prompt, working]);
    store
}

fn alert(rule: &str, key: &str, level: &str) -> Value {
    json!({"type": "alert", "rule": rule, "level": level, "text": "trouble", "session": {"key": key}, "extra": 1})
}

#[test]
fn the_stores_of_both_eras_answer_each_question() {
    for era in ERAS {
        let mut world = World::new();
        let _store = two_sessions(&mut world, era);
        assert_eq!(
            text(&world, "status", json!({})),
            "⚪ No gateway known · 1 working · no alerts\n\n\
             Working\n⏳ 🗂 main∙builder · under 1m\n     exec cargo test\n\n\
             Fullest\n75% 🏠 main\n\n\
             Today $1.25 · 150k tokens"
        );
        assert!(text(&world, "cost", json!({})).contains("$1.25"));
        assert!(text(&world, "cost", json!({"text": "7D"})).contains("$8.25"));

        let list = notice(&world, command("sessions", json!({"text": "BUILD"})));
        assert_eq!(list["actions"].as_array().unwrap().len(), 1);
        let history = notice(
            &world,
            with(
                command("", json!({})),
                list["actions"][0]["command"].clone(),
            ),
        );
        let history = history["text"].as_str().unwrap();
        assert!(
            history.contains("👤 build it\n") && history.ends_with("exec cargo test"),
            "{history}"
        );
    }
}

#[test]
fn the_report_reaches_the_chat_as_the_page_that_oc_report_made() {
    let world = World::new();
    fixture(&world, "2026.9.6");
    let answer = notice(&world, command("report", json!({"text": "3000d"})));
    world.pipe(FEED, lines(std::slice::from_ref(&answer)));
    let page = world.telegram.texts().remove(0);
    assert!(page.contains("<svg"));
    assert_eq!(page, answer["file"]["text"]);
}

#[test]
fn a_wrong_argument_or_a_missing_store_is_told() {
    let mut world = World::new();
    assert!(text(&world, "cost", json!({})).contains("A store could not be read"));
    let _store = two_sessions(&mut world, Era::Jsonl);
    for (action, fields, advice) in [
        ("cost", json!({"text": "lately"}), "such as 12h"),
        ("mute", json!({"text": "8"}), "such as 30m"),
        ("mute", json!({"text": "1y"}), "7d at most"),
        (
            "history",
            json!({"text": "0", "session": {"key": MAIN}}),
            "from 1 to 200",
        ),
        (
            "history",
            json!({"session": {"key": "--help"}}),
            "no session",
        ),
    ] {
        let answer = notice(&world, command(action, fields));
        assert_eq!(answer["failed"], true);
        assert!(
            answer["text"].as_str().unwrap().contains(advice),
            "{answer}"
        );
    }
}

#[test]
fn a_mute_covers_only_its_rule_and_session() {
    let world = World::new();
    let job = "agent:a:cron:job";
    let mute = json!({"rule": "loop", "session": {"key": format!("{job}:run:1")}});
    assert!(text(&world, "mute", mute).contains("this session's loop alerts"));
    let alerts = [
        alert("loop", &format!("{job}:run:2"), "critical"),
        alert("stall", job, "warning"),
        alert("loop", MAIN, "critical"),
    ];
    let mut expected = alerts.clone();
    expected[0]["muted"] = json!(true);
    assert_eq!(world.filter("oc-act", &alerts), expected);

    text(
        &world,
        "mute",
        json!({"text": "all 2 h", "session": {"key": job}}),
    );
    assert_eq!(
        pluck(&world.filter("oc-act", &alerts), "alert", "/muted").len(),
        3
    );
    assert!(text(&world, "status", json!({})).contains("All alerts are muted until"));
    text(&world, "unmute", json!({}));
    assert_eq!(world.filter("oc-act", &alerts), alerts);
}

#[test]
fn what_still_stands_rings_when_its_mute_ends_even_after_a_restart() {
    let world = World::new();
    text(&world, "mute", json!({}));
    let alerts = [
        alert("loop", MAIN, "critical"),
        with(alert("stall", MAIN, "warning"), json!({"ack": ["a"]})),
        alert("loop", MAIN, "resolved"),
    ];
    world.filter("oc-act --name feed", &alerts);

    let act = world.start("oc-act --name feed");
    text(&world, "unmute", json!({}));
    act.sees("while it was muted");
    let rung = parse(&act.finish().out);
    assert_eq!(pluck(&rung, "alert", "/rule"), ["stall"]);
    assert!(rung[0]["muted"].is_null() && rung[0]["ack"].is_null());
    assert_eq!(world.ok("oc-act --name feed"), "");
}

#[test]
fn the_monitor_pins_one_board_and_keeps_it_current_across_a_restart() {
    let mut world = owned_world();
    let store = two_sessions(&mut world, Era::Sqlite);
    let phone = Phone::of_owner(&world.telegram);
    world.ok("oc-monitor start");
    let board = phone.finds("the board", |message| message.pinned);
    assert!(board.message.silent && board.message.text.contains("exec cargo test"));

    world.ok("oc-monitor restart");
    store.append("s2", &[costing("built", 1000, 0.5)]);
    store.append("s1", &[user("more"), costing("fuller", 190_000, 0.25)]);
    let later = phone.finds("news", |message| {
        message.text.contains("Today $2.00") && message.text.contains("🚨 context 🏠 main")
    });
    assert_eq!(later.id, board.id);
    assert!(later.message.text.contains("idle · 1 alert\n"));
    assert_eq!(world.telegram.count("📌"), 1);
    assert!(phone.asks("/status").message.text.contains("95% 🏠 main"));
}

#[test]
fn the_monitor_runs_only_the_stages_that_have_work() {
    let mut world = World::new();
    let stages = |world: &World| {
        let line = world.ok("oc-monitor run --print");
        ["oc-bot", "oc-act"].map(|stage| line.contains(stage))
    };
    assert_eq!(stages(&world), [false, false]);
    world.set("OWNERS", "1001");
    assert_eq!(stages(&world), [true, true]);
    world.set("OC_STAGE_BOT", "off");
    assert_eq!(stages(&world), [false, false]);
    world.policy("[[health]]\nstop = [\"loop\"]");
    assert_eq!(stages(&world), [false, true]);
}
