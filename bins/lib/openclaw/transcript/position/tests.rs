use super::*;
use crate::sys::time::{DAY, HOUR, MINUTE};

const NOON: Time = Time(1_800_000_000_000);

fn line(at: Time) -> String {
    format!(r#"{{"type":"custom","id":"e{}","timestamp":"{at}"}}"#, at.0)
}

fn read(position: &mut Position, at: Time, now: Time) {
    let hashes = RecentEntry {
        id: at.0 as u64,
        fingerprint: 0,
    };
    position.pass(&Entry::parse(&line(at)).unwrap(), hashes, now);
}

fn is_past(position: &Position, at: Time, now: Time) -> bool {
    position.is_past(&Entry::parse(&line(at)).unwrap(), now)
}

#[test]
fn a_position_of_ledger_format_1_is_stored_again_byte_for_byte() {
    // From tests/fixtures/format-1/ledger.sql.
    let stored = concat!(
        r#"{"place":{"at":889,"next":1394,"check":39022727939660},"#,
        r#""trail":[[182329218178347,0],[4699322712025,0],"#,
        r#"[189773740498850,62987833027007],[214469128453636,43644062588250]],"#,
        r#""time":"2026-12-25T17:40:02.446Z","high":"2026-12-25T17:40:02.422Z","#,
        r#""echo":{"said":[247776700116047],"usage":259796358121177,"#,
        r#""model":261449699200108,"compaction":0},"#,
        r#""sealed":"2026-12-25T17:40:02.546Z","stamp":271694427345095}"#,
    );
    let position: Position = serde_json::from_str(stored).unwrap();
    let newest = RecentEntry {
        id: 214469128453636,
        fingerprint: 43644062588250,
    };
    assert_eq!(position.recent_entries.last(), Some(&newest));
    assert_eq!(serde_json::to_string(&position).unwrap(), stored);
}

#[test]
fn the_fields_that_are_seldom_stored_keep_their_names_and_shapes() {
    let stored = concat!(
        r#"{"place":null,"trail":[],"time":null,"before_leap":"2026-12-25T17:40:01.001Z","#,
        r#""future":{"entries":[7],"until":"2026-12-25T17:40:02.002Z","#,
        r#""read_at":"2026-12-25T17:40:03.003Z","archives":["2026-12-25T17:40:04.004Z"]},"#,
        r#""high":null,"echo":{"usage":0,"model":0,"compaction":0},"unsettled":true,"#,
        r#""born":["2026-12-25T17:40:05.005Z",true],"partial":[9,2]}"#,
    );
    let position: Position = serde_json::from_str(stored).unwrap();
    assert_eq!(
        position.partial_entry,
        Some(PartialEntry {
            id: 9,
            events_emitted: 2
        })
    );
    assert_eq!(serde_json::to_string(&position).unwrap(), stored);
}

#[test]
fn a_time_read_while_our_clock_was_ahead_is_taken_back() {
    let mut position = Position::default();
    for at in [NOON - HOUR, NOON, NOON + DAY] {
        read(&mut position, at, at);
    }
    let now = NOON + HOUR;
    position.take_back_future_times(now);
    assert!(is_past(&position, NOON - HOUR, now));
    assert!(is_past(&position, NOON + DAY, now));
    assert!(!is_past(&position, NOON + MINUTE, now));
}

#[test]
fn stored_times_in_the_future_hide_nothing() {
    let tomorrow = NOON + DAY;
    let stored = format!(r#"{{"trail":[[1,1]],"time":"{tomorrow}","sealed":"{tomorrow}"}}"#);
    let mut position: Position = serde_json::from_str(&stored).unwrap();
    position.take_back_future_times(NOON);
    assert!(!is_past(&position, NOON - MINUTE, NOON));
    assert!(!position.has_read_archive(NOON - MINUTE));
    assert!(position.has_read_archive(tomorrow));
}

#[test]
fn a_writer_that_is_always_ahead_is_followed() {
    let mut position = Position::default();
    for minutes in 0..100 {
        let now = NOON + minutes * MINUTE;
        read(&mut position, now + HOUR, now);
    }
    let now = NOON + 99 * MINUTE;
    for minutes in 0..39 {
        let written = NOON + minutes * MINUTE;
        assert!(is_past(&position, written + HOUR, now));
    }
    assert!(is_past(&position, now + MINUTE, now));
    assert!(!is_past(&position, now + HOUR + MINUTE, now));
}
