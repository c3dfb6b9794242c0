//! Each request for approval is told once, and so is its end.

use super::*;

fn with_owner(release: &str) -> (World, Gateway) {
    let (mut world, gateway) = watching(release, "1h");
    world.set("OWNERS", "1001");
    world.set("OC_HOST", "pi");
    (world, gateway)
}

/// Starts a line, and waits until it has listed the requests.
fn start_listening(world: &World, gateway: &Gateway, line: &str) -> Running {
    let lists_before = gateway.calls("plugin.approval.list").len();
    let pulse = world.start(line);
    until("a list", || {
        gateway.calls("plugin.approval.list").len() > lists_before
    });
    pulse
}

fn request(gateway: &Gateway, id: &str, fields: Value) {
    let request =
        json!({ "command": "rm -r build", "cwd": "/srv", "agentId": "main", "sessionKey": MAIN });
    let fields = with(json!({ "request": request }), fields);
    gateway.change(|agents| agents.request_approval(id, fields));
}

/// Each approval as `id state`.
fn states(output: &str) -> Vec<String> {
    let records = parse(output);
    let ids = pluck(&records, "approval", "/id");
    let pairs = ids.iter().zip(pluck(&records, "approval", "/state"));
    pairs.map(|(id, state)| format!("{id} {state}")).collect()
}

#[track_caller]
fn await_state(pulse: &Running, state: &str) {
    until(state, || {
        states(&pulse.out()).iter().any(|told| told == state)
    });
}

#[test]
fn nobody_is_offered_as_an_approver_where_nobody_can_answer() {
    for line in ["oc-pulse", "OWNERS=1001 OC_TO=discord oc-pulse"] {
        let (world, gateway) = watching(RELEASES[0], "1h");
        start(&world, &gateway, line).finish();
        let [login] = &gateway.calls("connect")[..] else {
            panic!("more than one connection");
        };
        assert_eq!(login["caps"], json!(["session-scoped-events"]));
    }
}

#[test]
fn a_request_is_told_whole_with_the_answers_it_allows_and_then_its_end() {
    for release in RELEASES {
        let (world, gateway) = with_owner(release);
        request(&gateway, "early", json!({}));
        let pulse = start_listening(&world, &gateway, "oc-pulse");
        await_state(&pulse, "early open");
        let plugin = json!({ "command": null, "title": "Pay", "description": "$5", "allowedDecisions": ["deny"] });
        request(&gateway, "plugin:1", json!({ "request": plugin }));
        gateway.change(|agents| agents.end_approval("early", "allow-always", Some("Bob")));
        gateway.change(|agents| agents.end_approval("plugin:1", "deny", Some("cli")));
        await_state(&pulse, "plugin:1 denied");

        let output = pulse.finish().ends(0, "").out;
        let expected = [
            "early open",
            "plugin:1 open",
            "early allowed",
            "plugin:1 denied",
        ];
        assert_eq!(states(&output), expected);
        let records = parse(&output);
        let told = |pointer| pluck(&records, "approval", pointer);
        assert_eq!(told("/text")[..2], ["rm -r build", "Pay\n$5"]);
        assert_eq!(told("/cwd")[0], "/srv");
        assert_eq!(told("/actions/0/label"), ["Allow once", "Deny"]);
        assert_eq!(told("/by"), ["Bob"]);
        let denial = json!({
            "type": "command", "action": "deny", "session": { "key": MAIN }, "host": "pi", "approval": "early",
        });
        assert_eq!(told("/actions/1/command"), [denial.to_string()]);
        let asks_for_approvals = |login: &Value| login["caps"][1] == "approvals";
        assert!(gateway.calls("connect").iter().any(asks_for_approvals));
    }
}

#[test]
fn an_expiry_is_told_though_the_gateway_calls_it_a_denial_or_says_nothing_or_is_gone() {
    for release in RELEASES {
        let (world, gateway) = with_owner(release);
        let pulse = start_listening(&world, &gateway, "oc-pulse");
        for id in ["a", "b"] {
            request(&gateway, id, json!({ "expiresAtMs": Time::now().0 }));
        }
        await_state(&pulse, "b open");
        gateway.change(|agents| agents.end_approval("a", "deny", None));
        await_state(&pulse, "a expired");
        gateway.kill();
        await_state(&pulse, "b expired");
    }
}

#[test]
fn a_restart_repeats_no_request_and_tells_what_ended_meanwhile() {
    for (release, ending) in [("2026.9.6", "b allowed"), ("2026.7.35", "b expired")] {
        let (world, gateway) = with_owner(release);
        request(&gateway, "a", json!({}));
        request(&gateway, "b", json!({}));
        let pulse = start_listening(&world, &gateway, "oc-pulse");
        await_state(&pulse, "b open");
        pulse.finish();
        world
            .run("cat .local/state/oc/ledger.sqlite* | grep -a 'rm -r'")
            .ends(1, "");

        gateway.change(|agents| agents.end_approval("b", "allow-once", Some("Bob")));
        request(&gateway, "c", json!({}));
        let pulse = start_listening(&world, &gateway, "oc-pulse");
        await_state(&pulse, "c open");
        gateway.hang_up();
        request(&gateway, "d", json!({}));
        await_state(&pulse, "d open");
        assert_eq!(states(&pulse.finish().out), [ending, "c open", "d open"]);
    }
}

#[test]
fn a_request_whose_ack_never_came_back_is_told_again_or_gets_its_end() {
    let (world, gateway) = with_owner(RELEASES[0]);
    request(&gateway, "a", json!({}));
    request(&gateway, "b", json!({}));
    let pulse = start_listening(&world, &gateway, "oc-pulse --ack");
    await_state(&pulse, "b open");
    drop(pulse);

    gateway.change(|agents| agents.end_approval("b", "deny", Some("Bob")));
    let pulse = start_listening(&world, &gateway, "oc-pulse --ack");
    await_state(&pulse, "a open");
    let output = pulse.finish().out;
    assert_eq!(states(&output), ["b denied", "a open"]);
    assert!(pluck(&parse(&output), "approval", "/ack").is_empty());
    world.pipe("oc-tail --commit", output);

    request(&gateway, "c", json!({}));
    let pulse = start_listening(&world, &gateway, "oc-pulse --ack");
    await_state(&pulse, "c open");
    assert_eq!(states(&pulse.finish().out), ["c open"]);
}
