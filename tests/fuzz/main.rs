//! The fuzz targets' invariants, on their seeds and on a few hundred seeded inputs each.
//!
//! `make fuzz` checks the same invariants under libFuzzer, from `guided/`. It saves an input that
//! fails in `guided/artifacts/TARGET/`. Once the fault is mended, move that file to `seeds/TARGET/`,
//! where it is a test from then on.

mod invariants;

use std::fs;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

fn seeds(target: &str) -> Vec<Vec<u8>> {
    let dir = format!("{}/tests/fuzz/seeds/{target}", env!("CARGO_MANIFEST_DIR"));
    let mut paths: Vec<_> = fs::read_dir(dir)
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

fn seed_lines(target: &str) -> impl Strategy<Value = Vec<u8>> + use<> {
    let seeds = seeds(target);
    let lines = seeds
        .iter()
        .flat_map(|seed| seed.split_inclusive(|&byte| byte == b'\n'));
    select(lines.map(<[u8]>::to_vec).collect::<Vec<_>>())
}

/// The dictionary's words. Each is in quotes, and its only escape is `\xNN`.
fn dictionary() -> impl Strategy<Value = Vec<u8>> {
    let unescape = |word: &str| {
        let mut parts = word.split(r"\x");
        let mut bytes = parts.next().unwrap().as_bytes().to_vec();
        for part in parts {
            bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
            bytes.extend(part[2..].bytes());
        }
        bytes
    };
    let words = include_str!("dictionary")
        .lines()
        .filter_map(|line| line.strip_prefix('"')?.strip_suffix('"'));
    select(words.map(unescape).collect::<Vec<_>>())
}

/// Words of the dictionary, lines of the seeds and stray bytes, in any order.
fn jumble(target: &str) -> impl Strategy<Value = Vec<u8>> + use<> {
    let stray_byte = any::<u8>().prop_map(|byte| vec![byte]);
    let piece = prop_oneof![5 => dictionary(), 2 => seed_lines(target), 1 => stray_byte];
    prop::collection::vec(piece, 0..16).prop_map(|pieces| pieces.concat())
}

/// Runs `check` on each of a target's seeds, and then on `cases` generated inputs.
fn holds(target: &str, check: fn(&[u8]), cases: u32, inputs: impl Strategy<Value = Vec<u8>>) {
    for seed in seeds(target) {
        check(&seed);
    }
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        check(&input);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{target}: {failure}");
    }
}

#[test]
fn acks() {
    holds("acks", invariants::acks::check, 100, jumble("acks"));
}

#[test]
fn clean() {
    holds("clean", invariants::clean::check, 1000, jumble("clean"));
}

#[test]
fn envelope() {
    holds(
        "envelope",
        invariants::envelope::check,
        1000,
        jumble("envelope"),
    );
}

#[test]
fn json() {
    holds("json", invariants::json::check, 1000, jumble("json"));
}

#[test]
fn keys() {
    holds("keys", invariants::keys::check, 1000, jumble("keys"));
}

#[test]
fn markdown() {
    holds(
        "markdown",
        invariants::markdown::check,
        100,
        jumble("markdown"),
    );
}

#[test]
fn mask() {
    holds("mask", invariants::mask::check, 500, jumble("mask"));
}

#[test]
fn reader() {
    let transcripts =
        prop::collection::vec(seed_lines("reader"), 0..12).prop_map(|lines| lines.concat());
    holds("reader", invariants::reader::check, 100, transcripts);
}

#[test]
fn settings() {
    holds(
        "settings",
        invariants::settings::check,
        1000,
        jumble("settings"),
    );
}
