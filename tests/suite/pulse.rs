//! oc-pulse against a stand-in for the gateway. Its rules have unit tests for all that takes time.

mod approvals;
mod connecting;

use oc::sys::time::Time;
use tungstenite::Message;

use crate::support::gateway::{Gateway, Life, RELEASES};
use crate::support::*;

/// A world that watches a gateway, with a short grace.
fn watching(release: &str, grace: &str) -> (World, Gateway) {
    let mut world = World::new();
    let gateway = Gateway::start(release);
    gateway.serve_to(&mut world);
    world.policy(&format!("[[health]]\ngateway_grace = '{grace}'"));
    (world, gateway)
}

/// Starts a line, and waits until it has had a first look at everything.
fn start(world: &World, gateway: &Gateway, line: &str) -> Running {
    let looks_before = gateway.calls("models.authStatus").len();
    let pulse = world.start(line);
    until("a first look", || {
        gateway.calls("models.authStatus").len() > looks_before
    });
    pulse
}

/// Each alert as `rule level`.
fn alerts(records: &[Value]) -> Vec<String> {
    let rules = pluck(records, "alert", "/rule");
    let levels = pluck(records, "alert", "/level");
    let pairs = rules.iter().zip(levels);
    pairs
        .map(|(rule, level)| format!("{rule} {level}"))
        .collect()
}

#[test]
fn input_passes_byte_for_byte_whatever_it_is() {
    let (world, gateway) = watching(RELEASES[0], "1h");
    gateway.kill();
    let mut input = b"{\"type\": \"event\"}\r\n\nnot JSON \xff\n".to_vec();
    input.extend(vec![b'x'; 3 << 20]);
    input.extend(b"\nno newline");
    world.write("input", &input);
    world.ok("cat input | oc-pulse >output");
    assert!(std::fs::read(world.path("output")).unwrap() == input);
}

#[test]
fn a_healthy_gateway_raises_nothing_and_is_only_read() {
    for release in RELEASES {
        let (world, gateway) = watching(release, "2s");
        let pulse = start(&world, &gateway, "oc-pulse");
        gateway.finish_run(None);
        gateway.await_calls("cron.list", 2);
        let done = pulse.finish();
        assert_eq!((&*done.out, &*done.err), ("", ""));

        let login = &gateway.calls("connect")[0];
        assert_eq!(login["scopes"], json!(["operator.read"]));
        assert!(login["device"].is_null());
        assert_eq!(gateway.calls("usage.status").len(), 1);
    }
}

#[test]
fn a_killed_gateway_is_raised_while_the_feed_goes_on_and_resolved_when_it_is_back() {
    for release in RELEASES {
        let (world, gateway) = watching(release, "1s");
        let mut pulse = start(&world, &gateway, "oc-pulse");
        gateway.kill();
        pulse.sees("has been down for");
        pulse.send(&[json!({ "type": "notice", "text": "passed on" })]);
        pulse.sees("passed on");
        gateway.revive();
        let records = pulse.sees("is up again, after");
        assert_eq!(alerts(&records), ["gateway critical", "gateway resolved"]);
    }
}

#[test]
fn a_gateway_that_hangs_is_down() {
    let (world, gateway) = watching(RELEASES[0], "1s");
    let pulse = start(&world, &gateway, "oc-pulse -n");
    gateway.state().life = Life::Frozen;
    assert_eq!(alerts(&pulse.sees("not answer")), ["gateway critical"]);
}

#[test]
fn two_restarts_are_quiet_a_third_is_a_loop_and_a_new_version_is_a_notice() {
    for release in RELEASES {
        let (world, gateway) = watching(release, "1h");
        let pulse = start(&world, &gateway, "oc-pulse");
        let restart = || {
            let listings = gateway.calls("cron.list").len();
            gateway.restart();
            until("a new look", || gateway.calls("cron.list").len() > listings);
        };
        restart();
        gateway.state().frames["hello"]["server"]["version"] = json!("2027.1.1");
        restart();
        let records = pulse.sees(&format!("runs 2027.1.1. It was {release}"));
        assert_eq!(records.len(), 1);

        restart();
        assert_eq!(
            alerts(&pulse.sees("keeps restarting")),
            ["gateway critical"]
        );
    }
}

#[test]
fn a_stopped_channel_is_raised_with_its_error_but_not_its_secret() {
    for release in RELEASES {
        let (world, gateway) = watching(release, "2s");
        let pulse = start(&world, &gateway, "oc-pulse");
        let mut stopped = gateway.frame("channels_stopped");
        stopped["channelAccounts"]["telegram"][0]["lastError"] = json!(format!("401 for {TOKEN}"));
        gateway.answer("channels.status", stopped);
        pulse.sees("Telegram channel has stopped: 401 for");
        gateway.answer("channels.status", gateway.frame("channels"));
        let records = pulse.sees("Telegram channel is running");
        assert_eq!(alerts(&records), ["channel critical", "channel resolved"]);
        assert!(!pulse.out().contains(TOKEN));

        let causes = pluck(&records, "alert", "/cause");
        assert_eq!(causes, ["channel Telegram", "channel Telegram"]);
    }
}

#[test]
fn a_failing_job_is_raised_once_under_its_session_and_resolved_by_a_good_run() {
    for release in RELEASES {
        let (world, gateway) = watching(release, "1h");
        let pulse = start(&world, &gateway, "oc-pulse");
        gateway.finish_run(Some("command exited with code 3"));
        pulse.sees("command exited with code 3: disk full");
        gateway.finish_run(Some("command exited with code 4"));
        gateway.finish_run(None);
        let records = pulse.sees("ran well");
        assert_eq!(alerts(&records), ["cron warning", "cron resolved"]);

        let id = gateway.frame("finished")["jobId"].take();
        let key = format!("agent:main:cron:{}", id.as_str().unwrap());
        assert_eq!(records[0]["session"]["key"], key);
        assert_eq!(records[0]["session"]["label"], "broken-backup");
    }
}

#[test]
fn failures_are_caught_up_after_the_first_start_and_said_once() {
    let (world, gateway) = watching(RELEASES[0], "2s");
    // By the second listing after the start, the first has been judged.
    let one_run = || {
        let pulse = start(&world, &gateway, "oc-pulse");
        gateway.await_calls("cron.list", 1);
        parse(&pulse.finish().out)
    };
    gateway.finish_run(Some("before the first start"));
    assert!(one_run().is_empty());

    gateway.finish_run(Some("mended"));
    gateway.finish_run(None);
    let records = one_run();
    assert_eq!(records.len(), 1);
    assert!(pluck(&records, "notice", "/text")[0].contains("mended"));

    gateway.finish_run(Some("while we were away"));
    assert_eq!(alerts(&one_run()), ["cron warning"]);
    assert!(one_run().is_empty());

    gateway.answer("cron.list", json!({ "jobs": [] }));
    let removed = pluck(&one_run(), "alert", "/text");
    assert_eq!(removed, ["The job \"broken-backup\" was removed."]);
}

#[test]
fn with_acks_an_alert_is_repeated_until_it_has_been_delivered() {
    let (world, gateway) = watching(RELEASES[0], "2s");
    let mut lost = start(&world, &gateway, "oc-pulse");
    lost.send(&[json!({ "type": "mark", "ack": ["another ledger's"] })]);
    lost.sees("another ledger's");
    gateway.finish_run(Some("no disk"));
    lost.sees("no disk");
    lost.finish();

    let delivered = start(&world, &gateway, &format!("oc-pulse --ack | {FEED}"));
    until("the chat has it", || {
        world.telegram.texts().concat().contains("no disk")
    });
    delivered.finish().ends(0, "");

    let again = start(&world, &gateway, "oc-pulse --ack");
    gateway.await_calls("cron.list", 1);
    assert!(alerts(&parse(&again.finish().out)).is_empty());
}

#[test]
fn pings_are_answered_while_the_output_is_blocked() {
    let (world, gateway) = watching(RELEASES[0], "1h");
    let _pulse = start(&world, &gateway, "yes | oc-pulse | sleep 600");
    for _ in 0..200 {
        gateway.finish_run(Some("no disk"));
        gateway.finish_run(None);
    }
    gateway.send(Message::Ping("there?".into()));
    until("a pong", || gateway.state().pongs == 1);
}

#[test]
fn a_bad_frame_is_a_complaint_and_the_watch_goes_on() {
    let too_large = "x".repeat(33 << 20);
    for (frame, complaint) in [("{\"type\":", "cannot read"), (&too_large, "over 32 MiB")] {
        let (world, gateway) = watching(RELEASES[0], "1h");
        let pulse = start(&world, &gateway, "oc-pulse");
        gateway.send(Message::text(r#"{"type":"from a later release"}"#));
        gateway.send(Message::text(frame));
        until(complaint, || pulse.err().contains(complaint));
        gateway.finish_run(Some("half a character \u{fffd}"));
        assert_eq!(alerts(&pulse.sees("half a character")), ["cron warning"]);
    }
}

#[test]
fn rules_can_be_turned_off_for_all_or_for_one_job() {
    let (world, gateway) = watching(RELEASES[0], "1h");
    gateway.answer("channels.status", gateway.frame("channels_stopped"));
    gateway.finish_run(Some("no disk"));
    world.policy(
        "[[health]]\noff = ['channel', 'quota']\n[[health]]\nmatch = 'broken-*'\noff = 'cron'",
    );
    assert_eq!(world.ok("oc-pulse --check"), "");
    assert!(gateway.calls("usage.status").is_empty());
}

#[test]
fn a_check_exits_with_the_worst_that_it_found() {
    let (world, gateway) = watching(RELEASES[0], "1h");
    let table = world.ok("oc-pulse --check --format table");
    assert!(
        table.contains("is up") && table.contains("Telegram"),
        "{table}"
    );
    let check = |status| alerts(&parse(&world.run("oc-pulse --check").ends(status, "").out));

    gateway.finish_run(Some("no disk"));
    assert_eq!(check(1), ["cron warning"]);
    gateway.state().answers.remove("channels.status");
    assert_eq!(check(3), ["cron warning"]);
    gateway.answer("channels.status", gateway.frame("channels_stopped"));
    assert_eq!(check(2), ["channel critical", "cron warning"]);
    gateway.kill();
    assert_eq!(check(2), ["gateway critical"]);
}

#[test]
fn each_state_of_a_job_is_read_as_openclaw_means_it() {
    let (world, gateway) = watching(RELEASES[0], "1h");
    let now = Time::now().0;
    let said = |enabled: bool, state: Value| {
        let job = json!({ "id": "j", "name": "news", "enabled": enabled, "updatedAtMs": now, "state": state });
        gateway.answer("cron.list", json!({ "jobs": [job] }));
        pluck(&parse(&world.run("oc-pulse --check").out), "alert", "/text").concat()
    };
    let mut silent =
        json!({ "lastRunAtMs": now, "lastRunStatus": "ok", "lastDeliveryStatus": "not-delivered" });
    assert_eq!(said(true, silent.clone()), "");
    silent["lastDeliveryError"] = json!("chat not found");
    assert!(said(true, silent).contains("could not deliver its result: chat not found"));

    let overdue = json!({ "nextRunAtMs": now - 3_600_000 });
    assert_eq!(said(false, overdue.clone()), "");
    assert!(said(true, overdue.clone()).contains("did not run when it was due"));
    gateway.answer("cron.status", json!({ "enabled": false }));
    assert!(said(true, overdue).contains("scheduler is off"));

    for given_up in [
        json!({ "autoDisabled": { "atMs": now } }),
        json!({ "scheduleErrorCount": 3 }),
    ] {
        assert!(said(false, given_up).contains("`openclaw cron enable j`"));
    }
}

#[test]
fn quotas_are_raised_but_not_a_login_that_renews_itself() {
    let (world, gateway) = watching(RELEASES[0], "1h");
    let soon = Time::now().0 + 7_230_000;
    let window = json!({ "label": "5h", "usedPercent": 93.5, "resetAt": soon });
    let usage = json!({ "provider": "anthropic", "displayName": "Claude", "windows": [window] });
    gateway.answer("usage.status", json!({ "providers": [usage] }));
    let login = |provider: &str, status: &str, kind: &str| {
        let expiry = json!({ "at": soon, "remainingMs": 7_230_000 });
        json!({ "provider": provider, "status": status, "expiry": expiry, "profiles": [{ "type": kind }] })
    };
    let logins = [
        login("pasted", "expiring", "token"),
        login("busy", "expiring", "oauth"),
        login("idle", "expired", "oauth"),
    ];
    gateway.answer("models.authStatus", json!({ "providers": logins }));

    let done = world.run("oc-pulse --check").ends(1, "");
    let texts = pluck(&parse(&done.out), "alert", "/text");
    assert_eq!(texts.len(), 2);
    assert!(texts[0].contains("Claude's 5h allowance is 93% used. It resets in"));
    assert!(texts[1].contains("`openclaw models auth login --provider pasted`"));
}

#[test]
fn a_provider_that_never_answers_holds_up_no_other_call() {
    let (world, gateway) = watching(RELEASES[0], "2s");
    gateway.state().unanswered.push("usage.status");
    let pulse = world.start("oc-pulse");
    until("the call", || gateway.calls("usage.status").len() == 1);
    gateway.answer("channels.status", gateway.frame("channels_stopped"));
    assert_eq!(alerts(&pulse.sees("has stopped")), ["channel critical"]);
    assert!(gateway.calls("models.authStatus").is_empty());
}
