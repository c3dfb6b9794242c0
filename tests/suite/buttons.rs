//! Buttons, approvals, pins and files, from oc-fmt to the chat and back to oc-bot.

use crate::bot::{CHAT_WITHOUT_ACT, answer, commands, owned_world};
use crate::support::phone::{OWNER, Phone, STRANGER};
use crate::support::*;

fn session(name: &str) -> Value {
    json!({"id": name, "key": format!("agent:{name}:main")})
}

fn button(label: &str, command: Value) -> Value {
    json!({"label": label, "command": command})
}

fn looping(name: &str) -> Value {
    let stop = button("Stop", json!({"action": "stop", "session": session(name)}));
    json!({
        "type": "alert", "rule": "loop", "level": "critical", "text": format!("{name} loops"),
        "session": session(name), "actions": [stop],
    })
}

fn resolved(alert: Value) -> Value {
    with(
        alert,
        json!({"level": "resolved", "text": "over", "actions": null}),
    )
}

fn approval(id: &str, text: &str) -> Value {
    let offer = |label, action| button(label, json!({"action": action, "approval": id}));
    json!({
        "type": "approval", "id": id, "state": "open", "text": text, "session": session("a"),
        "actions": [offer("Allow once", "approve"), offer("Deny", "deny")],
    })
}

fn labels(world: &World) -> Vec<String> {
    let messages = &world.telegram.chats().messages;
    messages
        .iter()
        .map(|message| message.labels().join(", "))
        .collect()
}

#[test]
fn a_press_gives_one_command_and_its_answer_replaces_the_buttons() {
    let world = owned_world();
    let phone = Phone::of_owner(&world.telegram);
    let mut chat = world.start(CHAT_WITHOUT_ACT);
    chat.send(&[looping("a")]);
    let alert = phone.presses("Stop");
    assert_eq!(alert.message.labels(), ["Stop", "Mute 1h"]);
    for label in ["Stop", "Mute 1h"] {
        let again = phone.sends_press(alert.id, &alert.data(label));
        assert_eq!(
            phone.is_told(&again),
            "That has been dealt with, or is over."
        );
    }
    let given = commands(&world, 1);
    assert_eq!(pluck(&given, "command", "/session/key"), ["agent:a:main"]);
    assert_eq!(given[0]["by"], "Mina (1001)");

    let stopped = with(
        answer(&given[0], "Stopped <now>."),
        json!({"session": session("a")}),
    );
    chat.send(&[stopped]);
    let edited = phone.reads("Stopped");
    assert_eq!(edited.id, alert.id);
    assert_eq!(
        edited.message.text,
        alert.message.text + "\n\nStopped <now>."
    );
    assert_eq!(labels(&world), [""]);
}

#[test]
fn a_button_works_only_for_an_owner_and_under_its_own_message() {
    let world = owned_world();
    let phone = Phone::of_owner(&world.telegram);
    let mut chat = world.start(CHAT_WITHOUT_ACT);
    chat.send(&[looping("a"), looping("b")]);
    let first = phone.reads("a loops");
    let second = phone.reads("b loops");
    let data = first.data("Stop");

    let stranger = Phone {
        user: STRANGER,
        ..phone
    };
    assert_eq!(stranger.is_told(&stranger.sends_press(first.id, &data)), "");
    let in_private = Phone {
        chat: OWNER,
        ..phone
    };
    for query in [
        phone.sends_press(second.id, &data),
        in_private.sends_press(first.id, &data),
        phone.sends_press(first.id, r#"{"action":"stop","text":"all"}"#),
        phone.sends_press(first.id, "' OR 1=1 --"),
        phone.sends_press(first.id, ""),
    ] {
        assert!(phone.is_told(&query).contains("does not work"));
    }
    assert_eq!(commands(&world, 0), [Value::Null; 0]);

    phone.sends_press(first.id, &data);
    assert_eq!(pluck(&commands(&world, 1), "command", "/session/id"), ["a"]);
}

#[test]
fn buttons_go_when_their_alert_resolves_even_after_a_restart() {
    let world = owned_world();
    world.pipe(FEED, lines(&[looping("a"), looping("b")]));
    let phone = Phone::of_owner(&world.telegram);
    let alert = phone.reads("a loops");
    world.pipe(FEED, lines(&[resolved(looping("a"))]));
    assert_eq!(labels(&world), ["", "Stop, Mute 1h", ""]);
    assert_eq!(phone.reads("a loops").message.text, alert.message.text);

    let _chat = world.start(CHAT_WITHOUT_ACT);
    let late = phone.sends_press(alert.id, &alert.data("Stop"));
    assert!(phone.is_told(&late).contains("is over"));
}

#[test]
fn a_deleted_alert_does_not_come_back_to_lose_its_buttons() {
    let world = owned_world();
    world.pipe(FEED, lines(&[looping("a")]));
    world.telegram.chats().messages[0].deleted = true;
    world.pipe(FEED, lines(&[resolved(looping("a"))]));
    assert_eq!(world.telegram.count("a loops"), 0);
}

#[test]
fn a_button_outlasts_a_busy_night() {
    let world = owned_world();
    world.pipe(FEED, lines(&[looping("a")]));
    let op = |key: usize| json!({"type": "op", "op": "send", "key": key.to_string(), "text": "x"});
    world.pipe("oc-tg", lines(&(0..2400).map(op).collect::<Vec<_>>()));
    let _chat = world.start(CHAT_WITHOUT_ACT);
    Phone::of_owner(&world.telegram).presses("Stop");
    assert_eq!(commands(&world, 1)[0]["action"], "stop");
}

#[test]
fn in_a_storm_the_later_alerts_share_a_message_and_each_keeps_its_button() {
    let world = owned_world();
    let phone = Phone::of_owner(&world.telegram);
    let mut chat = world.start(CHAT_WITHOUT_ACT);
    chat.send(&["a", "b", "c", "d", "e", "f"].map(looping));
    let shared = phone.reads("3 sessions");
    assert_eq!(
        shared.message.labels(),
        [
            "Stop 🏠 d∙main",
            "Stop 🏠 e∙main",
            "Stop 🏠 f∙main",
            "Mute 1h"
        ]
    );
    assert_eq!(labels(&world)[..3], ["Stop, Mute 1h"; 3]);

    phone.presses("Stop 🏠 e∙main");
    let given = commands(&world, 1);
    assert_eq!(given[0]["session"]["id"], "e");
    chat.send(&[answer(&given[0], "Stopped."), resolved(looping("d"))]);
    let edited = phone.reads("2 of 3 sessions");
    assert!(edited.message.text.ends_with("Answer\nStopped."));
    assert_eq!(edited.message.labels(), ["Stop 🏠 f∙main", "Mute 1h"]);
    assert_eq!(edited.data("Stop 🏠 f∙main"), shared.data("Stop 🏠 f∙main"));
}

#[test]
fn a_question_replaces_the_buttons_until_it_is_cancelled() {
    let world = owned_world();
    let phone = Phone::of_owner(&world.telegram);
    let mut chat = world.start("oc-bot | tee passed | oc-act | oc-fmt | oc-merge | oc-tg");
    let reset = json!({"action": "reset", "ask": true, "session": session("a")});
    chat.send(&[with(
        looping("a"),
        json!({"actions": [button("Reset", reset)]}),
    )]);
    let alert = phone.presses("Reset");
    let question = phone.presses("Cancel");
    assert_eq!(question.id, alert.id);
    assert_eq!(question.message.labels(), ["Yes, reset", "Cancel"]);
    assert_eq!(
        phone.reads("Cancelled").message.labels(),
        ["Reset", "Mute 1h"]
    );

    for stale in [question.data("Yes, reset"), alert.data("Reset")] {
        phone.is_told(&phone.sends_press(alert.id, &stale));
    }
    assert_eq!(
        pluck(&commands(&world, 2), "command", "/action"),
        ["reset", "cancel"]
    );
}

#[test]
fn an_answer_that_does_not_fit_under_its_alert_is_a_reply() {
    let world = owned_world();
    let phone = Phone::of_owner(&world.telegram);
    let mut chat = world.start(CHAT_WITHOUT_ACT);
    chat.send(&[with(looping("a"), json!({"text": "long ".repeat(600)}))]);
    let alert = phone.presses("Stop");
    chat.send(&[answer(&commands(&world, 1)[0], &"word ".repeat(1000))]);
    until("the whole answer", || world.telegram.count("word") == 1000);
    assert_eq!(labels(&world), [""; 3]);
    phone.answer_to(alert.id);
}

#[test]
fn without_owners_an_alert_has_no_mute_and_a_muted_one_has_no_sound() {
    let alert = with(looping("a"), json!({"actions": null}));
    let world = World::new();
    world.pipe(FEED, lines(&[alert]));
    assert_eq!(labels(&world), [""]);

    let world = owned_world();
    world.pipe(FEED, lines(&[with(looping("a"), json!({"muted": true}))]));
    let seen = Phone::of_owner(&world.telegram).reads("a loops 🔕").message;
    assert!(seen.silent && seen.buttons.is_empty());
}

#[test]
fn each_approval_rings_apart_and_its_buttons_go_when_anyone_answers() {
    let world = owned_world();
    let command = "rm -r <build> && echo `/stop` **done**";
    world.pipe(FEED, lines(&[approval("1", command), approval("2", "ls")]));
    let seen = Phone::of_owner(&world.telegram).reads(command).message;
    assert!(!seen.silent && !seen.text.contains('⚠'));
    assert_eq!(labels(&world), ["Allow once, Deny"; 2]);

    let expired = json!({"type": "approval", "id": "2", "state": "expired"});
    world.pipe(FEED, lines(&[expired]));
    assert_eq!(labels(&world), ["Allow once, Deny", "", ""]);
}

#[test]
fn an_approval_says_how_it_differs_from_what_would_run() {
    let world = owned_world();
    let long = format!("echo {}; rm -r end", "<&> ".repeat(2000));
    let asked = [
        approval(
            "1",
            "curl -H 'Authorization: Bearer Zq8Lm2Vx7Rt4Kp9Wd3Hs6Bn1' a",
        ),
        approval("2", "echo \u{202e}harmless"),
        approval("3", &long),
    ];
    world.pipe(FEED, lines(&asked));
    let phone = Phone::of_owner(&world.telegram);
    assert!(
        !phone
            .reads("A secret was masked")
            .message
            .text
            .contains("Zq8Lm2")
    );
    phone.reads("Invisible characters were removed");
    let cut = phone.reads("the file has 5016 more characters").message;
    assert_eq!(cut.labels(), ["Allow once", "Deny"]);
    assert_eq!(
        phone.reads("All that waits for approval").message.text,
        long
    );
}

#[test]
fn no_button_keeps_a_secret() {
    let world = owned_world();
    let send = json!({"action": "send", "text": format!("use {TOKEN}"), "session": session("a")});
    let choice = json!({"type": "notice", "text": "Which?", "actions": [button("a", send)]});
    world.pipe(FEED, lines(&[choice]));
    assert_eq!(labels(&world), [""]);
    assert_eq!(world.telegram.count("holds a secret"), 1);
}

fn pinned(text: &str) -> String {
    lines(&[json!({"type": "notice", "title": "Board", "text": text, "pin": "board"})])
}

fn methods(world: &World) -> Vec<String> {
    let calls = &world.telegram.chats().calls;
    calls.iter().map(|call| call.method.clone()).collect()
}

#[test]
fn a_pinned_text_is_pinned_once_and_edited_by_later_runs() {
    let world = World::new();
    for text in ["one", "two", "three"] {
        world.pipe(FEED, pinned(text));
    }
    assert_eq!(world.telegram.texts(), ["Board\nthree"]);
    assert_eq!(
        methods(&world),
        [
            "sendMessage",
            "pinChatMessage",
            "editMessageText",
            "editMessageText"
        ]
    );
    assert_eq!(
        world.telegram.chats().calls[1].params["disable_notification"],
        true
    );

    world.telegram.chats().messages[0].deleted = true;
    world.pipe(FEED, pinned("four"));
    let replacement = Phone::of_owner(&world.telegram).reads("four").message;
    assert!(replacement.pinned && replacement.silent);
}

#[test]
fn without_the_right_to_pin_it_is_an_ordinary_message() {
    let world = World::new();
    let no_right = Fault::Error(
        400,
        "Bad Request: not enough rights to manage pinned messages",
    );
    world
        .telegram
        .chats()
        .always
        .push(("pinChatMessage", no_right));
    world.feed(FEED, pinned("one")).ends(0, "cannot pin");
    world.pipe(FEED, pinned("two"));
    assert_eq!(world.telegram.texts(), ["Board\ntwo"]);
    assert_eq!(
        methods(&world),
        ["sendMessage", "pinChatMessage", "editMessageText"]
    );
}

#[test]
fn a_file_goes_with_its_text_and_a_refused_one_loses_no_text() {
    let world = World::new();
    let with_file = |text: &str| {
        let file = json!({"name": "../a\"\r\nb.html", "text": format!("<p>{TOKEN}")});
        lines(&[json!({"type": "notice", "text": text, "file": file})])
    };
    world.pipe(FEED, with_file("short"));
    let file = Phone::of_owner(&world.telegram).reads("short").message;
    assert!(file.text.starts_with("<p>") && !file.text.contains(TOKEN));

    world.pipe(FEED, with_file(&"long ".repeat(300)));
    assert_eq!(
        methods(&world),
        ["sendDocument", "sendDocument", "sendMessage"]
    );
    assert_eq!(world.telegram.count("long"), 300);

    world.telegram.fail([Fault::Error(
        400,
        "Bad Request: not enough rights to send documents",
    )]);
    world
        .feed(FEED, with_file("refused"))
        .ends(0, "cannot send a file");
    assert_eq!(
        world
            .telegram
            .count("refused\n📎 The file could not be sent."),
        1
    );
}

#[test]
fn no_catch_up_file_swallows_buttons_or_a_pin() {
    let mut world = owned_world();
    world.set("TELEGRAM_RATE", "600");
    let op = |key: usize| json!({"type": "op", "op": "send", "key": key.to_string(), "text": "x"});
    let mut ops: Vec<Value> = (0..1500).map(op).collect();
    ops[700]["actions"] = json!([button("Status", json!({"action": "status"}))]);
    ops[800]["pin"] = json!("board");
    world.write("ops", lines(&ops));
    world.ok("oc-tg <ops");
    let messages = &world.telegram.chats().messages;
    assert!(messages.iter().any(|message| message.caption.is_some()));
    assert!(
        messages
            .iter()
            .any(|message| message.labels() == ["Status"])
    );
    assert!(messages.iter().any(|message| message.pinned));
}
