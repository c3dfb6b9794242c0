//! The real pipeline under SIGKILL, while a writer adds marked events and the fake misbehaves.

use std::collections::HashMap;
use std::time::Duration;

use crate::support::*;

/// Returns how many events were lost, how many repeated, and how many messages held the repeats.
fn chaos(kills: usize, events: usize) -> (usize, usize, usize) {
    let (world, mut random) = (World::new(), fastrand::Rng::with_seed(7));
    let mut stores = ERAS.map(|era| Store::at(world.path(&format!(".openclaw/agents/{era:?}")), era));
    for (store, era) in stores.iter_mut().zip(ERAS) {
        (0..4).for_each(|session| store.open(&format!("agent:{era:?}:k{session}"), &format!("s{session}"), &[]));
    }
    let (mut written, each) = (0, events.div_ceil(kills));
    for _ in 0..kills {
        let pipeline = world.start(&format!("oc-tail --ack --from start | oc-health --ack | {FEED}"));
        let fault = [
            Fault::Page,
            Fault::HangUp,
            Fault::LoseAnswer,
            Fault::Error(500, "Internal Server Error"),
            Fault::Limit(0),
        ][random.usize(..5)]
        .clone();
        if random.bool() && world.telegram.chats().faults.is_empty() {
            world.telegram.fail(std::iter::repeat_n(Fault::None, random.usize(..9)).chain([fault]));
        }
        let (moment, whole) = (random.usize(..each), random.u8(..4) == 0);
        let mut pipeline = Some(pipeline);
        for step in 0..each {
            stores.iter().zip(ERAS).for_each(|(store, era)| {
                store.append(&format!("s{}", random.u8(..4)), &[user(&format!("#{era:?}{written}"))])
            });
            written += 1;
            // This is the writer's pace, and no wait for anything.
            std::thread::sleep(Duration::from_millis(random.u64(..8)));
            match pipeline.as_ref().filter(|_| step == moment) {
                Some(running) if !whole => {
                    random.choice(children(running.pid())).into_iter().for_each(|(stage, _)| kill(stage))
                }
                Some(_) => pipeline = None,
                None => {}
            }
        }
    }
    world.run(&format!("oc-tail --ack --from start --once | oc-health --ack | {FEED}")).ends(0, "");
    let (mut seen, mut repeating) = (HashMap::<String, usize>::new(), 0);
    for text in world.telegram.texts() {
        let counts = text
            .lines()
            .filter(|line| line.contains('#'))
            .map(|line| *seen.entry(line.into()).and_modify(|count| *count += 1).or_insert(1));
        repeating += usize::from(counts.max() > Some(1));
    }
    (2 * written - seen.len(), seen.values().map(|count| count - 1).sum(), repeating)
}

#[test]
fn a_little_chaos_loses_nothing() {
    let (lost, _, repeating) = chaos(12, 400);
    // Each round has one kill or two, and one fault, and each can cost one send's answer.
    assert!(lost == 0 && repeating <= 3 * 12, "lost {lost}, {repeating} messages repeated");
}

#[test]
#[ignore = "make chaos"]
fn much_chaos_loses_nothing() {
    let (lost, repeated, repeating) = chaos(200, 10_000);
    println!(
        "200 kills, 10000 events in each kind of store: lost {lost}, repeated {repeated} (in {repeating} messages)"
    );
    assert_eq!(lost, 0);
}
