//! The real pipeline under SIGKILL, while a writer adds numbered events and the service misbehaves.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use fastrand::Rng;
use regex::Regex;

use crate::support::post::{Mishap, Post, Service};
use crate::support::*;

const SESSIONS_PER_STORE: usize = 4;

/// How the chat differs from what was written.
#[derive(Debug, Default, PartialEq)]
pub struct Damage {
    pub lost: usize,
    /// Events that first appeared below a later event of their own session.
    pub out_of_order: usize,
    repeats: usize,
    pub messages_with_repeats: usize,
}

/// Reads the chat from the top. An event's text is `#SESSION/NUMBER`, and the numbers rise as they are written.
pub fn assess(messages: &[String], written: usize) -> Damage {
    let event = Regex::new(r"#(\w+)/(\d+)").unwrap();
    let mut damage = Damage::default();
    let mut seen = HashSet::new();
    let mut highest = HashMap::<String, usize>::new();
    for message in messages {
        let repeats_before = damage.repeats;
        for found in event.captures_iter(message) {
            if !seen.insert(found[0].to_owned()) {
                damage.repeats += 1;
                continue;
            }
            let number: usize = found[2].parse().unwrap();
            let highest = highest.entry(found[1].to_owned()).or_default();
            if number < *highest {
                damage.out_of_order += 1;
            }
            *highest = number.max(*highest);
        }
        if damage.repeats > repeats_before {
            damage.messages_with_repeats += 1;
        }
    }
    damage.lost = written - seen.len();
    damage
}

/// Half of the time, has one of the next few calls fail.
fn plan_fault(telegram: &Telegram, random: &mut Rng) {
    let faults = [
        Fault::Page,
        Fault::HangUp,
        Fault::LoseAnswer,
        Fault::Error(500, "Internal Server Error"),
        Fault::Limit(0),
    ];
    let fault = random.choice(faults).unwrap();
    if random.bool() && telegram.chats().faults.is_empty() {
        let mut next_calls = vec![Fault::None; random.usize(..9)];
        next_calls.push(fault);
        telegram.fail(next_calls);
    }
}

/// As [`plan_fault`], for another service.
fn plan_mishap(post: &Post, random: &mut Rng) {
    let mishaps = [
        Mishap::Page,
        Mishap::HangUp,
        Mishap::LoseAnswer,
        Mishap::Answer(500, Value::Null),
        Mishap::Limit,
    ];
    let mishap = random.choice(mishaps).unwrap();
    if random.bool() && post.channel().mishaps.is_empty() {
        let mut next_calls = vec![Mishap::None; random.usize(..9)];
        next_calls.push(mishap);
        post.fail(next_calls);
    }
}

/// Kills the whole pipeline one time in four, and otherwise one of its stages.
pub fn kill_some(pipeline: &mut Option<Running>, random: &mut Rng) {
    if random.u8(..4) == 0 {
        *pipeline = None;
    } else if let Some(running) = pipeline
        && let Some((stage, _)) = random.choice(children(running.pid()))
    {
        kill(stage);
    }
}

/// Writes `events` to each kind of store, across `rounds` runs of the pipeline that each end in a kill.
fn chaos(service: Service, markup: &str, rounds: usize, events: usize) -> Damage {
    let mut world = World::new();
    let post = match service {
        Service::Telegram => None,
        _ => Some(Post::start(service, &mut world)),
    };
    let sink = post.as_ref().map_or("oc-tg".to_owned(), Post::sink);
    let feed = format!("oc-fmt --markup {markup} | oc-merge | {sink}");
    let mut random = Rng::with_seed(7);
    let mut stores =
        ERAS.map(|era| Store::at(world.path(&format!(".openclaw/agents/{era:?}")), era));
    for (store, era) in stores.iter_mut().zip(ERAS) {
        for session in 0..SESSIONS_PER_STORE {
            store.open(
                &format!("agent:{era:?}:k{session}"),
                &format!("s{session}"),
                &[],
            );
        }
    }
    let steps = events.div_ceil(rounds);
    let mut written = 0;
    for _ in 0..rounds {
        let mut pipeline = Some(world.start(&format!(
            "oc-tail --ack --from start | oc-health --ack | {feed}"
        )));
        match &post {
            Some(post) => plan_mishap(post, &mut random),
            None => plan_fault(&world.telegram, &mut random),
        }
        let fatal_step = random.usize(..steps);
        for step in 0..steps {
            for (store, era) in stores.iter().zip(ERAS) {
                let session = random.usize(..SESSIONS_PER_STORE);
                store.append(
                    &format!("s{session}"),
                    &[user(&format!("#{era:?}{session}/{written}"))],
                );
                written += 1;
            }
            // This is the writer's pace, and no wait for anything.
            std::thread::sleep(Duration::from_millis(random.u64(..8)));
            if step == fatal_step {
                kill_some(&mut pipeline, &mut random);
            }
        }
    }
    world
        .run(&format!(
            "oc-tail --ack --from start --once | oc-health --ack | {feed}"
        ))
        .ends(0, "");
    match &post {
        Some(post) => assess(&post.texts(), written),
        None => assess(&world.telegram.texts(), written),
    }
}

#[test]
fn a_loss_a_swap_and_a_repeat_are_each_counted() {
    let chat = ["#a/0 #b/4 #a/2", "#a/0 #a/2", "#a/1 #b/5"].map(String::from);
    assert_eq!(
        assess(&chat, 6),
        Damage {
            lost: 1,
            out_of_order: 1,
            repeats: 2,
            messages_with_repeats: 1
        }
    );
}

fn a_little_chaos(service: Service, markup: &str) {
    let damage = chaos(service, markup, 12, 400);
    assert_eq!(damage.lost, 0, "{damage:?}");
    assert_eq!(damage.out_of_order, 0, "{damage:?}");
    // Each round has one kill or two, and one fault, and each can cost one send's answer.
    assert!(damage.messages_with_repeats <= 3 * 12, "{damage:?}");
}

#[test]
fn a_little_chaos_loses_nothing_and_keeps_the_order() {
    a_little_chaos(Service::Telegram, "html");
}

/// Messages that were planned for Telegram go to Discord in parts.
#[test]
fn a_little_chaos_on_discord() {
    a_little_chaos(Service::Discord, "html");
}

#[test]
fn a_little_chaos_on_slack() {
    a_little_chaos(Service::Slack, "slack");
}

#[test]
fn a_little_chaos_on_feishu() {
    a_little_chaos(Service::Feishu, "feishu");
}

#[test]
#[ignore = "needs ntfy: make test-tools"]
fn a_little_chaos_on_ntfy() {
    a_little_chaos(Service::Ntfy, "ntfy");
}

fn much_chaos(service: Service, markup: &str) {
    let damage = chaos(service, markup, 200, 10_000);
    println!("{service}, 200 kills, 10000 events in each kind of store: {damage:?}");
    assert_eq!(damage.lost, 0, "{damage:?}");
    assert_eq!(damage.out_of_order, 0, "{damage:?}");
}

#[test]
#[ignore = "make chaos"]
fn much_chaos_loses_nothing_and_keeps_the_order() {
    much_chaos(Service::Telegram, "html");
}

#[test]
#[ignore = "make chaos"]
fn much_chaos_on_discord() {
    much_chaos(Service::Discord, "discord");
}

#[test]
#[ignore = "make chaos"]
fn much_chaos_on_slack() {
    much_chaos(Service::Slack, "slack");
}

#[test]
#[ignore = "make chaos"]
fn much_chaos_on_feishu() {
    much_chaos(Service::Feishu, "feishu");
}

#[test]
#[ignore = "make chaos"]
fn much_chaos_on_ntfy() {
    much_chaos(Service::Ntfy, "ntfy");
}
