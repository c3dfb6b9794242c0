//! What is skipped in a store with a long history or many files, and what must not be.

use std::fs::{self, File, FileTimes};
use std::time::{Duration, SystemTime};

use oc::sys::time::{DAY, Time};

use crate::support::*;

const MINUTES_A_WEEK: i64 = 7 * 24 * 60;

fn set_last_write(store: &Store, id: &str, time: SystemTime) {
    if store.db.is_some() {
        let millis = time.duration_since(SystemTime::UNIX_EPOCH).unwrap();
        return store.sql(&format!(
            "UPDATE session_windows SET transcript_updated_at = {} WHERE session_id = '{id}'",
            millis.as_millis()
        ));
    }
    let file = File::options().write(true).open(store.file(id)).unwrap();
    file.set_times(FileTimes::new().set_modified(time)).unwrap();
}

#[test]
fn a_dormant_session_is_listed_and_is_in_a_period_that_reaches_it() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        store.open(
            "agent:main:dormant",
            "old",
            &[aged(MINUTES_A_WEEK, reply("then"))],
        );
        store.open(MAIN, "new", &[reply("now")]);
        set_last_write(&store, "old", SystemTime::now() - 7 * DAY);

        let said_since = |when| texts(&world.records(&format!("oc-tail --all --from {when}")));
        assert_eq!(said_since("1d"), ["now"]);
        assert_eq!(said_since("8d").len(), 2);
        let calls_in = |period| {
            let report = format!("oc-report --stores --period {period} --format json");
            world.records(&report)[0]["total"]["calls"].clone()
        };
        assert_eq!(calls_in("1d"), 1);
        assert_eq!(calls_in("8d"), 2);
        let listed = world.records("oc-sessions list");
        assert_eq!(pluck(&listed, "session", "/model"), ["sonnet", "sonnet"]);
    }
}

#[test]
fn an_old_archive_is_opened_only_for_a_period_that_reaches_it() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[reply("now")]);
    let a_week_ago = (Time::now() - 7 * DAY).to_string().replace(':', "-");
    let damaged = format!("sessions/old.jsonl.reset.{a_week_ago}.zst");
    fs::write(store.dir.join(damaged), b"\x28\xb5\x2f\xfd and no frame").unwrap();
    for line in [
        "oc-tail --all --from 1d",
        "oc-report --stores",
        "oc-sessions list",
    ] {
        world.ok(line);
    }
    world.run("oc-tail --all --from 8d").ends(1, "old.jsonl");
}

#[test]
fn a_file_that_has_lost_its_time_is_still_read() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[reply("now")]);
    set_last_write(&store, "s", SystemTime::UNIX_EPOCH + Duration::from_secs(1));
    assert_eq!(texts(&world.records("oc-tail --all --from 1h")), ["now"]);
}

#[test]
fn a_write_with_no_notification_is_found_among_many_files() {
    let mut world = World::new();
    world.set("POLL", "20");
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "first", &[user("started")]);
    // A write through a link in another directory gives no notification in this one.
    fs::hard_link(store.file("first"), world.path("link.jsonl")).unwrap();
    for number in 0..1000 {
        store.append(&format!("s{number}"), &[header(&format!("s{number}"))]);
    }
    let a_minute_ago = SystemTime::now() - Duration::from_secs(60);
    let sessions = File::open(store.dir.join("sessions")).unwrap();
    sessions.set_modified(a_minute_ago).unwrap();

    let feed = world.start("exec oc-tail --from start");
    feed.sees("started");
    world.pipe("cat >>link.jsonl", lines(&[user("unannounced")]));
    feed.sees("unannounced");
}
