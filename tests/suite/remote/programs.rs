//! The programs that look once, and those that change a session, with no files to read.

use super::*;

const CLEAN: &str = "oc-clean agent:main:main --format table --apply --action";

/// A host whose main session is 95% full.
fn full_host(release: &str) -> Host {
    let mut host = Host::new(release);
    host.open(MAIN, 1, &[user("Read it all."), sized("I have.", 190_000)]);
    let window = json!({ "contextTokens": 200_000 });
    host.gateway.state().agents.describe(MAIN, window);
    host
}

/// Has the gateway reset the main session when it is asked to, as its release does.
fn allow_reset(host: &Host, release: &'static str) {
    host.gateway.answer("sessions.reset", json!({ "ok": true }));
    host.gateway.state().on_call = Box::new(move |method, agents| match method {
        "sessions.reset" if release == OLD_RELEASE => agents.add(MAIN, &id(2)),
        "sessions.reset" => agents.append(MAIN, &[reset()]),
        _ => {}
    });
}

fn answer(host: &Host, action: &str) -> String {
    let command = json!({ "type": "command", "action": action, "session": { "key": MAIN } });
    let done = host.world.feed("oc-act", format!("{command}\n"));
    pluck(&parse(&done.out), "notice", "/text").join("\n")
}

#[test]
fn health_sessions_and_reports_come_through_the_gateway() {
    for release in RELEASES {
        let mut host = full_host(release);
        host.open(OTHER, 2, &[user("Put this away.")]);
        let archived = json!({ "archivedAt": tick() });
        host.gateway.state().agents.describe(OTHER, archived);
        let world = &host.world;

        let check = world.run("oc-health --check --format table").ends(2, "");
        assert!(check.out.contains("95%"), "{}", check.out);
        let listed = world.records("oc-sessions list");
        assert_eq!(pluck(&listed, "session", "/session/key"), [OTHER, MAIN]);
        assert_eq!(listed[0]["archived"], true);
        assert_eq!(
            host.said("oc-sessions history main"),
            ["Read it all.", "I have."]
        );
        assert_eq!(host.said("oc-sessions search away"), ["Put this away."]);
        let info = world.ok("oc-sessions info main --format table");
        assert!(
            info.contains(&format!("{}/main", host.gateway.url())),
            "{info}"
        );
        assert!(
            world
                .ok("oc-report --stores --format text")
                .contains("$0.01")
        );

        for (action, words) in [
            ("status", "95%"),
            ("sessions", "95%"),
            ("history", "I have."),
            ("cost", "$0.01"),
        ] {
            let text = answer(&host, action);
            assert!(text.contains(words), "{action}: {text}");
        }
    }
}

#[test]
fn a_report_says_when_the_gateway_gives_only_a_part() {
    let mut host = Host::new(NEW_RELEASE);
    host.open(MAIN, 1, &numbered_prompts(30));
    host.gateway.state().agents.most_messages = Some(20);
    let report = host.world.run("oc-report --stores --format text");
    report.ends(0, "the gateway gives only its last 20 messages");
}

#[test]
fn a_gateway_that_is_named_gets_the_orders_too() {
    let mut host = full_host(NEW_RELEASE);
    let other = Gateway::start(NEW_RELEASE);
    other.serve_to(&mut host.world);
    let url = host.gateway.url();
    host.world
        .ok(&format!("oc-sessions --store {url} send main hello"));
    assert_eq!(host.gateway.calls("sessions.send").len(), 1);
    assert_eq!(other.calls("connect").len(), 0);
}

#[test]
fn a_reset_makes_a_backup_through_the_gateway_and_says_what_it_lacks() {
    const LACKS: &str = "it lacks what came before the session's last reset";
    for release in RELEASES {
        let host = full_host(release);
        allow_reset(&host, release);
        let done = host.world.ok(&format!("{CLEAN} reset"));
        assert!(done.starts_with("Reset agent:main:main from 190"), "{done}");
        assert!(done.contains(LACKS), "{done}");

        let backups = host.world.records("oc-clean --backups");
        assert!(
            backups[0]["lacks"]
                .as_str()
                .unwrap()
                .contains("compactions")
        );
        let kept = host
            .world
            .records("oc-tail --all .local/state/oc/backups/*");
        let stored = host.world.records(&format!("oc-tail --all {FILES}"));
        assert_eq!(of_type(&kept, "event"), of_type(&stored, "event"));
        let plan = host
            .world
            .ok("oc-clean --restore .local/state/oc/backups/*");
        assert!(plan.contains(MAIN), "{plan}");

        let host = full_host(release);
        allow_reset(&host, release);
        let pressed = answer(&host, "reset");
        assert!(
            pressed.starts_with("Reset") && pressed.contains(LACKS),
            "{pressed}"
        );
    }
}

#[test]
fn nothing_is_changed_if_the_gateway_does_not_give_every_message() {
    type Cause<'a> = &'a dyn Fn(&Host);
    let faults: [(Cause, &str); 4] = [
        (
            &|host| host.gateway.state().agents.most_messages = Some(1),
            "gives only its last 1 message",
        ),
        (
            &|host| host.append(MAIN, 1, &[user(&"x".repeat(300_000))]),
            "leaves out a message of over 256 KiB",
        ),
        (
            &|host| host.gateway.state().agents.unknown_methods = vec!["sessions.get"],
            "only as they are displayed",
        ),
        (
            &|host| {
                host.gateway
                    .answer("sessions.get", json!({ "messages": [] }))
            },
            "the transcript is empty",
        ),
    ];
    for (cause, words) in faults {
        let host = full_host(OLD_RELEASE);
        allow_reset(&host, OLD_RELEASE);
        cause(&host);
        let refused = host.world.run(&format!("{CLEAN} reset")).ends(1, "").out;
        for text in [refused, answer(&host, "reset")] {
            assert!(text.contains("no backup, so nothing was changed"), "{text}");
            assert!(text.contains(words), "{text}");
        }
        assert_eq!(host.gateway.calls("sessions.reset").len(), 0);
        assert_eq!(host.world.ok("oc-clean --backups"), "");
    }
}

#[test]
fn a_trim_gives_way_to_a_compaction() {
    let host = full_host(NEW_RELEASE);
    let compacted = json!({ "ok": true, "compacted": true });
    host.gateway.answer("sessions.compact", compacted);
    host.gateway.state().on_call = Box::new(|method, agents| {
        if method == "sessions.compact" {
            agents.append(MAIN, &[entry("compaction", json!({ "tokensAfter": 2000 }))]);
        }
    });
    let plan = host.world.ok("oc-clean main --action trim");
    assert!(
        plan.contains("a gateway does not show where a trim would cut"),
        "{plan}"
    );
    let done = host.world.ok(&format!("{CLEAN} trim"));
    assert!(
        done.starts_with("Compacted") && done.contains("(1%)"),
        "{done}"
    );
    assert!(host.gateway.calls("sessions.compact")[0]["maxLines"].is_null());
}

#[test]
fn a_change_that_needs_a_second_key_says_how_to_approve_it() {
    let host = full_host(NEW_RELEASE);
    host.gateway.state().peer = Peer::Approved;
    host.world.ok("oc-sessions list");
    // The key that reads is let in, and then the gateway meets the one that controls.
    host.gateway.state().unapproved_scope = Some("operator.admin");
    let refused = host.world.run(&format!("{CLEAN} reset")).ends(1, "").out;
    assert!(
        refused.contains("run `openclaw devices approve "),
        "{refused}"
    );
}

#[test]
fn the_policys_stops_need_a_second_key_too() {
    let mut host = full_host(NEW_RELEASE);
    host.world.unset("OPENCLAW_GATEWAY_URL");
    host.world.unset("OPENCLAW_GATEWAY_TOKEN");
    host.gateway.state().peer = Peer::Approved;
    let setup = format!("oc-monitor setup --gateway {}", host.gateway.url());
    assert!(
        !host
            .world
            .pipe(&setup, GATEWAY_TOKEN)
            .contains("second key")
    );

    host.world.policy("[[health]]\nstop = ['loop']");
    assert!(host.world.run("oc-monitor doctor").out.contains(&setup));
    assert!(
        host.world
            .pipe(&setup, GATEWAY_TOKEN)
            .contains("second key")
    );
    assert!(!host.world.run("oc-monitor doctor").out.contains(&setup));
}

#[test]
fn setup_pairs_a_second_key_for_the_owners() {
    let mut host = full_host(NEW_RELEASE);
    allow_reset(&host, NEW_RELEASE);
    host.world.unset("OPENCLAW_GATEWAY_URL");
    host.world.unset("OPENCLAW_GATEWAY_TOKEN");
    host.gateway.state().peer = Peer::Approved;
    let setup = format!(
        "OWNERS=1001 oc-monitor setup --gateway {}",
        host.gateway.url()
    );
    assert!(
        host.world
            .pipe(&setup, GATEWAY_TOKEN)
            .contains("second key")
    );
    assert!(answer(&host, "reset").starts_with("Reset"));
}
