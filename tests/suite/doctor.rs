//! `oc-monitor doctor`, `setup --gateway` and the service.

use crate::support::*;

fn sound_world() -> World {
    let world = World::new();
    Store::new(&world, Era::Jsonl).open(MAIN, "s1", &[user("hello")]);
    world
}

#[track_caller]
fn doctor_says(world: &World, status: i32, words: &str) {
    let done = world.run("oc-monitor doctor").ends(status, "");
    assert!(done.out.contains(words), "no {words:?} in: {}", done.out);
}

#[test]
fn a_mistyped_setting_fails_and_another_programs_does_not() {
    let mut world = sound_world();
    world.write(".config/oc/env", "DATABASE_URL=x\nOC_REPORT_TIME=08:00\n");
    doctor_says(&world, 1, "did you mean OC_REPORT_AT?");
    world.write(".config/oc/env", "DATABASE_URL=x\n");
    world.set("OC_RIG_NODE", "node");
    doctor_says(&world, 0, "settings");
    world.set("OC_TOPIC", "on");
    doctor_says(&world, 1, "OC_TOPIC, in the environment");
}

#[test]
fn a_filter_that_fails_at_once_is_found() {
    let mut world = sound_world();
    world.set("OC_STAGE_FILTER", "cat | no-such-filter");
    doctor_says(&world, 1, "no-such-filter");
    world.set("OC_STAGE_FILTER", "echo bad pattern >&2; exit 3");
    doctor_says(&world, 1, "bad pattern");
}

#[test]
fn a_trial_passes_grep_and_runs_neither_source_nor_sink() {
    let mut world = sound_world();
    world.set("OC_STAGE_FILTER", "grep -v thinking");
    world.set("OC_STAGE_TAIL", "touch ran");
    world.set("OC_STAGE_TG", "touch ran");
    doctor_says(&world, 0, "grep starts");
    assert!(!world.path("ran").exists());
}

#[test]
fn a_running_feed_that_keeps_dying_fails() {
    let world = sound_world();
    let _monitor = world.start("OC_STAGE_FILTER=false exec oc-monitor run");
    until("doctor says so", || {
        let done = world.run("oc-monitor doctor");
        done.status == 1 && done.out.contains("keeps dying")
    });
}

#[test]
fn under_launchd_an_early_error_is_logged_and_asks_for_no_restart() {
    let mut world = sound_world();
    world.set("OC_REPORT_AT", "teatime");
    world
        .run("oc-monitor run --launchd")
        .ends(0, "OC_REPORT_AT");
    assert!(world.ok("oc-monitor logs").contains("OC_REPORT_AT"));
}

#[test]
fn the_service_keeps_the_profile_and_the_gateway_but_no_secret() {
    let mut world = sound_world();
    world.script("bin/systemctl", "exit 0");
    world.set("OPENCLAW_PROFILE", "work");
    world.set("OPENCLAW_GATEWAY_PORT", "1");
    world.set("OPENCLAW_GATEWAY_TOKEN", "made-up-secret");
    let installed = world
        .run("oc-monitor service install")
        .ends(0, "OPENCLAW_GATEWAY_TOKEN");
    let first_line = installed.out.lines().next().unwrap();
    let service = std::fs::read_to_string(first_line.trim_start_matches("wrote ")).unwrap();
    assert!(service.contains("OPENCLAW_PROFILE"));
    assert!(service.contains("OPENCLAW_GATEWAY_PORT"));
    assert!(!service.contains("made-up-secret"));
}
