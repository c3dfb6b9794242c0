//! A stop ends the run that it was meant for, however that began, and no other.

use super::*;

const JOB: &str = "agent:main:cron:nightly";
const CHILD: &str = "agent:main:subagent:1";

#[test]
fn a_run_of_any_origin_is_stopped_on_both_releases() {
    for release in RELEASES {
        let (world, gateway) = connected(release);
        gateway.state().agents.add(JOB, "run-2");
        gateway.state().agents.add("agent:main:main-2", "other");
        gateway
            .state()
            .agents
            .start_run("agent:main:main-2", Origin::Web);
        for (key, origin) in [
            (MAIN, Origin::Web),
            (MAIN, Origin::Telegram),
            (JOB, Origin::Job),
        ] {
            gateway.state().agents.start_run(key, origin);
            let stop = on(key, "stop", json!({ "as_of": Time::now() }));
            done(&world, &stop, "Stopped by Mina: the run has ended.");
            assert_eq!(gateway.state().agents.running(), ["agent:main:main-2"]);
        }
        let steered = usize::from(release == "2026.7.35");
        assert_eq!(gateway.calls("sessions.steer").len(), steered);
        done(&world, &on(MAIN, "stop", json!({})), "nothing was running");
    }
}

#[test]
fn subagents_and_theirs_are_stopped_with_their_parent_or_without_it() {
    for release in RELEASES {
        let (world, gateway) = connected(release);
        gateway.state().agents.start_run(MAIN, Origin::Telegram);
        gateway.state().agents.start_subagent(MAIN, CHILD);
        gateway
            .state()
            .agents
            .start_subagent(CHILD, "agent:main:subagent:2");
        let stop = on(MAIN, "stop", json!({ "by": "policy", "rule": "loop" }));
        let expected = "Stopped by the policy's loop rule: the run has ended, and 2 subagents.";
        done(&world, &stop, expected);

        gateway.state().agents.start_run(CHILD, Origin::Subagent);
        done(&world, &stop, "1 subagent has ended");
        assert!(gateway.state().agents.running().is_empty());
        // A cancellation wakes the parent, so it is only for a release that has no other way.
        assert_eq!(
            gateway.calls("tasks.cancel").is_empty(),
            release == "2026.9.6"
        );
    }
}

#[test]
fn stopping_a_subagent_leaves_its_parent_running() {
    for release in RELEASES {
        let (world, gateway) = connected(release);
        gateway.state().agents.start_run(MAIN, Origin::Web);
        gateway.state().agents.start_subagent(MAIN, CHILD);
        done(&world, &on(CHILD, "stop", json!({})), "the run has ended.");
        assert_eq!(gateway.state().agents.running(), [MAIN]);
    }
}

#[test]
fn an_old_button_leaves_a_new_run_alone() {
    for release in RELEASES {
        let (world, gateway) = connected(release);
        gateway.state().agents.add(JOB, "run-2");
        gateway.state().agents.start_run(MAIN, Origin::Web);
        gateway.state().agents.start_run(JOB, Origin::Job);
        let earlier = json!({ "as_of": Time::now() - MINUTE });
        refused(&world, &on(MAIN, "stop", earlier.clone()), "began later");
        refused(&world, &on(JOB, "stop", earlier.clone()), "began later");
        let stop_all = command("stop", with(earlier, json!({ "text": "all" })));
        refused(&world, &stop_all, "began later");
        assert_eq!(gateway.state().agents.running(), [MAIN, JOB]);
    }
}

#[test]
fn a_session_may_be_named_by_its_id_or_by_the_key_of_its_run() {
    let (world, gateway) = connected(RELEASES[0]);
    gateway.state().agents.add(JOB, "run-2");
    gateway.state().agents.start_run(JOB, Origin::Job);
    let run = |id: &str| on(&format!("{JOB}:run:{id}"), "stop", json!({}));
    refused(&world, &run("run-1"), "began later");
    done(&world, &run("run-2"), "the run has ended");

    gateway.state().agents.start_run(JOB, Origin::Job);
    let by_id = |id: &str| command("stop", json!({ "session": { "id": id } }));
    refused(&world, &by_id("run"), "no session has the id run");
    let notice = done(&world, &by_id("run-2"), "the run has ended");
    assert_eq!(notice["session"]["key"], JOB);
}

#[test]
fn a_job_that_no_index_names_yet_is_stopped_by_the_session_of_its_events() {
    let (world, gateway) = connected("2026.7.35");
    let mut store = Store::new(&world, Era::Jsonl);
    store.index(JOB, json!({ "label": "Cron: nightly" }));
    store.append(
        "run-2",
        &[header("run-2"), user("[cron:nightly Nightly] Go.")],
    );
    store.append(
        "other",
        &[header("other"), user("[cron:unknown Unknown] Go.")],
    );
    gateway.state().agents.add(JOB, "run-2");
    gateway.state().agents.start_run(JOB, Origin::Job);

    let keys = pluck(
        &world.records("oc-tail --all --once"),
        "event",
        "/session/key",
    );
    assert_eq!(keys, [format!("{JOB}:run:run-2")]);
    let stop = on(&keys[0], "stop", json!({ "session": { "id": "run-2" } }));
    done(&world, &stop, "the run has ended");
}

#[test]
fn a_stop_without_a_session_offers_what_is_running_and_all() {
    for release in RELEASES {
        let (world, gateway) = connected(release);
        let stop = command("stop", json!({}));
        done(&world, &stop, "Nothing is running.");

        gateway.state().agents.add(JOB, "run-2");
        gateway.state().agents.add("agent:main:idle", "i");
        gateway.state().agents.start_run(MAIN, Origin::Telegram);
        gateway.state().agents.start_run(JOB, Origin::Job);
        let choice = done(&world, &stop, "Which session?");
        let [main, _job, all] = &choice["actions"].as_array().unwrap()[..] else {
            panic!("{choice}");
        };
        assert_eq!([&main["label"], &all["label"]], ["🏠 main", "Stop all"]);
        assert!(main["command"]["as_of"].is_string());
        done(&world, &all["command"], "Stopped: 2 runs have ended.");
        assert!(gateway.state().agents.running().is_empty());
    }
}

#[test]
fn a_stop_that_cannot_be_checked_is_a_failure() {
    let (world, gateway) = connected(RELEASES[0]);
    gateway.state().agents.start_run(MAIN, Origin::Web);
    gateway.answer("sessions.abort", json!({ "ok": true, "status": "aborted" }));
    let mut act = world.start("oc-act");
    act.send(&[on(MAIN, "stop", json!({}))]);
    until("an abort", || !gateway.calls("sessions.abort").is_empty());
    gateway.kill();
    act.finish().ends(1, "Stop by Mina failed");
    refused(
        &world,
        &command("stop", json!({ "text": "ALL" })),
        "the gateway is not running",
    );
}

#[test]
fn a_stop_works_without_a_ledger_and_nothing_else_does() {
    let (world, gateway) = connected(RELEASES[0]);
    world.write(
        ".local/state/oc/ledger.sqlite",
        "no database, but long enough to be read as one",
    );
    gateway.state().agents.start_run(MAIN, Origin::Web);
    let fields = json!({ "id": "1", "text": "hi" });
    refused(&world, &on(MAIN, "send", fields.clone()), "is damaged");
    done(&world, &on(MAIN, "stop", fields), "the run has ended");
}

#[test]
fn oc_sessions_stops_one_session_or_all() {
    for release in RELEASES {
        let (world, gateway) = connected(release);
        let mut store = Store::new(&world, Era::Jsonl);
        store.open(MAIN, "s", &[user("hi")]);
        store.open(JOB, "run-2", &[user("hi")]);
        gateway.state().agents.add(JOB, "run-2");
        gateway.state().agents.start_run(MAIN, Origin::Telegram);
        gateway.state().agents.start_run(JOB, Origin::Job);
        assert_eq!(
            world.ok("oc-sessions stop run-2 --format table"),
            format!("Stopped {JOB}: the run has ended.\n")
        );
        world.policy("[agents.main]\ncan_send = []");
        world
            .run("oc-sessions --as main stop main")
            .ends(1, "can_send");
        world
            .run("oc-sessions --as main stop all")
            .ends(2, "neither --as nor --store");
        assert!(world.ok("oc-sessions stop all").contains("1 run has ended"));
    }
}
