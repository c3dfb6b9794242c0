//! What a host can do under the permissions that the manual gives.

use super::*;

fn fleet() -> (Broker, World) {
    let broker = Broker::of_manual(&["alpha", "beta"]);
    let collector = broker.machine("collector");
    collector.ok("oc-nats sub --check");
    (broker, collector)
}

fn stop_on(host: &str) -> Value {
    let now = oc::sys::time::Time::now();
    json!({"type": "command", "action": "stop", "text": "all", "host": host, "id": "c1", "ts": now})
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn the_broker_keeps_a_host_to_its_own_subjects() {
    let (broker, _collector) = fleet();
    let mut alpha = broker.client("alpha");
    for subject in [
        "oc.feed.beta.event",
        "oc.alive.beta",
        "oc.orders.beta",
        "oc.orders.alpha",
        "_INBOX.oc.beta.x",
        "$JS.API.STREAM.MSG.GET.OC",
    ] {
        assert!(
            alpha
                .publish(subject, &json!({}))
                .contains("Permissions Violation"),
            "{subject}"
        );
    }
    for subject in [
        "oc.feed.>",
        "oc.orders.beta",
        "oc.orders.*",
        "oc.alive.alpha",
        "_INBOX.>",
    ] {
        let refusal = alpha.refusals_of(&format!("SUB {subject} 1"));
        assert!(refusal.contains("Permissions Violation"), "{subject}");
    }

    let alpha = broker.machine("alpha");
    assert!(
        alpha
            .ok("OC_FLEET_ORDERS=on oc-nats pub --check")
            .contains("alpha may publish, and takes orders")
    );
    alpha
        .run("OC_HOST=beta oc-nats pub --check")
        .ends(1, "correct OC_HOST");
    let posing = lines(&[with(said("one"), json!({"host": "beta"}))]);
    alpha
        .feed("oc-nats pub", posing)
        .ends(1, "Permissions Violation");
    alpha.run(SUB).ends(1, "Permissions Violation");
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn a_host_waits_for_the_collector_to_make_the_stream() {
    let broker = Broker::of_manual(&["alpha"]);
    let alpha = broker.machine("alpha");
    let mut publisher = alpha.start("oc-nats pub");
    publisher.send(&[said("one"), said("two")]);
    until("it waits", || {
        publisher.err().contains("set up the collector")
    });
    let collector = broker.machine("collector");
    let sub = collector.start("oc-nats sub");
    assert_eq!(texts(&sub.sees("two")), ["one", "two"]);
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn nothing_that_a_host_may_publish_commands_another_machine_or_stops_the_feed() {
    let (broker, collector) = fleet();
    let beta = broker.machine("beta");
    let orders = beta.start("OC_FLEET_ORDERS=on oc-nats orders");
    let mut sub = collector.start("oc-nats sub --input");
    let mut probes = 0;
    let mut send_to_beta = |sub: &mut Running| {
        probes += 1;
        let id = format!("probe-{probes}-");
        let refusals = |sub: &Running| sub.out().matches("Nothing was done").count();
        let before = refusals(sub);
        sub.send(&[json!({"type": "command", "action": "status", "host": "beta", "id": id})]);
        until("the probe has ended", || {
            orders.out().contains(&id) || refusals(sub) > before
        });
        orders.out().contains(&id)
    };
    until("beta listens", || send_to_beta(&mut sub));

    let mut alpha = broker.client("alpha");
    let mut send = |subjects: &str, body: Value| assert_eq!(alpha.publish(subjects, &body), "");
    send("oc.feed.alpha.event", stop_on("beta"));
    send("oc.feed.alpha.command", stop_on("collector"));
    send("oc.feed.alpha.event", json!({"type": "event", "kind": 7}));
    // The broker sends its confirmation wherever it is asked to.
    for target in [
        "oc.orders.beta",
        "oc.feed.gamma.event",
        "oc.alive.gamma",
        "$JS.API.STREAM.PURGE.OC",
    ] {
        send(&format!("oc.feed.alpha.check {target}"), stop_on("beta"));
    }
    let buttons =
        ["beta", "collector"].map(|host| json!({"label": "OK", "command": stop_on(host)}));
    let notice = json!({"type": "notice", "text": "last", "host": "beta", "answers": "probe-1-", "actions": buttons});
    send("oc.feed.alpha.notice", notice);

    let records = sub.sees("last");
    let notice = records.iter().find(|it| it["text"] == "last").unwrap();
    assert_eq!(notice["host"], "alpha");
    assert_eq!(notice["answers"], "host/alpha/probe-1-");
    for button in 0..2 {
        assert_eq!(notice["actions"][button]["command"]["host"], "alpha");
    }
    assert!(send_to_beta(&mut sub));
    for output in [sub.out(), orders.out()] {
        assert!(
            pluck(&parse(&output), "command", "/action")
                .iter()
                .all(|it| it == "status")
        );
    }
    assert_eq!(sub.out().matches("cannot be read").count(), 1);
    assert!(!sub.out().contains("gamma"));
    assert_eq!(
        broker.client("collector").ask("STREAM.INFO.OC")["state"]["first_seq"],
        1
    );
    collector.pipe("oc-fmt", sub.out());
}
