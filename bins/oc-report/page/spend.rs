//! The column chart of spend over time. Each column has a part for each agent.

use std::collections::BTreeMap;

use oc::text;
use oc::text::mask::Masker;
use oc::wire::names::Names;
use serde::Serialize;

use super::columns::Columns;
use super::scale::{self, AxisEnds};
use crate::figures;
use crate::period::Span;
use crate::sum::Sum;
use crate::tally::{AgentQuarterHour, Tally, UNKNOWN};

/// As many as the template has. The agents that are left over share the last.
const COLOURS: usize = 6;

#[derive(Serialize)]
pub struct Chart {
    /// The time that one column stands for.
    step: String,
    /// The amount of the highest column.
    top: String,
    columns: Vec<Column>,
    /// The name of each colour.
    agents: Vec<String>,
    ends: AxisEnds,
}

#[derive(Serialize)]
struct Column {
    title: String,
    /// The height of each colour.
    parts: [f64; COLOURS],
}

#[derive(Clone, Copy)]
enum Unit {
    Dollars,
    /// For when some of the cost is estimated.
    EstimatedDollars,
    /// For when no call has a price.
    Tokens,
}

impl Unit {
    fn amount(self, sum: &Sum) -> f64 {
        match self {
            Unit::Dollars | Unit::EstimatedDollars => sum.money.dollars().unwrap_or(0.0),
            Unit::Tokens => sum.tokens as f64,
        }
    }

    fn show(self, amount: f64) -> String {
        match self {
            Unit::Dollars => text::dollars(amount),
            Unit::EstimatedDollars => format!("~{}", text::dollars(amount)),
            Unit::Tokens => format!("{} tokens", text::count(amount as u64)),
        }
    }
}

/// The period, or else the time in which anything was spent.
fn span_of(tally: &Tally) -> Option<Span> {
    if let Some(period) = tally.period {
        return Some(period.span());
    }
    Some(Span {
        first: tally.spend.keys().next()?.start,
        last: tally.spend.keys().next_back()?.start,
    })
}

pub fn chart(tally: &Tally, total: &Sum, names: &Names, masker: &Masker) -> Option<Chart> {
    let unit = match (total.money.cost, total.money.estimate) {
        (_, Some(_)) => Unit::EstimatedDollars,
        (Some(_), None) => Unit::Dollars,
        (None, None) => Unit::Tokens,
    };
    let columns = Columns::over(span_of(tally)?);
    let agents = agents_by_spend(tally, unit, names);

    let mut amounts = vec![[0.0; COLOURS]; columns.count()];
    for (key, sum) in &tally.spend {
        let spender = agent_of(key, names);
        let rank = agents.iter().position(|agent| *agent == spender)?;
        let parts = amounts.get_mut(columns.index_of(key.start))?;
        parts[rank.min(COLOURS - 1)] += unit.amount(sum);
    }
    let top = amounts
        .iter()
        .map(|parts| parts.iter().sum())
        .fold(0.0, f64::max);

    let drawn = amounts.iter().enumerate().map(|(index, parts)| Column {
        title: format!(
            "{}: {}",
            columns.label(index),
            unit.show(parts.iter().sum())
        ),
        parts: parts.map(|part| scale::percent(part, top)),
    });
    Some(Chart {
        step: columns.step(),
        top: unit.show(top),
        columns: drawn.collect(),
        agents: legend(&agents, masker),
        ends: columns.ends(),
    })
}

fn agent_of(key: &AgentQuarterHour, names: &Names) -> String {
    names.on_host(key.host.as_deref(), key.agent.as_deref().unwrap_or(UNKNOWN))
}

/// The agent that spent most comes first.
fn agents_by_spend(tally: &Tally, unit: Unit, names: &Names) -> Vec<String> {
    let mut totals = BTreeMap::<String, f64>::new();
    for (key, sum) in &tally.spend {
        *totals.entry(agent_of(key, names)).or_default() += unit.amount(sum);
    }
    let mut agents: Vec<String> = totals.keys().cloned().collect();
    agents.sort_by(|a, b| totals[b].total_cmp(&totals[a]));
    agents
}

fn legend(agents: &[String], masker: &Masker) -> Vec<String> {
    let mut names: Vec<_> = agents
        .iter()
        .take(COLOURS)
        .map(|agent| figures::label(masker, agent))
        .collect();
    if agents.len() > COLOURS {
        names[COLOURS - 1] = "others".into();
    }
    names
}
