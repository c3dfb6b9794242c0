//! Choosing between the files and the gateway, and changing from one to the other.

use super::*;

const CONFIG: &str = ".openclaw/openclaw.json";

/// A configuration whose own gateway is the stand-in.
fn configure(host: &mut Host, fields: Value) {
    host.world.unset("OPENCLAW_GATEWAY_URL");
    host.world.unset("OPENCLAW_GATEWAY_TOKEN");
    let gateway = json!({ "port": host.gateway.port, "auth": { "token": GATEWAY_TOKEN } });
    let config = with(json!({ "gateway": gateway }), fields);
    host.world.write("config.new", config.to_string());
    host.world
        .ok(&format!("mkdir -p .openclaw; mv config.new {CONFIG}"));
}

fn postgresql() -> Value {
    json!({ "database": { "engine": "postgres" } })
}

#[test]
fn the_gateway_is_read_where_the_files_are_not() {
    let mut host = Host::new(NEW_RELEASE);
    host.open(MAIN, 1, &[user("gateway")]);
    let source = |host: &Host, variables: &str| host.said(&format!("{variables} oc-tail --all"));
    assert_eq!(source(&host, ""), ["gateway"]);

    Store::new(&host.world, Era::Jsonl).open(MAIN, "s", &[user("files")]);
    assert_eq!(source(&host, ""), ["files"]);
    assert_eq!(source(&host, "OC_SOURCE=Gateway"), ["gateway"]);
    let wrong = host.world.run("OC_SOURCE=both oc-tail --all");
    wrong.ends(1, "OC_SOURCE: \"both\" is not one of auto, files, gateway");

    configure(&mut host, json!({}));
    assert_eq!(source(&host, ""), ["files"]);
    let url = host.gateway.url();
    assert_eq!(host.said(&format!("oc-tail --all {url}")), ["gateway"]);
    configure(
        &mut host,
        json!({ "gateway": { "mode": "remote", "remote": { "url": url } } }),
    );
    assert_eq!(source(&host, ""), ["gateway"]);
    assert_eq!(source(&host, "OC_SOURCE=files"), ["files"]);
    configure(&mut host, postgresql());
    assert_eq!(source(&host, ""), ["gateway"]);
}

#[test]
fn a_database_that_points_to_postgresql_leads_to_the_gateway() {
    const DATABASE: &str = ".openclaw/agents/main/agent/openclaw-agent.sqlite";
    let mut host = Host::new(NEW_RELEASE);
    host.open(MAIN, 1, &[user("gateway")]);
    configure(&mut host, json!({}));
    host.world.write(DATABASE, "");
    let database = rusqlite::Connection::open(host.world.path(DATABASE)).unwrap();
    let anchor = "CREATE TABLE openclaw_engine_anchor (store_id TEXT, engine TEXT, schema TEXT)";
    database.execute_batch(anchor).unwrap();
    assert_eq!(host.said("oc-tail --all"), ["gateway"]);
}

#[test]
fn changing_the_source_either_way_repeats_nothing() {
    for release in RELEASES {
        for first in 0..2 {
            let mut host = Host::new(release);
            let sources = [FILES.to_owned(), host.gateway.url()];
            host.open(MAIN, 1, &[user("first")]);
            assert_eq!(host.said(&format!("{ONCE} {}", sources[first])), ["first"]);

            for change in 1..5 {
                let (prompt, newcomer) = (format!("turn {change}"), format!("new {change}"));
                // A gateway shows none of these, so the position in the files names no message.
                let hidden: Vec<_> = (0..4).map(|_| entry("custom", json!({}))).collect();
                host.append(MAIN, 1, &[&[user(&prompt)], &hidden[..]].concat());
                let key = format!("agent:main:new-{change}");
                host.open(&key, 1 + change as u32, &[user(&newcomer)]);

                let source = &sources[(first + change) % 2];
                let records = host
                    .world
                    .records(&format!("oc-tail --once --name feed {source}"));
                let mut news = said(&records);
                news.sort();
                assert_eq!(news, [newcomer, prompt], "{release} {source}");
                assert_eq!(gaps(&records), [""; 0]);
            }
        }
    }
}

#[test]
fn a_reset_is_shown_by_only_one_of_the_sources() {
    for first in 0..2 {
        let mut host = Host::new(OLD_RELEASE);
        let sources = [FILES.to_owned(), host.gateway.url()];
        host.open(MAIN, 1, &[user("before")]);
        host.open(OTHER, 2, &[user("stays")]);
        for source in &sources {
            host.world.ok(&format!("{ONCE} {source}"));
        }
        host.store.archive(&id(1), "reset");
        host.open(MAIN, 3, &[user("after")]);
        assert_eq!(
            host.said(&format!("{ONCE} {}", sources[first])),
            ["reset", "after"]
        );
        let records = host
            .world
            .records(&format!("{ONCE} {}", sources[1 - first]));
        assert_eq!(said(&records), [""; 0]);
        assert_eq!(gaps(&records), [""; 0]);
    }
}

#[test]
fn the_files_do_not_repeat_a_session_that_ended_long_ago_under_the_gateway() {
    let mut host = Host::new(OLD_RELEASE);
    host.open(MAIN, 1, &[user("present")]);
    host.world.ok(ONCE);
    let long_ago = aged(60 * 24 * 60, user("its position has been pruned"));
    host.store.open(OTHER, &id(2), &[long_ago]);
    host.store.archive(&id(2), "deleted");
    assert_eq!(host.said(&format!("{ONCE} {FILES}")), [""; 0]);
}

#[test]
fn a_running_monitor_follows_a_move_to_postgresql_and_back() {
    let mut host = Host::new(NEW_RELEASE);
    host.store = Store::new(&host.world, Era::Sqlite);
    host.world.set("POLL", "50");
    configure(&mut host, json!({}));
    host.open(MAIN, 1, &[user("history")]);
    let _monitor = host.world.start("exec oc-monitor run");
    let stores = |host: &Host| host.world.run("oc-monitor status --json").out;
    until("the files are followed", || {
        stores(&host).contains("agents/main")
    });
    host.append(MAIN, 1, &[user("in SQLite")]);
    host.world.telegram.sees("in SQLite");

    configure(&mut host, postgresql());
    let agent = format!("{}/main", host.gateway.url());
    until("the gateway is followed", || stores(&host).contains(&agent));
    host.append(MAIN, 1, &[user("in PostgreSQL")]);
    host.world.telegram.sees("in PostgreSQL");
    let doctor = host.world.run("oc-monitor doctor").out;
    assert!(
        doctor.contains(&format!("{agent}: through the gateway, 1 session")),
        "{doctor}"
    );

    configure(&mut host, json!({}));
    until("the files are followed again", || {
        stores(&host).contains("agents/main")
    });
    host.append(MAIN, 1, &[user("back again")]);
    host.world.telegram.sees("back again");
    let chat = host.world.telegram.texts().join("\n");
    for (words, count) in [("history", 0), ("in SQLite", 1), ("in PostgreSQL", 1)] {
        assert_eq!(chat.matches(words).count(), count, "{chat}");
    }
}

#[test]
fn doctor_says_why_the_gateway_is_the_store() {
    let mut host = Host::new(NEW_RELEASE);
    configure(&mut host, postgresql());
    host.gateway.kill();
    let doctor = host.world.run("oc-monitor doctor").ends(1, "").out;
    let line = doctor.lines().find(|line| line.starts_with("FAIL  store"));
    let line = line.expect(&doctor);
    assert!(
        line.contains("since the sessions are in PostgreSQL"),
        "{line}"
    );
    assert!(line.ends_with("start it, or correct its address"), "{line}");
}

#[test]
fn a_state_directory_that_appears_does_not_take_a_running_feed_from_its_gateway() {
    let mut host = Host::new(NEW_RELEASE);
    host.world.set("POLL", "50");
    host.open(MAIN, 1, &[]);
    let tail = host.follow("");
    host.world.ok("mkdir -p .openclaw/agents/main/sessions");
    host.gateway.await_calls("agents.list", 2);
    host.append(MAIN, 1, &[user("still there")]);
    tail.sees("still there");
}
