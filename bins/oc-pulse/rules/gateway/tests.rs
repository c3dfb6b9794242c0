use oc::sys::time::{DAY, HOUR, MINUTE};

use super::*;
use crate::rules::story::{Chat, NOON, at, seconds};

fn hello(boot_id: &str) -> Hello {
    Hello {
        protocol: 4,
        version: "2026.9.6".to_owned(),
        boot_id: Some(boot_id.to_owned()),
        ..Hello::default()
    }
}

fn running() -> Gateway {
    let mut gateway = Gateway::new(MINUTE, None, None);
    gateway.found("ws://pi:1".to_owned(), NOON);
    gateway.logged_in(hello("first"), NOON);
    gateway.watching();
    gateway
}

fn restart(gateway: &mut Gateway, second: u64) {
    gateway.heard(at(second));
    gateway.shutting_down(Shutdown::Restarting);
    gateway.failed(GatewayError::Closed, at(second));
    gateway.failed(GatewayError::Starting, at(second + 10));
    gateway.logged_in(hello(&second.to_string()), at(second + 19));
}

#[test]
fn an_outage_is_raised_after_its_grace_and_resolved_with_its_length() {
    let mut gateway = running();
    let mut chat = Chat::default();
    gateway.failed(GatewayError::Closed, at(10));
    gateway.failed(GatewayError::NotListening, at(11));
    assert_eq!(chat.hears(gateway.findings(at(69))), "");
    chat.expects(
        gateway.findings(at(70)),
        "critical",
        "down for 1m: nothing listens there",
    );
    assert_eq!(chat.hears(gateway.findings(at(300))), "");

    gateway.logged_in(hello("second"), at(730));
    chat.expects(gateway.findings(at(730)), "resolved", "after 12m down");
}

#[test]
fn a_gateway_that_hangs_is_down_although_its_socket_is_open() {
    let gateway = running();
    let mut chat = Chat::default();
    assert_eq!(chat.hears(gateway.findings(at(62))), "");
    chat.expects(gateway.findings(at(63)), "critical", "it does not answer");
}

#[test]
fn restarts_are_quiet_until_they_make_a_loop() {
    let mut gateway = running();
    let mut chat = Chat::default();
    for second in [10, 1000, 1100] {
        restart(&mut gateway, second);
        assert_eq!(chat.hears(gateway.findings(at(second + 19))), "");
    }
    restart(&mut gateway, 1200);
    chat.expects(gateway.findings(at(1219)), "critical", "3 times in 10m");
    restart(&mut gateway, 1750);
    assert_eq!(chat.hears(gateway.findings(at(1769))), "");

    gateway.heard(at(2369));
    chat.expects(gateway.findings(at(2369)), "resolved", "has not restarted");
}

#[test]
fn a_network_that_drops_is_no_restart_loop() {
    let mut gateway = running();
    for second in 1..10 {
        gateway.failed(GatewayError::Closed, at(second));
        gateway.logged_in(hello("first"), at(second));
    }
    assert_eq!(Chat::default().hears(gateway.findings(at(10))), "");
}

#[test]
fn a_refused_login_is_a_warning_and_no_outage() {
    let mut gateway = running();
    let mut chat = Chat::default();
    let reason = "token mismatch".to_owned();
    gateway.failed(GatewayError::Closed, at(1));
    gateway.failed(GatewayError::LoginRefused { reason }, at(2));
    chat.expects(gateway.findings(at(2)), "warning", "OPENCLAW_GATEWAY_TOKEN");
    gateway.heard(at(500));
    assert_eq!(chat.hears(gateway.findings(at(501))), "");

    gateway.logged_in(hello("first"), at(502));
    gateway.watching();
    chat.expects(gateway.findings(at(502)), "resolved", "has logged in");
}

#[test]
fn one_bad_frame_is_no_alert_but_a_minute_of_them_is() {
    let mut gateway = running();
    let mut chat = Chat::default();
    gateway.failed(GatewayError::UnknownProtocol(6), at(1));
    assert_eq!(chat.hears(gateway.findings(at(2))), "");
    gateway.failed(GatewayError::UnknownProtocol(6), at(50));
    chat.expects(gateway.findings(at(61)), "warning", "protocol 6");
}

#[test]
fn an_outage_keeps_its_beginning_across_our_restart_unless_that_is_in_the_future() {
    for (down_since, text) in [
        (NOON - 2 * HOUR, "after 2h down"),
        (NOON + DAY, "after 5s down"),
    ] {
        let mut gateway = Gateway::new(MINUTE, None, Some(down_since));
        gateway.found("ws://pi:1".to_owned(), NOON);
        gateway.advance_to(NOON);
        gateway.heard(NOON + seconds(5));
        let verdict = gateway.judge_link(at(5));
        assert!(matches!(verdict, Verdict::Fine(said) if said.contains(text)));
    }
}

#[test]
fn only_a_changed_version_is_remarked_on() {
    assert!(running().take_remarks().is_empty());

    let mut upgraded = Gateway::new(MINUTE, Some("2026.7.35".to_owned()), None);
    upgraded.logged_in(hello("first"), NOON);
    let remarks = upgraded.take_remarks();
    assert_eq!(
        remarks[0].text,
        "The gateway runs 2026.9.6. It was 2026.7.35."
    );
}
