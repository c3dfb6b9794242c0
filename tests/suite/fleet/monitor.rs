//! `oc-monitor setup`, `status` and `doctor` at either end.

use super::*;

/// A machine whose settings will come only from its file.
fn newcomer(name: &str) -> World {
    let world = World::new();
    world.write(
        ".config/oc/env",
        format!("OC_HOST={name}\nOC_KEEPALIVE=500ms\n"),
    );
    world
}

#[test]
fn a_host_takes_a_budget_although_it_has_no_chat() {
    let world = World::new();
    world.ok("OC_FLEET=host oc-monitor setup --budget 20");
    assert!(
        world
            .read(".config/oc/policy.toml")
            .contains("cost_per_day = 20.0")
    );
}

#[test]
fn a_script_may_take_a_host_out_of_the_fleet_with_or_without_giving_it_a_chat() {
    let mut world = World::new();
    world.unset("BOT_TOKEN");
    world.write(".config/oc/env", "OC_FLEET=host\n");
    let said = world.ok("oc-monitor setup --fleet off </dev/null");
    assert!(said.ends_with("next: oc-monitor setup\n"), "{said}");
    assert_eq!(world.read(".config/oc/env"), "OC_FLEET=off\n");
    let said = world.pipe("oc-monitor setup --fleet off", TOKEN);
    assert!(said.contains("sent a test message"), "{said}");
}

#[test]
fn each_role_has_its_pipeline() {
    let mut world = World::new();
    world
        .run("OC_FLEET=hub oc-monitor start")
        .ends(1, "host, collector, off");
    world
        .run("OC_FLEET=host oc-monitor start")
        .ends(1, "OC_FLEET needs NATS_URL");
    world
        .run("oc-monitor setup --fleet host --owner")
        .ends(2, "a host has no chat");
    // Nothing is started, so nothing connects to it.
    world.set("NATS_URL", "unused");
    world.set("OWNERS", "1001");
    let stages = |settings: &str| {
        let line = world.ok(&format!("{settings} oc-monitor run --print"));
        let without_flags = line
            .trim()
            .split(" | ")
            .map(|stage| stage.split(" --").next().unwrap());
        Vec::from_iter(without_flags).join(" | ")
    };
    assert_eq!(stages("OC_FLEET=host"), "oc-tail | oc-health | oc-nats pub");
    assert_eq!(
        stages("OC_FLEET=host OC_FLEET_ORDERS=on"),
        "oc-tail | oc-nats orders | oc-health | oc-act | oc-nats pub"
    );
    assert_eq!(
        stages("OC_FLEET=collector"),
        format!("oc-bot | oc-nats sub | oc-act | {FEED}")
    );
    assert_eq!(
        stages("OC_FLEET=collector OWNERS="),
        format!("oc-nats sub | {FEED}")
    );
    Store::new(&world, Era::Jsonl).open(MAIN, "s1", &[]);
    assert_eq!(
        stages("OC_FLEET=collector"),
        format!("oc-tail | oc-bot | oc-health | oc-nats sub | oc-act | {FEED}")
    );
    assert_eq!(
        stages("OC_FLEET=collector OC_STAGE_TAIL=off"),
        format!("oc-bot | oc-nats sub | oc-act | {FEED}")
    );
    assert!(!stages("OC_FLEET=off").contains("oc-nats"));
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn a_newcomer_sets_up_both_ends_and_is_told_of_each_fault() {
    let mut broker = Broker::of_manual(&["alpha"]);
    let collector = newcomer("hub");
    let mut alpha = newcomer("alpha");
    alpha.unset("BOT_TOKEN");
    alpha.unset("CHAT_ID");
    let mut store = Store::new(&alpha, Era::Jsonl);
    store.open(MAIN, "s1", &[]);

    let setup = "oc-monitor setup --fleet host";
    alpha
        .feed(setup, broker.url("nobody"))
        .ends(1, "the login was refused");
    assert!(!alpha.read(".config/oc/env").contains("NATS_URL"));
    let said = collector.pipe(
        "oc-monitor setup --fleet collector",
        broker.url("collector"),
    );
    assert!(
        said.contains("keeps 7d or 1000 MB") && said.contains("sent a test message"),
        "{said}"
    );
    assert!(
        alpha
            .pipe(setup, broker.url("alpha"))
            .contains("alpha may publish, and takes no orders")
    );
    alpha.run("oc-monitor setup").ends(1, "a fleet's host");

    alpha.ok("oc-tail --once --name monitor; oc-monitor start");
    collector.ok("oc-monitor start");
    store.append("s1", &[sized("Hello from afar.", 1000)]);
    collector.telegram.sees("Hello from afar.");
    let shows = |world: &World, words: &str| {
        until(words, || world.run("oc-monitor status").out.contains(words));
    };
    shows(&collector, "alpha: heard");
    for world in [&alpha, &collector] {
        assert!(world.ok("oc-monitor doctor").contains("ok    fleet"));
    }
    assert!(
        collector
            .ok("oc-monitor run --dry-run")
            .contains("Hello from afar.")
    );

    broker.kill();
    for world in [&alpha, &collector] {
        shows(world, "BROKER");
        let said = world.run("oc-monitor doctor").ends(1, "").out;
        assert!(said.contains("FAIL  fleet"), "{said}");
        assert!(said.contains("start the broker"), "{said}");
        assert!(!said.contains("FAIL  broker"), "{said}");
    }
    collector.telegram.sees("The broker is out of reach");
    store.append("s1", &[reply("Said meanwhile.")]);
    broker.revive();
    collector.telegram.sees("Said meanwhile.");
    for world in [&alpha, &collector] {
        until("it is well", || world.run("oc-monitor status").status == 0);
        assert!(
            !world
                .read(".local/state/oc/monitor.log")
                .contains("SECRET-OF")
        );
    }

    alpha.ok("oc-monitor stop");
    shows(&collector, "alpha: QUIET");
    collector.telegram.sees("A host has gone quiet");
    collector.ok("OC_REPORT_AT=00:00 oc-monitor restart");
    let has_digest = |text: &String| text.contains("[alpha] 🏠 main") && text.contains("tokens");
    until("the digest", || {
        collector.telegram.texts().iter().any(has_digest)
    });
    assert_eq!(collector.telegram.count("The feed is stuck"), 0);
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn doctor_notes_a_host_whose_approvals_nobody_can_answer() {
    let broker = Broker::start("");
    let mut collector = broker.machine("hub");
    collector.set("OC_FLEET", "collector");
    collector.ok("oc-monitor start");
    let mut alpha = broker.machine("alpha");
    alpha.set("OC_FLEET", "host");
    alpha.set("OC_FLEET_ORDERS", "on");
    alpha.set("OC_KEEPALIVE", "2s");
    Store::new(&alpha, Era::Jsonl).open(MAIN, "s1", &[]);
    alpha.ok("oc-monitor start");
    until("alpha is heard", || {
        collector
            .run("oc-monitor status")
            .out
            .contains("takes orders")
    });
    let said = collector.ok("oc-monitor doctor");
    assert!(
        said.contains("approvals of alpha: run `oc-monitor setup --owner`"),
        "{said}"
    );
    assert!(
        !collector
            .ok("OWNERS=1001 oc-monitor doctor")
            .contains("approvals")
    );
}
