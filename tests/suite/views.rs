//! The views of the feed, its topics, and quiet hours.

use oc::sys::time::Time;

use crate::support::phone::Phone;
use crate::support::*;

const TURNS: &str = "oc-fmt --view turns | oc-merge | oc-tg";

/// Makes the events of one session, a second apart.
struct Story {
    key: &'static str,
    events: Vec<Value>,
    seconds: i64,
}

impl Story {
    fn of(key: &'static str) -> Story {
        Story {
            key,
            events: Vec::new(),
            seconds: Time::now().0 / 1000 - 1000,
        }
    }

    fn event(&mut self, kind: &str, text: &str, fields: Value) -> &mut Story {
        self.seconds += i64::from(kind != "usage");
        let session = json!({"id": "s1", "key": self.key});
        let event = json!({"type": "event", "kind": kind, "text": text, "session": session, "ts": self.seconds * 1000});
        self.events.push(with(event, fields));
        self
    }

    fn asks(&mut self, text: &str) -> &mut Story {
        self.event("user", text, json!({}))
    }

    fn runs(&mut self, command: &str, output: &str, exit: i64) -> &mut Story {
        let tool = json!({"name": "exec", "id": format!("c{}", self.seconds), "exit": exit});
        self.event("tool_call", command, json!({"tool": tool}));
        self.event("usage", "", json!({"usage": {"input": 10, "cost": 0.25}}));
        self.event(
            "tool_result",
            output,
            json!({"tool": tool, "error": exit != 0}),
        )
    }

    fn replies(&mut self, text: &str) -> &mut Story {
        self.event("assistant", text, json!({"ends_turn": true}));
        self.event(
            "usage",
            "",
            json!({"ends_turn": true, "usage": {"input": 10, "cost": 0.5}}),
        )
    }

    fn take(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.events)
    }
}

fn chat(pipeline: &str, records: &[Value]) -> Vec<Message> {
    let world = World::new();
    world.write("records", lines(records));
    world.ok(&format!("<records {pipeline}"));
    world.telegram.chats().messages.clone()
}

fn call(command: &str) -> Value {
    let call = json!({"type": "toolCall", "id": command, "name": "exec", "arguments": {"command": command}});
    message(json!({"role": "assistant", "content": [call], "stopReason": "toolUse"}))
}

#[test]
fn a_loop_is_one_round_and_a_count_but_progress_is_not_folded() {
    let mut story = Story::of(MAIN);
    for round in 0..52 {
        story.runs("make test", &format!("1 failed in 0.{round}s"), 2);
    }
    for percent in [10, 20, 30] {
        story.runs("poll", &format!("{percent}%"), 0);
    }
    let messages = chat(FEED, &story.take());
    assert_eq!(
        messages[0].text,
        "🏠 main\n🤖 exec make test\n↩️ ✗ exit 2 · 1 failed in 0.51s\n🔁 ×52\n\
         🤖 exec poll\n↩️ 10%\n🤖 exec poll\n↩️ 20%\n🤖 exec poll\n↩️ 30%"
    );
}

#[test]
fn a_long_text_is_collapsed_by_the_room_that_it_takes() {
    let html_of = |text: &str| {
        chat(FEED, &Story::of(MAIN).replies(text).take())
            .remove(0)
            .html
    };
    assert!(!html_of(&"word ".repeat(60)).contains("blockquote"));
    assert!(html_of(&"长".repeat(300)).contains("<blockquote expandable>🤖 长"));
    let html = html_of(&format!("**Short.**\n\n{}", "- item\n".repeat(20)));
    assert!(
        html.contains(&format!(
            "<b>Short.</b>\n{}<blockquote",
            "• item\n".repeat(4)
        )),
        "{html}"
    );
    assert!(html.ends_with("item</blockquote>"));
}

#[test]
fn a_turn_is_one_message_with_a_live_line_and_then_its_reply() {
    let world = World::new();
    let phone = Phone::of_owner(&world.telegram);
    let mut feed = world.start(TURNS);
    let mut story = Story::of(MAIN);
    feed.send(&story.asks("Fix the build.").take());
    phone.reads("👤 Fix the build.\n⏳ working");
    story.event("assistant", "Let me look.", json!({}));
    feed.send(&story.runs("make", "", 2).runs("cargo test", "ok", 0).take());
    let live = phone.reads("⏳ 2 steps").message;
    assert_eq!(
        live.text,
        "🏠 main\n👤 Fix the build.\n⏳ 2 steps · exec cargo test"
    );

    feed.send(&story.replies("It is **fixed**.").take());
    feed.finish().ends(0, "");
    let messages = &world.telegram.chats().messages;
    assert_eq!(messages.len(), 1);
    assert_eq!(
        messages[0].html,
        "<b>🏠 main</b>\n👤 Fix the build.\n🤖 It is <b>fixed</b>.\n<i>6s · 2 steps, 1 failed · $1.00</i>\n\
         <blockquote expandable>🤖 Let me look.\nexec <code>make</code> ✗ exit 2\nexec <code>cargo test</code></blockquote>"
    );
}

#[test]
fn a_turn_with_nothing_to_say_shows_nothing_but_one_that_failed_or_wrote_does() {
    let heartbeat = json!({"source": "heartbeat"});
    let mut story = Story::of(MAIN);
    story.event("system", "Read HEARTBEAT.md", heartbeat.clone());
    story
        .runs("cat HEARTBEAT.md", "nothing", 0)
        .replies("HEARTBEAT_OK");
    story.asks("No need to answer.").replies("NO_REPLY");
    assert_eq!(chat(TURNS, &story.take()).len(), 0);

    story.event("system", "Read HEARTBEAT.md", heartbeat.clone());
    story.event("error", "402 Out of credit", json!({}));
    story.event("system", "Read HEARTBEAT.md", heartbeat);
    story.event(
        "tool_call",
        "Mina: it rains",
        json!({"tool": {"name": "message"}}),
    );
    story.replies("NO_REPLY");
    let messages = chat(TURNS, &story.take());
    assert!(messages[0].text.contains("💓\n❌ 402"));
    assert!(messages[1].text.ends_with("message Mina: it rains"));
}

#[test]
fn a_turn_that_is_cut_short_keeps_what_it_has() {
    let mut story = Story::of(MAIN);
    story.asks("first").runs("one", "", 0).asks("second");
    for number in 0..100 {
        story.runs(&format!("step {number}"), "", 0);
    }
    let messages = chat(TURNS, &story.take());
    assert_eq!(
        messages[0].text,
        "🏠 main\n👤 first\n⏸ no reply\n2s · 1 step · $0.25\nexec one"
    );
    assert!(
        messages[1]
            .text
            .contains("exec step 9\n… 65 more\nexec step 75\n")
    );
}

#[test]
fn a_turn_that_a_kill_interrupts_is_completed_in_its_message() {
    for era in ERAS {
        let world = World::new();
        let phone = Phone::of_owner(&world.telegram);
        let mut store = Store::new(&world, era);
        store.open(MAIN, "s1", &[]);
        store.open("agent:main:other", "s2", &[]);
        world.ok("oc-tail --once");
        let line = format!("oc-tail --ack | oc-health | {TURNS}");
        let feed = world.start(&line);
        let no_event = entry("custom", json!({"customType": "cache"}));
        store.append("s1", &[user("Do it."), call("first")]);
        store.append("s1", &[with(no_event, json!({"id": "mark"}))]);
        phone.reads("⏳ 1 step");
        store.append("s2", &[user("Hello?"), reply("Hello.")]);
        phone.reads("Hello.");
        // A kill during a send would repeat that message, as in any view.
        until("the send is on record", || {
            world.records("oc-tg --status")[0]["waiting"] == 0
        });
        drop(feed);

        store.append("s1", &[call("second"), reply("Done.")]);
        let line = line.replace("--ack", "--ack --once");
        world.ok(&line);
        let texts = world.telegram.texts();
        assert_eq!(texts.len(), 2, "{texts:?}");
        assert!(texts[0].contains("👤 Do it.\n🤖 Done.\n"));
        assert!(texts[0].ends_with("exec first\nexec second"));
        assert_eq!(
            pluck(&world.records("oc-tail --ack --once"), "event", "/text"),
            [""; 0]
        );
    }
}

#[test]
fn another_programs_acks_wait_for_every_turn_that_began_before_them() {
    let acked = |story: &mut Story, ack: &str| {
        let mut events = story.take();
        events.last_mut().unwrap()["ack"] = json!([ack]);
        events
    };
    let mut slow = Story::of(MAIN);
    let mut quick = Story::of("agent:main:other");
    let records = [
        acked(slow.asks("slow"), "1"),
        acked(quick.asks("quick").replies("at once"), "2"),
        vec![json!({"type": "mark", "ack": ["3"]})],
        acked(slow.replies("at last"), "4"),
    ];
    let out = World::new().filter("oc-fmt --view turns", &records.concat());
    let with_acks: Vec<&Value> = out
        .iter()
        .filter(|record| record["ack"].is_array())
        .collect();
    assert_eq!(with_acks.len(), 1);
    assert_eq!(with_acks[0]["ack"], json!(["1", "2", "3", "4"]));
    assert!(with_acks[0]["text"].as_str().unwrap().contains("at last"));
}

#[test]
fn the_alerts_view_shows_no_event_and_passes_their_acks_on() {
    let mut world = World::new();
    world.write(".config/oc/env", "OC_VIEW=Alerts\n");
    let mut records = Story::of(MAIN).asks("hidden").take();
    records[0]["ack"] = json!(["1"]);
    records.extend([
        json!({"type": "alert", "rule": "loop", "level": "critical", "text": "a"}),
        json!({"type": "approval", "id": "1", "state": "open", "text": "b"}),
        json!({"type": "notice", "text": "c"}),
    ]);
    let out = world.filter("oc-fmt", &records);
    assert_eq!(out[0], json!({"type": "mark", "ack": ["1"]}));
    assert_eq!(pluck(&out, "block", "/text").len(), 3);
    assert!(
        world
            .pipe("oc-fmt --text", lines(&records))
            .contains("hidden")
    );

    world.set("OC_VIEW", "some");
    world.run("oc-fmt").ends(1, "OC_VIEW");
}

#[test]
fn a_title_gets_its_percentage_when_that_comes_after_the_last_reply() {
    let mut records = Story::of(MAIN).asks("Hi").replies("Hello").take();
    let sized = json!({"type": "session", "session": records[0]["session"], "context": {"used": 25, "limit": 100}});
    records.extend(Story::of("agent:main:other").asks("Meanwhile").take());
    records.push(sized);
    for pipeline in [FEED, TURNS] {
        assert!(
            chat(pipeline, &records)[0]
                .text
                .starts_with("🏠 main · 25%\n👤 Hi")
        );
    }
}

#[test]
fn in_quiet_hours_only_an_emergency_rings() {
    let alerts = ["warning", "critical", "emergency"]
        .map(|level| json!({"type": "alert", "rule": level, "level": level, "text": "x"}));
    let hour = Time::now().0 / 3_600_000;
    let ringing = |from: i64, to: i64| {
        let hours = format!("{}:00-{}:00", (hour + from) % 24, (hour + to) % 24);
        let messages = chat(
            &format!("oc-fmt | oc-merge | OC_QUIET_HOURS={hours} oc-tg"),
            &alerts,
        );
        assert_eq!(messages.len(), 3);
        messages.iter().filter(|message| !message.silent).count()
    };
    assert_eq!(ringing(-1, 2), 1);
    assert_eq!(ringing(2, -1), 3);
    World::new()
        .run("OC_QUIET_HOURS=night oc-tg")
        .ends(1, "23:00-07:00");
}

#[test]
fn alerts_have_a_topic_and_short_lived_sessions_share_one() {
    let world = World::new();
    let mut records = Vec::new();
    for key in [
        MAIN,
        "agent:main:cron:a",
        "agent:ops:cron:b:run:1",
        "agent:main:hook:c",
    ] {
        records.extend(Story::of(key).asks("x").take());
        let session = json!({"id": "s1", "key": key});
        records.push(json!({"type": "alert", "rule": "stall", "level": "warning", "text": "y", "session": session}));
    }
    world.pipe(&format!("{FEED} --topics"), lines(&records));
    let mut topics: Vec<String> = world
        .telegram
        .chats()
        .topics
        .iter()
        .flatten()
        .cloned()
        .collect();
    topics.sort();
    assert_eq!(topics, ["⚙️ Background", "🏠 main", "🚨 Alerts"]);
    assert!(
        world
            .telegram
            .chats()
            .messages
            .iter()
            .all(|message| message.topic.is_some())
    );
}

#[test]
fn each_topic_gets_its_own_catch_up_file() {
    let mut world = World::new();
    world.set("TELEGRAM_RATE", "600");
    let op = |number: usize| {
        let name = ["even", "odd"][number % 2];
        json!({"type": "op", "op": "send", "key": number.to_string(), "text": name, "topic": {"key": name}})
    };
    world.write("ops", lines(&(0..1500).map(op).collect::<Vec<_>>()));
    world.ok("oc-tg --topics <ops");
    assert_eq!(
        [world.telegram.count("even"), world.telegram.count("odd")],
        [750; 2]
    );
    let chats = world.telegram.chats();
    assert!(chats.messages.len() < 50);
    for message in &chats.messages {
        let topic = chats.topics[message.topic.unwrap() as usize - 100].as_ref();
        assert!(
            message
                .text
                .split_whitespace()
                .all(|word| word == topic.unwrap())
        );
    }
}

#[test]
fn results_and_names_read_as_a_person_would_say_them() {
    let result = |text: &str| json!({"type": "event", "kind": "tool_result", "text": text, "tool": {"name": "sessions_list"}});
    let records = [
        result(r#"{"count": 2, "sessions": [{}, {}]}"#),
        result(r#"{"status": "ok", "reply": "41% full"}"#),
        json!({"type": "event", "kind": "assistant", "text": "See notes.md or example.com."}),
        json!({"type": "alert", "rule": "context", "level": "resolved", "text": "It is 9% full."}),
    ];
    assert_eq!(
        pluck(&World::new().filter("oc-fmt", &records), "block", "/text"),
        [
            "↩️ 2 sessions",
            "↩️ 41% full",
            "🤖 See <code>notes.md</code> or example.com.",
            "✅ <b>The context has room again</b>\nIt is 9% full."
        ]
    );
}

#[test]
fn under_kills_every_turn_ends_up_whole_in_one_message() {
    const TURNS_WRITTEN: usize = 40;
    let world = World::new();
    let mut random = fastrand::Rng::with_seed(17);
    let mut store = Store::new(&world, Era::Sqlite);
    store.open(MAIN, "s0", &[]);
    store.open("agent:main:other", "s1", &[]);
    let line = format!("oc-tail --ack --from start | oc-health --ack | {TURNS}");
    let mut feed = world.start(&line);
    for pair in 0..TURNS_WRITTEN / 2 {
        for part in 0..4 {
            for session in 0..2 {
                let turn = 2 * pair + session;
                let entry = match part {
                    0 => user(&format!("ask{turn}.")),
                    3 => reply(&format!("reply{turn}.")),
                    _ => call(&format!("step{turn}/{part}")),
                };
                store.append(&format!("s{session}"), &[entry]);
            }
            // This is the writer's pace, and no wait for anything.
            std::thread::sleep(std::time::Duration::from_millis(random.u64(..40)));
            if random.u8(..6) == 0 {
                drop(feed);
                feed = world.start(&line);
            }
        }
    }
    drop(feed);
    world
        .run(&line.replace("--from", "--once --from"))
        .ends(0, "");

    // A kill during a send leaves a message that its sender never heard of.
    let texts = world.telegram.texts();
    for turn in 0..TURNS_WRITTEN {
        let parts = [
            format!("ask{turn}.\n🤖 reply{turn}."),
            format!("step{turn}/1\nexec step{turn}/2"),
        ];
        let is_whole = |text: &String| parts.iter().all(|part| text.contains(part));
        assert!(texts.iter().any(is_whole), "turn {turn}: {texts:?}");
    }
}
