//! oc-tail: a position outlasts a move of its store, and nothing but its feed uses it up.

use rustix::process::Signal;

use crate::support::*;

const READ: &str = "oc-tail --name n --once";

/// A store whose history the name `n` has passed, and which has one message that it has not.
fn store_with_backlog(world: &World, era: Era) -> Store {
    let mut store = Store::new(world, era);
    store.open(MAIN, "s", &[user("history")]);
    world.ok(READ);
    store.append("s", &[user("backlog")]);
    store
}

#[test]
fn a_store_that_is_moved_and_linked_back_keeps_its_positions() {
    for era in ERAS {
        let world = World::new();
        drop(store_with_backlog(&world, era));
        world.ok("mv .openclaw disk && ln -s disk .openclaw");
        assert_eq!(texts(&world.records(READ)), ["backlog"], "{era:?}");
        assert_eq!(world.ok(READ), "");
    }
}

#[test]
fn a_moved_store_is_known_under_a_new_setting_with_its_new_sessions_and_agents() {
    for era in ERAS {
        let mut world = World::new();
        let mut store = store_with_backlog(&world, era);
        store.open("agent:main:other", "t", &[user("new session")]);
        let mut ops = Store::at(world.path(".openclaw/agents/ops"), era);
        ops.open("agent:ops:main", "u", &[user("new agent")]);
        drop(ops);
        drop(store);
        world.ok("cp -R .openclaw disk && rm -r .openclaw");
        world.set("OPENCLAW_STATE_DIR", "~/disk");
        assert_eq!(
            texts(&world.records(READ)),
            ["backlog", "new session", "new agent"],
            "{era:?}"
        );
    }
}

#[test]
fn a_store_that_is_moved_back_repeats_nothing() {
    let world = World::new();
    let store = store_with_backlog(&world, Era::Jsonl);
    world.ok("mv .openclaw disk");
    assert_eq!(texts(&world.records(&format!("{READ} disk"))), ["backlog"]);
    world.ok("mv disk .openclaw");
    store.append("s", &[user("home again")]);
    assert_eq!(texts(&world.records(READ)), ["home again"]);
}

#[test]
fn a_store_that_is_moved_under_a_running_reader_is_read_once() {
    let world = World::new();
    let mut store = Store::at(world.path("first/agents/main"), Era::Jsonl);
    store.open(MAIN, "s", &[user("one")]);
    world.ok("ln -s first .openclaw");
    let tail = world.start("POLL=50 exec oc-tail --name n --from start");
    tail.sees("one");
    world.ok("mv first second && ln -sfn second .openclaw");
    store.dir = world.path("second/agents/main");
    store.append("s", &[user("two")]);
    tail.sees("two");
    world.ok("mv second third && ln -s third second");
    store.append("s", &[user("three")]);
    tail.sees("three");
    store.append("s", &[user("four")]);
    assert_eq!(texts(&tail.sees("four")), ["one", "two", "three", "four"]);
}

#[test]
fn a_copy_or_a_link_of_an_agent_sends_no_history() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[user("one")]);
    world.ok(&format!("{READ} --from start"));
    world.ok("cd .openclaw/agents && cp -R main main.bak && ln -s main other");
    store.append("s", &[user("two")]);
    assert_eq!(texts(&world.records(READ)), ["two"]);
}

#[test]
fn another_store_with_the_same_session_id_is_not_taken_for_a_moved_one() {
    let world = World::new();
    world.ok(&format!(
        "mkdir -p .openclaw/agents/main; {READ} --from start"
    ));
    let older = user("older");
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[user("newer")]);
    assert_eq!(texts(&world.records(READ)), ["newer"]);
    Store::at(world.path(".openclaw/agents/ops"), Era::Jsonl).open("agent:ops:main", "s", &[older]);
    assert_eq!(texts(&world.records(READ)), ["older"]);
}

#[test]
fn a_session_that_appears_later_leaves_out_what_is_older_than_the_first_start() {
    for era in ERAS {
        let world = World::new();
        let mut store = store_with_backlog(&world, era);
        store.index("agent:main:restored", json!({ "sessionId": "t" }));
        store.append(
            "t",
            &[
                aged(90, header("t")),
                aged(90, user("restored history")),
                user("resumed"),
            ],
        );
        let mut shown = texts(&world.records(READ));
        shown.sort();
        assert_eq!(shown, ["backlog", "resumed"], "{era:?}");
    }
}

#[test]
fn a_first_start_in_the_future_hides_nothing() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    world.ok(&format!("{READ} --from 2100-01-01"));
    store.open(MAIN, "s", &[user("news")]);
    assert_eq!(texts(&world.records(READ)), ["news"]);
}

#[test]
fn a_look_leaves_the_backlog_of_a_feed_that_is_down() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[user("history")]);
    let feed = format!("oc-tail --ack --once | {FEED}");
    world.ok(&feed);
    store.append("s", &[user("backlog")]);

    assert_eq!(texts(&world.records("oc-tail --once")), ["backlog"]);
    // A script that asks again and again still gets each event once.
    assert_eq!(world.ok("oc-tail --once"), "");
    store.append("s", &[user("watched")]);
    let watching = world.start("exec oc-tail");
    watching.sees("watched");
    watching.signal(Signal::TERM);
    watching.finish().ends(0, "");

    world.ok(&feed);
    assert_eq!(world.telegram.count("backlog"), 1);
    assert_eq!(world.telegram.count("watched"), 1);
}

#[test]
fn a_look_leaves_the_backlog_of_a_feed_without_acks_too() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[user("one")]);
    let feed = world.start("exec oc-tail --name default --from start");
    feed.sees("one");
    feed.signal(Signal::TERM);
    feed.finish().ends(0, "");
    store.append("s", &[user("backlog")]);
    assert_eq!(texts(&world.records("oc-tail --once")), ["backlog"]);
    let feed_again = world.start("exec oc-tail");
    assert_eq!(texts(&feed_again.sees("backlog")), ["backlog"]);
}

#[test]
fn a_look_leaves_the_alerts_of_a_feed_that_is_down() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[sized("small", 1000)]);
    let feed = format!("oc-tail --ack --once | oc-health | {FEED}");
    world.ok(&feed);
    store.append("s", &[user("more")]);
    world.ok(&feed);
    store.append("s", &[sized("large", 190_000)]);
    let look = world.ok("oc-tail --once | oc-health | oc-fmt --text");
    assert!(look.contains("95% full"));
    world.ok(&feed);
    assert_eq!(world.telegram.count("95% full"), 1);
}

#[test]
fn openclaw_can_lock_its_database_beside_an_idle_reader() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    store.open(MAIN, "s", &[user("before")]);
    store.db = None;
    let tail = world.start("POLL=200 exec oc-tail --from start");
    tail.sees("before");
    let path = store.dir.join("agent/openclaw-agent.sqlite");
    let lock = "PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT";
    until("the database can be locked", || {
        rusqlite::Connection::open(&path)
            .unwrap()
            .execute_batch(lock)
            .is_ok()
    });
    store.db = Some(rusqlite::Connection::open(&path).unwrap());
    store.append("s", &[user("after")]);
    assert_eq!(texts(&tail.sees("after")), ["before", "after"]);
}
