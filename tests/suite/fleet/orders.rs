//! From the phone to the right host and back, through the monitors, under the manual's permissions.

use super::*;
use crate::support::agents::Origin;
use crate::support::gateway::{Gateway, RELEASES};
use crate::support::phone::{OWNER, Phone};

struct Host {
    world: World,
    gateway: Gateway,
    store: Store,
}

impl Host {
    fn start(broker: &Broker, name: &str, orders: &str) -> Host {
        let mut world = broker.machine(name);
        world.unset("BOT_TOKEN");
        world.set("OC_FLEET", "host");
        world.set("OC_FLEET_ORDERS", orders);
        Host::start_in(world)
    }

    /// Gives a machine an OpenClaw with one idle session, and starts its monitor.
    fn start_in(mut world: World) -> Host {
        let gateway = Gateway::start(RELEASES[0]);
        gateway.serve_to(&mut world);
        world.unset("OPENCLAW_BIN");
        world.set("OC_KEEPALIVE", "2s");
        gateway.state().agents.add(MAIN, "s1");
        let mut store = Store::new(&world, Era::Jsonl);
        store.open(MAIN, "s1", &[]);
        world.ok("oc-tail --once --name monitor; oc-monitor start");
        Host {
            world,
            gateway,
            store,
        }
    }

    fn start_looping(&self) {
        self.gateway
            .state()
            .agents
            .start_run(MAIN, Origin::Telegram);
        self.store.append("s1", &[user("Fix it.")]);
        for _ in 0..8 {
            let failed = json!({"isError": true, "content": [{"type": "text", "text": "failed"}]});
            self.store
                .append("s1", &tool_use("exec", json!({"command": "make"}), failed));
        }
    }

    fn is_running(&self) -> bool {
        !self.gateway.state().agents.running().is_empty()
    }
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn each_order_reaches_its_own_host_or_is_told_why_not() {
    let broker = Broker::of_manual(&["alpha", "beta", "gamma"]);
    let mut collector = broker.machine("collector");
    collector.set("OC_FLEET", "collector");
    collector.set("OWNERS", &OWNER.to_string());
    collector.ok("oc-monitor start");
    let phone = Phone::of_owner(&collector.telegram);
    let [alpha, beta, gamma] = std::thread::scope(|scope| {
        let broker = &broker;
        [("alpha", "on"), ("beta", "on"), ("gamma", "off")]
            .map(|(name, orders)| scope.spawn(move || Host::start(broker, name, orders)))
            .map(|starting| starting.join().unwrap())
    });
    until("all are heard", || {
        collector
            .run("oc-monitor status")
            .out
            .matches("orders")
            .count()
            == 3
    });
    let answer = |typed| phone.answer_to(typed).message.text;

    beta.gateway
        .state()
        .agents
        .start_run(MAIN, Origin::Telegram);
    alpha.start_looping();
    let alert = phone.presses("Stop");
    assert!(
        alert.message.text.starts_with("[alpha] 🏠 main"),
        "{}",
        alert.message.text
    );
    assert_eq!(phone.reads("Stopped by Mina (1001)").id, alert.id);
    assert!(!alpha.is_running() && beta.is_running());

    beta.store.append("s1", &[reply("Beta speaks.")]);
    let sent = answer(phone.types_with("Go on.", phone.reads("Beta speaks.").as_replied_to()));
    assert!(sent.starts_with("[beta]"), "{sent}");
    let has_got_it = |host: &Host| {
        host.world
            .read(".local/state/oc/audit.log")
            .contains("Go on.")
    };
    assert!(has_got_it(&beta) && !has_got_it(&alpha));

    gamma.store.append("s1", &[reply("Gamma speaks.")]);
    let refused = answer(phone.types_with("Go on.", phone.reads("Gamma speaks.").as_replied_to()));
    assert!(
        refused.starts_with("[gamma]") && refused.contains("takes no orders"),
        "{refused}"
    );
    assert!(answer(phone.types("/status @delta")).contains("no host of that name"));
    assert!(answer(phone.types("/spawn Count.")).contains("/spawn @HOST"));
    assert!(answer(phone.types("/status @ALPHA")).contains("Gateway up"));

    let status = answer(phone.types("/status"));
    assert!(
        status.contains("🟢 3 hosts") && status.contains("[alpha] 🏠 main"),
        "{status}"
    );
    let choice = phone.asks("/sessions");
    assert_eq!(choice.message.buttons.len(), 3, "{}", choice.message.text);
    phone.sends_press(choice.id, &choice.data("[beta] 🏠 main"));
    until("the history", || {
        collector.telegram.count("Beta speaks.") == 2
    });

    gamma
        .gateway
        .state()
        .agents
        .start_run(MAIN, Origin::Telegram);
    phone.types("/stop all");
    phone.reads("the hosts that take no orders: gamma.");
    until("beta is stopped", || !beta.is_running());
    assert!(gamma.is_running());

    alpha.world.ok("oc-monitor stop");
    assert!(answer(phone.types("/status @alpha")).contains("Nothing was done: this host is away"));
    assert!(
        collector
            .read(".local/state/oc/audit.log")
            .contains("this host is away")
    );
    for host in [alpha, beta, gamma] {
        assert!(host.world.telegram.texts().is_empty());
    }
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn a_collectors_own_sessions_are_not_its_hosts() {
    let broker = Broker::of_manual(&["alpha"]);
    let mut world = broker.machine("collector");
    world.set("OC_FLEET", "collector");
    world.set("OWNERS", &OWNER.to_string());
    let hub = Host::start_in(world);
    let alpha = Host::start(&broker, "alpha", "on");
    let phone = Phone::of_owner(&hub.world.telegram);
    let press_stop = |title: &str| {
        let alert = phone.finds(title, |it| {
            it.text.starts_with(title) && it.labels().contains(&"Stop")
        });
        phone.sends_press(alert.id, &alert.data("Stop"));
        phone.finds("the outcome", |it| {
            it.text.starts_with(title) && it.text.contains("Stopped by Mina")
        });
    };
    hub.start_looping();
    alpha.start_looping();
    press_stop("[alpha]");
    assert!(hub.is_running() && !alpha.is_running());
    alpha.gateway.state().agents.start_run(MAIN, Origin::Web);
    press_stop("[collector]");
    assert!(!hub.is_running() && alpha.is_running());
    let status = phone.asks("/status").message.text;
    assert!(status.contains("🟢 1 host · 🟢 Gateway up"), "{status}");
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn an_answer_that_a_crash_loses_is_fetched_again_and_the_order_acts_once() {
    let broker = Broker::start("");
    let mut alpha = broker.machine("alpha");
    let gateway = Gateway::start(RELEASES[0]);
    gateway.serve_to(&mut alpha);
    gateway.state().agents.add(MAIN, "s1");
    alpha.unset("OPENCLAW_BIN");
    alpha.set("OC_FLEET_ORDERS", "on");
    alpha.set("OC_KEEPALIVE", "1s");
    let mut collector = broker.machine("collector");
    collector.set("OC_KEEPALIVE", "500ms");
    let mut sub = collector.start("oc-nats sub --input");
    let mut host = alpha.start(
        "oc-nats orders | oc-act | tee acted | grep --line-buffered -v answers | oc-nats pub",
    );
    host.send(&[said("ready")]);
    sub.sees("ready");

    let send = json!({"type": "command", "action": "send", "text": "Once.", "id": "c1", "host": "alpha", "session": {"key": MAIN}});
    sub.send(&[send.clone(), send.clone()]);
    until("it has acted", || alpha.read("acted").contains("answers"));
    drop(host);
    let _host = alpha.start("oc-nats orders | oc-act | oc-nats pub");
    let records = sub.sees(r#""answers":"c1""#);
    assert!(
        pluck(&records, "notice", "/failed").is_empty(),
        "{records:?}"
    );
    let outcomes = parse(&alpha.read(".local/state/oc/audit.log"));
    assert_eq!(
        outcomes
            .iter()
            .filter(|line| line["outcome"] == "done")
            .count(),
        1
    );

    // The answer may be meant for a private chat, so no other reader shows it.
    assert!(
        pluck(
            &collector.records(&format!("{SUB} --name other")),
            "notice",
            "/text"
        )
        .is_empty()
    );
    let from_agent = collector.filter(
        "OPENCLAW_SHELL=exec oc-nats sub --input --name agent",
        &[send],
    );
    assert!(pluck(&from_agent, "notice", "/text")[0].contains("an agent's own shell"));
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn without_a_broker_the_input_still_passes_and_an_order_is_answered() {
    let mut broker = Broker::start("");
    let world = broker.machine("collector");
    broker.kill();
    let input = [
        said("own"),
        json!({"type": "command", "action": "stop", "host": "alpha"}),
    ];
    let done = world
        .feed("oc-nats orders | oc-nats sub --input", lines(&input))
        .ends(0, "cannot connect");
    let records = parse(&done.out);
    assert_eq!(records[..2], input);
    assert_eq!(
        records[2]["text"],
        "Nothing was done: the broker is out of reach."
    );
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn a_collector_that_knows_no_session_suggests_asking_a_host() {
    let broker = Broker::start("");
    let mut collector = broker.machine("collector");
    collector.set("OC_FLEET", "collector");
    collector.ok("oc-nats sub --check");
    for action in ["sessions", "history"] {
        let answers = collector.filter("oc-act", &[json!({"type": "command", "action": action})]);
        let texts = pluck(&answers, "notice", "/text");
        assert!(texts[0].contains("put @HOST after"), "{texts:?}");
    }
}
