//! `--html`: one page with charts, which needs no script and no other file.
//!
//! The modules here work out each chart's geometry, in percent of its box. The template `page.html`
//! draws them, and escapes every value.

mod bars;
mod context;
mod scale;
mod spend;

use anyhow::Result;
use oc::config::policy::Policy;
use oc::text::count;
use oc::text::mask::Masker;
use serde::Serialize;

use crate::digest;
use crate::figures::{Figures, NamedSum};
use crate::tally::Tally;

/// The most sessions that each section draws.
const MOST_SESSIONS: usize = 200;

/// All that the template is given.
#[derive(Serialize)]
struct Page<'a> {
    span: String,
    cards: Vec<Card>,
    notes: Vec<String>,
    #[serde(flatten)]
    contexts: context::Section<'a>,
    spend: Option<spend::Chart>,
    tables: [Table<'a>; 2],
    timeline: Option<bars::Timeline<'a>>,
    slowest: Vec<bars::Bar<'a>>,
    failing: Vec<bars::Bar<'a>>,
}

/// One large figure at the top of the page.
#[derive(Serialize)]
struct Card {
    name: &'static str,
    value: String,
}

#[derive(Serialize)]
struct Table<'a> {
    heading: &'static str,
    rows: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    turns: u64,
    tokens: String,
    cost: String,
}

pub fn render(
    figures: &Figures,
    tally: &Tally,
    policy: &Policy,
    masker: &Masker,
) -> Result<String> {
    let page = Page {
        span: digest::dates(figures).unwrap_or_default(),
        cards: cards(figures),
        notes: notes(figures),
        contexts: context::section(figures, policy),
        spend: spend::chart(tally, &figures.total, masker),
        tables: [
            table("Agent", &figures.agents),
            table("Model", &figures.models),
        ],
        timeline: bars::timeline(figures),
        slowest: bars::slowest(&figures.tools),
        failing: bars::most_failing(&figures.tools),
    };
    // The name's extension is what turns escaping on.
    let html = minijinja::Environment::new().render_named_str(
        "page.html",
        include_str!("page.html"),
        minijinja::value::Serde(&page),
    )?;
    Ok(html)
}

fn cards(figures: &Figures) -> Vec<Card> {
    let card = |name, value| Card { name, value };
    vec![
        card("cost", digest::cost(&figures.total)),
        card("tokens", count(figures.total.tokens)),
        card("turns", figures.total.turns.to_string()),
        card("failures", figures.failures.to_string()),
        card("compactions", figures.compactions.to_string()),
        card("subagents", figures.subagents.to_string()),
    ]
}

fn notes(figures: &Figures) -> Vec<String> {
    let mut notes = digest::notes(figures);
    let idle = &figures.idle_heartbeats;
    if idle.calls > 0 {
        let tokens = count(idle.tokens);
        notes.push(format!(
            "Idle heartbeats: {tokens} tokens, {}",
            digest::cost(idle)
        ));
    }
    notes
}

fn table<'a>(heading: &'static str, sums: &'a [NamedSum]) -> Table<'a> {
    let rows = sums.iter().map(|one| Row {
        name: &one.name,
        turns: one.sum.turns,
        tokens: count(one.sum.tokens),
        cost: digest::cost(&one.sum),
    });
    Table {
        heading,
        rows: rows.collect(),
    }
}
