//! `--stats`: what each name has seen, and the model turns that it saved.

use std::path::Path;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::{Ledger, StateOwner, slots};
use oc::openclaw;
use oc::sys::cli::Format;
use oc::text::table;
use oc::wire::print_all;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stats {
    looks: u64,
    changes: u64,
    failures: u64,
}

impl Stats {
    pub fn count(&mut self, looks: u64, changes: u64, failures: u64) {
        (self.looks, self.changes, self.failures) = (
            self.looks + looks,
            self.changes + changes,
            self.failures + failures,
        );
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "stats")]
struct Line {
    name: String,
    #[serde(flatten)]
    stats: Stats,
    /// Against one turn for each look.
    turns_saved: u64,
    tokens_saved: Option<u64>,
}

pub fn print(
    state_dir: &Path,
    only: Option<&str>,
    turn_tokens: Option<u64>,
    format: Format,
) -> Result<()> {
    let mut lines = Vec::new();
    if let Some(ledger) = Ledger::existing(state_dir)? {
        for name in ledger
            .gate_names()?
            .into_iter()
            .filter(|name| only.is_none_or(|only| only == name))
        {
            let stats: Stats = ledger
                .recall(&StateOwner::Gate(name.clone()), &slots::gate::STATS)?
                .unwrap_or_default();
            let turns_saved = stats.looks.saturating_sub(stats.changes);
            lines.push(Line {
                name,
                stats,
                turns_saved,
                tokens_saved: turn_tokens.map(|tokens| tokens.saturating_mul(turns_saved)),
            });
        }
    }
    if format == Format::Json {
        return print_all(lines);
    }
    let row = |line: &Line| {
        let [looks, changes, failures, turns] = [
            line.stats.looks,
            line.stats.changes,
            line.stats.failures,
            line.turns_saved,
        ]
        .map(|n| n.to_string());
        [
            line.name.clone(),
            looks,
            changes,
            failures,
            turns,
            line.tokens_saved
                .map_or("-".into(), |tokens| tokens.to_string()),
        ]
    };
    Ok(table::print(
        &openclaw::masker(&Settings::load()?, &[])?,
        [
            "NAME",
            ">LOOKS",
            ">CHANGES",
            ">FAILURES",
            ">TURNS SAVED",
            ">TOKENS SAVED",
        ],
        lines.iter().map(row),
    )?)
}
