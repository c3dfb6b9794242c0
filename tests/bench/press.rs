//! From a press of `Stop` in the chat to the gateway's abort, through the whole monitor.

use std::time::Instant;

use crate::generate;
use crate::measure::{monitor, percentile};
use crate::support::agents::Origin;
use crate::support::phone::Phone;
use crate::support::*;

const PRESSES: usize = 100;
const SESSIONS: usize = 5000;

pub fn run() {
    let mut world = World::new();
    let _store = generate::store(&world, Era::Jsonl, SESSIONS, SESSIONS * 2000);
    let monitor = monitor(&mut world);
    let gateway = &monitor.gateway;
    let phone = Phone::of_owner(&world.telegram);
    let once = |number: usize| {
        let key = generate::key(number);
        gateway.state().agents.add(&key, &format!("s{number}"));
        gateway.state().agents.start_run(&key, Origin::Web);
        let stop = json!({"label": "Stop", "command": {"action": "stop", "session": {"key": key}}});
        let text = format!("#{number}.");
        world.pipe(
            FEED,
            lines(&[json!({"type": "notice", "text": text, "actions": [stop]})]),
        );
        let offer = phone.reads(&text);

        let pressed = Instant::now();
        phone.sends_press(offer.id, &offer.data("Stop"));
        while !gateway.state().agents.running().is_empty() {
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
        let millis = pressed.elapsed().as_secs_f64() * 1e3;
        phone.reads(&format!("{text}\n\n"));
        millis
    };
    let times: Vec<f64> = (0..PRESSES).map(once).collect();
    println!(
        "{SESSIONS} sessions, press to abort: p50 {:.1} ms, p95 {:.1} ms",
        percentile(times.clone(), 50),
        percentile(times, 95)
    );
}
