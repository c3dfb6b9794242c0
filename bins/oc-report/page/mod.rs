//! `--html`: one page with charts, which needs no script and no other file.
//!
//! The modules here work out each chart's geometry, in percent of its box. The template `page.html`
//! draws them, and escapes every value.

mod bars;
mod columns;
mod context;
mod scale;
mod spend;

use anyhow::Result;
use oc::config::policy::Policy;
use oc::text::count;
use oc::text::mask::Masker;
use oc::wire::names::Names;
use serde::Serialize;

use crate::digest;
use crate::figures::{Figures, NamedSum};
use crate::items::{self, Item};
use crate::sum::Sum;
use crate::tally::Tally;

/// The most sessions or items that each section shows.
const MOST_SESSIONS: usize = 200;

/// All that the template is given.
#[derive(Serialize)]
struct Page<'a> {
    span: String,
    cards: Vec<Card>,
    notes: Vec<String>,
    lists: [List; 4],
    #[serde(flatten)]
    contexts: context::Section<'a>,
    spend: Option<spend::Chart>,
    costliest: Vec<bars::Bar<'a>>,
    tables: [Table; 2],
    days: Table,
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
struct List {
    heading: &'static str,
    items: Vec<Item>,
    left_out: usize,
}

#[derive(Serialize)]
struct Table {
    heading: &'static str,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    turns: u64,
    tokens: String,
    cost: String,
}

pub fn render(
    figures: &Figures,
    tally: &Tally,
    policy: &Policy,
    names: &Names,
    masker: &Masker,
) -> Result<String> {
    let page = Page {
        span: digest::dates(figures).unwrap_or_default(),
        cards: cards(figures),
        notes: notes(figures),
        lists: [
            list("Alerts", figures.alerts.iter().map(items::of_alert)),
            list("Failures", figures.failed.iter().map(items::of_failure)),
            list("Jobs", figures.jobs.iter().map(items::of_job)),
            list("Files written", figures.files.iter().map(items::of_file)),
        ],
        contexts: context::section(figures, policy),
        spend: spend::chart(tally, &figures.total, names, masker),
        costliest: bars::costliest(figures),
        days: days(figures),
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
        card("failures", figures.all_failures().to_string()),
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

fn list(heading: &'static str, items: impl ExactSizeIterator<Item = Item>) -> List {
    List {
        heading,
        left_out: items.len().saturating_sub(MOST_SESSIONS),
        items: items.take(MOST_SESSIONS).collect(),
    }
}

fn row(name: String, sum: &Sum) -> Row {
    Row {
        name,
        turns: sum.turns,
        tokens: count(sum.tokens),
        cost: digest::cost(sum),
    }
}

fn table(heading: &'static str, sums: &[NamedSum]) -> Table {
    let rows = sums.iter().map(|one| row(one.name.clone(), &one.sum));
    Table {
        heading,
        rows: rows.collect(),
    }
}

/// A phone cannot point at a column to see its amount, so the days are in a table too.
fn days(figures: &Figures) -> Table {
    let days = figures.days.iter();
    let rows = days.map(|day| row(day.start.local(digest::DAY), &day.sum));
    Table {
        heading: "Day",
        rows: rows.collect(),
    }
}
