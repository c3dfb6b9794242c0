//! `oc-monitor doctor`, `setup --gateway` and the service.

use crate::support::gateway::{GATEWAY_TOKEN, Gateway, Peer};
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

#[test]
fn the_gateway_is_checked_and_having_none_is_a_note() {
    let mut world = sound_world();
    world.unset("OC_STAGE_PULSE");
    doctor_says(&world, 0, "none is known");

    let gateway = Gateway::start("2026.9.6");
    world.set("OPENCLAW_GATEWAY_URL", &gateway.url());
    doctor_says(&world, 0, "no token or password");
    world.set("OPENCLAW_GATEWAY_TOKEN", "wrong");
    doctor_says(&world, 1, "refused the login");
    gateway.serve_to(&mut world);
    doctor_says(&world, 0, "OpenClaw 2026.9.6, with operator.read");
    gateway.kill();
    doctor_says(&world, 1, "start it");
}

#[test]
fn setup_waits_for_approval_and_saves_no_secret() {
    let mut world = sound_world();
    world.unset("OC_STAGE_PULSE");
    world.write(".config/oc/env", "CHAT_ID=42\n");
    world.write("secret", format!("{GATEWAY_TOKEN}\r\n"));
    let gateway = Gateway::start("2026.9.6");
    gateway.state().peer = Peer::Unapproved;
    let url = gateway.url();

    let setup = world.start(&format!("exec oc-monitor setup --gateway {url} <secret"));
    until("it asks", || {
        setup.out().contains("openclaw devices approve ")
    });
    assert_eq!(world.read(".config/oc/env"), "CHAT_ID=42\n");
    gateway.state().peer = Peer::Approved;
    assert_eq!(setup.finish().ends(0, "").err, "");

    let saved = format!("CHAT_ID=42\nOPENCLAW_GATEWAY_URL={url}\n");
    assert_eq!(world.read(".config/oc/env"), saved);
    world
        .run(&format!("grep -r {GATEWAY_TOKEN} .local .config"))
        .ends(1, "");
    doctor_says(&world, 0, "with operator.read");
}

#[test]
fn setup_saves_nothing_until_it_has_logged_in() {
    let world = sound_world();
    let gateway = Gateway::start("2026.9.6");
    let setup = format!("oc-monitor setup --gateway {}", gateway.url());
    world.run(&setup).ends(1, "no secret");
    world.feed(&setup, "wrong\n").ends(1, "refused the login");
    world
        .run(&format!("{setup}/?token=x"))
        .ends(1, "no password");
    assert_eq!(world.read(".config/oc/env"), "");
    world.feed(&setup, GATEWAY_TOKEN).ends(0, "does not pair");
}

#[test]
fn setup_leaves_alone_a_gateway_that_openclaw_configures() {
    let world = sound_world();
    let gateway = Gateway::start("2026.9.6");
    let config = json!({ "gateway": { "port": gateway.port, "auth": { "token": GATEWAY_TOKEN } } });
    world.write(".openclaw/openclaw.json", config.to_string());
    let said = world.ok(&format!("oc-monitor setup --gateway {}", gateway.url()));
    assert!(said.contains("nothing to save"), "{said}");
    assert_eq!(world.read(".config/oc/env"), "");
}

#[test]
fn a_stage_that_the_feed_needs_cannot_be_off() {
    for stage in ["TAIL", "FMT", "MERGE", "TG"] {
        let mut world = sound_world();
        world.set(&format!("OC_STAGE_{stage}"), "Off");
        let complaint = format!("OC_STAGE_{stage} cannot be off");
        doctor_says(&world, 1, &complaint);
        for command in ["start", "run", "run --print"] {
            world
                .run(&format!("oc-monitor {command}"))
                .ends(1, &complaint);
        }
    }
}

#[test]
fn a_stage_in_the_settings_file_keeps_its_quotes() {
    let world = sound_world();
    world.script("'bin/my stage'", r#"printf '%s|' "$@" >arguments; cat"#);
    let line = "OC_STAGE_FILTER=\"my stage\" --flag \"x #1\" # mine\r\n";
    world.write(".config/oc/env", line);
    doctor_says(&world, 0, "my stage starts");
    assert_eq!(world.read("arguments"), "--flag|x #1|");
}

#[test]
fn a_change_that_waits_for_a_restart_is_a_note() {
    const ADVICE: &str = "changed since the monitor started: run `oc-monitor restart`";
    let world = sound_world();
    world.ok("oc-monitor start");
    for (file, text) in [
        ("env", "OWNERS=1001\n"),
        ("policy.toml", "[[health]]\ncost_per_day = 20.0\n"),
    ] {
        world.write(&format!(".config/oc/{file}"), text);
        for command in ["status", "doctor", "start"] {
            let said = world.ok(&format!("oc-monitor {command}"));
            assert!(said.contains(&format!("{file} has {ADVICE}")), "{said}");
        }
        let status = world.records("oc-monitor status --json");
        let path = world.path(&format!(".config/oc/{file}"));
        assert_eq!(status[0]["changed"], json!([path]));

        world.ok("oc-monitor restart; touch .config/oc/*");
        let said = world.ok("oc-monitor status && oc-monitor doctor");
        assert!(!said.contains(ADVICE), "{said}");
    }
}
