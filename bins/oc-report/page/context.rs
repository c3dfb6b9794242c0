//! A line chart for each session: the size of its context over time.

use oc::config::policy::{Policy, Thresholds};
use oc::sys::time::Time;
use oc::text::count;
use oc::wire::Level;
use serde::Serialize;

use super::MOST_SESSIONS;
use super::scale::{self, AxisEnds};
use crate::figures::{Figures, SessionFigures};
use crate::period::Span;
use crate::tally::{ContextHistory, ContextSize};

const MOST_COMPACTIONS: usize = 100;

#[derive(Serialize)]
pub struct Section<'a> {
    /// The fullest first.
    charts: Vec<Chart<'a>>,
    /// How many sessions are not drawn.
    left_out: usize,
}

#[derive(Serialize)]
struct Chart<'a> {
    name: &'a str,
    /// How full the context is at the end.
    now: String,
    level: Option<&'static str>,
    peak: String,
    /// The line, as SVG's `x,y` pairs.
    points: String,
    /// The last of them, if the size at the end is known.
    last: Option<String>,
    /// The `y` of each threshold.
    thresholds: Vec<f64>,
    /// The `x` of each compaction.
    compactions: Vec<f64>,
    ends: AxisEnds,
}

pub fn section<'a>(figures: &'a Figures, policy: &Policy) -> Section<'a> {
    let sessions = figures.fullest();
    let drawn = sessions.iter().take(MOST_SESSIONS);
    Section {
        charts: drawn.filter_map(|session| chart(session, policy)).collect(),
        left_out: sessions.len().saturating_sub(MOST_SESSIONS),
    }
}

fn chart<'a>(session: &'a SessionFigures, policy: &Policy) -> Option<Chart<'a>> {
    let axis = session.tally.span?;
    let limit = session.context.limit;
    let peak = session.movement.peak?;
    let top = peak.max(limit.unwrap_or(0)) as f64;
    let thresholds = policy.thresholds(session.session);
    let points = points(session, axis, top);
    let level = session
        .live_percent()
        .map(|percent| Level::of_context(percent, thresholds));
    let compactions = session
        .tally
        .context
        .compactions
        .iter()
        .take(MOST_COMPACTIONS);
    Some(Chart {
        name: &session.name,
        now: session.live_share(),
        level: level.map(Level::name),
        peak: format!(
            "peak {} of {}",
            count(peak),
            limit.map_or("unknown".into(), count)
        ),
        last: session.movement.end.and(points.last().cloned()),
        points: points.join(" "),
        thresholds: limit.map_or(Vec::new(), |limit| threshold_lines(thresholds, limit, top)),
        compactions: compactions.map(|at| scale::along(*at, axis)).collect(),
        ends: AxisEnds::of(axis),
    })
}

/// In SVG, `y` is measured down from the top.
fn y_of(tokens: f64, top: f64) -> f64 {
    100.0 - scale::percent(tokens, top)
}

fn threshold_lines(thresholds: Thresholds, limit: u64, top: f64) -> Vec<f64> {
    [
        thresholds.warning,
        thresholds.critical,
        thresholds.emergency,
    ]
    .iter()
    .map(|percent| y_of(percent * limit as f64 / 100.0, top))
    .collect()
}

fn points(session: &SessionFigures, axis: Span, top: f64) -> Vec<String> {
    let mut points = Vec::new();
    let end = session.movement.end;
    for corner in corners(&session.tally.context, end, axis.last) {
        let x = scale::along(corner.at, axis);
        let y = y_of(corner.tokens as f64, top);
        points.push(format!("{x},{y:.1}"));
    }
    points.dedup();
    points
}

/// The line goes in steps: a context keeps its size until the next call, or until a compaction or a
/// reset before that. It ends at `end_tokens`, which no call need have seen.
fn corners(history: &ContextHistory, end_tokens: Option<u64>, end: Time) -> Vec<ContextSize> {
    let mut sizes = history.sizes();
    if let Some(tokens) = end_tokens {
        sizes.push(ContextSize { at: end, tokens });
    }
    let mut corners = Vec::from_iter(sizes.first().copied());
    for &[before, after] in sizes.array_windows() {
        let cut = history.next_cut(before.at);
        let at = cut.map_or(after.at, |cut| cut.min(after.at));
        corners.push(ContextSize { at, ..before });
        corners.push(ContextSize { at, ..after });
        corners.push(after);
    }
    // With no size at the end, the line stops where its last size became void.
    if end_tokens.is_none()
        && let Some(&last) = sizes.last()
    {
        let at = history.next_cut(last.at).unwrap_or(end);
        corners.push(ContextSize { at, ..last });
    }
    corners
}
