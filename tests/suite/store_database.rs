//! A store lets go of its database, and misses nothing that is done to it meanwhile.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;

use oc::config::settings::Settings;
use oc::openclaw::{self, Deduplicator, Reader};
use oc::sys::time::HOUR;
use rusqlite::Connection;

use crate::support::*;

/// The library's store, and a reader of its session `s`.
struct Follower {
    store: openclaw::Store,
    sieve: Deduplicator,
}

impl Follower {
    fn of(written: &Store) -> Follower {
        let mut stores =
            openclaw::open_stores(std::slice::from_ref(&written.dir), &Settings::default())
                .unwrap()
                .stores;
        Follower {
            store: stores.remove(0),
            sieve: Deduplicator::default(),
        }
    }

    /// The new texts, if the store says that the session has changed.
    fn news(&mut self) -> Vec<String> {
        let mut texts = Vec::new();
        if self.store.changes().contains("s") {
            let mut chain = self.store.transcript("s");
            let mut reader = Reader::new(&mut chain, &mut self.sieve);
            let mut keep = |event: oc::wire::Event, _: &_| {
                texts.extend(event.text);
                Ok(())
            };
            while reader.read(&mut keep).unwrap() {}
        }
        texts
    }
}

fn path(store: &Store) -> PathBuf {
    store.dir.join("agent/openclaw-agent.sqlite")
}

/// The lock that OpenClaw takes to roll back an update.
fn lock(store: &Store) -> rusqlite::Result<Connection> {
    let db = Connection::open(path(store))?;
    db.execute_batch("PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")?;
    Ok(db)
}

fn stopped_gateway(world: &World) -> Store {
    let mut store = Store::new(world, Era::Sqlite);
    store.open(MAIN, "s", &[user("a")]);
    store.db = None;
    store
}

#[test]
fn a_closed_database_can_be_locked_and_is_opened_for_a_read() {
    let world = World::new();
    let store = stopped_gateway(&world);
    let mut follower = Follower::of(&store);
    assert!(lock(&store).is_err());
    follower.store.close_database();
    lock(&store).unwrap();
    assert_eq!(follower.news(), ["a"]);
}

#[test]
fn a_database_without_sessions_is_not_held() {
    let world = World::new();
    let store = Store::new(&world, Era::Jsonl);
    fs::create_dir(store.dir.join("agent")).unwrap();
    let schema = "PRAGMA journal_mode = WAL; CREATE TABLE auth_profile_store (x)";
    Connection::open(path(&store))
        .unwrap()
        .execute_batch(schema)
        .unwrap();
    let _follower = Follower::of(&store);
    lock(&store).unwrap();
}

#[test]
fn a_scan_leaves_an_unchanged_database_closed() {
    let world = World::new();
    let store = stopped_gateway(&world);
    File::open(path(&store))
        .unwrap()
        .set_modified(SystemTime::now() - HOUR)
        .unwrap();
    let mut follower = Follower::of(&store);
    follower.store.close_database();
    follower.store.scan().unwrap();
    lock(&store).unwrap();
}

#[test]
fn commits_are_seen_across_connections() {
    for others in [0, 40] {
        let world = World::new();
        let mut store = Store::new(&world, Era::Sqlite);
        for number in 0..others {
            store.open(&format!("agent:main:k{number}"), &format!("k{number}"), &[]);
        }
        store.open(MAIN, "s", &[]);
        let mut follower = Follower::of(&store);
        for text in ["a", "b", "c"] {
            follower.store.close_database();
            store.append("s", &[user(text)]);
            follower.store.sessions().unwrap();
            assert!(follower.store.look_at_database(false).unwrap());
            assert_eq!(follower.news(), [text]);
        }
    }
}

#[test]
fn a_restore_loses_nothing() {
    let world = World::new();
    let mut store = stopped_gateway(&world);
    let mut follower = Follower::of(&store);
    follower.store.close_database();
    fs::rename(store.dir.join("agent"), world.path("aside")).unwrap();
    follower.store.scan().unwrap();
    assert_eq!(follower.store.stamp("s"), None);

    fs::create_dir(store.dir.join("agent")).unwrap();
    fs::copy(world.path("aside/openclaw-agent.sqlite"), path(&store)).unwrap();
    store.db = Some(Connection::open(path(&store)).unwrap());
    store.append("s", &[user("b")]);
    follower.store.look_at_database(false).unwrap();
    assert_eq!(follower.news(), ["a", "b"]);
}

#[test]
fn copied_history_is_known_among_many_transcripts() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    let mut expected = Vec::new();
    for number in 0..100 {
        let said = ["first", "rewound", "forked"].map(|word| format!("{word} {number}"));
        let first = user(&said[0]);
        store.open(MAIN, &format!("s{number}"), std::slice::from_ref(&first));
        store.open(
            MAIN,
            &format!("r{number}"),
            &[first.clone(), user(&said[1])],
        );
        // Only the search can tell that this history is a copy, for it is no older than the header.
        let fork = format!("f{number}");
        store.index(&format!("agent:main:{fork}"), json!({ "sessionId": fork }));
        let header = with(
            header(&fork),
            json!({ "parentSession": "s", "timestamp": first["timestamp"] }),
        );
        store.append(&fork, &[header, first, user(&said[2])]);
        expected.extend(said);
    }
    let mut shown = texts(&world.records("oc-tail --all"));
    shown.sort();
    expected.sort();
    assert_eq!(shown, expected);
}

#[test]
fn an_unchanged_archive_is_not_unpacked_again_for_its_state() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    store.open(MAIN, "s", &[reply("a")]);
    store.archive("s", "deleted");
    let mut follower = Follower::of(&store);
    let mut model = || {
        follower
            .store
            .session(&mut follower.store.transcript("s"))
            .unwrap()
            .model
    };
    assert_eq!(model().as_deref(), Some("sonnet"));
    store
        .db
        .as_ref()
        .unwrap()
        .execute_batch("UPDATE session_transcript_archives SET archive_blob = x'00'")
        .unwrap();
    assert_eq!(model().as_deref(), Some("sonnet"));
}

#[test]
fn an_index_entry_from_the_future_hides_no_later_one() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    store.open("agent:main:ahead", "t", &[]);
    store.open(MAIN, "s", &[]);
    let db = store.db.as_ref().unwrap();
    db.execute_batch(
        "UPDATE session_nodes SET updated_at = iif(current_session_id = 't', 1 << 50, 1)",
    )
    .unwrap();
    let mut follower = Follower::of(&store);
    follower.store.changes();
    db.execute_batch("UPDATE session_nodes SET updated_at = 2 WHERE current_session_id = 's'")
        .unwrap();
    follower.store.look_at_database(false).unwrap();
    assert_eq!(follower.store.changes(), ["s".into()].into());
}
