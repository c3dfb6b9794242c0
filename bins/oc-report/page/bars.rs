//! The charts of horizontal bars: the costliest sessions, when each subagent ran, and the slowest and
//! most failing tools.

use std::time::Duration;

use oc::sys::time::{self, MINUTE};
use oc::text;
use serde::Serialize;

use super::MOST_SESSIONS;
use super::scale::{self, AxisEnds};
use crate::digest;
use crate::figures::{Figures, NamedSum, SessionFigures, ToolFigures};
use crate::period::Span;

const MOST_RANKED: usize = 8;
/// A bar is at least this many percent wide, so that it can be seen.
const NARROWEST: f64 = 1.0;

#[derive(Serialize)]
pub struct Bar<'a> {
    name: &'a str,
    note: String,
    /// Where it starts. A bar without this starts at the edge.
    #[serde(skip_serializing_if = "Option::is_none")]
    left: Option<f64>,
    width: f64,
    failed: bool,
}

#[derive(Serialize)]
pub struct Timeline<'a> {
    rows: Vec<Bar<'a>>,
    ends: AxisEnds,
}

/// The bars stand for tokens if no call has a price.
pub fn costliest<'a>(figures: &'a Figures) -> Vec<Bar<'a>> {
    let has_prices = figures.total.money.dollars().is_some();
    let amount = |session: &NamedSum| {
        if has_prices {
            session.sum.money.dollars().unwrap_or(0.0)
        } else {
            session.sum.tokens as f64
        }
    };
    let sessions = &figures.costliest;
    let highest = sessions.first().map_or(0.0, amount);
    let bars = sessions.iter().take(MOST_RANKED).map(|session| Bar {
        name: &session.name,
        note: format!(
            "{} · {}",
            text::count(session.sum.tokens),
            digest::cost(&session.sum)
        ),
        left: None,
        width: scale::percent(amount(session), highest).max(NARROWEST),
        failed: false,
    });
    bars.collect()
}

/// The costliest subagents, in the order in which they started.
pub fn timeline<'a>(figures: &'a Figures) -> Option<Timeline<'a>> {
    let mut subagents: Vec<_> = figures
        .sessions
        .iter()
        .filter(|session| session.is_subagent())
        .filter_map(|session| Some((session.tally.span?, session)))
        .take(MOST_SESSIONS)
        .collect();
    subagents.sort_by_key(|(span, _)| *span);
    let axis = subagents
        .iter()
        .map(|(span, _)| *span)
        .reduce(Span::union)?;
    let rows = subagents
        .iter()
        .map(|(span, session)| subagent_bar(session, *span, axis));
    Some(Timeline {
        rows: rows.collect(),
        ends: AxisEnds::of(axis),
    })
}

fn subagent_bar<'a>(session: &'a SessionFigures, span: Span, axis: Span) -> Bar<'a> {
    let left = scale::along(span.first, axis).min(100.0 - NARROWEST);
    let right = scale::along(span.last, axis);
    let mut note = format!(
        "{} · {}",
        time::brief(span.length()),
        digest::cost(&session.sum)
    );
    if session.failed() {
        note += " · failed";
    }
    Bar {
        name: &session.name,
        note,
        left: Some(left),
        width: (right - left).max(NARROWEST),
        failed: session.failed(),
    }
}

pub fn slowest(tools: &[ToolFigures]) -> Vec<Bar<'_>> {
    let mean = |tool: &ToolFigures| tool.mean_seconds.unwrap_or(0.0);
    let note = |tool: &ToolFigures| {
        let longest = show_seconds(tool.longest_seconds);
        format!("mean {} · longest {longest}", show_seconds(mean(tool)))
    };
    ranking(tools, mean, note)
}

pub fn most_failing(tools: &[ToolFigures]) -> Vec<Bar<'_>> {
    let failures = |tool: &ToolFigures| tool.failures as f64;
    let note =
        |tool: &ToolFigures| format!("{} of {}", tool.failures, text::plural(tool.calls, "call"));
    ranking(tools, failures, note)
}

/// The tools with the highest `score`. The first has a full bar.
fn ranking(
    tools: &[ToolFigures],
    score: impl Fn(&ToolFigures) -> f64,
    note: impl Fn(&ToolFigures) -> String,
) -> Vec<Bar<'_>> {
    let mut ranked: Vec<_> = tools.iter().filter(|tool| score(tool) > 0.0).collect();
    ranked.sort_by(|a, b| score(b).total_cmp(&score(a)));
    ranked.truncate(MOST_RANKED);
    let highest = ranked.first().map_or(0.0, |tool| score(tool));
    let bars = ranked.into_iter().map(|tool| Bar {
        name: &tool.name,
        note: note(tool),
        left: None,
        width: scale::percent(score(tool), highest).max(NARROWEST),
        failed: false,
    });
    bars.collect()
}

fn show_seconds(seconds: f64) -> String {
    if seconds < MINUTE.as_secs_f64() {
        format!("{seconds:.2}s")
    } else {
        time::brief(Duration::from_secs(seconds as u64))
    }
}
