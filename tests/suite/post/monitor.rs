//! The monitor with another service in the place of Telegram, or beside it.

use super::*;
use crate::support::gateway::{Gateway, RELEASES};

const POLICY: &str = ".config/oc/policy.toml";
const SETTINGS: &str = ".config/oc/env";

fn without_telegram(service: Service) -> (World, Post) {
    let (mut world, post) = on(service);
    world.unset("BOT_TOKEN");
    world.unset("CHAT_ID");
    (world, post)
}

fn store_of(world: &World) -> Store {
    let mut store = Store::new(world, Era::Jsonl);
    store.open(MAIN, "s", &[user("history")]);
    store
}

fn status(world: &World) -> Value {
    parse(&world.run("oc-monitor status --json").out).remove(0)
}

/// Starts the monitor, and waits until the sources with these names have their positions.
fn run_monitor(world: &World, names: &[&str]) -> Running {
    let monitor = world.start("exec oc-monitor run");
    for name in names {
        let owner = oc::ledger::StateOwner::Tail((*name).into());
        until("it follows the store", || {
            let ledger = oc::ledger::Ledger::existing(&world.path(".local/state/oc")).unwrap();
            ledger.is_some_and(|ledger| {
                let stores = ledger.recall::<Value>(&owner, &oc::ledger::slots::tail::STORES);
                stores.unwrap().is_some()
            })
        });
    }
    monitor
}

#[test]
fn a_feed_is_set_up_and_runs_with_no_telegram() {
    let (mut world, post) = without_telegram(Service::Discord);
    let store = store_of(&world);
    let url = world.ok("echo \"'$DISCORD_WEBHOOK_URL'\r\"");
    world.unset("DISCORD_WEBHOOK_URL");
    let said = world.pipe("oc-monitor setup --to Discord", url);
    assert!(
        said.contains("webhook 4242 Feed") && !said.contains(SECRET),
        "{said}"
    );
    assert!(world.read(SETTINGS).contains("OC_TO=discord\n"));
    assert!(!world.path(POLICY).exists());

    world.set("OWNERS", "1001");
    let printed = world.ok("oc-monitor run --print");
    assert!(printed.ends_with("--stores | oc-fmt --markup discord | oc-merge | oc-post discord\n"));
    assert!(!printed.contains("oc-bot"), "{printed}");
    assert!(world.ok("oc-monitor run --dry-run").contains("history"));
    let doctor = world.ok("oc-monitor doctor");
    assert!(
        doctor.contains("ok    discord") && !doctor.contains("telegram"),
        "{doctor}"
    );

    assert!(doctor.contains("OWNERS does nothing"), "{doctor}");

    world.set("OC_REPORT_AT", "00:00");
    let _monitor = run_monitor(&world, &["monitor"]);
    store.append("s", &[user("news"), sized("full", 190_000)]);
    post.sees("news");
    post.sees("oc-clean");
    assert_eq!(status(&world)["destinations"][0]["service"], "discord");
    assert!(world.telegram.texts().is_empty());
}

#[test]
fn the_monitors_own_alerts_go_where_the_feed_does() {
    let (mut world, post) = without_telegram(Service::Slack);
    store_of(&world);
    world.ok("oc-monitor setup --to slack");
    world.set("OC_STAGE_FILTER", "false");
    let _monitor = world.start("exec oc-monitor run");
    post.sees("The feed keeps dying");
}

#[test]
fn a_small_quota_starts_at_the_alerts_view() {
    let (world, post) = without_telegram(Service::Feishu);
    let fmt_of = |settings: &str| {
        let printed = world.ok(&format!("{settings} oc-monitor run --print"));
        let mut stages = printed.split(" | ");
        stages
            .find(|stage| stage.starts_with("oc-fmt"))
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        fmt_of("OC_TO=feishu"),
        "oc-fmt --markup feishu --view alerts"
    );
    assert_eq!(fmt_of("OC_TO=feishu OC_VIEW=all"), "oc-fmt --markup feishu");
    let public = "OC_TO=ntfy NTFY_URL=https://ntfy.sh/printed-only";
    assert_eq!(fmt_of(public), "oc-fmt --markup ntfy --view alerts");
    assert_eq!(
        fmt_of("OC_TO=ntfy NTFY_URL=http://127.0.0.1/a"),
        "oc-fmt --markup ntfy"
    );
    world
        .run("OC_TO=irc oc-monitor start")
        .ends(1, "OC_TO: \"irc\" is not one of");

    world.ok("oc-monitor setup --to feishu");
    assert!(world.read(SETTINGS).contains("OC_VIEW=alerts\n"));
    assert_eq!(post.count("oc can write here"), 1);
}

#[test]
fn a_setup_that_fails_saves_nothing() {
    let (world, post) = on(Service::Slack);
    world
        .run("oc-monitor setup --to slack --chat C0")
        .ends(1, "channel_not_found");
    world
        .run("oc-monitor setup --to ntfy")
        .ends(1, "no NTFY_URL");
    world
        .run("oc-monitor setup --to slack --owner")
        .ends(2, "Telegram");
    world.policy("[[health]");
    world
        .run("oc-monitor setup --to slack")
        .ends(1, "policy.toml:1");
    assert!(!world.path(SETTINGS).exists() && post.texts().is_empty());
}

#[test]
fn a_second_destination_is_added_once_after_the_users_own_text() {
    let (world, _post) = on(Service::Feishu);
    let own_text = "\u{feff}# Mine\r\n[[health]]\r\nstop = [\"loop\"] # no last newline";
    world.policy(own_text);
    world.ok("oc-monitor setup --to feishu");
    assert!(world.ok("oc-monitor setup --to feishu").contains("already"));
    let added = "\n\n[[pipeline]]\nname = \"to-feishu\"\nrun = \"oc-tail --ack --name to-feishu | \
                 OWNERS= OC_FLEET_ORDERS= oc-health --ack --name to-feishu | \
                 oc-fmt --markup feishu --view alerts | \
                 oc-merge | oc-post feishu\"\n";
    assert_eq!(
        world.read(POLICY),
        own_text.to_owned() + &added.replace('\n', "\r\n")
    );
    let saved = world.read(SETTINGS);
    assert!(
        !saved.contains("OC_TO") && !saved.contains("OC_VIEW"),
        "{saved}"
    );
}

#[test]
fn doctor_tells_of_a_second_destination_that_later_settings_have_left_behind() {
    let (mut world, _post) = on(Service::Discord);
    store_of(&world);
    world.ok("oc-monitor setup --to discord");
    let findings =
        |world: &World, settings: &str| world.run(&format!("{settings} oc-monitor doctor")).out;
    assert!(!findings(&world, "").contains("to-discord"));
    assert!(findings(&world, "OC_TO=discord").contains("repeats the feed"));
    // With no NATS_URL, no broker is tried.
    assert!(findings(&world, "OC_FLEET=collector").contains("nothing of the fleet's hosts"));

    let gateway = Gateway::start(RELEASES[0]);
    gateway.serve_to(&mut world);
    world.unset("OC_STAGE_PULSE");
    assert!(findings(&world, "").contains("does not watch the gateway"));
}

#[test]
fn a_second_destination_that_is_down_holds_up_nothing_and_catches_up() {
    let (world, post) = on(Service::Discord);
    let store = store_of(&world);
    world.ok("oc-monitor setup --to discord");
    let doctor = world.ok("oc-monitor doctor");
    assert!(
        doctor.contains("ok    telegram") && doctor.contains("ok    discord"),
        "{doctor}"
    );

    let _monitor = run_monitor(&world, &["monitor", "to-discord"]);
    post.fail(vec![Mishap::HangUp; 1000]);
    store.append("s", &[user("news")]);
    world.telegram.sees("news");
    until("status says so", || {
        status(&world)["destinations"][1]["error"].is_string()
    });
    let shown = world.run("oc-monitor status").ends(1, "").out;
    assert!(
        shown.contains("telegram: last delivery") && shown.contains("no answer from Discord"),
        "{shown}"
    );
    post.channel().mishaps.clear();
    post.sees("news");
}

#[test]
fn a_feed_whose_chat_refuses_it_does_not_silence_the_second_destination() {
    let (mut world, post) = on(Service::Slack);
    let store = store_of(&world);
    world.ok("oc-monitor setup --to slack");
    world.set("BOT_TOKEN", "7000000009:revoked-for-the-test");
    let _monitor = run_monitor(&world, &["monitor", "to-slack"]);
    store.append("s", &[user("news")]);
    post.sees("Telegram refused the token");
    store.append("s", &[user("later news")]);
    post.sees("later news");
}

#[test]
#[ignore = "needs ntfy: make test-tools"]
fn alerts_go_to_ntfy_beside_the_feed_with_advice_for_the_shell() {
    let (mut world, post) = on(Service::Ntfy);
    let store = store_of(&world);
    world.set("OWNERS", "1001");
    world.ok("oc-monitor setup --to ntfy");
    let _monitor = run_monitor(&world, &["monitor", "to-ntfy"]);
    store.append("s", &[user("news"), sized("full", 190_000)]);
    world.telegram.sees("news");
    post.sees("oc-clean");
    assert_eq!(post.count("news"), 0);
    assert_eq!(world.telegram.count("oc-clean"), 0);
}
