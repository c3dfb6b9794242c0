//! A store lets go of its database, and misses nothing that is done to it meanwhile.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;

use oc::config::settings::Settings;
use oc::openclaw::{self, Deduplicator, Effort, Reader};
use oc::sys::time::HOUR;
use rusqlite::Connection;

use crate::support::*;

/// The library's store, and a reader of its session `s`.
struct Follower {
    store: openclaw::Store,
    deduplicator: Deduplicator,
}

impl Follower {
    fn of(written: &Store) -> Follower {
        let paths = [written.dir.clone()];
        let mut opened = openclaw::open_stores(&paths, &Settings::default()).unwrap();
        Follower {
            store: opened.stores.remove(0),
            deduplicator: Deduplicator::default(),
        }
    }

    /// The new texts, if the store says that the session has changed.
    fn news(&mut self) -> Vec<String> {
        let mut texts = Vec::new();
        if self.store.changes().contains("s") {
            let mut transcript = self.store.transcript("s");
            let mut reader = Reader::new(&mut transcript, &mut self.deduplicator);
            let mut keep = |event: oc::wire::Event, _: &_| {
                texts.extend(event.text.map(String::from));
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

/// A store whose session `s` has said "a", and that no writer has open.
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
    // A small store is listed whole, and a large one is followed by its newest rows.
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
            assert!(follower.store.look_for_commits(Effort::Quick).unwrap());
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
    follower.store.look_for_commits(Effort::Quick).unwrap();
    assert_eq!(follower.news(), ["a", "b"]);
}

#[test]
fn copied_history_is_known_among_many_transcripts() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    let mut expected = Vec::new();
    for number in 0..100 {
        let mut say = |word: &str| {
            let text = format!("{word} {number}");
            expected.push(text.clone());
            user(&text)
        };
        let first = say("first");
        store.open(MAIN, &format!("s{number}"), std::slice::from_ref(&first));
        store.open(
            MAIN,
            &format!("r{number}"),
            &[first.clone(), say("rewound")],
        );

        // Only the search can tell that this history is a copy, for it is no older than the header.
        let fork = format!("f{number}");
        store.index(&format!("agent:main:{fork}"), json!({ "sessionId": fork }));
        let parentage = json!({ "parentSession": "s", "timestamp": first["timestamp"] });
        let header = with(header(&fork), parentage);
        store.append(&fork, &[header, first, say("forked")]);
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
        let mut transcript = follower.store.transcript("s");
        follower.store.session(&mut transcript).unwrap().model
    };
    assert_eq!(model().as_deref(), Some("sonnet"));
    store.sql("UPDATE session_transcript_archives SET archive_blob = x'00'");
    assert_eq!(model().as_deref(), Some("sonnet"));
}

#[test]
fn an_index_entry_from_the_future_hides_no_later_one() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    store.open("agent:main:ahead", "t", &[]);
    store.open(MAIN, "s", &[]);
    store.sql("UPDATE session_nodes SET updated_at = iif(current_session_id = 't', 1 << 50, 1)");
    let mut follower = Follower::of(&store);
    follower.store.changes();
    store.sql("UPDATE session_nodes SET updated_at = 2 WHERE current_session_id = 's'");
    follower.store.look_for_commits(Effort::Quick).unwrap();
    assert_eq!(follower.store.changes(), ["s".into()].into());
}
