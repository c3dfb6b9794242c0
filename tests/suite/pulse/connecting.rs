//! Finding the gateway, logging in, and pairing.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use oc::openclaw::gateway::client::{self, Address, Endpoint, GatewayError, Scope};

use super::{alerts, watching};
use crate::support::gateway::{DEVICE_TOKEN, GATEWAY_TOKEN, Gateway, Peer, RELEASES};
use crate::support::*;

fn configure(world: &World, dir: &str, gateway: Value) {
    let config = json!({ "gateway": gateway });
    world.write(&format!("{dir}/openclaw.json"), config.to_string());
}

#[test]
fn with_no_configuration_and_no_url_nothing_is_connected_to() {
    let mut world = World::new();
    let gateway = Gateway::start(RELEASES[0]);
    world.set("OPENCLAW_GATEWAY_PORT", &gateway.port.to_string());
    world.set("OPENCLAW_GATEWAY_TOKEN", GATEWAY_TOKEN);
    world.run("oc-pulse --check").ends(3, "no gateway to watch");

    let pulse = world.start("oc-pulse");
    until("a complaint", || {
        pulse.err().contains("no gateway to watch")
    });
    assert_eq!(pulse.finish().out, "");
    assert!(gateway.state().requests.is_empty());
    assert_eq!(gateway.state().probes, 0);
}

#[test]
fn the_secret_is_found_wherever_openclaw_keeps_it() {
    let world = World::new();
    let gateway = Gateway::start(RELEASES[0]);
    world.write(".openclaw/.env", format!("MINE=\"{GATEWAY_TOKEN}\"\r\n"));
    for auth in [
        json!({ "token": GATEWAY_TOKEN }),
        json!({ "token": "${MINE}" }),
        json!({ "token": { "source": "env", "provider": "default", "id": "MINE" } }),
        json!({ "mode": "password", "password": GATEWAY_TOKEN, "token": "unused" }),
    ] {
        configure(
            &world,
            ".openclaw",
            json!({ "port": gateway.port, "auth": auth }),
        );
        world.ok("oc-pulse --check");
    }
    let by_password = json!({ "password": GATEWAY_TOKEN });
    assert_eq!(gateway.calls("connect")[3]["auth"], by_password);

    configure(&world, ".openclaw", json!({ "port": gateway.port }));
    world.write(
        ".openclaw/.env",
        format!("OPENCLAW_GATEWAY_TOKEN={GATEWAY_TOKEN}"),
    );
    world.ok("oc-pulse --check");
}

#[test]
fn the_address_is_found_by_openclaws_rules() {
    let world = World::new();
    let ours = Gateway::start(RELEASES[0]);
    let other = Gateway::start(RELEASES[0]);
    let auth = json!({ "token": GATEWAY_TOKEN });
    configure(
        &world,
        ".openclaw",
        json!({ "port": other.port, "auth": auth }),
    );

    world.ok(&format!(
        "OPENCLAW_GATEWAY_PORT={} oc-pulse --check",
        ours.port
    ));
    configure(
        &world,
        ".openclaw-work",
        json!({ "port": ours.port, "auth": auth }),
    );
    world.ok("OPENCLAW_PROFILE=work oc-pulse --check");
    // The configured secret is not for whatever gateway a URL names.
    world
        .run(&format!(
            "OPENCLAW_GATEWAY_URL={} oc-pulse --check",
            ours.url()
        ))
        .ends(3, "no token or password");

    let remote = json!({ "url": ours.url(), "token": GATEWAY_TOKEN });
    let config = json!({ "mode": "remote", "port": other.port, "remote": remote });
    configure(&world, ".openclaw", config);
    world.ok("oc-pulse --check");

    assert_eq!(ours.calls("connect").len(), 3);
    assert!(other.state().requests.is_empty());
}

#[test]
fn without_credentials_there_is_one_complaint_and_an_outage_is_still_noticed() {
    let (mut world, gateway) = watching(RELEASES[0], "1s");
    world.unset("OPENCLAW_GATEWAY_TOKEN");
    let pulse = world.start("oc-pulse");
    until("some probes", || gateway.state().probes >= 4);
    assert_eq!(pulse.out(), "");

    gateway.kill();
    assert_eq!(alerts(&pulse.sees("down")), ["gateway critical"]);
    assert_eq!(pulse.finish().err.lines().count(), 1);
    assert!(gateway.state().requests.is_empty());
}

#[test]
fn a_wrong_secret_is_tried_once_warned_of_once_and_can_be_corrected_without_a_restart() {
    for release in RELEASES {
        let (mut world, gateway) = watching(release, "1s");
        world.unset("OPENCLAW_GATEWAY_TOKEN");
        world.write(".config/oc/env", "OPENCLAW_GATEWAY_TOKEN=pw1");
        let pulse = world.start("oc-pulse");
        pulse.sees("refused the login");
        until("the grace is long over", || gateway.state().probes >= 5);
        assert_eq!(gateway.calls("connect").len(), 1);

        world.write(
            ".config/oc/env",
            format!("OPENCLAW_GATEWAY_TOKEN={GATEWAY_TOKEN}"),
        );
        let records = pulse.sees("has logged in");
        assert_eq!(alerts(&records), ["gateway warning", "gateway resolved"]);
        assert!(!(pulse.out() + &pulse.err()).contains("pw1"));
    }
}

#[test]
fn an_old_gateway_is_watched_but_not_asked_for_quotas() {
    let (world, gateway) = watching(RELEASES[1], "1h");
    gateway.state().frames["hello"]["protocol"] = json!(3);
    world.ok("oc-pulse --check");
    assert_eq!(gateway.calls("channels.status").len(), 1);
    assert!(gateway.calls("usage.status").is_empty());
}

#[test]
fn an_unknown_protocol_is_named() {
    let (world, gateway) = watching(RELEASES[0], "1h");
    gateway.state().frames["hello"]["protocol"] = json!(5);
    world.ok("oc-pulse --check");
    gateway.state().frames["hello"]["protocol"] = json!(6);
    world
        .run("oc-pulse --check")
        .ends(3, "it speaks protocol 6");
}

#[test]
fn off_loopback_it_pairs_and_then_needs_no_secret() {
    for release in RELEASES {
        let (mut world, gateway) = watching(release, "1h");
        gateway.state().peer = Peer::Unapproved;
        let request = gateway.frame("pairing_required")["details"]["requestId"].take();
        let pulse = world.start("oc-pulse");
        pulse.sees(&format!(
            "`openclaw devices approve {}`",
            request.as_str().unwrap()
        ));
        gateway.state().peer = Peer::Approved;
        pulse.sees("has logged in");

        let name = format!(
            ".local/state/oc/gateway/127.0.0.1-{}-operator.read.json",
            gateway.port
        );
        let mode = world.path(&name).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
        assert!(!world.read(&name).contains(GATEWAY_TOKEN));

        world.unset("OPENCLAW_GATEWAY_TOKEN");
        world.ok("oc-pulse --check");
        let logins = gateway.calls("connect");
        let last = logins.last().unwrap();
        assert_eq!(last["auth"], json!({ "deviceToken": DEVICE_TOKEN }));
        assert_eq!(last["device"]["id"], logins[1]["device"]["id"]);
    }
}

#[test]
fn pairing_announces_its_request_and_waits_and_each_scope_has_its_own_key() {
    let world = World::new();
    let gateway = Gateway::start(RELEASES[0]);
    gateway.state().peer = Peer::Unapproved;
    let address = Address::parse(&gateway.url()).unwrap();
    let bare = Endpoint::new(address, &world.path("state"));
    let with_secret = bare.clone().with_secret(GATEWAY_TOKEN);

    let impatient = client::pair(&with_secret, Scope::Admin, Duration::ZERO, |_| {});
    assert!(matches!(
        impatient,
        Err(GatewayError::PairingRequired { .. })
    ));
    let approve = |_: &str| gateway.state().peer = Peer::Approved;
    let hello = client::pair(&with_secret, Scope::Admin, Duration::from_secs(60), approve).unwrap();
    assert_eq!(hello.version, "2026.9.6");
    assert_eq!(hello.scopes, ["operator.admin"]);

    assert!(client::examine(&bare, Scope::Admin).is_ok());
    assert_eq!(
        client::examine(&bare, Scope::Read),
        Err(GatewayError::NoCredentials)
    );
}
