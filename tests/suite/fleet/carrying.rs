//! `pub` and `sub`: what is carried, and when each end lets go of it.

use super::*;

fn pair(broker: &Broker) -> (World, World) {
    (broker.machine("alpha"), broker.machine("collector"))
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn each_name_gets_each_hosts_events_once_and_the_broker_knows_how_far_it_is() {
    let broker = Broker::start("");
    let (alpha, collector) = pair(&broker);
    publish(&alpha, &[said("a1"), said("a2")]);
    publish(&broker.machine("mac.local"), &[said("a1")]);
    publish(&alpha, &[said("a2"), said("a3")]);

    // With no sink, nothing is acknowledged.
    assert_eq!(texts(&collector.records(SUB)), ["a1", "a2", "a1", "a3"]);
    let acknowledged = || {
        let info = broker
            .client("collector")
            .ask("CONSUMER.INFO.OC.default_collector");
        info["ack_floor"]["stream_seq"].clone()
    };
    assert_eq!(acknowledged(), 0);
    let mut feed = collector.start(&format!("oc-nats sub --input | {FEED}"));
    until("the broker is told", || acknowledged() == 4);
    feed.send(&[json!({"type": "notice", "text": "the collector's own"})]);
    feed.finish().ends(0, "");
    let chat = collector.telegram.texts();
    assert!(
        chat[0].starts_with("[alpha] 🏠 main") && chat[0].contains("a3"),
        "{chat:?}"
    );
    assert!(
        chat[1].starts_with("[mac.local] 🏠 main") && !chat[1].contains("a2"),
        "{chat:?}"
    );
    assert!(chat[2].contains("the collector's own"), "{chat:?}");

    publish(&alpha, &[said("a4")]);
    std::fs::remove_dir_all(collector.path(".local/state/oc")).unwrap();
    assert_eq!(texts(&collector.records(SUB)), ["a4"]);
    assert_eq!(
        texts(&collector.records(&format!("{SUB} --name other"))).len(),
        5
    );
    assert_eq!(
        texts(&collector.records("oc-nats replay --from 1h --type event")).len(),
        5
    );
    assert_eq!(collector.ok("oc-nats replay --type alert"), "");
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn a_host_keeps_its_position_until_the_broker_has_the_record_and_never_a_secret() {
    const SECRET: &str = "hunter2-Xk39fmQ7";
    let mut broker = Broker::start("");
    let (alpha, collector) = pair(&broker);
    let mut store = Store::new(&alpha, Era::Jsonl);
    let mut entries = tool_use("db", json!({"password": SECRET}), json!({}));
    entries.push(user(&format!("Use DB_PASSWORD={SECRET} there.")));
    store.open(MAIN, "s1", &entries);
    let tail = "oc-tail --ack --once --from start --raw";
    broker.kill();
    alpha
        .run(&format!("{tail} | oc-nats pub --drain-timeout 0s"))
        .ends(1, "cannot connect");

    let publisher = alpha.start(&format!("{tail} | oc-nats pub"));
    until("it waits", || publisher.err().contains("trying again"));
    broker.revive();
    publisher.finish().ends(0, "answers again");
    assert!(texts(&alpha.records(tail)).is_empty());
    assert!(collect(&collector)[0].contains("Use DB_PASSWORD="));
    let search = |words: &str| {
        alpha
            .run(&format!("grep -rq {words} {}", broker.dir.path().display()))
            .status
    };
    assert_eq!(
        (search("DB_PASSWORD"), search(SECRET), search("oc1[.]")),
        (0, 1, 1)
    );
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn pub_stops_before_an_ack_would_cover_what_it_cannot_carry() {
    let broker = Broker::start("");
    let (alpha, collector) = pair(&broker);
    let acked = |text, ack: &str| with(said(text), json!({"ack": [ack]}));
    let command = json!({"type": "command", "action": "stop"});
    let input = [
        acked("one", "a"),
        command,
        json!({"type": "block", "text": "x"}),
        acked("two", "b"),
    ];
    let done = alpha
        .feed("oc-nats pub", lines(&input))
        .ends(1, "no ack covers line 3");
    assert_eq!(parse(&done.out), [json!({"type": "receipt", "ack": ["a"]})]);

    let deep = format!("{}{}", "[".repeat(300), "]".repeat(300));
    let call =
        format!(r#"{{"type":"event","kind":"tool_call","text":"deep","tool":{{"args":{deep}}}}}"#);
    alpha.pipe("oc-nats pub", call);
    assert_eq!(texts(&collector.records(SUB)), ["one", "deep"]);
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn a_record_over_the_payload_limit_arrives_whole_and_in_its_place() {
    let broker = Broker::start("max_payload: 2048");
    let (alpha, collector) = pair(&broker);
    let long = |size: usize| {
        with(
            said("long"),
            json!({"id": size.to_string(), "text": "é ".repeat(size / 3)}),
        )
    };
    publish(
        &alpha,
        &[
            said("one"),
            long(60_000),
            long(60_000),
            long(300_000),
            said("two"),
        ],
    );
    let records = collector.records(SUB);
    let texts = texts(&records);
    assert_eq!((texts.len(), &*texts[0], &*texts[3]), (4, "one", "two"));
    assert!(texts[1] == "é ".repeat(20_000));
    assert!(texts[2].starts_with("é é") && texts[2].ends_with("too large for the broker)"));

    let label = "x ".repeat(150_000);
    publish(
        &alpha,
        &[with(said("odd"), json!({"session": {"label": label}}))],
    );
    assert!(collector.ok(SUB).contains("One event was left out"));
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn a_backlog_of_more_bytes_than_one_pull_is_read_to_its_end() {
    let broker = Broker::start("");
    let (alpha, collector) = pair(&broker);
    publish(&alpha, &[said("first")]);
    let mut client = broker.client("alpha");
    for number in 0..30 {
        let event = with(
            said(&number.to_string()),
            json!({"text": "x".repeat(500_000)}),
        );
        client.publish("oc.feed.alpha.event", &event);
    }
    until("all is stored", || {
        client.ask("STREAM.INFO.OC")["state"]["messages"] == 31
    });
    assert_eq!(collector.ok(&format!("{SUB} | grep -c assistant")), "31\n");
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn records_that_the_limits_discard_unread_are_counted_once() {
    let broker = Broker::start("");
    let (alpha, mut collector) = pair(&broker);
    assert!(
        collector
            .ok("oc-nats sub --check")
            .contains("keeps 7d or 1000 MB")
    );
    collector.set("NATS_MAX_MB", "0.01");
    publish(&alpha, &[said("read")]);
    collect(&collector);
    publish(
        &alpha,
        &Vec::from_iter((0..100).map(|n| said(&format!("n{n}")))),
    );

    let records = collector.records(SUB);
    let lost = 100 - texts(&records).len();
    let words = format!("discarded {lost} records unread, since it keeps only 7d or 0.01 MB");
    assert!(
        records[0]["text"].as_str().unwrap().contains(&words),
        "{}",
        records[0]
    );
    collect(&collector);
    collect(&collector);
    assert_eq!(collector.telegram.count(&words), 1);
    assert!(
        pluck(
            &collector.records(&format!("{SUB} --name late")),
            "notice",
            "/text"
        )
        .is_empty()
    );
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn a_broker_that_has_lost_its_end_or_its_disk_is_read_on_and_reported() {
    let mut broker = Broker::start("");
    let (alpha, collector) = pair(&broker);
    let dir = broker.dir.path().display().to_string();
    let mut restart_after = |line: &str| {
        broker.kill();
        alpha.ok(&format!("cd {dir} && {line}"));
        broker.revive();
    };
    publish(&alpha, &[said("n1")]);
    restart_after("cp -R store backup");
    publish(&alpha, &[said("n2")]);
    collect(&collector);
    restart_after("rm -r store && mv backup store");
    publish(&alpha, &[said("n3"), said("n4")]);
    collect(&collector);
    restart_after("rm -r store");
    publish(&alpha, &[said("n5")]);
    collect(&collector);
    let counts = ["n1", "n2", "n3", "n4", "n5", "has lost some or all"]
        .map(|it| collector.telegram.count(it));
    assert_eq!(counts, [1, 1, 1, 1, 1, 2]);
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn an_open_turn_or_a_dropped_record_holds_back_no_other_session() {
    let broker = Broker::start("");
    let (alpha, collector) = pair(&broker);
    let prompt = |text| with(said(text), json!({"kind": "user"}));
    let ending = with(said("done"), json!({"ends_turn": true}));
    publish(&alpha, &[prompt("unfinished")]);
    publish(&broker.machine("beta"), &[prompt("asked"), ending]);
    let feed = collector.start("oc-nats sub | oc-fmt --view turns | oc-merge | oc-tg");
    collector.telegram.sees("done");
    drop(feed);
    assert_eq!(texts(&collector.records(SUB)), ["unfinished"]);

    collector.ok(&format!("{SUB} | grep -v unfinished | {FEED}"));
    assert!(texts(&collector.records(SUB)).is_empty());
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn a_quiet_host_and_an_absent_broker_each_have_their_own_alert() {
    let mut broker = Broker::start("");
    let (mut alpha, mut collector) = pair(&broker);
    alpha.set("OC_KEEPALIVE", "100ms");
    collector.set("OC_KEEPALIVE", "100ms");
    let sub = collector.start("oc-nats sub");
    let alerts = |count: usize| {
        let mut records = Vec::new();
        until(&format!("{count} alerts"), || {
            records = parse(&sub.out());
            records.retain(|it| it["type"] == "alert");
            records.len() >= count
        });
        let last = &records[count - 1];
        format!("{} {} {}", last["rule"], last["host"], last["level"]).replace('"', "")
    };
    publish(&alpha, &[said("hello")]);
    assert_eq!(alerts(1), "host alpha critical");
    broker.kill();
    assert_eq!(alerts(2), "broker null critical");
    broker.revive();
    assert_eq!(alerts(3), "broker null resolved");

    let idle = alpha.start("oc-nats pub");
    assert_eq!(alerts(4), "host alpha resolved");
    drop(idle);
    assert_eq!(alerts(5), "host alpha critical");
    collector
        .run("oc-nats retire alfa")
        .ends(1, "no host is known as");
    collector.ok("oc-nats retire alpha");
    assert_eq!(alerts(6), "host alpha resolved");
}
