//! Records from elsewhere are named for their host, and equal keys on two hosts stay apart.

use super::*;
use crate::bot::{CHAT_WITHOUT_ACT, commands, owned_world};
use crate::support::phone::Phone;

fn on(host: &str, record: Value) -> Value {
    with(record, json!({ "host": host }))
}

fn here() -> World {
    let mut world = owned_world();
    world.set("OC_HOST", "here");
    world
}

fn loop_alert() -> Value {
    json!({"type": "alert", "rule": "loop", "level": "critical", "text": "Again.", "session": {"key": MAIN}})
}

#[test]
fn titles_and_topics_name_any_other_host_and_on_a_collector_every_host() {
    let mut world = here();
    let records = [
        on("here", said("one")),
        on("alpha", said("one")),
        on(
            "beta",
            json!({"type": "alert", "rule": "gateway", "level": "critical", "text": "Down."}),
        ),
        on(
            "beta",
            json!({"type": "notice", "title": "Backup", "text": "Done."}),
        ),
    ];
    let blocks = world.filter("oc-fmt --markup plain", &records);
    let titles = ["🏠 main", "[alpha] 🏠 main", "[beta]", "[beta] Backup"];
    assert_eq!(pluck(&blocks, "block", "/title"), titles);
    assert_eq!(pluck(&blocks, "block", "/topic/name")[..2], titles[..2]);
    assert_eq!(pluck(&blocks, "block", "/session/host"), ["alpha"]);

    world.set("OC_FLEET", "collector");
    let blocks = world.filter("oc-fmt --markup plain", &records);
    assert_eq!(blocks[0]["title"], "[here] 🏠 main");
}

#[test]
fn equal_turns_on_two_hosts_have_a_message_each() {
    let prompt = with(
        said("ask"),
        json!({"kind": "user", "ts": "2026-07-01T12:00:00Z"}),
    );
    let ending = with(said("done"), json!({"ends_turn": true}));
    let records = [prompt, ending]
        .map(|it| [on("alpha", it.clone()), on("beta", it)])
        .concat();
    let world = here();
    world.pipe("oc-fmt --view turns | oc-merge | oc-tg", lines(&records));
    let chat = world.telegram.texts();
    assert!(
        chat.len() == 2 && chat[0].starts_with("[alpha]") && chat[1].starts_with("[beta]"),
        "{chat:?}"
    );
}

#[test]
fn an_answer_on_one_host_ends_no_approval_on_another() {
    let approval = |host, state| {
        on(
            host,
            json!({"type": "approval", "id": "a1", "state": state, "text": "ls"}),
        )
    };
    let records = [
        approval("alpha", "open"),
        approval("beta", "open"),
        approval("beta", "denied"),
    ];
    let ops = here().filter("oc-fmt | oc-merge", &records);
    assert_ne!(ops[0]["reports"], ops[1]["reports"]);
    assert_eq!(ops.last().unwrap()["ends"], ops[1]["reports"]);
}

#[test]
fn a_mute_covers_only_its_own_hosts_session() {
    let world = here();
    let mute = json!({"type": "command", "action": "mute", "session": {"key": MAIN}});
    let muted = || {
        let alerts = ["here", "alpha", "beta"].map(|host| on(host, loop_alert()));
        let mut alerts = world.filter("oc-act", &alerts);
        alerts.retain(|alert| alert["muted"] == true);
        pluck(&alerts, "alert", "/host")
    };
    let answers = world.filter("oc-act", &[on("alpha", mute.clone())]);
    assert_eq!(pluck(&answers, "notice", "/host"), ["alpha"]);
    assert_eq!(muted(), ["alpha"]);
    world.filter("oc-act", &[mute]);
    assert_eq!(muted(), ["here", "alpha"]);
}

#[test]
fn a_reply_or_a_command_in_a_topic_is_for_that_messages_host() {
    let mut world = here();
    world.set("OC_TOPICS", "on");
    // Nothing in this pipeline connects to it.
    world.set("NATS_URL", "unused");
    let phone = Phone::of_owner(&world.telegram);
    let mut chat = world.start(CHAT_WITHOUT_ACT);
    chat.send(&["here", "alpha", "beta"].map(|host| on(host, said(&format!("from {host}")))));
    phone.types_with("go on", phone.reads("from alpha").as_replied_to());
    phone.types_with("go on", phone.reads("from here").as_replied_to());
    let topic = phone.reads("from beta").message.topic;
    phone.types_with(
        "/compact",
        json!({"is_topic_message": true, "message_thread_id": topic}),
    );
    let given = commands(&world, 3);
    let hosts = Vec::from_iter(given.iter().map(|command| command["host"].as_str()));
    assert_eq!(hosts, [Some("alpha"), None, Some("beta")]);
    assert!(given.iter().all(|it| it["session"] == json!({"key": MAIN})));

    phone.types_with("/lift", phone.reads("from alpha").as_replied_to());
    let lift = &commands(&world, 4)[3];
    assert_eq!(lift["host"], "alpha");
    assert!(lift["session"].is_null());
}

#[test]
fn without_a_fleet_a_reply_to_another_hosts_session_goes_nowhere_and_says_so() {
    expect_no_way_to_alpha(here());
    let mut former_collector = here();
    former_collector.set("NATS_URL", "unused");
    former_collector.set("OC_FLEET", "off");
    expect_no_way_to_alpha(former_collector);
}

fn expect_no_way_to_alpha(world: World) {
    let phone = Phone::of_owner(&world.telegram);
    let mut chat = world.start(CHAT_WITHOUT_ACT);
    chat.send(&[on("alpha", said("one"))]);
    let reply = phone.types_with("go on", phone.reads("one").as_replied_to());
    assert!(
        phone
            .answer_to(reply)
            .message
            .text
            .contains("only in a fleet")
    );
    assert!(commands(&world, 0).is_empty());
}

#[test]
fn a_monitor_in_no_fleet_refuses_an_order_that_names_another_host() {
    // NATS_URL may be set for some other program. Nothing here connects to it.
    for url in ["", "unused"] {
        let mut world = here();
        world.set("NATS_URL", url);
        Store::new(&world, Era::Jsonl).open(MAIN, "s1", &[]);
        let phone = Phone::of_owner(&world.telegram);
        let _monitor = world.start("exec oc-monitor run");
        for order in ["/status @alpha", "/stop @alpha all"] {
            let answer = phone.asks(order).message.text;
            assert!(answer.contains("only in a fleet"), "{answer}");
        }
        let logged = parse(&world.read(".local/state/oc/audit.log"));
        let outcomes = Vec::from_iter(logged.iter().map(|line| &line["outcome"]));
        assert_eq!(outcomes, ["refused", "refused"]);
        assert!(!phone.asks("/help").message.text.contains("@alpha"));
    }
}

#[test]
fn outside_a_fleet_a_message_may_start_with_a_name() {
    let world = here();
    Phone::of_owner(&world.telegram).types("/send @alice is here");
    let _chat = world.start(CHAT_WITHOUT_ACT);
    assert_eq!(commands(&world, 1)[0]["text"], "@alice is here");
}

#[test]
fn a_report_keeps_the_hosts_apart() {
    let call = with(
        said("call"),
        json!({"kind": "usage", "ts": "2026-07-01T12:00:00Z", "usage": {"input": 10, "cost": 1.0}}),
    );
    let gateway = json!({"type": "alert", "rule": "gateway", "level": "critical", "text": "Down."});
    let records = [
        on("alpha", call.clone()),
        on("beta", call),
        on("beta", gateway),
    ];
    let world = here();
    let report = &world.filter("oc-report --format json", &records)[0];
    let names = |list: &str| {
        Vec::from_iter(
            report[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["name"].clone()),
        )
    };
    assert_eq!(names("sessions"), ["[alpha] 🏠 main", "[beta] 🏠 main"]);
    assert_eq!(names("agents"), ["[alpha] main", "[beta] main"]);
    assert_eq!(names("alerts"), ["[beta] gateway"]);
    assert!(
        world
            .pipe("oc-report --html", lines(&records))
            .contains("[alpha] main")
    );
}
