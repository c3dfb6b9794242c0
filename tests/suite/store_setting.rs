//! Stores that OpenClaw's `session.store` puts somewhere of their own.

use std::fs;

use crate::support::*;

fn configure(world: &World, store: &str) {
    let agents = json!({ "entries": { "main": {}, "ops": {} } });
    let config = json!({ "session": { "store": store }, "agents": agents });
    world.write(".openclaw/openclaw.json", config.to_string());
}

/// Makes a database at `path`, in which an agent has been told its own name.
fn database_at(world: &World, path: &str, agent: &str) {
    let mut store = Store::at(world.path("draft"), Era::Sqlite);
    store.open(&format!("agent:{agent}:main"), agent, &[user(agent)]);
    store.db = None;
    let path = world.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::rename(store.dir.join("agent/openclaw-agent.sqlite"), path).unwrap();
}

#[test]
fn the_database_is_where_openclaw_puts_it() {
    let cases = [
        (
            "~/data/{agentId}/sessions/sessions.json",
            "data/main/sessions/openclaw-agent.sqlite",
            "main",
        ),
        (
            "~/data/{agentId}/sessions/sessions.json",
            "data/ops/sessions/openclaw-agent.ops.sqlite",
            "ops",
        ),
        (
            "~/data/agents/{agentId}/sessions/sessions.json",
            "data/agents/ops/agent/openclaw-agent.sqlite",
            "ops",
        ),
        ("~/data/index.json", "data/index.ops.2.sqlite", "ops"),
        ("~/data/all.sqlite", "data/all.sqlite", "main"),
        (
            "${VOLUME}/{agentId}/sessions.json",
            "data/main/openclaw-agent.sqlite",
            "main",
        ),
    ];
    for (setting, database, agent) in cases {
        let world = World::new();
        configure(&world, setting);
        world.write(
            ".openclaw/.env",
            format!("VOLUME={}", world.path("data").display()),
        );
        database_at(&world, database, agent);
        let records = world.records("oc-tail --all");
        assert_eq!(texts(&records), [agent], "{database}");
        assert_eq!(pluck(&records, "event", "/agent"), [agent], "{database}");
    }
}

#[test]
fn such_a_store_can_also_be_named_by_its_directory() {
    let world = World::new();
    database_at(&world, "data/main/sessions/openclaw-agent.sqlite", "main");
    for path in ["data/main", "data/main/sessions"] {
        assert_eq!(
            texts(&world.records(&format!("oc-tail --all {path}"))),
            ["main"]
        );
    }
}

#[test]
fn a_store_that_appears_later_is_followed() {
    let world = World::new();
    configure(&world, "~/data/{agentId}/sessions/sessions.json");
    let feed = world.start("POLL=50 oc-tail");
    until("the first look", || feed.err().contains("no agent"));
    database_at(&world, "data/main/sessions/openclaw-agent.sqlite", "main");
    feed.sees(r#""text":"main""#);
}

#[test]
fn a_variable_that_is_not_set_here_is_an_error() {
    let world = World::new();
    configure(&world, "${VOLUME}/sessions.json");
    world.run("oc-tail --all").ends(1, "${VOLUME}");
}
