//! Compacting, resetting and restoring over our own connection.

use super::*;

const BACKUPS: &str = ".local/state/oc/backups";

/// The main session at 80%, in the store that the release writes, which the gateway can change.
fn full_session(release: &str) -> (World, Gateway) {
    let (world, gateway) = connected(release);
    let era = match release {
        "2026.7.35" => Era::Jsonl,
        _ => Era::Sqlite,
    };
    let mut store = Store::new(&world, era);
    store.index(MAIN, json!({ "sessionId": "s", "contextTokens": 200_000 }));
    let conversation = [
        with(header("s"), json!({ "timestamp": Time::now() - DAY })),
        aged(1, user("Where is the key?")),
        aged(1, sized("Under the mat.", 160_000)),
    ];
    store.append("s", &conversation);
    gateway.answer("sessions.compact", json!({ "ok": true, "compacted": true }));
    gateway.answer("sessions.reset", json!({ "ok": true }));
    gateway.state().on_call = Box::new(move |method, agents| match (method, era) {
        ("sessions.compact", _) => {
            let summary = json!({ "summary": "A key.", "tokensAfter": 900 });
            store.append("s", &[entry("compaction", summary)]);
        }
        ("sessions.reset", Era::Sqlite) => store.append("s", &[entry("reset", json!({}))]),
        ("sessions.reset", Era::Jsonl) => {
            store.archive("s", "reset");
            store.open(MAIN, "new", &[]);
            agents.add(MAIN, "new");
        }
        _ => {}
    });
    (world, gateway)
}

#[test]
fn a_compaction_is_backed_up_and_checked_and_its_button_works_once() {
    for release in RELEASES {
        let (world, gateway) = full_session(release);
        let button = on(MAIN, "compact", json!({ "as_of": Time::now() }));
        done(
            &world,
            &button,
            "Compacted by Mina from 160k tokens (80%) to 900",
        );
        let backed_up = texts(&world.records(&format!("oc-tail --all {BACKUPS}/*")));
        assert_eq!(backed_up, ["Where is the key?", "Under the mat."]);
        assert_eq!(parse(&world.read(AUDIT_LOG)).len(), 1);

        refused(&world, &button, "reset or compacted since");
        assert_eq!(gateway.calls("sessions.compact").len(), 1);
    }
}

#[test]
fn a_gateway_that_would_only_cut_the_transcript_is_not_asked_to_compact() {
    let (world, gateway) = full_session("2026.7.35");
    gateway.state().frames["hello"]["protocol"] = json!(3);
    let compact = format!("oc-clean {MAIN} --action compact --apply");
    for version in ["2026.3.31", "2026.4.5", "dev"] {
        gateway.state().frames["hello"]["server"]["version"] = json!(version);
        world.run(&compact).ends(1, "send /compact");
    }
    assert!(gateway.calls("sessions.compact").is_empty());
    gateway.state().frames["hello"]["server"]["version"] = json!("2026.4.29");
    world.ok(&compact);
}

#[test]
fn a_reset_asks_first_and_its_yes_works_once() {
    for release in RELEASES {
        let (world, gateway) = full_session(release);
        // The order may be a reply to a message from an earlier transcript.
        let fields = json!({ "ask": true, "id": "1", "session": { "id": "earlier" } });
        let reset = on(MAIN, "reset", fields);
        let question = done(&world, &reset, "Reset this session?");
        assert_eq!(labels(&question), ["Yes, reset", "Cancel"]);
        done(&world, &question["actions"][1]["command"], "Cancelled");
        assert!(gateway.calls("connect").is_empty());

        let yes = &question["actions"][0]["command"];
        assert!(yes["ts"].is_string() && yes["id"].is_null());
        done(&world, yes, "Reset from 160k tokens");
        refused(&world, yes, "reset or compacted since");
        assert_eq!(gateway.calls("sessions.reset").len(), 1);
    }
}

#[test]
fn a_busy_session_a_mistyped_key_and_a_yes_without_effect_are_failures() {
    let (world, gateway) = full_session(RELEASES[0]);
    refused(
        &world,
        &on("agent:main:mian", "reset", json!({})),
        "no session",
    );
    gateway.state().on_call = Box::new(|_, _| ());
    refused(&world, &on(MAIN, "compact", json!({})), "did not fall");
    gateway.answer(
        "sessions.compact",
        json!({ "ok": false, "reason": "no model" }),
    );
    refused(&world, &on(MAIN, "compact", json!({})), "no model");
    gateway.state().agents.start_run(MAIN, Origin::Web);
    refused(&world, &on(MAIN, "reset", json!({})), "it is busy");
    assert!(gateway.calls("sessions.reset").is_empty());
}

#[test]
fn a_slow_compaction_holds_up_its_sessions_changes_but_not_the_feed_a_stop_or_the_end() {
    let (world, gateway) = full_session(RELEASES[0]);
    gateway.state().unanswered.push("sessions.compact");
    let mut act = world.start("oc-act --name feed");
    act.send(&[on(MAIN, "compact", json!({}))]);
    until("a compaction", || {
        !gateway.calls("sessions.compact").is_empty()
    });

    gateway.state().agents.start_run(MAIN, Origin::Web);
    let send = on(MAIN, "send", json!({ "id": "1", "text": "hi" }));
    let event = json!({ "type": "event", "kind": "user", "text": "meanwhile" });
    act.send(&[send.clone(), on(MAIN, "stop", json!({})), event]);
    act.sees("meanwhile");
    act.sees("the run has ended");
    let second_hand = world
        .run("oc-clean main --action reset --apply")
        .ends(1, "");
    assert!(second_hand.out.contains("another program is cleaning it"));

    act.finish().ends(0, "");
    assert!(gateway.calls("sessions.send").is_empty());
    done(&world, &send, "has started a turn");
}

#[test]
fn oc_clean_works_over_our_own_connection_and_changes_nothing_without_a_gateway() {
    let (world, gateway) = full_session(RELEASES[1]);
    assert!(
        world
            .ok("oc-clean main --action compact --apply")
            .contains("Compacted agent:main:main")
    );
    assert_eq!(
        gateway.calls("sessions.compact"),
        [json!({ "key": MAIN, "agentId": "main" })]
    );
    gateway.kill();
    world
        .run("oc-clean main --action reset --apply")
        .ends(1, "the gateway is not running");
    assert_eq!(world.read("command-calls"), "");
}

#[test]
fn a_backup_is_handed_back_only_with_apply_and_only_if_there_is_room() {
    for release in RELEASES {
        let (world, gateway) = full_session(release);
        world.ok("oc-clean main --action reset --apply");
        let restore = format!("oc-clean --restore {BACKUPS}/*");
        let plan = world.ok(&restore);
        assert!(
            plan.contains("Would hand 2 messages back to agent:main:main"),
            "{plan}"
        );
        assert!(plan.contains(" tokens to each call"), "{plan}");
        world
            .run(&format!("OPENCLAW_SHELL=exec {restore} --apply"))
            .ends(1, "an agent's own shell");
        assert!(gateway.calls("sessions.send").is_empty());

        assert!(world.ok(&format!("{restore} --apply")).contains("Handed"));
        let sent = gateway.calls("sessions.send");
        let message = sent[0]["message"].as_str().unwrap();
        assert!(message.ends_with("User:\n> Where is the key?\n\nYou:\n> Under the mat."));
    }
    let (world, gateway) = full_session(RELEASES[0]);
    gateway.state().on_call = Box::new(|_, _| ());
    world.run("oc-clean main --action compact --apply");
    world
        .run(&format!("oc-clean --restore {BACKUPS}/*"))
        .ends(1, "leaves no room");
    world
        .run("oc-clean --restore bin/openclaw")
        .ends(1, "is not a backup");
}
