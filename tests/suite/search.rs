//! `oc-sessions search` skips what cannot match, and finds just what a full reading would.

use std::fs;

use oc::sys::time::Time;

use crate::support::*;

/// So many entries without the word, which fill several pages.
fn filler(count: usize) -> Vec<Value> {
    let text = "nothing to see ".repeat(300_000 / count / 15);
    (0..count).map(|_| reply(&text)).collect()
}

/// What a search for `word` finds. A pattern with flags has no keywords, so it reads everything.
fn search_both_ways(world: &World, word: &str) -> Vec<String> {
    let found = world.records(&format!("oc-sessions search '{word}'"));
    let read_in_full = world.records(&format!("oc-sessions search '(?i){word}'"));
    assert_eq!(found, read_in_full, "{word}");
    texts(&found)
}

#[test]
fn a_copy_and_a_mirror_are_known_after_any_skip() {
    for era in ERAS {
        for skipped in [20, 900] {
            let world = World::new();
            let mut entries = filler(skipped);
            let asked = user("Where is the Needle?");
            entries.push(asked.clone());
            entries.extend(filler(skipped));
            entries.push(copy(&asked));
            entries.extend(filler(skipped));
            entries.push(reply("a needle\nis here"));
            let mirror = json!({ "message": { "model": "delivery-mirror" } });
            entries.push(with(reply("a needle is here"), mirror));
            entries.extend(filler(skipped));
            Store::new(&world, era).open(MAIN, "s", &entries);
            assert_eq!(
                search_both_ways(&world, "needle"),
                ["Where is the Needle?", "a needle\nis here"]
            );
        }
    }
}

#[test]
fn a_forks_history_is_found_once() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        let mut history = filler(900);
        history.push(user("old needle"));
        store.open(MAIN, "s", &history);
        store.index("agent:main:fork", json!({ "sessionId": "t" }));
        let mut fork = vec![with(header("t"), json!({ "parentSession": "s" }))];
        fork.extend(history);
        fork.extend(filler(20));
        fork.push(user("new needle"));
        store.append("t", &fork);
        // Each entry is dated 1 ms after the last, so these end in the future. Sessions are not
        // ordered by a time in the future.
        let latest = Time(tick());
        until("the last entry is in the past", || Time::now() >= latest);
        let found = search_both_ways(&world, "needle");
        assert_eq!(found, ["old needle", "new needle"]);
    }
}

#[test]
fn what_a_trim_has_kept_is_found_once() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    let mut entries = filler(20);
    let kept_from = entries.len();
    entries.push(user("kept needle"));
    entries.extend(filler(900));
    store.open(MAIN, "s", &entries);
    store.archive("s", "bak");
    store.replace("s", &entries[kept_from..]);
    store.append("s", &[user("later needle")]);
    let found = search_both_ways(&world, "needle");
    assert_eq!(found, ["kept needle", "later needle"]);
}

#[test]
fn a_word_is_found_though_it_is_not_stored_as_it_reads() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    let media = json!({ "message": { "MediaTypes": ["audio/ogg"] } });
    store.open(MAIN, "s", &[with(user(""), media), user("部署")]);
    let stored = fs::read_to_string(store.file("s")).unwrap();
    fs::write(store.file("s"), stored.replace("部署", r"\u90e8\u7f72")).unwrap();
    assert_eq!(search_both_ways(&world, "voice"), ["[voice message]"]);
    assert_eq!(search_both_ways(&world, "部署"), ["部署"]);
}
