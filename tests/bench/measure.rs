//! Time, memory and descriptors, from /proc.

use std::fs;
use std::time::{Duration, Instant};

use crate::support::gateway::{Gateway, RELEASES};
use crate::support::*;

/// The median time of a line, in milliseconds.
pub fn millis(world: &World, runs: usize, line: &str) -> f64 {
    let once = |_| {
        let began = Instant::now();
        assert!(world.command(line).status().unwrap().success(), "{line}");
        began.elapsed().as_secs_f64() * 1e3
    };
    percentile((0..runs).map(once).collect(), 50)
}

pub fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() * percent / 100]
}

/// A process and all below it.
pub fn family(pid: u32) -> Vec<u32> {
    let mut pids = vec![pid];
    for (child, _) in children(pid) {
        pids.extend(family(child));
    }
    pids
}

/// A field of a file such as `status`, summed, in megabytes.
pub fn megabytes(pids: &[u32], file: &str, field: &str) -> f64 {
    let kibibytes = |pid| {
        let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
        let value = text.lines().find_map(|line| line.strip_prefix(field))?;
        value.trim_end_matches("kB").trim().parse::<f64>().ok()
    };
    pids.iter().filter_map(kibibytes).sum::<f64>() * 1024.0 / 1e6
}

/// Memory in megabytes, with each shared page divided among the processes that share it.
pub fn pss(pids: &[u32]) -> f64 {
    megabytes(pids, "smaps_rollup", "Pss:")
}

pub fn cpu(pids: &[u32]) -> Duration {
    let threads = pids
        .iter()
        .flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten());
    let nanos = threads.filter_map(|thread| {
        fs::read_to_string(thread.path().join("schedstat"))
            .ok()?
            .split(' ')
            .next()?
            .parse::<u64>()
            .ok()
    });
    Duration::from_nanos(nanos.sum())
}

pub fn descriptors(pids: &[u32]) -> usize {
    pids.iter()
        .map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count())
        .sum()
}

pub struct Monitor {
    _process: Running,
    pub gateway: Gateway,
    /// The supervisor and its stages.
    pub pids: Vec<u32>,
}

/// Starts the monitor with an owner, beside a stand-in for the gateway, and waits until it is ready.
pub fn monitor(world: &mut World) -> Monitor {
    let gateway = Gateway::start(RELEASES[0]);
    gateway.serve_to(world);
    world.unset("OPENCLAW_BIN");
    world.unset("OC_STAGE_PULSE");
    world.set("OWNERS", &phone::OWNER.to_string());
    world.telegram.chats().longest_poll = Some(Duration::from_secs(25));
    let monitor = world.start("exec oc-monitor run");
    until("the monitor is ready", || {
        world
            .run("oc-monitor status --json")
            .out
            .contains("agents/main")
    });
    world.telegram.sees("📌");
    let pids = family(monitor.pid());
    Monitor {
        _process: monitor,
        gateway,
        pids,
    }
}
