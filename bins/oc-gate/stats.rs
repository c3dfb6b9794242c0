//! `--stats`: what each name has seen, and the model turns that it saved.

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::{Ledger, StateOwner, slots};
use oc::openclaw;
use oc::sys::cli::Format;
use oc::text::table;
use oc::wire::print_all;
use serde::{Deserialize, Serialize};

/// The counts that are stored for a name. With no command, a look is a line and a change is a notice.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stats {
    pub looks: u64,
    pub changes: u64,
    pub failures: u64,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "stats")]
struct StatsRecord {
    name: String,
    #[serde(flatten)]
    stats: Stats,
    /// The turns saved against a job that asks the model at every look.
    turns_saved: u64,
    tokens_saved: Option<u64>,
}

impl StatsRecord {
    const HEADER: [&str; 6] = [
        "NAME",
        ">LOOKS",
        ">CHANGES",
        ">FAILURES",
        ">TURNS SAVED",
        ">TOKENS SAVED",
    ];

    fn new(name: String, stats: Stats, tokens_per_turn: Option<u64>) -> StatsRecord {
        let turns_saved = stats.looks.saturating_sub(stats.changes);
        let tokens_saved = tokens_per_turn.map(|tokens| tokens.saturating_mul(turns_saved));
        StatsRecord {
            name,
            stats,
            turns_saved,
            tokens_saved,
        }
    }

    fn row(&self) -> [String; 6] {
        [
            self.name.clone(),
            self.stats.looks.to_string(),
            self.stats.changes.to_string(),
            self.stats.failures.to_string(),
            self.turns_saved.to_string(),
            self.tokens_saved
                .map_or("-".into(), |tokens| tokens.to_string()),
        ]
    }
}

pub fn print(
    settings: &Settings,
    only_name: Option<&str>,
    tokens_per_turn: Option<u64>,
    format: Format,
) -> Result<()> {
    let mut records = Vec::new();
    if let Some(ledger) = Ledger::existing(&settings.state_dir())? {
        for name in ledger.names_of(StateOwner::Gate)? {
            if only_name.is_some_and(|only_name| only_name != name) {
                continue;
            }
            let owner = StateOwner::Gate(name.clone());
            let stats = ledger
                .recall(&owner, &slots::gate::STATS)?
                .unwrap_or_default();
            records.push(StatsRecord::new(name, stats, tokens_per_turn));
        }
    }
    if format == Format::Json {
        return print_all(records);
    }
    let masker = openclaw::masker(settings, &[])?;
    table::print(
        &masker,
        StatsRecord::HEADER,
        records.iter().map(StatsRecord::row),
    )?;
    Ok(())
}
