//! What a gateway no longer has is filled in from its events, or else the feed says that it is missing.

use super::*;

#[test]
fn a_session_that_is_deleted_before_it_is_read_is_shown_from_its_events() {
    for release in RELEASES {
        let mut host = Host::new(release);
        host.open(MAIN, 1, &[]);
        let tail = host.follow("");
        host.append(MAIN, 1, &[user("read in time")]);
        tail.sees("read in time");

        host.gateway.change(|agents| {
            agents.append(MAIN, &[user("last words")]);
            agents.delete(MAIN);
            agents.add(OTHER, &id(2));
            agents.append(OTHER, &[user("never listed")]);
            agents.delete(OTHER);
        });
        tail.sees("last words");
        let records = tail.sees("never listed");
        // Order holds only within a session.
        let mut texts = said(&records);
        texts[1..].sort();
        assert_eq!(texts, ["read in time", "last words", "never listed"]);
        assert_eq!(
            of_type(&records, "session").pop().unwrap()["archived"],
            true
        );
        assert_eq!(gaps(&records), [""; 0]);
    }
}

#[test]
fn a_message_that_is_too_long_to_give_is_shown_from_its_event_or_as_left_out() {
    let mut host = Host::new(OLD_RELEASE);
    host.open(MAIN, 1, &[]);
    let tail = host.follow("");
    let long = "x".repeat(300_000);
    let mut entries = tool_use(
        "write",
        json!({ "path": "big.csv", "content": long }),
        json!({ "content": long }),
    );
    entries.push(user("What next?"));
    host.append(MAIN, 1, &entries);
    let omitted = "[chat.history omitted: message too large]";
    assert_eq!(
        said(&tail.sees("What next?")),
        ["big.csv", omitted, "What next?"]
    );
}

#[test]
fn a_reset_while_connected_is_an_event_and_no_gap() {
    for release in RELEASES {
        let mut host = Host::new(release);
        host.open(MAIN, 1, &[user("history")]);
        let tail = host.follow("");
        host.gateway.change(|agents| {
            agents.append(MAIN, &[user("before")]);
            if release == OLD_RELEASE {
                agents.add(MAIN, &id(2));
            } else {
                agents.append(MAIN, &[reset()]);
            }
            agents.append(MAIN, &[user("after")]);
        });
        let records = tail.sees("after");
        assert_eq!(said(&records), ["before", "reset", "after"], "{release}");
        assert_eq!(gaps(&records), [""; 0]);
    }
}

#[test]
fn the_part_before_a_reset_is_fetched_where_the_gateway_keeps_it() {
    let mut host = Host::new(NEW_RELEASE);
    host.open(MAIN, 1, &[user("read")]);
    host.world.ok(ONCE);
    host.append(MAIN, 1, &[user("unread"), reset(), user("new")]);
    let records = host.world.records(ONCE);
    assert_eq!(said(&records), ["unread", "reset", "new"]);
    assert_eq!(gaps(&records), [""; 0]);

    host.append(
        MAIN,
        1,
        &[reset(), user("out of reach"), reset(), user("newer")],
    );
    let records = host.world.records(ONCE);
    assert_eq!(said(&records), ["reset", "reset", "newer"]);
    assert!(gaps(&records)[0].starts_with("agent:main:main was reset or trimmed"));
}

#[test]
fn sessions_that_ended_in_an_outage_are_named_once() {
    let mut host = Host::new(OLD_RELEASE);
    host.open(MAIN, 1, &[user("read")]);
    host.open(OTHER, 2, &[user("read too")]);
    host.open("agent:main:untouched", 3, &[user("quiet")]);
    assert_eq!(gaps(&host.world.records(ONCE)), [""; 0]);

    host.append(MAIN, 1, &[user("lost")]);
    host.open(MAIN, 4, &[user("afresh")]);
    host.gateway.change(|agents| agents.delete(OTHER));
    let records = host.world.records(ONCE);
    assert_eq!(said(&records), ["reset", "afresh"]);
    let [gap] = &gaps(&records)[..] else {
        panic!("not one notice: {records:?}");
    };
    assert!(
        gap.ends_with("may be missing: agent:main:main, agent:main:other."),
        "{gap}"
    );
    let worded = host.world.pipe("oc-fmt --text", lines(&records));
    assert!(worded.contains("Gap in the feed"), "{worded}");

    assert_eq!(host.world.records(ONCE), [] as [Value; 0]);
}

#[test]
fn a_trim_past_the_position_and_a_backlog_past_the_limit_are_gaps() {
    let mut host = Host::new(NEW_RELEASE);
    host.open(MAIN, 1, &[user("read")]);
    host.world.ok(ONCE);
    host.gateway
        .change(|agents| agents.rewrite(MAIN, &[user("kept")]));
    let records = host.world.records(ONCE);
    assert_eq!(said(&records), ["kept"]);
    assert!(gaps(&records)[0].contains("was reset or trimmed"));

    host.gateway.state().agents.most_messages = Some(40);
    host.append(MAIN, 1, &numbered_prompts(100));
    let records = host.world.records(ONCE);
    assert_eq!(said(&records).len(), 40);
    assert!(gaps(&records)[0].contains("more news than the 8 MiB"));
}

#[test]
fn an_outage_raises_an_alert_and_the_feed_then_catches_up() {
    let mut host = Host::new(NEW_RELEASE);
    host.world.policy("[[health]]\ngateway_grace = '1s'");
    host.open(MAIN, 1, &[user("history")]);
    host.open(OTHER, 2, &[user("history")]);
    let tail = host.follow("");

    host.gateway.kill();
    host.append(MAIN, 1, &[user("meanwhile")]);
    host.gateway.change(|agents| agents.delete(OTHER));
    let alert = of_type(&tail.sees("critical"), "alert").remove(0);
    assert_eq!(alert["rule"], "store");
    assert!(
        alert["text"]
            .as_str()
            .unwrap()
            .contains(&host.gateway.url())
    );

    host.gateway.revive();
    let records = tail.sees("can be read again");
    assert_eq!(pluck(&records, "alert", "/level"), ["critical", "resolved"]);
    assert_eq!(said(&records), ["meanwhile"]);
    assert!(gaps(&records)[0].starts_with("agent:main:other was reset, deleted"));

    host.append(MAIN, 1, &[user("live again")]);
    tail.sees("live again");
    assert_eq!(host.gateway.calls("sessions.subscribe").len(), 2);
}

#[test]
fn what_is_said_before_the_first_login_is_news() {
    let mut host = Host::new(NEW_RELEASE);
    host.open(MAIN, 1, &[aged(1, user("history"))]);
    host.gateway.kill();
    let tail = host.follow("");
    host.append(MAIN, 1, &[aged(0, user("meanwhile"))]);
    host.gateway.revive();
    assert_eq!(said(&tail.sees("meanwhile")), ["meanwhile"]);
}

#[test]
fn a_refused_secret_is_an_alert_and_is_not_tried_in_a_loop() {
    let mut host = Host::new(NEW_RELEASE);
    host.world.set("OPENCLAW_GATEWAY_TOKEN", "wrong");
    let tail = host.follow("");
    let alert = of_type(&tail.sees("critical"), "alert").remove(0);
    assert!(
        alert["text"]
            .as_str()
            .unwrap()
            .contains("it refused the login")
    );
    assert_eq!(host.gateway.calls("connect").len(), 1);
}

#[test]
fn an_outage_that_oc_pulse_tells_of_rings_only_once() {
    let mut host = Host::new(NEW_RELEASE);
    // oc-tail would speak after 4 seconds, and oc-pulse under the other policy after 7.
    host.world.policy("[[health]]\ngateway_grace = '1s'");
    host.world
        .write("slow.toml", "[[health]]\ngateway_grace = '7s'");
    host.open(MAIN, 1, &[]);
    let pulse = "OC_POLICY=slow.toml oc-pulse --name feed";
    let feed = host.world.start(&format!("oc-tail --name feed | {pulse}"));
    until("both have logged in", || {
        let has_called = |method| !host.gateway.calls(method).is_empty();
        has_called("sessions.subscribe") && has_called("channels.status")
    });
    host.gateway.kill();
    assert_eq!(pluck(&feed.sees("critical"), "alert", "/rule"), ["gateway"]);
}
