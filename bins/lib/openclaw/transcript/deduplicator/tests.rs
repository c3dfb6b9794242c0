use serde_json::{Value, json};

use super::*;
use crate::openclaw::transcript::testing::{copy, header, time, user};

struct Emitted {
    event: Event,
    position: Position,
}

fn push_all(deduplicator: &mut Deduplicator, entries: &[Value]) -> Vec<Emitted> {
    let mut emitted = Vec::new();
    let mut keep = |event, position: &Position| {
        emitted.push(Emitted {
            event,
            position: position.clone(),
        });
        Ok(())
    };
    for entry in entries {
        let line = entry.to_string();
        let entry = Entry::parse(&line).unwrap();
        deduplicator.push("s", entry, &line, 0, &mut keep).unwrap();
    }
    emitted
}

/// The texts that a new deduplicator lets through.
fn texts(entries: &[Value]) -> Vec<String> {
    let emitted = push_all(&mut Deduplicator::default(), entries);
    emitted
        .into_iter()
        .filter_map(|one| one.event.text.map(String::from))
        .collect()
}

fn assistant(second: i64, content: Value, stop_reason: &str) -> Value {
    let mut entry = user(&format!("reply-{second}"), second);
    entry["message"]["role"] = "assistant".into();
    entry["message"]["content"] = content;
    entry["message"]["stopReason"] = stop_reason.into();
    entry
}

/// A message as 2026.7 stores one from Telegram: dated to the second, and with no id of its own.
fn from_telegram(text: &str, second: i64) -> Value {
    let mut entry = user(text, second);
    entry["message"]["__openclaw"] = json!({ "senderId": "1001" });
    entry
}

#[test]
fn copies_under_new_ids_are_dropped() {
    let mut entries: Vec<Value> = (0..10)
        .map(|second| user(&format!("m{second}"), second))
        .collect();
    let originals = texts(&entries);
    assert_eq!(originals.len(), 10);
    entries.push(copy(&entries[0], 20));
    entries.push(copy(&entries[9], 21));
    assert_eq!(texts(&entries), originals);
}

#[test]
fn the_same_words_at_a_later_time_are_news() {
    let mut again = user("yes", 5);
    again["id"] = "again".into();
    assert_eq!(texts(&[user("yes", 1), again]), ["yes", "yes"]);
}

#[test]
fn ok_twice_in_one_second_counts_twice() {
    let ok = from_telegram("ok", 1);
    assert_eq!(texts(&[ok.clone(), copy(&ok, 2)]), ["ok", "ok"]);
}

#[test]
fn ok_stored_again_much_later_is_a_copy() {
    let ok = from_telegram("ok", 1);
    assert_eq!(texts(&[ok.clone(), copy(&ok, 60)]), ["ok"]);
}

#[test]
fn a_prompt_that_is_repeated_after_a_failure_is_a_retry() {
    let ok = from_telegram("ok", 1);
    let failure = assistant(2, json!([]), "error");
    let emitted = push_all(
        &mut Deduplicator::default(),
        &[ok.clone(), failure, copy(&ok, 3)],
    );
    let kinds: Vec<Kind> = emitted.into_iter().map(|one| one.event.kind).collect();
    assert_eq!(kinds, [Kind::User, Kind::Error]);
}

#[test]
fn a_fork_shows_only_what_it_adds() {
    let mut fork = header(10);
    fork["parentSession"] = "parent".into();
    assert_eq!(
        texts(&[fork, user("inherited", 1), user("own", 11)]),
        ["own"]
    );
}

#[test]
fn without_a_parent_a_message_older_than_the_header_is_news() {
    assert_eq!(texts(&[header(10), user("first", 9)]), ["first"]);
}

#[test]
fn an_entry_that_was_partly_emitted_goes_on_at_its_next_event() {
    let call = |id| json!({ "type": "toolCall", "id": id, "name": "read", "arguments": {} });
    let entries = [assistant(
        1,
        json!([call("a"), call("b"), call("c")]),
        "toolUse",
    )];
    let ids = |emitted: &[Emitted]| -> Vec<_> {
        emitted.iter().map(|one| one.event.id.clone()).collect()
    };
    let all = push_all(&mut Deduplicator::default(), &entries);
    assert_eq!(all.len(), 3);
    for (index, last_acked) in all.iter().enumerate() {
        let mut resumed = Deduplicator::new(last_acked.position.clone());
        let rest = push_all(&mut resumed, &entries);
        assert_eq!(ids(&rest), ids(&all[index + 1..]));
        assert_eq!(resumed.position.partial_entry, None);
    }
}

#[test]
fn an_event_that_could_not_be_emitted_is_not_passed() {
    let mut deduplicator = Deduplicator::default();
    let line = user("a", 1).to_string();
    let entry = Entry::parse(&line).unwrap();
    let pushed = deduplicator.push("s", entry, &line, 0, &mut |_, _| anyhow::bail!("no room"));
    assert!(pushed.is_err());
    assert_eq!(deduplicator.position, Position::default());
    push_all(&mut deduplicator, &[user("a", 1)]);
    assert_eq!(deduplicator.position.time(), Some(time(1)));
}

#[test]
fn a_run_that_stops_after_any_event_is_resumed_at_the_next() {
    let texts = json!(["<think>a</think>b", "<think>c</think>d"]);
    let entries = [assistant(1, texts, "stop")];
    let ids = |emitted: &[Emitted]| -> Vec<String> {
        emitted
            .iter()
            .filter_map(|one| one.event.id.clone())
            .collect()
    };
    let all = push_all(&mut Deduplicator::default(), &entries);
    assert_eq!(all.len(), 4);
    for (place, stop) in all.iter().enumerate() {
        let stored = serde_json::to_string(&stop.position).unwrap();
        let mut resumed = Deduplicator::new(serde_json::from_str(&stored).unwrap());
        assert_eq!(
            ids(&push_all(&mut resumed, &entries)),
            ids(&all[place + 1..])
        );
    }
}
