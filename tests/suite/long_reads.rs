//! Transcripts of many pages, which are read ahead on a second thread and searched by bisection.

use anyhow::bail;
use oc::config::settings::Settings;
use oc::openclaw::{self, Deduplicator, Reader};
use oc::wire::Event;
use rusqlite::params;

use crate::support::*;

/// They fill about 25 pages, which is more than is ever read ahead.
const PROMPTS: usize = 400;
const PADDING: usize = 8000;
/// Into a pipe, oc-tail may leave the second core to the next stage.
const ALL_THROUGH_A_FILE: &str = "oc-tail --all >events && cat events";

/// A long prompt that starts with its number.
fn prompt(number: usize) -> Value {
    user(&format!("{number} {}", "x".repeat(PADDING)))
}

fn prompts(numbers: std::ops::Range<usize>) -> Vec<Value> {
    numbers.map(prompt).collect()
}

fn number_of(text: &str) -> usize {
    text.split(' ').next().unwrap().parse().unwrap()
}

fn numbers_printed(output: &str) -> Vec<usize> {
    Vec::from_iter(texts(&parse(output)).iter().map(|text| number_of(text)))
}

/// Reads the session `s` to its end, going on after a failure. Returns the numbers that were taken.
fn read(written: &Store, mut take: impl FnMut(usize) -> anyhow::Result<()>) -> Vec<usize> {
    let paths = [written.dir.clone()];
    let opened = openclaw::open_stores(&paths, &Settings::default()).unwrap();
    let mut transcript = opened.stores[0].transcript("s");
    let mut deduplicator = Deduplicator::default();
    let mut reader = Reader::new(&mut transcript, &mut deduplicator);
    let mut taken = Vec::new();
    let mut emit = |event: Event, _: &_| {
        let number = number_of(event.text());
        take(number)?;
        taken.push(number);
        Ok(())
    };
    while reader.read(&mut emit).unwrap_or(true) {}
    taken
}

#[test]
fn a_rewrite_during_the_read_loses_and_repeats_nothing() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        let entries = prompts(0..PROMPTS);
        store.open(MAIN, "s", &entries);
        let mut rewritten = vec![header("s")];
        rewritten.extend_from_slice(&entries[20..]);
        rewritten.push(prompt(PROMPTS));
        let taken = read(&store, |number| {
            match era {
                _ if number != 50 => {}
                // In place, since a reader keeps a renamed file open.
                Era::Jsonl => std::fs::write(store.file("s"), lines(&rewritten))?,
                Era::Sqlite => store.replace("s", &rewritten),
            }
            Ok(())
        });
        assert_eq!(taken, Vec::from_iter(0..=PROMPTS), "{era:?}");
    }
}

#[test]
fn an_event_that_was_not_taken_comes_again() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        store.open(MAIN, "s", &prompts(0..PROMPTS));
        let mut refused_once = vec![3, 100, 101, 399];
        let taken = read(&store, |number| {
            if refused_once.first() == Some(&number) {
                refused_once.remove(0);
                bail!("not now");
            }
            Ok(())
        });
        assert_eq!(taken, Vec::from_iter(0..PROMPTS), "{era:?}");
    }
}

#[test]
fn a_bad_line_costs_only_itself_and_a_mended_one_keeps_its_place() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &prompts(0..200));
    store.append_bytes("s", "{\"type\":\n");
    store.append_bytes("s", lines(&[user("200 half")]).replace("half", r"\ud83d"));
    store.append("s", &prompts(201..PROMPTS));
    let done = world
        .run(ALL_THROUGH_A_FILE)
        .ends(0, "s.jsonl:202: skipped");
    assert_eq!(numbers_printed(&done.out), Vec::from_iter(0..PROMPTS));
}

#[test]
fn a_damaged_frame_costs_only_itself_and_one_of_unstated_size_is_read() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    let entries = prompts(0..PROMPTS);
    store.open(MAIN, "s", &entries);
    // Row 0 is the header.
    let pack_as = |number: usize, frame: &[u8]| {
        let sql = "UPDATE transcript_events SET event_zstd = ? WHERE seq = ?";
        let seq = number as i64 + 1;
        store.database().execute(sql, params![frame, seq]).unwrap();
    };
    let mut packer = zstd::bulk::Compressor::default();
    let frame = packer
        .compress(entries[100].to_string().as_bytes())
        .unwrap();
    pack_as(100, &frame[..frame.len() - 5]);
    packer.include_contentsize(false).unwrap();
    let frame = packer
        .compress(entries[200].to_string().as_bytes())
        .unwrap();
    pack_as(200, &frame);

    let done = world.run(ALL_THROUGH_A_FILE);
    let done = done.ends(0, "seq 101: skipped: its zstd frame is damaged");
    let expected = (0..PROMPTS).filter(|&number| number != 100);
    assert_eq!(numbers_printed(&done.out), Vec::from_iter(expected));
}

#[test]
fn a_period_starts_at_its_first_entry_whatever_stray_dates_follow() {
    const FUTURE: i64 = -10_000;
    for (era, first_new) in ERAS
        .into_iter()
        .flat_map(|era| [(era, 0), (era, 1), (era, 137)])
    {
        let minutes_old = |number: usize| match number {
            _ if number < first_new => 600,
            190..210 => 600,
            250..260 => FUTURE,
            _ => 10,
        };
        let dated = |number| aged(minutes_old(number), prompt(number));
        let world = World::new();
        let mut store = Store::new(&world, era);
        store.open(MAIN, "s", &Vec::from_iter((0..PROMPTS).map(dated)));
        let mut printed = numbers_printed(&world.ok("oc-tail --all --from 1h"));
        printed.retain(|number| !(190..210).contains(number));
        let expected = (first_new..190).chain(210..PROMPTS);
        assert_eq!(printed, Vec::from_iter(expected), "{era:?}");
    }
}

#[test]
fn a_rewind_of_a_session_that_was_idle_for_a_week_repeats_nothing() {
    const WEEK: i64 = 7 * 24 * 60;
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    let history = [aged(WEEK, prompt(0)), aged(WEEK, prompt(1))];
    store.open(MAIN, "s", &history);
    let last_written = tick() - WEEK * 60_000;
    store.sql(&format!(
        "UPDATE session_windows SET transcript_updated_at = {last_written}"
    ));
    store.open(MAIN, "t", &[history[0].clone(), prompt(2)]);
    assert_eq!(numbers_printed(&world.ok("oc-tail --all")), [0, 1, 2]);
}
