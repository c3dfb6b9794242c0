//! A command with an id is carried out once, whoever repeats it and wherever oc-act is killed.

use super::*;

fn send() -> Value {
    on(MAIN, "send", json!({ "id": "press-1", "text": "hi" }))
}

/// Gives a command, and kills oc-act while it waits for the answer to a method.
fn kill_at(world: &World, gateway: &Gateway, command: &Value, method: &str) {
    let mut act = world.start("exec oc-act");
    act.send(std::slice::from_ref(command));
    until(method, || !gateway.calls(method).is_empty());
    drop(act);
    gateway.state().unanswered.clear();
    gateway.state().unconfirmed.clear();
}

#[test]
fn a_repeat_gets_the_first_answer_however_old_it_is() {
    let (world, gateway) = connected(RELEASES[0]);
    let first = done(&world, &send(), "Sent by Mina");
    let stale = with(send(), json!({ "ts": Time::now() - DAY }));
    assert_eq!(done(&world, &stale, "Sent by Mina"), first);
    assert_eq!(gateway.calls("sessions.send").len(), 1);
    let outcomes = Vec::from_iter(
        parse(&world.read(AUDIT_LOG))
            .iter()
            .map(|line| line["outcome"].clone()),
    );
    assert_eq!(outcomes, ["done", "repeated"]);
}

#[test]
fn a_refusal_is_remembered_too() {
    let (world, gateway) = connected(RELEASES[0]);
    gateway.kill();
    refused(&world, &send(), "the gateway is not running");
    gateway.revive();
    refused(&world, &send(), "the gateway is not running");
    assert!(gateway.calls("sessions.send").is_empty());
}

#[test]
fn a_double_tap_is_answered_once() {
    let (world, gateway) = connected(RELEASES[0]);
    gateway.state().unanswered.push("sessions.list");
    let mut act = world.start("oc-act");
    act.send(&[send(), send(), json!({ "type": "last" })]);
    act.sees("last");
    gateway.kill();
    assert_eq!(notices(&act.finish().out).len(), 1);
}

#[test]
fn many_processes_with_one_command_send_one_message() {
    let (world, gateway) = connected(RELEASES[0]);
    world.write("command", lines(&[send()]));
    let output = world.ok("for n in 1 2 3 4 5 6; do oc-act <command >out$n & done; wait; cat out?");
    let answers = notices(&output);
    assert_eq!(answers, vec![answers[0].clone(); 6]);
    assert_eq!(gateway.calls("sessions.send").len(), 1);
    assert!(!world.ok("ls .local/state/oc/locks").contains("command"));
}

#[test]
fn a_message_is_looked_for_after_a_kill_and_never_sent_again() {
    for method in ["sessions.list", "sessions.send"] {
        let (world, gateway) = connected(RELEASES[0]);
        gateway.state().unanswered.push(method);
        kill_at(&world, &gateway, &send(), method);
        let calls = gateway.calls("sessions.send").len();
        refused(
            &world,
            &send(),
            "interrupted, and the message is not in the session",
        );
        assert_eq!(gateway.calls("sessions.send").len(), calls);
    }
    let (world, gateway) = connected(RELEASES[0]);
    gateway.state().unconfirmed.push("sessions.send");
    kill_at(&world, &gateway, &send(), "sessions.send");
    done(
        &world,
        &send(),
        "Sent by Mina: the message is in the session.",
    );
    assert_eq!(gateway.calls("sessions.send").len(), 1);
}

#[test]
fn a_message_is_looked_for_after_a_lost_connection() {
    let (world, gateway) = connected(RELEASES[0]);
    gateway.state().unconfirmed.push("sessions.send");
    let mut act = world.start("oc-act");
    act.send(&[send()]);
    until("a message", || !gateway.calls("sessions.send").is_empty());
    gateway.hang_up();
    assert!(
        act.finish()
            .ends(0, "")
            .out
            .contains("the message is in the session")
    );
}

#[test]
fn a_spawn_is_looked_for_after_a_kill() {
    let spawn = command("spawn", json!({ "id": "1", "text": "Count." }));
    let (world, gateway) = connected(RELEASES[0]);
    gateway.state().unanswered.push("sessions.create");
    kill_at(&world, &gateway, &spawn, "sessions.create");
    refused(&world, &spawn, "no session was made");

    let spawn = with(spawn, json!({ "id": "2" }));
    done(&world, &spawn, "has started");
    let calls = gateway.calls("sessions.create").len();
    let ledger = rusqlite::Connection::open(world.path(".local/state/oc/ledger.sqlite")).unwrap();
    let forget_answer = "UPDATE memory SET value = json_remove(value, '$.answer')";
    ledger.execute_batch(forget_answer).unwrap();
    done(&world, &spawn, "the new session is there");
    assert_eq!(gateway.calls("sessions.create").len(), calls);
}

#[test]
fn a_stop_is_seen_through_after_a_kill_at_any_step() {
    let stop = on(MAIN, "stop", json!({ "id": "1" }));
    for method in [
        "sessions.list",
        "tasks.list",
        "sessions.abort",
        "sessions.steer",
    ] {
        let (world, gateway) = connected("2026.7.35");
        gateway.state().agents.start_run(MAIN, Origin::Telegram);
        gateway.state().unanswered.push(method);
        kill_at(&world, &gateway, &stop, method);
        done(&world, &stop, "the run has ended");
    }
}

#[test]
fn an_interrupted_stop_spares_a_later_run_and_only_looks_once_it_has_lapsed() {
    let stop = on(MAIN, "stop", json!({ "id": "1" }));
    let lapsed = with(stop.clone(), json!({ "ts": Time::now() - DAY }));
    for (repeat, words) in [(&stop, "began later"), (&lapsed, "a run is going")] {
        let (world, gateway) = connected(RELEASES[0]);
        gateway.state().agents.start_run(MAIN, Origin::Web);
        gateway.state().unconfirmed.push("sessions.abort");
        kill_at(&world, &gateway, &stop, "sessions.abort");
        gateway.state().agents.start_run(MAIN, Origin::Web);
        refused(&world, repeat, words);
        assert_eq!(gateway.state().agents.running(), [MAIN]);
    }
}

#[test]
fn an_interrupted_approval_or_reset_is_not_repeated() {
    for (action, method) in [
        ("approve", "exec.approval.resolve"),
        ("reset", "sessions.reset"),
    ] {
        let (world, gateway) = connected(RELEASES[0]);
        Store::new(&world, Era::Sqlite).open(MAIN, "s", &[user("hi")]);
        gateway.state().agents.request_approval("a", json!({}));
        gateway.state().unanswered.push(method);
        let order = on(MAIN, action, json!({ "id": "1", "approval": "a" }));
        kill_at(&world, &gateway, &order, method);
        refused(&world, &order, "it was interrupted");
        assert_eq!(gateway.calls(method).len(), 1);
    }
}
