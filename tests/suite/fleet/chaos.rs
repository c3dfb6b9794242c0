//! The broker, the hosts and the collector under SIGKILL, while writers add numbered events.

use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::chaos::{Damage, assess, kill_some};

const HOSTS: [&str; 3] = ["alpha", "beta", "gamma"];
const SESSIONS_PER_HOST: usize = 2;
const PUBLISH: &str = "oc-tail --ack --from start | oc-health --ack | oc-nats pub";

struct Host {
    world: World,
    store: Store,
    feed: Option<Running>,
}

/// Every host has the same keys and ids.
fn host(broker: &Broker, name: &str, era: Era) -> Host {
    let world = broker.machine(name);
    let mut store = Store::new(&world, era);
    for session in 0..SESSIONS_PER_HOST {
        store.open(
            &format!("agent:main:k{session}"),
            &format!("s{session}"),
            &[],
        );
    }
    let feed = Some(world.start(PUBLISH));
    Host { world, store, feed }
}

/// Each round writes `steps` events on each host, with one kill somewhere among them.
fn chaos(rounds: usize, steps: usize) -> Damage {
    let mut broker = Broker::of_manual(&HOSTS);
    let collector = broker.machine("collector");
    collector.ok("oc-nats sub --check");
    let collecting = format!("oc-nats sub | {FEED}");
    let mut feed = Some(collector.start(&collecting));
    let eras = ERAS.into_iter().cycle();
    let mut hosts = Vec::from_iter(
        HOSTS
            .into_iter()
            .zip(eras)
            .map(|(name, era)| host(&broker, name, era)),
    );
    let mut random = Rng::with_seed(18);
    let mut victims = Vec::from_iter((0..rounds).map(|round| round % 3));
    random.shuffle(&mut victims);

    let mut written = 0;
    for victim in victims {
        let first_of_round = written;
        let fatal_step = random.usize(steps / 2..steps);
        let unlucky_host = random.usize(..HOSTS.len());
        let mut first_event = String::new();
        for step in 0..steps {
            for (host, name) in hosts.iter().zip(HOSTS) {
                let session = random.usize(..SESSIONS_PER_HOST);
                let text = format!("#{name}{session}/{written};");
                host.store.append(&format!("s{session}"), &[user(&text)]);
                if written == first_of_round {
                    first_event = text;
                }
                written += 1;
            }
            // This is the writers' pace, and no wait for anything.
            std::thread::sleep(Duration::from_millis(random.u64(..8)));
            if step == steps / 4 {
                // A kill shows more when records are flowing than when all are still starting.
                collector.telegram.sees(&first_event);
            }
            match victim {
                _ if step != fatal_step => {}
                0 => broker.kill(),
                1 => kill_some(&mut hosts[unlucky_host].feed, &mut random),
                _ => kill_some(&mut feed, &mut random),
            }
        }
        match victim {
            0 => broker.revive(),
            1 => {
                let host = &mut hosts[unlucky_host];
                host.feed = None;
                host.feed = Some(host.world.start(PUBLISH));
            }
            _ => {
                drop(feed);
                feed = Some(collector.start(&collecting));
            }
        }
    }

    for host in &mut hosts {
        host.feed = None;
        host.world
            .run(&PUBLISH.replace("start", "start --once"))
            .ends(0, "");
    }
    drop(feed);
    collector.run(&format!("{SUB} | {FEED}")).ends(0, "");
    assert_eq!(
        texts(&collector.records("oc-nats replay --type event")).len(),
        written
    );
    assert_eq!(collector.telegram.count("The broker"), 0);
    assess(&collector.telegram.texts(), written)
}

fn loses_nothing(rounds: usize, steps: usize) {
    let damage = chaos(rounds, steps);
    println!(
        "a fleet, {rounds} kills, {} events: {damage:?}",
        rounds * steps * HOSTS.len()
    );
    assert_eq!((damage.lost, damage.out_of_order), (0, 0), "{damage:?}");
    // Only a kill of the collector can cost a send's answer, and each round of those has two.
    assert!(damage.messages_with_repeats <= 2 * rounds / 3, "{damage:?}");
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn a_little_chaos_in_a_fleet() {
    loses_nothing(12, 24);
}

#[test]
#[ignore = "make chaos"]
fn much_chaos_in_a_fleet() {
    loses_nothing(201, 34);
}
