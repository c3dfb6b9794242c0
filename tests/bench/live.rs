//! The whole monitor, following a store.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::generate;
use crate::measure::{cpu, megabytes, millis, monitor, percentile, pss};
use crate::support::*;

pub fn latency() {
    for era in ERAS {
        let mut world = World::new();
        let store = generate::store(&world, era, 10, 1_000_000);
        // As OpenClaw has it, so that a commit becomes visible some time after its write.
        if let Some(db) = &store.db {
            db.execute_batch("PRAGMA synchronous = FULL").unwrap();
        }
        let _monitor = monitor(&mut world);
        let once = |number: usize| {
            sleep(Duration::from_millis(150));
            let text = format!("#{number}.");
            let written = Instant::now();
            store.append(&format!("s{}", number % 10), &[reply(&text)]);
            world.telegram.sees(&text);
            let chats = world.telegram.chats();
            let has_text = |call: &&Call| call.params["text"].to_string().contains(&text);
            (chats.calls.iter().find(has_text).unwrap().at - written).as_secs_f64() * 1e3
        };
        let times: Vec<f64> = (0..100).map(once).collect();
        println!(
            "{era:?}, write to API call: p50 {:.1} ms, p95 {:.1} ms",
            percentile(times.clone(), 50),
            percentile(times, 95)
        );
    }
}

pub fn scale() {
    for (era, sessions) in ERAS.into_iter().flat_map(|era| [(era, 10), (era, 5000)]) {
        let mut world = World::new();
        let mut store = generate::store(&world, era, sessions, sessions * 200_000);
        world.ok("sync; oc-tail --once");
        let restart = millis(&world, 5, "oc-tail --once");
        let monitor = monitor(&mut world);
        let pids = &monitor.pids;
        let mut turn = |number: usize| {
            // A prime step spreads the turns over the sessions.
            let session = number * 997 % sessions;
            let text = format!("#{number}.");
            store.append(&format!("s{session}"), &[reply(&text)]);
            store.index(
                &generate::key(session),
                json!({ "totalTokens": 9000 + number }),
            );
            world.telegram.sees(&text);
            sleep(Duration::from_millis(400));
        };
        turn(0);
        let before = cpu(pids);
        for number in 1..=50 {
            turn(number);
        }
        let event = (cpu(pids) - before).as_secs_f64() * 1e3 / 50.0;
        // Past the next scan, which has the last turn's index to read.
        sleep(Duration::from_secs(21));
        let before = cpu(pids);
        let idle = Duration::from_secs(60);
        sleep(idle);
        let share = (cpu(pids) - before).div_duration_f64(idle) * 100.0;
        println!(
            "{era:?}, {sessions} sessions: restart {restart:.0} ms, an event {event:.2} ms of CPU, \
             idle {share:.3}% and {:.1} MB, of which {:.1} MB is mapped files",
            pss(pids),
            megabytes(pids, "smaps_rollup", "Pss_File:")
        );
    }
}

/// 5,000 events at the default pace, with an alert in the middle.
pub fn burst() {
    let mut world = World::new();
    world.unset("TELEGRAM_RATE");
    let store = generate::store(&world, Era::Sqlite, 10, 0);
    let _monitor = monitor(&mut world);
    let began = Instant::now();
    let mut alerted = began;
    for number in 0..5000 {
        store.append(
            &format!("s{}", number % 9),
            &[reply(&format!("event #{number}."))],
        );
        if number == 2500 {
            store.append("s9", &[sized("full", 190_000)]);
            alerted = Instant::now();
        }
    }
    until("the chat is current", || {
        world.telegram.count("event #") >= 5000
    });
    let chats = world.telegram.chats();
    let alert = chats
        .calls
        .iter()
        .find(|call| call.params["disable_notification"] == false)
        .unwrap()
        .at
        - alerted;
    // Only sends and edits are counted, since the bot's polls and its menu are not paced.
    let is_write =
        |call: &&Call| call.method.starts_with("send") || call.method.starts_with("edit");
    let writes = Vec::from_iter(chats.calls.iter().filter(is_write));
    let gap = writes
        .windows(2)
        .map(|pair| pair[1].at - pair[0].at)
        .min()
        .unwrap();
    println!(
        "current after {:.1?}, the alert after {alert:.1?}, {} writes at least {gap:.2?} apart",
        began.elapsed(),
        writes.len()
    );
}
